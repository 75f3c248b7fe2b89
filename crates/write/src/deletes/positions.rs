//! Position delete files: Parquet, one for each data file, with that file's path as both bounds.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use nilas_iceberg::inventory::{Content, ContentFile, FILE_PATH, ListedFile, Metrics, POS};
use roaring::RoaringTreemap;

use crate::Result;
use crate::metadata::Document;
use crate::rows::{ParquetFile, with_id};
use crate::settings::Settings;
use crate::workspace::{WAITING_THREADS, Workspace, in_parallel};

const BATCH_ROWS: usize = 4096;

pub(super) fn write(
    table: &Document,
    workspace: &Workspace,
    deleted: Vec<(ListedFile, RoaringTreemap)>,
) -> Result<Vec<ContentFile>> {
    let (folder, options) = (Settings(table).data_folder(), Settings(table).parquet(true)?);
    let ids = [i64::from(FILE_PATH), i64::from(POS)];
    let schema = Arc::new(Schema::new(vec![
        with_id(Field::new("file_path", DataType::Utf8, false), ids[0]),
        with_id(Field::new("pos", DataType::Int64, false), ids[1]),
    ]));
    in_parallel(deleted, workspace.resources.threads.max(WAITING_THREADS), |(data, bitmap)| {
        let mut file = ParquetFile::new(workspace, &folder, "-deletes.parquet", &schema, options)?;
        let (count, mut positions) = (bitmap.len() as usize, bitmap.iter());
        let paths = StringArray::from_iter_values(std::iter::repeat_n(data.path(), count.min(BATCH_ROWS)));
        for _ in (0..count).step_by(BATCH_ROWS) {
            let some =
                Int64Array::from(Vec::from_iter(positions.by_ref().take(BATCH_ROWS).map(|position| position as i64)));
            file.write(&RecordBatch::try_new(
                schema.clone(),
                vec![Arc::new(paths.slice(0, some.len())), Arc::new(some)],
            )?)?;
        }
        let entry = file.finish(data.partition())?;
        let bounds = |position: Option<u64>| {
            vec![(ids[0], data.path().into()), (ids[1], position.unwrap_or(0).to_le_bytes().into())]
        };
        let metrics = Metrics {
            values: ids.map(|id| (id, count as i64)).into(),
            nulls: ids.map(|id| (id, 0)).into(),
            lower: bounds(bitmap.min()),
            upper: bounds(bitmap.max()),
            ..entry.metrics
        };
        Ok(ContentFile {
            content: Content::PositionDeletes,
            metrics,
            referenced_file: Some(data.path().to_owned()),
            ..entry
        })
    })
}
