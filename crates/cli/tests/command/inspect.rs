//! `nilas inspect`, on tables that Spark wrote.

use crate::nilas;

const VECTORS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/spark/deletion_vectors_v3");

#[track_caller]
fn screen(arguments: &[&str]) -> String {
    let outcome = nilas(&[&["inspect"], arguments].concat(), b"");
    assert_eq!((outcome.code, outcome.err.as_str()), (Some(0), ""), "{arguments:?}");
    outcome.out
}

#[test]
fn the_deleted_share_is_what_a_scan_finds() {
    let sql = format!("SELECT round(100 * avg(CAST(_deleted AS INT)), 1), count(*) FROM '{VECTORS}'");
    let scanned = crate::print("csv", &sql);
    let (share, rows) = scanned.lines().last().unwrap().split_once(',').unwrap();
    let screen = screen(&[VECTORS]);
    let line = |words: &str| screen.lines().find(|line| line.contains(words)).expect(&screen);
    assert!(line("rows deleted by position").ends_with(&format!("░ {share}%")), "{screen}");
    assert!(line("Data: ").ends_with(&format!(" {rows} rows")), "{screen}");
    assert!(line("are deleted").contains(share), "{screen}");
}

#[test]
fn every_table_fits_one_screen() {
    for table in std::fs::read_dir(format!("{VECTORS}/..")).unwrap() {
        let screen = screen(&[table.unwrap().path().to_str().unwrap()]);
        assert!(screen.contains('█') && screen.lines().count() <= 24, "{screen}");
        assert!(screen.lines().all(|line| line.chars().count() <= 80), "{screen}");
    }
}

#[test]
fn a_partition_of_time_shows_as_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let lake = format!("--warehouse={}", folder.path().display());
    for (term, label) in [
        ("year(ts)", "ts_year=2024 "),
        ("month(ts)", "ts_month=2024-03 "),
        ("day(ts)", "ts_day=2024-03-09 "),
        ("hour(ts)", "ts_hour=2024-03-09-07 "),
        ("birth_year", "birth_year=54 "),
    ] {
        let row = "SELECT TIMESTAMP '2024-03-09 07:30:00' AS ts, 54 AS birth_year";
        let name = term.replace("(ts)", "ly");
        let outcome = nilas(&[&lake, "-c", &format!("CREATE TABLE {name} PARTITIONED BY ({term}) AS {row}")], b"");
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        let screen = screen(&[&lake, &name]);
        assert!(screen.contains(label), "{screen}");
    }
}

#[test]
fn a_name_is_only_a_name() {
    let body = |screen: String| screen.split_once('\n').unwrap().1.to_owned();
    let expected = body(screen(&[&format!("{VECTORS}/")]));
    for (name, written) in [("Orders", "public.orders"), ("a\" b; --", "a\" b; --"), ("a.b/c", "\"a.b/c\"")] {
        assert_eq!(body(screen(&["-t", &format!("{name}={VECTORS}"), written])), expected);
    }
}

#[test]
fn what_is_no_iceberg_table_is_an_error() {
    let file = format!("{VECTORS}/../../parquet/duckdb_v1.parquet");
    for (target, words) in
        [(file.as_str(), "only an Iceberg table"), ("nothing", "no table named 'nothing'"), ("no/thing", "no/thing")]
    {
        let outcome = nilas(&["inspect", target], b"");
        assert!(outcome.code == Some(1) && outcome.out.is_empty() && outcome.err.contains(words), "{outcome:?}");
    }
}
