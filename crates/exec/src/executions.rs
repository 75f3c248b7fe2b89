//! Counts how often each partition of a plan node has been executed.
//!
//! Some operators execute their input again. Our nodes' partitions share their work, so a partition's n-th execution
//! must take part in the node's n-th run, however far the other partitions have come.

#[derive(Debug, Default)]
pub(crate) struct Executions(Vec<usize>);

impl Executions {
    /// Counts an execution of `partition`, and returns the number of its run, from zero.
    pub(crate) fn begin(&mut self, partition: usize) -> usize {
        self.0.resize(self.0.len().max(partition + 1), 0);
        self.0[partition] += 1;
        self.0[partition] - 1
    }

    /// Whether `partition` has yet to take part in `run`.
    pub(crate) fn is_due(&self, partition: usize, run: usize) -> bool {
        self.0.get(partition).is_none_or(|&count| count <= run)
    }
}
