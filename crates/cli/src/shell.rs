//! The interactive shell. A statement that fails, panics or is cancelled leaves it running.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use clap::ValueEnum;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use crate::complete::Assistant;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::report;
use crate::run::{Runner, print};

const HISTORY_ENTRIES: usize = 1000;

const HELP: &str = "\
A statement ends with a semicolon, and may take several lines.
Tab completes names, Ctrl-R searches the history, Ctrl-C cancels, Ctrl-D leaves.

.tables           list tables and views
.format FORMAT    print results as table, csv, json, jsonl or markdown
.timer on|off     print each statement's time
.help             show this text
.quit             leave
";

pub(crate) fn run(runner: &Runner) -> Result<(), Failure> {
    let terminal = |error| Failure::message(format_args!("cannot use the terminal: {error}"));
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES);
    let mut editor: Editor<Assistant, FileHistory> =
        config.and_then(|config| Editor::with_config(config.build())).map_err(terminal)?;
    editor.set_helper(Some(Assistant { runner }));
    let mut history = history_file();
    if let Some(file) = &history {
        // There is none before the first run.
        let _ = editor.load_history(file);
    }
    report(format_args!(
        "nilas {}. End a statement with a semicolon; .help lists commands.",
        env!("CARGO_PKG_VERSION")
    ));

    loop {
        let entry = match editor.readline("nilas> ") {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                report(format_args!("error: the input is not valid UTF-8"));
                continue;
            }
            Err(error) => return Err(terminal(error)),
        };
        let entry = entry.trim();
        if !may_hold_secret(entry)
            && editor.add_history_entry(entry).map_err(terminal)?
            && let Some(file) = &history
            && let Err(error) = editor.append_history(file)
        {
            report(format_args!("notice: cannot keep the history in '{}': {error}", file.display()));
            history = None;
        }
        if matches!(entry.trim_end_matches(';'), ".quit" | ".exit") {
            return Ok(());
        }
        let result = catch_unwind(AssertUnwindSafe(|| enter(runner, entry)));
        match result.unwrap_or_else(|payload| Err(Failure::from_panic(&*payload))) {
            Ok(()) => {}
            Err(Failure::PipeClosed) => return Err(Failure::PipeClosed),
            Err(failure) => report(format_args!("error: {failure}")),
        }
    }
}

/// Whether an entry has a URL with a password or a query, which is where signatures and tokens go.
fn may_hold_secret(entry: &str) -> bool {
    nilas_store::redact_within(entry) != entry
}

/// `NILAS_HISTORY`, or a file in the home folder. An empty `NILAS_HISTORY` keeps no history.
fn history_file() -> Option<PathBuf> {
    match std::env::var_os("NILAS_HISTORY") {
        Some(path) => Some(PathBuf::from(path)).filter(|path| !path.as_os_str().is_empty()),
        None => Some(std::env::home_dir()?.join(".nilas_history")),
    }
}

fn enter(runner: &Runner, entry: &str) -> Result<(), Failure> {
    if !entry.starts_with('.') {
        return nilas::split(entry).try_for_each(|statement| runner.run_cancellable(statement));
    }
    match entry.trim_end_matches(';').split_whitespace().collect::<Vec<_>>().as_slice() {
        [".help"] => print(HELP)?,
        [".tables"] => {
            let names: String = runner.table_names()?.into_iter().map(|name| name + "\n").collect();
            print(&output::printable_lines(&names))?;
        }
        [".format", name] if let Ok(format) = Format::from_str(name, true) => runner.format.set(format),
        [".timer", state @ ("on" | "off")] => runner.timer.set(*state == "on"),
        _ => return Err(Failure::message(format_args!("cannot understand '{entry}'; .help lists the commands"))),
    }
    Ok(())
}
