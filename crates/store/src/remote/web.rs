//! Reads by plain HTTP: from a web server, and those keys of S3 that `object_store` cannot spell.
//!
//! A web address is sent as it is, since its query may be a signature over it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{StatusCode, header};
use object_store::aws::AwsAuthorizer;
use object_store::client::HttpRequestBody;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::bucket::Bucket;
use super::transport::{Failure, content_range, header_text};
use super::{Fetched, Version, Wanted};

/// What SigV4 escapes in a path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

/// Reads `key` from a bucket of S3, or else `url`. A server that knows no ranges sends all, whatever is `wanted`.
pub(super) async fn get(bucket: &Bucket, url: &str, key: &str, wanted: Option<&Wanted>) -> Result<Fetched, Failure> {
    let invalid = || Failure::from("it is not a valid URL".to_owned());
    let of_key = bucket.aws.as_ref().map(|aws| format!("{}/{}", aws.url, utf8_percent_encode(key, ESCAPED)));
    let mut url = Url::parse(of_key.as_deref().unwrap_or(url)).map_err(|_| invalid())?;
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
    let mut request = request.uri(url.as_str()).body(HttpRequestBody::empty()).map_err(|_| invalid())?;
    if let Some(aws) = bucket.aws.as_ref().filter(|aws| aws.signs)
        && let Some(credential) = aws.credentials.get().await?
    {
        AwsAuthorizer::new(&credential, "s3", &aws.region).authorize(&mut request, None);
    }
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
