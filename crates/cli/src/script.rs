//! Runs the statements of `-c`, a file or standard input, in order, up to the first that fails.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::Path;

use crate::failure::Failure;
use crate::run::Runner;

pub(crate) fn run_command(runner: &Runner, command: &OsStr) -> Result<(), Failure> {
    run(runner, command.as_encoded_bytes(), "-c")
}

pub(crate) fn run_file(runner: &Runner, path: &Path) -> Result<(), Failure> {
    if path == Path::new("-") {
        return run_standard_input(runner);
    }
    let name = format!("'{}'", path.display());
    let script = std::fs::read(path).map_err(|error| Failure::message(format_args!("cannot read {name}: {error}")))?;
    run(runner, &script, &name)
}

pub(crate) fn run_standard_input(runner: &Runner) -> Result<(), Failure> {
    let mut script = Vec::new();
    let read = io::stdin().read_to_end(&mut script);
    read.map_err(|error| Failure::message(format_args!("cannot read standard input: {error}")))?;
    run(runner, &script, "standard input")
}

fn run(runner: &Runner, bytes: &[u8], source: &str) -> Result<(), Failure> {
    let script = std::str::from_utf8(bytes).map_err(|error| {
        let (at, line) = (error.valid_up_to(), line_of(bytes, error.valid_up_to()));
        Failure::message(format_args!("{source} is not valid UTF-8: byte 0x{:02x} on line {line}", bytes[at]))
    })?;
    let mut statements = nilas::split(script.strip_prefix('\u{feff}').unwrap_or(script)).peekable();
    if runner.output.is_some() && statements.peek().is_none() {
        return Err(Failure::message(format_args!("{source} holds no statement for --output to write")));
    }
    while let Some(statement) = statements.next() {
        let file = runner.output.as_ref().filter(|_| statements.peek().is_none());
        // Positions in a syntax error count from the statement's start, so a later statement says where that is.
        runner.run(statement, file).map_err(|failure| {
            match line_of(bytes, statement.as_ptr().addr() - bytes.as_ptr().addr()) {
                1 => failure,
                line => failure.at(format_args!("in the statement on line {line} of {source}")),
            }
        })?;
    }
    Ok(())
}

fn line_of(bytes: &[u8], offset: usize) -> usize {
    1 + bytes[..offset].iter().filter(|byte| **byte == b'\n').count()
}
