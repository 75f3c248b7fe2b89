//! Asks a store for a file's columns and deletes together with its footer, which saves a round trip.
//!
//! That is done only where the footer cannot make them unnecessary: every row of the file passes the filters.

use super::Scan;
use crate::{Counter, Expected, FileTask, Filter, Outcome, Prefetch, Source, Switch};

/// The requests for a file that is about to be opened. Its bytes are kept while this lasts.
#[derive(Default)]
pub(super) struct Foreseen {
    _footer: Expected,
    _columns: Prefetch,
}

impl Foreseen {
    /// Makes the requests, and waits for the deletes.
    pub(super) fn new(task: &dyn FileTask, scan: &Scan) -> Self {
        let context = &scan.context;
        if !scan.is_remote || !context.on(Switch::ReadAhead) || !is_read_whole(task, scan) || task.format().is_err() {
            return Self::default();
        }
        let footer = Source::expect_footer(task.path(), task.bytes(), context);
        let mut columns = footer.prefetch(task.likely_ranges(&scan.request.projection), task.bytes().unwrap_or(0));
        if !columns.is_empty() && context.has_spare_budget() && columns.start_whole(context) {
            context.count(Counter::FilesForeseen, 1);
        }
        task.load_deletes_early();
        Self { _footer: footer, _columns: columns }
    }
}

fn is_read_whole(task: &dyn FileTask, scan: &Scan) -> bool {
    let request = &scan.request;
    let may_end_early = request.limit.is_some() || request.runtime.is_some();
    let may_skip = task.only_row_groups().is_some() || task.is_mostly_deleted();
    let all_pass = |filter: &Filter| {
        filter.condition.outcome(&mut |column, test| test.outcome(&task.summary(column))) == Outcome::All
    };
    !may_end_early && !may_skip && request.filters.iter().all(all_pass)
}
