//! Fetches ranges of a remote file before they are read, in few requests that run at once.
//!
//! Ranges that fit the budget are fetched whole. Otherwise each is followed as it is read: the next pieces are
//! fetched, and those behind are dropped. Either way a read gives the same bytes as one that nothing prepared.

use std::ops::Range;
use std::sync::Arc;

use futures::FutureExt;
use nilas_store::Fetched;
use parking_lot::Mutex;

use super::file::{Fetch, outside};
use super::{Lease, RemoteFile};
use crate::{Context, Counter};

/// A connection carries this much in a fraction of the time that a request waits for its first byte.
const MAX_GAP_BYTES: u64 = 128 << 10;

/// Stores give each connection under 100 MB a second, so a long range comes faster in parts.
const MAX_PIECE_BYTES: u64 = 8 << 20;

/// A range that is followed begins with a piece this small, in case `LIMIT` needs no more. The next ones double.
const FIRST_PIECE_BYTES: u64 = 256 << 10;

/// The pieces of a followed range that are under way past the one being read.
const PIECES_AHEAD: usize = 2;

/// Ranges of a file that will be read, each from its start. Their bytes are kept until this is dropped.
///
/// Nothing is fetched until it is started. That of a local file, like the default, is empty.
#[derive(Default)]
#[must_use = "dropping it cancels the requests"]
pub struct Prefetch(Vec<Wish>);

struct Wish {
    file: Arc<RemoteFile>,
    /// In order, and none empty.
    ranges: Vec<Range<u64>>,
    started: Option<Arc<Pieces>>,
}

pub(super) struct Pieces {
    /// In order, and apart.
    all: Vec<Piece>,
    /// The lease of all the pieces, if they were fetched at once.
    whole: Option<Lease>,
}

struct Piece {
    range: Range<u64>,
    /// Whether it goes on with the range of the piece before it.
    continues: bool,
    state: Mutex<Option<(Fetch, Option<Lease>)>>,
}

impl Prefetch {
    pub(crate) fn new(file: &Arc<RemoteFile>, first: &Fetched, ranges: impl Iterator<Item = Range<u64>>) -> Self {
        let inside = ranges.filter(|range| range.end <= first.version.size);
        let mut ranges: Vec<_> = inside.map(|range| outside(range, first)).filter(|range| !range.is_empty()).collect();
        let mut wishes = Vec::new();
        for pieces in file.held().into_iter().filter(|pieces| pieces.whole.is_some()) {
            let lacking: Vec<_> = ranges.iter().flat_map(|range| pieces.lacking(range)).collect();
            if std::mem::replace(&mut ranges, lacking) != ranges {
                wishes.push(Wish { file: file.clone(), ranges: Vec::new(), started: Some(pieces) });
            }
        }
        let mut all = Self(wishes);
        all.add(Self::of_ranges(file, ranges));
        all
    }

    /// The same for a file that may not have answered yet, and may not hold the `ranges`.
    pub(crate) fn of_ranges(file: &Arc<RemoteFile>, mut ranges: Vec<Range<u64>>) -> Self {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        Self(Vec::from_iter((!ranges.is_empty()).then(|| Wish { file: file.clone(), ranges, started: None })))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Begins to fetch: everything if there is room, and otherwise as the ranges are read.
    pub fn started(mut self, context: &Context) -> Self {
        if !self.start_whole(context) {
            self.follow(context);
        }
        self
    }

    /// Fetches everything if there is room for it, and says whether all is now started.
    pub(crate) fn start_whole(&mut self, context: &Context) -> bool {
        self.0.iter_mut().filter(|wish| wish.started.is_none()).all(|wish| {
            let all = cut(&wish.ranges, MAX_PIECE_BYTES, MAX_PIECE_BYTES);
            let whole = context.lease(all.iter().map(Piece::len).sum());
            whole.map(|whole| wish.start(Pieces { all, whole: Some(whole) }, context)).is_some()
        })
    }

    /// Fetches the start of each range, and the rest as it is read.
    pub(crate) fn follow(&mut self, context: &Context) {
        for wish in self.0.iter_mut().filter(|wish| wish.started.is_none()) {
            // Each range holds the piece that is being read, the one before it, and those ahead.
            let share = (context.ahead_budget() / (wish.ranges.len() * (PIECES_AHEAD + 2))) as u64;
            let all = cut(&wish.ranges, FIRST_PIECE_BYTES, share.clamp(FIRST_PIECE_BYTES, MAX_PIECE_BYTES));
            wish.start(Pieces { all, whole: None }, context);
        }
    }

    /// Whether every byte has arrived, so that reading them cannot wait.
    pub(crate) fn has_arrived(&self) -> bool {
        let has_arrived = |piece: &Piece| {
            piece
                .state
                .lock()
                .as_ref()
                .is_some_and(|(fetch, _)| fetch.peek().is_some() || fetch.clone().now_or_never().is_some())
        };
        self.0.iter().all(|wish| wish.started.as_ref().is_some_and(|pieces| pieces.all.iter().all(has_arrived)))
    }
}

impl Wish {
    fn start(&mut self, pieces: Pieces, context: &Context) {
        for piece in pieces.all.iter().filter(|piece| pieces.whole.is_some() || !piece.continues) {
            pieces.begin(piece, &self.file, Context::urgent_lease, context);
        }
        let mut prefetched = self.file.prefetched.lock();
        prefetched.retain(|pieces| pieces.strong_count() != 0);
        prefetched.push(Arc::downgrade(self.started.insert(Arc::new(pieces))));
    }
}

impl Pieces {
    /// The parts of `range` that none of its pieces holds.
    fn lacking(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        let from = &self.all[self.all.partition_point(|piece| piece.range.end <= range.start)..];
        let (mut parts, mut start) = (Vec::new(), range.start);
        for piece in from.iter().take_while(|piece| piece.range.start < range.end) {
            parts.push(start..piece.range.start);
            start = piece.range.end;
        }
        parts.push(start..range.end);
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// The request that brings the byte at `offset`, and the offset at which its bytes end.
    pub(super) fn reach(&self, offset: u64, file: &RemoteFile, context: &Context) -> Option<(Fetch, u64)> {
        let at = self.all.partition_point(|piece| piece.range.end <= offset);
        let piece = self.all.get(at).filter(|piece| piece.range.start <= offset)?;
        let is_followed = self.whole.is_none();
        if is_followed && piece.continues && self.all[at - 1].continues {
            *self.all[at - 2].state.lock() = None;
        }
        let fetch = self.begin(piece, file, Context::urgent_lease, context)?;
        // A reader that never leaves the first piece needs no second.
        if is_followed && piece.continues {
            for next in self.all[at + 1..].iter().take_while(|next| next.continues).take(PIECES_AHEAD) {
                self.begin(next, file, Context::lease, context);
            }
        }
        Some((fetch, piece.range.end))
    }

    /// The piece's request, made now if there is none and there is room.
    fn begin(
        &self,
        piece: &Piece,
        file: &RemoteFile,
        lease: fn(&Context, u64) -> Option<Lease>,
        context: &Context,
    ) -> Option<Fetch> {
        let mut state = piece.state.lock();
        if state.is_none() {
            let lease = if self.whole.is_some() { None } else { Some(lease(context, piece.len())?) };
            context.count(Counter::RangesReadAhead, 1);
            *state = Some((file.fetch(piece.range.clone(), context), lease));
        }
        state.as_ref().map(|(fetch, _)| fetch.clone())
    }
}

impl Piece {
    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }
}

/// Pieces that cover sorted `ranges`. Neighbours share a piece of up to `first` bytes, and a longer range is cut into
/// pieces that double from `first` to `most`.
fn cut(ranges: &[Range<u64>], first: u64, most: u64) -> Vec<Piece> {
    let mut pieces = Vec::<Piece>::new();
    for range in ranges {
        let mut start = pieces.last().map_or(range.start, |last| last.range.end.max(range.start));
        if let Some(last) = pieces.last_mut().filter(|last| !last.continues && start < range.end)
            && start - last.range.end <= MAX_GAP_BYTES
            && range.end - last.range.start <= first
        {
            last.range.end = range.end;
            continue;
        }
        let (mut len, mut continues) = (first, false);
        while start < range.end {
            let end = range.end.min(start.saturating_add(len));
            pieces.push(Piece { range: start..end, continues, state: Mutex::default() });
            (start, len, continues) = (end, most.min(len * 2), true);
        }
    }
    pieces
}
