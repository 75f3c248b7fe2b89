use std::path::Path;
use std::sync::Arc;

use nilas_catalog::{Catalog, ErrorKind, WAREHOUSE_CATALOG, warehouse};
use nilas_store::Storage;
use rusqlite::Connection;

use crate::{connect, fails, path};

/// A database in the first version of the layout.
pub fn database(file: &Path) -> Connection {
    let database = Connection::open(file).unwrap();
    let sql = "
        CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location,
            previous_metadata_location, PRIMARY KEY (catalog_name, table_namespace, table_name));
        CREATE TABLE iceberg_namespace_properties (catalog_name, namespace, property_key, property_value);
        INSERT INTO iceberg_namespace_properties VALUES
            ('prod', 'empty', 'exists', 'true'), ('prod', 'sales_x.deep.er', 'exists', 'true'), ('dev', 'lab', 'a', 'b');
        INSERT INTO iceberg_tables VALUES
            ('prod', 'sales', 'orders', '/o/1.json', NULL), ('prod', 'sales', 'it''s; $1 %', '/q/1.json', NULL),
            ('prod', 'sales.eu', 'vat', '/v/1.json', NULL), ('dev', 'sales', 'draft', '/d/1.json', NULL);";
    database.execute_batch(sql).unwrap();
    database
}

pub fn open(file: &Path) -> Arc<dyn Catalog> {
    connect(&[("uri", &format!("sqlite:///{}", file.display()))]).unwrap()
}

pub fn embedded(dir: &Path) -> Arc<dyn Catalog> {
    nilas_catalog::connect(WAREHOUSE_CATALOG, &warehouse(dir.to_str().unwrap()), &Storage::default()).unwrap()
}

pub fn location(catalog: &Arc<dyn Catalog>, namespace: &[&str], name: &str) -> Option<String> {
    catalog.load(&path(namespace), name).unwrap().map(|table| table.metadata_location)
}

#[test]
fn namespaces_come_a_level_at_a_time() {
    let dir = tempfile::tempdir().unwrap();
    database(&dir.path().join("c.db"));
    let catalog = open(&dir.path().join("c.db"));
    assert_eq!(catalog.namespaces(&[]).unwrap(), [["empty"], ["sales"], ["sales_x"]]);
    assert_eq!(catalog.namespaces(&path(&["sales"])).unwrap(), [["sales", "eu"]]);
    assert_eq!(catalog.namespaces(&path(&["sales_x"])).unwrap(), [["sales_x", "deep"]]);
    assert!(catalog.namespaces(&path(&["empty"])).unwrap().is_empty());
    assert!(catalog.tables(&path(&["sales_x", "deep"])).unwrap().is_empty());
    for missing in ["sal", "sal%", "Sales", "lab"] {
        assert_eq!(catalog.namespaces(&path(&[missing])).unwrap_err().kind(), ErrorKind::NotFound);
        fails(catalog.tables(&path(&[missing])), &format!("catalog 'prod': there is no namespace '{missing}'"));
    }
}

#[test]
fn both_layouts_are_read_unchanged_and_views_are_not_tables() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("c.db");
    let (database, catalog) = (database(&file), open(&file));
    let second_layout = "ALTER TABLE iceberg_tables ADD COLUMN iceberg_type;
        UPDATE iceberg_tables SET iceberg_type = 'TABLE' WHERE table_name = 'orders';
        INSERT INTO iceberg_tables VALUES ('prod', 'sales', 'report', '/r/1.json', NULL, 'VIEW')";
    for change in ["", second_layout] {
        database.execute_batch(change).unwrap();
        let before = std::fs::read(&file).unwrap();
        assert_eq!(catalog.tables(&path(&["sales"])).unwrap(), ["it's; $1 %", "orders"]);
        assert_eq!(location(&catalog, &["sales"], "orders").unwrap(), "/o/1.json");
        assert_eq!(location(&catalog, &["sales"], "it's; $1 %").unwrap(), "/q/1.json");
        assert_eq!(location(&catalog, &["sales", "eu"], "vat").unwrap(), "/v/1.json");
        for name in ["report", "draft", "ORDERS", "%", "' OR 1 --"] {
            assert_eq!(location(&catalog, &["sales"], name), None);
        }
        assert_eq!(std::fs::read(&file).unwrap(), before);
    }
}

#[test]
fn each_load_sees_the_latest_commit() {
    let dir = tempfile::tempdir().unwrap();
    let (database, catalog) = (database(&dir.path().join("c.db")), open(&dir.path().join("c.db")));
    assert_eq!(location(&catalog, &["sales"], "orders").unwrap(), "/o/1.json");
    database.execute_batch("UPDATE iceberg_tables SET metadata_location = '/o/2.json'").unwrap();
    assert_eq!(location(&catalog, &["sales"], "orders").unwrap(), "/o/2.json");
    database.execute_batch("UPDATE iceberg_tables SET metadata_location = NULL").unwrap();
    fails(catalog.load(&path(&["sales"]), "orders"), "'sales.orders' has no metadata location");
}

#[test]
fn the_journal_of_a_killed_writer_does_not_stop_a_reader() {
    let (dir, crashed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let database = database(&dir.path().join("c.db"));
    database.execute_batch("BEGIN; UPDATE iceberg_tables SET metadata_location = '/half.json'").unwrap();
    database.cache_flush().unwrap();
    for name in ["c.db", "c.db-journal"] {
        std::fs::copy(dir.path().join(name), crashed.path().join(name)).unwrap();
    }
    assert_eq!(location(&open(&crashed.path().join("c.db")), &["sales"], "orders").unwrap(), "/o/1.json");
}

#[test]
fn the_catalog_may_be_stored_under_another_spelling() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("c.db");
    let database = database(&file);
    let rename = |table: &str, to: &str| {
        database.execute(&format!("UPDATE {table} SET catalog_name = ? WHERE catalog_name = 'prod'"), [to]).unwrap()
    };
    database.execute_batch("UPDATE iceberg_tables SET catalog_name = 'Prod' WHERE catalog_name = 'dev'").unwrap();
    assert_eq!(location(&open(&file), &["sales"], "draft"), None);
    rename("iceberg_tables", "Prod");
    rename("iceberg_namespace_properties", "PROD");
    fails(open(&file).namespaces(&[]), "could mean any of 'PROD', 'Prod'");
    database.execute_batch("DELETE FROM iceberg_namespace_properties").unwrap();
    assert_eq!(location(&open(&file), &["sales"], "orders").unwrap(), "/o/1.json");
}

#[test]
fn every_spelling_of_the_address_leads_to_the_file() {
    let dir = tempfile::tempdir().unwrap();
    database(&dir.path().join("a b.db"));
    database(&dir.path().join("c%20d.db"));
    let dir = dir.path().display();
    let up = "../".repeat(std::env::current_dir().unwrap().components().count());
    for uri in [
        format!("sqlite+pysqlite:///{dir}/a b.db?timeout=5"),
        format!("sqlite:///{dir}/a%20b.db"),
        format!("sqlite:///{dir}/c%20d.db"),
        format!("sqlite:///{up}{dir}/a b.db"),
        format!("sqlite:///file:{dir}/a b.db?mode=ro&uri=true"),
        format!("jdbc:sqlite:{dir}/a b.db"),
    ] {
        assert!(location(&connect(&[("uri", &uri)]).unwrap(), &["sales"], "orders").is_some(), "{uri}");
    }
}

#[test]
fn reading_creates_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("c.db");
    fails(open(&file).namespaces(&[]), "c.db': there is no such file");
    assert!(!file.exists());
    std::fs::write(&file, "").unwrap();
    assert!(open(&file).namespaces(&[]).unwrap().is_empty());
    assert_eq!(std::fs::read(&file).unwrap(), b"");
    std::fs::write(&file, "This is not a database, though it is long enough to have the header of one.").unwrap();
    fails(open(&file).namespaces(&[]), "c.db': file is not a database");
}

#[test]
fn a_warehouse_always_has_its_default_namespace() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("50%25 off?");
    let catalog = embedded(&dir);
    assert_eq!(catalog.namespaces(&[]).unwrap(), [["default"]]);
    assert!(catalog.tables(&path(&["default"])).unwrap().is_empty());
    assert_eq!(location(&catalog, &["default"], "t"), None);
    assert!(!dir.exists());

    std::fs::create_dir(&dir).unwrap();
    let rename = "UPDATE iceberg_tables SET catalog_name = 'nilas' WHERE catalog_name = 'dev'";
    database(&dir.join("catalog.db")).execute_batch(rename).unwrap();
    assert_eq!(catalog.namespaces(&[]).unwrap(), [["default"], ["sales"]]);
    assert_eq!(location(&catalog, &["sales"], "draft").unwrap(), "/d/1.json");
}
