//! Indents the counters of `EXPLAIN ANALYZE` under their plan nodes.
//!
//! A node is not told its depth when it is printed, so it writes its further lines as if it were the root.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};

/// How a node starts each line after its first.
const DETAIL: &str = "    | ";

/// A column of plans, with each line of details moved in as far as its node.
pub(crate) fn indent_details(column: ArrayRef) -> ArrayRef {
    let Some(plans) = column.as_string_opt::<i32>() else { return column };
    Arc::new(plans.iter().map(|plan| plan.map(indent)).collect::<StringArray>())
}

fn indent(plan: &str) -> String {
    let (mut out, mut margin) = (String::with_capacity(plan.len()), "");
    for line in plan.split_inclusive('\n') {
        if line.starts_with(DETAIL) {
            out.push_str(margin);
        } else {
            margin = &line[..line.len() - line.trim_start_matches(' ').len()];
        }
        out.push_str(line);
    }
    out
}
