use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::server::{Reply, Server, error, ok, table};
use crate::{fails, path};

/// A catalog that issues `token-1`, `token-2` and so on. It accepts the one whose number is in the counter, and turns
/// down any other with `status`.
fn issuer(expires_in: Value, status: u16) -> (Server, Arc<AtomicU32>) {
    let latest = Arc::new(AtomicU32::new(0));
    let counter = latest.clone();
    let server = Server::start(move |request| {
        if request.line.starts_with("POST") {
            let token = format!("token-{}", latest.fetch_add(1, SeqCst) + 1);
            ok(json!({"access_token": token, "token_type": "bearer", "expires_in": expires_in}))
        } else if request.header("authorization") == format!("Bearer token-{}", latest.load(SeqCst)) {
            ok(table())
        } else {
            error(status, "NotAuthorizedException", "expired")
        }
    });
    (server, counter)
}

fn logins(server: &Server) -> usize {
    server.lines().iter().filter(|line| line.starts_with("POST")).count()
}

#[test]
fn fixed_credentials_go_with_every_request() {
    let basic = [("auth.type", "basic"), ("auth.basic.username", "ann"), ("auth.basic.password", "pw"), ("token", "t")];
    for (pairs, expected) in [
        (&[][..], ""),
        (&[("token", "abc")], "Bearer abc"),
        (&[("header.Authorization", "Custom abc")], "Custom abc"),
        (&[("header.authorization", "Custom abc"), ("token", "abc")], "Bearer abc"),
        (&[("auth.type", "noop"), ("token", "abc")], ""),
        (&basic, "Basic YW5uOnB3"),
    ] {
        let server = Server::scripted(vec![ok(table())]);
        server.catalog(pairs).load(&path(&["a"]), "t").unwrap();
        assert_eq!(server.requests().iter().map(|r| r.header("authorization")).collect::<Vec<_>>(), [expected; 2]);
    }
    let server = Server::scripted(vec![ok(table())]);
    server.catalog(&[("uri", &server.uri.replace("//", "//ann:p%77@"))]).load(&path(&["a"]), "t").unwrap();
    assert_eq!(server.requests()[1].header("authorization"), "Basic YW5uOnB3");
}

#[test]
fn client_credentials_buy_one_token_for_all_threads() {
    let (server, _) = issuer(json!(3600), 401);
    let pairs = [("credential", "id:se:c&ret"), ("audience", "a"), ("resource", "r"), ("header.realm", "x")];
    let catalog = server.catalog(&pairs);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| catalog.load(&path(&["a"]), "t").unwrap().unwrap());
        }
    });
    let login = &server.requests()[0];
    assert_eq!((login.line.as_str(), login.header("realm"), logins(&server)), ("POST /v1/oauth/tokens", "x", 1));
    assert_eq!(login.header("content-type"), "application/x-www-form-urlencoded");
    let form =
        "grant_type=client_credentials&client_id=id&client_secret=se%3Ac%26ret&scope=catalog&audience=a&resource=r";
    assert_eq!(login.body, form);
}

#[test]
fn a_token_may_come_from_another_server() {
    let ((identity, _), server) = (issuer(json!(3600), 401), Server::scripted(vec![ok(table())]));
    let url = format!("{}/token", identity.uri);
    let flat = [("credential", "secret"), ("oauth2-server-uri", url.as_str()), ("scope", "ROLE:ALL")];
    let section = [
        ("auth.type", "oauth2"),
        ("auth.oauth2.client_id", "ann"),
        ("auth.oauth2.client_secret", "from the file"),
        ("auth.oauth2.client-secret", "pw"),
        ("auth.oauth2.token_url", url.as_str()),
    ];
    server.catalog(&flat).load(&path(&["a"]), "t").unwrap();
    server.catalog(&section).load(&path(&["a"]), "t").unwrap();
    let logins = identity.requests();
    assert_eq!(identity.lines(), ["POST /token"; 2]);
    assert_eq!(logins[0].body, "grant_type=client_credentials&client_secret=secret&scope=ROLE%3AALL");
    assert_eq!(
        (logins[1].body.as_str(), logins[1].header("authorization")),
        ("grant_type=client_credentials", "Basic YW5uOnB3")
    );
    let used: Vec<_> = server.requests().iter().map(|request| request.header("authorization").to_owned()).collect();
    assert_eq!(used, ["Bearer token-1", "Bearer token-1", "Bearer token-2", "Bearer token-2"]);
}

#[test]
fn an_expired_token_is_renewed_before_it_is_used() {
    for expires_in in [json!(0), json!("0")] {
        let (server, _) = issuer(expires_in, 401);
        server.catalog(&[("credential", "id:secret")]).load(&path(&["a"]), "t").unwrap().unwrap();
        let methods: Vec<_> = server.lines().iter().map(|line| line[..4].to_owned()).collect();
        assert_eq!(methods, ["POST", "GET ", "POST", "GET "]);
    }
}

#[test]
fn a_revoked_token_is_renewed_when_it_is_turned_down() {
    for (expires_in, status) in [(json!(u64::MAX), 401), (Value::Null, 419)] {
        let (server, latest) = issuer(expires_in, status);
        let catalog = server.catalog(&[("credential", "id:secret")]);
        catalog.load(&path(&["a"]), "t").unwrap().unwrap();
        latest.fetch_add(1, SeqCst);
        catalog.load(&path(&["a"]), "t").unwrap().unwrap();
        assert_eq!(logins(&server), 2);
    }
}

#[test]
fn a_lasting_refusal_ends_and_repeats_no_secret() {
    let echo = |request: &crate::server::Request| format!("{} {:?}", request.body, request.headers.values());
    let server = Server::start(move |request| match request.line.as_str() {
        "POST /v1/oauth/tokens" => ok(json!({"access_token": "hunter2-issued"})),
        "POST /refusing" => {
            let body = json!({"error": "invalid_client", "error_description": echo(request)});
            Reply::Text(401, String::new(), body.to_string())
        }
        "POST /confused" => ok(json!("hunter2-issued")),
        _ => error(401, "NotAuthorizedException", &echo(request)),
    });
    let basic = [("auth.type", "basic"), ("auth.basic.username", "ab"), ("auth.basic.password", "hunter2")];
    for (pairs, expected, requests) in [
        (&[("token", "hunter2"), ("header.x-api", "a-hunter2")][..], "HTTP 401: NotAuthorizedException", 1),
        (&basic, "Basic ***", 1),
        (&[("credential", "id:secret")], "Bearer ***", 4),
        (&[("credential", "id:hunter2/"), ("oauth2-server-uri", "/refusing")], "HTTP 401: invalid_client", 1),
        (&[("credential", "id:secret"), ("oauth2-server-uri", "/confused")], "cannot get a token", 1),
    ] {
        let before = server.lines().len();
        let message = fails(server.catalog(pairs).namespaces(&[]), expected);
        assert!(!message.contains("hunter2"), "{message}");
        assert_eq!(server.lines().len() - before, requests, "{message}");
    }
}

#[test]
fn a_signature_moves_the_token_aside() {
    let complaint = "The Canonical String should have been 'GET\nx-amz-security-token:hunter2'";
    let server = Server::scripted(vec![Reply::Text(403, String::new(), json!({"message": complaint}).to_string())]);
    let pairs = [
        ("token", "abc"),
        ("rest.sigv4-enabled", "True"),
        ("rest.signing-region", "eu-west-1"),
        ("client.access-key-id", "KEY"),
        ("client.secret-access-key", "secret"),
        ("client.session-token", "hunter2"),
    ];
    let message = fails(server.catalog(&pairs).namespaces(&[]), "HTTP 403: The Canonical String");
    assert!(!message.contains("hunter2"), "{message}");
    for request in server.requests() {
        let signature = request.header("authorization");
        assert!(signature.starts_with("AWS4-HMAC-SHA256 Credential=KEY/"), "{signature}");
        assert!(signature.contains("/eu-west-1/execute-api/aws4_request"), "{signature}");
        assert_eq!(request.header("original-authorization"), "Bearer abc");
        assert_eq!(request.header("x-amz-security-token"), "hunter2");
    }
}
