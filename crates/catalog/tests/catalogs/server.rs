//! A stand-in HTTP server on loopback, which answers by a closure and keeps what it was asked.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use nilas_catalog::Catalog;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the target as they were sent, such as `GET /v1/config?warehouse=w`.
    pub line: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn is_config(&self) -> bool {
        self.line.starts_with("GET ") && self.line.contains("/v1/config")
    }
}

#[derive(Clone)]
pub enum Reply {
    /// A status, more header lines, and a body.
    Text(u16, String, String),
    /// Closes the connection without a word.
    Close,
    /// Claims this many bytes, and sends one.
    Short(u64),
    /// Says nothing until the client leaves.
    Silence,
    /// Sends blanks until the client leaves.
    Endless,
}

pub fn ok(body: Value) -> Reply {
    Reply::Text(200, String::new(), body.to_string())
}

pub fn error(status: u16, kind: &str, message: &str) -> Reply {
    Reply::Text(status, String::new(), json!({"error": {"message": message, "type": kind, "code": status}}).to_string())
}

pub fn table() -> Value {
    json!({"metadata-location": "s3://lake/t/metadata/1.metadata.json", "metadata": {"format-version": 2}})
}

pub struct Server {
    pub uri: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let uri = format!("http://{}", listener.local_addr().unwrap());
        let (requests, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(answer)));
        let log = requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (log, answer) = (log.clone(), answer.clone());
                std::thread::spawn(move || {
                    let request = read(&stream)?;
                    log.lock().unwrap().push(request.clone());
                    let reply = answer.lock().unwrap()(&request);
                    write(stream, reply).ok()
                });
            }
        });
        Self { uri, requests }
    }

    /// A server that sends `config` as its configuration, and leaves the rest to `answer`.
    pub fn configured(config: Value, mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        Self::start(move |request| if request.is_config() { ok(config.clone()) } else { answer(request) })
    }

    /// A server that gives these replies in turn, after its configuration, and the last one ever after.
    pub fn scripted(mut replies: Vec<Reply>) -> Self {
        Self::configured(json!({}), move |_| if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() })
    }

    pub fn catalog(&self, pairs: &[(&str, &str)]) -> Arc<dyn Catalog> {
        crate::connect(&[&[("uri", self.uri.as_str())], pairs].concat()).unwrap()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn lines(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.line).collect()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = lines.next()?.strip_suffix(" HTTP/1.1")?.to_owned();
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let mut body = String::new();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_string(&mut body).ok()?;
    Some(Request { line, headers, body })
}

fn write(mut stream: TcpStream, reply: Reply) -> std::io::Result<()> {
    let head = |status: u16, headers: &str| format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n");
    match reply {
        Reply::Text(status, headers, body) => {
            let head = head(status, &format!("{headers}content-length: {}\r\n", body.len()));
            stream.write_all((head + &body).as_bytes())
        }
        Reply::Close => Ok(()),
        Reply::Short(length) => {
            stream.write_all((head(200, &format!("content-length: {length}\r\n")) + "{").as_bytes())
        }
        Reply::Silence => stream.read(&mut [0]).map(drop),
        Reply::Endless => {
            stream.write_all(head(200, "").as_bytes())?;
            let blanks = vec![b' '; 1 << 20];
            loop {
                stream.write_all(&blanks)?;
            }
        }
    }
}
