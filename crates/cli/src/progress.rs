//! The progress bar. It is drawn on a terminal only, and only once a statement has taken a while.
//!
//! One thread draws it while another prints the statement's rows, so both go through a [`Screen`].

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// A statement that ends sooner shows no bar, which would only flicker.
const DELAY: Duration = Duration::from_millis(500);
pub(crate) const REDRAW: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

/// One statement's right to write to standard output and standard error.
pub(crate) struct Screen {
    start: Instant,
    state: Mutex<State>,
}

struct State {
    /// From when to draw, if ever.
    due: Option<Instant>,
    bar: Option<ProgressBar>,
    closed: bool,
}

impl Screen {
    pub(crate) fn new(on_terminal: bool) -> Self {
        let start = Instant::now();
        Self { start, state: Mutex::new(State { due: on_terminal.then_some(start + DELAY), bar: None, closed: false }) }
    }

    /// Lets `write` use standard output, unless the screen is closed.
    pub(crate) fn print<T>(&self, write: impl FnOnce() -> T) -> Option<T> {
        let mut state = self.state();
        if state.due.is_some() && io::stdout().is_terminal() {
            state.clear();
            state.due = Some(Instant::now() + DELAY);
        }
        (!state.closed).then(write)
    }

    /// Lets `write` use standard error, unless the screen is closed.
    pub(crate) fn report(&self, write: impl FnOnce()) {
        let mut state = self.state();
        state.clear();
        if !state.closed {
            write();
        }
    }

    /// Draws the bar, if it is time to.
    pub(crate) fn draw(&self, scanned: Option<f64>) {
        let mut state = self.state();
        if state.due.is_none_or(|due| Instant::now() < due) {
            return;
        }
        let template = if scanned.is_some() { "{bar:40} {percent:>3}% {msg}" } else { "{spinner} {msg}" };
        let bar = state.bar.get_or_insert_with(|| ProgressBar::new(STEPS));
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.set_position((scanned.unwrap_or(0.0) * STEPS as f64) as u64);
        bar.set_message(format!("{:.1} s", self.start.elapsed().as_secs_f64()));
        bar.tick();
    }

    /// Takes the bar away, and lets the statement write no more.
    pub(crate) fn close(&self) {
        let mut state = self.state();
        state.clear();
        state.closed = true;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}
