//! Bounds what is kept of one file, since a single byte of it can become a structure of a hundred.

use nilas_scan::{Error, Result};

/// Writers start a new manifest after some tens of thousands of entries.
const MAX_ITEMS: u64 = 1 << 22;

/// A count of one kind of item in a file.
pub(crate) struct Quota {
    items: &'static str,
    used: u64,
}

impl Quota {
    /// `items` names them in the error.
    pub(crate) fn of(items: &'static str) -> Self {
        Self { items, used: 0 }
    }

    /// Counts items that are about to be kept.
    pub(crate) fn take(&mut self, count: u64) -> Result<()> {
        self.used = self.used.saturating_add(count);
        if self.used > MAX_ITEMS {
            return Err(Error::unsupported(format!("it holds more than the limit of {MAX_ITEMS} {}", self.items)));
        }
        Ok(())
    }
}
