//! The loops that touch every value: row masks, bit unpacking, hashes and key sets.
//! The crate is internal to nilas, and may change in any release.
//!
//! All of the project's `unsafe` code lives here, behind safe functions. Vector code is chosen at
//! run time by [`Isa`], and each vector loop has a portable twin that the tests hold it to.

#![allow(unsafe_code)]

mod arithmetic;
mod codes;
mod groups;
mod hash;
mod isa;
mod join;
mod keys;
mod mask;
mod packed;
mod positions;
mod reduce;
mod select;
mod snappy;
mod views;

pub use arithmetic::{floor_to, narrow_decimals};
pub use codes::{Code, largest_code, match_codes};
pub use groups::{GroupCounts, GroupShortcuts, Grouper, StringIds, bounds};
pub use hash::{HashBuffer, NULL_HASH, Seed};
pub use isa::Isa;
pub use join::{
    JoinTable, KeyBitmap, KeyBloom, KeySummary, NO_ROW, RowsNeeded, TableOptions, filled_range, integer_bounds, within,
};
pub use keys::KeyIndex;
pub use mask::{Bits, RowMask};
pub use packed::{CodeTest, Packed};
pub use positions::{PositionSet, PositionSetBuilder};
pub use reduce::{Reduction, reduce};
pub use select::{coded, gather, select, set_places, spread};
pub use snappy::decompress_snappy;
pub use views::{ViewBuilder, parse_views};
