//! Dictionary codes that are stored as whole integers: matching them in one pass.

#[cfg(target_arch = "x86_64")]
mod avx2;

use arrow::datatypes::ArrowNativeType;

#[cfg(target_arch = "x86_64")]
use crate::isa::Level;
use crate::{CodeTest, Isa, RowMask};

/// An unsigned integer that codes are stored in.
pub trait Code: ArrowNativeType + Ord + Into<u32> {}

impl Code for u8 {}
impl Code for u16 {}
impl Code for u32 {}

/// The largest of `codes`, or zero if there are none.
pub fn largest_code<T: Code>(isa: Isa, codes: &[T]) -> u32 {
    isa.vectorised(
        #[inline(always)]
        || codes.iter().fold(T::default(), |largest, &code| largest.max(code)).into(),
    )
}

/// Whether each of `codes` matches.
pub fn match_codes<T: Code>(isa: Isa, codes: &[T], test: CodeTest) -> RowMask {
    #[cfg(target_arch = "x86_64")]
    if isa.level() >= Level::Avx2 {
        // SAFETY: an `Isa` of this level or above proves that the processor has AVX2.
        if let Some(matches) = unsafe { avx2::matches(codes, test) } {
            return matches;
        }
    }
    isa.vectorised(
        #[inline(always)]
        || match test {
            CodeTest::Equal(wanted) => RowMask::from_test(codes, |code| code.into() == wanted),
            CodeTest::Table(table) => {
                let words = table.words();
                RowMask::from_test(codes, |code| {
                    let code = code.into();
                    words.get(code as usize / 64).is_some_and(|word| word >> (code % 64) & 1 == 1)
                })
            }
        },
    )
}
