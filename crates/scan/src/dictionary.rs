//! A filter's verdicts on a dictionary, evaluated once and kept for every code that uses it.
//!
//! A dictionary is walked whole when that is no more work than testing the codes. Otherwise, or if
//! the test fails on some entry, only the entries that wanted rows use are tested, so a value that
//! no such row holds raises no error. Nothing here knows how a format stores its codes.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use nilas_kernels::{CodeTest, RowMask};

use crate::{Error, Result};

/// The rows of an array of stored values that pass a filter.
type Test<'a> = &'a dyn Fn(ArrayRef) -> Result<RowMask>;

/// The entries of a dictionary that pass.
#[derive(Clone, Copy, Debug)]
pub struct Passing<'a> {
    /// The cheapest loop that tells their codes from the others.
    pub codes: CodeTest<'a>,
    /// Whether there are none.
    pub none: bool,
}

/// What one filter has learnt about the dictionary that it saw last.
#[derive(Debug, Default)]
pub struct Verdicts {
    dictionary: Option<ArrayRef>,
    /// Every entry's verdict and how many pass, once the dictionary has been walked.
    whole: Option<(RowMask, usize, u32)>,
    /// Whether the walk failed on some entry.
    walk_failed: bool,
    /// The verdicts so far, while entries are tested as codes use them.
    partial: Vec<Option<bool>>,
    null_passes: Option<bool>,
    tested: usize,
}

impl Verdicts {
    /// The passing entries, if the dictionary is, or now can be, walked whole.
    ///
    /// `codes` is about how many codes into it are still to be matched.
    pub fn passing(&mut self, dictionary: &ArrayRef, codes: usize, test: Test) -> Option<Passing<'_>> {
        self.follow(dictionary);
        if self.whole.is_none() && !self.walk_failed && dictionary.len() <= codes {
            self.tested += dictionary.len();
            self.whole = test(dictionary.clone()).ok().map(|table| {
                let (count, mut only) = (table.count(), 0);
                if count == 1 {
                    table.bits().for_each_set(|code| only = code as u32);
                }
                (table, count, only)
            });
            self.walk_failed = self.whole.is_none();
        }
        let (table, count, only) = self.whole.as_ref()?;
        Some(Passing {
            codes: if *count == 1 { CodeTest::Equal(*only) } else { CodeTest::Table(table) },
            none: *count == 0,
        })
    }

    /// The verdict on each of `codes`, testing only the entries among them that are new.
    pub fn of_codes(&mut self, dictionary: &ArrayRef, codes: &[u32], test: Test) -> Result<RowMask> {
        self.follow(dictionary);
        self.partial.resize(dictionary.len(), None);
        let mut new = Vec::new();
        for &code in codes {
            if self.partial.get(code as usize).ok_or_else(|| code_outside(dictionary.len()))?.is_none() {
                new.push(code);
            }
        }
        if !new.is_empty() {
            new.sort_unstable();
            new.dedup();
            self.tested += new.len();
            let new = UInt32Array::from(new);
            let passed = test(take(dictionary, &new, None)?)?;
            for (row, &code) in new.values().iter().enumerate() {
                self.partial[code as usize] = Some(passed.get(row));
            }
        }
        Ok(codes.iter().map(|&code| self.partial[code as usize] == Some(true)).collect())
    }

    /// Whether NULL passes. It is in no dictionary, so it is tested apart.
    pub fn null_passes(&mut self, stored: &DataType, test: Test) -> Result<bool> {
        match self.null_passes {
            Some(passes) => Ok(passes),
            None => Ok(*self.null_passes.insert(test(new_null_array(stored, 1))?.get(0))),
        }
    }

    /// Whether it is proven that no row passes, where `dictionary` holds every value but NULL.
    pub(crate) fn rule_out(&mut self, dictionary: &ArrayRef, rows: usize, may_have_null: bool, test: Test) -> bool {
        let null_fails = !may_have_null || matches!(self.null_passes(dictionary.data_type(), test), Ok(false));
        null_fails && self.passing(dictionary, rows, test).is_some_and(|passing| passing.none)
    }

    /// The entries tested since the last call.
    pub(crate) fn take_tested(&mut self) -> usize {
        std::mem::take(&mut self.tested)
    }

    /// Forgets the verdicts if they are on another dictionary.
    fn follow(&mut self, dictionary: &ArrayRef) {
        if !self.dictionary.as_ref().is_some_and(|known| Arc::ptr_eq(known, dictionary)) {
            let (null_passes, tested) = (self.null_passes, self.tested);
            *self = Self { dictionary: Some(dictionary.clone()), null_passes, tested, ..Self::default() };
        }
    }
}

/// The error for a code that names no entry.
pub fn code_outside(entries: usize) -> Error {
    Error::damaged(format!("a code lies outside its dictionary of {entries} values"))
}
