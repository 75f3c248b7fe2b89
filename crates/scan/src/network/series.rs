//! Asks for files that will be read whole, one after another, so that several are under way at any time.

use std::collections::VecDeque;

use nilas_store::is_remote;

use crate::{Context, Expected, Source, Switch};

/// At 30 ms for a request, this brings 2,000 files a second.
const MAX_FILES: usize = 64;

/// A series of files, of which the next few are asked for.
#[derive(Default)]
pub struct Series {
    /// The path and size of each; `None` for one that needs no request.
    waiting: VecDeque<Option<(String, u64)>>,
    asked: VecDeque<(Expected, u64)>,
}

impl Series {
    /// Asks for the first files. Each is given by its path and its size, or as `None` if it will not be read.
    pub fn new(files: impl Iterator<Item = Option<(String, u64)>>, context: &Context) -> Self {
        let mut series = Self::default();
        if context.on(Switch::ReadAhead) {
            series.waiting = files.map(|file| file.filter(|(path, _)| is_remote(path))).collect();
            series.ask(context);
        }
        series
    }

    /// The request for the next file, to be held while that is opened.
    pub fn next(&mut self, context: &Context) -> Expected {
        let (next, _) = self.asked.pop_front().unwrap_or_default();
        self.ask(context);
        next
    }

    fn ask(&mut self, context: &Context) {
        let mut bytes = self.asked.iter().fold(0u64, |sum, (_, size)| sum.saturating_add(*size));
        // Half of the budget is left for columns.
        while (self.asked.is_empty() || self.asked.len() < MAX_FILES && bytes < context.ahead_budget() as u64 / 2)
            && let Some(file) = self.waiting.pop_front()
        {
            let (expected, size) =
                file.map(|(path, size)| (Source::expect_whole(&path, context), size)).unwrap_or_default();
            self.asked.push_back((expected, size));
            bytes = bytes.saturating_add(size);
        }
    }
}
