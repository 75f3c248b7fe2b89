//! Names that lead into catalogs, `USE` and `SHOW`, on a SQLite catalog.

use nilas::ErrorKind::Invalid;
use nilas::{Options, TableKind};
use tempfile::TempDir;

use super::Sql;

/// A folder with a `catalog.db` in which each of `tables`, as catalog, namespace and name, is an empty table.
fn database(tables: &[[&str; 3]]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let metadata = folder.path().join("v1.metadata.json");
    let schema = r#"{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"Id","required":false,"type":"long"}]}"#;
    let json = format!(r#"{{"format-version":2,"location":"/none","current-schema-id":0,"schemas":[{schema}]}}"#);
    std::fs::write(&metadata, json).unwrap();
    let database = rusqlite::Connection::open(folder.path().join("catalog.db")).unwrap();
    database
        .execute_batch(
            "CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, previous_metadata_location);
             CREATE TABLE iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)",
        )
        .unwrap();
    for [catalog, namespace, name] in tables {
        let row = [catalog, namespace, name, metadata.to_str().unwrap()];
        database.execute("INSERT INTO iceberg_tables VALUES (?, ?, ?, ?, NULL)", row).unwrap();
    }
    folder
}

fn prod() -> (TempDir, Sql) {
    let folder = database(&[["prod", "sales", "orders"], ["prod", "Sales.EU", "Refunds"], ["prod", "hr", "people"]]);
    let uri = format!("sqlite:///{}/catalog.db", folder.path().display());
    let options = Options::default().catalog("prod", [("uri", uri)]).catalog("broken", [("type", "carrier-pigeon")]);
    (folder, Sql::with(options, "CREATE TABLE own AS SELECT 1 AS n"))
}

#[test]
fn a_name_finds_its_table_in_any_letter_case() {
    let (_folder, sql) = prod();
    sql.gives("SELECT prod.sales.orders.id, sales.orders.ID, orders.id FROM prod.sales.orders", "Id|Id|Id");
    for name in ["PROD.HR.People", "prod.Sales.eu.refunds", r#"prod."Sales.EU"."Refunds""#, "prod.sales.ORDERS"] {
        sql.rows(&format!("SELECT count(*) FROM {name}"), "0");
    }
    sql.gives(r#"SELECT prod."Sales.EU"."Refunds".id, eu.refunds.* FROM prod."Sales.EU"."Refunds""#, "Id|Id");
    sql.fails("FROM prod.people", Invalid, "prod is a catalog: write prod.SCHEMA.people");
    sql.fails("FROM prod.information_schema.tables", Invalid, "in prod: no schema named 'information_schema'");
    sql.rows("SELECT table_name FROM nilas.information_schema.tables WHERE table_schema = 'public'", "own");
    sql.rows("DESCRIBE prod.hr.people", "Id|Int64|YES");
    sql.fails(r#"FROM prod.hr."People""#, Invalid, "in prod.hr: no table named 'People'; the tables are: people");
    sql.fails("FROM prod.rh.people", Invalid, "in prod: no schema named 'rh'; the schemas are: Sales, hr, sales");
    sql.fails("FROM dev.hr.people", Invalid, "the catalogs are: broken, nilas, prod");
    sql.fails("FROM prod.SALES.orders", Invalid, "ambiguous");
    assert!(sql.run("FROM broken.a.b").unwrap_err().to_string().contains("carrier-pigeon"));
}

#[test]
fn use_moves_where_short_names_start_and_a_view_remembers_it() {
    let (_folder, sql) = prod();
    sql.fails("FROM people", Invalid, "no table named 'people'");
    sql.script("USE prod; FROM hr.people; USE hr; CREATE VIEW v AS SELECT count(*) FROM people, own; USE prod.sales");
    sql.rows("SELECT count(*) FROM orders, hr.people, public.own", "0");
    sql.rows("FROM v", "0");
    sql.fails("FROM people", Invalid, "in prod.sales: no table named 'people'; the tables are: own, v, orders");
    sql.fails("USE prod.none", Invalid, "no schema named 'none'");
    sql.script("USE nilas.public");
    sql.fails("FROM orders", Invalid, "no table named 'orders'");
}

#[test]
fn show_and_the_library_list_the_same_names() {
    let (_folder, sql) = prod();
    sql.gives("SHOW CATALOGS", "catalog_name broken nilas prod");
    sql.rows("SHOW SCHEMAS", "nilas|public");
    sql.rows("SHOW SCHEMAS FROM prod", "prod|Sales prod|hr prod|sales");
    sql.rows("SHOW SCHEMAS IN prod.Sales", "prod|Sales.EU");
    sql.rows("SHOW TABLES FROM prod LIKE '%s'", "prod|Sales.EU|Refunds|BASE TABLE prod|sales|orders|BASE TABLE");
    sql.script("USE prod.hr");
    sql.rows("SHOW TABLES", "nilas|public|own|BASE TABLE prod|hr|people|BASE TABLE");

    assert_eq!(sql.session.catalogs().unwrap(), ["broken", "nilas", "prod"]);
    assert_eq!(sql.runtime.block_on(sql.session.schemas("prod")).unwrap(), ["Sales", "Sales.EU", "hr", "sales"]);
    let tables = |catalog, schema| sql.runtime.block_on(sql.session.table_list(catalog, schema)).unwrap();
    assert_eq!(tables("prod", "Sales.EU"), [("Refunds".to_owned(), TableKind::Table)]);
    assert_eq!([tables("prod", "none"), tables("none", "hr")], [[], []]);
}

#[test]
fn a_warehouse_is_where_names_start() {
    let folder = database(&[["nilas", "default", "orders"], ["nilas", "old", "orders"]]);
    let sql = Sql::with(Options::default().warehouse(folder.path().to_str().unwrap()), "");
    sql.rows("SELECT count(*) FROM orders a, old.orders b, nilas.default.orders c", "0");
    sql.rows("SHOW SCHEMAS", "nilas|default nilas|old nilas|public");
    sql.rows("SHOW TABLES", "nilas|default|orders|BASE TABLE");
}

#[test]
fn tables_of_one_name_are_not_taken_for_each_other() {
    let (_folder, sql) = prod();
    sql.script(r#"CREATE TABLE orders ("Id" BIGINT) AS VALUES (1), (2)"#);
    sql.rows("SELECT (SELECT count(*) FROM orders) AS a, (SELECT count(*) FROM prod.sales.orders) AS b", "2|0");
    sql.rows("SELECT (SELECT max(id) FROM prod.sales.orders) AS a, (SELECT max(id) FROM orders) AS b", "NULL|2");
}
