//! The unpacked codes of some rows, each checked to name an entry of its dictionary.
//!
//! Codes of one or two bytes stay that narrow. A signed one is the same bits once it is known not
//! to be negative. A NULL code is stored as zero, and `valid` tells it apart.

use std::ops::Range;

use nilas_kernels::{Bits, Code, CodeTest, Isa, RowMask, largest_code, match_codes};
use nilas_scan::{Error, Result, code_outside};
use vortex::array::arrays::PrimitiveArray;
use vortex::array::{ArrayRef as Encoded, VortexSessionExecute};
use vortex::buffer::Buffer;
use vortex::dtype::PType;

use crate::SESSION;
use crate::error::OrDamaged;

pub(crate) struct Codes {
    unpacked: Unpacked,
    /// The rows whose code is not NULL, unless all are.
    valid: Option<RowMask>,
}

enum Unpacked {
    U8(Buffer<u8>),
    U16(Buffer<u16>),
    U32(Buffer<u32>),
}

macro_rules! with_codes {
    ($unpacked:expr, |$codes:ident| $body:expr) => {
        match $unpacked {
            Unpacked::U8($codes) => $body,
            Unpacked::U16($codes) => $body,
            Unpacked::U32($codes) => $body,
        }
    };
}

/// The codes of the rows under a mask.
#[derive(Default)]
pub(crate) struct Chosen {
    /// Those that are not NULL.
    pub(crate) codes: Vec<u32>,
    /// For each row, whether it has one of them.
    pub(crate) valid: RowMask,
}

impl Codes {
    pub(crate) fn unpack(encoded: Encoded, entries: usize) -> Result<Self> {
        let context = &mut SESSION.create_execution_ctx();
        let array = encoded.execute::<PrimitiveArray>(context).or_damaged()?;
        let valid =
            array.as_ref().validity().and_then(|valid| valid.execute_mask(array.len(), context)).or_damaged()?;
        let valid = (!valid.all_true()).then(|| RowMask::from_buffer(&valid.to_bit_buffer().into()));
        let (ptype, bytes) = (array.ptype(), array.buffer_handle().as_host().clone());
        let mut unpacked = match ptype {
            PType::U8 | PType::I8 => Unpacked::U8(bytes),
            PType::U16 | PType::I16 => Unpacked::U16(Buffer::from_byte_buffer(bytes)),
            PType::U32 | PType::I32 => Unpacked::U32(Buffer::from_byte_buffer(bytes)),
            PType::U64 | PType::I64 => {
                let wide = Buffer::<u64>::from_byte_buffer(bytes);
                Unpacked::U32(wide.iter().map(|&code| code.try_into().unwrap_or(u32::MAX)).collect())
            }
            _ => return Err(Error::damaged(format!("a dictionary's codes are of type {ptype}"))),
        };
        if let Some(valid) = &valid {
            with_codes!(&mut unpacked, |codes| *codes = zero_under_null(codes, valid));
        }
        let largest = u64::from(with_codes!(&unpacked, |codes| largest_code(Isa::best(), codes)));
        let has_code = valid.as_ref().map_or(!array.is_empty(), RowMask::any);
        if has_code && (largest >= entries as u64 || largest > ptype.max_value_as_u64()) {
            return Err(code_outside(entries));
        }
        Ok(Self { unpacked, valid })
    }

    /// Which of `rows` have a code that is not NULL, unless all do.
    pub(crate) fn valid(&self, rows: Range<usize>) -> Option<Bits<'_>> {
        self.valid.as_ref().map(|valid| valid.slice(rows))
    }

    /// Whether each of `rows` matches. The result for a NULL code means nothing.
    pub(crate) fn matches(&self, rows: Range<usize>, test: CodeTest) -> RowMask {
        with_codes!(&self.unpacked, |codes| match_codes(Isa::best(), &codes[rows], test))
    }

    /// Appends the codes of the set rows of `wanted`, which covers `rows`.
    pub(crate) fn choose(&self, rows: Range<usize>, wanted: Bits, chosen: &mut Chosen) {
        let mut with_code = RowMask::default();
        match self.valid(rows.clone()) {
            Some(valid) => {
                chosen.valid.push_selected(valid, wanted);
                with_code = wanted.to_mask();
                with_code.intersect(0, valid);
            }
            None => chosen.valid.push_run(true, wanted.count()),
        }
        let wanted = if self.valid.is_some() { with_code.bits() } else { wanted };
        with_codes!(&self.unpacked, |codes| widen(&codes[rows], wanted, &mut chosen.codes));
    }
}

fn widen<T: Code>(codes: &[T], wanted: Bits, out: &mut Vec<u32>) {
    let count = wanted.count();
    if count == codes.len() {
        out.extend(codes.iter().map(|&code| code.into()));
    } else {
        out.reserve(count);
        wanted.for_each_set(|row| out.push(codes[row].into()));
    }
}

fn zero_under_null<T: Code>(codes: &[T], valid: &RowMask) -> Buffer<T> {
    codes.iter().enumerate().map(|(row, &code)| if valid.get(row) { code } else { T::default() }).collect()
}
