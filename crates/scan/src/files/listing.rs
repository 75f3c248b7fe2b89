//! Finds the files that a path names: itself, those under a folder, or those that a glob matches.
//!
//! A walk enters each folder once, however many links lead to it, so it always ends. What cannot
//! be read is an error, never a shorter list.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;

use super::partitions::split_folder;
use crate::{Context, Error, Result, is_remote, redact};

/// Ends the name of the empty file that Hadoop leaves beside a folder in an object store.
const FOLDER_MARKER: &str = "_$folder$";

#[derive(Default)]
pub(super) struct Listing {
    /// The part of the path that was spelled out. Only folders below it can be partitions.
    pub(super) root: PathBuf,
    /// Whether that is all of it.
    pub(super) literal: bool,
    /// Of any kind, until a format is chosen.
    pub(super) files: Vec<Found>,
    /// On a store, the folders that were seen to hold one named `metadata`.
    pub(super) metadata_parents: HashSet<PathBuf>,
}

pub(super) struct Found {
    pub(super) path: PathBuf,
    /// Known on a store.
    pub(super) size: Option<u64>,
    /// Whether the path names or matches it, and not only a folder above it.
    pub(super) named: bool,
}

pub(super) fn list(path: &str, context: &Context) -> Result<Listing> {
    if is_remote(path) {
        return super::objects::list(path, context);
    }
    let literal = exists(Path::new(path))?;
    let (root, matches) = match literal {
        true => (path.into(), vec![path.into()]),
        false if is_pattern(path) => expand(path)?,
        false => return Err(Error::io(path, "there is no such file or folder")),
    };
    let (folders, named): (Vec<PathBuf>, Vec<_>) = matches.into_iter().partition(|path| on_disk(path).is_dir());
    let found = |paths: Vec<PathBuf>, named| paths.into_iter().map(move |path| Found { path, size: None, named });
    let files = found(named, true).chain(found(walk(folders)?.files, false)).collect();
    Ok(Listing { root, literal, files, ..Listing::default() })
}

impl Listing {
    /// The path and the size of each file, sorted and without repeats.
    pub(super) fn sorted(self) -> Result<(Vec<String>, Vec<Option<u64>>)> {
        let text = |Found { path, size, .. }| match path.into_os_string().into_string() {
            Ok(path) => Ok((path, size)),
            Err(name) => Err(unreadable(name.as_ref(), "its name is not UTF-8")),
        };
        let mut files = self.files.into_iter().map(text).collect::<Result<Vec<_>>>()?;
        files.sort_unstable();
        files.dedup();
        Ok(files.into_iter().unzip())
    }
}

/// The leading folders of `pattern` that hold no wildcard, and everything that it matches.
fn expand(pattern: &str) -> Result<(PathBuf, Vec<PathBuf>)> {
    let (mut root, mut parts) = (PathBuf::new(), Path::new(pattern).components().peekable());
    let spelled_out = |root: &Path, part: &Component| {
        !is_pattern(&part.as_os_str().to_string_lossy()) || root.join(part).symlink_metadata().is_ok()
    };
    while let Some(part) = parts.next_if(|part| spelled_out(&root, part)) {
        root.push(part);
    }
    let mut matches = vec![root.clone()];
    for part in parts {
        let part = part.as_os_str().to_string_lossy();
        let mut folders = Vec::new();
        for path in std::mem::take(&mut matches) {
            if exists(on_disk(&path))? && on_disk(&path).is_dir() {
                folders.push(path);
            }
        }
        if part == "**" {
            matches = walk(folders)?.folders;
            continue;
        }
        let wildcard = wildcard(&part, pattern)?;
        for folder in folders {
            if !is_pattern(&part) {
                let path = folder.join(&*part);
                matches.extend(exists(&path)?.then_some(path));
                continue;
            }
            let wanted = |entry: &Entry| is_wanted(&wildcard, &entry.name, entry.is_folder);
            matches.extend(entries(&folder)?.into_iter().filter(wanted).map(|entry| entry.path));
        }
    }
    Ok((root, matches))
}

#[derive(Default)]
struct Tree {
    /// The folders that the walk started from, and all below them.
    folders: Vec<PathBuf>,
    /// The files in those.
    files: Vec<PathBuf>,
}

fn walk(roots: Vec<PathBuf>) -> Result<Tree> {
    let (mut tree, mut seen, mut queue) = (Tree::default(), HashSet::new(), VecDeque::new());
    // Links wait at the back, so that a folder is known by its own name where it has one.
    let enqueue = |queue: &mut VecDeque<_>, folder: PathBuf| match folder.is_symlink() {
        true => queue.push_back(folder),
        false => queue.push_front(folder),
    };
    roots.into_iter().for_each(|root| enqueue(&mut queue, root));
    // One root may lie below another.
    let mut entered = HashSet::new();
    while let Some(folder) = queue.pop_front() {
        if !entered.insert(folder.clone()) {
            continue;
        }
        let metadata = fs::metadata(on_disk(&folder)).map_err(|cause| unreadable(&folder, cause))?;
        if !seen.insert((metadata.dev(), metadata.ino())) {
            if folder.file_name().is_some_and(|name| split_folder(&name.to_string_lossy()).is_some()) {
                return Err(unreadable(&folder, "this partition is a second name for another folder of the table"));
            }
            continue;
        }
        for entry in entries(&folder)?.into_iter().filter(|entry| !is_hidden(&entry.name, entry.is_folder)) {
            if entry.is_folder {
                enqueue(&mut queue, entry.path);
            } else {
                tree.files.push(entry.path);
            }
        }
        tree.folders.push(folder);
    }
    Ok(tree)
}

struct Entry {
    path: PathBuf,
    name: String,
    /// A link that leads nowhere counts as a file, so that reading it reports the loss.
    is_folder: bool,
}

pub(super) fn is_hidden(name: &str, is_folder: bool) -> bool {
    let partition = is_folder && split_folder(name).is_some();
    name.starts_with('.') || name.starts_with('_') && !partition || name.ends_with(FOLDER_MARKER)
}

/// One `part` of a `pattern`.
pub(super) fn wildcard(part: &str, pattern: &str) -> Result<Pattern> {
    Pattern::new(part).map_err(|fault| {
        Error::invalid(format!("'{}' is neither a file nor a valid pattern: {}", redact(pattern), fault.msg))
    })
}

/// As in a shell, a wildcard finds a hidden name only where the pattern asks for one.
pub(super) fn is_wanted(wildcard: &Pattern, name: &str, is_folder: bool) -> bool {
    wildcard.matches(name) && (wildcard.as_str().starts_with(['.', '_']) || !is_hidden(name, is_folder))
}

/// What `folder` holds, sorted by name.
fn entries(folder: &Path) -> Result<Vec<Entry>> {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let path = folder.join(&name);
        let is_folder = kind.is_dir() || kind.is_symlink() && path.is_dir();
        Ok(Entry { path, name: name.to_string_lossy().into_owned(), is_folder })
    };
    let found = fs::read_dir(on_disk(folder)).and_then(|entries| entries.map(read).collect());
    let mut found: Vec<Entry> = found.map_err(|cause| unreadable(folder, cause))?;
    found.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(found)
}

pub(super) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Whether anything has this name, be it a link that leads nowhere.
fn exists(path: &Path) -> Result<bool> {
    match path.symlink_metadata() {
        Ok(_) => Ok(true),
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(false),
        Err(cause) => Err(unreadable(path, cause)),
    }
}

/// A relative pattern starts from the empty path, which the system knows as `.`.
pub(super) fn on_disk(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::io(&on_disk(path).to_string_lossy(), cause)
}
