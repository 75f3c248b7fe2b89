//! The tables of a hash join, and the sets of keys that it hands to scans.
//!
//! A [`JoinTable`] maps each distinct key to one build row, from which the others with that key are
//! chained. Dense integer keys are addressed directly, through a [`KeyBitmap`]; others are hashed.
//! Threads build one table together, each inserting its own share of the rows.

mod bitmap;
mod bloom;
mod contiguous;
mod equal;
mod hashed;
mod integers;
mod shared;
mod table;

pub use bitmap::KeyBitmap;
pub use bloom::KeyBloom;
pub use contiguous::{KeySummary, filled_range};
pub use integers::{integer_bounds, within};
pub use table::{JoinTable, NO_ROW, RowsNeeded, TableOptions};
