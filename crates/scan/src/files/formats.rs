//! Picks the one format of a table, and the files that belong to it.
//!
//! A name's extension says a file's format, and else its first bytes do. A file that the path names or matches always
//! belongs. Of those found in folders, only the format's own do. The first format in the list wins where kinds are
//! mixed in a folder, then one that marks its files; any other mix is refused.

use std::collections::BTreeSet;
use std::sync::Arc;

use nilas_store::{Wanted, is_remote, is_web, redact};

use super::listing::{Found, Listing};
use crate::{Context, Error, FileFormat, Result, Source};

/// The extensions of files that are still being written, or are copies set aside.
const UNFINISHED: [&str; 6] = ["tmp", "temp", "inprogress", "_COPYING_", "part", "bak"];

/// No format's magic is longer.
const MAGIC_BYTES: u64 = 8;

/// The files whose first bytes are asked for at once.
const SNIFFED_AT_ONCE: usize = 64;

/// One file, and what its name says of it.
struct Named {
    found: Found,
    /// In lower case, without the query of a web address.
    name: String,
    format: Option<usize>,
}

/// Leaves the table's files in `listing`, and returns their format.
pub(super) fn choose(
    path: &str,
    listing: &mut Listing,
    formats: &[Arc<dyn FileFormat>],
    context: &Context,
) -> Result<Arc<dyn FileFormat>> {
    let files = std::mem::take(&mut listing.files).into_iter().map(|found| Named::new(found, formats));
    let files: Vec<_> = files.filter(|file| file.found.named || !file.is_unfinished()).collect();
    let chosen = pick(path, &files, formats, context)?;
    let format = formats.get(chosen).ok_or_else(|| Error::internal("a table has no format to be in"))?;

    // Hive writes its files without an extension, and others add their own, so those are told by their start.
    let takes_bare = !format.magic().is_empty() || files.iter().all(|file| file.format != Some(chosen));
    let is_sure = |file: &Named| file.found.named || file.format == Some(chosen) || takes_bare && file.is_bare();
    let (mut kept, unsure): (Vec<_>, Vec<_>) = files.into_iter().partition(is_sure);
    if !format.magic().is_empty() {
        let marked = sniff(&unsure.iter().collect::<Vec<_>>(), formats, context)?;
        kept.extend(unsure.into_iter().zip(marked).filter(|(_, marked)| *marked == Some(chosen)).map(|(file, _)| file));
    }
    listing.files = kept.into_iter().map(|file| file.found).collect();
    match (listing.files.is_empty(), listing.literal) {
        (true, true) => {
            let names: Vec<_> = formats.iter().map(|format| format.name()).collect();
            Err(Error::io(path, format!("the folder holds no {} files", either(&names))))
        }
        (true, false) => Err(Error::io(path, "no file matches the pattern")),
        _ => Ok(format.clone()),
    }
}

/// Whether a file is named as an Iceberg table's metadata is.
pub(super) fn is_table_metadata(path: &str) -> bool {
    path.strip_suffix(".gz").unwrap_or(path).ends_with(".metadata.json")
}

fn pick(path: &str, files: &[Named], formats: &[Arc<dyn FileFormat>], context: &Context) -> Result<usize> {
    let mixed = |kinds: &BTreeSet<usize>| {
        let names: Vec<_> = kinds.iter().map(|&kind| formats[kind].name()).collect();
        let why = format!(
            "it covers {} files, but a table has one format; name one kind, as in '*.csv'",
            names.join(" and ")
        );
        Error::invalid(why).in_file(path)
    };
    let named: BTreeSet<_> = files.iter().filter(|file| file.found.named).filter_map(|file| file.format).collect();
    let mut kinds: BTreeSet<_> = files.iter().filter_map(|file| file.format).collect();
    match Vec::from_iter(&named)[..] {
        _ if formats.len() == 1 => return Ok(0),
        [&only] => return Ok(only),
        [] if kinds.contains(&0) => return Ok(0),
        [] => {}
        _ => return Err(mixed(&named)),
    }
    // A few stand for all: the rest fail when they are read, if they are of another kind.
    let mut unknown: Vec<_> = files.iter().filter(|file| file.format.is_none()).collect();
    unknown.sort_by_key(|file| (!file.found.named, !file.is_bare()));
    unknown.truncate(SNIFFED_AT_ONCE);
    kinds.extend(sniff(&unknown, formats, context)?.into_iter().flatten());
    let marked: Vec<_> = kinds.iter().filter(|&&kind| !formats[kind].magic().is_empty()).collect();
    let stranger = unknown.first().filter(|file| file.found.named || file.is_bare() && kinds.is_empty());
    match (&Vec::from_iter(&kinds)[..], &marked[..], stranger) {
        ([0, ..], ..) | ([], _, None) => Ok(0),
        (_, [only], _) | ([only], _, None) => Ok(**only),
        (_, [], Some(stranger)) => {
            let stranger = stranger.found.path.to_string_lossy();
            // A file that cannot be opened has a better error of its own.
            Source::open(&stranger, context)?;
            let names: Vec<_> = formats.iter().map(|format| format.name()).collect();
            Err(Error::invalid(format!(
                "cannot tell the format of '{}': neither its extension nor its first bytes are those of {}",
                redact(&stranger),
                either(&names)
            )))
        }
        _ => Err(mixed(&kinds)),
    }
}

/// The format that the first bytes of each file show.
fn sniff(files: &[&Named], formats: &[Arc<dyn FileFormat>], context: &Context) -> Result<Vec<Option<usize>>> {
    let mut found = Vec::new();
    for files in files.chunks(SNIFFED_AT_ONCE) {
        let paths: Vec<_> = files.iter().map(|file| file.found.path.to_string_lossy()).collect();
        let _asked: Vec<_> =
            paths.iter().map(|path| Source::expect(path, Wanted::Range(0..MAGIC_BYTES), context)).collect();
        for path in &paths {
            let start =
                Source::open(path, context).and_then(|file| file.read(0..file.size().min(MAGIC_BYTES), context));
            // A local file that is not ours to read is no part of the table. A store may only have faltered.
            let start = if is_remote(path) { start? } else { start.unwrap_or_default() };
            found.push(
                formats.iter().position(|format| !format.magic().is_empty() && start.starts_with(format.magic())),
            );
        }
    }
    Ok(found)
}

fn either(names: &[&str]) -> String {
    match names {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        _ => names.concat(),
    }
}

impl Named {
    fn new(found: Found, formats: &[Arc<dyn FileFormat>]) -> Self {
        let path = found.path.to_string_lossy();
        let path = if is_web(&path) { path.split(['?', '#']).next().unwrap_or_default() } else { &path };
        let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let ends_in = |extension: &&str| name.strip_suffix(*extension).is_some_and(|stem| stem.ends_with('.'));
        let format = formats.iter().position(|format| format.extensions().iter().any(ends_in));
        Self { found, name, format }
    }

    fn is_bare(&self) -> bool {
        !self.name.contains('.')
    }

    fn is_unfinished(&self) -> bool {
        self.name
            .rsplit_once('.')
            .is_some_and(|(_, end)| UNFINISHED.iter().any(|known| end.eq_ignore_ascii_case(known)))
    }
}
