//! One Parquet column as a list of uncompressed pages, and its forms as an input and as a file.
//!
//! An input has four parts for each page: its head, its repetition levels, its definition levels and its values.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type, TypePtr};

use crate::{SEPARATOR, part};

/// More would only slow the fuzzer down.
pub(super) const MAX_PAGES: usize = 32;

const KINDS: [Kind; 4] = [Kind::Dictionary, Kind::V1, Kind::V2, Kind::BitPacked];

const ENCODINGS: [Encoding; 8] = [
    Encoding::PLAIN,
    Encoding::PLAIN_DICTIONARY,
    Encoding::RLE,
    Encoding::RLE_DICTIONARY,
    Encoding::DELTA_BINARY_PACKED,
    Encoding::DELTA_LENGTH_BYTE_ARRAY,
    Encoding::DELTA_BYTE_ARRAY,
    Encoding::BYTE_STREAM_SPLIT,
];

pub(crate) struct Sketch {
    pub(crate) column: TypePtr,
    pub(crate) rows: usize,
    pub(crate) pages: Vec<Draft>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Dictionary,
    V1,
    V2,
    /// Version 1, with levels in the old encoding.
    BitPacked,
}

/// A page.
#[derive(Clone)]
pub(crate) struct Draft {
    pub(crate) leaf: usize,
    pub(crate) kind: Kind,
    pub(crate) encoding: Encoding,
    /// Its values with the NULLs, its NULLs, and its rows. Only version 2 has the last two.
    pub(crate) counts: [u32; 3],
    /// Its repetition and its definition levels, without their lengths.
    pub(crate) levels: [Vec<u8>; 2],
    pub(crate) values: Vec<u8>,
}

impl Sketch {
    /// Reads an input, whose first bytes choose one of `columns` and count its rows.
    pub(crate) fn parse(input: &[u8], columns: &[TypePtr]) -> Option<Self> {
        let (&[column, low, high], mut rest) = input.split_first_chunk::<3>()?;
        let column = columns[usize::from(column) % columns.len()].clone();
        let (leaves, mut pages) = (schema(&column).num_columns(), Vec::new());
        while !rest.is_empty() && pages.len() < MAX_PAGES {
            let (&[leaf, kind, encoding], counts) = part(&mut rest).split_first_chunk::<3>()?;
            let counts = counts.as_chunks::<2>().0.first_chunk::<3>()?;
            pages.push(Draft {
                leaf: usize::from(leaf) % leaves,
                kind: KINDS[usize::from(kind) % KINDS.len()],
                encoding: ENCODINGS[usize::from(encoding) % ENCODINGS.len()],
                counts: counts.map(|count| u16::from_le_bytes(count).into()),
                levels: [part(&mut rest).to_vec(), part(&mut rest).to_vec()],
                values: part(&mut rest).to_vec(),
            });
        }
        let mut sketch = Self { column, rows: u16::from_le_bytes([low, high]).into(), pages };
        if is_flat(&sketch.column) {
            sketch.rows = sketch.data_pages(0).map(|page| page.counts[0] as usize).sum();
        }
        Some(sketch)
    }

    /// The input that [`Sketch::parse`] reads back.
    pub(crate) fn input(&self, columns: &[TypePtr]) -> Vec<u8> {
        let column = columns.iter().position(|column| *column == self.column).unwrap();
        let mut input = vec![u8::try_from(column).unwrap()];
        input.extend(u16::try_from(self.rows).unwrap().to_le_bytes());
        for page in &self.pages {
            let kind = KINDS.iter().position(|kind| *kind == page.kind).unwrap();
            let encoding = ENCODINGS.iter().position(|encoding| *encoding == page.encoding).unwrap();
            let mut head = vec![page.leaf as u8, kind as u8, encoding as u8];
            head.extend(page.counts.iter().flat_map(|&count| u16::try_from(count).unwrap().to_le_bytes()));
            for part in [&head, &page.levels[0], &page.levels[1], &page.values] {
                input.extend(part.iter().chain(SEPARATOR));
            }
        }
        input
    }

    pub(crate) fn data_pages(&self, leaf: usize) -> impl Iterator<Item = &Draft> {
        self.pages.iter().filter(move |page| page.leaf == leaf && page.kind != Kind::Dictionary)
    }

    /// A file of one row group, whose footer and page headers fit the pages.
    pub(crate) fn file(&self) -> Vec<u8> {
        let schema = Arc::new(schema(&self.column));
        let mut out = TrackedWrite::new(b"PAR1".to_vec());
        let mut group = RowGroupMetaData::builder(schema.clone()).set_num_rows(self.rows as i64);
        for (index, leaf) in schema.columns().iter().enumerate() {
            let before = out.bytes_written();
            for page in self.pages.iter().filter(|page| page.leaf == index).map(|draft| draft.page(leaf)) {
                let size = page.buffer().len();
                SerializedPageWriter::new(&mut out).write_page(CompressedPage::new(page, size)).unwrap();
            }
            let size = (out.bytes_written() - before) as i64;
            let chunk = ColumnChunkMetaData::builder(leaf.clone())
                .set_encodings(vec![Encoding::PLAIN, Encoding::RLE_DICTIONARY])
                .set_num_values(self.data_pages(index).map(|page| i64::from(page.counts[0])).sum())
                .set_data_page_offset((b"PAR1".len() + before) as i64)
                .set_total_compressed_size(size)
                .set_total_uncompressed_size(size);
            group = group.add_column_metadata(chunk.build().unwrap());
        }
        let of_file = FileMetaData::new(2, self.rows as i64, None, None, schema, None);
        let metadata = ParquetMetaData::new(of_file, vec![group.build().unwrap()]);
        let mut file = out.into_inner().unwrap();
        ParquetMetaDataWriter::new(&mut file, &metadata).finish().unwrap();
        file
    }
}

impl Draft {
    /// Takes apart a valid page of the leaf with this index.
    pub(crate) fn of(page: &Page, index: usize, leaf: &ColumnDescriptor) -> Self {
        let (mut rest, mut levels) = (&page.buffer()[..], [Vec::new(), Vec::new()]);
        let mut take = |len: u32| rest.split_off(..len as usize).unwrap().to_vec();
        let (kind, nulls, rows) = match *page {
            Page::DictionaryPage { .. } => (Kind::Dictionary, 0, 0),
            Page::DataPage { .. } => {
                for (levels, _) in levels.iter_mut().zip(has_levels(leaf)).filter(|(_, has)| *has) {
                    let len = u32::from_le_bytes(take(4).try_into().unwrap());
                    *levels = take(len);
                }
                (Kind::V1, 0, 0)
            }
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, num_nulls, num_rows, .. } => {
                levels = [take(rep_levels_byte_len), take(def_levels_byte_len)];
                (Kind::V2, num_nulls, num_rows)
            }
        };
        let counts = [page.num_values(), nulls, rows];
        Self { leaf: index, kind, encoding: page.encoding(), counts, levels, values: rest.to_vec() }
    }

    fn page(&self, leaf: &ColumnDescriptor) -> Page {
        let ([num_values, num_nulls, num_rows], encoding, mut buf) = (self.counts, self.encoding, Vec::new());
        for (levels, has) in self.levels.iter().zip(has_levels(leaf)) {
            if has && self.kind == Kind::V1 {
                buf.extend((levels.len() as u32).to_le_bytes());
            }
            if has && self.kind != Kind::Dictionary || self.kind == Kind::V2 {
                buf.extend(levels);
            }
        }
        buf.extend(&self.values);
        let buf = Bytes::from(buf);
        #[expect(deprecated, reason = "old files still have it")]
        let of_levels = if self.kind == Kind::BitPacked { Encoding::BIT_PACKED } else { Encoding::RLE };
        match self.kind {
            Kind::Dictionary => Page::DictionaryPage { buf, num_values, encoding, is_sorted: false },
            Kind::V1 | Kind::BitPacked => Page::DataPage {
                buf,
                num_values,
                encoding,
                def_level_encoding: of_levels,
                rep_level_encoding: of_levels,
                statistics: None,
            },
            Kind::V2 => Page::DataPageV2 {
                buf,
                num_values,
                encoding,
                num_nulls,
                num_rows,
                rep_levels_byte_len: self.levels[0].len() as u32,
                def_levels_byte_len: self.levels[1].len() as u32,
                is_compressed: false,
                statistics: None,
            },
        }
    }
}

/// Whether the column has one value in each row.
pub(crate) fn is_flat(column: &TypePtr) -> bool {
    column.is_primitive() && column.get_basic_info().repetition() != parquet::basic::Repetition::REPEATED
}

fn schema(column: &TypePtr) -> SchemaDescriptor {
    SchemaDescriptor::new(Arc::new(Type::group_type_builder("m").with_fields(vec![column.clone()]).build().unwrap()))
}

fn has_levels(leaf: &ColumnDescriptor) -> [bool; 2] {
    [leaf.max_rep_level() != 0, leaf.max_def_level() != 0]
}
