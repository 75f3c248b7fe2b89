//! What an aggregate did, as `EXPLAIN ANALYZE` shows it.

use std::fmt;

use nilas_kernels::GroupCounts;
use parking_lot::Mutex;

#[derive(Debug, Default)]
pub(super) struct Report(Mutex<Facts>);

#[derive(Debug, Default)]
pub(super) struct Facts {
    /// Which groups were merged, and why.
    pub(super) merge: Option<(&'static str, String)>,
    pub(super) rows: GroupCounts,
    /// Values that vector code reduced, once an aggregate without keys has run.
    pub(super) vectorised: Option<usize>,
    pub(super) tallied: usize,
    pub(super) groups_finished_early: usize,
    pub(super) ranges_given_up: usize,
    pub(super) states_merged: usize,
    pub(super) spills: usize,
    pub(super) bytes_spilled: usize,
}

impl Report {
    pub(super) fn note(&self, change: impl FnOnce(&mut Facts)) {
        change(&mut self.0.lock());
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Facts {
            merge,
            rows,
            vectorised,
            tallied,
            groups_finished_early,
            ranges_given_up,
            states_merged,
            spills,
            bytes_spilled,
        } = &*self.0.lock();
        if let Some(values) = vectorised {
            write!(out, ", values_vectorised={values}")?;
        }
        let Some((merge, reason)) = merge else { return Ok(()) };
        let GroupCounts { by_array, by_run, by_hash } = rows;
        match ranges_given_up {
            0 => write!(out, ", merge={merge} ({reason})")?,
            ranges => {
                let merge = if *groups_finished_early == 0 { "all" } else { "edges" };
                write!(out, ", merge={merge} ({reason}; but {ranges} of the ranges outgrew the memory limit)")?;
            }
        }
        write!(out, "\n    | keys:       keys_by_run={by_run} keys_by_array={by_array} keys_by_hash={by_hash}")?;
        write!(out, "\n    | values:     values_tallied={tallied}")?;
        write!(out, "\n    | groups:     finished_in_range={groups_finished_early} states_merged={states_merged}")?;
        write!(out, "\n    | memory:     spills={spills} bytes_spilled={bytes_spilled}")
    }
}
