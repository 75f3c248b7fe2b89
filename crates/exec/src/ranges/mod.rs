//! Proves from a table's layout that groups cannot meet, so that an aggregate need not merge them.
//!
//! `lineage` traces each key to a column of the scan, through functions that `monotone` knows.
//! `survey` collects the scan's files or row groups with their bounds, as `span`s. `declared` proves
//! which declared splits no group crosses, and `layout` cuts the parts into ranges, with the
//! `interior` of each. `declaration` binds what the user declared to a table.

mod declaration;
mod declared;
mod interior;
mod layout;
mod lineage;
mod monotone;
mod span;
mod spread;
mod survey;

pub use declaration::{DeclaredKey, DeclaredRanges};
pub(crate) use interior::Interior;
pub(crate) use spread::{Apart, GroupKeys};
pub(crate) use survey::{MAX_FOOTERS, MAX_OPEN_FILES, REMOTE_READERS, Range, Survey, survey};
