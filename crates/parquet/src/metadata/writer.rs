//! The statistics that some writers are known to get wrong.

/// What not to believe of a file, by the writer that its footer names.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Faults {
    /// Arrow's C++ writer compared decimals stored as bytes wrongly before version 4.
    pub(super) decimal_bounds: bool,
    /// Before version 6 it counted no NULLs in a column that it was given as a dictionary.
    pub(super) null_counts: bool,
    /// fastparquet takes the bounds of a categorical column in the order of its categories.
    pub(super) dictionary_bounds: bool,
}

impl Faults {
    pub(super) fn of(writer: &[u8]) -> Self {
        let arrow_version = match writer.strip_prefix(b"parquet-cpp-arrow version ") {
            Some(&[major @ b'0'..=b'9', b'.', ..]) => Some(major - b'0'),
            _ => writer.starts_with(b"parquet-cpp version").then_some(0),
        };
        Self {
            decimal_bounds: arrow_version.is_some_and(|major| major < 4),
            null_counts: arrow_version.is_some_and(|major| major < 6),
            dictionary_bounds: writer.starts_with(b"fastparquet"),
        }
    }
}
