//! Finds the current metadata file of a table that has no catalog.
//!
//! The newest version of the newest table wins. Writers update `version-hint.text` after they commit, so it may lag;
//! it only chooses among files that the version numbers cannot put in order.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nilas_scan::{Context, Error, Identity, Result, Source, is_remote, is_web, redact, split_store};

use super::lineage::{Candidate, Candidates};
use super::{Metadata, Paths};

const HINT: &str = "version-hint.text";
const ENDINGS: [&str; 3] = [".gz.metadata.json", ".metadata.json", ".metadata.json.gz"];

/// A hint holds a number or a file's name.
const MAX_HINT_BYTES: u64 = 256;

/// Each takes a request, and a server might answer to any name.
const MAX_FOLLOWED_VERSIONS: usize = 100;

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
pub(crate) fn is_table(path: &str, context: &Context) -> Result<bool> {
    let path = local(path);
    Ok(is_metadata_file(path) || metadata_folder(path, context)?.is_some())
}

/// Reads the metadata that `path` leads to.
pub(crate) fn find(path: &str, context: &Context) -> Result<Found> {
    let path = local(path);
    let (file, metadata, notice) = if Path::new(path).is_dir() || is_remote(path) && !is_metadata_file(path) {
        let none = || Error::invalid("it is not an Iceberg table: it holds no metadata file").in_file(path);
        newest(&metadata_folder(path, context)?.ok_or_else(none)?, context)?
    } else {
        (path.to_owned(), Metadata::load(path, context)?, None)
    };
    // Metadata that is kept apart from the table says nothing of where the table has gone.
    let usual = format!("{}/metadata", split_store(&metadata.location).1.trim_end_matches('/'));
    let apart =
        metadata.metadata_location.as_ref().is_some_and(|own| split_store(own).1.trim_end_matches('/') != usual);
    let folder = Path::new(file.split('?').next().filter(|_| is_web(&file)).unwrap_or(&file))
        .parent()
        .and_then(table_folder)
        .filter(|_| !apart);
    Ok(Found { paths: Paths::new(&metadata.location, folder), file, metadata, notice })
}

fn is_metadata_file(path: &str) -> bool {
    let name = if is_web(path) { path.split('?').next().unwrap_or(path) } else { path };
    stem(name).is_some() && !Path::new(path).is_dir()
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

fn metadata_folder(path: &str, context: &Context) -> Result<Option<String>> {
    let Some(own) = Some(path.trim_end_matches('/')).filter(|own| !own.is_empty()) else { return Ok(None) };
    let inner = format!("{own}/metadata");
    if holds_metadata(&inner, context).map_err(|error| error.about(path))? {
        return Ok(Some(inner));
    }
    Ok((table_folder(Path::new(own)).is_some() && holds_metadata(own, context)?).then(|| own.to_owned()))
}

fn holds_metadata(folder: &str, context: &Context) -> Result<bool> {
    let is_metadata = |name: &str| name == HINT || stem(name).is_some();
    if !is_remote(folder) {
        return Ok(Path::new(folder).join(HINT).exists()
            || names(folder).is_ok_and(|mut all| all.any(|name| is_metadata(&name))));
    }
    if let Some(names) = listed(folder, context)? {
        return Ok(names.iter().any(|name| is_metadata(name)));
    }
    // Only the hint can show a table here. Nothing is asked for below what looks like a file.
    let mut parts = folder.rsplit('/').take(folder.matches('/').count().saturating_sub(2));
    Ok(!folder.contains(['?', '#'])
        && !parts.nth(1).is_some_and(|name| name.contains('.'))
        && exists(&format!("{folder}/{HINT}"), context)?)
}

/// The names in a folder on a store, if it can be listed.
fn listed(folder: &str, context: &Context) -> Result<Option<Vec<String>>> {
    let contents = if is_web(folder) { None } else { context.try_list(folder)? };
    Ok(contents.map(|contents| contents.files.iter().map(|(name, _)| name.clone()).collect()))
}

/// Without the right to list, a store refuses where it would say that an object is missing.
fn exists(url: &str, context: &Context) -> Result<bool> {
    match Identity::of(url, context) {
        Err(error) if error.is_missing() || error.is_denied() => Ok(false),
        found => found.map(|_| true),
    }
}

/// Where nothing can be listed: the file that the hint names, or the last of the numbered ones that follow it.
fn follow_hint(folder: &str, hint: &str, context: &Context) -> Result<Vec<String>> {
    let found = |stem: &str| {
        for name in [ENDINGS[1], ENDINGS[0]].map(|ending| format!("{stem}{ending}")) {
            if exists(&format!("{folder}/{name}"), context)? {
                return Ok(Some(name));
            }
        }
        Ok::<_, Error>(None)
    };
    let said = stem(hint).unwrap_or(hint);
    let Ok(first) = said.trim_start_matches('v').parse::<u32>() else { return Ok(Vec::from_iter(found(said)?)) };
    let mut last = None;
    for version in (u64::from(first)..).take(MAX_FOLLOWED_VERSIONS) {
        match found(&format!("v{version}"))? {
            Some(name) => last = Some(name),
            None => return Ok(Vec::from_iter(last)),
        }
    }
    Err(Error::io(folder, format!("{HINT} is more than {MAX_FOLLOWED_VERSIONS} versions behind")))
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

fn candidates(folder: &str, hint: Option<&str>, context: &Context) -> Result<Arc<Candidates>> {
    let candidate = |name: &str| {
        stem(name)
            .filter(|_| !name.starts_with('.'))
            .map(|stem| Candidate { name: name.into(), version: version(stem) })
    };
    if is_remote(folder) {
        let names =
            listed(folder, context)?.map_or_else(|| follow_hint(folder, hint.unwrap_or_default(), context), Ok)?;
        return Ok(Arc::new(Candidates::new(names.iter().filter_map(|name| candidate(name)).collect())));
    }
    let list = || {
        let mut found = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| Error::io(folder, error))? {
            let name = entry.map_err(|error| Error::io(folder, error))?.file_name();
            found.extend(name.to_str().and_then(candidate));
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
fn read_hint(folder: &str, context: &Context) -> Result<Result<String, &'static str>> {
    let path = format!("{folder}/{HINT}");
    if is_remote(folder) && listed(folder, context)?.is_some_and(|names| !names.iter().any(|name| name == HINT)) {
        return Ok(Err("is missing"));
    }
    let read = |source: Source| source.read(0..source.size().min(MAX_HINT_BYTES), context);
    Ok(match Source::open(&path, context).and_then(read).map(String::from_utf8) {
        Ok(Ok(text)) => Ok(text.trim().to_owned()),
        // A store that falters must not change which version is read.
        Err(error) if is_remote(folder) && !error.is_missing() => return Err(error),
        Ok(Err(_)) => Err("is unreadable"),
        _ if Path::new(&path).exists() => Err("is unreadable"),
        _ => Err("is missing"),
    })
}

fn newest(folder: &str, context: &Context) -> Result<(String, Arc<Metadata>, Option<String>)> {
    // Reading the hint first means that a commit under way cannot put it ahead of the listing.
    let hint = read_hint(folder, context)?;
    let mut candidates = self::candidates(folder, hint.as_deref().ok(), context)?;
    let hinted = hint.as_deref().ok().and_then(|hint| version(stem(hint).unwrap_or(hint)));
    if is_remote(folder) && hinted > candidates.all.last().and_then(|candidate| candidate.version) {
        // A store's folder was listed before, to see whether it has a hint at all.
        candidates =
            self::candidates(folder, hint.as_deref().ok(), &Context { network: Arc::default(), ..context.apart() })?;
    }
    let shown = redact(folder);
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
            format!("'{shown}' holds the metadata of more than one table; reading the one updated last, {name}");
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
    let notice = fault.map(|fault| format!("{HINT} in '{shown}' {fault}; reading the newest metadata, {name}"));
    Ok((format!("{folder}/{name}"), metadata, notice))
}
