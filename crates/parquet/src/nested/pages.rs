//! Hands our pages to the Arrow reader: checked, counted against the memory limit, and with the delta encodings undone.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use nilas_scan::{Counter, Error, Reservation, Result};
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::ColumnDescPtr;

use super::NestedColumn;
use crate::encoding::{self, BIT_PACKED, Hybrid, PLAIN, RLE, cut_short, split_prefixed};
use crate::page::{Header, Kind, Pages};

/// Up to this size, the elements of a leaf in one batch are no more counted than any other batch is.
const USUAL_ELEMENT_BYTES: usize = 256 << 20;

/// Where our own error waits while the Arrow reader turns it into text.
pub(super) type Failure = Arc<OnceLock<Error>>;

fn hand_over<T>(result: Result<T>, failure: &Failure) -> parquet::errors::Result<T> {
    result.map_err(|error| ParquetError::General(failure.get_or_init(|| error).to_string()))
}

pub(super) struct OneGroup<'a>(pub(super) &'a NestedColumn, pub(super) ParquetMetaData);

impl RowGroups for OneGroup<'_> {
    fn num_rows(&self) -> usize {
        self.0.file.footer.rows[self.0.group]
    }

    fn column_chunks(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        let NestedColumn { file, group, asked, failure, .. } = self.0;
        let pages = hand_over(Pages::new(&file.input, file.footer.chunk(*group, leaf)), failure)?;
        let leaf = file.footer.schema.parquet.column(leaf);
        let elements = Elements { asked: asked.clone(), batch: 0, bytes: 0 };
        let pages = LeafPages { pages, leaf, peeked: None, counted: Vec::new(), elements, failure: failure.clone() };
        Ok(Box::new(OneChunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::empty())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.1
    }
}

struct OneChunk(Option<LeafPages>);

impl Iterator for OneChunk {
    type Item = parquet::errors::Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}

struct LeafPages {
    pages: Pages,
    leaf: ColumnDescPtr,
    peeked: Option<Header>,
    /// The page that was handed over last.
    counted: Vec<Reservation>,
    elements: Elements,
    failure: Failure,
}

/// What a repeated leaf's pages may add to the batch in the making. A few bytes can stand for a list of any length.
struct Elements {
    asked: Arc<AtomicUsize>,
    batch: usize,
    bytes: usize,
}

impl Elements {
    /// Adds the values of a page, and returns the bytes so far.
    fn add(&mut self, leaf: &ColumnDescPtr, values: usize) -> usize {
        let batch = self.asked.load(Ordering::Relaxed);
        if std::mem::replace(&mut self.batch, batch) != batch {
            self.bytes = 0;
        }
        let width = match leaf.physical_type() {
            Physical::BOOLEAN => 1,
            Physical::INT32 | Physical::FLOAT => 4,
            Physical::INT64 | Physical::DOUBLE => 8,
            Physical::INT96 | Physical::BYTE_ARRAY => 16,
            Physical::FIXED_LEN_BYTE_ARRAY => leaf.type_length() as usize,
        };
        self.bytes = self.bytes.saturating_add(values * (width + 2 * size_of::<i16>()));
        self.bytes
    }
}

impl LeafPages {
    fn next_header(&mut self) -> parquet::errors::Result<Option<Header>> {
        hand_over(self.peeked.take().map_or_else(|| self.pages.next(), |header| Ok(Some(header))), &self.failure)
    }

    fn peek(&mut self) -> parquet::errors::Result<Option<&Header>> {
        self.peeked = self.next_header()?;
        Ok(self.peeked.as_ref())
    }

    fn load(&mut self, header: &Header) -> Result<Page> {
        self.counted.clear();
        self.counted.extend(self.pages.reserve(header)?);
        let (mut buf, num_values) = (Bytes::from(self.pages.body(header)?), header.values as u32);
        if self.leaf.max_rep_level() != 0 && header.kind != Kind::Dictionary {
            self.check_repetition(header, &buf)?;
            let bytes = self.elements.add(&self.leaf, header.values);
            if bytes > USUAL_ELEMENT_BYTES {
                self.counted.push(self.pages.context().memory.reserve(bytes, "the elements of Parquet lists")?);
            }
        }
        let encoding = match header.encoding {
            _ if header.kind == Kind::Dictionary && header.values > buf.len() * 8 => return Err(cut_short()),
            _ if header.kind == Kind::Dictionary => Encoding::PLAIN,
            PLAIN => Encoding::PLAIN,
            RLE => Encoding::RLE,
            codes if encoding::is_dictionary(codes) => Encoding::RLE_DICTIONARY,
            other => {
                let (levels, values) = buf.split_at_checked(self.level_bytes(header, &buf)?).ok_or_else(cut_short)?;
                let mut plain = levels.to_vec();
                self.counted.extend(encoding::to_plain(
                    &self.pages,
                    other,
                    &self.leaf,
                    values,
                    header.values,
                    &mut plain,
                )?);
                buf = plain.into();
                Encoding::PLAIN
            }
        };
        #[expect(deprecated, reason = "old files still have it")]
        let levels = |encoding| if encoding == BIT_PACKED { Encoding::BIT_PACKED } else { Encoding::RLE };
        Ok(match header.kind {
            Kind::Dictionary | Kind::Other => Page::DictionaryPage { buf, num_values, encoding, is_sorted: false },
            Kind::V1 { repetition, definition } => Page::DataPage {
                buf,
                num_values,
                encoding,
                def_level_encoding: levels(definition),
                rep_level_encoding: levels(repetition),
                statistics: None,
            },
            Kind::V2 { repetition_bytes, definition_bytes, rows, nulls, .. } => Page::DataPageV2 {
                buf,
                num_values,
                encoding,
                num_nulls: nulls as u32,
                num_rows: rows as u32,
                def_levels_byte_len: definition_bytes as u32,
                rep_levels_byte_len: repetition_bytes as u32,
                is_compressed: false,
                statistics: None,
            },
        })
    }

    /// Proves that a page has a repetition level for each value. The Arrow reader never ends a skip in one that has not.
    fn check_repetition(&self, header: &Header, body: &Bytes) -> Result<()> {
        let levels = match header.kind {
            // Their size follows from their count, and the Arrow reader checks it.
            Kind::V1 { repetition: BIT_PACKED, .. } => return Ok(()),
            Kind::V2 { repetition_bytes, .. } => body.slice(..repetition_bytes),
            _ => body.slice_ref(split_prefixed(body)?.0),
        };
        Hybrid::parse(levels.into(), self.leaf.max_rep_level().ilog2() as usize + 1, header.values).map(drop)
    }

    /// The bytes of a data page that come before its values.
    fn level_bytes(&self, header: &Header, body: &[u8]) -> Result<usize> {
        let encodings = match header.kind {
            Kind::V2 { repetition_bytes, definition_bytes, .. } => return Ok(repetition_bytes + definition_bytes),
            Kind::V1 { repetition, definition } => [repetition, definition],
            Kind::Dictionary | Kind::Other => return Ok(0),
        };
        let mut used = 0;
        for (encoding, highest) in encodings.into_iter().zip([self.leaf.max_rep_level(), self.leaf.max_def_level()]) {
            used += match encoding {
                _ if highest == 0 => 0,
                BIT_PACKED => (header.values * (highest.ilog2() as usize + 1)).div_ceil(8),
                _ => 4 + split_prefixed(body.get(used..).ok_or_else(cut_short)?)?.0.len(),
            };
        }
        Ok(used)
    }
}

impl Iterator for LeafPages {
    type Item = parquet::errors::Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for LeafPages {
    fn get_next_page(&mut self) -> parquet::errors::Result<Option<Page>> {
        self.next_header()?.map(|header| hand_over(self.load(&header), &self.failure)).transpose()
    }

    fn peek_next_page(&mut self) -> parquet::errors::Result<Option<PageMetadata>> {
        // The Arrow reader asks this only while it skips, and it keeps nothing of what it skips.
        self.elements.bytes = 0;
        Ok(self.peek()?.map(|header| PageMetadata {
            num_rows: if let Kind::V2 { rows, .. } = header.kind { Some(rows) } else { None },
            num_levels: Some(header.values).filter(|_| header.kind != Kind::Dictionary),
            is_dict: header.kind == Kind::Dictionary,
        }))
    }

    fn skip_next_page(&mut self) -> parquet::errors::Result<()> {
        self.pages.context().count(Counter::PagesSkipped, 1);
        self.next_header().map(drop)
    }

    /// A record may run on into the next page, whatever that page's version says.
    fn at_record_boundary(&mut self) -> parquet::errors::Result<bool> {
        Ok(self.peek()?.is_none())
    }
}
