//! Filters a flat column on its dictionary codes, without decoding a value.
//!
//! The verdicts on the dictionary come from the scan. Here codes become bits over the page's values,
//! those become bits over its rows, and the NULL rows take the verdict on NULL.

use nilas_kernels::{Bits, RowMask};
use nilas_scan::{ColumnFilter, Result, code_outside};

use super::chunk::Window;
use super::decoder::Decoder;
use super::page::Values;
use super::reader::{FlatColumn, Scratch};
use crate::encoding::Hybrid;

impl<D: Decoder> FlatColumn<D> {
    pub(super) fn clear_failing(&mut self, start: usize, mask: &mut RowMask, filter: &mut ColumnFilter) -> Result<()> {
        let (len, test) = (mask.len(), filter.test);
        self.window.cover(start..start + len)?;
        let (Some(verdicts), true) = (&mut filter.verdicts, self.holds_only_codes(start + len)) else {
            mask.refine(test(self.decode(start, mask)?)?.bits());
            return Ok(());
        };

        let column = self.file.described(self.column);
        let Window { source, pages, dictionary, .. } = &mut self.window;
        let dictionary = dictionary.get(source, column)?;
        let entries = dictionary.array(column)?;
        // The rest of the chunk is taken to be as dense as this span.
        let codes_left = (self.file.footer.rows[self.group] - start).saturating_mul(mask.count()) / len.max(1);
        let may_have_null = column.leaf.max_def_level() != 0;
        let null_passes = if may_have_null { verdicts.null_passes(&column.data_type, test) } else { Ok(false) };
        let none_passes = verdicts.passing(&entries, codes_left, test).is_some_and(|passing| passing.none);
        if none_passes && dictionary.exact && matches!(null_passes, Ok(false)) {
            mask.clear_range(0..len);
            return Ok(());
        }

        let Scratch { wanted, hits, unpacked, codes: chosen } = &mut self.scratch;
        for page in pages {
            let within = page.within(start, len);
            let wanted_rows = mask.slice(within.clone());
            if !wanted_rows.any() {
                continue;
            }
            let piece = page.piece(source, column, start, within.clone())?;
            let Values::Codes(codes) = piece.values else {
                continue;
            };
            let wanted = piece.wanted_values(wanted_rows, wanted);
            let wants_null = piece.valid.is_some() && wanted.count() != wanted_rows.count();
            match verdicts.passing(&entries, codes_left, test) {
                Some(passing) if !Hybrid::is_sparse(wanted) => {
                    hits.reset();
                    let largest = codes.matches(piece.first..piece.first + wanted.len(), passing.codes, hits);
                    if largest as usize >= dictionary.len && !wanted.is_empty() {
                        return Err(code_outside(dictionary.len));
                    }
                }
                passing => {
                    codes.select(piece.first, wanted, unpacked, chosen);
                    if chosen.iter().any(|&code| code as usize >= dictionary.len) {
                        return Err(code_outside(dictionary.len));
                    }
                    let passed = match passing {
                        Some(passing) => chosen.iter().map(|&code| passing.codes.matches(code)).collect(),
                        None => verdicts.of_codes(&entries, chosen, test)?,
                    };
                    *hits = wanted.to_mask();
                    hits.refine(passed.bits());
                }
            }
            if let Some(valid) = piece.valid {
                *hits = over_rows(hits, valid, wants_null && null_passes.clone()?);
            }
            mask.intersect(within.start, hits.bits());
        }
        Ok(())
    }
}

/// Turns `hits`, one for each set bit of `valid`, into one for each row.
fn over_rows(hits: &mut RowMask, valid: Bits, null_passes: bool) -> RowMask {
    let mut rows = valid.to_mask();
    if null_passes {
        // Find the rows that fail, all of which hold a value, and pass the others.
        hits.invert();
        rows.refine(hits.bits());
        rows.invert();
    } else {
        rows.refine(hits.bits());
    }
    rows
}
