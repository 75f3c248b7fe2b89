//! Finds the matches of one probe batch, at most a batch of pairs at a time.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, RecordBatch, UInt32Array};
use arrow::compute::{FilterBuilder, prep_null_mask_filter};
use arrow::datatypes::{ToByteSlice, UInt32Type};
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use nilas_kernels::{Isa, JoinTable, NO_ROW, RowMask, select};

use super::build::{Build, ProbeFacts};
use super::spec::{Alone, JoinSpec, Rows, assemble, decoded, evaluate, set_rows};

/// What the table holds for each entry of the dictionary that was probed last.
#[derive(Default)]
pub(super) struct DictionaryMatches {
    dictionary: Option<ArrayRef>,
    found: Vec<u32>,
}

impl DictionaryMatches {
    fn find(&mut self, table: &JoinTable, codes: &DictionaryArray<UInt32Type>) -> Result<Vec<u32>> {
        if !self.dictionary.as_ref().is_some_and(|known| Arc::ptr_eq(known, codes.values())) {
            table.find(std::slice::from_ref(codes.values()), &mut self.found)?;
            self.dictionary = Some(codes.values().clone());
        }
        let of_code = |&code: &u32| self.found.get(code as usize).copied().unwrap_or(NO_ROW);
        let mut found: Vec<u32> = codes.keys().values().iter().map(of_code).collect();
        if let Some(nulls) = codes.nulls() {
            let mut of_null = Vec::new();
            table.find(&[arrow::array::new_null_array(codes.values().data_type(), 1)], &mut of_null)?;
            (!nulls.inner()).set_indices().for_each(|row| found[row] = of_null[0]);
        }
        Ok(found)
    }
}

/// A probe batch whose pairs are being listed.
pub(super) struct Probe {
    pub(super) batch: RecordBatch,
    /// For each row, the next build row to pair it with.
    found: Vec<u32>,
    /// The first row that may have pairs left.
    row: usize,
    /// The rows with a match. With a residual filter, those so far.
    matched: RowMask,
}

impl Probe {
    pub(super) fn new(
        spec: &JoinSpec,
        build: &Build,
        facts: &ProbeFacts,
        known: &mut DictionaryMatches,
        batch: RecordBatch,
    ) -> Result<Self> {
        let (keys, mut found) = (evaluate(&spec.probe_keys, &batch)?, Vec::new());
        if spec.not_in {
            facts.note(&keys[0]);
        }
        match keys[0].as_dictionary_opt().filter(|_| keys.len() == 1) {
            Some(codes) => found = known.find(&build.table, codes)?,
            None => build.table.find(&keys.into_iter().map(decoded).collect::<Result<Vec<_>>>()?, &mut found)?,
        }
        if spec.residual.is_some() {
            return Ok(Self { matched: RowMask::filled(found.len(), false), batch, found, row: 0 });
        }
        if spec.build_alone() != Alone::None {
            // Whoever marks a key's first row marks the others too.
            for &first in found.iter().filter(|&&first| first != NO_ROW && !build.is_matched(first - 1)) {
                std::iter::successors(Some(first), |&row| Some(build.table.next(row)).filter(|&next| next != NO_ROW))
                    .for_each(|row| build.mark(row - 1));
            }
        }
        let row = if spec.returns_pairs() { 0 } else { found.len() };
        Ok(Self { matched: JoinTable::matched(&found), batch, found, row })
    }

    pub(super) fn is_done(&self) -> bool {
        self.row == self.found.len()
    }

    /// The rows with a match, once it is done.
    pub(super) fn into_matched(self) -> (RecordBatch, RowMask) {
        (self.batch, self.matched)
    }

    /// Settles about `most` more pairs, and returns them if the join returns pairs.
    pub(super) fn next_pairs(&mut self, spec: &JoinSpec, build: &Build, most: usize) -> Result<Option<RecordBatch>> {
        let (mut build_rows, mut probe_rows) = match build.table.has_chains() {
            true => self.chained_pairs(spec, build, most),
            false => self.single_pairs(spec, build),
        };
        if let Some(residual) = spec.residual.as_ref().filter(|_| !probe_rows.is_empty()) {
            let sides = [Rows::Some(&build.rows, &build_rows), Rows::Some(&self.batch, &probe_rows)];
            let pairs = assemble(residual.column_indices(), residual.schema(), sides, None, probe_rows.len())?;
            let passed = residual.expression().evaluate(&pairs)?.into_array(pairs.num_rows())?;
            let passed = arrow::compute::cast(&passed, &arrow::datatypes::DataType::Boolean)?;
            let passed = as_boolean_array(&passed)?;
            let passed = if passed.null_count() == 0 { passed.clone() } else { prep_null_mask_filter(passed) };
            let passed = FilterBuilder::new(&passed).optimize().build();
            build_rows = passed.filter(&build_rows)?.as_primitive().clone();
            probe_rows = passed.filter(&probe_rows)?.as_primitive().clone();
            if spec.build_alone() != Alone::None {
                build_rows.values().iter().for_each(|&row| build.mark(row));
            }
            if spec.probe_alone() != Alone::None {
                probe_rows.values().iter().for_each(|&row| self.matched.set(row as usize));
            }
        }
        if !spec.returns_pairs() || probe_rows.is_empty() {
            return Ok(None);
        }
        let each_once = !build.table.has_chains() && probe_rows.len() == self.found.len();
        let probe = if each_once { Rows::All(&self.batch) } else { Rows::Some(&self.batch, &probe_rows) };
        spec.output(Rows::Some(&build.rows, &build_rows), probe, probe_rows.len()).map(Some)
    }

    /// Every pair, where no build key repeats.
    fn single_pairs(&mut self, spec: &JoinSpec, build: &Build) -> (UInt32Array, UInt32Array) {
        self.row = self.found.len();
        let candidates = spec.residual.as_ref().map(|_| JoinTable::matched(&self.found));
        let candidates = candidates.as_ref().unwrap_or(&self.matched);
        let mut build_rows = Vec::<u32>::new();
        if build.table.has_rows() {
            select(Isa::best(), self.found.to_byte_slice(), candidates.bits(), &mut build_rows);
            build_rows.iter_mut().for_each(|row| *row -= 1);
        }
        (build_rows.into(), set_rows(candidates))
    }

    /// The next pairs along the chains. A semi, anti or mark join needs none of a row that has its match.
    fn chained_pairs(&mut self, spec: &JoinSpec, build: &Build, most: usize) -> (UInt32Array, UInt32Array) {
        let (mut build_rows, mut probe_rows) = (Vec::with_capacity(most), Vec::with_capacity(most));
        let settles = |alone| !spec.returns_pairs() && alone != Alone::None;
        let (settles_build, settles_probe, mut steps) = (settles(spec.build_alone()), settles(spec.probe_alone()), 0);
        while let Some(found) = self.found.get_mut(self.row) {
            let mut next = if settles_probe && self.matched.get(self.row) { NO_ROW } else { *found };
            while next != NO_ROW && steps < most {
                if !(settles_build && build.is_matched(next - 1)) {
                    build_rows.push(next - 1);
                    probe_rows.push(self.row as u32);
                }
                (next, steps) = (build.table.next(next), steps + 1);
            }
            if next != NO_ROW {
                *found = next;
                break;
            }
            self.row += 1;
        }
        (build_rows.into(), probe_rows.into())
    }
}
