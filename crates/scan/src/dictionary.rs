//! A filter's verdicts on a dictionary, evaluated once and kept for every code that uses it.
//!
//! A dictionary is walked whole when that is no more work than testing the codes. Otherwise, or if
//! the test fails on some entry, only the entries that wanted rows use are tested, so a value that
//! no such row holds raises no error. Nothing here knows how a format stores its codes.

use std::sync::{Arc, OnceLock, Weak};

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use nilas_kernels::{CodeTest, RowMask};
use parking_lot::Mutex;

use crate::{Error, Predicate, Result};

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

/// Every entry's verdict, how many pass, and the code of one that does. `None` if the test failed on some entry.
type Walk = Arc<OnceLock<Option<(RowMask, usize, u32)>>>;

/// The walks over one file's dictionaries, for the row groups that share a dictionary and the threads that scan them.
///
/// A walk is kept for as long as its predicate and its dictionary last, and is found by their addresses.
#[derive(Clone, Debug, Default)]
pub(crate) struct Walks(Arc<Mutex<Vec<KeptWalk>>>);

type KeptWalk = (Weak<dyn Predicate>, Weak<dyn Array>, Walk);

impl Walks {
    /// Verdicts of `predicate` that use these walks, and add to them.
    pub(crate) fn verdicts(&self, predicate: &Arc<dyn Predicate>) -> Verdicts {
        Verdicts { shared: Some((self.clone(), Arc::downgrade(predicate))), ..Verdicts::default() }
    }

    fn of(&self, predicate: &Weak<dyn Predicate>, dictionary: &ArrayRef) -> Walk {
        let (mut walks, dictionary) = (self.0.lock(), Arc::downgrade(dictionary));
        walks.retain(|(predicate, dictionary, _)| predicate.strong_count() != 0 && dictionary.strong_count() != 0);
        if let Some((.., walk)) = walks.iter().find(|kept| kept.0.ptr_eq(predicate) && kept.1.ptr_eq(&dictionary)) {
            return walk.clone();
        }
        let walk = Walk::default();
        walks.push((predicate.clone(), dictionary, walk.clone()));
        walk
    }
}

/// What one filter has learnt about the dictionary that it saw last.
#[derive(Debug, Default)]
pub struct Verdicts {
    dictionary: Option<ArrayRef>,
    whole: Walk,
    shared: Option<(Walks, Weak<dyn Predicate>)>,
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
        let walk = || {
            self.tested += dictionary.len();
            test(dictionary.clone()).ok().map(|table| {
                let (count, mut only) = (table.count(), 0);
                if count == 1 {
                    table.bits().for_each_set(|code| only = code as u32);
                }
                (table, count, only)
            })
        };
        let whole = if dictionary.len() <= codes { self.whole.get_or_init(walk) } else { self.whole.get()? };
        let (table, count, only) = whole.as_ref()?;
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
            self.whole = self.shared.as_ref().map_or_else(Walk::default, |(walks, own)| walks.of(own, dictionary));
            self.dictionary = Some(dictionary.clone());
            self.partial.clear();
        }
    }
}

/// The error for a code that names no entry.
pub fn code_outside(entries: usize) -> Error {
    Error::damaged(format!("a code lies outside its dictionary of {entries} values"))
}
