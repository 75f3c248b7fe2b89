//! Equality deletes: the sequence and partition rules, and keys that change with the schema.

use serde_json::{Value, json};

use crate::support::iceberg::{Table, defaulted, field, struct_of};
use crate::support::{Mode, NO_ROWS};

fn parts() -> [Value; 3] {
    [field(1, "part", "long"), field(2, "shelf", "string"), field(3, "stock", "int")]
}

#[test]
fn a_delete_spares_the_rows_of_its_own_commit_and_later_ones() {
    let mut table = Table::new(2, &parts());
    table.append(json!({"part": [7, 8, 9], "stock": [10, 11, 12]}));
    table.commit([&table.equality_deletes(json!({"part": [7, 9]})), &table.data(json!({"part": [7], "stock": [20]}))]);
    table.append(json!({"part": [9], "stock": [30]}));
    let db = table.db();
    db.check("SELECT part, stock FROM t", ["7|20", "8|11", "9|30"]);
    db.check("SELECT count(*) FROM t", [3]);
    db.check("SELECT stock FROM t WHERE stock IN (10, 12)", NO_ROWS);
    assert_eq!(db.funnel("SELECT stock FROM t")["equality_deleted"], 2);
}

#[test]
fn a_null_key_deletes_null_values_only() {
    let mut table = Table::new(2, &parts());
    table.append(json!({"part": [0, null, 50], "shelf": ["", "x", null], "stock": [1, 2, 3]}));
    table.append(json!({"part": [null, null], "shelf": ["y", "z"], "stock": [4, 5]}));
    // The bounds of these keys miss both files, so only the NULL can match.
    table.delete_keys(json!({"part": [null, 900]}));
    table.db().check("SELECT stock FROM t", [1, 3]);
    table.delete_keys(json!({"shelf": [null]}));
    table.db().check("SELECT stock FROM t", [1]);
}

#[test]
fn deletes_with_different_key_columns_all_apply() {
    let mut table = Table::new(2, &parts());
    table.append(
        json!({"part": [1, 2, 2, 3, 3, 4], "shelf": ["a", "a", null, "b", "c", "b"], "stock": [1, 2, 3, 4, 5, 6]}),
    );
    let pair = |part: i64, shelf: Value| table.file(json!({"part": [part], "shelf": [shelf]}));
    table.commit([
        &table.equality_deletes(json!({"part": [1]})),
        &pair(2, Value::Null).equality_deletes(&["part", "shelf"]),
        &pair(3, json!("b")).reversed().equality_deletes(&["shelf", "part"]),
    ]);
    table.db().check("SELECT stock FROM t", [2, 5, 6]);
    table.db().check("SELECT count(*) FROM t", [3]);
}

#[test]
fn a_delete_reaches_its_own_partition_or_all_if_it_has_none() {
    let mut table = Table::partitioned_by(2, &parts(), &[("identity", "shelf")]);
    table.commit(&table.partitioned(json!({"part": [1, 2, 3, 1, 2, 3, 1, 2, 3],
        "shelf": ["a", "a", "a", "b", "b", "b", null, null, null]})));
    let delete = |part: i64, shelf: Value| {
        table.file(json!({"part": [part]})).partition_of(json!({"shelf": [shelf]})).equality_deletes(&["part"])
    };
    table.commit([&delete(1, json!("b")), &delete(2, Value::Null)]);
    table.repartition(&[]);
    table.delete_keys(json!({"part": [3]}));
    table.db().check("SELECT shelf, part FROM t", ["a|1", "a|2", "b|2", "NULL|1"]);
}

#[test]
fn equal_partition_values_of_another_spec_are_another_partition() {
    let mut table = Table::partitioned_by(2, &parts(), &[("identity", "part")]);
    table.append(json!({"part": [10], "stock": [1]}));
    table.repartition(&[("truncate[10]", "part")]);
    table.append(json!({"part": [10, 11], "stock": [2, 3]}));
    table.delete_keys(json!({"part": [10]}));
    table.db().check("SELECT stock FROM t", [1, 3]);
}

#[test]
fn a_partition_value_matches_after_its_column_is_widened() {
    let mut table =
        Table::partitioned_by(2, &[field(1, "part", "long"), field(2, "aisle", "int")], &[("identity", "aisle")]);
    table.append(json!({"part": [1, 2], "aisle": [5, 5]}));
    table.evolve(&[field(1, "part", "long"), field(2, "aisle", "long")]);
    table.commit([&table.file(json!({"part": [2]})).partition_of(json!({"aisle": [5]})).equality_deletes(&["part"])]);
    table.db().check("SELECT part FROM t WHERE aisle = 5", [1]);
}

#[test]
fn a_key_column_still_deletes_after_it_is_dropped() {
    let mut table = Table::new(2, &parts());
    table.append(json!({"part": [1, 2, 3], "stock": [10, 20, 30]}));
    table.delete_keys(json!({"part": [1, 3]}));
    table.evolve(&parts()[2..]);
    table.db().check("SELECT * FROM t", [20]);
    // A new column of the old name has another id, and is no key.
    table.evolve(&[field(3, "stock", "int"), field(4, "part", "string")]);
    table.db().check("SELECT * FROM t", ["20|NULL"]);
}

#[test]
fn keys_match_across_widening_and_only_in_all_their_bits() {
    let fields = |integer, float, decimal| [field(1, "i", integer), field(2, "f", float), field(3, "d", decimal)];
    let mut table = Table::new(2, &fields("int", "float", "decimal(5, 1)"));
    table.append(json!({"i": [-4, 5, 6, 7, 8], "f": [0, 0, 2.5, 0, 0], "d": ["0", "0", "0", "-3.5", "0"]}));
    table.delete_keys(json!({"i": [-4]}));
    table.evolve(&fields("long", "double", "decimal(25, 1)"));
    table.append(json!({"i": [(1i64 << 32) + 8], "f": [0], "d": ["0"]}));
    table.delete_keys(json!({"i": [(1i64 << 32) + 5, 8]}));
    table.delete_keys(json!({"f": [2.5]}));
    table.delete_keys(json!({"d": ["-3.5"]}));
    table.db().check("SELECT i FROM t", [5, (1i64 << 32) + 8]);
    table.db().check("SELECT i FROM t WHERE i < 4294967296", [5]);
}

#[test]
fn a_key_column_that_an_old_file_lacks_has_its_default() {
    let mut table = Table::new(3, &parts()[..1]);
    table.append(json!({"part": [1, 2, 3]}));
    table.evolve(&[field(1, "part", "long"), defaulted(field(2, "shelf", "string"), "a"), field(3, "stock", "int")]);
    table.delete_keys(json!({"part": [1, 2], "shelf": ["a", null]}));
    table.delete_keys(json!({"part": [2, 3], "stock": [0, null]}));
    table.db().check("SELECT part FROM t", [2]);
}

#[test]
fn columns_beside_the_keys_neither_match_nor_prune() {
    let mut table = Table::new(2, &parts());
    table.append(json!({"part": [1, 2], "shelf": ["a", "a"], "stock": [5, 6]}));
    table.commit([&table.file(json!({"part": [2], "shelf": ["q"], "stock": [6000]})).equality_deletes(&["part"])]);
    table.db().check("SELECT part FROM t", [1]);
    table.db().check("SELECT part FROM t WHERE shelf = 'a' AND stock < 100", [1]);
}

#[test]
fn a_key_may_lie_inside_a_struct() {
    let mut table = Table::new(
        2,
        &[
            field(1, "n", "int"),
            field(
                2,
                "at",
                struct_of(&parts().map(|mut part| {
                    part["id"] = json!(part["id"].as_i64().unwrap() + 10);
                    part
                })),
            ),
        ],
    );
    table.append(json!({"n": [1, 2, 3, 4], "at": [{"shelf": "a"}, {"shelf": "b"}, {"shelf": null}, null]}));
    table.commit([&table.file(json!({"at": [{"shelf": "b", "stock": 9}]})).equality_deletes(&["at.shelf"])]);
    table.db().check("SELECT n FROM t", [1, 3, 4]);
    table.commit([&table.file(json!({"at": [{"shelf": null}]})).equality_deletes(&["at.shelf"])]);
    table.db().check("SELECT n FROM t", [1]);
}

#[test]
fn every_primitive_type_serves_as_a_key() {
    let long_text = "a key too long for a view or a bound";
    let keys = [
        ("boolean", json!(true), json!(false)),
        ("double", json!("NaN"), json!(1.0)),
        ("decimal(20, 4)", json!("-1.0001"), json!("1.0001")),
        ("date", json!("1969-12-31"), json!("1970-01-01")),
        ("time", json!("00:00:01"), json!("23:59:59.999999")),
        ("timestamptz", json!("2025-01-01T00:00:00.000001Z"), json!("2025-01-01T00:00:00Z")),
        ("timestamp_ns", json!("2025-01-01T00:00:00.000000001"), json!("2025-01-01T00:00:00")),
        ("string", json!(format!("{long_text} 1")), json!(format!("{long_text} 2"))),
        ("binary", json!(""), json!("00")),
        ("fixed[2]", json!("ff00"), json!("00ff")),
        ("uuid", json!("f0".repeat(16)), json!("0f".repeat(16))),
    ];
    for (kind, deleted, kept) in keys {
        let mut table = Table::new(3, &[field(1, "label", "string"), field(2, "key", kind)]);
        table.append(json!({"label": ["deleted", kind, "null"], "key": [deleted, kept, null]}));
        table.delete_keys(json!({"key": [deleted]}));
        table.db().check("SELECT label FROM t", [kind, "null"]);
    }
}

#[test]
fn a_compacted_file_answers_to_the_sequence_number_it_kept() {
    let mut table = Table::new(2, &parts());
    let inputs = [table.append(json!({"part": [1, 2]})), table.append(json!({"part": [3, 4]}))];
    let bystander = table.data(json!({"part": [5, 6]}));
    let dropped = table.data(json!({"part": [7]}));
    table.commit([&bystander, &dropped]);
    table.delete_keys(json!({"part": [2, 6]}));
    // Rewriting the bystander's manifest must not make its rows newer than the delete.
    table.replace(inputs.iter().chain([&dropped]), [&table.data(json!({"part": [1, 2, 3, 4]})).with_sequence(2)]);
    table.db().check("SELECT part FROM t", [1, 3, 4, 5]);
}

#[test]
fn a_removed_delete_file_no_longer_applies() {
    let mut table = Table::new(2, &parts());
    table.append(json!({"part": [1, 2, 3]}));
    let (stays, goes) = (table.equality_deletes(json!({"part": [1]})), table.equality_deletes(json!({"part": [2]})));
    table.commit([&stays, &goes]);
    table.replace([&goes], []);
    table.db().check("SELECT part FROM t", [2, 3]);
}

#[test]
fn upserts_read_each_delete_file_once() {
    const ROUNDS: i32 = 60;
    let mut table = Table::new(2, &parts());
    for round in 0..ROUNDS {
        // Each round rewrites the last round's upper half, and adds as many new keys.
        let keys: Vec<i32> = (round * 10..round * 10 + 20).collect();
        let deletes = table.equality_deletes(json!({"part": keys})).without_metrics();
        table.commit([&deletes, &table.data(json!({"part": keys, "stock": vec![round; 20]}))]);
    }
    let db = table.db();
    db.check("SELECT count(*), count(DISTINCT part) FROM t", ["610|610"]);
    db.check("SELECT count(*) FROM t WHERE stock = part / 10", [600]);
    for mode in [Mode::default(), Mode::default().threads(3).batch_rows(16)] {
        let funnel = db.funnel_in(&mode, "SELECT stock FROM t");
        assert_eq!(funnel["equality_deleted"], 590);
        assert!((59..=60).contains(&funnel["delete_files_read"]), "{funnel:?}");
    }
}

#[test]
fn an_index_over_the_memory_limit_is_refused() {
    let mut table = Table::new(2, &parts());
    table.append(json!({"part": [5, 6]}));
    table.delete_keys(json!({"part": Vec::from_iter((0..150_000).map(|n| n * 5))}));
    let db = table.db();
    let message = db.run(&Mode::default().memory_limit(1 << 20), "SELECT part FROM t").unwrap_err().to_lowercase();
    assert!(message.contains("delete") && message.contains("memory"), "{message}");
    assert_eq!(db.rows_in(&Mode::default().memory_limit(64 << 20), "SELECT part FROM t"), ["6"]);
}
