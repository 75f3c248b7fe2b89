//! The nilas command line.
//!
//! The exit code is 0 on success, 1 if a statement, a table or the output failed, and 2 on bad usage.

mod arguments;
mod complete;
mod failure;
mod inspect;
mod network;
mod output;
mod progress;
mod run;
mod script;
mod serve;
mod setup;
mod shell;
mod signals;
mod worker;

use std::io::{self, IsTerminal, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use crate::arguments::{Arguments, Subcommand};
use crate::failure::Failure;
use crate::run::{OutputFile, Runner};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments = Arguments::read();
    // A panic is reported once, as the error of its statement. Its place shows only to those who ask for backtraces.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        panic::set_hook(Box::new(|_| {}));
    }
    let result = panic::catch_unwind(AssertUnwindSafe(|| run(&arguments)));
    match result.unwrap_or_else(|payload| Err(Failure::from_panic(&*payload))) {
        // The reader has all that it wants.
        Ok(()) | Err(Failure::PipeClosed) => ExitCode::SUCCESS,
        Err(failure) => {
            report(format_args!("error: {failure}"));
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<(), Failure> {
    if let Some(subcommand) = &arguments.subcommand {
        return match subcommand {
            Subcommand::Serve(serve) => serve.run(),
            Subcommand::Inspect(inspect) => inspect.run(),
            Subcommand::Worker(worker) => worker.run(),
        };
    }
    arguments.setup.with_session(arguments.workers.added_to(arguments.setup.options())?, |session, runtime| {
        let mut runner = Runner::new(session, runtime.handle().clone(), arguments.format, arguments.timer)?;
        runner.may_spill = arguments.setup.machine.memory_limit.is_some();
        runner.output =
            arguments.output.clone().map(|path| OutputFile { path, options: arguments.output_options.clone() });
        match (&arguments.command, &arguments.file) {
            (Some(command), _) => script::run_command(&runner, command),
            (None, Some(file)) => script::run_file(&runner, file),
            (None, None) if io::stdin().is_terminal() => shell::run(&runner),
            (None, None) => script::run_standard_input(&runner),
        }
    })
}

/// Writes a line to standard error. If that fails too, there is no one left to tell.
fn report(line: std::fmt::Arguments) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
