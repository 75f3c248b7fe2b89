//! What a session holds and may be told to hold, and how a plan reports on it.

use std::num::NonZeroUsize;

use nilas::ErrorKind::{Invalid, Unsupported};
use nilas::{Options, Session};

use super::Sql;
use crate::support::iceberg::{Table, field};

const ORDERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/orders");

#[test]
fn settings_cannot_outgrow_the_session() {
    let sql = Sql::new("");
    let partitions = "datafusion.execution.target_partitions";
    for name in [partitions, &partitions.to_uppercase()] {
        sql.fails(&format!("SET {name} = 1000000"), Invalid, "at most the session's threads, 2");
    }
    for (change, value) in [(format!("SET {partitions} = 1"), 1), (format!("RESET {partitions}"), 2)] {
        sql.script(&change);
        sql.gives(&format!("SHOW {partitions}"), &format!("name|value {partitions}|{value}"));
    }
    sql.fails("SET datafusion.execution.batch_size = 4000000000", Invalid, "at most 1048576");
    sql.fails("SET datafusion.execution.batch_size = 0", Invalid, "0");
    sql.fails("SET datafusion.runtime.memory_limit = '1G'", Unsupported, "memory_limit");
    let many = Options::default().threads(NonZeroUsize::new(4097).unwrap());
    assert!(Session::new(many).unwrap_err().to_string().contains("4096"));
}

#[test]
fn finished_rows_let_go_of_their_plan() {
    let sql = Sql::new("");
    sql.runtime.block_on(async {
        let mut rows = sql.session.sql(&format!("SELECT status FROM '{ORDERS}'")).await.unwrap();
        assert!(sql.session.progress().is_some());
        while rows.next_batch().await.unwrap().is_some() {}
        // The session sees the plan for as long as anything holds it.
        assert_eq!(sql.session.progress(), None);
    });
}

#[test]
fn the_metadata_cache_shrinks_with_the_memory_limit() {
    let mut table = Table::new(2, &[field(1, "n", "long")]);
    (0..20).for_each(|n| drop(table.append(serde_json::json!({"n": [n]}))));
    let query = format!("EXPLAIN ANALYZE SELECT n FROM '{}' WHERE n < 0", table.publish(&table.metadata()).display());
    for (limit, stays_cached) in [(1 << 30, true), (8 << 10, false)] {
        let sql = Sql::with(Options::default().memory_limit(limit), &query);
        assert_eq!(sql.lines(&query).concat().contains("bytes_read=0 "), stays_cached);
    }
}

#[test]
fn a_registered_relative_path_is_fixed_when_it_is_registered() {
    let sql = Sql::new("CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION '../../examples/orders'");
    sql.register("t", "../../examples/orders").unwrap();
    let absolute = format!("table={}/../../examples/orders,", std::env::current_dir().unwrap().display());
    for name in ["t", "e"] {
        assert!(sql.lines(&format!("EXPLAIN FROM {name}")).concat().contains(&absolute));
    }
}

#[test]
fn counters_are_indented_under_their_node() {
    let query = format!("EXPLAIN ANALYZE SELECT status, sum(cents) FROM '{ORDERS}' GROUP BY 1 ORDER BY 2");
    let plan = Sql::new("").lines(&query).concat();
    let mut lines = plan.lines().skip_while(|line| !line.contains("ScanExec"));
    let depth = lines.next().unwrap().find("ScanExec").unwrap();
    let margins: Vec<_> = lines.filter_map(|line| line.find("| ")).collect();
    assert!(depth > 0 && margins.len() > 5 && margins.iter().all(|&margin| margin == depth + 4), "{plan}");
}

#[test]
fn a_setting_of_ours_is_reset_to_its_default() {
    let sql = Sql::new("");
    for (name, other) in [("nilas.hash_join", "false"), ("nilas.local_bytes", "7")] {
        let first = sql.lines(&format!("SHOW {name}"));
        sql.script(&format!("SET {name} = {other}"));
        assert_ne!(sql.lines(&format!("SHOW {name}")), first);
        sql.script(&format!("RESET {name}"));
        assert_eq!(sql.lines(&format!("SHOW {name}")), first);
    }
    sql.fails("RESET nilas.absent", Invalid, "there is no setting nilas.absent");
}
