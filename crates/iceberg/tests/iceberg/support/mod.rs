//! A table writer, a file format and a row-by-row scan, none of which shares code with the crate.

mod manifests;
mod scan;
mod table;

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, StringViewArray};
use arrow::datatypes::{DataType, Field};
pub use manifests::Layout;
use nilas_scan::{Condition, Context, ErrorKind, Result, Switch, Test, Value};
pub use scan::{open, rows, rows_where, tasks};
use serde_json::{Value as Json, json};
pub use table::{File, Fixture};

pub fn field(id: i32, name: &str, kind: impl Into<Json>) -> Json {
    json!({"id": id, "name": name, "type": kind.into(), "required": false})
}

/// A stored field with an id, and a name that says nothing.
pub fn stored(id: i32, data_type: &DataType) -> Field {
    let metadata = HashMap::from([("PARQUET:field_id".into(), id.to_string())]);
    Field::new(format!("c{id}"), data_type.clone(), true).with_metadata(metadata)
}

pub fn ints<T: Into<Option<i32>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<Int32Array>())
}

pub fn longs<T: Into<Option<i64>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<Int64Array>())
}

pub fn texts<'a, T: Into<Option<&'a str>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<StringViewArray>())
}

pub fn everything() -> Condition {
    Condition::And(Vec::new())
}

pub fn equals(column: usize, value: Value) -> Condition {
    Condition::Test(column, Test::In(vec![value]))
}

/// A context with these switches off.
pub fn without(switches: &[Switch]) -> Arc<Context> {
    let mut context = Context::default();
    switches.iter().for_each(|&switch| context.switches.set(switch, false));
    Arc::new(context)
}

/// Asserts an error of this kind whose message holds each of `words`.
#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no '{word}' in: {error}");
    }
}
