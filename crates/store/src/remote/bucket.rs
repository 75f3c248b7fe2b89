//! Keeps a client for each bucket and set of properties, and makes those of S3 and Google Cloud Storage.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::multipart::MultipartStore;
use object_store::{ObjectStore, RetryConfig, StaticCredentialProvider};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::azure;
use super::failure::Failure;
use super::transport::{Clients, Transport};
use crate::Properties;
use crate::aws::{self, Credentials};
use crate::location::{Location, Service};
use crate::properties::{endpoint, flag, header_safe, plain_name, text, variable};

/// Each set of vended credentials makes a client. Past this many, all are dropped and made again as needed.
const MAX_BUCKETS: usize = 256;

pub(super) trait Store: ObjectStore + MultipartStore {}

impl<T: ObjectStore + MultipartStore> Store for T {}

pub(super) struct Bucket {
    pub(super) transport: Transport,
    /// `None` for a web server.
    pub(super) store: Option<Arc<dyn Store>>,
    pub(super) aws: Option<Aws>,
}

pub(super) struct Aws {
    /// The bucket's own, without a final slash.
    pub(super) url: String,
    pub(super) signs: bool,
    pub(super) region: String,
    pub(super) credentials: Arc<Credentials>,
    /// Whether requests go unsigned because no source had credentials.
    pub(super) found_none: bool,
}

/// The process, the bucket and the properties.
type Key = (u32, Service, String, Arc<Properties>);

#[derive(Default)]
pub(crate) struct Buckets {
    clients: Clients,
    made: Mutex<HashMap<Key, Arc<OnceCell<Arc<Bucket>>>>>,
    /// The regions that S3 has named for its buckets.
    regions: Mutex<HashMap<String, String>>,
}

impl Buckets {
    pub(super) async fn get(&self, at: Location<'_>, properties: &Arc<Properties>) -> Result<Arc<Bucket>, Failure> {
        let key = (std::process::id(), at.service, at.authority.to_owned(), properties.clone());
        let slot = {
            let mut made = self.made.lock();
            if made.len() >= MAX_BUCKETS && !made.contains_key(&key) {
                made.clear();
            }
            made.entry(key).or_default().clone()
        };
        slot.get_or_try_init(|| async { self.make(at, properties).await.map(Arc::new) }).await.cloned()
    }

    /// Has the clients of a bucket made anew, for `region` if there is one.
    pub(super) fn forget(&self, bucket: &str, region: Option<&str>) {
        self.regions.lock().extend(region.map(|region| (bucket.to_owned(), region.to_owned())));
        self.made.lock().retain(|(_, _, name, _), _| name != bucket);
    }

    async fn make(&self, at: Location<'_>, properties: &Properties) -> Result<Bucket, Failure> {
        let prefix = match at.service {
            Service::S3 => return self.s3(at.authority, properties).await,
            Service::Gcs => "gcs",
            Service::Azure => "adls",
            Service::Web => "http",
        };
        let transport = Transport::new(&self.clients, properties, prefix, true)?;
        let store = match at.service {
            Service::Gcs => Some(gcs(at.authority, properties, transport.clone())?),
            Service::Azure => Some(azure::container(at.authority, properties, transport.clone())?),
            Service::S3 | Service::Web => None,
        };
        Ok(Bucket { transport, store, aws: None })
    }

    async fn s3(&self, bucket: &str, properties: &Properties) -> Result<Bucket, Failure> {
        let bucket = plain_name("a bucket's name", bucket)?;
        let learnt = self.regions.lock().get(bucket).cloned();
        let region = match learnt {
            Some(region) => region,
            None => aws::region(properties).await?,
        };
        let named = text(properties, &["s3.endpoint"]).map(str::to_owned);
        let mut server = named.or_else(|| variable("AWS_ENDPOINT_URL_S3")).or_else(|| variable("AWS_ENDPOINT_URL"));
        if server.is_none() {
            server = aws::profile(properties).await.and_then(|profile| profile.endpoint_url().map(str::to_owned));
        }
        let by_path = flag(properties, "s3.path-style-access")?;
        let by_host = flag(properties, "s3.force-virtual-addressing")?.filter(|&on| on).or(by_path.map(|on| !on));
        // Amazon's certificates do not cover a bucket with a dot in its name.
        let by_host = by_host.unwrap_or(server.is_none() && !bucket.contains(['.', '_']));
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let mut server = endpoint("the S3 endpoint", &server.unwrap_or_else(|| format!("s3.{region}.{domain}")))?;
        if by_host {
            server = endpoint("the S3 endpoint with the bucket", &server.replacen("://", &format!("://{bucket}."), 1))?;
        }
        let transport = Transport::new(&self.clients, properties, "s3", !server.starts_with("http://"))?;
        let credentials = Arc::new(Credentials::new(properties, &["s3", "client"]));
        let anonymous = flag(properties, "s3.anonymous")? == Some(true);
        let found_none = !anonymous && credentials.get().await?.is_none();
        let (url, signs) =
            (if by_host { server.clone() } else { format!("{server}/{bucket}") }, !anonymous && !found_none);
        let store = AmazonS3Builder::new()
            .with_bucket_name(bucket)
            .with_region(&region)
            .with_endpoint(server)
            .with_virtual_hosted_style_request(by_host)
            .with_credentials(credentials.clone())
            .with_skip_signature(!signs)
            .with_retry(retries())
            .with_http_connector(transport.clone())
            .build()?;
        Ok(Bucket {
            transport,
            store: Some(Arc::new(store)),
            aws: Some(Aws { url, signs, region, credentials, found_none }),
        })
    }
}

/// The transport retries. These serve only S3's way of ending an upload with an error under a status of success.
pub(super) fn retries() -> RetryConfig {
    RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() }
}

fn gcs(bucket: &str, properties: &Properties, transport: Transport) -> Result<Arc<dyn Store>, Failure> {
    let anonymous = flag(properties, "gcs.anonymous")?.or(flag(properties, "gcs.no-auth")?) == Some(true);
    let mut builder = GoogleCloudStorageBuilder::from_env()
        .with_bucket_name(plain_name("a bucket's name", bucket)?)
        .with_retry(retries())
        .with_http_connector(transport);
    if let Some(server) = text(properties, &["gcs.service.host"]) {
        builder = builder.with_base_url(&endpoint("gcs.service.host", server)?);
    }
    // Some calls ask for a token even where they send none, so an anonymous client gets an empty one.
    if let Some(token) = anonymous.then_some("").or(text(properties, &["gcs.oauth2.token"])) {
        let bearer = header_safe("gcs.oauth2.token", token)?.to_owned();
        let credentials = Arc::new(StaticCredentialProvider::new(GcpCredential { bearer }));
        builder = builder.with_credentials(credentials).with_skip_signature(anonymous);
    }
    Ok(Arc::new(builder.build()?))
}
