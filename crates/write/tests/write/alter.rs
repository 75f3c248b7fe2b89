//! Changes of a table's definition.

use arrow::datatypes::{DataType, Field};
use nilas_write::Alteration::*;
use nilas_write::*;
use serde_json::json;

use crate::support::*;

fn add(parent: &[&str], column: Field, place: Place) -> Alteration {
    AddColumn { parent: parent.iter().map(|name| name.to_string()).collect(), column, place }
}

fn drop_column(name: &str) -> Alteration {
    DropColumn { column: path(name), if_exists: false }
}

fn widen(name: &str, to: DataType) -> Alteration {
    WidenColumn { column: path(name), to: Field::new("", to, true) }
}

fn set_ref(name: &str, kind: RefKind, if_exists: IfExists) -> Alteration {
    SetRef { name: name.into(), kind, snapshot_id: None, if_exists, retention: Retention::default() }
}

#[test]
fn a_column_that_is_dropped_and_added_again_is_a_new_one() {
    let lake = Lake::new(&notes(2, &[]));
    lake.insert([1]);
    let point = Field::new_struct("point", vec![Field::new("x", DataType::Int32, true)], true);
    let changes = [
        drop_column("NOTE"),
        add(&[], Field::new("note", DataType::Utf8, true), Place::First),
        add(&[], point, Place::After("note".into())),
        add(&["point"], Field::new("y", DataType::Float32, true), Place::Last),
        widen("point.x", DataType::Int64),
        RenameColumn { column: path("point.y"), name: "z".into() },
        MoveColumn { column: path("id"), place: Place::First },
    ];
    lake.begin().alter(&changes).unwrap();
    let metadata = lake.metadata();
    let field = |id, name, kind| json!({"id": id, "name": name, "required": id == 1, "type": kind});
    let point = json!({"type": "struct", "fields": [field(5, "x", json!("long")), field(6, "z", json!("float"))]});
    let wanted = json!([field(1, "id", json!("long")), field(3, "note", json!("string")), field(4, "point", point)]);
    assert_eq!(metadata["schemas"][metadata["current-schema-id"].as_u64().unwrap() as usize]["fields"], wanted);
    assert_eq!((lake.ids(), lake.read(&[])["note"].null_count()), (vec![1], 1));
}

#[test]
fn the_name_mapping_gains_names_and_never_moves_one() {
    const KEY: &str = "schema.name-mapping.default";
    let lake = Lake::new(&notes(2, &[(KEY, r#"[{"field-id": 2, "names": ["note"]}]"#)]));
    let rename = |column, name: &str| RenameColumn { column: path(column), name: name.into() };
    let point = Field::new_struct("point", vec![Field::new("x", DataType::Int32, true)], true);
    let changes = [
        rename("id", "key"),
        rename("note", "remark"),
        add(&[], Field::new("note", DataType::Utf8, true), Place::Last),
        add(&[], point, Place::Last),
        add(&["point"], Field::new_list("y", Field::new("element", DataType::Int32, true), true), Place::Last),
        rename("point.x", "z"),
        drop_column("remark"),
    ];
    lake.begin().alter(&changes).unwrap();
    let list = json!({"field-id": 6, "names": ["y"], "fields": [{"field-id": 7, "names": ["element"]}]});
    let wanted = json!([
        {"field-id": 2, "names": ["note", "remark"]},
        {"field-id": 4, "names": ["point"], "fields": [{"field-id": 5, "names": ["x", "z"]}, list]},
    ]);
    let found: serde_json::Value = serde_json::from_str(lake.metadata()["properties"][KEY].as_str().unwrap()).unwrap();
    assert_eq!(found, wanted);

    let unmapped = Lake::new(&notes(2, &[]));
    unmapped.begin().alter(&changes).unwrap();
    assert!(unmapped.metadata()["properties"][KEY].is_null());
}

#[test]
fn a_change_that_would_break_the_table_is_refused_with_all_others() {
    let lake = Lake::new(&Definition { partitioning: vec![by(Transform::Bucket(4), "id")], ..notes(2, &[]) });
    lake.insert([1]);
    let deep =
        (0..40).fold(Field::new("a", DataType::Int32, true), |inner, _| Field::new_struct("a", vec![inner], true));
    let cases = [
        (vec![add(&[], Field::new("n", DataType::Int32, false), Place::Last)], "must allow NULL"),
        (vec![add(&[], Field::new("Note", DataType::Int32, true), Place::Last)], "already a column"),
        (vec![add(&[], Field::new("id_bucket", DataType::Int32, true), Place::Last)], "already a partition field"),
        (vec![add(&[], Field::new("n", DataType::Null, true), Place::Last)], "no type"),
        (vec![add(&[], deep, Place::Last)], "limit of 30"),
        (vec![widen("id", DataType::Int32)], "from long to int"),
        (vec![drop_column("nope")], "no column 'nope'"),
        (vec![drop_column("id")], "partitioned by it"),
        (vec![DropPartitionField(by(Transform::Identity, "id_bucket")), drop_column("id")], "OPTIMIZE"),
        (vec![AddPartitionField(by(Transform::Day, "note"))], "does not apply"),
        (vec![AddPartitionField(by(Transform::Bucket(0), "note"))], "zero"),
        (vec![AddPartitionField(by(Transform::Bucket(4), "id"))], "already partitioned"),
        (vec![set_ref("main", RefKind::Tag, IfExists::Replace)], "must be a branch"),
        (vec![set_ref("b", RefKind::Branch, IfExists::MustReplace)], "no branch"),
        (vec![DropRef { name: "main".into(), kind: RefKind::Branch, if_exists: true }], "cannot be dropped"),
    ];
    let before = lake.metadata_file();
    for (changes, words) in cases {
        assert_fails(lake.begin().alter(&changes), ErrorKind::Invalid, words);
    }
    assert_eq!(lake.metadata_file(), before);
}

#[test]
fn a_partition_field_keeps_its_id_and_in_version_1_its_place() {
    for version in [1, 2] {
        let lake = Lake::new(&Definition { partitioning: vec![by(Transform::Bucket(4), "id")], ..notes(version, &[]) });
        lake.insert([1, 2]);
        lake.alter(DropPartitionField(by(Transform::Bucket(4), "id"))).unwrap();
        lake.insert([3]);
        lake.alter(AddPartitionField(by(Transform::Bucket(4), "id"))).unwrap();
        lake.insert([4]);
        lake.delete(2..=3);
        let metadata = lake.metadata();
        let field = |id, name, transform| json!({"source-id": 1, "field-id": id, "name": name, "transform": transform});
        match version {
            1 => assert_eq!(
                metadata["partition-spec"],
                json!([field(1000, "id_bucket_1000", "void"), field(1001, "id_bucket", "bucket[4]")])
            ),
            _ => assert_eq!([&metadata["default-spec-id"], &metadata["last-partition-id"]], [0, 1000]),
        }
        assert_eq!(lake.ids(), [1, 4]);
        lake.assert_tidy();
    }
}

#[test]
fn a_branch_moves_alone_and_a_tag_not_at_all() {
    let lake = Lake::new(&notes(3, &[]));
    lake.insert([1, 2]);
    lake.begin()
        .alter(&[set_ref("b", RefKind::Branch, IfExists::Fail), set_ref("v", RefKind::Tag, IfExists::Fail)])
        .unwrap();
    let tx = lake.on("b").unwrap();
    let change = update(&tx, 1..=1, files(&tx, &batch([5], "x")));
    lake.delete(1..=2);
    tx.commit(change).unwrap();
    assert_eq!((lake.ids(), sorted(longs(&read(lake.on("b").unwrap().table(), &[]), "id"))), (vec![], vec![2, 5]));
    assert_eq!(lake.metadata()["snapshot-log"].as_array().unwrap().len(), 2);
    assert_fails(lake.on("v"), ErrorKind::Invalid, "is a tag");
    assert_fails(lake.on("c"), ErrorKind::Invalid, "no branch named 'c'");
    assert_fails(lake.alter(set_ref("v", RefKind::Tag, IfExists::Fail)), ErrorKind::Invalid, "already exists");
}

#[test]
fn what_other_writers_put_in_the_metadata_survives() {
    let lake = Lake::new(&notes(3, &[]));
    lake.insert([1]);
    let places = ["", "/snapshots/0", "/refs/main", "/schemas/0/fields/1"];
    lake.edit_metadata(|json| {
        places.iter().for_each(|place| json.pointer_mut(place).unwrap()["x-own"] = json!([1]));
        json["schemas"][0]["fields"][1]["write-default"] = "none".into();
    });
    assert_eq!(
        lake.begin().default_value(1).unwrap().as_ref(),
        &arrow::array::StringViewArray::from(vec!["none"]) as &dyn arrow::array::Array
    );
    lake.insert([2]);
    lake.alter(RenameColumn { column: path("note"), name: "text".into() }).unwrap();
    for place in places.into_iter().chain(["/schemas/1/fields/1"]) {
        assert_eq!(lake.metadata().pointer(place).unwrap()["x-own"], json!([1]), "{place}");
    }
}

#[test]
fn a_replaced_table_is_empty_and_keeps_its_history() {
    let lake = Lake::new(&Definition { partitioning: vec![by(Transform::Identity, "note")], ..notes(2, &[]) });
    let old = lake.insert([1]);
    let definition = Definition { columns: vec![Field::new("id", DataType::Utf8, true)], ..Definition::default() };
    lake.create(&definition, true).unwrap().commit(Change::Append(Files::default())).unwrap();
    assert_eq!((lake.read(&[]).num_rows(), lake.read(&[]).num_columns()), (0, 1));
    let past = lake.begin().table().at(&nilas_iceberg::Version::Id(old)).unwrap();
    assert_eq!(longs(&read(past.into(), &[]), "id"), [1]);
}

#[test]
fn a_replaced_table_keeps_the_ids_of_fields_that_a_branch_can_still_show() {
    let list = |item| Field::new_list("list", Field::new("element", item, true), true);
    let columns = |id: DataType, required: bool, note| {
        vec![Field::new("id", id, !required), list(DataType::Int32), Field::new("note", note, true)]
    };
    let lake =
        Lake::new(&Definition { columns: columns(DataType::Int32, true, DataType::Utf8), ..Definition::default() });
    let definition = Definition { columns: columns(DataType::Int64, false, DataType::Int32), ..Definition::default() };
    lake.create(&definition, true).unwrap().commit(Change::Append(Files::default())).unwrap();
    let fields = lake.metadata()["schemas"][1]["fields"].clone();
    assert_eq!(
        json!([fields[0]["id"], fields[1]["id"], fields[1]["type"]["element-id"], fields[2]["id"]]),
        json!([1, 2, 4, 7])
    );
}

#[test]
fn a_metrics_mode_follows_its_column_and_encryption_is_refused() {
    let lake = Lake::new(&notes(2, &[("write.metadata.metrics.column.note", "none")]));
    lake.alter(RenameColumn { column: path("NOTE"), name: "text".into() }).unwrap();
    assert_eq!(lake.metadata()["properties"], json!({"write.metadata.metrics.column.text": "none"}));
    assert_fails(
        lake.alter(SetProperties(properties(&[("encryption.key-id", "k")]))),
        ErrorKind::Unsupported,
        "encryption",
    );
}

#[test]
fn no_namespace_takes_the_place_of_the_catalogs_journal() {
    let mut lake = Lake::empty();
    lake.target.namespace = vec!["catalog".into(), "db-journal".into()];
    lake.target.catalog.create_namespace(&lake.target.namespace, &properties(&[])).unwrap();
    lake.create(&notes(2, &[]), false).unwrap().commit(Change::Append(Files::default())).unwrap();
    lake.insert([1]);
    assert_eq!(lake.ids(), [1]);
}
