//! Reaches the keys of S3 that `object_store` cannot spell: those with an empty part or a control character.
//!
//! A client is made for the one key. It asks for a stand-in, and each request gets the true path before it is signed.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::Method;
use object_store::ClientOptions;
use object_store::aws::{AmazonS3Builder, AwsAuthorizer};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpRequestBody, HttpResponse, HttpService,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::bucket::{Aws, Bucket, Store, retries};
use super::failure::Failure;

/// The bucket and the key that the client believes it asks for.
pub(super) const STAND_IN: &str = "stand-in";

/// What SigV4 escapes in a path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

#[derive(Clone)]
pub(super) struct Verbatim {
    bucket: Arc<Bucket>,
    escaped_key: String,
}

impl Verbatim {
    pub(super) fn new(bucket: Arc<Bucket>, key: &str) -> Self {
        Self { bucket, escaped_key: utf8_percent_encode(key, ESCAPED).to_string() }
    }

    /// A client for the calls that have the key in their path, which are all but listing and deleting.
    pub(super) fn store(self) -> Result<Arc<dyn Store>, Failure> {
        let builder = AmazonS3Builder::new()
            .with_bucket_name(STAND_IN)
            .with_credentials(self.aws()?.credentials.clone())
            .with_skip_signature(true)
            .with_retry(retries());
        Ok(Arc::new(builder.with_http_connector(self).build()?))
    }

    pub(super) async fn delete(self) -> Result<(), Failure> {
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = Method::DELETE;
        self.send(request).await.map(drop)
    }

    async fn send(&self, mut request: HttpRequest) -> Result<http::Response<Bytes>, Failure> {
        let (aws, query) = (self.aws()?, request.uri().query().map(|query| format!("?{query}")));
        let url = format!("{}/{}{}", aws.url, self.escaped_key, query.unwrap_or_default());
        *request.uri_mut() = url.parse().map_err(|_| "it is not a valid URL".to_owned())?;
        if aws.signs
            && let Some(credential) = aws.credentials.get().await?
        {
            // The signer takes a body in several pieces for a stream, whose hash it cannot give.
            let signer = AwsAuthorizer::new(&credential, "s3", &aws.region);
            signer.with_sign_payload(request.body().content_length() == 0).authorize(&mut request, None);
        }
        self.bucket.transport.send(&request).await
    }

    fn aws(&self) -> Result<&Aws, Failure> {
        self.bucket.aws.as_ref().ok_or_else(|| "only S3 takes such a key".to_owned().into())
    }
}

impl fmt::Debug for Verbatim {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Verbatim")
    }
}

#[async_trait]
impl HttpService for Verbatim {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        Ok(self.send(request).await?.map(Into::into))
    }
}

impl HttpConnector for Verbatim {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
