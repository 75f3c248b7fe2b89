//! Arrow files as a file format, and the plainest scan over a table's tasks.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter;
use arrow::datatypes::SchemaRef;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use nilas_iceberg::IcebergTable;
use nilas_kernels::RowMask;
use nilas_scan::*;

use super::everything;

/// Files are split into row groups this long, so that readers must cross from one to the next.
const GROUP_ROWS: usize = 100_000;

#[derive(Debug)]
struct ArrowFiles;

struct ArrowFile {
    batch: RecordBatch,
    groups: Vec<usize>,
}

struct Column(ArrayRef);

impl FileFormat for ArrowFiles {
    fn name(&self) -> &str {
        "Arrow"
    }

    fn extensions(&self) -> &[&str] {
        &[]
    }

    fn open(&self, path: &str, context: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
        let source = Source::open(path, context)?;
        let bytes = Cursor::new(source.read(0..source.size(), context)?);
        let batch = arrow::ipc::reader::FileReader::try_new(bytes, None)?.next().unwrap()?;
        context.count(Counter::PagesRead, 1);
        let groups = (0..batch.num_rows()).step_by(GROUP_ROWS).map(|start| GROUP_ROWS.min(batch.num_rows() - start));
        Ok(Arc::new(ArrowFile { groups: groups.collect(), batch }))
    }
}

impl FileReader for ArrowFile {
    fn schema(&self) -> &SchemaRef {
        self.batch.schema_ref()
    }

    fn row_groups(&self) -> &[usize] {
        &self.groups
    }

    fn column(&self, group: usize, column: usize) -> Result<Box<dyn ColumnReader>> {
        Ok(Box::new(Column(self.batch.column(column).slice(group * GROUP_ROWS, self.groups[group]))))
    }
}

impl ColumnReader for Column {
    fn read(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        Ok(filter(&self.0.slice(start, mask.len()), &BooleanArray::new(mask.clone().into_buffer(), None))?)
    }
}

pub fn open(path: &str, context: &Context) -> Result<IcebergTable> {
    IcebergTable::open(path, Arc::new(ArrowFiles), context)
}

pub fn tasks(table: &IcebergTable, condition: Condition, context: &Arc<Context>) -> Result<Vec<Box<dyn FileTask>>> {
    let groups = table.plan(&Arc::new(condition), context)?.into_iter().map(|group| group.files());
    Ok(groups.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Every live row, in the table's order, as its values joined by `|`.
pub fn rows(table: &IcebergTable) -> Result<Vec<String>> {
    rows_where(table, everything(), &Arc::default())
}

/// The live rows of the files that `condition` leaves. It checks each file's count of them on the way.
pub fn rows_where(table: &IcebergTable, condition: Condition, context: &Arc<Context>) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for task in tasks(table, condition, context)? {
        let file = task.format()?.open(task.path(), &Arc::default())?;
        let (deletes, before, mut first) = (task.deletes(file.schema())?, rows.len(), 0);
        for (group, &len) in file.row_groups().iter().enumerate() {
            let read = |binding: &Binding| match binding {
                Binding::Constant(value) => repeat(value, len),
                Binding::Stored(column, adapter) => {
                    adapter.apply(file.column(group, *column)?.read(0, &RowMask::filled(len, true))?)
                }
            };
            let mut live = RowMask::filled(len, true);
            deletes.positions.iter().for_each(|positions| positions.clear_deleted(first, &mut live));
            for EqualityDeletes { keys, index, sequence } in &deletes.equality {
                let keys = keys.iter().map(read).collect::<Result<Vec<_>>>()?;
                live.intersect(0, index.survivors(&keys, *sequence)?.bits());
            }
            let columns = (0..table.schema().fields().len()).map(|column| read(&task.bind(file.schema(), column)?));
            let batch = RecordBatch::try_new(table.schema().clone(), columns.collect::<Result<_>>()?).unwrap();
            let options = FormatOptions::new().with_null("NULL");
            let shown: Vec<_> =
                batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
            let show = |row| shown.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
            live.bits().for_each_set(|row| rows.push(show(row)));
            first += len as u64;
        }
        assert!(task.live_rows()?.is_none_or(|live| live == (rows.len() - before) as u64));
    }
    Ok(rows)
}
