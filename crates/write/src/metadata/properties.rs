//! Edits of a table's properties, among which `format-version` stands for the version of its metadata.

use nilas_catalog::Properties;
use serde_json::json;

use super::Document;
use crate::{Error, Result};

pub(super) const FORMAT_VERSION: &str = "format-version";

impl Document {
    pub(super) fn set_properties(&mut self, properties: &Properties) -> Result<()> {
        let mut properties = properties.clone();
        if let Some(version) = properties.remove(FORMAT_VERSION) {
            self.upgrade(parse_version(&version)?)?;
        }
        for (name, value) in &properties {
            self.json["properties"][name] = value.as_str().into();
        }
        self.updates
            .extend((!properties.is_empty()).then(|| json!({"action": "set-properties", "updates": properties})));
        Ok(())
    }

    pub(super) fn unset_properties(&mut self, names: &[String]) -> Result<()> {
        if names.iter().any(|name| name == FORMAT_VERSION) {
            return Err(Error::invalid("a table's format-version cannot be unset"));
        }
        let Some(properties) = self.json["properties"].as_object_mut() else { return Ok(()) };
        let removed: Vec<_> = names.iter().filter(|name| properties.remove(*name).is_some()).collect();
        self.updates.extend((!removed.is_empty()).then(|| json!({"action": "remove-properties", "removals": removed})));
        Ok(())
    }

    fn upgrade(&mut self, version: i64) -> Result<()> {
        let old = self.version();
        if version < old {
            return Err(Error::invalid(format!("a table cannot go back from format-version {old} to {version}")));
        }
        if version > old {
            self.json[FORMAT_VERSION] = version.into();
            self.start_counters();
            self.updates.push(json!({"action": "upgrade-format-version", FORMAT_VERSION: version}));
            if self.json["table-uuid"].is_null() {
                self.json["table-uuid"] = uuid::Uuid::new_v4().to_string().into();
            }
        }
        Ok(())
    }
}

pub(super) fn parse_version(text: &str) -> Result<i64> {
    let version = text.trim().parse().ok().filter(|version| (1..=3).contains(version));
    version.ok_or_else(|| Error::invalid(format!("format-version is '{text:.20}', but must be 1, 2 or 3")))
}
