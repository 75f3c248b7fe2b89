//! Chooses the kind of catalog that some properties describe, and puts its name on its errors.

use std::sync::Arc;

use nilas_store::Storage;

use crate::config::property;
use crate::rest::RestCatalog;
use crate::sql::SqlCatalog;
use crate::{Catalog, Commit, Error, LoadedTable, NewTable, Outcome, Properties, Result, StagedTable};

/// The catalog that `properties` describe. Its tables reach their files through `storage` with those properties added.
///
/// This opens nothing. It refuses a kind of catalog that nilas lacks, so call it only for a catalog that is used.
pub fn connect(name: &str, properties: &Properties, storage: &Storage) -> Result<Arc<dyn Catalog>> {
    let catalog = choose(name, properties, storage).map_err(|error| error.in_catalog(name))?;
    Ok(Arc::new(Named { name: name.to_owned(), catalog }))
}

fn choose(name: &str, properties: &Properties, storage: &Storage) -> Result<Box<dyn Catalog>> {
    if let Some(class) = property(properties, "py-catalog-impl") {
        return Err(Error::unsupported(format!("it is the Python class '{class}', which nilas cannot run")));
    }
    let kind = match property(properties, "type") {
        Some(kind) => kind.to_lowercase(),
        None => infer(properties)?.to_owned(),
    };
    Ok(match kind.as_str() {
        "rest" => Box::new(RestCatalog::new(properties, storage)),
        "glue" => Box::new(RestCatalog::glue(properties, storage)),
        "sql" | "jdbc" => Box::new(SqlCatalog::new(name, properties, storage)?),
        _ => return Err(Error::unsupported(format!("its type is '{kind}', and nilas supports rest, sql and glue"))),
    })
}

fn infer(properties: &Properties) -> Result<&'static str> {
    const KINDS: [(&str, &str); 5] =
        [("http", "rest"), ("thrift", "hive"), ("sqlite", "sql"), ("postgres", "sql"), ("jdbc:", "sql")];
    let uri = property(properties, "uri").ok_or_else(|| Error::invalid("it has neither a 'uri' nor a 'type'"))?;
    let known = KINDS.iter().find(|(start, _)| uri.starts_with(start));
    known.map(|(_, kind)| *kind).ok_or_else(|| {
        Error::invalid("it has no 'type', and its 'uri' starts with none of http, https, sqlite and postgresql")
    })
}

#[derive(Debug)]
struct Named {
    name: String,
    catalog: Box<dyn Catalog>,
}

impl Named {
    fn call<T>(&self, call: impl FnOnce(&dyn Catalog) -> Result<T>) -> Result<T> {
        call(self.catalog.as_ref()).map_err(|error| error.in_catalog(&self.name))
    }
}

impl Catalog for Named {
    fn namespaces(&self, parent: &[String]) -> Result<Vec<Vec<String>>> {
        self.call(|catalog| catalog.namespaces(parent))
    }

    fn tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.call(|catalog| catalog.tables(namespace))
    }

    fn load(&self, namespace: &[String], name: &str) -> Result<Option<LoadedTable>> {
        self.call(|catalog| catalog.load(namespace, name))
    }

    fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<bool> {
        self.call(|catalog| catalog.create_namespace(namespace, properties))
    }

    fn drop_namespace(&self, namespace: &[String]) -> Result<bool> {
        self.call(|catalog| catalog.drop_namespace(namespace))
    }

    fn drop_table(&self, namespace: &[String], name: &str) -> Result<bool> {
        self.call(|catalog| catalog.drop_table(namespace, name))
    }

    fn stage(&self, namespace: &[String], name: &str, table: NewTable) -> Result<StagedTable> {
        self.call(|catalog| catalog.stage(namespace, name, table))
    }

    fn commit(&self, namespace: &[String], name: &str, commit: Commit) -> Outcome {
        match self.catalog.commit(namespace, name, commit) {
            Outcome::Unknown(error) => Outcome::Unknown(error.in_doubt().in_catalog(&self.name)),
            Outcome::Conflict(error) => Outcome::Conflict(error.in_catalog(&self.name)),
            Outcome::Refused(error) => Outcome::Refused(error.in_catalog(&self.name)),
            committed => committed,
        }
    }
}
