//! The work that a scan's threads share: the table, its groups of files, files, and row groups.
//!
//! The finest work goes first, so that no manifest is read, and no file opened, before a thread
//! would otherwise be idle. A thread waits only for another that is expanding work right now.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use super::Scan;
use super::ahead::Ahead;
use super::file::OpenFile;
use crate::{FileGroup, FileTask};

pub(super) enum Work {
    RowGroup(Arc<OpenFile>, usize),
    File(Box<dyn FileTask>),
    Group(Box<dyn FileGroup>),
    Table,
}

impl Work {
    pub(super) fn level(&self) -> usize {
        match self {
            Self::RowGroup(..) => 0,
            Self::File(_) => 1,
            Self::Group(_) => 2,
            Self::Table => 3,
        }
    }
}

#[derive(Default)]
struct State {
    /// Work by level, each with its share of the whole scan.
    levels: [VecDeque<(Work, f64)>; 4],
    expanding: usize,
    done: f64,
    stopped: bool,
}

pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    ahead: OnceLock<Arc<Ahead>>,
}

/// The right to turn one piece of work into finer ones. Dropping it hands them in.
pub(super) struct Claim<'a> {
    queue: &'a Queue,
    pub(super) share: f64,
    pub(super) parts: Vec<Work>,
}

impl Queue {
    pub(super) fn new() -> Self {
        let queue = Self::empty();
        queue.extend([(Work::Table, 1.0)]);
        queue
    }

    pub(super) fn empty() -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), ahead: OnceLock::new() }
    }

    /// Adds work, each with its share, before any thread asks for it.
    pub(super) fn extend(&self, work: impl IntoIterator<Item = (Work, f64)>) {
        let mut state = self.state.lock();
        work.into_iter().for_each(|(work, share)| state.levels[work.level()].push_back((work, share)));
    }

    /// The next piece of work, or `None` once no more can come.
    pub(super) fn next(&self) -> Option<(Work, Claim<'_>)> {
        let mut state = self.state.lock();
        while !state.stopped {
            if let Some((work, share)) = state.levels.iter_mut().find_map(VecDeque::pop_front) {
                state.expanding += 1;
                return Some((work, Claim { queue: self, share, parts: Vec::new() }));
            }
            if state.expanding == 0 {
                break;
            }
            self.changed.wait(&mut state);
        }
        None
    }

    /// The same work, prepared ahead. All of it moves there when this is first called.
    pub(super) fn ahead(&self, scan: &Scan) -> &Arc<Ahead> {
        let work = || std::mem::take(&mut self.state.lock().levels).into_iter().flatten();
        self.ahead.get_or_init(|| Arc::new(Ahead::new(scan, work())))
    }

    /// Hands out no more work, because the scan has failed or has returned enough.
    pub(super) fn stop(&self) {
        self.ahead.get().inspect(|ahead| ahead.stop());
        self.state.lock().stopped = true;
        self.changed.notify_all();
    }

    pub(super) fn finished(&self, share: f64) {
        self.state.lock().done += share;
    }

    pub(super) fn progress(&self) -> f64 {
        self.state.lock().done.min(1.0)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut state = self.queue.state.lock();
        if self.parts.is_empty() {
            state.done += self.share;
        }
        let share = self.share / self.parts.len().max(1) as f64;
        for part in self.parts.drain(..) {
            state.levels[part.level()].push_back((part, share));
        }
        state.expanding -= 1;
        self.queue.changed.notify_all();
    }
}
