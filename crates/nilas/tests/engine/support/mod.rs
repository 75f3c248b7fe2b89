//! Writers of test tables, and a way to ask each query in every configuration.

pub mod iceberg;
mod parquet_file;
mod query;
mod random;

pub use parquet_file::{Folder, layout, longs, texts};
pub use query::{Db, Mode, NO_ROWS, assert_same_rows, lines};
pub use random::{effort, for_each_seed, pick};
