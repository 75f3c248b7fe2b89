//! Finds the catalog, namespace and table that a name of several parts means.
//!
//! A table is first asked for as it is written, which takes one request. Only if there is none are namespaces and
//! tables listed, to find another letter case.

use datafusion::sql::sqlparser::ast::Ident;
use nilas_catalog::LoadedTable;
use nilas_exec::OpenTable;

use super::{Binder, names};
use crate::catalogs::Place;
use crate::error::{Error, ErrorKind, Result, Translate};
use crate::session_catalog::{CATALOG, SCHEMA};

/// A table of a catalog, under its stored name.
#[derive(Clone)]
pub(super) struct Listed {
    pub(super) place: Place,
    pub(super) name: String,
    pub(super) table: OpenTable,
    metadata_location: String,
}

/// The schema of the session's own tables and views.
pub(super) fn own_place() -> Place {
    Place { catalog: CATALOG.to_owned(), namespace: vec![SCHEMA.to_owned()] }
}

/// Whether the parts before a table's name can mean the session's own schema.
pub(super) fn is_own(prefix: &[Ident]) -> bool {
    prefix.len() <= 2 && prefix.iter().rev().zip([SCHEMA, CATALOG]).all(|(part, own)| names::matches(part, own))
}

impl Binder<'_> {
    /// Where the statement, or the view that is being expanded, stands.
    pub(super) fn place(&self) -> Result<Place> {
        self.place.clone().map_or_else(|| self.catalog.catalogs.first_place(), Ok)
    }

    pub(super) fn catalog_named(&self, written: &Ident) -> Result<Option<String>> {
        let known = self.catalog.catalogs.names()?;
        names::find(written, known.iter().map(|name| (name.as_str(), name.clone())))
    }

    /// The place that the parts before a table's name start at, and those of them that lead on from it.
    fn start<'p>(&self, prefix: &'p [Ident]) -> Result<(Place, &'p [Ident])> {
        if let [first, rest @ ..] = prefix
            && !rest.is_empty()
            && let Some(catalog) = self.catalog_named(first)?
        {
            return Ok((Place { catalog, namespace: Vec::new() }, rest));
        }
        let here = self.place()?;
        Ok((if prefix.is_empty() { here } else { Place { namespace: Vec::new(), ..here } }, prefix))
    }

    /// The table that `name` means after `prefix`, if a catalog has it. A statement loads each table once.
    pub(super) fn find_listed(&mut self, prefix: &[Ident], name: &Ident) -> Result<Option<Listed>> {
        let (start, path) = self.start(prefix)?;
        let written = as_written(start.clone(), path);
        if written.namespace.is_empty() || written == own_place() {
            return Ok(None);
        }
        if let Some(listed) = self.load(&written, &name.value)? {
            return Ok(Some(listed));
        }
        // A level's own name may hold a dot too, so even a name in quotes may mean another than was asked for.
        match self.stored_name(start, path, name) {
            Ok(Some((place, stored))) => self.load(&place, &stored),
            Err(error) if !is_unlistable(&error) => Err(error),
            _ => Ok(None),
        }
    }

    /// Where the table that `name` means after `prefix` is listed. It is not loaded, so it may be damaged.
    pub(super) fn find_name(&mut self, prefix: &[Ident], name: &Ident) -> Result<Option<(Place, String)>> {
        let (start, path) = self.start(prefix)?;
        if path.is_empty() && (start.namespace.is_empty() || start == own_place()) {
            return Ok(None);
        }
        self.may_wait()?;
        match self.stored_name(start, path, name) {
            Err(error) if is_unlistable(&error) => Ok(self.find_listed(prefix, name)?.map(|it| (it.place, it.name))),
            found => Ok(found?.filter(|(place, _)| *place != own_place())),
        }
    }

    /// Where a new table goes, and its name, which is spelled as an existing table's if it means that one.
    pub(super) fn place_of_new(&mut self, prefix: &[Ident], name: &Ident) -> Result<(Place, String)> {
        if let Some(found) = self.find_name(prefix, name)? {
            return Ok(found);
        }
        let (start, path) = self.start(prefix)?;
        let place = match self.descend(start.clone(), path) {
            Err(error) if is_unlistable(&error) => as_written(start, path),
            found => found?.map_err(|missing| self.with_catalogs(missing))?,
        };
        Ok((place, name.value.clone()))
    }

    /// The schema that `written` means, or else the one that it would make, with the error that says what is missing.
    pub(super) fn schema_named(&self, written: &[Ident]) -> Result<(Place, Option<Error>)> {
        let (mut place, path) = self.start(written)?;
        for (at, part) in path.iter().enumerate() {
            match self.descend(place.clone(), std::slice::from_ref(part)) {
                Ok(Ok(child)) => place = child,
                Ok(Err(missing)) => return Ok((as_written(place, &path[at..]), Some(missing))),
                Err(error) if is_unlistable(&error) => return Ok((as_written(place, &path[at..]), None)),
                Err(error) => return Err(error),
            }
        }
        Ok((place, None))
    }

    fn load(&mut self, place: &Place, name: &str) -> Result<Option<Listed>> {
        let key = (place.clone(), name.to_owned());
        if let Some(known) = self.listed.get(&key) {
            return Ok(known.clone());
        }
        let Some(catalog) = self.catalog.catalogs.get(&place.catalog)? else { return Ok(None) };
        self.may_wait()?;
        let loaded = catalog.load(&place.namespace, name).translate()?;
        let listed = loaded.map(|loaded| self.open_loaded(place, name, loaded)).transpose()?;
        self.listed.insert(key, listed.clone());
        Ok(listed)
    }

    /// Some catalogs ignore letter case. A table that the statement has under another spelling keeps its snapshot.
    fn open_loaded(&self, place: &Place, name: &str, loaded: LoadedTable) -> Result<Listed> {
        let folded = |place: &Place, name: &str| format!("{place}.{name}").to_lowercase();
        let folder = |location: &str| location.rsplit_once('/').map(|(folder, _)| folder.to_owned());
        let metadata_location = loaded.metadata_location.clone();
        for earlier in self.listed.values().flatten() {
            let is_same = earlier.place.catalog == place.catalog
                && folded(&earlier.place, &earlier.name) == folded(place, name)
                && folder(&earlier.metadata_location) == folder(&metadata_location)
                && (earlier.metadata_location == metadata_location
                    || !(self.is_stored_as(place, name)? && self.is_stored_as(&earlier.place, &earlier.name)?));
            if is_same {
                return Ok(Listed { place: place.clone(), name: name.to_owned(), ..earlier.clone() });
            }
        }
        let table = self.catalog.open_loaded(loaded)?;
        Ok(Listed { place: place.clone(), name: name.to_owned(), table, metadata_location })
    }

    /// The table that the listings show for `name`, in the namespace that `path` leads to from `start`.
    fn stored_name(&self, start: Place, path: &[Ident], name: &Ident) -> Result<Option<(Place, String)>> {
        let Ok(place) = self.descend(start, path)? else { return Ok(None) };
        let tables = self.catalog.catalogs.tables(&place)?;
        let stored = names::find(name, tables.iter().map(|table| (table.as_str(), table)))?;
        Ok(stored.map(|stored| (place, stored.clone())))
    }

    /// Whether the listings spell a table exactly so.
    fn is_stored_as(&self, place: &Place, name: &str) -> Result<bool> {
        let path: Vec<_> = place.namespace.iter().map(|level| names::quoted(level)).collect();
        let top = Place { catalog: place.catalog.clone(), namespace: Vec::new() };
        Ok(self.stored_name(top, &path, &names::quoted(name))?.is_some())
    }

    /// The namespace that `path` leads to from `place`, or else the error for the part that is missing.
    fn descend(&self, mut place: Place, path: &[Ident]) -> Result<Result<Place>> {
        for part in path {
            let children = self.children(&place)?;
            let child = names::find(part, children.iter().map(|child| (child.as_str(), child)))?;
            match child {
                Some(child) => place.namespace.push(child.clone()),
                None if part.value.contains('.') => match self.descend(place, &levels(part))? {
                    Ok(deeper) => place = deeper,
                    missing => return Ok(missing),
                },
                None => {
                    let missing = names::unknown("schema", &part.value, children.iter().map(String::as_str));
                    return Ok(Err(missing.within(format_args!("in {place}"))));
                }
            }
        }
        Ok(Ok(place))
    }

    /// The last parts of the schemas that lie directly in `place`.
    pub(super) fn children(&self, place: &Place) -> Result<Vec<String>> {
        if *place == own_place() {
            return Ok(Vec::new());
        }
        self.may_wait()?;
        let mut children = self.catalog.catalogs.children(place)?;
        if place.catalog == CATALOG && place.namespace.is_empty() && !children.iter().any(|child| child == SCHEMA) {
            children.push(SCHEMA.to_owned());
        }
        Ok(children)
    }

    /// The catalog or schema that `written` means in `USE` and `SHOW`. A catalog comes before a schema of its name.
    pub(super) fn find_place(&self, written: &[Ident]) -> Result<Place> {
        let Some((first, rest)) = written.split_first() else { return self.place() };
        if let Some(catalog) = self.catalog_named(first)? {
            return self.descend(Place { catalog, namespace: Vec::new() }, rest)?;
        }
        match self.descend(Place { namespace: Vec::new(), ..self.place()? }, written)? {
            Err(_) if rest.is_empty() && is_own(written) => Ok(own_place()),
            Err(missing) => Err(self.with_catalogs(missing)),
            found => found,
        }
    }

    /// The error for a table that no catalog has, with what there is in its stead. `None` if no catalog was asked.
    pub(super) fn unlisted(&self, prefix: &[Ident], name: &Ident) -> Result<Option<Error>> {
        let (start, path) = self.start(prefix)?;
        if path.is_empty() && start.namespace.is_empty() {
            return Ok(None);
        }
        let names_catalog = path.len() < prefix.len();
        let unlistable =
            |error: Error| error.within(format_args!("no table named '{}', and no list of the others", name.value));
        Ok(match self.descend(start, path).map_err(unlistable)? {
            Ok(place) if place == own_place() => None,
            Ok(place) => {
                let own = if prefix.is_empty() { self.catalog.names() } else { Vec::new() };
                let known = [own, self.catalog.catalogs.tables(&place).map_err(unlistable)?].concat();
                Some(
                    names::unknown("table", &name.value, known.iter().map(String::as_str))
                        .within(format_args!("in {place}")),
                )
            }
            Err(_) if is_own(prefix) => None,
            Err(missing) if names_catalog => Some(missing),
            Err(missing) => Some(match prefix {
                [only] if self.catalog_named(only)?.is_some() => {
                    Error::invalid(format_args!("{only} is a catalog: write {only}.SCHEMA.{name}"))
                }
                _ => self.with_catalogs(missing),
            }),
        })
    }

    fn with_catalogs(&self, missing: Error) -> Error {
        match self.catalog.catalogs.names() {
            Ok(known) => Error::invalid(format_args!("{missing}; the catalogs are: {}", known.join(", "))),
            Err(error) => error,
        }
    }
}

/// A user may be allowed to load tables and not to list them.
fn is_unlistable(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Io | ErrorKind::Unsupported)
}

fn as_written(mut start: Place, path: &[Ident]) -> Place {
    start.namespace.extend(path.iter().flat_map(levels).map(|part| part.value));
    start
}

/// The levels in one part of a name. Database browsers write a nested namespace as one schema, such as `"a.b"`.
pub(super) fn levels(part: &Ident) -> Vec<Ident> {
    part.value.split('.').map(|level| Ident { value: level.to_owned(), ..part.clone() }).collect()
}
