//! Keeps the name mapping, by which files without field ids are read, in step with new and renamed fields.
//!
//! A name is never taken from the field that has it, even from a dropped one: the files that hold it would change their
//! meaning. What the mapping left out stays out.

use nilas_catalog::Properties;
use nilas_iceberg::NAME_MAPPING;
use serde_json::{Value as Json, json};

use super::{Document, items, parts};
use crate::Result;

impl Document {
    /// Maps the names that the schema has gained since it was `old`, if the table has a mapping.
    pub(super) fn map_new_names(&mut self, old: &Json) -> Result<()> {
        let mapping = self.property(NAME_MAPPING).and_then(|text| serde_json::from_str::<Vec<Json>>(text).ok());
        let Some(before) = mapping.filter(|entries| !entries.is_empty()) else { return Ok(()) };
        let after = extended(&before, old, self.schema());
        if after == before {
            return Ok(());
        }
        self.set_properties(&Properties::from([(NAME_MAPPING.to_owned(), Json::from(after).to_string())]))
    }
}

/// The `entries` for the parts of a type, once that has changed from `old` to `new`.
fn extended(entries: &[Json], old: &Json, new: &Json) -> Vec<Json> {
    let (mut entries, old) = (entries.to_vec(), parts(old));
    for part in parts(new) {
        let before = old.iter().find(|before| before.id == part.id);
        let is_free = !entries.iter().flat_map(|entry| items(&entry["names"])).any(|name| *name == part.name);
        if before.is_none() && is_free {
            entries.push(json!({"field-id": part.id, "names": [part.name]}));
        }
        let Some(entry) = entries.iter_mut().find(|entry| entry["field-id"] == part.id) else { continue };
        if is_free && before.is_some_and(|before| before.name != part.name) {
            entry["names"] = items(&entry["names"]).iter().cloned().chain([part.name.into()]).collect();
        }
        if before.is_none() || !items(&entry["fields"]).is_empty() {
            let within = extended(items(&entry["fields"]), before.map_or(&Json::Null, |before| before.kind), part.kind);
            if !within.is_empty() {
                entry["fields"] = within.into();
            }
        }
    }
    entries
}
