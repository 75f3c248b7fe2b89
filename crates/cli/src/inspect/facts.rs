//! What a table's metadata tables say of its current snapshot. No data or delete file is read.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;
use nilas::Session;

use super::Name;
use crate::failure::Failure;

pub(super) const MIB: u64 = 1 << 20;

/// Where each class of file sizes ends. The last class has no end.
pub(super) const SIZE_LIMITS: [u64; 5] = [MIB, 8 * MIB, 32 * MIB, 128 * MIB, 512 * MIB];

/// From this size on, opening a file costs little beside reading it.
pub(super) const GOOD_FILE_BYTES: u64 = 128 * MIB;

/// As many as leave room for the rest of the screen.
const PARTITIONS_SHOWN: usize = 5;

#[derive(Default)]
pub(super) struct Facts {
    pub(super) snapshot: String,
    pub(super) committed_at: String,
    pub(super) snapshots: u64,
    pub(super) manifests: u64,
    /// The data files in each class of sizes.
    pub(super) sizes: [u64; SIZE_LIMITS.len() + 1],
    pub(super) data: Files,
    pub(super) vectors: Files,
    pub(super) position_deletes: Files,
    pub(super) equality_deletes: Files,
    /// Delete files and vectors that name a data file which is no longer in the table.
    pub(super) dangling: Files,
    /// How many data files there would be if each partition's small ones were joined.
    pub(super) files_needed: u64,
    pub(super) partitions: u64,
    pub(super) median_rows: u64,
    /// The partitions with the most rows, unless the table has never been partitioned.
    pub(super) largest: Vec<Partition>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Files {
    pub(super) count: u64,
    pub(super) rows: u64,
    pub(super) bytes: u64,
}

pub(super) struct Partition {
    pub(super) values: String,
    pub(super) rows: u64,
    pub(super) bytes: u64,
}

impl Facts {
    /// The facts, unless the table has no snapshot. All are of one snapshot, whatever is committed meanwhile.
    pub(super) async fn gather(session: &Session, name: &Name) -> Result<Option<Self>, Failure> {
        let (refs, snapshots) = (name.with("$refs"), name.with("$snapshots"));
        let sql = format!(
            "SELECT snapshot_id, to_char(committed_at, '%Y-%m-%d %H:%M:%S UTC'), (SELECT count(*) FROM {snapshots})
             FROM {refs} r JOIN {snapshots} s USING (snapshot_id) WHERE name = 'main'"
        );
        let Some([snapshot, committed_at, snapshots]) = ask(session, &sql).await?.pop() else { return Ok(None) };
        let of = |subject| format!("{} VERSION AS OF {snapshot}", name.with(subject));
        let (manifests, files, partitions) = (of("$manifests"), of("$files"), of("$partitions"));
        let mut facts = Self { snapshot, committed_at, snapshots: number(&snapshots), ..Self::default() };
        for [count] in ask(session, &format!("SELECT count(*) FROM {manifests}")).await? {
            facts.manifests = number(&count);
        }
        facts.count_files(session, &files).await?;
        facts.count_partitions(session, &partitions).await?;
        Ok(Some(facts))
    }

    async fn count_files(&mut self, session: &Session, files: &str) -> Result<(), Failure> {
        let classes = SIZE_LIMITS.map(|limit| format!("CAST(file_size_in_bytes >= {limit} AS INT)")).join(" + ");
        let sql = format!(
            "SELECT CASE WHEN content = 0 THEN 'data' WHEN content = 2 THEN 'equality'
                         WHEN referenced_data_file IS NOT NULL AND target IS NULL THEN 'dangling'
                         WHEN file_format = 'PUFFIN' THEN 'vector' ELSE 'position' END,
                    {classes}, count(*), sum(record_count), sum(file_size_in_bytes)
             FROM {files} f
             LEFT JOIN (SELECT DISTINCT file_path AS target FROM {files} WHERE content = 0) ON referenced_data_file = target
             GROUP BY 1, 2"
        );
        for [kind, class, count, rows, bytes] in ask(session, &sql).await? {
            let files = match kind.as_str() {
                "data" => {
                    self.sizes[(number(&class) as usize).min(SIZE_LIMITS.len())] += number(&count);
                    &mut self.data
                }
                "equality" => &mut self.equality_deletes,
                "dangling" => &mut self.dangling,
                "vector" => &mut self.vectors,
                _ => &mut self.position_deletes,
            };
            files.count += number(&count);
            files.rows = files.rows.saturating_add(number(&rows));
            files.bytes = files.bytes.saturating_add(number(&bytes));
        }
        Ok(())
    }

    async fn count_partitions(&mut self, session: &Session, partitions: &str) -> Result<(), Failure> {
        let (bytes, from) = ("total_data_file_size_in_bytes", format!("FROM {partitions} WHERE file_count > 0"));
        let sql = format!(
            "SELECT count(*), CAST(median(record_count) AS BIGINT), sum(least(file_count, {bytes} / {GOOD_FILE_BYTES} + 1)) {from}"
        );
        for row in ask(session, &sql).await? {
            [self.partitions, self.median_rows, self.files_needed] = row.map(|cell| number(&cell));
        }
        if session.describe(&format!("SELECT * {from}")).await?.schema.column_with_name("partition").is_some() {
            let sql = format!(
                "SELECT partition_label, record_count, {bytes} {from} ORDER BY 2 DESC, 3 DESC LIMIT {PARTITIONS_SHOWN}"
            );
            let partition = |[values, rows, bytes]: [String; 3]| Partition {
                values: if values.is_empty() { "unpartitioned".into() } else { values },
                rows: number(&rows),
                bytes: number(&bytes),
            };
            self.largest = ask(session, &sql).await?.into_iter().map(partition).collect();
        }
        Ok(())
    }

    /// The share of the data files' rows that deletes by position remove. Delete files may repeat or outlive rows.
    pub(super) fn deleted_share(&self) -> f64 {
        share(self.vectors.rows.saturating_add(self.position_deletes.rows), self.data.rows)
    }
}

pub(super) fn share(part: u64, whole: u64) -> f64 {
    (part as f64 / whole.max(1) as f64).min(1.0)
}

/// The rows of a query of `N` columns, as text.
async fn ask<const N: usize>(session: &Session, sql: &str) -> Result<Vec<[String; N]>, Failure> {
    let batches: Vec<RecordBatch> = session.sql(sql).await?.try_collect().await?;
    let (options, mut rows) = (FormatOptions::new().with_null("NULL"), Vec::new());
    for batch in &batches {
        let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<Result<Vec<_>, ArrowError>>()?;
        rows.extend((0..batch.num_rows()).map(|row| std::array::from_fn(|at| columns[at].value(row).to_string())));
    }
    Ok(rows)
}

/// A sum of nothing is NULL, and counts as zero.
fn number(cell: &str) -> u64 {
    cell.parse().unwrap_or(0)
}
