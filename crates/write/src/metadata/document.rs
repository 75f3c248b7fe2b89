//! The JSON of a table's metadata, and its edits as a REST catalog's updates and requirements.

use nilas_catalog::Properties;
use serde_json::{Value as Json, json};

use super::MAIN;
use super::properties::{FORMAT_VERSION, parse_version};
use crate::settings::Settings;
use crate::{Error, Result};

const DEFAULT_VERSION: i64 = 2;

/// Partition field ids count from the next.
const NO_PARTITION_ID: i64 = 999;

/// One of the lists in which a table keeps every version of something, and names the current one.
pub(super) struct Versioned {
    list: &'static str,
    id: &'static str,
    current: &'static str,
    /// The action that adds one, and its key.
    add: [&'static str; 2],
    choose: [&'static str; 2],
}

pub(super) const SCHEMAS: Versioned = Versioned {
    list: "schemas",
    id: "schema-id",
    current: "current-schema-id",
    add: ["add-schema", "schema"],
    choose: ["set-current-schema", "schema-id"],
};

pub(super) const SPECS: Versioned = Versioned {
    list: "partition-specs",
    id: "spec-id",
    current: "default-spec-id",
    add: ["add-spec", "spec"],
    choose: ["set-default-spec", "spec-id"],
};

pub(super) const ORDERS: Versioned = Versioned {
    list: "sort-orders",
    id: "order-id",
    current: "default-sort-order-id",
    add: ["add-sort-order", "sort-order"],
    choose: ["set-default-sort-order", "sort-order-id"],
};

/// A version of a table, and the edits that have been made of it.
#[derive(Clone)]
pub(crate) struct Document {
    /// An object, in the layout of version 2 whatever its version.
    pub(super) json: Json,
    /// The metadata file that the edits build on. A new table has none.
    pub(crate) base: Option<String>,
    pub(crate) updates: Vec<Json>,
    pub(crate) requirements: Vec<Json>,
}

/// The items of an array. Anything else has none.
pub(crate) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

impl Document {
    /// A table without a schema yet.
    pub(crate) fn blank(properties: &Properties) -> Result<Self> {
        let version = properties.get(FORMAT_VERSION).map_or(Ok(DEFAULT_VERSION), |text| parse_version(text))?;
        let mut blank = Self::of(json!({
            FORMAT_VERSION: version, "table-uuid": uuid::Uuid::new_v4().to_string(), "location": "",
            "last-updated-ms": 0, "last-column-id": 0, "last-partition-id": NO_PARTITION_ID,
            "schemas": [], "partition-specs": [], "sort-orders": [], "properties": {}, "refs": {},
            "snapshots": [], "snapshot-log": [], "metadata-log": [],
        }));
        blank.start_counters();
        Ok(blank)
    }

    /// Fills in what version 1 and lax writers leave out.
    pub(crate) fn parse(text: &str, base: Option<String>) -> Result<Self> {
        let json: Json = serde_json::from_str(text).map_err(Error::damaged)?;
        if !json["location"].is_string() {
            return Err(Error::damaged("it has no location"));
        }
        let mut document = Self { base, ..Self::of(json) };
        let json = &document.json;
        let (schema, fields) = (json["schema"].clone(), Json::from(items(&json["partition-spec"])));
        document.fill(&SCHEMAS, schema)?;
        document.fill(&SPECS, json!({"spec-id": document.number(SPECS.current), "fields": fields}))?;
        document.fill(&ORDERS, json!({"fields": []}))?;
        let mut last_id = document.number("last-partition-id").max(NO_PARTITION_ID);
        for spec in document.list(SPECS.list) {
            let fields = spec["fields"].as_array_mut().into_iter().flatten().filter_map(Json::as_object_mut);
            for (field, id) in fields.zip(NO_PARTITION_ID + 1..) {
                last_id = last_id.max(field.entry("field-id").or_insert(id.into()).as_i64().unwrap_or(id));
            }
        }
        let json = &mut document.json;
        json["last-partition-id"] = last_id.into();
        for key in ["properties", "refs"] {
            if !json[key].is_object() {
                json[key] = json!({});
            }
        }
        if let Some(id) = json["current-snapshot-id"].as_i64().filter(|&id| id != -1)
            && json["refs"].get(MAIN).is_none_or(|main| main["snapshot-id"] != id)
        {
            json["refs"][MAIN] = json!({"snapshot-id": id, "type": "branch"});
        }
        document.start_counters();
        if let Some(uuid) = document.json["table-uuid"].as_str().filter(|_| document.base.is_some()) {
            document.requirements.push(json!({"type": "assert-table-uuid", "uuid": uuid}));
        }
        Ok(document)
    }

    fn of(json: Json) -> Self {
        Self { json, base: None, updates: Vec::new(), requirements: Vec::new() }
    }

    /// Sees to it that the list has the current version, which is `only` if it does not.
    fn fill(&mut self, what: &Versioned, only: Json) -> Result<()> {
        let named = self.json[what.current].as_i64().or(only[what.id].as_i64());
        let id = named.or(items(&self.json[what.list]).first().and_then(|first| first[what.id].as_i64())).unwrap_or(0);
        self.json[what.current] = id.into();
        let list = self.list(what.list);
        if only.is_object()
            && (list.is_empty() || id == 0)
            && !list.iter().any(|known| known[what.id].as_i64().unwrap_or(0) == id)
        {
            list.push(only);
        }
        for version in list {
            let version =
                version.as_object_mut().ok_or_else(|| Error::damaged(format!("its {} are not objects", what.list)))?;
            version.entry(what.id).or_insert(id.into());
        }
        match self.current(what).is_null() {
            true => Err(Error::damaged(format!("its {} is not among its {}", what.current, what.list))),
            false => Ok(()),
        }
    }

    pub(super) fn start_counters(&mut self) {
        for (key, since) in [("last-sequence-number", 2), ("next-row-id", 3)] {
            if self.version() >= since && self.json[key].is_null() {
                self.json[key] = 0.into();
            }
        }
    }

    pub(crate) fn get(&self, key: &str) -> &Json {
        &self.json[key]
    }

    /// A counter or an id. One that is missing is 0.
    pub(crate) fn number(&self, key: &str) -> i64 {
        self.json[key].as_i64().unwrap_or(0)
    }

    pub(super) fn list(&mut self, key: &str) -> &mut Vec<Json> {
        let list = &mut self.json[key];
        loop {
            match list {
                Json::Array(items) => return items,
                _ => *list = json!([]),
            }
        }
    }

    pub(crate) fn version(&self) -> i64 {
        self.number(FORMAT_VERSION)
    }

    pub(crate) fn location(&self) -> &str {
        self.json["location"].as_str().unwrap_or_default()
    }

    pub(crate) fn property(&self, name: &str) -> Option<&str> {
        self.json["properties"][name].as_str()
    }

    pub(crate) fn properties(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.json["properties"].as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
    }

    pub(crate) fn schema(&self) -> &Json {
        self.current(&SCHEMAS)
    }

    pub(crate) fn spec(&self) -> &Json {
        self.current(&SPECS)
    }

    pub(crate) fn order(&self) -> &Json {
        self.current(&ORDERS)
    }

    fn current(&self, what: &Versioned) -> &Json {
        let found = items(&self.json[what.list]).iter().find(|known| known[what.id] == self.json[what.current]);
        found.unwrap_or(&Json::Null)
    }

    /// Demands that the number under `key` is still what the base has. It must come before any edit of that number.
    pub(crate) fn require(&mut self, name: &str, key: &str) {
        let kind = format!("assert-{name}");
        if self.base.is_some() && !self.requirements.iter().any(|known| known["type"] == kind) {
            self.requirements.push(json!({"type": kind, name: self.number(key)}));
        }
    }

    /// Makes `version`, an object, the current one. It takes the id of an equal one, else an id from `first_id` on.
    pub(super) fn choose(&mut self, what: &Versioned, mut version: Json, first_id: i64) {
        let known = items(&self.json[what.list]);
        let same = known.iter().find(|known| {
            version[what.id] = known[what.id].clone();
            version == **known
        });
        let next = known.iter().filter_map(|known| known[what.id].as_i64()).fold(first_id, |next, id| next.max(id + 1));
        // Id 0 is kept for the order without keys.
        let next = if what.id == ORDERS.id && items(&version["fields"]).is_empty() { 0 } else { next };
        let (is_new, id) = (same.is_none(), same.and_then(|same| same[what.id].as_i64()).unwrap_or(next));
        if !is_new && self.json[what.current] == id {
            return;
        }
        self.require(SCHEMAS.current, SCHEMAS.current);
        self.require(what.current, what.current);
        if is_new {
            version[what.id] = id.into();
            self.updates.push(json!({"action": what.add[0], what.add[1]: version}));
            self.list(what.list).push(version);
        }
        self.json[what.current] = id.into();
        // A catalog gives ids of its own, and takes -1 for the one that it gave last.
        let added = self.updates.iter().rfind(|update| update["action"] == what.add[0]);
        let named = if added.is_some_and(|added| added[what.add[1]][what.id] == id) { -1 } else { id };
        self.updates.push(json!({"action": what.choose[0], what.choose[1]: named}));
    }

    pub(crate) fn set_location(&mut self, location: &str) {
        let location = location.trim_end_matches('/');
        if location != self.location() {
            self.json["location"] = location.into();
            self.updates.push(json!({"action": "set-location", "location": location}));
        }
    }

    /// Replaces the updates by those that make this table from nothing.
    pub(crate) fn restate(&mut self) {
        let mut updates = vec![
            json!({"action": "assign-uuid", "uuid": self.json["table-uuid"]}),
            json!({"action": "upgrade-format-version", FORMAT_VERSION: self.version()}),
        ];
        for what in [&SCHEMAS, &SPECS, &ORDERS] {
            updates.push(json!({"action": what.add[0], what.add[1]: self.current(what)}));
            updates.push(json!({"action": what.choose[0], what.choose[1]: -1}));
        }
        updates.push(json!({"action": "set-location", "location": self.location()}));
        updates.push(json!({"action": "set-properties", "updates": self.json["properties"]}));
        self.updates = updates;
    }

    /// The time of an edit. It never goes back, whatever another writer's clock said.
    pub(crate) fn time(&self) -> i64 {
        let logged = items(&self.json["snapshot-log"]).last().and_then(|entry| entry["timestamp-ms"].as_i64());
        now_ms().max(self.number("last-updated-ms")).max(logged.map_or(0, |time| time.saturating_add(1)))
    }

    /// The text of the next metadata file, and the earlier files that are to be removed once it is committed.
    pub(crate) fn render(&self) -> (String, Vec<String>) {
        let mut next = self.clone();
        let (logged, removes) = Settings(self).old_metadata().unwrap_or((usize::MAX, false));
        let log = next.list("metadata-log");
        let entry = |file| json!({"metadata-file": file, "timestamp-ms": self.number("last-updated-ms")});
        log.extend(self.base.as_ref().map(entry));
        let dropped = log.drain(..log.len().saturating_sub(logged)).filter(|_| removes);
        let dropped = dropped.filter_map(|entry| entry["metadata-file"].as_str().map(str::to_owned)).collect();
        next.json["last-updated-ms"] = self.time().into();
        // Before version 3, Iceberg's Java library wants a number here.
        let none = if self.version() < 3 { json!(-1) } else { Json::Null };
        next.json["current-snapshot-id"] = self.head(MAIN).map_or(none, Json::from);
        for (key, value) in [("schema", self.schema()), ("partition-spec", &self.spec()["fields"])] {
            if self.version() == 1 {
                next.json[key] = value.clone();
            } else if let Some(json) = next.json.as_object_mut() {
                json.remove(key);
            }
        }
        (next.json.to_string(), dropped)
    }
}
