//! Keeps the files of an Iceberg table from passing for plain ones.
//!
//! A table's folder also holds delete files, deleted rows and the files of old snapshots. A path that sweeps
//! up a table is refused. One that is spelled out to a place inside a table is taken as meant, with a notice.

use std::collections::HashSet;
use std::path::Path;

use super::listing::{Listing, on_disk};
use crate::{Error, Result};

/// Refuses a listing that reaches into a table, and returns the notice for one that starts inside a table.
pub(super) fn check(path: &str, listing: &Listing, is_table: fn(&str) -> bool) -> Result<Option<String>> {
    let table_at = |folder: &Path| {
        let folder = on_disk(folder);
        folder.to_str().filter(|name| folder.join("metadata").is_dir() && is_table(name)).map(str::to_owned)
    };
    let mut seen = HashSet::new();
    for file in &listing.paths {
        let folders = Path::new(file).ancestors().skip(1);
        let mut unseen = folders.take_while(|folder| folder.starts_with(&listing.root) && seen.insert(*folder));
        if let Some(table) = unseen.find_map(table_at) {
            return Err(Error::invalid(format!(
                "'{path}' covers the Iceberg table '{table}', whose files cannot be read as plain Parquet; \
                 name the table itself, or a path that leaves it out"
            )));
        }
    }
    let root = on_disk(&listing.root).canonicalize().ok();
    Ok(root.and_then(|root| root.ancestors().skip(1).find_map(table_at)).map(|table| {
        format!("'{path}' is inside the Iceberg table '{table}' and is read as plain Parquet: deletes are not applied")
    }))
}
