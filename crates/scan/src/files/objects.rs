//! Finds the objects that a URL names, by the rules of local folders and globs.
//!
//! A store has only keys, so a folder is whatever keys share a start. The folders of one level are listed at once.

use std::path::Path;
use std::sync::Arc;

use nilas_store::{Contents, is_web};

use super::listing::{Found, Listing, is_hidden, is_pattern, is_wanted, wildcard};
use crate::{Context, Error, Identity, Result};

pub(super) fn list(url: &str, context: &Context) -> Result<Listing> {
    let mut listing = Listing { root: url.into(), literal: true, ..Listing::default() };
    let key = url.splitn(4, '/').nth(3).unwrap_or_default();
    let mut folders = vec![url.trim_end_matches('/').to_owned()];
    if is_web(url) || !key.is_empty() && !is_folder(url, context)? {
        match (!key.ends_with('/') || is_web(url)).then(|| Identity::of(url, context)) {
            Some(Ok(_)) => {
                return Ok(Listing { files: vec![Found { path: url.into(), size: None, named: true }], ..listing });
            }
            // Without the right to list, a store refuses where it would say that the object is missing.
            Some(Err(error)) if is_web(url) || !(error.is_missing() || error.is_denied() && is_pattern(key)) => {
                return Err(error);
            }
            _ if is_pattern(key) => folders = expand(url, &mut listing, context)?,
            _ => {
                // If the folder could not be listed, that is the error.
                context.list(&folders, false).into_iter().try_for_each(|listed| listed.map(drop))?;
                return Err(Error::io(url, "there is no such file or folder"));
            }
        }
    }
    for (folder, contents) in folders.iter().zip(context.list(&folders, true)) {
        let contents = contents?;
        listing.note_metadata(folder, &contents);
        for (path, size) in contents.files.iter().filter(|(path, _)| is_shown(path)) {
            listing.files.push(Found { path: format!("{folder}/{path}").into(), size: Some(*size), named: false });
        }
    }
    Ok(listing)
}

fn is_folder(url: &str, context: &Context) -> Result<bool> {
    Ok(context.try_list(url)?.is_some_and(|all| !all.files.is_empty() || !all.folders.is_empty()))
}

/// The folders, by their paths from the listed one, that a listing shows.
fn folders_in(contents: &Contents) -> impl Iterator<Item = &str> {
    let parents = contents.files.iter().flat_map(|(path, _)| path.match_indices('/').map(|(at, _)| &path[..at]));
    parents.chain(contents.folders.iter().map(String::as_str))
}

impl Listing {
    fn note_metadata(&mut self, folder: &str, contents: &Contents) {
        let named = folders_in(contents).map(Path::new).filter(|inner| inner.ends_with("metadata"));
        self.metadata_parents.extend(named.filter_map(Path::parent).map(|parent| Path::new(folder).join(parent)));
    }
}

/// Whether no part of a file's path below a folder is hidden.
fn is_shown(path: &str) -> bool {
    path.rsplit('/').enumerate().all(|(level, name)| !is_hidden(name, level != 0))
}

/// Puts the files that `pattern` matches in `listing`, and returns the folders that it matches.
fn expand(pattern: &str, listing: &mut Listing, context: &Context) -> Result<Vec<String>> {
    let mut parts = pattern.trim_end_matches('/').split('/').peekable();
    let mut root = parts.by_ref().take(3).collect::<Vec<_>>().join("/");
    while let Some(part) = parts.peek() {
        let inner = format!("{root}/{part}");
        if is_pattern(part) && !is_folder(&inner, context)? {
            break;
        }
        (root, _) = (inner, parts.next());
    }
    (listing.root, listing.literal) = (root.clone().into(), false);
    let (mut folders, mut files) = (vec![root], Vec::new());
    for part in parts {
        let deep = part == "**";
        let wildcard = wildcard(if deep { "*" } else { part }, pattern)?;
        let listed = context.list(&folders, deep).into_iter().collect::<Result<Vec<Arc<Contents>>>>()?;
        files.clear();
        for (folder, contents) in std::mem::take(&mut folders).into_iter().zip(listed) {
            let inside = |path: &str| format!("{folder}/{path}");
            listing.note_metadata(&folder, &contents);
            if deep {
                let shown = folders_in(&contents).filter(|parent| parent.split('/').all(|name| !is_hidden(name, true)));
                folders.extend(shown.map(inside).chain([folder.clone()]));
                continue;
            }
            let wanted = contents.folders.iter().filter(|name| is_wanted(&wildcard, name, true));
            folders.extend(wanted.map(|name| inside(name)));
            let wanted = contents.files.iter().filter(|(name, _)| is_wanted(&wildcard, name, false));
            files.extend(wanted.map(|(name, size)| Found {
                path: inside(name).into(),
                size: Some(*size),
                named: true,
            }));
        }
        folders.sort_unstable();
        folders.dedup();
    }
    listing.files = files;
    Ok(folders)
}
