//! Proves that a delete file applies to none of the data files that stay.

use std::collections::{HashMap, HashSet};

use nilas_iceberg::inventory::{Content, Inventory, ListedFile};

use crate::Result;

/// The snapshot's delete files that delete no row of `live`.
pub(super) fn dead_deletes(inventory: &Inventory, live: &[ListedFile]) -> Result<Vec<ListedFile>> {
    let deletes = inventory.delete_files()?;
    let paths: HashSet<_> = live.iter().map(ListedFile::path).collect();
    // By kind of delete and partition, the least sequence number of a file that such deletes may reach. Equality
    // deletes without a partition reach into all.
    let mut oldest = HashMap::new();
    for file in live.iter().filter(|_| deletes.iter().any(|delete| delete.referenced_file().is_none())) {
        let (sequence, partition, by_key) = (file.sequence()?, Some(file.partition()), file.has_equality_deletes()?);
        let scopes =
            [(file.has_position_deletes()?, (false, partition)), (by_key, (true, partition)), (by_key, (true, None))];
        for (_, scope) in scopes.into_iter().filter(|(is_reached, _)| *is_reached) {
            oldest.entry(scope).and_modify(|least: &mut i64| *least = sequence.min(*least)).or_insert(sequence);
        }
    }
    let mut dead = Vec::new();
    for delete in &deletes {
        let (sequence, by_key) = (delete.sequence()?, delete.content() == Content::EqualityDeletes);
        let partition = Some(delete.partition()).filter(|_| !(by_key && delete.is_unpartitioned()));
        let applies = match (delete.referenced_file(), oldest.get(&(by_key, partition))) {
            (Some(path), _) => paths.contains(path),
            (None, Some(&oldest)) => oldest < sequence || oldest == sequence && !by_key,
            (None, None) => false,
        };
        dead.extend((!applies).then(|| delete.clone()));
    }
    Ok(dead)
}
