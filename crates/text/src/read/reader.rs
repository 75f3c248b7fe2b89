//! Reads a surveyed file: each piece is a row group, which is split into cells once for all its columns.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::SchemaRef;
use nilas_kernels::RowMask;
use nilas_scan::{ColumnReader, Context, Error, FileReader, Prefetch, Reservation, Result, Source};
use parking_lot::Mutex;

use super::format::{Columns, Member};
use super::input::Input;
use super::pieces::PIECE_BYTES;
use super::{csv, json};

/// Threads ask for pieces nearly in order. One that has fallen further behind makes a stream start again.
const MIN_RECENT_PIECES: usize = 4;
const RECENT_PIECES_PER_READER: usize = 2;

pub(super) struct TextFile(Arc<Open>);

struct Open {
    source: Arc<Source>,
    context: Arc<Context>,
    member: Arc<Member>,
    columns: Arc<Columns>,
    /// The pieces that column readers hold now.
    in_use: Mutex<Vec<(usize, Weak<Shared>)>>,
    stream: Mutex<Option<Stream>>,
}

type Shared = OnceLock<Result<(Cells, Reservation)>>;

enum Cells {
    Csv(csv::Cells),
    Json(json::Cells),
}

/// The text of a compressed or transcoded file, which can only be read from front to back.
struct Stream {
    input: Input,
    /// What has been read beyond the last piece, and its offset.
    ahead: Vec<u8>,
    offset: u64,
    /// The pieces just before `next`.
    recent: VecDeque<Vec<u8>>,
    next: usize,
}

pub(super) fn changed() -> Error {
    Error::damaged("it changed while the statement ran")
}

impl TextFile {
    pub(super) fn open(path: &str, member: Arc<Member>, columns: Arc<Columns>, context: &Arc<Context>) -> Result<Self> {
        let source = Arc::new(Source::open(path, context)?);
        if !source.may_be(&member.survey.identity) {
            return Err(changed().in_file(path));
        }
        let (in_use, stream) = Default::default();
        Ok(Self(Arc::new(Open { source, context: context.clone(), member, columns, in_use, stream })))
    }
}

impl FileReader for TextFile {
    fn schema(&self) -> &SchemaRef {
        &self.0.columns.schema
    }

    fn row_groups(&self) -> &[usize] {
        &self.0.member.survey.rows
    }

    fn column(&self, group: usize, column: usize) -> Result<Box<dyn ColumnReader>> {
        let mut in_use = self.0.in_use.lock();
        in_use.retain(|(_, piece)| piece.strong_count() != 0);
        let held = in_use.iter().filter(|(held, _)| *held == group).find_map(|(_, piece)| piece.upgrade());
        let piece = held.unwrap_or_else(|| {
            let piece = Arc::new(Shared::new());
            in_use.push((group, Arc::downgrade(&piece)));
            piece
        });
        Ok(Box::new(Column { file: self.0.clone(), group, column, piece }))
    }

    fn prefetch(&self, group: usize, columns: &[usize]) -> Prefetch {
        let Open { source, member, context, .. } = &*self.0;
        let is_wanted = member.survey.is_direct && !columns.is_empty();
        source.prefetch(is_wanted.then(|| member.survey.extents[group].range.clone()), context)
    }

    fn stored_bytes(&self, group: usize, _column: usize) -> u64 {
        let range = &self.0.member.survey.extents[group].range;
        (range.end - range.start) / self.0.columns.kinds.len() as u64
    }
}

impl Open {
    fn split(&self, group: usize) -> Result<(Cells, Reservation)> {
        let survey = &self.member.survey;
        let (extent, rows) = (&survey.extents[group], survey.rows[group]);
        let bytes = match survey.is_direct {
            true => self.source.read(extent.range.clone(), &self.context)?,
            false => self.streamed(group)?,
        };
        let text = String::from_utf8(bytes).map_err(|_| changed())?;
        let len = text.len();
        let (cells, index_bytes) = match &survey.sheet {
            Some(sheet) => sheet.split(text, extent.line, rows).map(|(cells, len)| (Cells::Csv(cells), len))?,
            None => json::split(text, &survey.columns, rows).map(|(cells, len)| (Cells::Json(cells), len))?,
        };
        Ok((cells, self.context.memory.reserve(len + index_bytes, "a piece of a text file")?))
    }

    fn streamed(&self, group: usize) -> Result<Vec<u8>> {
        let kept = MIN_RECENT_PIECES.max(RECENT_PIECES_PER_READER * self.in_use.lock().len());
        let (survey, mut slot) = (&self.member.survey, self.stream.lock());
        // The stream is put back only on success, since an error leaves it at no known place.
        let mut stream = match slot.take().filter(|stream| group + stream.recent.len() >= stream.next) {
            Some(stream) => stream,
            None => {
                let input = Input::open(&self.source, &self.context)?.decoded(survey.encoding, Vec::new());
                Stream { input, ahead: Vec::new(), offset: 0, recent: VecDeque::new(), next: 0 }
            }
        };
        while stream.next <= group {
            let range = &survey.extents[stream.next].range;
            while stream.offset < range.start {
                stream.take((range.start - stream.offset).min(PIECE_BYTES as u64))?;
            }
            let piece = stream.take(range.end - range.start)?;
            stream.recent.drain(..(stream.recent.len() + 1).saturating_sub(kept));
            stream.recent.push_back(piece);
            stream.next += 1;
        }
        let piece = stream.recent[group + stream.recent.len() - stream.next].clone();
        *slot = Some(stream);
        Ok(piece)
    }
}

impl Stream {
    fn take(&mut self, len: u64) -> Result<Vec<u8>> {
        self.input.fill(&mut self.ahead, len as usize)?;
        if self.ahead.len() < len as usize {
            return Err(changed());
        }
        self.offset += len;
        let rest = self.ahead.split_off(len as usize);
        Ok(std::mem::replace(&mut self.ahead, rest))
    }
}

struct Column {
    file: Arc<Open>,
    group: usize,
    column: usize,
    piece: Arc<Shared>,
}

impl ColumnReader for Column {
    fn read(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        let Open { member, columns, source, .. } = &*self.file;
        let kind = &columns.kinds[self.column];
        let Some(&Some(own)) = member.own.get(self.column) else {
            return Ok(new_null_array(&kind.data_type(), mask.count()));
        };
        let mut rows = Vec::with_capacity(mask.count());
        mask.bits().for_each_set(|row| rows.push(start + row));
        let values = match self.piece.get_or_init(|| self.file.split(self.group)) {
            Ok((Cells::Csv(cells), _)) => cells.read(own, &rows, kind, &columns.options),
            Ok((Cells::Json(cells), _)) => cells.read(own, &rows, kind),
            Err(error) => Err(error.clone()),
        };
        values.map_err(|error| error.in_file(source.path()))
    }
}
