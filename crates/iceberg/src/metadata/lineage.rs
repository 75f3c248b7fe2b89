//! Tells apart tables that were made in one folder, one after another.
//!
//! Dropping a table can leave its metadata behind, under higher versions than its successor has reached.
//! A table's versions form an unbroken run, so only the files at the ends of runs are compared: for one
//! table, its first and its last.

use std::collections::BTreeMap;
use std::sync::Arc;

use nilas_scan::{Context, Error, ErrorKind, Result, Source, is_remote};

use super::Metadata;

/// A metadata file in a folder.
pub(super) struct Candidate {
    pub(super) name: String,
    pub(super) version: Option<u64>,
}

/// The metadata files of a folder.
pub(super) struct Candidates {
    /// In order of version.
    pub(super) all: Vec<Candidate>,
    /// The files of the lowest version, and of each version at which a run ends.
    ends: Vec<usize>,
    /// Whether files share a version below the highest.
    repeats: bool,
}

impl Candidates {
    pub(super) fn new(mut all: Vec<Candidate>) -> Self {
        all.sort_unstable_by(|a, b| (a.version, &a.name).cmp(&(b.version, &b.name)));
        let mut files = BTreeMap::<u64, usize>::new();
        all.iter().filter_map(|file| file.version).for_each(|version| *files.entry(version).or_default() += 1);
        let is_end = |version: u64| {
            let next = version.checked_add(1).and_then(|next| files.get(&next));
            files.keys().next() == Some(&version) || files.get(&version) > next
        };
        let ends = (0..all.len()).filter(|&at| all[at].version.is_some_and(is_end)).collect();
        Self { ends, repeats: files.values().rev().skip(1).any(|&count| count > 1), all }
    }

    /// If the files are those of several tables, the current file of the table that was updated last.
    pub(super) fn of_latest_table(&self, folder: &str, context: &Context) -> Result<Option<(&str, Arc<Metadata>)>> {
        if self.ends.len() < 2 {
            return Ok(None);
        }
        let path = |at: usize| format!("{folder}/{}", self.all[at].name);
        let load = |at: usize| Metadata::load(&path(at), context);
        let _asked: Vec<_> = self.ends.iter().map(|&at| Source::expect_footer(&path(at), None, context)).collect();
        let ends: Vec<_> = self.ends.iter().map(|&at| (at, load(at))).collect();
        // A store that falters must not change which table is read.
        let faltered = |error: &&Error| is_remote(folder) && error.kind() == ErrorKind::Io && !error.is_missing();
        if let Some(error) = ends.iter().filter_map(|(_, read)| read.as_ref().err()).find(faltered) {
            return Err(error.clone());
        }
        // An old file that is damaged, or was just cleaned up, matters only if the others disagree.
        let uuids: Vec<_> = ends.iter().filter_map(|(_, read)| Some(&read.as_ref().ok()?.table_uuid)).collect();
        let unnamed = self.repeats && uuids.iter().any(|uuid| uuid.is_none());
        let mut named = uuids.iter().copied().flatten();
        if !unnamed && named.next().is_none_or(|first| named.all(|uuid| uuid == first)) {
            return Ok(None);
        }

        let mut read = ends.into_iter().map(|(at, read)| Ok((at, read?))).collect::<Result<BTreeMap<_, _>>>()?;
        // One table's run may end just where another's begins, so each change of table is narrowed down.
        let mut spans: Vec<_> = self.ends.windows(2).map(|pair| (pair[0], pair[1])).collect();
        while let Some((low, high)) = spans.pop() {
            if high - low > 1 && read[&low].table_uuid != read[&high].table_uuid {
                let middle = low.midpoint(high);
                read.insert(middle, load(middle)?);
                spans.extend([(low, middle), (middle, high)]);
            }
        }
        // Within a table the version decides, since clocks differ between writers.
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for (&at, metadata) in &read {
            let rank = (metadata.table_uuid.as_ref().and(self.all[at].version), metadata.updated_ms);
            tables.entry(&metadata.table_uuid).or_default().push((rank, at));
        }
        let mut heads: Vec<_> = tables.values().filter_map(|files| files.iter().max()).collect();
        heads.sort_by_key(|((_, updated), _)| std::cmp::Reverse(*updated));
        if let [((_, updated), one), ((_, same), other), ..] = heads.as_slice()
            && updated == same
        {
            let (one, other) = (&self.all[*one].name, &self.all[*other].name);
            let why = format!("{one} and {other} belong to different tables, and neither is newer; name one of them");
            return Err(Error::invalid(why).in_file(folder));
        }
        Ok(heads.first().map(|(_, at)| (self.all[*at].name.as_str(), read[at].clone())))
    }
}
