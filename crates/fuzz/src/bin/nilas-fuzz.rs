//! The targets under libFuzzer, which supplies `main`. `scripts/fuzz` builds and runs it.

#![no_main]

use std::path::Path;
use std::process::{abort, exit};
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic};

use nilas_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("NILAS_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("there is no target '{name}'; there are {}", TARGETS.map(|target| target.name).join(", "));
        exit(2)
    })
});

/// The latest panic in a dependency.
static FOREIGN_PANIC: Mutex<String> = Mutex::new(String::new());

fn start() {
    if let Some(corpus) = env::var_os("NILAS_FUZZ_CORPUS") {
        for (index, seed) in (TARGET.seeds)().iter().enumerate() {
            if let Err(error) = fs::write(Path::new(&corpus).join(format!("seed-{index}")), seed) {
                eprintln!("cannot write a seed to {}: {error}", corpus.display());
                exit(2);
            }
        }
    }
    // A panic in our code is a fault even if it is caught. One in a dependency is a fault only if it is not.
    let report_and_abort = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if info.location().is_some_and(|location| location.file().starts_with("crates/")) {
            report_and_abort(info);
        } else if let Ok(mut latest) = FOREIGN_PANIC.lock() {
            *latest = info.to_string();
        }
    }));
}

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    if panic::catch_unwind(|| (TARGET.run)(input)).is_err() {
        FOREIGN_PANIC.lock().iter().for_each(|latest| eprintln!("{latest}"));
        abort();
    }
});
