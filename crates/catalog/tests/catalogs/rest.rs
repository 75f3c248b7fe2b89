use nilas_catalog::ErrorKind;
use serde_json::json;

use crate::server::{Reply, Server, error, ok, table};
use crate::{fails, path};

#[test]
fn nothing_is_asked_until_needed_and_the_configuration_only_once() {
    let metadata = r#"{"current-snapshot-id": 9223372036854775807,  "x": 1.10}"#;
    let body = format!(r#"{{"metadata-location": "s3://a/1.json", "metadata": {metadata}, "config": null}}"#);
    let server = Server::scripted(vec![Reply::Text(200, String::new(), body)]);
    let catalog = server.catalog(&[("warehouse", "s3://a b/&c")]);
    assert!(server.lines().is_empty());
    for _ in 0..2 {
        let table = catalog.load(&path(&["sales"]), "orders").unwrap().unwrap();
        assert_eq!((table.metadata_location.as_str(), table.metadata.as_deref()), ("s3://a/1.json", Some(metadata)));
    }
    let load = "GET /v1/namespaces/sales/tables/orders";
    assert_eq!(server.lines(), ["GET /v1/config?warehouse=s3%3A%2F%2Fa%20b%2F%26c", load, load]);
    assert_eq!(server.requests()[1].header("x-iceberg-access-delegation"), "vended-credentials");
}

#[test]
fn the_user_wins_over_defaults_and_overrides_win_over_the_user() {
    let config = json!({
        "defaults": {"header.a": "default", "header.b": "default", "prefix": "no", "rest-page-size": 7},
        "overrides": {"header.c": "override", "prefix": "arn%3Aaws/main"},
    });
    let server = Server::configured(config, |_| ok(json!({"namespaces": []})));
    let uri = format!("{}/api/", server.uri);
    let user = [("uri", uri.as_str()), ("header.b", "user"), ("header.c", "user"), ("prefix", "user")];
    server.catalog(&user).namespaces(&[]).unwrap();
    assert_eq!(server.lines(), ["GET /api/v1/config", "GET /api/v1/arn%3Aaws/main/namespaces?pageSize=7&pageToken="]);
    assert_eq!(
        ["a", "b", "c"].map(|name| server.requests()[1].header(name).to_owned()),
        ["default", "user", "override"]
    );
}

#[test]
fn the_server_may_name_another_address() {
    let second = Server::scripted(vec![ok(table())]);
    let first = Server::configured(json!({"overrides": {"uri": second.uri}}), |_| Reply::Close);
    assert!(first.catalog(&[]).load(&path(&["a"]), "t").unwrap().is_some());
    assert_eq!(second.lines(), ["GET /v1/namespaces/a/tables/t"]);
}

#[test]
fn an_endpoint_that_the_server_lacks_is_not_called() {
    let config = json!({"endpoints": ["GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"]});
    let server = Server::configured(config, |_| ok(table()));
    let catalog = server.catalog(&[]);
    assert!(catalog.load(&path(&["a"]), "t").unwrap().is_some());
    fails(catalog.namespaces(&[]), "does not offer GET /v1/{prefix}/namespaces");
    assert_eq!(server.lines().len(), 2);
}

#[test]
fn names_stay_text_in_paths_and_queries() {
    let server = Server::scripted(vec![ok(table())]);
    let (catalog, namespace) = (server.catalog(&[]), path(&["a/../b c", "é+%2F"]));
    catalog.load(&namespace, "t?x=1#{table}").unwrap();
    catalog.namespaces(&namespace).unwrap();
    let encoded = "a%2F..%2Fb%20c%1F%C3%A9%2B%252F";
    let expected = [
        format!("GET /v1/namespaces/{encoded}/tables/t%3Fx%3D1%23%7Btable%7D"),
        format!("GET /v1/namespaces?parent={encoded}&pageToken="),
    ];
    for name in ["", ".", ".."] {
        assert_eq!(catalog.load(&namespace, name).unwrap_err().kind(), ErrorKind::Invalid);
        assert_eq!(catalog.tables(&path(&[name])).unwrap_err().kind(), ErrorKind::Invalid);
    }
    fails(catalog.tables(&path(&["a\x1fb"])), "cannot be a level");
    assert_eq!(server.lines()[1..], expected);
}

#[test]
fn the_server_chooses_the_separator() {
    let server = Server::configured(json!({"overrides": {"namespace-separator": "%7C"}}), |_| ok(table()));
    let catalog = server.catalog(&[]);
    catalog.load(&path(&["a", "b"]), "t").unwrap();
    assert_eq!(server.lines()[1], "GET /v1/namespaces/a%7Cb/tables/t");
    fails(catalog.load(&path(&["a|b"]), "t"), "cannot be a level");
}

#[test]
fn every_page_is_read() {
    let page = |names: &[&str], next| {
        let identifiers: Vec<_> = names.iter().map(|name| json!({"namespace": ["a"], "name": name})).collect();
        ok(json!({"identifiers": identifiers, "next-page-token": next}))
    };
    let server = Server::scripted(vec![page(&["z", "y"], Some("1+ =")), page(&[], Some("2")), page(&["x"], None)]);
    assert_eq!(server.catalog(&[]).tables(&path(&["a"])).unwrap(), ["x", "y", "z"]);
    assert_eq!(
        server.lines()[1..],
        ["", "1%2B%20%3D", "2"].map(|t| format!("GET /v1/namespaces/a/tables?pageToken={t}"))
    );

    let circle = Server::scripted(vec![page(&["x"], Some("1")), page(&["y"], Some("2")), page(&["x"], Some("1"))]);
    fails(circle.catalog(&[]).tables(&path(&["a"])), "go round in a circle");
    let broken = Server::scripted(vec![page(&["x"], Some("1")), error(400, "BadRequestException", "stale token")]);
    fails(broken.catalog(&[]).tables(&path(&["a"])), "stale token");
}

#[test]
fn only_children_are_listed_whatever_the_server_sends() {
    let first = ok(json!({"namespaces": [["a"], ["b"], ["a", "y", "deep"]], "next-page-token": "1"}));
    let server = Server::scripted(vec![first, ok(json!({"namespaces": [["a", "x"], ["b", "z"], ["a", "y"]]}))]);
    assert_eq!(server.catalog(&[]).namespaces(&path(&["a"])).unwrap(), [["a", "x"], ["a", "y"]]);
}

#[test]
fn a_missing_table_is_told_from_a_wrong_address_and_a_refusal() {
    let load = |reply| Server::scripted(vec![reply]).catalog(&[]).load(&path(&["a"]), "t");
    assert!(load(error(404, "NoSuchTableException", "gone")).unwrap().is_none());
    assert!(load(error(404, "NoSuchNamespaceException", "gone")).unwrap().is_none());
    fails(load(error(404, "NoSuchWarehouseException", "which?")), "HTTP 404: NoSuchWarehouseException: which?");
    fails(load(Reply::Text(404, String::new(), "<html>".into())), "/v1/namespaces/a/tables/t: HTTP 404: Not Found");
    assert_eq!(load(error(403, "ForbiddenException", "no")).unwrap_err().kind(), ErrorKind::Denied);
    fails(load(ok(json!({"metadata": {}}))), "table 'a.t': it has no metadata location");
    let planned = json!({"metadata-location": "/m", "config": {"scan-planning-mode": "server"}});
    fails(load(ok(planned)), "insists on planning its scans");

    let catalog = Server::scripted(vec![error(404, "NoSuchNamespaceException", "gone")]).catalog(&[]);
    fails(catalog.tables(&path(&["a", "b"])), "there is no namespace 'a.b'");
    assert_eq!(catalog.namespaces(&path(&["a"])).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_name_that_the_server_rejects_is_missing_unless_it_is_listed() {
    let server = Server::configured(json!({}), |request| match request.line.as_str() {
        "GET /v1/namespaces?pageToken=" => ok(json!({"namespaces": [["a"]]})),
        "GET /v1/namespaces/a/tables?pageToken=" => ok(json!({"identifiers": [{"name": "t"}, {"name": "Broken"}]})),
        _ => error(400, "BadRequestException", "not valid"),
    });
    let catalog = server.catalog(&[]);
    assert!(catalog.load(&path(&["a"]), "T").unwrap().is_none());
    assert!(catalog.load(&path(&["A"]), "t").unwrap().is_none());
    fails(catalog.load(&path(&["a"]), "Broken"), "not valid");
}

#[test]
fn glue_is_reached_through_its_rest_endpoint() {
    let server = Server::configured(json!({"defaults": {"prefix": "catalogs/123"}}), |_| ok(table()));
    let glue = [
        ("type", "glue"),
        ("glue.endpoint", server.uri.as_str()),
        ("glue.id", "123"),
        ("glue.region", "eu-north-1"),
        ("glue.access-key-id", "GLUEKEY"),
        ("glue.secret-access-key", "secret"),
        ("client.access-key-id", "OTHERKEY"),
        ("client.secret-access-key", "other"),
        ("client.session-token", "other"),
        ("warehouse", "s3://lake"),
    ];
    let catalog = crate::connect(&glue).unwrap();
    catalog.load(&path(&["db"]), "t").unwrap().unwrap();
    assert!(catalog.namespaces(&path(&["db"])).unwrap().is_empty());
    let expected = ["GET /iceberg/v1/config?warehouse=123", "GET /iceberg/v1/catalogs/123/namespaces/db/tables/t"];
    assert_eq!(server.lines(), expected);
    for request in server.requests() {
        let signature = request.header("authorization");
        assert!(signature.contains("Credential=GLUEKEY/") && signature.contains("/eu-north-1/glue/"), "{signature}");
        assert_eq!((request.header("x-amz-security-token"), request.header("x-iceberg-access-delegation")), ("", ""));
    }
}

#[test]
fn a_wrong_address_is_not_an_empty_catalog() {
    let gone = || error(404, "NotFoundException", "which?");
    let first_page = ok(json!({"identifiers": [{"name": "t"}], "next-page-token": "1"}));
    for outcome in [
        Server::start(move |_| gone()).catalog(&[]).tables(&path(&["a"])).map(drop),
        Server::start(move |_| gone()).catalog(&[("credential", "id:secret")]).namespaces(&[]).map(drop),
        Server::scripted(vec![gone()]).catalog(&[]).namespaces(&[]).map(drop),
        Server::scripted(vec![first_page, gone()]).catalog(&[]).tables(&path(&["a"])).map(drop),
    ] {
        assert_eq!(outcome.clone().unwrap_err().kind(), ErrorKind::Unavailable);
        fails(outcome, "HTTP 404: NotFoundException: which?");
    }
}

#[test]
fn a_table_with_read_restrictions_is_refused() {
    let load = |restrictions| {
        let server = Server::scripted(vec![ok(json!({"metadata-location": "/m", "read-restrictions": restrictions}))]);
        server.catalog(&[]).load(&path(&["a"]), "t")
    };
    for restrictions in [
        json!({"required-row-filter": {"type": "eq", "term": "country", "value": "US"}}),
        json!({"required-row-filter": false}),
        json!({"required-column-projections": [{"field-id": 1, "action": "replace-with-null"}]}),
        json!({"yet-unknown": true}),
    ] {
        fails(load(restrictions), "table 'a.t': the server requires a row filter or column masks");
    }
    for restrictions in [
        json!(null),
        json!({}),
        json!({"required-row-filter": true, "required-column-projections": []}),
        json!({"required-row-filter": {"type": "true"}, "required-column-projections": null}),
    ] {
        assert!(load(restrictions).unwrap().is_some());
    }
}

#[test]
fn the_letter_case_of_a_header_does_not_decide_whose_wins() {
    let config = json!({"defaults": {"header.x-a": "default"}, "overrides": {"header.X-B": "override"}});
    let server = Server::configured(config, |_| ok(json!({"namespaces": []})));
    server.catalog(&[("header.X-A", "user"), ("header.x-b", "user")]).namespaces(&[]).unwrap();
    assert_eq!(["x-a", "x-b"].map(|name| server.requests()[1].header(name).to_owned()), ["user", "override"]);
}
