use std::path::Path;
use std::sync::Arc;

use nilas_catalog::{Catalog, Commit, ErrorKind, NewTable, Outcome, Properties, Result, StagedTable};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::sql::{database, embedded, location, open};
use crate::{connect, fails, path, properties};

fn stage(catalog: &Arc<dyn Catalog>, namespace: &[&str], name: &str) -> Result<StagedTable> {
    let (schema, properties) = (&Value::Null, &Properties::new());
    let table = NewTable { location: None, schema, partition_spec: None, sort_order: None, properties };
    catalog.stage(&path(namespace), name, table)
}

/// Commits to the table `t`, whose folder is `dir/t`, metadata that holds `count`.
fn commit(catalog: &Arc<dyn Catalog>, namespace: &str, dir: &Path, base: Option<&str>, count: u64) -> Outcome {
    let metadata = json!({"location": dir.join("t"), "count": count}).to_string();
    catalog.commit(&path(&[namespace]), "t", Commit { base, requirements: &[], updates: &[], metadata: &metadata })
}

#[track_caller]
fn committed(outcome: Outcome) -> String {
    match outcome {
        Outcome::Committed(location) => location,
        other => panic!("{other:?}"),
    }
}

fn count_in(file: &str) -> u64 {
    serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap()["count"].as_u64().unwrap()
}

fn metadata_files(dir: &Path) -> usize {
    std::fs::read_dir(dir.join("t/metadata")).unwrap().count()
}

#[test]
fn the_first_commit_makes_the_warehouse_and_later_ones_swap_the_pointer() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("new/lake");
    let catalog = embedded(&dir);
    assert_eq!(Path::new(&stage(&catalog, &["default"], "t").unwrap().location), dir.join("default/t"));
    assert!(!dir.exists());

    let first = committed(commit(&catalog, "default", root.path(), None, 1));
    let second = committed(commit(&catalog, "default", root.path(), Some(&first), 2));
    assert!(first.contains("/t/metadata/00000-") && second.contains("/t/metadata/00001-"), "{first} {second}");
    assert_eq!(count_in(&location(&catalog, &["default"], "t").unwrap()), 2);
    let sql = "SELECT previous_metadata_location, iceberg_type FROM iceberg_tables WHERE catalog_name = 'nilas'";
    let database = Connection::open(dir.join("catalog.db")).unwrap();
    let row: (String, String) = database.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
    assert_eq!(row, (first.clone(), "TABLE".to_owned()));

    assert!(matches!(commit(&catalog, "default", root.path(), Some(&first), 3), Outcome::Conflict(_)));
    assert!(matches!(commit(&catalog, "default", root.path(), None, 3), Outcome::Conflict(_)));
    assert!(matches!(commit(&catalog, "nowhere", root.path(), None, 3), Outcome::Refused(_)));
    fails(stage(&catalog, &["default"], "t"), "'default.t' already exists");
    assert!(catalog.drop_table(&path(&["default"]), "t").unwrap());
    assert!(!catalog.drop_table(&path(&["default"]), "t").unwrap());
    assert!(matches!(commit(&catalog, "default", root.path(), Some(&second), 3), Outcome::Refused(_)));
    assert_eq!(metadata_files(root.path()), 2);
}

#[test]
fn racing_writers_lose_no_commit_and_leave_no_file() {
    let dir = tempfile::tempdir().unwrap();
    let add_one = || {
        let catalog = embedded(dir.path());
        loop {
            let base = location(&catalog, &["default"], "t");
            match commit(&catalog, "default", dir.path(), base.as_deref(), base.as_deref().map_or(0, count_in) + 1) {
                Outcome::Conflict(_) => {}
                outcome => return committed(outcome),
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| [add_one(), add_one(), add_one()]);
        }
    });
    assert_eq!(count_in(&location(&embedded(dir.path()), &["default"], "t").unwrap()), 24);
    assert_eq!(metadata_files(dir.path()), 24);
}

#[test]
fn the_first_layout_is_written_as_it_is_and_a_refusal_leaves_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (database, catalog) = (database(&dir.path().join("c.db")), open(&dir.path().join("c.db")));
    let first = committed(commit(&catalog, "sales", dir.path(), None, 1));
    assert!(database.prepare("SELECT iceberg_type FROM iceberg_tables").is_err());
    let freeze = "CREATE TRIGGER frozen BEFORE UPDATE ON iceberg_tables BEGIN SELECT RAISE(ABORT, 'frozen'); END";
    database.execute_batch(freeze).unwrap();
    let outcome = commit(&catalog, "sales", dir.path(), Some(&first), 2);
    assert!(matches!(&outcome, Outcome::Refused(error) if error.to_string().ends_with("frozen")), "{outcome:?}");
    assert_eq!((location(&catalog, &["sales"], "t"), metadata_files(dir.path())), (Some(first), 1));
    assert!(catalog.drop_table(&path(&["sales"]), "t").unwrap());
}

#[test]
fn a_view_is_neither_dropped_nor_replaced_as_a_table() {
    let dir = tempfile::tempdir().unwrap();
    let view = "ALTER TABLE iceberg_tables ADD COLUMN iceberg_type;
        INSERT INTO iceberg_tables VALUES ('prod', 'empty', 't', '/view.json', NULL, 'VIEW')";
    database(&dir.path().join("c.db")).execute_batch(view).unwrap();
    let catalog = open(&dir.path().join("c.db"));
    assert!(!catalog.drop_table(&path(&["empty"]), "t").unwrap());
    fails(stage(&catalog, &["empty"], "t"), "already exists");
    fails(catalog.drop_namespace(&path(&["empty"])), "is not empty");
}

#[test]
fn namespaces_come_and_go() {
    let dir = tempfile::tempdir().unwrap();
    let (catalog, none) = (open(&dir.path().join("new.db")), Properties::new());
    assert!(
        catalog.create_namespace(&path(&["a", "b"]), &properties(&[("location", "s3://x/b/"), ("k", "'")])).unwrap()
    );
    assert!(!catalog.create_namespace(&path(&["a", "b"]), &none).unwrap());
    assert!(!catalog.create_namespace(&path(&["a"]), &none).unwrap());
    assert_eq!(stage(&catalog, &["a", "b"], "t").unwrap().location, "s3://x/b/t");
    fails(stage(&catalog, &["a"], "t"), "the property 'warehouse' is missing");
    fails(catalog.drop_namespace(&path(&["a"])), "'a' is not empty");
    assert!(catalog.drop_namespace(&path(&["a", "b"])).unwrap());
    assert!(!catalog.drop_namespace(&path(&["a"])).unwrap());
    let long = "x".repeat(256);
    for name in [&[][..], &[""], &["a.b"], &["a\0"], &[long.as_str()]] {
        assert_eq!(catalog.create_namespace(&path(name), &none).unwrap_err().kind(), ErrorKind::Invalid);
    }
    assert!(catalog.namespaces(&[]).unwrap().is_empty());
    fails(embedded(dir.path()).drop_namespace(&path(&["default"])), "is part of every warehouse");

    let uri = format!("sqlite:///{}/bare.db", dir.path().display());
    let bare = connect(&[("uri", &uri), ("init_catalog_tables", "false")]).unwrap();
    fails(bare.create_namespace(&path(&["a"]), &none), "no such table");
}

#[test]
fn a_name_never_leads_out_of_the_warehouse() {
    let dir = tempfile::tempdir().unwrap();
    let catalog = embedded(dir.path());
    for name in ["..", "../../x", "a/b", "a?b#c", "%2e", &"é".repeat(255)] {
        let location = stage(&catalog, &["default"], name).unwrap().location;
        assert_eq!(Path::new(&location).parent().unwrap(), dir.path().join("default"));
        let folder = location.rsplit('/').next().unwrap();
        assert!(folder.len() < 255 && !folder.contains(['.', '?', '#', '%']), "{folder}");
    }
}
