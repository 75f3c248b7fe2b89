//! Files put together layout by layout, for the shapes that the usual writer does not make.

use std::sync::LazyLock;

use arrow::array::ArrayRef;
use vortex::VortexSessionDefault;
use vortex::array::serde::SerializeOptions;
use vortex::array::{ArrayContext, ArrayRef as Encoded};
use vortex::arrow::ArrowSessionExt;
use vortex::buffer::Alignment;
use vortex::dtype::{DType, Nullability};
use vortex::file::{Footer, MAGIC_BYTES, SegmentSpec};
use vortex::layout::layouts::chunked::ChunkedLayout;
use vortex::layout::layouts::dict::Dict;
use vortex::layout::layouts::flat::FlatLayout;
use vortex::layout::layouts::struct_::StructLayout;
use vortex::layout::{LayoutBuildContext, LayoutEncoding, LayoutRef, layout_children};
use vortex::session::VortexSession;
use vortex::session::registry::ReadContext;

pub static SESSION: LazyLock<VortexSession> = LazyLock::new(VortexSession::default);

pub fn encoded(values: &ArrayRef, nullable: bool) -> Encoded {
    SESSION.arrow().from_arrow_array(values.clone(), nullable).unwrap()
}

pub struct Handmade {
    bytes: Vec<u8>,
    segments: Vec<SegmentSpec>,
    encodings: ArrayContext,
}

impl Handmade {
    pub fn new() -> Self {
        Self { bytes: MAGIC_BYTES.to_vec(), segments: Vec::new(), encodings: ArrayContext::empty() }
    }

    pub fn flat(&mut self, array: &Encoded) -> LayoutRef {
        self.flat_claiming(array, array.len())
    }

    /// Stores an array under a layout that says it has `rows`.
    pub fn flat_claiming(&mut self, array: &Encoded, rows: usize) -> LayoutRef {
        let alignment = Alignment::DEFAULT_ALIGNMENT;
        let offset = self.bytes.len().next_multiple_of(alignment.as_usize());
        self.bytes.resize(offset, 0);
        let options = SerializeOptions { offset: 0, include_padding: true };
        for buffer in array.serialize(&self.encodings, &SESSION, &options).unwrap() {
            self.bytes.extend_from_slice(&buffer);
        }
        self.segments.push(SegmentSpec {
            offset: offset as u64,
            length: (self.bytes.len() - offset) as u32,
            alignment,
        });
        let segment = (self.segments.len() as u32 - 1).into();
        FlatLayout::new(rows as u64, array.dtype().clone(), segment, ReadContext::new([])).into_layout()
    }

    /// The file whose one column, `c`, has this layout.
    pub fn with_column(self, column: LayoutRef) -> Vec<u8> {
        let dtype = DType::struct_([("c", column.dtype().clone())], Nullability::NonNullable);
        self.with_root(StructLayout::new(column.row_count(), dtype, vec![column]).into_layout())
    }

    pub fn with_root(mut self, root: LayoutRef) -> Vec<u8> {
        let footer = Footer::new(root, self.segments.into(), None, ReadContext::new(self.encodings.to_ids()));
        for buffer in footer.into_serializer().with_offset(self.bytes.len() as u64).serialize().unwrap() {
            self.bytes.extend_from_slice(&buffer);
        }
        self.bytes
    }
}

pub fn chunked(chunks: Vec<LayoutRef>) -> LayoutRef {
    let (rows, dtype) = (chunks.iter().map(|chunk| chunk.row_count()).sum(), chunks[0].dtype().clone());
    ChunkedLayout::new(rows, dtype, layout_children(chunks)).into_layout()
}

pub fn dictionary(values: LayoutRef, codes: LayoutRef) -> LayoutRef {
    // Fields 1 and 2 of a protocol buffer: the codes' type, and whether they can be NULL.
    let metadata = [0x08, codes.dtype().as_ptype() as u8, 0x10, codes.dtype().is_nullable().into()];
    let (dtype, rows) = (values.dtype().clone(), codes.row_count());
    let context = LayoutBuildContext { session: &SESSION, array_read_ctx: &ReadContext::new([]) };
    Dict.build(&dtype, rows, &metadata, Vec::new(), &layout_children(vec![values, codes]), &context).unwrap()
}
