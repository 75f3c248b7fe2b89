//! `--output` and `COPY` from the command line, with signals and a disk that fills.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{BINARY, nilas, print};

fn is_untouched(path: &Path) -> bool {
    fs::read_dir(path.parent().unwrap()).unwrap().count() == 1 && fs::read(path).unwrap() == b"old"
}

#[test]
fn a_file_holds_exactly_what_the_format_prints() {
    let query = "SELECT value, value / 3.0::DOUBLE AS f, -0.05::DECIMAL(5, 2) AS d, 'a,\"' || value AS s, '' AS e, NULL AS n,
        [value, NULL] AS l, {'k': X'00ff'} AS o, TIMESTAMP '2024-02-29 01:02:03.25' AS t, INTERVAL '1 day' AS i FROM range(9000)";
    let folder = tempfile::tempdir().unwrap();
    for format in ["csv", "json", "jsonl"] {
        let path = folder.path().join(format!("out.{format}"));
        let outcome = nilas(&["--output", path.to_str().unwrap(), "-c", query], b"");
        assert_eq!((outcome.code, &*outcome.out, &*outcome.err), (Some(0), "", ""));
        assert!(fs::read_to_string(&path).unwrap() == print(format, query), "{format}");
    }
}

#[test]
fn only_the_last_statement_goes_to_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("o'ut.txt");
    let flags = ["-o", path.to_str().unwrap(), "--format", "jsonl", "--output-option", "format=csv"];
    let flags = [&flags[..], &["--output-option", "spreadsheet", "--output-option", "delimiter=;"]].concat();
    let outcome = nilas(&flags, b"CREATE VIEW v AS SELECT '=1' AS a, 2 AS b; FROM v;\nFROM v; -- the end");
    assert_eq!((outcome.code, &*outcome.out), (Some(0), "{\"a\":\"=1\",\"b\":2}\n"), "{outcome:?}");
    assert_eq!(fs::read_to_string(&path).unwrap(), "\u{feff}\"a\";\"b\"\r\n\"'=1\";2\r\n");

    fs::write(&path, "old").unwrap();
    for (script, words) in [("SET timezone = 'UTC'", "only the rows of a query"), ("-- nothing", "no statement")] {
        let outcome = nilas(&flags, script.as_bytes());
        assert!(outcome.code == Some(1) && outcome.err.contains(words) && is_untouched(&path), "{outcome:?}");
    }
    assert_eq!(nilas(&["--output-option", "header"], b"").code, Some(2));
}

#[test]
fn a_signal_leaves_the_old_file_and_nothing_else() {
    const ENDLESS: &str = "FROM range(9000000000000000000)";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.parquet");
    fs::write(&path, "old").unwrap();
    let (name, copy) = (path.to_str().unwrap(), format!("copy ({ENDLESS}) TO '{}'", path.display()));
    for (signal, flags, last) in [("-INT", &[][..], copy.as_str()), ("-TERM", &["-o", name], ENDLESS)] {
        let mut command = Command::new(BINARY);
        command.args(flags).args(["--format", "jsonl", "-c", &format!("SELECT 1; {last}")]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        while is_untouched(&path) {
            assert!(child.try_wait().unwrap().is_none(), "it ended without writing");
            std::thread::sleep(Duration::from_millis(20));
        }
        assert!(Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert!(is_untouched(&path), "{signal}");
    }
}

/// A limit on the size of files fails a write as a full disk does.
#[test]
fn a_write_that_fails_leaves_the_old_file_and_nothing_else() {
    for name in [
        "out.parquet",
        "out.csv",
        "out.jsonl.zst",
        #[cfg(feature = "vortex")]
        "out.vortex",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        fs::write(&path, "old").unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", r#"trap '' XFSZ; ulimit -f 16; exec "$@""#, "sh", BINARY, "-o", path.to_str().unwrap()]);
        let output = command.args(["-c", "SELECT random() AS r FROM range(20000)"]).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains(name) && error.contains("too large"), "{error}");
        assert!(is_untouched(&path), "{name}");
    }
}
