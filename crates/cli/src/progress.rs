//! The progress bar. It is drawn on a terminal only, and only once a statement has taken a while.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep_until};

/// A statement that ends sooner shows no bar, which would only flicker.
const DELAY: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

pub(crate) struct Progress {
    start: Instant,
    /// When to draw next, if ever.
    due: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub(crate) fn new(on_terminal: bool) -> Self {
        let start = Instant::now();
        Self { start, due: on_terminal.then_some(start + DELAY), bar: None }
    }

    /// Waits until it is time to draw, which off a terminal is never.
    pub(crate) async fn due(&self) {
        match self.due {
            Some(due) => sleep_until(due).await,
            None => std::future::pending().await,
        }
    }

    /// Takes the bar off the screen, if rows are about to be written to it.
    pub(crate) fn make_way(&mut self) {
        if self.due.is_some() && io::stdout().is_terminal() {
            self.clear();
            self.due = Some(Instant::now() + DELAY);
        }
    }

    pub(crate) fn draw(&mut self, scanned: Option<f64>) {
        let template = if scanned.is_some() { "{bar:40} {percent:>3}% {msg}" } else { "{spinner} {msg}" };
        let bar = self.bar.get_or_insert_with(|| ProgressBar::new(STEPS));
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.set_position((scanned.unwrap_or(0.0) * STEPS as f64) as u64);
        bar.set_message(format!("{:.1} s", self.start.elapsed().as_secs_f64()));
        bar.tick();
        self.due = Some(Instant::now() + REDRAW);
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
