//! Edits of a table's schema. Each leaves every existing file readable.

use arrow::datatypes::Field;
use nilas_iceberg::inventory::Primitive;
use serde_json::{Value as Json, json};

use super::document::SCHEMAS;
use super::types::{Converter, Part};

use super::{Document, Place, items, parts, primitive};
use crate::settings::METRICS_OF_COLUMN;
use crate::{Error, Result, Transform};

/// A field of the current schema.
pub(super) struct Found<'a> {
    pub(super) id: i64,
    /// Its dotted name, as the schema spells it.
    pub(super) name: String,
    pub(super) kind: &'a Json,
    /// Whether it lies in a list or a map.
    pub(super) is_repeated: bool,
    in_key: bool,
    /// The JSON pointer to the type that holds it.
    holder: String,
    /// Its place there if that is a struct, or else the key of its type.
    step: std::result::Result<usize, &'a str>,
}

impl Found<'_> {
    /// The JSON pointer to its type.
    fn pointer(&self) -> String {
        match self.step {
            Ok(place) => format!("{}/fields/{place}/type", self.holder),
            Err(key) => format!("{}/{key}", self.holder),
        }
    }

    /// Its struct and its place there.
    fn member(&self) -> Result<(String, usize)> {
        match self.step {
            Ok(place) if !self.in_key => Ok((self.holder.clone(), place)),
            _ => Err(Error::invalid(format!(
                "'{}' is part of a list or of a map's keys, and cannot be changed so",
                self.name
            ))),
        }
    }
}

/// The place of `wanted` among `names`.
pub(super) fn place_of<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    let mut alike = names.clone().enumerate().filter(|(_, name)| name.to_lowercase() == wanted.to_lowercase());
    let only = alike.next().filter(|_| alike.next().is_none()).map(|(place, _)| place);
    names.clone().position(|name| name == wanted).or(only)
}

pub(super) fn names(fields: &[Json]) -> impl Iterator<Item = &str> + Clone {
    fields.iter().map(|field| field["name"].as_str().unwrap_or_default())
}

impl Document {
    pub(super) fn find(&self, path: &[String]) -> Result<Found<'_>> {
        let missing = || Error::invalid(format!("the table has no column '{}'", path.join(".")));
        let mut last: Option<Found> = None;
        for name in path {
            let parts = parts(last.as_ref().map_or(self.schema(), |last| last.kind));
            let part = &parts[place_of(parts.iter().map(|part| part.name), name).ok_or_else(missing)?];
            let (step, outer) = (part.place.ok_or(part.name), last.as_ref());
            last = Some(Found {
                id: part.id,
                name: outer.map_or(part.name.to_owned(), |outer| format!("{}.{}", outer.name, part.name)),
                kind: part.kind,
                is_repeated: step.is_err() || outer.is_some_and(|outer| outer.is_repeated),
                in_key: step == Err("key") || outer.is_some_and(|outer| outer.in_key),
                holder: outer.map(Found::pointer).unwrap_or_default(),
                step,
            });
        }
        last.ok_or_else(missing)
    }

    /// Replaces every column. A field that can be read from one of the same name keeps its id, so other branches still show it.
    pub(super) fn set_columns(&mut self, columns: &[Field]) -> Result<()> {
        let mut schema = json!({"type": "struct", "fields": self.convert(&Vec::from_iter(columns), 0)?});
        keep_ids(&mut schema, self.schema());
        let last_id = ids_in(&schema).into_iter().fold(self.number("last-column-id"), i64::max);
        self.set_schema(schema, last_id);
        Ok(())
    }

    pub(super) fn add_column(&mut self, parent: &[String], column: &Field, place: &Place) -> Result<()> {
        if !column.is_nullable() {
            return Err(Error::invalid(format!(
                "the new column '{}' must allow NULL, for the rows so far",
                column.name()
            )));
        }
        let holder = match parent {
            [] => String::new(),
            _ => match self.find(parent)? {
                found if found.kind["type"] == "struct" && !found.in_key => found.pointer(),
                found => return Err(Error::invalid(format!("'{}' is not a struct that can take fields", found.name))),
            },
        };
        self.check_name(&holder, column.name(), None)?;
        let field = self.convert(&[column], parent.len())?.remove(0);
        self.edit_fields(&holder, |fields| insert(fields, field, place))
    }

    pub(super) fn rename_column(&mut self, column: &[String], name: &str) -> Result<()> {
        let found = self.find(column)?;
        let (holder, place) = found.member()?;
        self.check_name(&holder, name, Some(found.id))?;
        // The metrics mode of the field, and of any inside it, is set by name.
        let own =
            self.schema().pointer(&holder).and_then(|kind| kind["fields"][place]["name"].as_str()).unwrap_or_default();
        let old = format!("{METRICS_OF_COLUMN}{}", found.name);
        let new = format!("{}{name}", &old[..old.len() - own.len()]);
        let follows = |(key, mode): (&str, &Json)| {
            let rest = key.strip_prefix(&old).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
            Some((key.to_owned(), (format!("{new}{rest}"), mode.as_str()?.to_owned())))
        };
        let (outdated, modes): (Vec<_>, nilas_catalog::Properties) =
            self.properties().filter_map(follows).filter(|_| old != new).unzip();
        self.unset_properties(&outdated)?;
        self.set_properties(&modes)?;
        self.set_key(&holder, place, "name", name.into())
    }

    pub(super) fn comment_column(&mut self, column: &[String], comment: &str) -> Result<()> {
        let (holder, place) = self.find(column)?.member()?;
        self.set_key(&holder, place, "doc", comment.into())
    }

    pub(super) fn move_column(&mut self, column: &[String], to: &Place) -> Result<()> {
        let (holder, place) = self.find(column)?.member()?;
        self.edit_fields(&holder, |fields| {
            let field = fields.remove(place);
            insert(fields, field, to)
        })
    }

    pub(super) fn make_optional(&mut self, column: &[String]) -> Result<()> {
        let found = self.find(column)?;
        self.refuse_identifier(&found)?;
        match found.step {
            Err(key) if !found.in_key => {
                let (holder, key) = (found.holder, format!("{key}-required"));
                self.edit(&holder, |kind| {
                    kind[key] = false.into();
                    Ok(())
                })
            }
            _ => {
                let (holder, place) = found.member()?;
                self.set_key(&holder, place, "required", false.into())
            }
        }
    }

    /// Other engines cannot read the files of a spec whose source is gone, so those have to be rewritten first.
    pub(super) fn drop_column(&mut self, column: &[String], specs_in_use: &[i64]) -> Result<()> {
        let found = self.find(column)?;
        self.refuse_identifier(&found)?;
        let ids = [ids_in(found.kind), vec![found.id]].concat();
        let uses =
            |layout: &Json| items(&layout["fields"]).iter().any(|field| ids.iter().any(|&id| field["source-id"] == id));
        let mut in_use = items(self.get("partition-specs"))
            .iter()
            .filter(|spec| specs_in_use.iter().any(|&id| spec["spec-id"] == id));
        let (holder, place) = found.member()?;
        let siblings = self.schema().pointer(&holder).map_or(0, |kind| items(&kind["fields"]).len());
        let why = match () {
            () if uses(self.spec()) => "the table is partitioned by it",
            () if uses(self.order()) => "the table is sorted by it",
            () if in_use.any(uses) => "older files are partitioned by it; run OPTIMIZE first",
            () if siblings == 1 => "it is the only one",
            () => {
                return self.edit_fields(&holder, |fields| {
                    fields.remove(place);
                    Ok(())
                });
            }
        };
        Err(Error::invalid(format!("the column '{}' cannot be dropped: {why}", found.name)))
    }

    pub(super) fn widen_column(&mut self, column: &[String], to: &Field) -> Result<()> {
        use Primitive::*;
        let found = self.find(column)?;
        let new = Converter { last_id: 0, version: self.version() }.kind(to, to.data_type(), 0)?;
        // These give a date and its midnight different partition values.
        let by_value = items(self.get("partition-specs")).iter().flat_map(|spec| items(&spec["fields"])).any(|field| {
            let transform = Transform::parse(field["transform"].as_str().unwrap_or_default());
            field["source-id"] == found.id && matches!(transform, Transform::Identity | Transform::Bucket(_))
        });
        let allowed = match (primitive(found.kind), primitive(&new)) {
            (Some(old), Some(new)) if old == new => return Ok(()),
            (Some(old), Some(new)) if widens(old, new) => true,
            (Some(Date), Some(Timestamp { zoned: false, .. })) => self.version() >= 3 && !by_value,
            (None, Some(_)) => *found.kind == "unknown",
            _ => false,
        };
        if !allowed || found.in_key {
            let name = |kind: &Json| kind.as_str().or(kind["type"].as_str()).unwrap_or_default().to_owned();
            let (column, old, new) = (found.name, name(found.kind), name(&new));
            return Err(Error::invalid(format!("the column '{column}' cannot be widened from {old} to {new}")));
        }
        self.edit(&found.pointer(), |kind| {
            *kind = new;
            Ok(())
        })
    }

    fn refuse_identifier(&self, found: &Found) -> Result<()> {
        let ids = [ids_in(found.kind), vec![found.id]].concat();
        match items(&self.schema()["identifier-field-ids"]).iter().any(|known| ids.iter().any(|&id| *known == id)) {
            true => Err(Error::invalid(format!("the column '{}' is part of what identifies a row", found.name))),
            false => Ok(()),
        }
    }

    /// Refuses a name for the field `id` of the struct `holder`.
    fn check_name(&self, holder: &str, name: &str, id: Option<i64>) -> Result<()> {
        let others = |list: &Json, key: &str| {
            let others = items(&list["fields"]).iter().filter(|field| field[key].as_i64() != id).cloned();
            names(&Vec::from_iter(others)).any(|known| known.to_lowercase() == name.to_lowercase())
        };
        match self.schema().pointer(holder) {
            _ if name.is_empty() => Err(Error::invalid("a column needs a name")),
            Some(kind) if others(kind, "id") => {
                Err(Error::invalid(format!("there is already a column named '{name}'")))
            }
            _ if holder.is_empty() && others(self.spec(), "source-id") => {
                Err(Error::invalid(format!("there is already a partition field named '{name}'")))
            }
            _ => Ok(()),
        }
    }

    fn convert(&self, fields: &[&Field], depth: usize) -> Result<Vec<Json>> {
        let used = items(self.get("schemas")).iter().flat_map(ids_in);
        Converter { last_id: used.fold(self.number("last-column-id"), i64::max), version: self.version() }
            .fields(fields, depth)
    }

    fn set_key(&mut self, holder: &str, place: usize, key: &str, value: Json) -> Result<()> {
        self.edit_fields(holder, |fields| {
            fields[place][key] = value;
            Ok(())
        })
    }

    fn edit_fields(&mut self, holder: &str, change: impl FnOnce(&mut Vec<Json>) -> Result<()>) -> Result<()> {
        self.edit(holder, |kind| {
            change(kind["fields"].as_array_mut().ok_or_else(|| Error::damaged("a struct has no fields"))?)
        })
    }

    fn edit(&mut self, pointer: &str, change: impl FnOnce(&mut Json) -> Result<()>) -> Result<()> {
        let (old, mut schema) = (self.schema().clone(), self.schema().clone());
        change(schema.pointer_mut(pointer).ok_or_else(|| Error::damaged("a field has no type"))?)?;
        let last_id = ids_in(&schema).into_iter().fold(self.number("last-column-id"), i64::max);
        self.set_schema(schema, last_id);
        self.map_new_names(&old)
    }

    fn set_schema(&mut self, schema: Json, last_id: i64) {
        self.require("last-assigned-field-id", "last-column-id");
        self.json["last-column-id"] = last_id.into();
        self.choose(&SCHEMAS, schema, 0);
        // Older catalogs do not work it out.
        if let Some(update) = self.updates.iter_mut().rfind(|update| update["action"] == "add-schema") {
            update["last-column-id"] = last_id.into();
        }
    }
}

/// Whether every version allows this promotion.
fn widens(old: Primitive, new: Primitive) -> bool {
    match (old, new) {
        (Primitive::Decimal(digits, scale), Primitive::Decimal(wider, same)) => wider > digits && same == scale,
        pair => matches!(pair, (Primitive::Int, Primitive::Long) | (Primitive::Float, Primitive::Double)),
    }
}

/// Whether the values of `old` are also those of `new`. The fields of a struct are judged one by one.
fn holds(new: &Part, old: &Part) -> bool {
    let fits = match (primitive(new.kind), primitive(old.kind)) {
        (Some(new), Some(old)) => new == old || widens(old, new),
        (None, None) if new.kind["type"] == old.kind["type"] => {
            new.kind["type"] == "struct"
                || parts(new.kind).iter().zip(&parts(old.kind)).all(|(new, old)| holds(new, old))
        }
        _ => false,
    };
    fits && new.name == old.name && (old.required || !new.required)
}

/// Gives the parts of the type `new` the ids of those that they can stand for in `old`.
fn keep_ids(new: &mut Json, old: &Json) {
    for old in parts(old) {
        let Some(place) = parts(new).iter().find(|new| holds(new, &old)).map(|new| new.place) else { continue };
        let (holder, id, kind) = match place {
            Some(place) => (&mut new["fields"][place], "id".to_owned(), "type"),
            None => (&mut *new, format!("{}-id", old.name), old.name),
        };
        holder[id] = old.id.into();
        keep_ids(&mut holder[kind], old.kind);
    }
}

/// The ids of all parts of a type, at any depth.
fn ids_in(kind: &Json) -> Vec<i64> {
    parts(kind).into_iter().flat_map(|part| [vec![part.id], ids_in(part.kind)].concat()).collect()
}

fn insert(fields: &mut Vec<Json>, field: Json, place: &Place) -> Result<()> {
    let at = match place {
        Place::First => 0,
        Place::Last => fields.len(),
        Place::After(name) => {
            1 + place_of(names(fields), name)
                .ok_or_else(|| Error::invalid(format!("there is no other column '{name}' to come after")))?
        }
    };
    fields.insert(at, field);
    Ok(())
}
