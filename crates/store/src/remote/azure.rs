//! Makes the client of a container in Azure's blob storage.
//!
//! A URL chooses the account, but not the server: credentials go only to Azure's own domains, or to a host
//! that a property names.

use std::collections::HashMap;
use std::sync::Arc;

use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::bucket::{Store, retries};
use super::failure::Failure;
use super::transport::Transport;
use crate::Properties;
use crate::properties::{endpoint, flag, header_safe, plain_name, text, variable};

/// The public cloud comes first.
const DOMAINS: [&str; 4] =
    ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net", "fabric.microsoft.com"];

/// `authority` is `container@account.dfs.domain`, or the container alone.
pub(super) fn container(
    authority: &str,
    properties: &Properties,
    transport: Transport,
) -> Result<Arc<dyn Store>, Failure> {
    let (container, host) = authority.split_once('@').unwrap_or((authority, ""));
    let property = |name: &str| text(properties, &[name]);
    let connection = property("adls.connection-string").map(str::to_owned);
    let connection = connection.or_else(|| variable("AZURE_STORAGE_CONNECTION_STRING")).unwrap_or_default();
    let connection: HashMap<_, _> = connection.split(';').filter_map(|pair| pair.trim().split_once('=')).collect();
    let stated = |name: &str, field: &str| property(name).or(connection.get(field).copied());

    let of_environment = variable("AZURE_STORAGE_ACCOUNT_NAME");
    let account = host.split('.').next().filter(|account| !account.is_empty());
    let account = account.or(stated("adls.account-name", "AccountName")).or(of_environment.as_deref());
    let account = account.ok_or_else(|| "neither the URL nor adls.account-name names an account".to_owned())?;
    let account = plain_name("an account's name", account)?;

    // Catalogs vend a token for each account, under its host or its name.
    let for_account = format!("adls.sas-token.{account}");
    let is_accounts =
        |name: &str| name.strip_prefix(&for_account).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let vended = properties.iter().find(|(name, _)| is_accounts(name)).map(|(_, token)| token.as_str());
    let secrets = [
        (Key::SasKey, vended.or(property("adls.sas-token"))),
        (Key::Token, property("adls.token").map(|token| header_safe("adls.token", token)).transpose()?),
        (Key::AccessKey, property("adls.account-key")),
        (Key::ClientSecret, property("adls.client-secret")),
        (Key::AccessKey, connection.get("AccountKey").copied()),
        (Key::SasKey, connection.get("SharedAccessSignature").copied()),
    ];
    let mut builder = match secrets.into_iter().find_map(|(key, secret)| Some((key, secret?))) {
        Some((key, secret)) => MicrosoftAzureBuilder::new().with_config(key, secret),
        None => MicrosoftAzureBuilder::from_env(),
    };
    for (key, name) in [(Key::ClientId, "adls.client-id"), (Key::AuthorityId, "adls.tenant-id")] {
        builder = property(name).into_iter().fold(builder, |builder, value| builder.with_config(key, value));
    }
    if flag(properties, "adls.anonymous")? == Some(true) {
        builder = builder.with_skip_signature(true);
    }

    let scheme = stated("adls.blob-storage-scheme", "DefaultEndpointsProtocol").unwrap_or("https");
    let server = match (stated("adls.account-host", "BlobEndpoint"), property("adls.blob-storage-authority")) {
        (Some(server), _) if server.contains("://") => server.to_owned(),
        (Some(host), _) => format!("{scheme}://{host}"),
        (None, Some(domain)) if domain.starts_with('.') => format!("{scheme}://{account}{domain}"),
        (None, Some(host)) => format!("{scheme}://{host}/{account}"),
        (None, None) => match (builder.get_config_value(&Key::Endpoint), host.splitn(3, '.').nth(2)) {
            (Some(of_environment), _) => of_environment,
            (None, Some(domain)) if DOMAINS.contains(&domain) => format!("https://{account}.blob.{domain}"),
            (None, Some(_)) => {
                return Err("its host is not Azure's; name the server in adls.account-host".to_owned().into());
            }
            (None, None) => {
                format!("https://{account}.blob.{}", connection.get("EndpointSuffix").unwrap_or(&DOMAINS[0]))
            }
        },
    };
    let builder = builder
        .with_account(account)
        .with_container_name(plain_name("a container's name", container)?)
        .with_endpoint(endpoint("the Azure endpoint", &server)?)
        .with_retry(retries())
        .with_http_connector(transport);
    Ok(Arc::new(builder.build()?))
}
