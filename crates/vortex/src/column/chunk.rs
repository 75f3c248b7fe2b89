//! One chunk of a column while a row group is read: loaded when a row of it is first wanted.
//!
//! Codes, and values of which most are wanted, are decoded a window of rows at a time. Where few
//! values are wanted, the mask goes to the decoder, and only those are decoded.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::filter;
use nilas_kernels::Bits;
use nilas_scan::{Counter, Result};
use vortex::array::arrays::Dict;
use vortex::array::arrays::dict::DictArraySlotsExt;
use vortex::mask::Mask;

use crate::codes::{Chosen, Codes};
use crate::dictionary::Dictionary;
use crate::error::OrDamaged;
use crate::file::FileColumn;
use crate::layout::Chunk;
use crate::stored::Stored;

/// Enough rows to share the fixed cost of a call into the decoders, and few enough to stay in the cache.
const WINDOW_ROWS: usize = 1 << 16;

/// A chunk that has been read.
pub(crate) struct Loaded {
    /// Its codes if it has a dictionary, of its own or from its layout, and otherwise its values.
    stored: Stored,
    own_dictionary: Option<Arc<Dictionary>>,
}

impl Loaded {
    fn read(column: &FileColumn, chunk: &Chunk) -> Result<Self> {
        let mut loaded = Self { stored: Stored::open(column.input(), &chunk.part)?, own_dictionary: None };
        column.input().context.count(Counter::PagesRead, 1);
        if let (Stored::Array { array, .. }, None) = (&mut loaded.stored, chunk.dictionary)
            && let Some((codes, values)) = array.as_opt::<Dict>().map(|own| (own.codes().clone(), own.values().clone()))
        {
            loaded.own_dictionary = Some(Arc::new(Dictionary::new(column.input(), &column.described().kind, values)?));
            *array = codes;
        }
        Ok(loaded)
    }
}

pub(super) struct OpenChunk {
    column: FileColumn,
    index: usize,
    /// Its rows, within the file.
    pub(super) rows: Range<usize>,
    /// Those that lie in the row group, within the chunk.
    in_group: Range<usize>,
    /// Whether it lies under a dictionary layout, whose entries are known without reading it.
    under_dictionary: Option<usize>,
    dictionary: Option<Arc<Dictionary>>,
    loaded: Option<Arc<Loaded>>,
    codes: Option<(Range<usize>, Codes)>,
    values: Option<(Range<usize>, ArrayRef)>,
}

impl OpenChunk {
    pub(super) fn new(column: FileColumn, index: usize, chunk: &Chunk, group: &Range<usize>) -> Self {
        let (rows, under_dictionary) = (chunk.rows.clone(), chunk.dictionary);
        let in_group = group.start.saturating_sub(rows.start)..group.end.min(rows.end) - rows.start;
        Self {
            column,
            index,
            rows,
            in_group,
            under_dictionary,
            dictionary: None,
            loaded: None,
            codes: None,
            values: None,
        }
    }

    /// The dictionary that its rows are codes into, if they are codes.
    pub(super) fn dictionary(&mut self) -> Result<Option<Arc<Dictionary>>> {
        if self.dictionary.is_none() {
            self.dictionary = match self.under_dictionary {
                Some(index) => Some(self.column.dictionary(index)?),
                None => self.loaded()?.own_dictionary.clone(),
            };
        }
        Ok(self.dictionary.clone())
    }

    /// The rows of the file that its dictionary serves.
    pub(super) fn dictionary_rows(&self) -> Result<&Range<usize>> {
        let dictionaries = &self.column.described().chunks()?.dictionaries;
        Ok(self.under_dictionary.map_or(&self.rows, |index| &dictionaries[index].rows))
    }

    /// Whether its `dictionary` is proven to hold every value that its codes name.
    pub(super) fn is_whole(&self, dictionary: &Dictionary) -> Result<bool> {
        let rows = self.dictionary_rows()?;
        Ok(dictionary.is_whole(|| self.column.summary(rows)))
    }

    /// Whether a code, and not only an entry of the dictionary, can be NULL.
    pub(super) fn may_have_null_code(&self) -> Result<bool> {
        Ok(self.column.described().chunks()?.data[self.index].part.layout.dtype().is_nullable())
    }

    /// Codes that cover `rows`, and where those lie among them.
    pub(super) fn codes(&mut self, rows: Range<usize>, dictionary: &Dictionary) -> Result<(&Codes, Range<usize>)> {
        let known = match self.codes.take().filter(|(window, _)| covers(window, &rows)) {
            Some(known) => known,
            None => {
                let (loaded, entries) = (self.loaded()?, dictionary.values.len());
                let window = self.window(&loaded, &rows);
                (window.clone(), Codes::unpack(loaded.stored.slice(window)?, entries)?)
            }
        };
        let (window, codes) = self.codes.insert(known);
        Ok((codes, rows.start - window.start..rows.end - window.start))
    }

    /// The values of the set rows of `wanted`, which covers `rows`.
    pub(super) fn values(&mut self, rows: Range<usize>, wanted: Bits) -> Result<ArrayRef> {
        if let Some(dictionary) = self.dictionary()? {
            let ((codes, rows), mut chosen) = (self.codes(rows, &dictionary)?, Chosen::default());
            codes.choose(rows, wanted, &mut chosen);
            return dictionary.gather(chosen);
        }
        let (loaded, count) = (self.loaded()?, wanted.count());
        let kind = &self.column.described().kind;
        let known = match self.values.take().filter(|(window, _)| covers(window, &rows)) {
            Some(known) => known,
            None if count * 2 <= rows.len() => {
                let wanted = Mask::from_buffer(wanted.to_mask().into_buffer().into());
                return kind.decode(loaded.stored.slice(rows)?.filter(wanted).or_damaged()?);
            }
            None => {
                let window = self.window(&loaded, &rows);
                (window.clone(), kind.decode(loaded.stored.slice(window)?)?)
            }
        };
        let (window, values) = self.values.insert(known);
        let values = values.slice(rows.start - window.start, rows.len());
        if count == rows.len() {
            return Ok(values);
        }
        Ok(filter(&values, &BooleanArray::new(wanted.to_mask().into_buffer(), None))?)
    }

    /// The rows to decode when `rows` are wanted: a whole number of such spans, since the next are mostly as long.
    fn window(&self, loaded: &Loaded, rows: &Range<usize>) -> Range<usize> {
        // One segment is bounded by its size, but the rows of a tree may be of any size.
        let spans = if matches!(loaded.stored, Stored::Array { .. }) { WINDOW_ROWS / rows.len() } else { 1 };
        rows.start..self.in_group.end.min(rows.start + rows.len() * spans.max(1))
    }

    fn loaded(&mut self) -> Result<Arc<Loaded>> {
        if let Some(loaded) = &self.loaded {
            return Ok(loaded.clone());
        }
        let chunk = &self.column.described().chunks()?.data[self.index];
        let read = || Loaded::read(&self.column, chunk);
        // A tree reads only the segments of the rows that are asked for, so each row group has its own.
        let loaded = match self.in_group.len() < self.rows.len() && chunk.segments.len() == 1 {
            true => self.column.state().chunks.get(self.index, read)?,
            false => Arc::new(read()?),
        };
        Ok(self.loaded.insert(loaded).clone())
    }
}

impl Drop for OpenChunk {
    fn drop(&mut self) {
        self.column.input().context.count(Counter::PagesSkipped, self.loaded.is_none().into());
    }
}

fn covers(window: &Range<usize>, rows: &Range<usize>) -> bool {
    window.start <= rows.start && rows.end <= window.end
}
