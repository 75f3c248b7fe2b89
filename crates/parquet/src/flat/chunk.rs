//! The pages of a flat column chunk that cover the latest span, and its dictionary.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::ArrayRef;
use nilas_scan::{Counter, Error, Reservation, Result, Switch};
use parquet::basic::Type as Physical;

use super::decoder::Decoder;
use super::page::{Content, Piece, plain};
use crate::encoding::{PLAIN, PLAIN_DICTIONARY, is_dictionary};
use crate::metadata::Column;
use crate::page::{Header, Kind, Pages};

/// The data pages of the latest span.
pub(super) struct Window<D: Decoder> {
    pub(super) source: Pages,
    pub(super) pages: VecDeque<Page<D>>,
    /// The rows of the pages walked so far.
    walked: usize,
    pub(super) dictionary: LazyDictionary<D>,
}

pub(super) struct Page<D: Decoder> {
    /// Its rows, within the row group.
    pub(super) rows: Range<usize>,
    header: Header,
    content: Option<Content<D>>,
    counted: Option<Reservation>,
}

pub(super) struct LazyDictionary<D: Decoder> {
    pub(super) header: Option<Header>,
    loaded: Option<Dictionary<D>>,
}

pub(super) struct Dictionary<D: Decoder> {
    pub(super) values: D::Values,
    pub(super) len: usize,
    /// Whether the page holds nothing but those values. If not, its header may hide some.
    pub(super) exact: bool,
    array: Option<ArrayRef>,
    _counted: Option<Reservation>,
}

impl<D: Decoder> Window<D> {
    pub(super) fn new(source: Pages) -> Self {
        Self { source, pages: VecDeque::new(), walked: 0, dictionary: LazyDictionary { header: None, loaded: None } }
    }

    /// Drops the pages before `rows`, and reads headers until those rows are covered.
    pub(super) fn cover(&mut self, rows: Range<usize>) -> Result<()> {
        loop {
            while let Some(page) = self.pages.pop_front_if(|page| page.rows.end <= rows.start) {
                self.source.context().count(Counter::PagesSkipped, page.content.is_none().into());
            }
            if self.walked >= rows.end {
                return Ok(());
            }
            self.walk()?;
        }
    }

    /// Reads the next header.
    pub(super) fn walk(&mut self) -> Result<()> {
        let header =
            self.source.next()?.ok_or_else(|| Error::damaged("its pages hold fewer rows than their row group"))?;
        if header.kind != Kind::Dictionary {
            let rows = self.walked..self.walked + header.values;
            self.walked = rows.end;
            self.pages.extend((!rows.is_empty()).then_some(Page { rows, header, content: None, counted: None }));
        } else if self.walked != 0 || self.dictionary.header.replace(header).is_some() {
            return Err(Error::damaged("a dictionary page is not the first of its column chunk"));
        }
        Ok(())
    }

    pub(super) fn is_untouched(&self) -> bool {
        self.walked == 0 && self.dictionary.header.is_none()
    }
}

impl<D: Decoder> Drop for Window<D> {
    fn drop(&mut self) {
        self.source
            .context()
            .count(Counter::PagesSkipped, self.pages.iter().filter(|page| page.content.is_none()).count());
    }
}

impl<D: Decoder> Page<D> {
    pub(super) fn holds_codes(&self) -> bool {
        is_dictionary(self.header.encoding)
    }

    /// The page's rows within the span of `len` rows from `start`, counted from the span's start.
    pub(super) fn within(&self, start: usize, len: usize) -> Range<usize> {
        self.rows.start.saturating_sub(start).min(len)..(self.rows.end - start).min(len)
    }

    /// Decompresses only the first `rows` of the page, if they can be told from the rest without reading it.
    pub(super) fn load_start(&mut self, source: &mut Pages, column: &Column, rows: usize) -> Result<()> {
        let width = match column.leaf.physical_type() {
            Physical::INT32 | Physical::FLOAT => 4,
            Physical::INT64 | Physical::DOUBLE => 8,
            _ => return Ok(()),
        };
        let is_new = self.content.is_none() && self.header.encoding == PLAIN;
        if !is_new || !source.may_stop_early || !source.context().on(Switch::PartialPages) {
            return Ok(());
        }
        self.counted = source.reserve(&self.header)?;
        if let Some(start) = source.body_without(&self.header, (self.header.values - rows) * width)? {
            self.content = Content::parse_start(column, &self.header, start.into(), rows);
            // Where one page has NULLs, the next would most likely be decompressed twice as well.
            source.may_stop_early = self.content.is_some();
            source.context().count(Counter::PagesCutShort, self.content.is_some().into());
        }
        Ok(())
    }

    /// The rows `within` the span from `start`. The page is decompressed if it has not been.
    pub(super) fn piece(
        &mut self,
        source: &Pages,
        column: &Column,
        start: usize,
        within: Range<usize>,
    ) -> Result<Piece<'_, D>> {
        let rows = start + within.start - self.rows.start..start + within.end - self.rows.start;
        self.content.take_if(|content| content.rows < rows.end);
        let content = match &mut self.content {
            Some(content) => content,
            empty => {
                self.counted = source.reserve(&self.header)?;
                empty.insert(Content::parse(source, column, &self.header, source.body(&self.header)?.into())?)
            }
        };
        Ok(content.piece(rows))
    }
}

impl<D: Decoder> LazyDictionary<D> {
    pub(super) fn get(&mut self, source: &Pages, column: &Column) -> Result<&mut Dictionary<D>> {
        let empty = match &mut self.loaded {
            Some(dictionary) => return Ok(dictionary),
            empty => empty,
        };
        let header =
            self.header.as_ref().ok_or_else(|| Error::damaged("a page holds codes, but there is no dictionary"))?;
        if !matches!(header.encoding, PLAIN | PLAIN_DICTIONARY) {
            return Err(Error::damaged("a dictionary page is not in PLAIN encoding"));
        }
        let _counted = source.reserve(header)?;
        let (values, exact) = plain::<D>(column, source.body(header)?.into(), header.values)?;
        Ok(empty.insert(Dictionary { values, len: header.values, exact, array: None, _counted }))
    }
}

impl<D: Decoder> Dictionary<D> {
    /// The values as an array: always the same one, since verdicts are kept by its identity.
    pub(super) fn array(&mut self, column: &Column) -> Result<ArrayRef> {
        match &mut self.array {
            Some(array) => Ok(array.clone()),
            empty => Ok(empty.insert(D::whole(&self.values, self.len, &column.data_type)?).clone()),
        }
    }
}
