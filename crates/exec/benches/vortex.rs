//! Times nilas against `vortex-datafusion` on the events file of the `vortex` race, whose path is the argument.
//!
//! The two take turns in one process, each in a session of its own, and must give the same rows.

#![allow(clippy::unwrap_used, missing_docs)]

use std::sync::Arc;
use std::time::Instant;

use arrow::util::display::array_value_to_string;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use nilas_exec::Engine;
use nilas_scan::Storage;
use vortex_datafusion::VortexFormatFactory;

/// The allocator of the `nilas` binary, for both.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// As in the races.
const THREADS: usize = 2;
const RUNS: usize = 4;

fn main() {
    let Some(path) = std::env::args().skip(1).find(|argument| !argument.starts_with("--")) else {
        return eprintln!("Give the path of the events.vortex that `bench/race.py vortex` writes.");
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(THREADS).enable_all().build().unwrap();
    runtime.block_on(race(&path));
}

async fn race(path: &str) {
    let (isins, _) = run(&ours(path), "SELECT DISTINCT isin FROM t").await;
    let one = &isins[isins.len() * 3 / 5];
    let several =
        Vec::from_iter(isins.iter().step_by(isins.len().div_ceil(20)).map(|isin| format!("'{isin}'"))).join(", ");
    println!("| Query | vortex-datafusion (first / warm, ms) | nilas | Lead |");
    println!("|---|---:|---:|---:|");
    for (name, sql) in [
        ("count one value", format!("SELECT count(*) FROM t WHERE isin = '{one}'")),
        ("count absent value", "SELECT count(*) FROM t WHERE isin = 'NOPE'".into()),
        ("one column", format!("SELECT event FROM t WHERE isin = '{one}'")),
        ("all columns", format!("SELECT * FROM t WHERE isin = '{one}'")),
        ("count absent country", "SELECT count(*) FROM t WHERE country = 'XX'".into()),
        ("several values", format!("SELECT country, sum(quantity) FROM t WHERE isin IN ({several}) GROUP BY country")),
        ("pattern", "SELECT count(*) FROM t WHERE isin LIKE '%Q7%' AND country <> 'US'".into()),
        ("no filter", "SELECT country, sum(quantity), sum(cents) FROM t GROUP BY country".into()),
    ] {
        let (sessions, mut times) = ([theirs(path).await, ours(path)], [Vec::new(), Vec::new()]);
        for _ in 0..RUNS {
            let (peer, own) = (run(&sessions[0], &sql).await, run(&sessions[1], &sql).await);
            assert!(peer.0 == own.0, "the answers to {sql} differ");
            times[0].push(peer.1);
            times[1].push(own.1);
        }
        let [peer, own] = times.map(|times| (times[0], times[1..].iter().copied().fold(f64::INFINITY, f64::min)));
        let [peer, own, lead] =
            [peer, own, (peer.0 / own.0, peer.1 / own.1)].map(|(first, warm)| format!("{first:.1} / {warm:.1}"));
        println!("| {name} | {peer} | {own} | {lead} |");
    }
}

fn config() -> SessionConfig {
    SessionConfig::new().with_target_partitions(THREADS)
}

fn ours(path: &str) -> SessionContext {
    let engine = Engine::default();
    let session = SessionContext::new_with_state(engine.session(config()).build());
    session.register_table("t", engine.open(path, &Storage::default()).unwrap().provider(&[])).unwrap();
    session
}

async fn theirs(path: &str) -> SessionContext {
    let state = SessionStateBuilder::new().with_config(config()).with_default_features();
    let state = state.with_file_formats(vec![Arc::new(VortexFormatFactory::new())]);
    let state = state
        .with_table_factory("VORTEX".into(), Arc::new(datafusion::datasource::provider::DefaultTableFactory::new()));
    let session = SessionContext::new_with_state(state.build());
    let location = path.replace('\'', "''");
    session.sql(&format!("CREATE EXTERNAL TABLE t STORED AS vortex LOCATION '{location}'")).await.unwrap();
    session
}

/// The query's rows as sorted text, and the milliseconds until they were in Arrow.
async fn run(session: &SessionContext, sql: &str) -> (Vec<String>, f64) {
    let began = Instant::now();
    let batches = session.sql(sql).await.unwrap().collect().await.unwrap();
    let (elapsed, mut rows) = (began.elapsed(), Vec::new());
    for batch in batches {
        let cells =
            |row| Vec::from_iter(batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap()));
        rows.extend((0..batch.num_rows()).map(|row| cells(row).join("|")));
    }
    rows.sort_unstable();
    (rows, elapsed.as_secs_f64() * 1e3)
}
