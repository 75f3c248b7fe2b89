//! Finds the current metadata file of a table that has no catalog.
//!
//! The newest version of the newest table wins. Writers update `version-hint.text` after they commit, so it may lag;
//! it only chooses among files that the version numbers cannot put in order.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nilas_scan::{Context, Error, Result, Source, split_store};

use super::lineage::{Candidate, Candidates};
use super::{Metadata, Paths};

const HINT: &str = "version-hint.text";
const ENDINGS: [&str; 3] = [".gz.metadata.json", ".metadata.json", ".metadata.json.gz"];

/// A hint holds a number or a file's name.
const MAX_HINT_BYTES: u64 = 256;

/// A folder's time of change moves in steps, of up to two seconds on some file systems. Once it is
/// older than that, any further change must move it, so a listing can be kept under it.
const SETTLED: Duration = Duration::from_secs(3);

/// A table as it was found.
pub(crate) struct Found {
    /// The path of the metadata file.
    pub(crate) file: String,
    pub(crate) metadata: Arc<Metadata>,
    pub(crate) paths: Paths,
    /// Why the file was chosen, if nothing named it.
    pub(crate) notice: Option<String>,
}

/// Whether `path` is a table's folder, its metadata folder or a metadata file.
pub(crate) fn is_table(path: &str) -> bool {
    let path = local(path);
    (stem(path).is_some() && !Path::new(path).is_dir()) || metadata_folder(path).is_some()
}

/// Reads the metadata that `path` leads to.
pub(crate) fn find(path: &str, context: &Context) -> Result<Found> {
    let path = local(path);
    let (file, metadata, notice) = if Path::new(path).is_dir() {
        let none = || Error::invalid("it is not an Iceberg table: it holds no metadata file").in_file(path);
        newest(&metadata_folder(path).ok_or_else(none)?, context)?
    } else {
        (path.to_owned(), Metadata::load(path, context)?, None)
    };
    // Metadata that is kept apart from the table says nothing of where the table has gone.
    let usual = format!("{}/metadata", split_store(&metadata.location).1.trim_end_matches('/'));
    let apart =
        metadata.metadata_location.as_ref().is_some_and(|own| split_store(own).1.trim_end_matches('/') != usual);
    let folder = Path::new(&file).parent().and_then(table_folder).filter(|_| !apart);
    Ok(Found { paths: Paths::new(&metadata.location, folder), file, metadata, notice })
}

fn local(path: &str) -> &str {
    match split_store(path) {
        ("", rest) if path.starts_with("file:") => rest,
        _ => path,
    }
}

/// The folder that holds `folder`, if that is named `metadata`.
fn table_folder(folder: &Path) -> Option<String> {
    let parent = |folder: PathBuf| Some(folder.ends_with("metadata").then_some(folder.parent()?.to_str()?)?.to_owned());
    match parent(folder.into()) {
        Some(parent) if parent.is_empty() => Some(".".into()),
        Some(parent) => Some(parent),
        None => parent(Path::new(".").join(folder).canonicalize().ok()?),
    }
}

fn metadata_folder(path: &str) -> Option<String> {
    let holds_metadata = |folder: &str| {
        Path::new(folder).join(HINT).exists()
            || names(folder).is_ok_and(|mut all| all.any(|name| stem(&name).is_some()))
    };
    let own = Some(path.trim_end_matches('/')).filter(|own| !own.is_empty())?;
    let inner = format!("{own}/metadata");
    if holds_metadata(&inner) {
        return Some(inner);
    }
    (table_folder(Path::new(own)).is_some() && holds_metadata(own)).then(|| own.to_owned())
}

fn names(folder: &str) -> Result<impl Iterator<Item = String>> {
    let entries = fs::read_dir(folder).map_err(|error| Error::io(folder, error))?;
    Ok(entries.map_while(Result::ok).filter_map(|entry| entry.file_name().into_string().ok()))
}

/// A metadata file's name without its ending.
fn stem(name: &str) -> Option<&str> {
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))
}

/// The number in `7`, `v7` or `00007-<uuid>`. A bare UUID has none, even if it starts with digits.
fn version(stem: &str) -> Option<u64> {
    let number = stem.strip_prefix('v').unwrap_or(stem).split('-').next()?;
    number.parse().ok().filter(|_| uuid::Uuid::try_parse(stem).is_err())
}

fn candidates(folder: &str, context: &Context) -> Result<Arc<Candidates>> {
    let list = || {
        let mut found = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| Error::io(folder, error))? {
            let name = entry.map_err(|error| Error::io(folder, error))?.file_name();
            if let Some(name) = name.to_str().filter(|name| !name.starts_with('.')) {
                found.extend(stem(name).map(|stem| Candidate { name: name.into(), version: version(stem) }));
            }
        }
        let size = found.iter().map(|candidate| size_of::<Candidate>() + candidate.name.len()).sum();
        Ok((Candidates::new(found), size))
    };
    let status = fs::metadata(folder).map_err(|error| Error::io(folder, error))?;
    let changed = std::time::UNIX_EPOCH.checked_add(Duration::from_secs(status.ctime().max(0) as u64));
    if changed.and_then(|changed| changed.elapsed().ok()).is_some_and(|age| age > SETTLED) {
        let state = format!("{} {} {} {} {folder}", status.dev(), status.ino(), status.ctime(), status.ctime_nsec());
        return context.cache.get_or_load(Vec::new(), state.as_bytes(), list);
    }
    list().map(|(found, _)| Arc::new(found))
}

/// What the hint says, or why it says nothing.
fn read_hint(folder: &str, context: &Context) -> Result<String, &'static str> {
    let path = format!("{folder}/{HINT}");
    let read = |source: Source| source.read(0..source.size().min(MAX_HINT_BYTES), context);
    match Source::open(&path).and_then(read).map(String::from_utf8) {
        Ok(Ok(text)) => Ok(text.trim().to_owned()),
        _ if Path::new(&path).exists() => Err("is unreadable"),
        _ => Err("is missing"),
    }
}

fn newest(folder: &str, context: &Context) -> Result<(String, Arc<Metadata>, Option<String>)> {
    // Reading the hint first means that a commit under way cannot put it ahead of the listing.
    let hint = read_hint(folder, context);
    let candidates = candidates(folder, context)?;
    let all = &candidates.all;
    let top = all.last().and_then(|candidate| candidate.version);
    let said = hint.as_deref().ok().map(|hint| stem(hint).unwrap_or(hint));
    if let Some(said) = said.filter(|said| version(said) > top) {
        let prefix = if said.parse::<u64>().is_ok() { "v" } else { "" };
        let missing = format!("{folder}/{prefix}{said}.metadata.json");
        return Err(Error::io(&missing, format!("{HINT} names it, but there is no such file")));
    }
    let is_named = |candidate: &&Candidate| said.is_some() && stem(&candidate.name) == said;
    let named = all.iter().filter(is_named).find(|candidate| candidate.version.is_none() || candidate.version == top);
    if named.is_none_or(|named| named.version.is_some())
        && let Some((name, metadata)) = candidates.of_latest_table(folder, context)?
    {
        let notice =
            format!("'{folder}' holds the metadata of more than one table; reading the one updated last, {name}");
        return Ok((format!("{folder}/{name}"), metadata, Some(notice)));
    }
    let rivals = match named {
        Some(named) => vec![named],
        None => all.iter().filter(|candidate| candidate.version == top).collect(),
    };
    let loaded =
        rivals.iter().map(|rival| Ok((&rival.name, Metadata::load(&format!("{folder}/{}", rival.name), context)?)));
    let latest = loaded.collect::<Result<Vec<_>>>()?.into_iter().max_by_key(|(name, read)| (read.updated_ms, *name));
    let (name, metadata) = latest.ok_or_else(|| Error::io(folder, "it holds no Iceberg metadata file"))?;
    let fault = match (hint.as_ref(), said.and_then(version)) {
        _ if named.is_some() => None,
        (Err(why), _) => Some((*why).to_owned()),
        (_, None) => Some("is unreadable".to_owned()),
        (_, Some(said)) if Some(said) != top => Some(format!("names version {said}")),
        _ => (rivals.len() > 1).then(|| format!("names a version that {} files share", rivals.len())),
    };
    let notice = fault.map(|fault| format!("{HINT} in '{folder}' {fault}; reading the newest metadata, {name}"));
    Ok((format!("{folder}/{name}"), metadata, notice))
}
