use nilas_catalog::{ErrorKind, LoadedTable, Result};
use serde_json::json;

use crate::server::{Reply, Server, error, ok, table};
use crate::{fails, path};

fn load(server: &Server, pairs: &[(&str, &str)]) -> Result<Option<LoadedTable>> {
    server.catalog(pairs).load(&path(&["a"]), "t")
}

pub fn redirect(status: u16, to: &str) -> Reply {
    Reply::Text(status, format!("location: {to}\r\n"), String::new())
}

fn transient() -> Vec<Reply> {
    let statuses = [408, 429, 500, 502, 503, 504].map(|status| error(status, "Busy", "later"));
    statuses.into_iter().chain([Reply::Close, Reply::Short(100)]).collect()
}

#[test]
fn a_passing_fault_is_retried() {
    for fault in transient() {
        let server = Server::scripted(vec![fault, ok(table())]);
        assert!(load(&server, &[]).unwrap().is_some());
        assert_eq!(server.lines().len(), 3);
    }
}

#[test]
fn a_lasting_fault_names_the_request() {
    for fault in transient() {
        let server = Server::scripted(vec![fault]);
        let outcome = load(&server, &[("rest.client.max-retries", "1")]);
        assert_eq!(outcome.clone().unwrap_err().kind(), ErrorKind::Unavailable);
        fails(outcome, &format!("catalog 'prod': GET {}/v1/namespaces/a/tables/t: ", server.uri));
        assert_eq!(server.lines().len(), 3);
    }
}

#[test]
fn a_refusal_and_nonsense_are_not_retried() {
    let text = |body: &str| Reply::Text(200, String::new(), body.to_owned());
    for (reply, expected) in [
        (error(400, "BadRequestException", "no\nway"), "HTTP 400: BadRequestException: no way"),
        (error(400, "Long", &"x".repeat(100_000)), "HTTP 400: Long: xxx"),
        (text("<html>"), "not the JSON that is due"),
        (text(&"[".repeat(100_000)), "not the JSON that is due"),
        (text(r#"{"storage-credentials": [{"config": {}}]}"#), "missing field `prefix`"),
    ] {
        let server = Server::scripted(vec![reply]);
        assert!(fails(load(&server, &[]), expected).len() < 700);
        assert_eq!(server.lines().len(), 2);
    }
}

#[test]
fn a_failure_to_connect_is_not_remembered() {
    let mut replies = vec![ok(table()), ok(json!({})), Reply::Close];
    let server = Server::start(move |_| replies.pop().unwrap());
    let catalog = server.catalog(&[("rest.client.max-retries", "0")]);
    fails(catalog.load(&path(&["a"]), "t"), "/v1/config");
    assert!(catalog.load(&path(&["a"]), "t").unwrap().is_some());
}

#[test]
fn a_silent_server_times_out() {
    let server = Server::start(|_| Reply::Silence);
    fails(load(&server, &[("rest.client.socket-timeout-ms", "50"), ("rest.client.max-retries", "1")]), "timed out");
}

#[test]
fn an_answer_has_a_limit_whether_or_not_it_states_its_length() {
    for reply in [Reply::Short(1 << 40), Reply::Endless] {
        let server = Server::scripted(vec![reply]);
        fails(load(&server, &[]), "larger than 268435456 bytes");
        assert_eq!(server.lines().len(), 2);
    }
}

#[test]
fn a_redirect_is_followed_on_the_same_server_only() {
    let server = Server::scripted(vec![redirect(302, "/moved"), ok(table())]);
    assert!(load(&server, &[("token", "abc")]).unwrap().is_some());
    assert_eq!(
        (server.lines()[2].as_str(), server.requests()[2].header("authorization")),
        ("GET /moved", "Bearer abc")
    );
    fails(load(&Server::scripted(vec![redirect(307, "/again")]), &[]), "more than 5 redirects");

    let other = Server::scripted(vec![ok(table())]);
    for status in [301, 302, 303, 307, 308] {
        let server = Server::scripted(vec![redirect(status, &format!("{}/x?signature=hunter2", other.uri))]);
        let message = fails(load(&server, &[("token", "abc")]), &format!("it redirects to {},", other.uri));
        assert!(!message.contains("hunter2"), "{message}");
        fails(load(&server, &[("credential", "id:secret")]), "cannot get a token");
    }
    assert!(other.lines().is_empty());
}
