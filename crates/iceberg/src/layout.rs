//! Guesses from a manifest where a data file's columns lie, so that a store can send them with the footer.
//!
//! In a file of one row group, writers put the columns end to end in the schema's order. A wrong guess wastes the
//! bytes that it fetched and no more: what is read is always what the footer names.

use std::ops::Range;

use crate::avro::Cursor;
use crate::manifest::Metric;
use crate::metadata::{Field, Kind};
use crate::plan::File;

/// The first column follows Parquet's magic bytes.
const FIRST_OFFSET: u64 = 4;

/// The footer and the indexes take at most one part in so many of a file whose columns are all accounted for.
const PARTS_OF_FILE: u64 = 8;

/// Each size is found by a walk of the entry's map.
const MAX_LEAVES: usize = 1000;

/// The bytes of the `wanted` among a table's `fields`, or none if the manifest does not tell.
pub(crate) fn likely_ranges(file: &File, fields: &[Field], wanted: &[usize]) -> Vec<Range<u64>> {
    let entry = file.entry();
    let size = |id| file.open.manifest.metric(entry, Metric::Sizes).find(id, Cursor::long)?.try_into().ok();
    let placed = entry.is_unsplit.then(|| place(fields, size, entry.bytes)).flatten().unwrap_or_default();
    wanted.iter().filter_map(|&column| placed.get(column).cloned()).collect()
}

/// The range of each field in a file of `bytes`, given each leaf's `size`, if together they nearly fill it.
fn place(fields: &[Field], size: impl Fn(i32) -> Option<u64>, bytes: u64) -> Option<Vec<Range<u64>>> {
    let (mut end, mut ids, mut placed) = (FIRST_OFFSET, Vec::new(), Vec::new());
    for field in fields {
        let (start, known) = (end, ids.len());
        add_leaves(field, &mut ids);
        let own = ids.get(known..).filter(|_| ids.len() <= MAX_LEAVES)?;
        // A column that was added after the file was written has no size.
        end = own.iter().filter_map(|&id| size(id)).try_fold(start, u64::checked_add)?;
        placed.push(start..end);
    }
    (bytes.checked_sub(end)? <= bytes / PARTS_OF_FILE).then_some(placed)
}

fn add_leaves(field: &Field, ids: &mut Vec<i32>) {
    match &field.kind {
        Kind::Struct(children) => children.iter().for_each(|child| add_leaves(child, ids)),
        Kind::List(element) => add_leaves(element, ids),
        Kind::Map(pair) => pair.iter().for_each(|child| add_leaves(child, ids)),
        Kind::Primitive(_) | Kind::Null | Kind::Unsupported(_) => ids.push(field.id),
    }
}

#[cfg(test)]
#[expect(clippy::unwrap_used, reason = "a test")]
mod tests {
    use serde_json::json;

    use super::*;

    fn fields() -> Vec<Field> {
        let list = json!({"type": "list", "element-id": 5, "element": "long", "element-required": false});
        let fields = [(1, json!("long")), (2, list), (4, json!("int")), (3, json!("string"))];
        let fields = fields.map(|(id, kind)| json!({"id": id, "name": format!("c{id}"), "type": kind}));
        Field::parse_all(&json!({"fields": fields})).unwrap()
    }

    #[test]
    fn columns_follow_each_other_in_the_order_of_the_schema() {
        let size = |id| [(1, 100), (5, 300), (3, 500)].into_iter().find(|pair| pair.0 == id).map(|pair| pair.1);
        assert_eq!(place(&fields(), size, 1000), Some(vec![4..104, 104..404, 404..404, 404..904]));
    }

    #[test]
    fn sizes_that_do_not_add_up_to_the_file_give_no_guess() {
        assert_eq!(place(&fields(), |_| Some(100), 1000), None);
        assert_eq!(place(&fields(), |_| Some(300), 1000), None);
        assert_eq!(place(&fields(), |_| Some(u64::MAX), 1000), None);
    }
}
