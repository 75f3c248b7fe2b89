//! Filters a piece of a chunk on its dictionary codes, without decoding a value.
//!
//! The verdicts on the dictionary come from the scan, and a NULL entry has one like any other. Only
//! a code that is itself NULL takes the scan's separate verdict on NULL.

use std::ops::Range;

use nilas_kernels::{Bits, RowMask};
use nilas_scan::{ColumnFilter, Result};

use super::chunk::OpenChunk;
use crate::codes::Chosen;

/// Which of `rows` pass. The result means something only for the set rows of `wanted`, which covers them.
pub(super) fn passing_rows(
    chunk: &mut OpenChunk,
    rows: Range<usize>,
    wanted: Bits,
    filter: &mut ColumnFilter,
) -> Result<RowMask> {
    let test = filter.test;
    let (Some(verdicts), Some(dictionary)) = (&mut filter.verdicts, chunk.dictionary()?) else {
        let mut passed = wanted.to_mask();
        passed.refine(test(chunk.values(rows, wanted)?)?.bits());
        return Ok(passed);
    };
    let entries = &dictionary.values;
    // The rest of the dictionary's rows are taken to be as dense as these.
    let codes_left =
        (chunk.dictionary_rows()?.end - chunk.rows.start - rows.start).saturating_mul(wanted.count()) / rows.len();
    let null_passes =
        if chunk.may_have_null_code()? { verdicts.null_passes(entries.data_type(), test) } else { Ok(false) };
    let passing = verdicts.passing(entries, codes_left, test);
    if passing.is_some_and(|passing| passing.none) && matches!(null_passes, Ok(false)) && chunk.is_whole(&dictionary)? {
        return Ok(RowMask::filled(rows.len(), false));
    }

    let (codes, rows) = chunk.codes(rows, &dictionary)?;
    let mut passed = match passing {
        Some(passing) => codes.matches(rows.clone(), passing.codes),
        None => {
            let (mut chosen, mut passed) = (Chosen::default(), wanted.to_mask());
            codes.choose(rows.clone(), wanted, &mut chosen);
            passed.refine(chosen.valid.bits());
            passed.refine(verdicts.of_codes(entries, &chosen.codes, test)?.bits());
            passed
        }
    };
    if let Some(valid) = codes.valid(rows) {
        let mut wanted_with_code = wanted.to_mask();
        wanted_with_code.intersect(0, valid);
        if wanted_with_code.count() != wanted.count() && null_passes? {
            // Find the rows that fail, all of which have a code, and pass the others.
            passed.invert();
            passed.intersect(0, valid);
            passed.invert();
        } else {
            passed.intersect(0, valid);
        }
    }
    Ok(passed)
}
