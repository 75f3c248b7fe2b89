//! An Iceberg table at the snapshot that was current when it was opened.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use nilas_scan::{Condition, Context, Error, FileFormat, FileGroup, Hidden, Result, Table, TableSize};

use crate::manifest::ManifestList;
use crate::metadata::{self, Manifests, Metadata, Paths};
use crate::plan;

/// An Iceberg table in a local folder, at its current snapshot.
pub struct IcebergTable {
    state: Arc<State>,
    notices: Vec<String>,
}

/// What the scans of a table share with it.
pub(crate) struct State {
    /// The path of the metadata file.
    pub(crate) file: String,
    pub(crate) metadata: Arc<Metadata>,
    pub(crate) paths: Paths,
    pub(crate) parquet: Arc<dyn FileFormat>,
}

impl IcebergTable {
    /// Whether `path` is a table's folder, its `metadata` folder, or is named as a metadata file is.
    pub fn is_table(path: &str) -> bool {
        metadata::is_table(path)
    }

    /// Reads the table's metadata file and no more. Data and delete files will be read with `parquet`.
    pub fn open(path: &str, parquet: Arc<dyn FileFormat>, context: &Context) -> Result<IcebergTable> {
        let metadata::Found { file, metadata, paths, notice } = metadata::find(path, context)?;
        Ok(Self { state: Arc::new(State { file, metadata, paths, parquet }), notices: notice.into_iter().collect() })
    }

    /// The table whose metadata file a catalog names. `metadata` is that file's text, if the catalog sent it.
    ///
    /// The catalog knows where the table is, so its paths are taken as they are recorded.
    pub fn from_catalog(
        metadata_location: &str,
        metadata: Option<&str>,
        parquet: Arc<dyn FileFormat>,
        context: &Context,
    ) -> Result<IcebergTable> {
        let (metadata, paths) = Metadata::from_catalog(metadata_location, metadata, context)?;
        let state = State { file: metadata_location.to_owned(), metadata, paths, parquet };
        Ok(Self { state: Arc::new(state), notices: Vec::new() })
    }

    /// What the user should be told of how the table was found, such as that its version hint is stale.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    fn manifest_list(&self, context: &Context) -> Result<Arc<ManifestList>> {
        let Some(snapshot) = &self.state.metadata.snapshot else { return Ok(Arc::default()) };
        match &snapshot.manifests {
            Manifests::Inline(paths) => Ok(Arc::new(ManifestList::inline(paths))),
            Manifests::List(path) if snapshot.encrypted => {
                Err(Error::unsupported("it is encrypted, and encryption is not supported").in_file(path))
            }
            Manifests::List(path) => ManifestList::load(&self.state.paths.resolve(path)?, snapshot, context),
        }
    }
}

impl Table for IcebergTable {
    fn schema(&self) -> &SchemaRef {
        &self.state.metadata.arrow
    }

    fn hidden(&self) -> &[Hidden] {
        match self.state.metadata.format_version {
            ..3 => &[Hidden::File, Hidden::Pos, Hidden::Deleted],
            _ => &[Hidden::File, Hidden::Pos, Hidden::Deleted, Hidden::RowId],
        }
    }

    fn size(&self, context: &Arc<Context>) -> Result<TableSize> {
        match &self.state.metadata.snapshot {
            Some(snapshot) => Ok(self.manifest_list(context)?.size(snapshot)),
            None => Ok(TableSize { rows: Some(0), exact: true }),
        }
    }

    fn plan(&self, condition: &Arc<Condition>, context: &Arc<Context>) -> Result<Vec<Box<dyn FileGroup>>> {
        Ok(plan::groups(self.state.clone(), self.manifest_list(context)?, condition.clone(), context.clone()))
    }
}

impl fmt::Debug for IcebergTable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("IcebergTable").field(&self.state.file).finish()
    }
}
