//! Names one reading of a table to another process: its metadata file, its snapshot and its schema.

use std::sync::Arc;

use nilas_scan::{Context, Error, FileFormat, Result, is_remote, is_web, redact};
use serde::{Deserialize, Serialize};

use super::{Metadata, Paths, Point};
use crate::table::State;

#[derive(Deserialize, Serialize)]
struct Address {
    file: String,
    folder: Option<String>,
    table_uuid: Option<String>,
    /// Its id and its manifest list.
    snapshot: Option<(i64, Option<String>)>,
    schema: i64,
    passed_over: Vec<usize>,
}

impl State {
    /// `None` for a table on the web, or whose URL holds a secret, and for some of a table's files.
    pub(crate) fn address(&self) -> Option<String> {
        if self.only.is_some() {
            return None;
        }
        let Metadata { table_uuid, snapshot, schemas, .. } = &*self.metadata;
        let address = Address {
            file: anywhere(&Paths::new("", None).resolve(&self.file).ok()?)?,
            folder: self.paths.folder().map_or(Some(None), |folder| anywhere(folder).map(Some))?,
            table_uuid: table_uuid.clone(),
            snapshot: snapshot.as_ref().map(|snapshot| (snapshot.id, snapshot.manifest_list.clone())),
            schema: schemas.id(),
            passed_over: self.passed_over.clone(),
        };
        serde_json::to_string(&address).ok()
    }

    pub(crate) fn at_address(address: &str, parquet: Arc<dyn FileFormat>, context: &Context) -> Result<Self> {
        let Address { file, folder, table_uuid, snapshot, schema, passed_over } =
            serde_json::from_str(address).map_err(Error::internal)?;
        let metadata = Metadata::load(&file, context)?;
        let other = || Error::io(&file, "it is not the file that the coordinator read");
        let find = |(id, list): (i64, Option<String>)| {
            metadata.history.snapshot(id).filter(|found| found.manifest_list == list).cloned().ok_or_else(other)
        };
        let point = Point { snapshot: snapshot.map(find).transpose()?, schema: Some(schema) };
        if metadata.table_uuid != table_uuid {
            return Err(other());
        }
        let paths = Arc::new(Paths::new(&metadata.location, folder));
        Self { file, metadata, paths, parquet, passed_over, only: None }.at(&point)
    }
}

/// The path as any working folder would read it.
fn anywhere(path: &str) -> Option<String> {
    match is_remote(path) {
        true => (!is_web(path) && redact(path) == path).then(|| path.to_owned()),
        false => std::path::absolute(path).ok()?.into_os_string().into_string().ok(),
    }
}
