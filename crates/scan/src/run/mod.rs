//! Runs a scan: threads pull work from one queue, and each carries a row mask down the funnel.
//!
//! `queue` hands out the work, `file` binds a file's columns, `prune` proves row groups and pages
//! unnecessary, `row_group` reads what is left through the `stages`, and `scanner` drives it all.
//! For a table on a store, `ahead` does the steps that wait for the network before a scanner needs them,
//! and `foresee` does some of them at once.

mod ahead;
mod coded;
mod columns;
mod conjunction;
mod costs;
mod file;
mod foresee;
mod lead;
mod parts;
mod prune;
mod queue;
mod row_group;
mod scanner;
mod stages;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arrow::datatypes::SchemaRef;
pub use lead::Lead;
pub use parts::Part;
pub use scanner::{Scanner, Step};

use self::queue::Queue;
use crate::{Condition, Context, FileGroup, Filter, Hidden, Result, RuntimeFilters, Switch, Table};

/// What to read from a table. Columns are numbered through the table's own, and then `hidden`.
#[derive(Clone, Debug)]
pub struct Request {
    /// The table.
    pub table: Arc<dyn Table>,
    /// The hidden columns that follow the table's own.
    pub hidden: Vec<Hidden>,
    /// The columns to return.
    pub projection: Vec<usize>,
    /// Their names and types. A column given as `Dictionary(UInt32, _)` comes as codes: those of the
    /// file where it has any, and otherwise one for each row, into values that may repeat.
    pub schema: SchemaRef,
    /// A row is returned if it passes all of these.
    pub filters: Vec<Filter>,
    /// Further filters that appear while the scan runs.
    pub runtime: Option<Arc<dyn RuntimeFilters>>,
    /// The values that a top-k sort above wants most.
    pub lead: Option<Lead>,
    /// The scan may stop once it has returned this many rows.
    pub limit: Option<usize>,
}

/// One run of a [`Request`], shared by the threads that carry it out.
pub struct Scan {
    request: Request,
    /// The filters as they were before those on one column were merged.
    unmerged: Vec<Filter>,
    context: Arc<Context>,
    queue: Queue,
    returned: AtomicUsize,
    /// Whether the table is. A local one may still list remote files.
    is_remote: bool,
}

impl Scan {
    /// Prepares a scan. Nothing is read until a [`Scanner`] steps.
    pub fn new(mut request: Request, context: Arc<Context>) -> Arc<Self> {
        let unmerged = request.filters.clone();
        request.filters = conjunction::merge_by_column(request.filters);
        request.runtime = request.runtime.filter(|_| context.on(Switch::RuntimeFilters));
        let is_remote = request.table.is_remote();
        Arc::new(Self { request, is_remote, unmerged, context, queue: Queue::new(), returned: AtomicUsize::new(0) })
    }

    /// One thread's part of the scan. Any number of scanners together return each row once.
    pub fn scanner(self: &Arc<Self>) -> Scanner {
        Scanner::new(self.clone(), None)
    }

    /// The table that it reads.
    pub fn table(&self) -> &dyn Table {
        &*self.request.table
    }

    /// The scan's settings and counters.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Whether its work may wait for the network.
    pub fn is_remote(&self) -> bool {
        self.is_remote || self.context.network.is_used()
    }

    /// About how much of the table has been dealt with, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.queue.progress()
    }

    /// The table's groups of files. A join above has its filter by now, which prunes manifests too.
    fn plan(&self) -> Result<Vec<Box<dyn FileGroup>>> {
        let runtime = self.runtime_filters();
        let filters = self.request.filters.iter().chain(runtime.iter().flat_map(|filters| filters.iter()));
        let condition = Condition::And(filters.map(|filter| filter.condition.clone()).collect());
        self.request.table.plan(&Arc::new(condition), &self.context)
    }

    fn keeps_deleted(&self) -> bool {
        self.request.hidden.contains(&Hidden::Deleted)
    }

    fn runtime_filters(&self) -> Option<Arc<[Filter]>> {
        self.request.runtime.as_ref().map(|runtime| runtime.current())
    }
}
