//! AWS credentials, and signatures made with them.

mod credentials;
mod host;

use std::fmt::{self, Debug};

use bytes::Bytes;
pub(crate) use credentials::{Credentials, profile};
use object_store::aws::AwsAuthorizer;

use crate::properties::{plain_name, text, variable};
use crate::{Error, ErrorKind, Properties, Result};

/// The region that AWS's own tools assume.
pub(crate) const DEFAULT_REGION: &str = "us-east-1";

/// The region that the properties, the environment or the profile name.
pub(crate) async fn region(properties: &Properties) -> Result<String, String> {
    let named = text(properties, &["s3.region", "client.region"]).map(str::to_owned);
    let region = match named.or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION")) {
        Some(region) => region,
        None => profile(properties).await.as_ref().and_then(|found| found.region()).unwrap_or(DEFAULT_REGION).into(),
    };
    plain_name("the AWS region", &region).map(str::to_owned)
}

/// Signs requests to an AWS service with SigV4.
///
/// Its credentials are the `client.*` or `rest.*` properties, else those of the environment, else the `s3.*` ones.
pub struct AwsSigner {
    sources: [Credentials; 2],
    properties: Properties,
    service: String,
    region: tokio::sync::OnceCell<String>,
}

impl AwsSigner {
    /// A signer for `service`. Without a `region`, it takes that of the properties or the environment.
    pub fn new(properties: &Properties, service: &str, region: Option<&str>) -> Self {
        let sources = [Credentials::new(properties, &["client", "rest"]), Credentials::new(properties, &["s3"])];
        let mut properties = properties.clone();
        if let Some(region) = region.or(text(&properties, &["client.region"])).map(str::to_owned) {
            properties.insert("s3.region".into(), region);
        }
        Self { sources, properties, service: service.into(), region: Default::default() }
    }

    /// The region that it signs for. It must run on a Tokio runtime.
    pub async fn region(&self) -> Result<&str, String> {
        self.region.get_or_try_init(|| region(&self.properties)).await.map(String::as_str)
    }

    /// Signs `request`, with the headers and the body that it has now. It must run on a Tokio runtime.
    pub async fn sign(&self, request: &mut reqwest::Request) -> Result<()> {
        let url = request.url().to_string();
        self.try_sign(request).await.map_err(|why| Error::new(ErrorKind::Denied, "sign the request to", &url, why))
    }

    async fn try_sign(&self, request: &mut reqwest::Request) -> Result<(), String> {
        let [own, of_s3] = &self.sources;
        let credential = match own.get().await? {
            None if of_s3.are_stated() => of_s3.get().await?,
            found => found,
        };
        let credential = credential.ok_or("no AWS credentials were found")?;
        let region = self.region().await?;
        let body = request.body().and_then(reqwest::Body::as_bytes).map(Bytes::copy_from_slice).unwrap_or_default();
        let mut signed = http::Request::new(body.into());
        *signed.uri_mut() = request.url().as_str().parse().map_err(|_| "its URL is not valid")?;
        (*signed.method_mut(), *signed.headers_mut()) = (request.method().clone(), request.headers().clone());
        let service = plain_name("the signing name", &self.service)?;
        AwsAuthorizer::new(&credential, service, region).authorize(&mut signed, None);
        *request.headers_mut() = std::mem::take(signed.headers_mut());
        Ok(())
    }
}

impl Debug for AwsSigner {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("AwsSigner").field(&self.service).finish()
    }
}
