use std::path::Path;

use nilas_catalog::{Configuration, ErrorKind, Result};

use crate::{connect, fails, properties};

fn read(yaml: &str, variables: &[(&str, &str)]) -> Result<Configuration> {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join(".pyiceberg.yaml"), yaml).unwrap();
    Configuration::read(&properties(variables), Some(home.path()), Path::new("/nonexistent"))
}

#[test]
fn names_are_folded_sections_are_flattened_and_values_stay_text() {
    let yaml = "
max-workers: 4
Catalog:
  Prod:
    URI: https://Example.test/Catalog
    token: 0123
    scope: 1e5
    prefix: null
    rest.sigv4-enabled: True
    header.X-Realm: 'a: b' # a comment
    auth:
      type: google
      google:
        scopes:
          - a
          - [b]
    ssl:
      client:
        cert: /a.pem
";
    let expected = properties(&[
        ("uri", "https://Example.test/Catalog"),
        ("token", "0123"),
        ("scope", "1e5"),
        ("prefix", "null"),
        ("rest.sigv4-enabled", "True"),
        ("header.x-realm", "a: b"),
        ("auth.type", "google"),
        ("ssl.client.cert", "/a.pem"),
    ]);
    assert_eq!(read(yaml, &[]).unwrap().catalogs, [("prod".to_owned(), expected)].into());
}

#[test]
fn variables_win_over_the_file_one_property_at_a_time() {
    let variables = [
        ("PYICEBERG_CATALOG__PROD__URI", "http://New"),
        ("pyiceberg_catalog__prod__s3__access_key_id", "K"),
        ("PYICEBERG_CATALOG__MY_LAKE__URI", "sqlite:///x"),
        ("PYICEBERG_CATALOG__NO_PROPERTY", "x"),
        ("PYICEBERG_MAX_WORKERS", "4"),
        ("CATALOG__OTHER__URI", "x"),
    ];
    let catalogs = read("catalog:\n  prod:\n    uri: http://old\n    token: t\n", &variables).unwrap().catalogs;
    let prod = properties(&[("uri", "http://New"), ("token", "t"), ("s3.access-key-id", "K")]);
    let lake = properties(&[("uri", "sqlite:///x")]);
    assert_eq!(catalogs, [("prod".to_owned(), prod), ("my-lake".to_owned(), lake)].into());
}

#[test]
fn the_default_catalog_has_a_name() {
    assert_eq!(read("", &[]).unwrap().default_name(), "default");
    assert_eq!(read("default-catalog: Prod", &[]).unwrap().default_name(), "prod");
    assert_eq!(read("default-catalog: a", &[("PYICEBERG_DEFAULT_CATALOG", "b")]).unwrap().default_name(), "b");
}

#[test]
fn only_the_first_file_that_says_anything_is_read() {
    let folders = ["chosen", "home", "current"].map(|name| (name, tempfile::tempdir().unwrap()));
    let write =
        |index: usize, text: &str| std::fs::write(folders[index].1.path().join(".pyiceberg.yaml"), text).unwrap();
    let variables = properties(&[("PYICEBERG_HOME", folders[0].1.path().to_str().unwrap())]);
    let found = || Configuration::read(&variables, Some(folders[1].1.path()), folders[2].1.path()).unwrap().catalogs;
    assert!(found().is_empty());
    for (index, (name, _)) in folders.iter().enumerate().rev() {
        write(index, &format!("catalog:\n  {name}:\n    uri: x"));
        assert_eq!(found().keys().collect::<Vec<_>>(), [name]);
    }
    write(0, "# nothing\n");
    assert_eq!(found().keys().collect::<Vec<_>>(), ["home"]);
}

#[test]
fn a_bad_file_is_named_with_its_line_and_without_its_content() {
    let deep: String = (0..40).map(|depth| format!("{}a:\n", " ".repeat(depth))).collect();
    for (yaml, expected) in [
        ("a: b\ntoken: 'hunter2", "line 2"),
        ("token: hunter2\ntoken: hunter2", "line 2: this key is given twice"),
        ("a: &x hunter2\nb: *x", "line 2: aliases are not allowed"),
        ("hunter2", "line 1: expected 'key: value'"),
        (&deep, "nested more than 16 deep"),
        (&"#".repeat(2 << 20), "larger than 1048576 bytes"),
    ] {
        let message = fails(read(yaml, &[]), expected);
        assert!(message.contains(".pyiceberg.yaml") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn what_nilas_lacks_is_refused_by_name() {
    for (pairs, expected) in [
        (&[("type", "DynamoDB")][..], "its type is 'dynamodb'"),
        (&[("uri", "thrift://127.0.0.1:9083")], "its type is 'hive'"),
        (&[("py-catalog-impl", "my.Catalog")], "'my.Catalog'"),
        (&[("type", "sql"), ("uri", "mysql+pymysql://u:hunter2@127.0.0.1/db")], "its database is 'mysql'"),
        (&[("uri", "sqlite:///:memory:")], "in memory"),
    ] {
        assert_eq!(connect(pairs).unwrap_err().kind(), ErrorKind::Unsupported);
        let message = fails(connect(pairs), expected);
        assert!(message.starts_with("catalog 'prod': ") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_bad_address_is_explained_and_not_repeated() {
    for (pairs, expected) in [
        (&[("token", "hunter2")][..], "neither a 'uri' nor a 'type'"),
        (&[("uri", "u:hunter2@127.0.0.1")], "starts with none of"),
        (&[("type", "rest")], "'uri' is missing"),
        (&[("type", "rest"), ("uri", "u:hunter2@127.0.0.1")], "must be an http:// or https:// address"),
        (&[("type", "sql"), ("uri", "hunter2:x@127.0.0.1")], "must look like"),
        (&[("uri", "postgresql://u:a@hunter2@127.0.0.1/db")], "%40"),
        (&[("uri", "postgresql://u:hunter2/db")], "port"),
        (&[("uri", "postgresql://u:hunter2@127.0.0.1/db?sslmode=strong")], "'sslmode' must be"),
        (&[("uri", "http://127.0.0.1"), ("token", "hunter2\nx")], "the token has a character"),
        (&[("uri", "http://127.0.0.1"), ("header.a", "hunter2\r\nb: c")], "'header.a' has a character"),
        (&[("uri", "http://127.0.0.1"), ("rest.sigv4-enabled", "hunter2")], "must be true or false"),
        (&[("uri", "http://127.0.0.1"), ("auth.type", "entra")], "'auth.type' is 'entra'"),
        (&[("uri", "http://127.0.0.1"), ("auth.basic.password", "hunter2")], "'auth.type' is missing"),
        (&[("uri", "http://127.0.0.1"), ("ssl.cabundle", "/nonexistent.pem")], "/nonexistent.pem"),
        (
            &[("type", "glue"), ("glue.endpoint", "http://127.0.0.1"), ("glue.region", "hunter2/")],
            "the AWS region must be",
        ),
    ] {
        let message = fails(connect(pairs).and_then(|catalog| catalog.namespaces(&[])), expected);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn debug_output_holds_no_secret() {
    let configuration = read("catalog:\n  a:\n    token: hunter2", &[]).unwrap();
    let rest = connect(&[("uri", "http://u:hunter2@127.0.0.1"), ("token", "hunter2")]).unwrap();
    let sql = connect(&[("uri", "postgresql://u:hunter2@127.0.0.1/db"), ("s3.secret-access-key", "hunter2")]).unwrap();
    let text = format!("{configuration:?} {rest:?} {sql:?}");
    assert!(text.contains("prod") && !text.contains("hunter2"), "{text}");
}
