//! Keeps a table fast and small, without changing its rows.

mod compact;
mod copy;
mod expire;

pub use compact::Rewrite;
pub use expire::{Expired, Expiry};
