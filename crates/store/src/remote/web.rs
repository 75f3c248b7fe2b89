//! Reads from a web server.
//!
//! A web address is sent as it is, since its query may be a signature over it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{StatusCode, header};
use object_store::client::HttpRequestBody;
use percent_encoding::percent_decode_str;
use url::Url;

use super::bucket::Bucket;
use super::failure::Failure;
use super::transport::{content_range, header_text};
use super::{Fetched, Version, Wanted};

/// A server that knows no ranges sends all, whatever is `wanted`.
pub(super) async fn get(bucket: &Bucket, url: &str, wanted: Option<&Wanted>) -> Result<Fetched, Failure> {
    let invalid = || Failure::from("it is not a valid URL".to_owned());
    let mut url = Url::parse(url).map_err(|_| invalid())?;
    let mut request = http::Request::builder();
    if !url.username().is_empty() || url.password().is_some() {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let pair: Vec<u8> = percent_decode_str(&pair).collect();
        request = request.header(header::AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(pair)));
        url.set_password(None).and_then(|()| url.set_username("")).map_err(|()| invalid())?;
    }
    request = match wanted {
        Some(Wanted::Range(range)) => request.header(header::RANGE, format!("bytes={}-{}", range.start, range.end - 1)),
        Some(Wanted::Last(bytes)) => request.header(header::RANGE, format!("bytes=-{bytes}")),
        None => request,
    };
    let request = request.uri(url.as_str()).body(HttpRequestBody::empty()).map_err(|_| invalid())?;
    let (answer, bytes) = bucket.transport.send(&request).await?.into_parts();
    let (range, size) = match answer.status {
        StatusCode::PARTIAL_CONTENT => {
            content_range(&answer.headers).ok_or_else(|| "the server does not say which range it sent".to_owned())?
        }
        _ => (0..bytes.len() as u64, bytes.len() as u64),
    };
    let tag = ["etag", "last-modified"].iter().find_map(|name| header_text(&answer.headers, name));
    Ok(Fetched { start: range.start, bytes, version: Version { size, tag: tag.unwrap_or_default().into() } })
}
