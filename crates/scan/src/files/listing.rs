//! Finds the files that a path names: itself, those under a folder, or those that a glob matches.
//!
//! A walk enters each folder once, however many links lead to it, so it always ends. What cannot
//! be read is an error, never a shorter list.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;

use super::partitions::split_folder;
use crate::{Error, Result};

const EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];

/// The first bytes of a Parquet file.
const MAGIC: [u8; 4] = *b"PAR1";

/// The extensions of files that are still being written, or are copies set aside.
const UNFINISHED: [&str; 6] = ["tmp", "temp", "inprogress", "_COPYING_", "part", "bak"];
/// Ends the name of the empty file that Hadoop leaves beside a folder in an object store.
const FOLDER_MARKER: &str = "_$folder$";

/// At least one file.
pub(super) struct Listing {
    /// The part of the path that was spelled out. Only folders below it can be partitions.
    pub(super) root: PathBuf,
    /// Sorted, without repeats.
    pub(super) paths: Vec<String>,
}

pub(super) fn list(path: &str) -> Result<Listing> {
    let literal = exists(Path::new(path))?;
    let (root, matches) = match literal {
        true => (path.into(), vec![path.into()]),
        false if is_pattern(path) => expand(path)?,
        false => return Err(Error::io(path, "there is no such file or folder")),
    };
    let (folders, mut files): (Vec<PathBuf>, Vec<_>) = matches.into_iter().partition(|path| on_disk(path).is_dir());
    files.extend(walk(folders)?.files);
    let text = |file: PathBuf| {
        file.into_os_string().into_string().map_err(|name| unreadable(name.as_ref(), "its name is not UTF-8"))
    };
    let mut paths = files.into_iter().map(text).collect::<Result<Vec<_>>>()?;
    paths.sort_unstable();
    paths.dedup();
    match (paths.is_empty(), literal) {
        (true, true) => Err(Error::io(path, "the folder holds no Parquet files")),
        (true, false) => Err(Error::io(path, "no file matches the pattern")),
        _ => Ok(Listing { root, paths }),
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
        let wildcard = Pattern::new(&part).map_err(|fault| {
            Error::invalid(format!("'{pattern}' is neither a file nor a valid pattern: {}", fault.msg))
        })?;
        for folder in folders {
            if !is_pattern(&part) {
                let path = folder.join(&*part);
                matches.extend(exists(&path)?.then_some(path));
                continue;
            }
            // As in a shell, a wildcard finds a hidden name only where the pattern asks for one.
            let wanted =
                |entry: &Entry| wildcard.matches(&entry.name) && (part.starts_with(['.', '_']) || !entry.is_hidden());
            matches.extend(entries(&folder)?.into_iter().filter(wanted).map(|entry| entry.path));
        }
    }
    Ok((root, matches))
}

#[derive(Default)]
struct Tree {
    /// The folders that the walk started from, and all below them.
    folders: Vec<PathBuf>,
    /// The data files in those.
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
        for entry in entries(&folder)?.into_iter().filter(|entry| !entry.is_hidden()) {
            if entry.is_folder {
                enqueue(&mut queue, entry.path);
            } else if entry.is_data() {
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

impl Entry {
    fn is_hidden(&self) -> bool {
        let partition = self.is_folder && split_folder(&self.name).is_some();
        self.name.starts_with('.') || self.name.starts_with('_') && !partition || self.name.ends_with(FOLDER_MARKER)
    }

    /// Hive writes its files without an extension, and others add their own, so unknown ones are told by their start.
    fn is_data(&self) -> bool {
        let is_known = |part: &str| EXTENSIONS.iter().any(|known| part.eq_ignore_ascii_case(known));
        let has_magic = || {
            let mut start = [0; MAGIC.len()];
            self.path.is_file()
                && fs::File::open(&self.path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && start == MAGIC
        };
        match self.name.rsplit_once('.') {
            None => true,
            Some((_, end)) => {
                is_known(end)
                    || !UNFINISHED.iter().any(|unfinished| end.eq_ignore_ascii_case(unfinished)) && has_magic()
            }
        }
    }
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

fn is_pattern(text: &str) -> bool {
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
