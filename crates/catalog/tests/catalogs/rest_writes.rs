use nilas_catalog::{Commit, NewTable, Outcome};
use serde_json::{Value, json};

use crate::faults::redirect;
use crate::server::{Reply, Server, error, ok, table};
use crate::{fails, path, properties};

fn add_snapshot() -> [Value; 1] {
    [json!({"action": "add-snapshot", "snapshot": {"snapshot-id": i64::MAX}})]
}

fn with_snapshot(id: i64) -> Reply {
    ok(json!({"metadata-location": "/later.json", "metadata": {"snapshots": [{"snapshot-id": id}]}}))
}

fn commit(server: &Server) -> Outcome {
    let commit = Commit { base: Some("/1.json"), requirements: &[], updates: &add_snapshot(), metadata: "" };
    server.catalog(&[("rest.client.max-retries", "1")]).commit(&path(&["a"]), "t", commit)
}

fn body(server: &Server, index: usize) -> Value {
    serde_json::from_str(&server.requests()[index].body).unwrap()
}

#[test]
fn a_table_is_staged_and_then_committed_with_its_own_token() {
    let staged = json!({"metadata": {"location": "s3://lake/t"}, "config": {"token": "of-the-table"}});
    let server = Server::scripted(vec![ok(staged), ok(table())]);
    let (catalog, namespace) = (server.catalog(&[("token", "of-the-catalog")]), path(&["a", "b"]));
    let (schema, spec, properties) = (&json!({"type": "struct"}), &json!({"fields": []}), &properties(&[("k", "v")]));
    let new = NewTable { location: None, schema, partition_spec: Some(spec), sort_order: None, properties };
    let staged = catalog.stage(&namespace, "t", new).unwrap();
    assert_eq!((staged.location.as_str(), staged.base), ("s3://lake/t", None));
    let expected =
        json!({"name": "t", "schema": schema, "partition-spec": spec, "stage-create": true, "properties": {"k": "v"}});
    assert_eq!(body(&server, 1), expected);

    let commit = Commit { base: None, requirements: &[], updates: &add_snapshot(), metadata: "" };
    let outcome = catalog.commit(&namespace, "t", commit);
    assert!(matches!(&outcome, Outcome::Committed(at) if table()["metadata-location"] == at.as_str()), "{outcome:?}");
    let identifier = json!({"namespace": ["a", "b"], "name": "t"});
    let expected =
        json!({"identifier": identifier, "requirements": [{"type": "assert-create"}], "updates": add_snapshot()});
    assert_eq!(body(&server, 2), expected);
    assert_eq!(server.lines()[1..], ["POST /v1/namespaces/a%1Fb/tables", "POST /v1/namespaces/a%1Fb/tables/t"]);
    assert_eq!(server.requests()[2].header("authorization"), "Bearer of-the-table");
}

#[test]
fn s3_tables_makes_a_table_at_once_and_drops_it_with_its_files() {
    let server = Server::scripted(vec![ok(json!({"metadata-location": "/0.json", "metadata": {"location": "/t"}}))]);
    let (catalog, properties) = (server.catalog(&[("rest.signing-name", "s3tables")]), &properties(&[]));
    let new = NewTable { location: None, schema: &Value::Null, partition_spec: None, sort_order: None, properties };
    assert_eq!(catalog.stage(&path(&["a"]), "t", new).unwrap().base.unwrap(), "/0.json");
    assert_eq!(body(&server, 1)["stage-create"], false);
    assert!(catalog.drop_table(&path(&["a"]), "t").unwrap());
    assert_eq!(server.lines()[2], "DELETE /v1/namespaces/a/tables/t?purgeRequested=true");
}

#[test]
fn a_commit_is_sent_once_and_its_outcome_follows_the_answer() {
    let status = |code| error(code, "SomeException", "why");
    let nonsense = Reply::Text(200, String::new(), "<html>".into());
    let unknown = [408, 500, 502, 503, 504].map(status).into_iter();
    let unknown = unknown.chain([Reply::Close, Reply::Short(9), nonsense, redirect(303, "/x")]).map(|r| (r, "Unknown"));
    let refused = [400, 401, 403, 404].map(|code| (status(code), "Refused"));
    for (reply, expected) in unknown.chain(refused).chain([(status(409), "Conflict")]) {
        let server = Server::scripted(vec![reply.clone(), with_snapshot(i64::MAX - 1)]);
        let outcome = format!("{:?}", commit(&server));
        assert!(outcome.starts_with(expected), "{outcome}");
        assert_eq!(outcome.contains("unknown whether the change was made"), expected == "Unknown", "{outcome}");
        assert_eq!(server.lines().iter().filter(|line| line.starts_with("POST")).count(), 1);

        // The table turns out to have the commit's snapshot.
        let outcome = commit(&Server::scripted(vec![reply, with_snapshot(i64::MAX)]));
        assert_eq!(matches!(outcome, Outcome::Committed(_)), expected != "Refused", "{outcome:?}");
    }
}

#[test]
fn a_conflict_that_cannot_be_told_from_the_commit_itself_is_unknown() {
    let server = Server::scripted(vec![error(409, "Conflict", "why"), error(400, "BadRequest", "why")]);
    assert!(matches!(commit(&server), Outcome::Unknown(_)));
}

#[test]
fn a_commit_that_the_server_put_off_is_sent_again() {
    let busy = error(429, "Busy", "later");
    assert!(matches!(commit(&Server::scripted(vec![busy.clone(), ok(table())])), Outcome::Committed(_)));
    assert!(matches!(commit(&Server::scripted(vec![busy])), Outcome::Refused(_)));
    assert!(matches!(commit(&Server::start(|_| Reply::Close)), Outcome::Refused(_)));
}

#[test]
fn making_and_dropping_say_whether_there_was_anything_to_do() {
    let (done, gone) = (Reply::Text(204, String::new(), String::new()), error(404, "NoSuchThing", "gone"));
    let taken = error(409, "Conflict", "it is taken");
    let replies = vec![ok(json!({})), taken.clone(), done.clone(), gone.clone(), done, gone, taken, Reply::Close];
    let server = Server::scripted(replies);
    let (catalog, name, owner) = (server.catalog(&[]), path(&["a", "b"]), properties(&[("owner", "ann")]));
    assert_eq!([(); 2].map(|()| catalog.create_namespace(&name, &owner).unwrap()), [true, false]);
    assert_eq!([(); 2].map(|()| catalog.drop_table(&name, "t").unwrap()), [true, false]);
    assert_eq!([(); 2].map(|()| catalog.drop_namespace(&name).unwrap()), [true, false]);
    fails(catalog.drop_namespace(&name), "HTTP 409: Conflict: it is taken");
    fails(catalog.drop_namespace(&name), "it is unknown whether the change was made");
    fails(catalog.create_namespace(&path(&[".."]), &owner), "cannot be a name");

    assert_eq!(body(&server, 1), json!({"namespace": ["a", "b"], "properties": {"owner": "ann"}}));
    let lines = server.lines();
    assert_eq!(lines[3], "DELETE /v1/namespaces/a%1Fb/tables/t?purgeRequested=false");
    assert_eq!(lines[5..], ["DELETE /v1/namespaces/a%1Fb"; 4]);
}
