//! Writes and vended credentials, against a stand-in for S3 that answers from a script.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use nilas_store::{ErrorKind, Properties, Storage, Vended, Vendor, Wanted, block_on};
use parking_lot::Mutex;

/// The head of each request so far, in lower case.
type Requests = Arc<Mutex<Vec<String>>>;

/// A storage whose server gives each request the next status and body. Status zero hangs up.
fn scripted(script: &'static [(u16, &'static str)]) -> (Storage, Requests) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Requests::default());
    let (endpoint, seen) = (format!("http://{}", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        for (&(status, body), stream) in script.iter().zip(listener.incoming()) {
            let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
            while stream.read_line(&mut head).unwrap() > 2 {}
            let head = head.to_lowercase();
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            stream.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
            seen.lock().push(head);
            let headers = "Connection: close\r\nETag: \"1\"\r\nContent-Range: bytes 0-0/1";
            if status != 0 {
                let length = body.len();
                write!(stream.get_mut(), "HTTP/1.1 {status} X\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}")
                    .unwrap();
            }
        }
    });
    let mut properties = keys("own");
    properties.extend([
        ("s3.endpoint".into(), endpoint),
        ("s3.region".into(), "r".into()),
        ("s3.session-token".into(), "own".into()),
    ]);
    (Storage::default().with_properties(&properties), requests)
}

fn keys(id: &str) -> Properties {
    Properties::from([("s3.access-key-id".into(), id.into()), ("s3.secret-access-key".into(), "secret".into())])
}

#[test]
fn a_delete_reports_a_refusal() {
    let (storage, _) = scripted(&[(403, "<Error><Code>AccessDenied</Code></Error>")]);
    let error = storage.delete("s3://bucket/a").unwrap_err();
    assert_eq!(error.to_string(), "cannot delete 's3://bucket/a': the server answered 403 Forbidden (AccessDenied)");
}

#[test]
fn a_key_with_a_control_character_or_an_empty_part_is_written_and_deleted() {
    let ((storage, requests), url) = (scripted(&[(200, ""), (204, "")]), "s3://bucket/a\x1fb//c");
    storage.create(url).unwrap().finish().unwrap();
    storage.delete(url).unwrap();
    let asked = Vec::from_iter(requests.lock().iter().map(|head| head.split(" http/").next().unwrap().to_owned()));
    assert_eq!(asked, ["put", "delete"].map(|method| format!("{method} /bucket/a%1fb//c")));
    assert_eq!(key_ids(&requests), ["own"; 2]);
    assert!(storage.delete("s3://bucket/a//../c").is_err_and(|error| error.cause().contains("not supported")));
}

#[test]
fn a_small_file_that_is_dropped_makes_no_request() {
    let (storage, requests) = scripted(&[(200, "")]);
    storage.create("s3://bucket/dropped").unwrap().write_all(b"x").unwrap();
    storage.create("s3://bucket/kept%2F").unwrap().finish().unwrap();
    assert!(matches!(&requests.lock()[..], [only] if only.starts_with("put /bucket/kept%252f ")));
}

/// Its keys are named by their prefix and by how often they were renewed.
#[derive(Debug, Default)]
struct Counting {
    renewals: Mutex<usize>,
    first_are_expired: bool,
}

impl Vendor for Counting {
    fn credentials(&self, refresh: bool) -> Result<Vec<Vended>, String> {
        let mut renewals = self.renewals.lock();
        *renewals += usize::from(refresh);
        let vend = |(prefix, name): (&str, &str)| {
            let mut properties = keys(&format!("{name}{renewals}"));
            if self.first_are_expired && *renewals == 0 {
                properties.insert("s3.session-token-expires-at-ms".into(), "1000".into());
            }
            Vended { prefix: prefix.into(), properties }
        };
        Ok([("s3://bucket/a/b", "long"), ("s3://bucket/a", "short")].map(vend).into())
    }
}

fn read(storage: &Storage, url: &str) -> nilas_store::Result<()> {
    let object = storage.object(url);
    block_on(async move { object.get(Wanted::Range(0..1)).await }).map(drop)
}

fn key_ids(requests: &Requests) -> Vec<String> {
    let id = |head: &String| head.split_once("credential=").unwrap().1.split('/').next().unwrap().to_owned();
    requests.lock().iter().map(id).collect()
}

#[test]
fn the_longest_prefix_chooses_vended_credentials() {
    let (storage, requests) = scripted(&[(206, "x"); 3]);
    let storage = storage.with_vendor(Arc::new(Counting::default()));
    ["s3a://bucket/a/b/c", "s3://bucket/a/c", "s3://bucket/c"].iter().for_each(|url| read(&storage, url).unwrap());
    assert_eq!(key_ids(&requests), ["long0", "short0", "own"]);
    let has_token: Vec<_> = requests.lock().iter().map(|head| head.contains("x-amz-security-token")).collect();
    assert_eq!(has_token, [false, false, true]);
}

#[test]
fn vended_credentials_are_renewed_when_expired_or_refused() {
    let (storage, requests) =
        scripted(&[(400, "<Code>ExpiredToken</Code>"), (206, "x"), (403, ""), (403, ""), (403, "")]);
    let storage = storage.with_vendor(Arc::new(Counting { first_are_expired: true, ..Counting::default() }));
    read(&storage, "s3://bucket/a/c").unwrap();
    assert_eq!(read(&storage, "s3://bucket/a/c").unwrap_err().kind(), ErrorKind::Denied);
    assert_eq!(key_ids(&requests), ["short1", "short2", "short2", "short3", "short4"]);
}

#[test]
fn a_task_that_waits_leaves_its_worker_to_others() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let waiting = runtime.spawn(async {
        tokio::spawn(async { sender.send(7) });
        block_on(receiver)
    });
    assert_eq!(runtime.block_on(waiting).unwrap(), Ok(7));
}
