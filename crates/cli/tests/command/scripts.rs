//! Where statements come from, flags, exit codes, and output that fails.

use std::fs::File;
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use parquet::arrow::ArrowWriter;

use crate::{BINARY, nilas};

#[test]
fn a_script_comes_from_a_flag_a_file_or_standard_input() {
    let script = "\u{feff}-- first;\r\nSELECT 1 AS a;\r\n/* ; */ SELECT ';' AS b\r\n";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    for outcome in [
        nilas(&["--format", "csv", "-c", &script[3..]], b""),
        nilas(&["--format", "csv", "-f", file.path().to_str().unwrap()], b""),
        nilas(&["--format", "csv", "-f", "-"], script.as_bytes()),
        nilas(&["--format", "csv"], script.as_bytes()),
    ] {
        assert_eq!((outcome.code, &*outcome.out, &*outcome.err), (Some(0), "a\n1\nb\n;\n", ""));
    }
}

#[test]
fn the_first_failure_stops_the_script_after_the_statements_before_it() {
    let outcome = nilas(&["--format", "csv"], b"SELECT 1 AS a;\n\nSELECT 1 / 0;\nSELECT 'open");
    let error = "error: in the statement on line 3 of standard input: division by zero\n";
    assert_eq!((outcome.code, &*outcome.out, &*outcome.err), (Some(1), "a\n1\n", error));
}

#[test]
fn unreadable_input_is_named() {
    for (outcome, words) in [
        (nilas(&[], b"SELECT 1;\nSELECT '\xff'"), "standard input is not valid UTF-8: byte 0xff on line 2"),
        (nilas(&["-f", "absent.sql"], b""), "cannot read 'absent.sql'"),
        (nilas(&["-t", "t=absent.parquet", "-c", "SELECT 1"], b""), "absent.parquet"),
    ] {
        assert!(outcome.code == Some(1) && outcome.out.is_empty() && outcome.err.contains(words), "{outcome:?}");
    }
}

#[test]
fn bad_usage_exits_with_two() {
    for arguments in [
        "--nope",
        "--format xml",
        "--threads 0",
        "--threads 99999",
        "--memory-limit 2X",
        "--memory-limit 0",
        "-t path",
        "-t =path",
        "-t a=x -t a=y",
        "-c x -f y",
    ] {
        let outcome = nilas(&arguments.split(' ').collect::<Vec<_>>(), b"");
        assert!(outcome.code == Some(2) && outcome.err.starts_with("error: "), "{arguments}: {outcome:?}");
    }
}

#[test]
fn a_named_table_is_queried_and_each_statement_timed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a=b.parquet");
    let batch = RecordBatch::try_from_iter([("N", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef)]).unwrap();
    let mut writer = ArrowWriter::try_new(File::create(&path).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();

    let (table, sql) = (format!("T={}", path.display()), "SELECT sum(n) FROM t;\n".repeat(2));
    let outcome = nilas(&["--threads", "2", "--format", "csv", "--timer", "-t", &table, "-c", &sql], b"");
    assert_eq!((outcome.code, &*outcome.out), (Some(0), "sum(n)\n3\nsum(n)\n3\n"), "{outcome:?}");
    let decimals = |line: &str| Some(line.strip_prefix("time: ")?.strip_suffix(" ms")?.split_once('.')?.1.len());
    assert_eq!(outcome.err.lines().map(decimals).collect::<Vec<_>>(), [Some(3); 2]);
}

#[test]
fn threads_and_the_memory_limit_reach_the_engine() {
    let sql = "SHOW datafusion.execution.target_partitions; CREATE TABLE t AS FROM range(1000000)";
    let outcome = nilas(&["--format", "csv", "--threads", "3", "--memory-limit", "1.5M", "-c", sql], b"");
    assert!(outcome.out.ends_with(",3\n") && outcome.err.contains("memory limit"), "{outcome:?}");
    assert_eq!(outcome.code, Some(1));
}

#[test]
fn a_query_that_fails_midway_exits_with_one_and_leaves_json_open() {
    let outcome =
        nilas(&["--threads", "1", "--format", "json", "-c", "SELECT 1 / (50000 - value) FROM range(60000)"], b"");
    assert_eq!((outcome.code, &*outcome.err), (Some(1), "error: division by zero\n"));
    assert!(outcome.out.starts_with("[\n{") && outcome.out.ends_with('}'));
}

#[test]
fn every_format_streams_and_a_closed_pipe_ends_quietly() {
    for format in ["table", "csv", "json", "jsonl", "markdown"] {
        let mut command = Command::new(BINARY);
        command.args(["--format", format, "-c", "FROM range(9000000000000000000)"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 1000]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{format}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = Command::new(BINARY).args(["-c", "SELECT 1"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("error: cannot write the output: No space left"));
}

#[test]
fn a_signal_leaves_no_temporary_files() {
    for signal in ["-INT", "-TERM"] {
        let folder = tempfile::tempdir().unwrap();
        let sql =
            "SELECT max(a.value - b.value) FROM range(200000) a JOIN range(200000) b ON a.value % 2 = b.value % 2";
        let mut command = std::process::Command::new(crate::BINARY);
        command.args(["--memory-limit", "1M", "-c", sql]).env("TMPDIR", folder.path());
        let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
        while std::fs::read_dir(folder.path()).unwrap().next().is_none() {
            assert!(child.try_wait().unwrap().is_none(), "it ended without spilling");
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        let kill = format!("kill {signal} {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_bad_property_is_bad_usage_and_is_not_repeated() {
    for [flag, value] in [["--catalog", "token=hush"], ["--storage", "hush"], ["-t", "https://127.0.0.1/a?sig=hush"]] {
        let outcome = nilas(&[flag, value, "-c", "SELECT 1"], b"");
        assert_eq!(outcome.code, Some(2), "{outcome:?}");
        assert!(outcome.err.contains("expected") && !outcome.err.contains("hush"), "{outcome:?}");
    }
}

#[test]
fn a_stray_url_is_quoted_without_its_password() {
    let outcome = nilas(&["-c", "SELECT 1", "https://user:hush@127.0.0.1/t.parquet"], b"");
    assert_eq!(outcome.code, Some(2));
    assert!(outcome.err.contains("127.0.0.1/t.parquet") && !outcome.err.contains("hush"), "{}", outcome.err);
}
