//! Finds AWS credentials, and keeps them until they are about to expire or are refused.
//!
//! Keys in the properties come first. The rest are the sources of AWS's own tools, in their order: variables,
//! profiles with their roles and SSO, web identity, `credential_process`, the container and the instance.

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, Credential, DefaultCredentialProvider, Profile, RequestSigner, SharedConfig,
    StaticCredentialProvider,
};
use reqsign_core::time::Timestamp;
use reqsign_core::{ProvideCredential, Signer, SigningCredential};
use tokio::sync::Mutex;

use super::host;
use crate::Properties;
use crate::properties::{endpoint, header_safe, text, variable};

/// However short-lived or refused credentials are, their source is asked no more often than this.
const SHORTEST_USE: Duration = Duration::from_secs(1);

const PROFILE_NAMES: [&str; 2] = ["s3.profile-name", "client.profile-name"];

/// The profile that the properties or the environment choose, if its files can be read.
pub(crate) async fn profile(properties: &Properties) -> Option<Profile> {
    let config = text(properties, &PROFILE_NAMES).into_iter().fold(SharedConfig::new(), SharedConfig::with_profile);
    config.load(&host::context()).await.ok()
}

struct Found {
    credential: Option<Credential>,
    at: Instant,
    refused: bool,
}

pub(crate) struct Credentials {
    properties: Properties,
    /// The first parts of the names of the properties that count, in order.
    prefixes: &'static [&'static str],
    found: Mutex<Option<Found>>,
}

impl Credentials {
    pub(crate) fn new(properties: &Properties, prefixes: &'static [&'static str]) -> Self {
        Self { properties: properties.clone(), prefixes, found: Mutex::default() }
    }

    /// Whether the properties hold keys.
    pub(crate) fn are_stated(&self) -> bool {
        self.property("access-key-id").is_some()
    }

    /// The present credentials, unless no source has any.
    pub(crate) async fn get(&self) -> Result<Option<Arc<AwsCredential>>, String> {
        let mut latest = self.found.lock().await;
        let is_good = |found: &Found| {
            found.at.elapsed() < SHORTEST_USE || !found.refused && found.credential.iter().all(Credential::is_valid)
        };
        let found = match latest.take() {
            Some(found) if is_good(&found) => found,
            stale => {
                // A source that falters once must not end a query that the last credentials can still serve.
                let last = stale.and_then(|stale| stale.credential).filter(|last| last.is_valid_at(Timestamp::now()));
                let credential = match self.find().await {
                    Ok(None) | Err(_) if last.is_some() => last,
                    found => found?,
                };
                Found { credential, at: Instant::now(), refused: false }
            }
        };
        let Some(credential) = &latest.insert(found).credential else { return Ok(None) };
        let token = credential.session_token.as_deref().filter(|token| !token.is_empty());
        Ok(Some(Arc::new(AwsCredential {
            key_id: header_safe("the AWS access key id", &credential.access_key_id)?.into(),
            secret_key: credential.secret_access_key.clone(),
            token: token.map(|token| header_safe("the AWS session token", token)).transpose()?.map(str::to_owned),
        })))
    }

    /// Notes that a server refused them, so that their source is asked again.
    pub(crate) async fn refused(&self) {
        self.found.lock().await.iter_mut().for_each(|found| found.refused = true);
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.prefixes.iter().find_map(|prefix| text(&self.properties, &[&format!("{prefix}.{name}")]))
    }

    async fn find(&self) -> Result<Option<Credential>, String> {
        let own = match self.stated()? {
            Some(stated) => Some(stated),
            None => self.of_environment().await?,
        };
        match (self.property("role-arn"), own) {
            (Some(role), Some(own)) => self.assume(role, &own).await,
            (Some(role), None) => Err(format!("no AWS credentials were found with which to assume the role {role}")),
            (None, own) => Ok(own),
        }
    }

    fn stated(&self) -> Result<Option<Credential>, String> {
        for prefix in self.prefixes {
            let get = |name| text(&self.properties, &[&format!("{prefix}.{name}")]).map(str::to_owned);
            match (get("access-key-id"), get("secret-access-key")) {
                (Some(access_key_id), Some(secret_access_key)) => {
                    let session_token = get("session-token");
                    return Ok(Some(Credential { access_key_id, secret_access_key, session_token, expires_in: None }));
                }
                (None, None) => {}
                _ => return Err(format!("{prefix}.access-key-id and {prefix}.secret-access-key must be set together")),
            }
        }
        Ok(None)
    }

    async fn of_environment(&self) -> Result<Option<Credential>, String> {
        let (chain, named) = (DefaultCredentialProvider::builder(), self.property("profile-name"));
        let chain = match named {
            Some(profile) => chain.no_env().no_ecs().no_imds().with_profile(profile),
            None => chain,
        };
        let found = chain.build().provide_credential(&host::context()).await;
        match (found.map_err(|why| format!("AWS credentials cannot be loaded: {why}"))?, named) {
            (None, Some(profile)) => Err(format!("the AWS profile '{profile}' gives no credentials")),
            (found, _) => Ok(found),
        }
    }

    async fn assume(&self, role: &str, own: &Credential) -> Result<Option<Credential>, String> {
        let keys = StaticCredentialProvider::new(&own.access_key_id, &own.secret_access_key);
        let keys = own.session_token.iter().fold(keys, |keys, token| keys.with_session_token(token));
        let region = super::region(&self.properties).await?;
        let signer = Signer::new(host::context(), keys, RequestSigner::new("sts", &region));
        let mut provider = AssumeRoleCredentialProvider::new(role.into(), signer)
            .with_role_session_name(self.property("role-session-name").unwrap_or("nilas").into())
            .with_region(region)
            .with_regional_sts_endpoint();
        if let Some(url) = variable("AWS_ENDPOINT_URL_STS").or_else(|| variable("AWS_ENDPOINT_URL")) {
            provider = provider.with_sts_endpoint(endpoint("the endpoint of STS", &url)?);
        }
        let assumed = provider.provide_credential(&host::context()).await;
        assumed.map_err(|why| format!("the role {role} cannot be assumed: {why}"))
    }
}

impl Debug for Credentials {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Credentials")
    }
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let found = self.get().await.and_then(|found| found.ok_or_else(|| "the AWS credentials are gone".into()));
        found.map_err(|why| object_store::Error::Generic { store: "S3", source: why.into() })
    }
}
