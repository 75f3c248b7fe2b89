//! Random Parquet and Vortex files and conditions, against stock DataFusion over the same rows in memory.

mod columns;
mod conditions;

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, RecordBatch};
use arrow::datatypes::{DataType, Int64Type};
use columns::{Column, Kind};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::MemTable;
use datafusion::logical_expr::{ColumnarValue, Expr, LogicalPlan, Volatility, create_udf};
use datafusion::prelude::{SessionConfig, SessionContext};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder, WriterVersion};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::support::{Db, Folder, Mode, assert_same_rows, for_each_seed, layout, lines, longs, pick};

const CONDITIONS_FOR_EACH_FILE: usize = 10;

/// The same rows in a file of each format and in stock DataFusion.
struct Twins {
    _folder: Folder,
    dbs: Vec<(&'static str, Db)>,
    stock: SessionContext,
    runtime: tokio::runtime::Runtime,
}

impl Twins {
    fn new(rows: RecordBatch, layout: WriterPropertiesBuilder) -> Self {
        let folder = Folder::new();
        let parquet = ("Parquet", Db::of(folder.write_batch("t", &rows, layout)));
        // Vortex has no binaries of a fixed size, so the same SQL would not fit them.
        #[cfg(feature = "vortex")]
        let vortex = (rows.columns().iter().all(|column| !column.as_any().is::<arrow::array::FixedSizeBinaryArray>()))
            .then(|| ("Vortex", Db::of(folder.write_vortex_batch("t", &rows))));
        #[cfg(not(feature = "vortex"))]
        let vortex = None;
        let dbs = [parquet].into_iter().chain(vortex).collect();
        let stock = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
        stock.register_table("t", Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]]).unwrap())).unwrap();
        Self { _folder: folder, dbs, stock, runtime: tokio::runtime::Builder::new_current_thread().build().unwrap() }
    }

    fn check(&self, sql: &str, modes: &[Mode]) {
        let expected = self.runtime.block_on(async {
            let plan = with_lists_apart(self.stock.sql(sql).await?.into_unoptimized_plan());
            self.stock.execute_logical_plan(plan).await?.collect().await
        });
        let expected = lines(&expected.unwrap_or_else(|error| panic!("stock DataFusion fails on {sql}: {error}")));
        for ((format, db), mode) in self.dbs.iter().flat_map(|db| modes.iter().map(move |mode| (db, mode))) {
            assert_same_rows(db.rows_in(mode, sql), expected.clone(), &format!("{sql} on {format} in {mode:?}"));
        }
    }
}

/// Stock DataFusion merges two `IN` lists as if they held no NULL. It cannot see into a function.
fn with_lists_apart(plan: LogicalPlan) -> LogicalPlan {
    let same = Arc::new(|arguments: &[ColumnarValue]| Ok(arguments[0].clone()));
    let same = create_udf("same", vec![DataType::Boolean], DataType::Boolean, Volatility::Immutable, same);
    let hide = |part: Expr| match part {
        Expr::InList(_) => Ok(Transformed::yes(same.call(vec![part]))),
        _ => Ok(Transformed::no(part)),
    };
    let hidden = plan.transform_up(|node| match node {
        LogicalPlan::Filter(_) => node.map_expressions(|condition| condition.transform_up(hide)),
        _ => Ok(Transformed::no(node)),
    });
    hidden.unwrap().data
}

fn page_version(random: &mut StdRng) -> WriterVersion {
    pick(random, &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0])
}

fn random_layout(random: &mut StdRng, rows: usize, columns: &[Column]) -> WriterPropertiesBuilder {
    let statistics =
        [EnabledStatistics::None, EnabledStatistics::Chunk, EnabledStatistics::Page, EnabledStatistics::Page];
    let codecs =
        [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4_RAW, Compression::ZSTD(Default::default())];
    let mut layout = layout(rows.div_ceil(pick(random, &[1, 1, 2, 7])), rows.div_ceil(pick(random, &[1, 3, 11, 50])))
        .set_writer_version(page_version(random))
        .set_compression(pick(random, &codecs))
        .set_statistics_enabled(pick(random, &statistics))
        .set_offset_index_disabled(random.random_bool(0.3));
    for column in columns {
        let path = || column.name.as_str().into();
        layout = layout
            .set_column_dictionary_enabled(path(), random.random_bool(0.7))
            .set_column_encoding(path(), pick(random, column.kind.encodings()))
            // Small limits make the chunk fall back part of the way, and give each column its own page boundaries.
            .set_column_dictionary_page_size_limit(path(), pick(random, &[1 << 20, 1 << 20, 200]))
            .set_column_data_page_size_limit(path(), pick(random, &[1 << 20, 300]));
        if random.random_bool(0.3) {
            layout = layout.set_column_bloom_filter_max_ndv(path(), column.distinct.into());
        }
    }
    layout.set_write_batch_size(pick(random, &[1, 13, 64]).max(rows / 200))
}

/// A nested column, which another reader decodes under the same mask.
fn random_lists(random: &mut StdRng, rows: usize) -> ArrayRef {
    let list = |row: usize| {
        let items = Vec::from_iter((0..random.random_range(0..4)).map(|item| (item != 1).then_some(row as i64)));
        random.random_bool(0.8).then_some(items)
    };
    Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>((0..rows).map(list)))
}

#[test]
fn random_files_agree_with_stock_datafusion() {
    for_each_seed(60, |seed, random| {
        let rows = pick(random, &[1, 63, 64, 130, 500, 500, 1_100, 2_500]);
        let kinds = [Kind::ALL[seed % Kind::ALL.len()], pick(random, &Kind::ALL), pick(random, &Kind::ALL)];
        let column = |(name, kind): (&str, Kind)| Column {
            name: name.into(),
            kind,
            distinct: pick(random, &[1, 2, 3, 8, 17, 100, 600]),
        };
        let columns: Vec<Column> = ["a", "b", "c"].into_iter().zip(kinds).map(column).collect();
        println!("{rows} rows of {columns:?}");
        let mut arrays = vec![("id", longs(0..rows as i64), false)];
        for column in &columns {
            let array = column.array(column.random_codes(random, rows));
            let optional = array.null_count() > 0 || random.random();
            arrays.push((&column.name, array, optional));
        }
        if random.random_bool(0.3) {
            arrays.push(("list", random_lists(random, rows), true));
        }
        let layout = random_layout(random, rows, &columns);
        let twins = Twins::new(RecordBatch::try_from_iter_with_nullable(arrays).unwrap(), layout);

        let modes = [Mode::default(), Mode::random(random)];
        twins.check("SELECT * FROM t", &modes);
        for _ in 0..CONDITIONS_FOR_EACH_FILE {
            let condition = conditions::condition(random, &columns, 2);
            // Sorts tell -0.0 from 0.0 and top-k filters do not, so a second key among zeros has no one answer.
            let (top, tie_break) = match columns[0].kind {
                Kind::Float | Kind::Double => ("CASE WHEN a <> 0 THEN a END", ""),
                _ => ("a, id", ", id"),
            };
            let direction = pick(random, &["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]);
            let top_order = format!("ORDER BY a {direction}{tie_break} LIMIT 5");
            let (select, order) = match random.random_range(0..8) {
                0 => ("count(*)", ""),
                1 => ("count(a), sum(id), min(id), max(id)", ""),
                2 => (top, top_order.as_str()),
                3 | 4 => ("id, c", ""),
                _ => ("*", ""),
            };
            twins.check(&format!("SELECT {select} FROM t WHERE {condition} {order}"), &modes);
        }
    });
}

#[test]
fn codes_of_every_width_agree_with_stock_datafusion() {
    for_each_seed(18, |seed, random| {
        // The fewest values that need this many bits, each used, and then as many rows again in runs and with NULLs.
        let width = seed % 18;
        let kind = pick(random, &[Kind::Int, Kind::BigInt, Kind::Text]);
        let column = Column { name: "a".into(), kind, distinct: (1 << width) / 2 + 1 };
        let mut codes: Vec<_> = (0..column.distinct).map(Some).collect();
        codes.shuffle(random);
        codes.extend(column.random_codes(random, 3_000));
        let (first, last) = (codes[0].unwrap(), codes[column.distinct as usize - 1].unwrap());
        let literal = |code: u32| kind.literal(column.number(code));
        let page_rows = pick(random, &[codes.len(), codes.len() / 9]);
        let layout = layout(codes.len(), page_rows)
            .set_writer_version(page_version(random))
            .set_dictionary_page_size_limit(1 << 24);
        let rows =
            RecordBatch::try_from_iter([("id", longs(0..codes.len() as i64)), ("a", column.array(codes))]).unwrap();
        let twins = Twins::new(rows, layout.set_column_dictionary_enabled("id".into(), false));

        let modes = [Mode::default(), Mode::default().batch_rows(1_001)];
        let some = Vec::from_iter((0..9).map(|_| literal(random.random_range(0..column.distinct)))).join(", ");
        // The last entry's code has the top bit set, and is otherwise the first's.
        let (first, last) = (literal(first), literal(last));
        for condition in [
            format!("a = {last}"),
            format!("a = {first}"),
            format!("a IN ({some})"),
            format!("a < {last} OR a IS NULL"),
        ] {
            twins.check(&format!("SELECT count(*), sum(id), min(a), max(a) FROM t WHERE {condition}"), &modes);
        }
    });
}
