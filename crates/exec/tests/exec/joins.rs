//! Our hash join against DataFusion's, on the same plan: every join type, key type and memory limit.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use arrow::util::display::array_value_to_string;
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use nilas_exec::Engine;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

type Plan = Arc<dyn ExecutionPlan>;

const JOIN_TYPES: [JoinType; 10] = {
    use JoinType::*;
    [Inner, Left, Right, Full, LeftSemi, RightSemi, LeftAnti, RightAnti, LeftMark, RightMark]
};

fn key_types() -> Vec<DataType> {
    use DataType::*;
    let structure = Struct(vec![Field::new("n", Int64, true)].into());
    let coded = Dictionary(Box::new(UInt32), Box::new(Utf8View));
    let time = Timestamp(TimeUnit::Microsecond, None);
    vec![
        Int16,
        Int32,
        Int64,
        Int64,
        UInt64,
        Date32,
        time,
        Float64,
        Decimal128(30, 2),
        Boolean,
        Utf8,
        Utf8View,
        coded,
        structure,
    ]
}

/// Distinct numbers as distinct keys of a type, as far as it has that many.
fn keys(numbers: &Int64Array, data_type: &DataType, stride: i64) -> ArrayRef {
    match data_type {
        DataType::Struct(fields) => {
            Arc::new(StructArray::new(fields.clone(), vec![Arc::new(numbers.clone())], numbers.nulls().cloned()))
        }
        DataType::Utf8 | DataType::Utf8View | DataType::Dictionary(..) => {
            let texts: StringArray =
                numbers.iter().map(|n| n.map(|n| format!("{}{n}", "long prefix ".repeat(n as usize % 2)))).collect();
            cast(&texts, data_type).unwrap()
        }
        DataType::Int64 => Arc::new(numbers.unary::<_, arrow::datatypes::Int64Type>(|n| (n - 20).wrapping_mul(stride))),
        DataType::UInt64 => Arc::new(numbers.unary::<_, arrow::datatypes::UInt64Type>(|n| u64::MAX - n as u64)),
        DataType::Date32 => cast(&cast(numbers, &DataType::Int32).unwrap(), data_type).unwrap(),
        _ => cast(numbers, data_type).unwrap(),
    }
}

struct Shape {
    key_types: Vec<DataType>,
    stride: i64,
    distinct: i64,
    nulls: f64,
}

/// Columns: a number, a text, and then the keys.
fn side(rng: &mut StdRng, shape: &Shape, rows: usize) -> Plan {
    let unique = rng.random_bool(0.3);
    let numbers: Int64Array =
        (0..rows).map(|_| Some(rng.random_range(0..10)).filter(|_| rng.random_bool(0.9))).collect();
    let mut columns: Vec<ArrayRef> =
        vec![Arc::new(numbers), keys(&Int64Array::from_iter_values(0..rows as i64), &DataType::Utf8View, 1)];
    for data_type in &shape.key_types {
        let mut key = |row| {
            Some(if unique { row as i64 } else { rng.random_range(0..shape.distinct) })
                .filter(|_| !rng.random_bool(shape.nulls))
        };
        columns.push(keys(&(0..rows).map(&mut key).collect(), data_type, shape.stride));
    }
    let all = RecordBatch::try_from_iter_with_nullable(
        columns.into_iter().enumerate().map(|(n, column)| (format!("c{n}"), column, true)),
    )
    .unwrap();
    let (mut partitions, mut start) = (vec![Vec::new(); rng.random_range(1..4)], 0);
    while start < rows {
        let (len, partition) = (rng.random_range(0..90).min(rows - start), rng.random_range(0..partitions.len()));
        partitions[partition].push(all.slice(start, len));
        start += len;
    }
    MemorySourceConfig::try_new_exec(&partitions, all.schema(), None).unwrap()
}

fn stock_join(rng: &mut StdRng, join_type: JoinType, shape: &Shape, rows: [usize; 2]) -> Plan {
    let column = |index: usize| Arc::new(Column::new(&format!("c{index}"), index)) as _;
    let not_in = join_type == JoinType::LeftAnti && shape.key_types.len() == 1 && rng.random_bool(0.5);
    let residual = (!not_in && rng.random_bool(0.4)).then(|| {
        let schema = Schema::new(["c0", "c1"].map(|name| Field::new(name, DataType::Int64, true)).to_vec());
        let columns = [JoinSide::Left, JoinSide::Right].map(|side| ColumnIndex { index: 0, side });
        JoinFilter::new(
            Arc::new(BinaryExpr::new(column(0), Operator::Lt, column(1))),
            columns.to_vec(),
            Arc::new(schema),
        )
    });
    let nulls =
        if !not_in && rng.random_bool(0.3) { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing };
    let on = (2..2 + shape.key_types.len()).map(|key| (column(key), column(key))).collect();
    let (build, probe) = (Arc::new(CoalescePartitionsExec::new(side(rng, shape, rows[0]))), side(rng, shape, rows[1]));
    let join =
        HashJoinExec::try_new(build, probe, on, residual, &join_type, None, PartitionMode::CollectLeft, nulls, not_in)
            .unwrap();
    let width = join.schema().fields().len();
    let projection =
        [None, None, Some(vec![]), Some(vec![width - 1]), Some(vec![width - 1, 1])].choose(rng).unwrap().clone();
    Arc::new(join.with_projection(projection).unwrap())
}

fn session(batch_rows: usize, limit: Option<usize>, folder: Option<&std::path::Path>) -> SessionState {
    let mut runtime = RuntimeEnvBuilder::new();
    if let Some(limit) = limit {
        runtime = runtime.with_memory_pool(Arc::new(FairSpillPool::new(limit)));
    }
    if let Some(folder) = folder {
        runtime = runtime.with_temp_file_path(folder);
    }
    let config = SessionConfig::new().with_batch_size(batch_rows).with_target_partitions(3);
    Engine::default().session(config).with_runtime_env(runtime.build_arc().unwrap()).build()
}

fn as_ours(stock: &Plan, session: &SessionState) -> Plan {
    let rule = session.physical_optimizers().iter().find(|rule| rule.name() == "use_our_join").unwrap();
    let ours = rule.optimize(stock.clone(), session.config_options()).unwrap();
    assert_eq!(ours.name(), "JoinExec");
    ours
}

async fn sorted_rows(plan: &Plan, session: &SessionState) -> Vec<Vec<String>> {
    let row = |batch: &RecordBatch, row| {
        batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap()).collect()
    };
    let batches = collect(plan.clone(), session.task_ctx()).await.unwrap();
    let mut rows: Vec<Vec<String>> =
        batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|index| row(batch, index))).collect();
    rows.sort();
    rows
}

fn spills(plan: &Plan) -> usize {
    plan.metrics().unwrap().spill_count().unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn random_joins_match_datafusion_in_memory_and_spilled() {
    let (plain, mut spilled) = (session(8192, None, None), 0);
    let sessions =
        [session(7, None, None), session(8192, None, None), session(16, Some(6_000), None), session(64, Some(1), None)];
    for seed in 0..400 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let shape = Shape {
            key_types: (0..*[1, 1, 2].choose(rng).unwrap()).map(|_| key_types().choose(rng).unwrap().clone()).collect(),
            stride: *[1, 3, 0x0123_4567_89ab_cdef].choose(rng).unwrap(),
            distinct: *[1, 6, 60, 400].choose(rng).unwrap(),
            nulls: *[0.0, 0.0, 0.1, 1.0].choose(rng).unwrap(),
        };
        let most = if shape.distinct == 1 || shape.nulls == 1.0 { 60 } else { 250 };
        let rows = [(); 2].map(|()| if rng.random_bool(0.08) { 0 } else { rng.random_range(1..most) });
        let stock = stock_join(rng, JOIN_TYPES[seed as usize % 10], &shape, rows);
        let session = sessions.choose(rng).unwrap();
        let ours = as_ours(&stock, session);
        assert_eq!(
            sorted_rows(&ours, session).await,
            sorted_rows(&stock, &plain).await,
            "seed {seed}: {:?}",
            shape.key_types
        );
        spilled += usize::from(spills(&ours) != 0);
        drop(ours);
        assert_eq!(session.runtime_env().memory_pool.reserved(), 0, "seed {seed}");
    }
    assert!(spilled > 100, "{spilled}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn large_builds_are_shared_among_threads_and_partitioned_again() {
    let plain = session(8192, None, None);
    for (seed, stride) in [(1, 1), (2, 3), (3, 0x0123_4567_89ab_cdef)] {
        let shape = Shape { key_types: vec![DataType::Int64], stride, distinct: 60_000, nulls: 0.01 };
        let stock = stock_join(&mut StdRng::seed_from_u64(seed), JoinType::Inner, &shape, [100_000, 3_000]);
        let expected = sorted_rows(&stock, &plain).await;
        assert_eq!(sorted_rows(&as_ours(&stock, &plain), &plain).await, expected);
        if stride == 1 {
            let tight = session(256, Some(400_000), None);
            let ours = as_ours(&stock, &tight);
            assert_eq!(sorted_rows(&ours, &tight).await, expected);
            assert!(spills(&ours) > 2 * 32, "one level alone has 64 files, not {}", spills(&ours));
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn a_join_runs_again_and_leaves_no_files_when_it_ends_or_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let session = session(16, Some(6_000), Some(folder.path()));
    let files = || {
        std::fs::read_dir(folder.path())
            .unwrap()
            .flat_map(|inner| std::fs::read_dir(inner.unwrap().path()).unwrap())
            .count()
    };
    let shape = Shape { key_types: vec![DataType::Int64], stride: 1, distinct: 50, nulls: 0.0 };
    let ours = as_ours(&stock_join(&mut StdRng::seed_from_u64(4), JoinType::Full, &shape, [900, 900]), &session);
    let first = sorted_rows(&ours, &session).await;
    assert_eq!((sorted_rows(&ours, &session).await, files()), (first, 0));

    let mut stream = ours.execute(0, session.task_ctx()).unwrap();
    stream.next().await.unwrap().unwrap();
    assert_ne!(files(), 0);
    drop((stream, ours));
    assert_eq!(files(), 0);
}
