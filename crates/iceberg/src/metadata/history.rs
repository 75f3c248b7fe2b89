//! A table's snapshots, its branches and tags, and the log of which snapshot was current when.
//!
//! Summaries and the log stay text until they are asked for, so a long history costs a plain read little, and a
//! slip in an old entry fails only the query that reaches it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow::temporal_conversions::timestamp_ms_to_datetime;
use nilas_scan::{Error, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json, json};

/// The branch that the current snapshot is the head of.
/// The branch that the current snapshot is the head of.
pub const MAIN: &str = "main";

/// How many branches and tags an error names.
const NAMES_SHOWN: usize = 20;

/// A state of a table, as a query asks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    /// The snapshot with this id.
    Id(i64),
    /// The snapshot whose id this spells, or else the branch or tag of this name.
    Name(String),
    /// What was current so many milliseconds after 1970.
    Time(i64),
}

/// What a [`Version`] stands for.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    /// A table that has had no commit has none.
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    /// The id of the schema to read it with, unless that is the current one.
    pub(crate) schema: Option<i64>,
}

#[derive(Debug)]
pub(crate) struct History {
    pub(crate) snapshots: Vec<Arc<Snapshot>>,
    pub(crate) current: Option<Arc<Snapshot>>,
    /// Each branch and tag by its name, as the metadata has it.
    pub(crate) refs: Map<String, Json>,
    places: HashMap<i64, usize>,
    log: Option<Box<RawValue>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Snapshot {
    #[serde(rename = "snapshot-id")]
    pub(crate) id: i64,
    #[serde(rename = "parent-snapshot-id", default, deserialize_with = "if_integer")]
    pub(crate) parent: Option<i64>,
    #[serde(default, deserialize_with = "if_integer")]
    pub(crate) timestamp_ms: Option<i64>,
    #[serde(default, deserialize_with = "if_integer")]
    pub(crate) sequence_number: Option<i64>,
    #[serde(default, deserialize_with = "if_integer")]
    schema_id: Option<i64>,
    pub(crate) manifest_list: Option<String>,
    /// Format version 1 allows these in place of a list.
    pub(crate) manifests: Option<Vec<String>>,
    key_id: Option<Box<RawValue>>,
    summary: Option<Box<RawValue>>,
    #[serde(skip)]
    parsed_summary: OnceLock<Json>,
}

/// When a snapshot became the current one.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct LogEntry {
    pub(crate) timestamp_ms: i64,
    pub(crate) snapshot_id: i64,
}

fn if_integer<'a, D: serde::Deserializer<'a>>(input: D) -> Result<Option<i64>, D::Error> {
    Json::deserialize(input).map(|json| json.as_i64())
}

impl History {
    pub(super) fn new(
        snapshots: Vec<Snapshot>,
        current: Option<i64>,
        refs: Json,
        log: Option<Box<RawValue>>,
    ) -> Result<Self> {
        let current = current.or_else(|| refs[MAIN]["snapshot-id"].as_i64()).filter(|&id| id != -1);
        let refs = if let Json::Object(refs) = refs { refs } else { Map::new() };
        let places = snapshots.iter().enumerate().rev().map(|(place, snapshot)| (snapshot.id, place)).collect();
        let snapshots = snapshots.into_iter().map(Arc::new).collect();
        let mut history = Self { snapshots, current: None, refs, places, log };
        if let Some(id) = current {
            let missing = || Error::damaged(format!("its current snapshot {id} is missing"));
            let snapshot = history.snapshot(id).cloned().ok_or_else(missing)?;
            if snapshot.manifest_list.is_none() && snapshot.manifests.is_none() {
                return Err(snapshot.without_manifests());
            }
            history.current = Some(snapshot);
            // The specification gives a table this branch even if it lists none.
            let mut main = history.refs.get(MAIN).and_then(Json::as_object).cloned().unwrap_or_default();
            main.extend([("snapshot-id".into(), json!(id)), ("type".into(), json!("branch"))]);
            history.refs.insert(MAIN.into(), main.into());
        }
        Ok(history)
    }

    pub(crate) fn snapshot(&self, id: i64) -> Option<&Arc<Snapshot>> {
        self.places.get(&id).map(|&place| &self.snapshots[place])
    }

    /// A snapshot, its parent, and so on for as long as they have not expired.
    pub(crate) fn ancestry<'a>(&'a self, last: Option<&'a Arc<Snapshot>>) -> impl Iterator<Item = &'a Arc<Snapshot>> {
        // Parents that form a cycle must not make it endless.
        std::iter::successors(last, |snapshot| self.snapshot(snapshot.parent?)).take(self.snapshots.len())
    }

    pub(crate) fn log(&self) -> Result<Vec<LogEntry>> {
        let entries = self.log.as_ref().map_or(Ok(Vec::new()), |text| serde_json::from_str(text.get()));
        entries.map_err(|error| Error::damaged(format!("its snapshot log is unreadable: {error}")))
    }

    /// Finds a version. A branch is read with the current schema, and anything else with its snapshot's.
    pub(crate) fn find(&self, version: &Version) -> Result<Point> {
        let (snapshot, is_branch) = match version {
            Version::Id(id) => (self.listed(*id)?, false),
            Version::Name(name) => self.named(name)?,
            Version::Time(time) => (self.current_at(*time)?, false),
        };
        Ok(Point { schema: snapshot.schema_id.filter(|_| !is_branch), snapshot: Some(snapshot.clone()) })
    }

    fn listed(&self, id: i64) -> Result<&Arc<Snapshot>> {
        self.snapshot(id).ok_or_else(|| Error::invalid(format!("there is no snapshot {id}; it may have expired")))
    }

    fn named(&self, name: &str) -> Result<(&Arc<Snapshot>, bool)> {
        let id = name.parse().ok();
        match (id.and_then(|id| self.snapshot(id)), self.refs.get(name), id) {
            (Some(snapshot), ..) => Ok((snapshot, false)),
            (None, Some(reference), _) => {
                let snapshot = reference["snapshot-id"].as_i64().and_then(|id| self.snapshot(id));
                let snapshot =
                    snapshot.ok_or_else(|| Error::damaged(format!("the snapshot of '{name}' is missing")))?;
                Ok((snapshot, reference["type"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("branch"))))
            }
            (None, None, Some(id)) => Ok((self.listed(id)?, false)),
            (None, None, None) => {
                let known: Vec<_> = self.refs.keys().take(NAMES_SHOWN).map(String::as_str).collect();
                let known =
                    if known.is_empty() { "there are none".into() } else { format!("try {}", known.join(", ")) };
                Err(Error::invalid(format!("there is no branch or tag named '{name}'; {known}")))
            }
        }
    }

    /// Only the log can tell: after a rollback, or with branches, the snapshots' own times give other answers.
    fn current_at(&self, time: i64) -> Result<&Arc<Snapshot>> {
        let log = self.log()?;
        let why = match (log.iter().rfind(|entry| entry.timestamp_ms <= time), log.first()) {
            (Some(entry), _) => match self.snapshot(entry.snapshot_id) {
                Some(snapshot) => return Ok(snapshot),
                None => format!("snapshot {}, which was current then, has expired", entry.snapshot_id),
            },
            (None, Some(first)) => format!("the snapshot log begins at {}", shown(first.timestamp_ms)),
            (None, None) => "the snapshot log is empty".to_owned(),
        };
        Err(Error::invalid(format!("there is no snapshot as of {}: {why}", shown(time))))
    }

    pub(super) fn memory_size(&self) -> usize {
        let text = |text: &Option<Box<RawValue>>| text.as_ref().map_or(0, |text| text.get().len());
        let snapshots = self.snapshots.iter().map(|snapshot| {
            let paths = snapshot.manifest_list.iter().chain(snapshot.manifests.iter().flatten());
            size_of::<Snapshot>() + text(&snapshot.summary) + paths.map(String::len).sum::<usize>()
        });
        snapshots.sum::<usize>() + text(&self.log) + self.refs.len() * super::ITEM_BYTES
    }
}

fn shown(time_ms: i64) -> String {
    timestamp_ms_to_datetime(time_ms).map_or_else(|| format!("{time_ms} ms after 1970"), |time| format!("{time} UTC"))
}

impl Snapshot {
    pub(crate) fn summary(&self) -> &Json {
        let parse = || self.summary.as_ref().and_then(|text| serde_json::from_str(text.get()).ok());
        self.parsed_summary.get_or_init(|| parse().unwrap_or_default())
    }

    pub(crate) fn operation(&self) -> Option<&str> {
        self.summary()["operation"].as_str()
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.key_id.is_some()
    }

    /// Whether its operation leaves files in the table, and it has no total to say otherwise.
    pub(crate) fn must_have_files(&self) -> bool {
        let counted = self.total("total-data-files").or(self.total("total-records")).is_some();
        !counted && matches!(self.operation(), Some("append" | "replace"))
    }

    /// A count from the summary, such as `total-records`.
    pub(crate) fn total(&self, name: &str) -> Option<u64> {
        let value = &self.summary()[name];
        value.as_u64().or_else(|| value.as_str()?.parse().ok())
    }

    /// The error for a snapshot that names no manifests.
    pub(crate) fn without_manifests(&self) -> Error {
        Error::damaged(format!("its snapshot {} has no manifest list", self.id))
    }
}
