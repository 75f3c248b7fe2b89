//! Schema evolution: columns are found by field id, at every depth.

use serde_json::json;

use crate::support::NO_ROWS;
use crate::support::iceberg::{Table, defaulted, field, list_of, map_of, required, struct_of};

#[test]
fn columns_follow_their_ids_through_renames_and_drops() {
    let mut table = Table::new(2, &[field(1, "a", "int"), field(2, "b", "int"), field(3, "c", "string")]);
    table.append(json!({"a": [1], "b": [200], "c": ["dropped"]}));
    table.evolve(&[field(4, "c", "string"), field(1, "b", "int"), field(2, "a", "int")]);
    table.append(json!({"a": [400], "b": [3], "c": ["new"]}));
    let db = table.db();
    db.check("SELECT * FROM t", ["NULL|1|200", "new|3|400"]);
    db.check("SELECT b FROM t WHERE a = 200", [1]);
    db.check("SELECT b FROM t WHERE c IS NULL", [1]);
    db.check("SELECT b FROM t WHERE c = 'dropped'", NO_ROWS);
    db.check("SELECT count(c), count(*) FROM t", ["1|2"]);
}

#[test]
fn widened_columns_keep_their_values_and_bounds() {
    let fields = |integer, float, decimal| [field(1, "i", integer), field(2, "f", float), field(3, "d", decimal)];
    let mut table = Table::new(2, &fields("int", "float", "decimal(4, 2)"));
    table.append(json!({"i": [-7], "f": [0.1], "d": ["-1.25"]}));
    table.evolve(&fields("long", "double", "decimal(30, 2)"));
    table.append(json!({"i": [5_000_000_000i64], "f": [0.1], "d": ["100000000000000000000.50"]}));
    let db = table.db();
    db.check("SELECT * FROM t", ["-7|0.10000000149011612|-1.25", "5000000000|0.1|100000000000000000000.50"]);
    db.check("SELECT i FROM t WHERE f > 0.1", [-7]);
    db.check("SELECT i FROM t WHERE d < 0", [-7]);
    db.check("SELECT i FROM t WHERE i = 4294967289", NO_ROWS);
    for condition in ["i > 0", "f <= 0.1", "d > 0"] {
        assert_eq!(db.funnel(&format!("SELECT i FROM t WHERE {condition}"))["bounds_pruned"], 1, "{condition}");
    }
}

#[test]
fn a_date_becomes_a_timestamp_in_version_3() {
    let mut table = Table::new(3, &[field(1, "at", "date")]);
    table.append(json!({"at": ["2024-02-29"]}));
    table.evolve(&[field(1, "at", "timestamp")]);
    table.db().check("SELECT * FROM t WHERE at >= TIMESTAMP '2024-01-01 00:00:00'", ["2024-02-29T00:00:00"]);
}

#[test]
fn a_default_fills_files_that_lack_the_column_but_not_stored_nulls() {
    let mut table = Table::new(3, &[field(1, "n", "int")]);
    table.append(json!({"n": [1, 2]}));
    table.evolve(&[field(1, "n", "int"), defaulted(field(2, "unit", "string"), "kg")]);
    table.append(json!({"n": [3, 4, 5], "unit": [null, "kg", "lb"]}));
    let db = table.db();
    db.check("SELECT n FROM t WHERE unit = 'kg'", [1, 2, 4]);
    db.check("SELECT n FROM t WHERE unit IS NULL", [3]);
    db.check("SELECT n FROM t WHERE unit <> 'kg' OR n = 1", [1, 5]);
    db.check("SELECT count(unit) FROM t", [4]);
}

#[test]
fn defaults_of_every_primitive_type_are_read() {
    let uuid = "0e4f7a52-91c3-4d6b-8a20-5b7c9d1e3f46";
    let defaults = [
        ("boolean", json!(true), "true"),
        ("int", json!(-3), "-3"),
        ("long", json!(i64::MAX), "9223372036854775807"),
        ("float", json!(1.5), "1.5"),
        ("double", json!(-0.25), "-0.25"),
        ("decimal(7, 3)", json!("-12.340"), "-12.340"),
        ("date", json!("1960-05-04"), "1960-05-04"),
        ("time", json!("01:02:03.000004"), "01:02:03.000004"),
        ("timestamp", json!("2020-01-02T03:04:05.000006"), "2020-01-02T03:04:05.000006"),
        ("timestamptz", json!("2020-01-02T03:04:05.000006+00:00"), "2020-01-02T03:04:05.000006Z"),
        ("timestamp_ns", json!("2020-01-02T03:04:05.000000007"), "2020-01-02T03:04:05.000000007"),
        ("uuid", json!(uuid), uuid),
        ("fixed[2]", json!("0AFF"), "0aff"),
        ("binary", json!("00ff10"), "00ff10"),
    ];
    let mut fields = vec![field(1, "n", "int")];
    let mut table = Table::new(3, &fields);
    table.append(json!({"n": [1]}));
    for (id, (kind, default, _)) in (2..).zip(&defaults) {
        fields.push(required(defaulted(field(id, &format!("c{id}"), *kind), default.clone())));
    }
    table.evolve(&fields);
    table.db().check("SELECT * FROM t", [format!("1|{}", defaults.map(|(.., text)| text).join("|"))]);
}

#[test]
fn struct_fields_are_renamed_reordered_widened_dropped_and_added() {
    let before = struct_of(&[field(3, "x", "int"), field(4, "y", "int"), field(5, "tag", "string")]);
    let mut table = Table::new(3, &[field(1, "n", "int"), field(2, "point", before)]);
    table.append(json!({"n": [1, 2, 3], "point": [{"x": 10, "y": 20, "tag": "old"}, {"y": 21}, null]}));
    let after =
        [field(4, "x", "long"), field(3, "y", "int"), field(6, "tag", "string"), defaulted(field(7, "z", "int"), 9)];
    table.evolve(&[field(1, "n", "int"), field(2, "place", struct_of(&after))]);
    table.append(json!({"n": [4], "place": [{"x": 1, "y": 2, "tag": "new", "z": null}]}));
    let db = table.db();
    db.check(
        "SELECT n, place.x, place.y, place.tag, place.z, place IS NULL FROM t",
        ["1|20|10|NULL|9|false", "2|21|NULL|NULL|9|false", "3|NULL|NULL|NULL|NULL|true", "4|1|2|new|NULL|false"],
    );
    db.check("SELECT n FROM t WHERE place.x = 20", [1]);
    db.check("SELECT n FROM t WHERE place.z IS NULL", [3, 4]);
}

#[test]
fn a_struct_keeps_its_nulls_when_all_its_stored_fields_are_dropped() {
    let mut table = Table::new(2, &[field(1, "n", "int"), field(2, "s", struct_of(&[field(3, "old", "int")]))]);
    table.append(json!({"n": [1, 2], "s": [{"old": 5}, null]}));
    table.evolve(&[field(1, "n", "int"), field(2, "s", struct_of(&[field(4, "new", "int")]))]);
    table.db().check("SELECT n, s FROM t", ["1|{new: NULL}", "2|NULL"]);
}

#[test]
fn structs_inside_lists_and_maps_evolve_too() {
    let fields = |item: &dyn Fn(i32) -> serde_json::Value, number: &str| {
        [
            field(1, "items", list_of(10, item(11))),
            field(2, "by_name", map_of(20, item(22))),
            field(3, "grid", list_of(30, list_of(31, number))),
        ]
    };
    let before = |id| struct_of(&[field(id, "size", "int"), field(id + 1, "note", "string")]);
    let mut table = Table::new(2, &fields(&before, "int"));
    let file = table.append(json!({
        "items": [[{"size": 0}], [{"size": 1, "note": "a"}, null], [], null],
        "by_name": [{"gone": null}, {"k": {"size": 2, "note": "b"}}, null, {}],
        "grid": [[[0]], [[1, null], null, []], null, []],
    }));
    table.delete_positions(&file, &[0]);
    table.evolve(&fields(&|id| struct_of(&[field(id + 2, "note", "string"), field(id, "bytes", "long")]), "long"));
    table.db().check(
        "SELECT * FROM t",
        [
            "[{note: NULL, bytes: 1}, NULL]|{k: {note: NULL, bytes: 2}}|[[1, NULL], NULL, []]",
            "[]|NULL|NULL",
            "NULL|{}|[]",
        ],
    );
}

#[test]
fn files_without_ids_are_read_through_the_name_mapping() {
    let fields = |name, inner| {
        [
            field(1, "n", "long"),
            field(2, name, "string"),
            field(3, "size", struct_of(&[field(4, inner, "int")])),
            field(5, "tags", list_of(6, "int")),
        ]
    };
    let mut table = Table::new(2, &fields("title", "w"));
    table.properties["schema.name-mapping.default"] = json!([
        {"field-id": 1, "names": ["n"]},
        {"field-id": 2, "names": ["heading", "title"]},
        {"field-id": 3, "names": ["size"], "fields": [{"field-id": 4, "names": ["w", "width"]}]},
        {"field-id": 5, "names": ["tags"], "fields": [{"field-id": 6, "names": ["element"]}]},
    ])
    .to_string()
    .into();
    let imported =
        table.file(json!({"n": [1, 2], "title": ["one", "two"], "size": [{"w": 11}, null], "tags": [[5], []]}));
    table.commit([&imported.without_ids().reversed().data()]);
    table.evolve(&fields("heading", "width"));
    table.commit([&table.file(json!({"n": [3], "heading": ["three"]})).without_ids().data().without_metrics()]);
    let db = table.db();
    db.check("SELECT n, heading, size.width, tags FROM t", ["1|one|11|[5]", "2|two|NULL|[]", "3|three|NULL|NULL"]);
    db.check("SELECT n FROM t WHERE heading LIKE 't%'", [2, 3]);
}

#[test]
fn identity_partition_values_stand_in_for_absent_columns() {
    let fields = [
        field(1, "n", "int"),
        defaulted(field(2, "site", "string"), "default"),
        field(3, "day", "date"),
        field(4, "rate", "decimal(5, 2)"),
    ];
    let mut table =
        Table::partitioned_by(3, &fields, &[("identity", "site"), ("identity", "day"), ("identity", "rate")]);
    let file = |n: i32, row| table.file(json!({"n": [n, n + 1]})).partition_of(row).data();
    table.commit([
        &file(1, json!({"site": ["north"], "day": ["1969-07-20"], "rate": ["-0.50"]})),
        &file(3, json!({"site": [null], "day": [null], "rate": [null]})),
    ]);
    table.repartition(&[]);
    table.delete_keys(json!({"n": [2, 3], "site": ["north", "north"]}));
    let db = table.db();
    db.check("SELECT * FROM t", ["1|north|1969-07-20|-0.50", "3|NULL|NULL|NULL", "4|NULL|NULL|NULL"]);
    db.check("SELECT n FROM t WHERE upper(site) = 'NORTH'", [1]);
    db.check("SELECT day, count(*) FROM t GROUP BY day", ["1969-07-20|1", "NULL|2"]);
}

#[test]
fn uuids_print_and_compare_as_text() {
    let (low, high) = ("0a1b2c3d-0000-4000-8000-00000000000f", "fa1b2c3d-ffff-4fff-bfff-fffffffffff0");
    let mut table = Table::new(2, &[field(1, "n", "int"), field(2, "u", "uuid")]);
    table.append(json!({"n": [1, 2, 3], "u": [low.replace('-', ""), high.replace('-', ""), null]}));
    let db = table.db();
    db.check("SELECT u FROM t", [low, high, "NULL"]);
    db.check(&format!("SELECT n FROM t WHERE u = '{high}'"), [2]);
    db.check(&format!("SELECT n FROM t WHERE u IN ('{low}', 'no uuid')"), [1]);
    db.check("SELECT n FROM t WHERE u > '7'", [2]);
    db.check("SELECT n FROM t WHERE u LIKE '0a1b2c3d-%'", [1]);
    db.check("SELECT n FROM t WHERE u <> 'no uuid'", [1, 2]);
}
