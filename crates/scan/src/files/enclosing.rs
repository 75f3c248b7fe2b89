//! Keeps the files of an Iceberg table from passing for plain ones.
//!
//! A table's folder also holds delete files, deleted rows and the files of old snapshots. A path that sweeps
//! up a table is refused. One that is spelled out to a place inside a table is taken as meant, with a notice.

use std::collections::HashSet;
use std::path::Path;

use nilas_store::{is_remote, is_web, redact};

use super::listing::{Listing, on_disk};
use crate::{Context, Error, Result};

/// Whether a folder is that of an Iceberg table.
pub type IsTable = fn(&str, &Context) -> Result<bool>;

/// Refuses a listing that reaches into a table, and returns the notice for one that starts inside a table.
pub(super) fn check(path: &str, listing: &Listing, is_table: IsTable, context: &Context) -> Result<Option<String>> {
    if is_web(path) {
        return Ok(None);
    }
    let mut seen = HashSet::new();
    for file in &listing.files {
        let folders = file.path.ancestors().skip(1);
        for folder in folders.take_while(|folder| folder.starts_with(&listing.root) && seen.insert(*folder)) {
            let has_metadata = match is_remote(path) {
                true => listing.metadata_parents.contains(folder),
                false => on_disk(folder).join("metadata").is_dir(),
            };
            if let Some(table) = on_disk(folder).to_str().filter(|_| has_metadata)
                && is_table(table, context)?
            {
                return Err(Error::invalid(format!(
                    "'{}' covers the Iceberg table '{table}', whose files cannot be read as plain files; \
                     name the table itself, or a path that leaves it out",
                    redact(path)
                )));
            }
        }
    }
    // The notice is only advice, so a folder above that cannot be listed is taken for no table.
    let table = above(&listing.root, context).into_iter().find(|folder| is_table(folder, context).unwrap_or(false));
    Ok(table.map(|table| {
        let path = redact(path);
        format!("'{path}' is inside the Iceberg table '{table}' and is read as plain files: deletes are not applied")
    }))
}

/// The folders above `root` that hold one named `metadata`, the nearest first.
fn above(root: &Path, context: &Context) -> Vec<String> {
    let Some(url) = root.to_str().filter(|root| is_remote(root)) else {
        let root = on_disk(root).canonicalize().unwrap_or_default();
        let folders = root.ancestors().skip(1).filter(|folder| folder.join("metadata").is_dir());
        return folders.filter_map(|folder| Some(folder.to_str()?.to_owned())).collect();
    };
    let url = url.trim_end_matches('/');
    let mut folders: Vec<_> = url.match_indices('/').skip(2).map(|(at, _)| url[..at].to_owned()).collect();
    folders.reverse();
    let inner: Vec<_> = folders.iter().map(|folder| format!("{folder}/metadata")).collect();
    let listed = folders.into_iter().zip(context.list(&inner, false));
    listed
        .filter(|(_, listed)| listed.as_ref().is_ok_and(|all| !all.files.is_empty()))
        .map(|(folder, _)| folder)
        .collect()
}
