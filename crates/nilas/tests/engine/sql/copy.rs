//! `COPY ... TO`: formats, options, order, and files that appear whole or not at all.

use std::fs;
use std::io::Read;
use std::path::Path;

use futures::future::{Either, select};
use nilas::ErrorKind::{Denied, Invalid, Io, Unsupported};
use nilas::Options;
use parquet::basic::{Compression, LogicalType};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use tempfile::TempDir;

use super::{A_AND_B, Sql};

const EXTENSIONS: &[&str] = &[
    "parquet",
    "csv",
    "tsv",
    "json",
    "jsonl",
    "csv.gz",
    "jsonl.zst",
    #[cfg(feature = "vortex")]
    "vortex",
];

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.0.path().display())
    }

    fn names(&self) -> Vec<String> {
        fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }
}

fn footer(path: &str) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(&fs::File::open(path).unwrap()).unwrap()
}

/// The text that a `COPY` of `source` leaves in a file of this name.
#[track_caller]
fn written(sql: &Sql, source: &str, name: &str, options: &str) -> String {
    let folder = Folder::new();
    sql.lines(&format!("COPY {source} TO '{}' {options}", folder.path(name)));
    fs::read_to_string(folder.path(name)).unwrap()
}

#[test]
fn every_format_reads_back_with_null_apart_from_the_empty_string() {
    let sql = Sql::new(
        r#"CREATE TABLE t AS FROM (VALUES (1, '', 0.5::DOUBLE, DATE '2024-02-29', true), (2, NULL, NULL, NULL, NULL),
        (3, E'a,"b"\t\n;é', -1e300, DATE '1969-12-31', false), (4, ' x ', 2, DATE '2000-01-01', true),
        (5, chr(160) || 'y' || chr(12288), 3, NULL, NULL)) v(i, s, f, d, b)"#,
    );
    let folder = Folder::new();
    for extension in EXTENSIONS {
        let path = folder.path(&format!("out.{extension}"));
        sql.gives(&format!("COPY t TO '{path}'"), "count 5");
        assert_eq!(sql.lines(&format!("FROM '{path}' ORDER BY i")), sql.lines("FROM t ORDER BY i"), "{extension}");
    }
    assert_eq!(folder.names().len(), EXTENSIONS.len());
}

#[test]
fn order_is_kept_over_many_batches() {
    let (sql, folder) = (Sql::new("SET datafusion.execution.batch_size = 100"), Folder::new());
    let query =
        "SELECT value * 7919 % 5003 AS k FROM range(2500) UNION ALL SELECT -1 - value FROM range(2500) ORDER BY k";
    let (expected, reader) = (sql.lines(query), Sql::new("SET datafusion.execution.target_partitions = 1"));
    for extension in EXTENSIONS {
        let path = folder.path(&format!("out.{extension}"));
        sql.rows(&format!("COPY ({query}) TO '{path}'"), "5000");
        assert!(reader.lines(&format!("FROM '{path}'")) == expected, "{extension}");
    }
}

#[test]
fn a_file_can_be_copied_onto_itself() {
    let (sql, folder) = (Sql::new(""), Folder::new());
    for extension in EXTENSIONS {
        let path = folder.path(&format!("out.{extension}"));
        sql.lines(&format!("COPY (SELECT value AS v FROM range(10000)) TO '{path}'"));
        sql.rows(&format!("COPY (SELECT v + 1 AS v FROM '{path}' WHERE v > 0) TO '{path}'"), "9999");
        sql.rows(&format!("COPY '{path}' TO '{path}'"), "9999");
        sql.rows(&format!("SELECT min(v), max(v) FROM '{path}'"), "2|10000");
    }
}

#[test]
fn names_and_options_choose_the_layout() {
    let sql = Sql::new(A_AND_B);
    let (one, none) = ("(SELECT 1.5 AS a, 'x;y' AS b)", "(SELECT 1 AS a WHERE false)");
    for (source, name, options, text) in [
        (one, "o.CSV", "", "a,b\n1.5,x;y\n"),
        (one, "o.csv", "(DELIMITER ';', header false)", "1.5;\"x;y\"\n"),
        (one, "o.txt", r"WITH (FORMAT 'csv', HEADER, DELIMITER = '\t')", "a\tb\n1.5\tx;y\n"),
        (one, "o.tsv", "(FORMAT csv)", "a\tb\n1.5\tx;y\n"),
        (one, "o.json", "", "[\n{\"a\":1.5,\"b\":\"x;y\"}\n]\n"),
        (one, "o.json", "(FORMAT jsonl)", "{\"a\":1.5,\"b\":\"x;y\"}\n"),
        (one, "o.ndjson", "(FORMAT json, COMPRESSION none)", "{\"a\":1.5,\"b\":\"x;y\"}\n"),
        (none, "o.csv", "", "a\n"),
        (none, "o.json", "", "[]\n"),
        (none, "o.jsonl", "", ""),
        ("A (s, id)", "o.csv", "", "s,id\nx,1\ny,2\ny,3\n,\n"),
        ("(SELECT 1 AS a, 2 AS a)", "o.csv", "", "a,a\n1,2\n"),
    ] {
        assert_eq!(written(&sql, source, name, options), text, "{source} {name} {options}");
    }
    let (folder, mut text) = (Folder::new(), String::new());
    sql.lines(&format!("COPY {one} TO '{}' (FORMAT csv, COMPRESSION gzip)", folder.path("o")));
    flate2::read::GzDecoder::new(fs::File::open(folder.path("o")).unwrap()).read_to_string(&mut text).unwrap();
    assert_eq!(text, "a,b\n1.5,x;y\n");
    sql.lines(&format!("COPY {one} TO '{}' (FORMAT parquet, COMPRESSION snappy)", folder.path("o")));
    assert_eq!(footer(&folder.path("o")).row_group(0).column(0).compression(), Compression::SNAPPY);
    sql.rows(&format!("COPY {none} TO '{}'", folder.path("o.parquet")), "0");
    sql.gives(&format!("FROM '{}'", folder.path("o.parquet")), "a");
}

#[test]
fn text_for_a_spreadsheet_is_never_a_formula() {
    let source = r#"(FROM (VALUES ('=1+1', -1.5::DOUBLE), ('+a', '-inf'::DOUBLE), ('-1', NULL), ('@"x"', 0), (E' \t=a', 1),
        ('＝a', 2), ('a=é', 3), ('', 4), (NULL, 5)) v("=h", n))"#;
    let lines = [
        "\u{feff}\"'=h\",\"n\"",
        r#""'=1+1",-1.5"#,
        r#""'+a","'-Infinity""#,
        r#""'-1","#,
        r#""'@""x""",0.0"#,
        "\"' \t=a\",1.0",
        r#""'＝a",2.0"#,
        r#""a=é",3.0"#,
        r#""",4.0"#,
        ",5.0\r\n",
    ];
    assert_eq!(written(&Sql::new(""), source, "o.csv", "(SPREADSHEET)"), lines.join("\r\n"));
}

#[test]
fn mistakes_are_refused_by_name_and_write_nothing() {
    let (sql, folder) = (Sql::new(A_AND_B), Folder::new());
    for (statement, kind, words) in [
        ("a TO '@o.csv' (QUOTE '|')", Invalid, "no option named 'QUOTE'"),
        ("a TO '@o.parquet' (PARTITION_BY (id, s))", Invalid, "no option named 'PARTITION_BY'"),
        ("a TO '@o.csv' (HEADER, header false)", Invalid, "HEADER is given twice"),
        ("a TO '@o.csv' (HEADER maybe)", Invalid, "HEADER cannot be 'maybe'"),
        ("a TO '@o.csv' (DELIMITER '.')", Invalid, "DELIMITER cannot be '.'"),
        ("a TO '@o.csv' (DELIMITER '||')", Invalid, "DELIMITER cannot be '||'"),
        ("a TO '@o.csv' (COMPRESSION snappy)", Invalid, "COMPRESSION cannot be 'snappy'"),
        ("a TO '@o.csv.gz' (COMPRESSION zstd)", Invalid, "contradicts"),
        ("a TO '@o.json' (SPREADSHEET)", Invalid, "SPREADSHEET does not apply to the format json"),
        ("a TO '@o.vortex' (COMPRESSION zstd)", Invalid, "COMPRESSION does not apply"),
        ("a TO '@o.csv' (FORMAT xlsx)", Invalid, "no format named 'xlsx'"),
        ("a TO '@o.xlsx'", Invalid, "cannot tell a format"),
        ("a TO '@o.parquet.gz'", Invalid, "compressed inside"),
        ("a TO '@o.csv/'", Invalid, "not a file's name"),
        ("a TO '@o' STORED AS CSV", Invalid, "options in parentheses"),
        ("a TO STDOUT", Invalid, "a path in single quotes"),
        ("a TO '@o.csv'; SELECT 1", Invalid, "expected one statement"),
        ("a FROM '@o.csv'", Unsupported, "COPY FROM"),
        ("c TO '@o.csv'", Invalid, "'c'"),
        ("(FROM a, b) TO '@o.parquet'", Invalid, "two columns are named 'id'"),
        ("(FROM a, b) TO '@o.jsonl'", Invalid, "two columns are named 'id'"),
        ("(SELECT [INTERVAL '1 day'] AS gap) TO '@o.parquet'", Unsupported, "in the column 'gap'"),
    ] {
        sql.fails(&format!("COPY {}", statement.replace('@', &folder.path(""))), kind, words);
    }
    sql.fails(&format!("EXPLAIN ANALYZE COPY a TO '{}'", folder.path("o.csv")), Unsupported, "EXPLAIN");
    let copy = format!("COPY a TO '{}'", folder.path("o.csv"));
    assert_eq!(sql.runtime.block_on(sql.session.describe(&copy)).unwrap().schema.field(0).name(), "count");
    let guest = sql.session.guest(true);
    assert_eq!(sql.runtime.block_on(guest.sql(&copy)).unwrap_err().kind(), Denied);
    assert_eq!(sql.runtime.block_on(guest.copy_to("FROM a", &folder.path("o.csv"), &[])).unwrap_err().kind(), Denied);
    assert_eq!(folder.names(), [""; 0]);
    fs::create_dir(folder.path("o.csv")).unwrap();
    sql.fails(&copy, Io, "o.csv");
    assert_eq!(folder.names(), ["o.csv"]);
}

#[test]
#[cfg(feature = "vortex")]
fn vortex_takes_times_to_the_end_of_its_calendar_and_refuses_others_by_column() {
    let (sql, folder) = (Sql::new(""), Folder::new());
    let copy = |value: &str| format!("COPY (SELECT {value} AS ends) TO '{}'", folder.path("o.vortex"));
    let ticks = |ticks: i64, data_type: &str| format!("arrow_cast({ticks}, '{data_type}')");
    let (first, last) = (-377_705_023_201_000, 253_402_207_200_999);
    for value in [
        "TIMESTAMP '9999-12-31 23:59:59'".into(),
        "[{'at': TIMESTAMP '9999-12-31'}]".into(),
        "arrow_cast(86400::INT, 'Time32(s)')".into(),
        ticks(first - 1, "Timestamp(ms)"),
        ticks(last + 1, "Timestamp(ms)"),
        ticks(i64::MAX, "Timestamp(s)"),
        ticks(-1, "Time64(ns)"),
    ] {
        sql.fails(&copy(&value), Invalid, "cannot hold column \"ends\"");
    }
    for (value, data_type) in [(first, "Timestamp(ms)"), (last, "Timestamp(ms)"), (86_399_999_999_999, "Time64(ns)")] {
        sql.rows(&copy(&ticks(value, data_type)), "1");
        sql.rows(&format!("SELECT arrow_cast(ends, 'Int64') FROM '{}'", folder.path("o.vortex")), &value.to_string());
    }
}

#[test]
fn a_failed_or_dropped_statement_leaves_the_old_file_and_nothing_else() {
    let sql = Sql::new("");
    for extension in EXTENSIONS {
        let (folder, name) = (Folder::new(), format!("out.{extension}"));
        let path = folder.path(&name);
        fs::write(&path, "old").unwrap();
        let is_untouched = || folder.names() == [name.as_str()] && fs::read(&path).unwrap() == b"old";
        sql.fails(&format!("COPY (SELECT 1 / (30000 - value) FROM range(40000)) TO '{path}'"), Invalid, "division");
        assert!(is_untouched(), "{extension}");

        let endless = format!("COPY (FROM range(9000000000000000000)) TO '{path}'");
        let a_while = Box::pin(async {
            for _ in 0..3 {
                tokio::task::spawn_blocking(|| std::thread::sleep(std::time::Duration::from_millis(20))).await.unwrap();
            }
        });
        let raced = sql.runtime.block_on(select(Box::pin(sql.session.sql(&endless)), a_while));
        assert!(matches!(raced, Either::Right(_)));
        drop(raced);
        assert!(is_untouched(), "{extension}");
    }
}

#[test]
fn the_api_takes_any_path_and_only_a_query() {
    let (sql, folder) = (Sql::new(A_AND_B), Folder::new());
    let path = folder.path("it's'); --.csv");
    let copy = |query| sql.runtime.block_on(sql.session.copy_to(query, &path, &[("header", "false")]));
    assert_eq!(copy("SELECT id FROM a WHERE id < 3 ORDER BY id DESC; -- )").unwrap(), 2);
    for statement in ["DROP TABLE a", "EXPLAIN FROM a", "FROM a) TO 'x.csv' --", "COPY a TO 'x.csv'"] {
        assert_eq!(copy(statement).unwrap_err().kind(), Invalid, "{statement}");
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), "2\n1\n");
    assert_eq!(copy("DESCRIBE a").unwrap(), 3);
    assert!(!Path::new("x.csv").exists());
}

#[test]
fn a_uuid_stays_one_while_it_is_unchanged() {
    const UUID: &str = "00010203-0405-0607-0809-0a0b0c0d0e0f";
    let (sql, folder) = (Sql::new(""), Folder::new());
    let (first, second) = (folder.path("1.parquet"), folder.path("2.parquet"));
    sql.lines(&format!("COPY (SELECT '{UUID}'::UUID AS u, '{UUID}' AS s) TO '{first}'"));
    sql.script(&format!("CREATE VIEW t AS FROM '{first}'"));
    for (query, expected) in [
        ("FROM t", &[true, false][..]),
        (
            "SELECT b.s, a.u AS k, b.u, a.u || '' FROM t a JOIN t b ON a.u = b.s ORDER BY 1 LIMIT 1",
            &[false, true, true, false],
        ),
        ("SELECT u, max(s) FROM t GROUP BY u", &[true, false]),
        ("SELECT u, u AS v FROM t UNION SELECT u, s FROM t", &[true, false]),
    ] {
        sql.lines(&format!("COPY ({query}) TO '{second}'"));
        let footer = footer(&second);
        let leaves = footer.file_metadata().schema_descr().columns().iter();
        let uuids: Vec<_> = leaves.map(|leaf| leaf.logical_type_ref() == Some(&LogicalType::Uuid)).collect();
        assert_eq!(uuids, expected, "{query}");
        sql.rows(&format!("FROM '{second}'"), &vec![UUID; expected.len()].join("|"));
    }
}

#[test]
fn a_memory_limit_bounds_the_row_groups() {
    let (sql, folder) = (Sql::with(Options::default().memory_limit(4 << 20), ""), Folder::new());
    let path = folder.path("out.parquet");
    sql.rows(&format!("COPY (SELECT random() AS r FROM range(300000)) TO '{path}'"), "300000");
    let sizes: Vec<_> = footer(&path).row_groups().iter().map(|group| group.compressed_size()).collect();
    assert!(sizes.len() > 3 && sizes.iter().all(|size| *size < 550_000), "{sizes:?}");
}
