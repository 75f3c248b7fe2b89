//! Vended credentials, seen as a stand-in for S3 sees them.

use std::sync::{Arc, Mutex};

use nilas_catalog::LoadedTable;
use serde_json::{Value, json};

use crate::path;
use crate::server::{Reply, Request, Server, error, ok};

const LOAD: &str = "GET /v1/namespaces/a/tables/t";
const CREDENTIALS: &str = "GET /v1/namespaces/a/tables/t/credentials";

fn keys(id: &str) -> Value {
    json!({"s3.access-key-id": id, "s3.secret-access-key": "hunter2"})
}

fn scoped(prefix: &str, id: &str) -> Value {
    json!({"prefix": prefix, "config": keys(id)})
}

fn key_of(request: &Request) -> String {
    request.header("authorization").split(['=', '/']).nth(1).unwrap_or_default().to_owned()
}

/// A store that turns down the keys in its list.
fn store() -> (Server, Arc<Mutex<Vec<&'static str>>>) {
    let expired = Arc::new(Mutex::new(Vec::new()));
    let list = expired.clone();
    let server = Server::start(move |request| match expired.lock().unwrap().contains(&key_of(request).as_str()) {
        true => Reply::Text(400, String::new(), "<Error><Code>ExpiredToken</Code></Error>".into()),
        false => Reply::Text(200, "etag: \"1\"\r\n".into(), String::new()),
    });
    (server, list)
}

fn load(catalog: &Server, store: &Server) -> LoadedTable {
    let pairs = [
        ("token", "of-the-catalog"),
        ("s3.endpoint", store.uri.as_str()),
        ("s3.region", "us-east-1"),
        ("s3.access-key-id", "OWN"),
        ("s3.secret-access-key", "own"),
        ("s3.session-token", "own"),
    ];
    catalog.catalog(&pairs).load(&path(&["a"]), "t").unwrap().unwrap()
}

/// The key with which a write to `path` succeeds.
fn key_used(table: &LoadedTable, store: &Server, path: &str) -> String {
    table.storage.create(path).unwrap().finish().unwrap();
    key_of(&store.requests().pop().unwrap())
}

fn endpoints() -> Value {
    let table = "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}";
    json!({"endpoints": [table, format!("{table}/credentials")]})
}

#[test]
fn the_longest_prefix_wins_then_the_config_then_the_users_own_keys() {
    let (store, _) = store();
    let credentials = [scoped("s3://lake/t", "TABLE"), scoped("s3://lake/t/data", "DATA")];
    let vending = json!({"metadata-location": "/m", "config": keys("CONFIG"), "storage-credentials": credentials});
    let catalog = Server::scripted(vec![ok(vending), ok(json!({"metadata-location": "/m"}))]);
    let table = load(&catalog, &store);
    for (path, key) in
        [("s3://lake/t/data/1", "DATA"), ("s3://lake/t/metadata/1", "TABLE"), ("s3://lake/u/1", "CONFIG")]
    {
        assert_eq!(key_used(&table, &store, path), key);
    }
    assert!(store.requests().iter().all(|request| request.header("x-amz-security-token").is_empty()));
    assert_eq!(catalog.lines().len(), 2);
    assert!(!format!("{table:?} {:?}", table.storage).contains("hunter2"));
    assert_eq!(key_used(&load(&catalog, &store), &store, "s3://lake/t/data/1"), "OWN");
}

#[test]
fn the_tables_config_may_name_the_store() {
    let ((own, _), (named, _)) = (store(), store());
    let catalog = Server::scripted(vec![ok(json!({"metadata-location": "/m", "config": {"s3.endpoint": named.uri}}))]);
    assert_eq!(key_used(&load(&catalog, &own), &named, "s3://lake/1"), "OWN");
    assert!(own.lines().is_empty());
}

#[test]
fn refused_credentials_are_renewed_at_their_endpoint_with_the_tables_token() {
    let (store, expired) = store();
    let catalog = Server::configured(endpoints(), |request| match request.line.as_str() {
        CREDENTIALS => ok(json!({"storage-credentials": [scoped("s3://lake", "SECOND")]})),
        _ => ok(json!({
            "metadata-location": "/m",
            "config": {"token": "of-the-table"},
            "storage-credentials": [scoped("s3://lake", "FIRST")],
        })),
    });
    let table = load(&catalog, &store);
    assert_eq!(key_used(&table, &store, "s3://lake/1"), "FIRST");
    expired.lock().unwrap().push("FIRST");
    assert_eq!(key_used(&table, &store, "s3://lake/2"), "SECOND");
    assert_eq!(key_used(&table, &store, "s3://lake/3"), "SECOND");
    assert_eq!(catalog.lines()[1..], [LOAD, CREDENTIALS]);
    assert_eq!(catalog.requests()[2].header("authorization"), "Bearer of-the-table");
}

#[test]
fn without_a_working_endpoint_the_table_is_loaded_again() {
    for (config, expected) in [(json!({}), &[LOAD, LOAD][..]), (endpoints(), &[LOAD, CREDENTIALS, LOAD])] {
        let (store, expired) = store();
        let mut ids = vec!["SECOND", "FIRST"];
        let catalog = Server::configured(config, move |request| match request.line.as_str() {
            CREDENTIALS => ok(json!({"storage-credentials": []})),
            _ => ok(json!({"metadata-location": "/m", "config": keys(ids.pop().unwrap())})),
        });
        let table = load(&catalog, &store);
        expired.lock().unwrap().push("FIRST");
        assert_eq!(key_used(&table, &store, "s3://lake/1"), "SECOND");
        assert_eq!(catalog.lines()[1..], *expected);
    }
}

#[test]
fn credentials_that_say_they_have_expired_are_not_used() {
    let (store, _) = store();
    let mut stale = keys("STALE");
    stale["s3.session-token-expires-at-ms"] = json!("1000");
    let replies = [stale, keys("FRESH")].map(|config| ok(json!({"metadata-location": "/m", "config": config})));
    assert_eq!(key_used(&load(&Server::scripted(replies.into()), &store), &store, "s3://lake/1"), "FRESH");
    assert_eq!(store.lines().len(), 1);
}

#[test]
fn a_failed_renewal_names_the_table_and_the_object() {
    let (store, expired) = store();
    let first = ok(json!({"metadata-location": "/m", "config": keys("FIRST")}));
    let table = load(&Server::scripted(vec![first, error(403, "ForbiddenException", "revoked")]), &store);
    expired.lock().unwrap().push("FIRST");
    let message = table.storage.create("s3://lake/1").unwrap().finish().unwrap_err().to_string();
    assert!(["s3://lake/1", "table 'a.t'", "revoked"].iter().all(|part| message.contains(part)), "{message}");
    assert!(!message.contains("hunter2"), "{message}");
}
