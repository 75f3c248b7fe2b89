//! Pruning never drops a file that holds a passing row, and does drop those that it can.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::sync::Arc;

use arrow::array::{AsArray, Date32Array};
use arrow::compute::{DatePart, date_part};
use arrow::datatypes::Int32Type;
use nilas_scan::Switch::{BoundsPruning, ManifestPruning, PartitionPruning};
use nilas_scan::Value::{Bytes, Float, Int};
use nilas_scan::{Condition, Counter, Test, Value};
use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::*;

const DAY: i128 = 86_400_000_000;

fn passes(test: &Test, value: Option<&Value>) -> bool {
    match (test, value) {
        (_, None) => *test == Test::IsNull,
        (Test::IsNull, _) => false,
        (Test::NotNull, _) => true,
        (Test::In(values), Some(value)) => values.contains(value),
        (Test::NotIn(values), Some(value)) => !values.contains(value),
        (Test::Range(from, to), Some(value)) => (from.as_ref(), to.as_ref()).contains(value),
    }
}

/// Gives each value a file and checks random tests against them, with each level of pruning on alone.
fn check_transform(kind: &str, transform: &str, avro: &str, values: &[Value], partition: impl Fn(&Value) -> Json) {
    let (mut rng, mut t) = (StdRng::seed_from_u64(7), Fixture::new(3, &[field(1, "c", kind)]));
    let spec = t.partition_by(&[(transform, 1, json!(avro))]);
    let held = values.iter().map(Some).chain([None]);
    let files: Vec<_> = held.map(|value| (t.phantom(1).within(spec, json!([value.map(&partition)])), value)).collect();
    for manifest in files.chunks(3) {
        t.commit(&manifest.iter().map(|(file, _)| file).collect::<Vec<_>>());
    }
    let table = t.open();
    let contexts = [&[PartitionPruning][..], &[ManifestPruning], &[ManifestPruning, PartitionPruning]].map(without);
    for _ in 0..100 {
        let [a, b] = [0; 2].map(|_| values.choose(&mut rng).unwrap().clone());
        let mut end = |value| [Included(value), Unbounded].choose(&mut rng).unwrap().clone();
        let tests = [
            Test::Range(end(a.clone()), end(b.clone())),
            Test::Range(Excluded(a.clone()), Unbounded),
            Test::Range(Unbounded, Excluded(a.clone())),
            Test::In(Value::ascending(vec![a.clone(), b])),
            Test::NotIn(vec![a]),
            Test::IsNull,
            Test::NotNull,
        ];
        let test = tests.choose(&mut rng).unwrap();
        for context in &contexts {
            let found = tasks(&table, Condition::Test(0, test.clone()), context).unwrap();
            for (file, value) in files.iter().filter(|(_, value)| passes(test, *value)) {
                assert!(
                    found.iter().any(|task| task.path() == file.path()),
                    "{transform} of {kind} {value:?}: {test:?}"
                );
            }
        }
    }
    let pruned = contexts
        .map(|it| [Counter::ManifestsPruned, Counter::PartitionPruned].map(|by| it.counters.get(by).min(31) / 31));
    assert_eq!(pruned, [[1, 0], [0, 1], [0, 0]], "{transform} of {kind}");
}

fn int(value: &Value) -> i128 {
    if let Int(int) = value { *int } else { panic!("{value:?}") }
}

fn months(days: i128) -> i128 {
    let part =
        |part| date_part(&Date32Array::from(vec![days as i32]), part).unwrap().as_primitive::<Int32Type>().value(0);
    i128::from((part(DatePart::Year) - 1970) * 12 + part(DatePart::Month) - 1)
}

#[test]
fn time_transforms_keep_every_passing_row_even_as_old_java_wrote_them() {
    let days = [-800, -366, -365, -32, -31, -1, 0, 1, 31, 59, 365, 789, 790, 20_000];
    for (kind, day) in [("date", 1), ("timestamp", DAY), ("timestamptz_ns", DAY * 1000)] {
        let values: Vec<_> =
            days.iter().flat_map(|days| [-1, 0, day / 24].map(|ticks| Int(days * day + ticks))).collect();
        for transform in
            ["year", "month", "day", "hour"].into_iter().filter(|&transform| day > 1 || transform != "hour")
        {
            let period = |value: &Value| match transform {
                "year" => months(int(value).div_euclid(day)).div_euclid(12),
                "month" => months(int(value).div_euclid(day)),
                "day" => int(value).div_euclid(day),
                _ => int(value).div_euclid(day / 24),
            } as i32;
            check_transform(kind, transform, "int", &values, |value| json!(period(value)));
            if (kind, transform) != ("date", "day") {
                check_transform(kind, transform, "int", &values, |value| {
                    json!(period(value) + i32::from(int(value) < 0))
                });
            }
        }
    }
}

#[test]
fn truncation_keeps_every_passing_row_even_where_it_wraps_round() {
    let near = |ends: [i128; 2]| -> Vec<_> {
        ends.into_iter().chain([ends[0] + 1, ends[0] + 20]).chain(-12..12).map(Int).collect()
    };
    let (ints, longs) = (near([i32::MIN.into(), i32::MAX.into()]), near([i64::MIN.into(), i64::MAX.into()]));
    let floor = |value: &Value| int(value) - int(value).rem_euclid(10);
    check_transform("int", "truncate[10]", "int", &ints, |value| json!(floor(value) as i32));
    check_transform("long", "truncate[10]", "int", &ints, |value| json!(floor(value) as i32));
    check_transform("long", "truncate[10]", "long", &longs, |value| json!(floor(value) as i64));
    check_transform("decimal(38, 2)", "truncate[10]", "bytes", &longs, |value| json!(floor(value).to_be_bytes()));
    check_transform("long", "identity", "long", &longs, |value| json!(int(value) as i64));

    let bytes = |value: &Value| if let Bytes(bytes) = value { bytes.clone() } else { panic!("{value:?}") };
    let text = |value: &Value| String::from_utf8(bytes(value)).unwrap();
    let words = ["", "a", "ab", "abc", "ab\u{10ffff}z", "ac", "b", "é", "ét", "été", "😀", "😀a", "😀ab"]
        .map(|word| Bytes(word.into()));
    check_transform("string", "truncate[2]", "string", &words, |value| {
        json!(text(value).chars().take(2).collect::<String>())
    });
    check_transform("string", "identity", "string", &words, |value| json!(text(value)));
    let blobs = [&[][..], &[1], &[1, 0], &[1, 255], &[1, 255, 255], &[2], &[255, 255], &[255, 255, 9]]
        .map(|blob| Bytes(blob.into()));
    check_transform("binary", "truncate[2]", "bytes", &blobs, |value| {
        json!(bytes(value).iter().take(2).collect::<Vec<_>>())
    });
}

#[test]
fn a_value_is_looked_for_in_its_bucket_alone() {
    // The hashes are the specification's own examples.
    let examples = [
        ("int", Int(34), 2017239379),
        ("long", Int(34), 2017239379),
        ("decimal(9, 2)", Int(1420), -500754589),
        ("date", Int(17_486), -653330422),
        ("time", Int(81_068_000_000), -662762989),
        ("timestamptz", Int(1_510_871_468_000_000), -2047944441),
        ("timestamp_ns", Int(1_510_871_468_000_001_001), -1207196810),
        ("string", Bytes("iceberg".into()), 1210000089),
        ("uuid", Bytes("f79c3e09-677c-4bbd-a479-3f349cb785e7".into()), 1488055340),
        ("fixed[4]", Bytes(vec![0, 1, 2, 3]), -188683207),
    ];
    for (kind, value, hash) in examples {
        let mut t = Fixture::new(3, &[field(1, "c", kind)]);
        let spec = t.partition_by(&[("bucket[12]", 1, json!("int"))]);
        let files: Vec<_> = (0..12).map(|bucket| t.phantom(1).within(spec, json!([bucket]))).collect();
        files.chunks(3).for_each(|manifest| _ = t.commit(&manifest.iter().collect::<Vec<_>>()));
        let (table, context) = (t.open(), Arc::default());
        let found = tasks(&table, equals(0, value.clone()), &context).unwrap();
        assert_eq!(
            found.iter().map(|task| task.path()).collect::<Vec<_>>(),
            [files[(hash & i32::MAX) as usize % 12].path()],
            "{kind}"
        );
        let funnel = [
            Counter::Manifests,
            Counter::ManifestsPruned,
            Counter::ManifestsRead,
            Counter::Files,
            Counter::PartitionPruned,
        ];
        assert_eq!(funnel.map(|counter| context.counters.get(counter)), [4, 3, 1, 3, 2]);
        assert_eq!(tasks(&table, Condition::Test(0, Test::NotIn(vec![value])), &context).unwrap().len(), 12);
    }
}

#[test]
fn transforms_that_say_nothing_of_their_source_prune_nothing() {
    for (transform, value) in [
        ("void", Json::Null),
        ("zorder", Json::Null),
        ("bucket[0]", json!(1)),
        ("truncate[0]", json!(1)),
        ("bucket[9]", json!(1)),
    ] {
        let mut t = Fixture::new(3, &[field(1, "c", "date")]);
        let spec = t.partition_by(&[(transform, 1, json!("int"))]);
        let file = t.phantom(1).within(spec, json!([value]));
        t.commit(&[&file]).evolve(&[field(1, "c", "timestamp")]);
        let table = t.open();
        for day in 0..9 {
            assert_eq!(tasks(&table, equals(0, Int(day * DAY)), &Arc::default()).unwrap().len(), 1, "{transform}");
        }
    }
}

/// Whether a file of a column of this type is planned for `test`. With the switch off, it always is.
fn kept(kind: &str, bend: impl Fn(File) -> File, test: Test) -> bool {
    let mut t = Fixture::new(3, &[field(1, "c", kind)]);
    let file = bend(t.phantom(3));
    let (table, condition, context) = (t.commit(&[&file]).open(), Condition::Test(0, test), Arc::default());
    assert_eq!(tasks(&table, condition.clone(), &without(&[BoundsPruning])).unwrap().len(), 1);
    let found = tasks(&table, condition.clone(), &context).unwrap().len();
    assert_eq!(context.counters.get(Counter::BoundsPruned), 1 - found as u64);
    assert_eq!(tasks(&table, everything(), &context).unwrap()[0].ruled_out(&condition), found == 0);
    found == 1
}

#[test]
fn bounds_are_read_by_their_length_and_dropped_when_in_doubt() {
    let within =
        |kind, low: &[u8], high: &[u8], value| kept(kind, |file| file.bounded(1, low, high), Test::In(vec![value]));
    let (minus_one, two) = ((-1i32).to_le_bytes(), 2i32.to_le_bytes());
    assert_eq!([-2, -1, 2, 3].map(|n| within("long", &minus_one, &two, Int(n))), [false, true, true, false]);
    assert_eq!([2 * DAY, 2 * DAY + 1].map(|n| within("timestamp", &minus_one, &two, Int(n))), [true, false]);
    assert_eq!(
        [-201, -200, 128, 129].map(|n| within("decimal(9, 2)", &[0xff, 0x38], &[0, 0x80], Int(n))),
        [false, true, true, false]
    );
    let (half, nan) = (0.5f32.to_le_bytes(), f32::NAN.to_le_bytes());
    assert_eq!([0.5, 0.6].map(|x| within("double", &half, &half, Float(x))), [true, false]);

    assert!(within("double", &half, &nan, Float(0.0)));
    assert!(within("long", &two, &minus_one, Int(9)));
    assert!(within("long", &[1, 2, 3], &[], Int(-9)));
    assert!(within("decimal(9, 2)", &[], &[0; 17], Int(9)));
    assert!(within("string", &[0xff], &[0xff], Bytes("a".into())));
    assert!(within("uuid", &[1; 16], &[2; 16], Bytes("ffffffff-ffff-ffff-ffff-ffffffffffff".into())));
}

#[test]
fn counts_prune_only_where_they_are_given() {
    let counted = |counts: &'static [(&str, i64)]| {
        move |file| {
            counts.iter().fold(file, |file: File, (name, count)| file.with(name, json!([{"key": 1, "value": count}])))
        }
    };
    assert!(!kept("int", counted(&[("null_value_counts", 0)]), Test::IsNull));
    assert!(!kept("int", counted(&[("null_value_counts", 3), ("value_counts", 3)]), Test::NotNull));
    assert!(kept("int", counted(&[("value_counts", 3)]), Test::IsNull));
    assert!(kept("int", counted(&[("null_value_counts", 2), ("value_counts", 3)]), Test::NotNull));
    assert!(kept("int", counted(&[("null_value_counts", -1), ("value_counts", -1)]), Test::NotNull));

    let above = |counts| {
        let one = 1f64.to_le_bytes();
        kept(
            "double",
            |file| counted(counts)(file.bounded(1, &one, &one)),
            Test::Range(Excluded(Float(5.0)), Unbounded),
        )
    };
    assert_eq!([above(&[]), above(&[("nan_value_counts", 1)]), above(&[("nan_value_counts", 0)])], [true, true, false]);
}

#[test]
fn a_manifest_is_read_only_when_its_group_is_expanded() {
    let mut t = Fixture::new(2, &[field(1, "id", "long")]);
    let files = [t.phantom(1), t.phantom(2)];
    let table = t.commit(&[&files[0]]).commit(&[&files[1]]).open();
    std::fs::remove_file(t.manifest(1)).unwrap();
    let hidden_column = Arc::new(equals(1, Int(0)));
    let mut groups = nilas_scan::Table::plan(&table, &hidden_column, &Arc::default()).unwrap();
    assert_eq!(groups.remove(0).files().unwrap()[0].rows(), Some(1));
    assert!(groups.remove(0).files().is_err());
}
