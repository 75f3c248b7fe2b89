//! Arithmetic that is far cheaper on the values that usually occur than on all that a type allows.
//!
//! Each function checks its values as it goes, and refuses the batch if one is outside its reach.

use crate::{Isa, bounds};

/// Whole numbers below this convert to and from doubles exactly, by their bits.
const EXACT: i64 = 1 << 52;

/// `combine` of each pair of unscaled decimals, if all fit in 64 bits. A side of one value stands for every row.
#[inline(always)]
pub fn narrow_decimals(left: &[i128], right: &[i128], combine: impl Fn(i64, i64) -> i128) -> Option<Vec<i128>> {
    match (left, right) {
        (&[left], _) => each_pair(right.iter().map(|&right| (left, right)), combine),
        (_, &[right]) => each_pair(left.iter().map(|&left| (left, right)), combine),
        _ => each_pair(left.iter().copied().zip(right.iter().copied()), combine),
    }
}

fn each_pair(
    pairs: impl ExactSizeIterator<Item = (i128, i128)>,
    combine: impl Fn(i64, i64) -> i128,
) -> Option<Vec<i128>> {
    let beyond = |value: i128| (value >> 64) as i64 ^ (value as i64 >> 63);
    let (mut results, mut written, mut wide) = (Vec::with_capacity(pairs.len()), 0, 0);
    // Collecting would keep `wide` in memory, and make each row wait for the one before.
    for (result, (left, right)) in results.spare_capacity_mut().iter_mut().zip(pairs) {
        wide |= beyond(left) | beyond(right);
        result.write(combine(left as i64, right as i64));
        written += 1;
    }
    // SAFETY: the loop wrote the first `written` places of the spare capacity.
    unsafe { results.set_len(written) };
    (wide == 0).then_some(results)
}

/// Rounds each value down to `origin` plus a multiple of `stride`, if all three are within `reach` of zero.
pub fn floor_to(isa: Isa, values: &[i64], stride: i64, origin: i64, reach: i64) -> Option<Vec<i64>> {
    let (low, high) = bounds(isa, values)?;
    if stride <= 0
        || [low, high, stride, origin].iter().any(|value| value.unsigned_abs() > reach.unsigned_abs().min(1 << 61))
    {
        return None;
    }
    let floor = |value: i64| value - (value - origin).rem_euclid(stride);
    let base = floor(low);
    if high - base >= EXACT || stride >= EXACT {
        return Some(values.iter().map(|&value| floor(value)).collect());
    }
    // A quotient of such numbers is never rounded up to a whole one, so its floor is exact.
    let (shift, stride, mut floors) = (EXACT as f64, stride as f64, vec![0; values.len()]);
    isa.vectorised(
        #[inline(always)]
        || {
            for (floor, &value) in floors.iter_mut().zip(values) {
                let offset = f64::from_bits(value.wrapping_sub(base) as u64 | shift.to_bits()) - shift;
                let start = (offset / stride).floor() * stride + shift;
                *floor = base.wrapping_add((start.to_bits() ^ shift.to_bits()) as i64);
            }
        },
    );
    Some(floors)
}
