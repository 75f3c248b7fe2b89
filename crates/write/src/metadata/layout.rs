//! Partition specs and sort orders: their edits, and their fields as a writer uses them.

use nilas_iceberg::inventory::Primitive;
use serde_json::{Value as Json, json};

use super::columns::{Found, names, place_of};
use super::document::{ORDERS, SPECS};
use super::{Document, PartitionField, SortField, items, parts, primitive};
use crate::{Error, Result, Transform};

/// A field of a partition spec or a sort order.
#[derive(Clone, Debug)]
pub(crate) struct Derived {
    pub(crate) json: Json,
    pub(crate) transform: Transform,
    /// Unless no schema has it.
    pub(crate) source: Option<Source>,
}

#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) kind: Primitive,
    /// Its place in each struct that leads to it, if the current schema has it.
    pub(crate) places: Option<Vec<usize>>,
}

impl Derived {
    pub(crate) fn name(&self) -> &str {
        self.json["name"].as_str().unwrap_or_default()
    }

    /// The type that its values are stored in.
    pub(crate) fn result(&self) -> Result<Primitive> {
        let source = self.source.as_ref().map(|source| source.kind);
        let result = match self.transform {
            Transform::Void => source.or(Some(Primitive::Int)),
            Transform::Day => Some(Primitive::Date),
            transform => source.and_then(|source| transform.result(source)),
        };
        result.ok_or_else(|| self.unknown())
    }

    pub(crate) fn unknown(&self) -> Error {
        let (name, transform) = (self.name(), &self.json["transform"]);
        Error::unsupported(format!(
            "the partition field '{name}' cannot be written: its transform {transform} or its source is unknown"
        ))
    }
}

impl Document {
    pub(crate) fn spec_with_id(&self, id: i32) -> Result<&Json> {
        let found = items(self.get("partition-specs")).iter().find(|spec| spec["spec-id"] == id);
        found.ok_or_else(|| Error::damaged(format!("it lacks its partition spec {id}")))
    }

    pub(crate) fn spec_id(&self) -> i32 {
        self.number("default-spec-id") as i32
    }

    pub(crate) fn has_sources(schema: &Json, spec: &Json) -> bool {
        items(&spec["fields"])
            .iter()
            .all(|field| field["source-id"].as_i64().is_some_and(|id| source(schema, id).is_some()))
    }

    /// The fields of a spec or an order.
    pub(crate) fn derived(&self, layout: &Json) -> Vec<Derived> {
        let derive = |json: &Json| {
            let only = items(&json["source-ids"]).first().filter(|_| items(&json["source-ids"]).len() == 1);
            let source = json["source-id"].as_i64().or(only.and_then(Json::as_i64)).and_then(|id| {
                let mut older = items(self.get("schemas")).iter().rev().filter_map(|schema| source(schema, id));
                source(self.schema(), id).or_else(|| Some(Source { places: None, ..older.next()? }))
            });
            let transform = Transform::parse(json["transform"].as_str().unwrap_or_default());
            let fits = source.as_ref().is_none_or(|source| applies(transform, source.kind));
            Derived { json: json.clone(), transform: if fits { transform } else { Transform::Unknown }, source }
        };
        items(&layout["fields"]).iter().map(derive).collect()
    }

    pub(super) fn set_partitioning(&mut self, wanted: &[PartitionField]) -> Result<()> {
        let mut fields = items(&self.spec()["fields"]).to_vec();
        (0..fields.len()).rev().for_each(|place| self.retire(&mut fields, place));
        wanted.iter().try_for_each(|field| self.push_partition_field(&mut fields, field))?;
        self.choose(&SPECS, json!({"fields": fields}), 0);
        Ok(())
    }

    pub(super) fn add_partition_field(&mut self, field: &PartitionField) -> Result<()> {
        let mut fields = items(&self.spec()["fields"]).to_vec();
        self.push_partition_field(&mut fields, field)?;
        self.choose(&SPECS, json!({"fields": fields}), 0);
        Ok(())
    }

    pub(super) fn drop_partition_field(&mut self, field: &PartitionField) -> Result<()> {
        let mut fields = items(&self.spec()["fields"]).to_vec();
        let (column, transform) = (field.column.join("."), spelling(field.transform));
        let id = self.find(&field.column).ok().map(|found| found.id);
        let by_source =
            fields.iter().position(|known| known["source-id"].as_i64() == id && known["transform"] == transform);
        let by_name = place_of(names(&fields), &column).filter(|_| field.transform == Transform::Identity);
        let place = by_source.or(by_name.filter(|&place| self.version() > 1 || fields[place]["transform"] != "void"));
        let place = place
            .ok_or_else(|| Error::invalid(format!("the table is not partitioned by {transform} of '{column}'")))?;
        self.retire(&mut fields, place);
        self.choose(&SPECS, json!({"fields": fields}), 0);
        Ok(())
    }

    /// In version 1 a field's id is its place, so it stays, without values.
    fn retire(&self, fields: &mut Vec<Json>, place: usize) {
        match fields[place].as_object_mut().filter(|_| self.version() == 1) {
            Some(field) => drop(field.insert("transform".to_owned(), "void".into())),
            None => drop(fields.remove(place)),
        }
    }

    fn push_partition_field(&mut self, fields: &mut Vec<Json>, field: &PartitionField) -> Result<()> {
        let (found, transform) = (self.source_of(&field.column, field.transform)?, spelling(field.transform));
        let (id, column) = (found.id, found.name);
        let is_time =
            |transform| matches!(transform, Transform::Year | Transform::Month | Transform::Day | Transform::Hour);
        let mut same_source =
            fields.iter().filter(|known| known["source-id"] == id).filter_map(|known| known["transform"].as_str());
        if let Some(known) = same_source
            .find(|&known| known == transform || is_time(Transform::parse(known)) && is_time(field.transform))
        {
            return Err(Error::invalid(format!("the table is already partitioned by {known} of '{column}'")));
        }
        let specs = items(self.get("partition-specs"));
        let earlier: Vec<_> =
            specs.iter().flat_map(|spec| items(&spec["fields"])).filter(|_| self.version() > 1).collect();
        let is_free = |old: &Json| !fields.iter().any(|known| known["field-id"] == old["field-id"]);
        let same = earlier.iter().find(|old| old["source-id"] == id && old["transform"] == transform && is_free(old));
        let usual = match field.transform {
            Transform::Identity => column.clone(),
            Transform::Bucket(_) => format!("{column}_bucket"),
            Transform::Truncate(_) => format!("{column}_trunc"),
            Transform::Void => format!("{column}_null"),
            _ => format!("{column}_{transform}"),
        };
        // Engines list the fields of all specs together, so the name of an earlier one is not given to another.
        let is_taken =
            earlier.iter().copied().chain(&*fields).any(|old| old["name"] == usual && old["transform"] != "void");
        let name = match (field.name.as_deref().or(same.and_then(|same| same["name"].as_str())), field.transform) {
            (Some(name), _) => name.to_owned(),
            (None, Transform::Bucket(number) | Transform::Truncate(number)) if is_taken => format!("{usual}_{number}"),
            (None, _) => usual,
        };
        for void in fields.iter_mut().filter(|known| known["name"] == name && known["transform"] == "void") {
            void["name"] = format!("{name}_{}", void["field-id"]).into();
        }
        let is_own = field.transform == Transform::Identity && name == column;
        if name.is_empty()
            || names(fields).any(|known| known == name)
            || !is_own && names(items(&self.schema()["fields"])).any(|known| known == name)
        {
            return Err(Error::invalid(format!(
                "a partition field cannot be named '{name}'; give it another name with AS"
            )));
        }
        let last_id = self.number("last-partition-id");
        let field_id = same.and_then(|same| same["field-id"].as_i64()).unwrap_or(last_id + 1);
        self.require("last-assigned-partition-id", "last-partition-id");
        self.json["last-partition-id"] = last_id.max(field_id).into();
        fields.push(json!({"source-id": id, "field-id": field_id, "name": name, "transform": transform}));
        Ok(())
    }

    pub(crate) fn set_order(&mut self, keys: &[SortField]) -> Result<()> {
        let fields = keys.iter().map(|key| {
            Ok(json!({
                "source-id": self.source_of(&key.column, key.transform)?.id,
                "transform": spelling(key.transform),
                "direction": if key.descending { "desc" } else { "asc" },
                "null-order": if key.nulls_first { "nulls-first" } else { "nulls-last" },
            }))
        });
        self.choose(&ORDERS, json!({"fields": fields.collect::<Result<Vec<_>>>()?}), 1);
        Ok(())
    }

    fn source_of(&self, column: &[String], transform: Transform) -> Result<Found<'_>> {
        let (found, spelt) = (self.find(column)?, spelling(transform));
        let why = match primitive(found.kind).filter(|_| !found.is_repeated) {
            _ if Transform::parse(&spelt) == Transform::Unknown => "its number is zero or too large".to_owned(),
            Some(kind) if applies(transform, kind) => return Ok(found),
            Some(_) => format!("it does not apply to the type {}", found.kind.as_str().unwrap_or_default()),
            None => "that is not a plain value outside lists and maps".to_owned(),
        };
        Err(Error::invalid(format!("cannot take {spelt} of '{}': {why}", found.name)))
    }
}

/// The primitive field with this id, outside lists and maps.
fn source(kind: &Json, id: i64) -> Option<Source> {
    parts(kind).into_iter().find_map(|part| {
        let place = part.place?;
        let mut found = match part.id == id {
            true => Source { kind: primitive(part.kind)?, places: Some(Vec::new()) },
            false => source(part.kind, id)?,
        };
        found.places.as_mut()?.insert(0, place);
        Some(found)
    })
}

fn applies(transform: Transform, kind: Primitive) -> bool {
    use Primitive::*;
    match transform {
        Transform::Identity | Transform::Void => true,
        Transform::Bucket(_) => !matches!(kind, Boolean | Float | Double),
        Transform::Truncate(_) => matches!(kind, Int | Long | Decimal(..) | String | Binary),
        Transform::Year | Transform::Month | Transform::Day => matches!(kind, Date | Timestamp { .. }),
        Transform::Hour => matches!(kind, Timestamp { .. }),
        Transform::Unknown => false,
    }
}

fn spelling(transform: Transform) -> String {
    match transform {
        Transform::Bucket(count) => format!("bucket[{count}]"),
        Transform::Truncate(width) => format!("truncate[{width}]"),
        plain => format!("{plain:?}").to_ascii_lowercase(),
    }
}
