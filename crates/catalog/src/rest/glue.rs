//! Turns the properties of PyIceberg's Glue catalog into those of Glue's REST endpoint.

use nilas_store::{AwsSigner, block_on};

use crate::config::property;
use crate::{Error, Properties, Result};

/// The properties of the REST catalog, and those that only its signer sees.
pub(super) fn translate(glue: &Properties) -> Result<(Properties, Properties)> {
    let get = |key: &str| property(glue, key);
    let mut signing = Properties::new();
    for group in [&["access-key-id", "secret-access-key", "session-token"][..], &["profile-name"]] {
        if get(&format!("glue.{}", group[0])).is_some() {
            for name in group {
                signing.insert(format!("client.{name}"), get(&format!("glue.{name}")).unwrap_or_default().to_owned());
            }
        }
    }
    let mut credentials = glue.clone();
    credentials.extend(signing.clone());
    credentials.remove("s3.region");
    let signer = AwsSigner::new(&credentials, "glue", get("glue.region"));
    let region = block_on(async move { signer.region().await.map(str::to_owned) }).map_err(Error::invalid)?;

    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let stated = get("glue.endpoint").map(str::to_owned);
    let endpoint = stated.or_else(|| variable("AWS_ENDPOINT_URL_GLUE")).or_else(|| variable("AWS_ENDPOINT_URL"));
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let endpoint = endpoint.unwrap_or_else(|| format!("https://glue.{region}.{domain}"));

    let mut rest = glue.clone();
    let mut set = |key: &str, value: &str| rest.insert(key.to_owned(), value.to_owned());
    set("uri", &format!("{}/iceberg", endpoint.trim_end_matches('/').trim_end_matches("/iceberg")));
    // To this endpoint the warehouse is the catalog's id, not a location. Without one it takes the caller's account.
    set("warehouse", get("glue.id").unwrap_or_default());
    set("rest.sigv4-enabled", "true");
    set("rest.signing-name", "glue");
    set("rest.signing-region", &region);
    // PyIceberg's Glue catalog reads files with the user's own credentials, and needs no grant from Lake Formation.
    rest.entry("header.x-iceberg-access-delegation".to_owned()).or_default();
    if let Some(retries) = get("glue.max-retries") {
        rest.entry("rest.client.max-retries".to_owned()).or_insert_with(|| retries.to_owned());
    }
    Ok((rest, signing))
}
