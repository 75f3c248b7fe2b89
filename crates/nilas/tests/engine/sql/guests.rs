//! What a guest session shares with its host, and what it is refused.

use std::sync::Arc;

use nilas::ErrorKind::{Denied, Invalid};
use nilas::arrow::array::StringArray;

use super::Sql;

const ORDERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/orders");

fn host() -> Sql {
    let host =
        Sql::new(&format!("CREATE TABLE t AS SELECT 1 AS n; CREATE VIEW v AS SELECT count(*) FROM '{ORDERS}', t"));
    host.register("orders", ORDERS).unwrap();
    host
}

#[test]
fn a_guest_reads_its_hosts_tables_and_views_but_no_path() {
    let host = host();
    let guest = host.guest(true);
    assert_eq!(guest.lines("SELECT count(*) FROM orders")[1], host.lines("FROM v")[1]);
    assert_eq!(guest.lines("FROM v"), host.lines("FROM v"));
    for statement in [
        format!("FROM '{ORDERS}'"),
        format!("FROM v, '{ORDERS}'"),
        format!("DESCRIBE '{ORDERS}'"),
        format!("EXPLAIN SELECT (SELECT count(*) FROM '{ORDERS}')"),
        format!("CREATE VIEW w AS FROM '{ORDERS}'"),
        format!("CREATE TABLE w AS FROM '{ORDERS}'"),
        format!("CREATE EXTERNAL TABLE w STORED AS PARQUET LOCATION '{ORDERS}'"),
        "FROM '/no/such/file.parquet'".to_owned(),
    ] {
        guest.fails(&statement, Denied, "cannot name a path or URL");
    }
    for call in ["read_csv($1)", "read_json($1)", "table_changes($1, NULL)"] {
        let refusal = guest.run_with(&format!("FROM {call}"), &[Arc::new(StringArray::from(vec![ORDERS]))]);
        assert_eq!(refusal.unwrap_err().kind(), Denied, "{call}");
    }
    assert_eq!(guest.register("w", ORDERS).unwrap_err().kind(), Denied);
}

#[test]
fn only_a_writable_guest_changes_shared_tables() {
    let host = host();
    let (reader, writer) = (host.guest(false), host.guest(true));
    for guest in [&reader, &reader.guest(true)] {
        guest.fails("CREATE TABLE u AS SELECT 2", Denied, "read-only");
        guest.fails("DROP TABLE t", Denied, "read-only");
        guest.fails("CREATE OR REPLACE VIEW t AS SELECT 2", Denied, "read-only");
        assert!(!guest.session.unregister("t"));
    }
    writer.script("CREATE TABLE u AS SELECT 2; DROP TABLE t");
    reader.rows("FROM u", "2");
    host.fails("FROM t", Invalid, "no table named 't'");
    for statement in ["DROP TABLE orders", "DROP VIEW v", "CREATE OR REPLACE TABLE orders AS SELECT 1"] {
        writer.fails(statement, Denied, "the server was given it");
    }
}

#[test]
fn a_guests_table_cannot_pass_for_a_given_one() {
    let host = host();
    let (writer, reader) = (host.guest(true), host.guest(false));
    for name in [r#""ORDERS""#, r#"public."Orders""#, r#""V""#, "orders$files", r#""ORDERS$Refs""#] {
        for create in ["CREATE TABLE", "CREATE OR REPLACE TEMP TABLE"] {
            writer.fails(&format!("{create} {name} AS SELECT 1"), Denied, "would pass for");
        }
    }
    writer.script(r#"CREATE TABLE "T" AS SELECT 2; CREATE TABLE orders$2024 AS SELECT 3"#);
    writer.script(r#"CREATE VIEW "ORDERS" AS SELECT 4"#);
    writer.rows("FROM ORDERS", "4");
    assert_eq!(reader.lines("SELECT count(*) FROM ORDERS")[1], host.lines("FROM v")[1]);
}

#[test]
fn views_and_settings_are_a_guests_own() {
    let host = host();
    let (one, other) = (host.guest(false), host.guest(false));
    one.script(
        "CREATE VIEW mine AS SELECT n + 1 FROM t; SET TIME ZONE 'Asia/Tokyo'; SET nilas.runtime_filters = false",
    );
    one.rows("FROM mine", "2");
    one.rows("SELECT count(*) FROM information_schema.tables WHERE table_name = 'mine'", "1");
    for session in [&host, &other] {
        session.fails("FROM mine", Invalid, "no table named 'mine'");
        session.rows("SELECT count(*) FROM information_schema.tables WHERE table_name = 'mine'", "0");
        session.rows("SHOW timezone", "datafusion.execution.time_zone|+00:00");
        session.rows("SHOW nilas.runtime_filters", "nilas.runtime_filters|true");
    }
    for setting in ["datafusion.runtime.temp_directory = 'x'", "datafusion.execution.batch_size = 1000000"] {
        one.fails(&format!("SET {setting}"), Denied, "a client cannot change");
    }
    one.fails("SET datafusion.execution.time_zone.x = 'Nowhere'", Invalid, "unknown time zone");
    // A guest's plans keep our operators and repairs.
    assert_eq!(
        other.lines("EXPLAIN SELECT sum(cents) FROM orders"),
        host.lines("EXPLAIN SELECT sum(cents) FROM orders")
    );
    (1..100).for_each(|number| one.script(&format!("CREATE VIEW v{number} AS SELECT 1")));
    one.fails("CREATE VIEW more AS SELECT 1", Invalid, "at most 100 views");
}

#[test]
fn a_guest_sees_the_text_of_its_own_views_only() {
    let host = host();
    let guest = host.guest(false);
    guest.script("CREATE VIEW mine AS SELECT 1");
    let with_text = "SELECT table_name FROM information_schema.views WHERE definition IS NOT NULL";
    guest.rows(with_text, "mine");
    host.rows(with_text, "v");
}
