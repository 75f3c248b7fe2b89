//! Drives the real binary.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs, unreachable_pub)]

mod formats;
mod inspect;
mod output;
mod scripts;
mod shell;

use std::io::Write;
use std::process::{Command, Stdio};

const BINARY: &str = env!("CARGO_BIN_EXE_nilas");

#[derive(Debug)]
struct Outcome {
    code: Option<i32>,
    out: String,
    err: String,
}

fn nilas(arguments: &[&str], input: &[u8]) -> Outcome {
    let mut command = Command::new(BINARY);
    command.args(arguments).env("RUST_BACKTRACE", "1");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

/// The output of statements that succeed in silence.
#[track_caller]
fn print(format: &str, sql: &str) -> String {
    let outcome = nilas(&["--format", format, "-c", sql], b"");
    assert_eq!((outcome.code, outcome.err.as_str()), (Some(0), ""), "{sql}");
    outcome.out
}
