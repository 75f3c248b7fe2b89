//! Builds one output array from the values of pages and dictionaries: fixed-width ones, or views.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::*;
use nilas_kernels::{Bits, Isa, RowMask, ViewBuilder, gather, parse_views, select, spread};
use nilas_scan::{Error, Result};

use crate::encoding::cut_short;

/// Collects values that are not NULL; [`Decoder::finish`] makes room for the NULLs.
pub(super) trait Decoder: Send + Sized + 'static {
    /// The values of a page or a dictionary, which can be read in any order.
    type Values: Send;

    /// The first `count` values of `bytes`, and the bytes that they take.
    fn parse(bytes: Buffer, count: usize) -> Result<(Self::Values, usize)>;

    fn with_capacity(rows: usize) -> Self;

    /// Appends the values from `first` on whose bit in `mask` is set.
    fn select(&mut self, values: &Self::Values, first: usize, mask: Bits);

    /// Appends the values that `codes` name. False if a code names none.
    fn gather(&mut self, values: &Self::Values, codes: &[u32]) -> bool;

    /// The array, with the values at the set bits of `valid` if that is given. If they are a
    /// `sparse` choice from their pages, it holds a copy of them, and lets the pages go.
    fn finish(self, data_type: &DataType, valid: Option<RowMask>, sparse: bool) -> Result<ArrayRef>;

    /// All `count` values as an array.
    fn whole(values: &Self::Values, count: usize, data_type: &DataType) -> Result<ArrayRef> {
        let mut decoder = Self::with_capacity(count);
        decoder.select(values, 0, RowMask::filled(count, true).bits());
        decoder.finish(data_type, None, false)
    }
}

/// Numbers of one width, whatever they stand for.
pub(super) struct Fixed<T>(Vec<T>);

impl<T: ArrowNativeType> Decoder for Fixed<T> {
    type Values = Buffer;

    fn parse(bytes: Buffer, count: usize) -> Result<(Buffer, usize)> {
        let size = count * size_of::<T>();
        if size > bytes.len() { Err(cut_short()) } else { Ok((bytes.slice_with_length(0, size), size)) }
    }

    fn with_capacity(rows: usize) -> Self {
        // With the slack that vector stores need, so that the values never move.
        Self(Vec::with_capacity(rows + 64 / size_of::<T>()))
    }

    fn select(&mut self, values: &Buffer, first: usize, mask: Bits) {
        select(Isa::best(), &values[first * size_of::<T>()..], mask, &mut self.0);
    }

    fn gather(&mut self, values: &Buffer, codes: &[u32]) -> bool {
        gather(values, codes, &mut self.0)
    }

    fn finish(mut self, data_type: &DataType, valid: Option<RowMask>, _sparse: bool) -> Result<ArrayRef> {
        let nulls = valid.map(|valid| {
            spread(&mut self.0, valid.bits());
            NullBuffer::new(valid.into_buffer())
        });
        typed(Buffer::from_vec(self.0), size_of::<T>(), nulls, data_type)
    }
}

/// Numbers of `width` bytes as an array of `data_type`.
fn typed(values: Buffer, width: usize, nulls: Option<NullBuffer>, data_type: &DataType) -> Result<ArrayRef> {
    fn same<T: ArrowPrimitiveType>(values: Buffer, nulls: Option<NullBuffer>, data_type: &DataType) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type.clone()))
    }
    macro_rules! same {
        ($type:ty) => {
            same::<$type>(values, nulls, data_type)
        };
    }
    fn widened<T: ArrowNativeType + Into<i128>>(values: &Buffer) -> Buffer {
        Buffer::from_vec(values.typed_data::<T>().iter().map(|&value| value.into()).collect::<Vec<i128>>())
    }
    Ok(match (data_type, width) {
        (DataType::Boolean, _) => {
            Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(values.len(), |row| values[row] != 0), nulls))
        }
        (DataType::Decimal128(..), 4) => same::<Decimal128Type>(widened::<i32>(&values), nulls, data_type),
        (DataType::Decimal128(..), 8) => same::<Decimal128Type>(widened::<i64>(&values), nulls, data_type),
        (DataType::Int8 | DataType::Int16 | DataType::UInt8 | DataType::UInt16, 4) => {
            let checked = CastOptions { safe: false, ..Default::default() };
            cast_with_options(&Int32Array::new(values.into(), nulls), data_type, &checked)?
        }
        _ if data_type.primitive_width() == Some(width) => downcast_primitive! {
            data_type => (same),
            _ => return Err(Error::internal(format!("{data_type} is not a primitive type"))),
        },
        _ => return Err(Error::damaged(format!("values of {width} bytes cannot be of type {data_type}"))),
    })
}

/// Strings or binaries, as views into their pages.
pub(super) struct Views<T>(ViewBuilder<T>);

impl<T: ByteViewType> Decoder for Views<T> {
    type Values = GenericByteViewArray<T>;

    fn parse(bytes: Buffer, count: usize) -> Result<(Self::Values, usize)> {
        parse_views(&bytes, count).map_err(Error::damaged)
    }

    fn with_capacity(rows: usize) -> Self {
        Self(ViewBuilder::with_capacity(rows + 4))
    }

    fn select(&mut self, values: &Self::Values, first: usize, mask: Bits) {
        self.0.select(Isa::best(), values, first, mask);
    }

    fn gather(&mut self, values: &Self::Values, codes: &[u32]) -> bool {
        self.0.gather(values, codes)
    }

    fn finish(self, data_type: &DataType, valid: Option<RowMask>, sparse: bool) -> Result<ArrayRef> {
        let views = self.0.finish(valid);
        match data_type {
            DataType::FixedSizeBinary(width) => fixed_size(&views, *width),
            _ if sparse && !views.data_buffers().is_empty() => Ok(Arc::new(views.gc())),
            _ => Ok(Arc::new(views)),
        }
    }

    fn whole(values: &Self::Values, _count: usize, data_type: &DataType) -> Result<ArrayRef> {
        match data_type {
            DataType::FixedSizeBinary(width) => fixed_size(values, *width),
            _ => Ok(Arc::new(values.clone())),
        }
    }
}

fn fixed_size<T: ByteViewType>(views: &GenericByteViewArray<T>, width: i32) -> Result<ArrayRef> {
    let values = views.iter().map(|value| value.map(AsRef::<[u8]>::as_ref));
    Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, width)?))
}
