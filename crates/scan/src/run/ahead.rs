//! Prepares the work of a remote table's scan ahead of its scanners, many pieces at once, and in the table's order.
//!
//! Scouts are threads that mostly wait. Each takes one piece of work a level down: a manifest to its files, a file to
//! its row groups, and a row group through its proofs. Then its columns are fetched, as far as the budget goes.
//! Each level holds at most a window of pieces. Where the query may end early, the window starts small, and grows
//! with each piece that is used up.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::Scan;
use super::queue::Work;
use super::row_group::RowGroupScan;
use crate::{Error, Result};

/// At 30 ms for a request, this opens 2,000 files a second.
const MAX_WINDOW: usize = 64;

/// A top-k sort learns its filter from the first rows, and what is fetched before then may be wasted.
const FILTERED_WINDOW: usize = 16;

/// The memory that one place in the window takes: a small file at each of the levels that hold open files.
const PLACE_BYTES: usize = 3 * (256 << 10);

/// What a scanner can take up.
pub(super) enum Ready {
    RowGroup(Box<RowGroupScan>),
    /// So many rows without columns.
    Counted(u64),
}

/// What a piece of work turns into. With no parts, it is done.
pub(super) enum Expanded {
    Parts(Vec<Work>),
    Ready(Ready),
}

/// A piece on its way down, and its share of the scan. An error keeps its place, so a `LIMIT` may end before it.
type Piece = (Result<Expanded>, f64);

#[derive(Default)]
struct Level {
    waiting: VecDeque<(Result<Work>, f64)>,
    /// The bytes that each piece with a scout reads, and its outcome once there is one.
    scouted: VecDeque<(u64, Option<Piece>)>,
    /// How many pieces have left `scouted`.
    passed: usize,
}

#[derive(Default)]
struct State {
    ready: VecDeque<(Result<Ready>, f64)>,
    /// By [`Work::level`].
    levels: [Level; 4],
    window: usize,
    stopped: bool,
}

pub(super) struct Ahead {
    state: Mutex<State>,
    changed: Condvar,
}

impl Ahead {
    pub(super) fn new(scan: &Scan, work: impl Iterator<Item = (Work, f64)>) -> Self {
        let window = match &scan.request {
            request if request.limit.is_some() => 1,
            request if request.runtime.is_some() => FILTERED_WINDOW,
            _ => MAX_WINDOW,
        };
        let mut state = State { window, ..State::default() };
        work.for_each(|(work, share)| state.levels[work.level()].waiting.push_back((Ok(work), share)));
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits for the next piece that is ready. `None` once no more can come.
    pub(super) fn next(self: &Arc<Self>, scan: &Arc<Scan>) -> Result<Option<(Ready, f64)>> {
        let mut state = self.state.lock();
        while !state.stopped {
            if let Some((ready, share)) = state.ready.pop_front() {
                let mut ready = ready?;
                if let Ready::RowGroup(group) = &mut ready {
                    group.fetch(scan);
                }
                state.window += 1;
                self.advance(&mut state, scan);
                return Ok(Some((ready, share)));
            }
            self.advance(&mut state, scan);
            if state.levels.iter().all(|level| level.scouted.is_empty()) {
                break;
            }
            self.changed.wait(&mut state);
        }
        Ok(None)
    }

    /// Drops all the work, and so cancels its requests.
    pub(super) fn stop(&self) {
        let _dropped = std::mem::replace(&mut *self.state.lock(), State { stopped: true, ..State::default() });
        self.changed.notify_all();
    }

    /// Fetches the columns that there is room for, and sends out the scouts that the window allows.
    fn advance(self: &Arc<Self>, state: &mut State, scan: &Arc<Scan>) {
        for (ready, _) in &mut state.ready {
            if let Ok(Ready::RowGroup(group)) = ready
                && !group.fetch_early(scan)
            {
                break;
            }
        }
        let budget = scan.context.ahead_budget();
        let (window, mut below) = (state.window.min(MAX_WINDOW).min(budget / PLACE_BYTES).max(1), state.ready.len());
        for (depth, level) in state.levels.iter_mut().enumerate() {
            let mut bytes = level.scouted.iter().fold(0u64, |sum, (bytes, _)| sum.saturating_add(*bytes));
            while below + level.scouted.len() < window
                && (bytes < budget as u64 || level.scouted.is_empty())
                && let Some((work, share)) = level.waiting.pop_front()
            {
                let cost = if let Ok(Work::Group(group)) = &work { group.bytes() } else { 0 };
                let (ahead, scan, number) = (self.clone(), scan.clone(), level.passed + level.scouted.len());
                level.scouted.push_back((cost, None));
                bytes = bytes.saturating_add(cost);
                nilas_store::spawn_blocking(move || ahead.hand_in(&scan, depth, number, (scout(&scan, work), share)))
                    .detach();
            }
            below = level.waiting.len();
        }
    }

    /// Passes down a scout's piece, and those behind it that were waiting for their turn.
    fn hand_in(self: &Arc<Self>, scan: &Arc<Scan>, depth: usize, number: usize, piece: Piece) {
        let state = &mut *self.state.lock();
        if state.stopped {
            return;
        }
        let level = &mut state.levels[depth];
        level.scouted[number - level.passed].1 = Some(piece);
        while let Some((_, Some((outcome, share)))) =
            state.levels[depth].scouted.pop_front_if(|(_, piece)| piece.is_some())
        {
            state.levels[depth].passed += 1;
            match outcome {
                Ok(Expanded::Ready(ready)) => state.ready.push_back((Ok(ready), share)),
                Ok(Expanded::Parts(parts)) if parts.is_empty() => {
                    state.window += 1;
                    scan.queue.finished(share);
                }
                Ok(Expanded::Parts(parts)) => {
                    let share = share / parts.len() as f64;
                    parts.into_iter().for_each(|part| state.levels[part.level()].waiting.push_back((Ok(part), share)));
                }
                Err(error) if depth == 0 => state.ready.push_back((Err(error), share)),
                Err(error) => state.levels[depth - 1].waiting.push_back((Err(error), share)),
            }
        }
        self.advance(state, scan);
        if !state.ready.is_empty() || state.levels.iter().all(|level| level.scouted.is_empty()) {
            self.changed.notify_all();
        }
    }
}

fn scout(scan: &Scan, work: Result<Work>) -> Result<Expanded> {
    scan.context.network.check()?;
    // Scanners wait for every scout, so even a panic must come back.
    catch_unwind(AssertUnwindSafe(|| scan.expand(work?))).unwrap_or_else(|_| Err(Error::internal("a scan panicked")))
}
