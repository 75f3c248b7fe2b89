//! Finds files whose column metrics contradict their partition values.
//!
//! A tool that adds existing files takes a partition value from a file's bounds, and so overlooks its NULLs.
//! Of such a stray file the partition proves nothing. A false alarm costs only the shortcuts that it would allow.

use nilas_scan::{Summary, Value};

use crate::manifest::{Entry, Manifest};
use crate::metadata::Primitive;
use crate::partition::Partition;

/// Whether an entry's metrics show a value of the column `id` that its partition does not allow.
pub(crate) fn strays(manifest: &Manifest, entry: &Entry, partition: &Partition, id: i32, kind: Primitive) -> bool {
    let allowed = partition.summary(id);
    if allowed == Summary::UNKNOWN {
        return false;
    }
    let Summary { low, high, .. } = manifest.summary_by_id(entry, id, kind);
    let [values, nulls] = manifest.counts(entry, id);
    let has_value = low.is_some() || high.is_some() || nulls.is_some_and(|nulls| nulls >= 0 && values > Some(nulls));
    (nulls > Some(0) && !allowed.may_have_null)
        || (has_value && !allowed.may_have_value)
        || exceeds(low.as_ref(), high.as_ref(), &allowed)
}

/// Whether a column's bounds reach beyond those of `allowed`.
fn exceeds(low: Option<&Value>, high: Option<&Value>, allowed: &Summary) -> bool {
    let below = |a: Option<&Value>, b: Option<&Value>| a.zip(b).is_some_and(|(a, b)| a < b);
    let (least, most) = (allowed.low.as_ref(), allowed.high.as_ref());
    match (low, least) {
        _ if below(high, least) || below(most, low) => true,
        // Bounds on bytes may be cut short, which makes the lower one a prefix, and the upper one larger.
        (Some(Value::Bytes(bound)), Some(Value::Bytes(only))) if least == most => {
            !only.starts_with(bound) || (only == bound && below(most, high))
        }
        _ if matches!(low.or(high), Some(Value::Bytes(_))) => false,
        _ => below(low, least) || below(most, high),
    }
}
