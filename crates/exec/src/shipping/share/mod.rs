//! Some of a table's files and row groups, as they are named to a worker. No credential is part of that.

mod table;

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion_proto::protobuf;
use nilas_parquet::Parquet;
use nilas_scan::{Address, FileFormat, Hidden, RangeKey, Ranges, Table, is_web};
#[cfg(feature = "vortex")]
use nilas_vortex::Vortex;

use self::table::ShareTable;
#[cfg(not(feature = "vortex"))]
use crate::no_vortex::Vortex;
use crate::scan::external;

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Share {
    /// The address of an Iceberg table. Any other is of plain files.
    #[prost(string, optional, tag = "1")]
    iceberg: Option<String>,
    #[prost(string, tag = "2")]
    format: String,
    #[prost(string, tag = "3")]
    root: String,
    /// All of the plain files, since together they settle the types of the partition columns.
    #[prost(string, repeated, tag = "4")]
    paths: Vec<String>,
    /// Where relative ones start.
    #[prost(string, tag = "5")]
    working_folder: String,
    #[prost(message, repeated, tag = "6")]
    ranges: Vec<SharedRangeKey>,
    #[prost(bool, tag = "7")]
    is_remote: bool,
    #[prost(message, repeated, tag = "8")]
    pub(crate) files: Vec<SharedFile>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct SharedFile {
    /// The number of its group, so that a worker reads no manifest without a file of its own.
    #[prost(uint64, tag = "1")]
    pub(super) group: u64,
    /// As the table records it.
    #[prost(string, tag = "2")]
    pub(super) path: String,
    #[prost(uint64, tag = "3")]
    pub(super) bytes: u64,
    /// In ascending order. None stands for all.
    #[prost(uint64, repeated, tag = "4")]
    pub(super) row_groups: Vec<u64>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct SharedRangeKey {
    #[prost(uint64, tag = "1")]
    column: u64,
    #[prost(bool, tag = "2")]
    descending: bool,
    #[prost(bool, tag = "3")]
    nulls_first: bool,
    #[prost(message, repeated, tag = "4")]
    splits: Vec<protobuf::ScalarValue>,
}

impl Share {
    /// A share without files of the table at `address`, if workers can read such a table.
    pub(super) fn of(address: Address, table: &dyn Table) -> Option<Self> {
        let key = |RangeKey { column, order, splits }: &RangeKey| {
            let split = |row| (&ScalarValue::try_from_array(splits, row).ok()?).try_into().ok();
            let (splits, SortOptions { descending, nulls_first }) = ((0..splits.len()).map(split), *order);
            Some(SharedRangeKey {
                column: *column as u64,
                descending,
                nulls_first,
                splits: splits.collect::<Option<_>>()?,
            })
        };
        let keys = table.ranges().filter(|ranges| ranges.splits() > 0).into_iter().flat_map(Ranges::keys);
        let share =
            Self { ranges: keys.map(key).collect::<Option<_>>()?, is_remote: table.is_remote(), ..Self::default() };
        match address {
            Address::Iceberg(address) => Some(Self { iceberg: Some(address), ..share }),
            Address::Files { format, root, paths } => {
                format_named(&format).filter(|_| !paths.iter().any(|path| is_web(path)))?;
                let working_folder = match paths.iter().all(|path| share.is_remote || path.starts_with('/')) {
                    true => String::new(),
                    false => std::env::current_dir().ok()?.into_os_string().into_string().ok()?,
                };
                Some(Self { format, root, paths, working_folder, ..share })
            }
        }
    }

    /// A share of the same table.
    pub(super) fn with_files(&self, files: Vec<SharedFile>) -> Self {
        let Self { iceberg, format, root, paths, working_folder, ranges, is_remote, .. } = self;
        let (iceberg, format, root, paths) = (iceberg.clone(), format.clone(), root.clone(), paths.clone());
        let (working_folder, ranges) = (working_folder.clone(), ranges.clone());
        Self { iceberg, format, root, paths, working_folder, ranges, is_remote: *is_remote, files }
    }

    /// The share as a table that must have these columns. Nothing is read until it is planned.
    pub(crate) fn table(&self, schema: SchemaRef, hidden: Vec<Hidden>) -> Result<Arc<dyn Table>> {
        let ranges = self.declared_ranges()?;
        Ok(Arc::new(ShareTable { share: self.clone(), schema, hidden, ranges }))
    }

    fn declared_ranges(&self) -> Result<Option<Ranges>> {
        let key = |key: &SharedRangeKey| -> Result<RangeKey> {
            let splits = key.splits.iter().map(ScalarValue::try_from).collect::<Result<Vec<_>, _>>()?;
            let order = SortOptions { descending: key.descending, nulls_first: key.nulls_first };
            Ok(RangeKey { column: key.column as usize, order, splits: ScalarValue::iter_to_array(splits)? })
        };
        let keys = self.ranges.iter().map(key).collect::<Result<Vec<_>>>()?;
        (!keys.is_empty()).then(|| Ranges::new(keys).map_err(external)).transpose()
    }
}

/// Text is not among them: its columns come of a study of the files, which each worker would have to repeat.
fn format_named(name: &str) -> Option<Arc<dyn FileFormat>> {
    let formats: [Arc<dyn FileFormat>; _] = [Arc::new(Parquet), Arc::new(Vortex)];
    formats.into_iter().find(|format| format.name() == name)
}
