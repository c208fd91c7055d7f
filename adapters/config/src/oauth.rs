//! The `oauth` table of a server's entry.

use heck::ToSnakeCase;
use pegboard_core::{Grant, OAuthSettings};
use serde_json::Value;

use crate::client::Client;
use crate::members::Members;
use crate::variables::{Expander, Foreign};

pub(crate) const KEYS: &[&str] = &[
    "assertion",
    "assertion_file",
    "assume_pkce",
    "authorize_params",
    "callback_port",
    "client_id",
    "client_metadata_url",
    "client_secret",
    "dpop",
    "grant",
    "idp_client_id",
    "idp_client_secret",
    "idp_issuer",
    "issuer",
    "private_key_file",
    "redirect_uri",
    "resource",
    "resource_on_refresh",
    "scopes",
    "signing_algorithm",
];

/// `None` if OAuth is switched off.
pub(crate) fn read(
    table: &Value,
    variables: &mut Expander<'_>,
) -> Result<Option<OAuthSettings>, String> {
    let mut settings = OAuthSettings::default();
    let table: Value = match table {
        Value::Bool(false) => return Ok(None),
        Value::Null | Value::Bool(true) => return Ok(Some(settings)),
        // JSON files write `clientId`.
        Value::Object(members) => {
            members.iter().map(|(key, value)| (key.to_snake_case(), value.clone())).collect()
        }
        _ => return Err("it must be a table, or false".to_owned()),
    };
    let (table, scope) = (Members(&table), variables.scope);
    let mut text = |key| {
        let expanded = table
            .scalar(key)?
            .map(|text| variables.expand(text.trim(), Foreign::Refuse, |_| false));
        expanded.transpose().map(|text| text.filter(|text| !text.is_empty()))
    };
    settings.client_id = text("client_id")?;
    settings.client_secret = text("client_secret")?;
    settings.client_metadata_url = text("client_metadata_url")?;
    settings.issuer = text("issuer")?;
    settings.signing_algorithm = text("signing_algorithm")?;
    settings.assertion = text("assertion")?;
    settings.assertion_file = text("assertion_file")?.map(|path| scope.path(&path));
    settings.idp_issuer = text("idp_issuer")?;
    settings.idp_client_id = text("idp_client_id")?;
    settings.idp_client_secret = text("idp_client_secret")?;
    let port = text("callback_port")?
        .map(|port| port.parse::<u16>())
        .transpose()
        .map_err(|_| "`callback_port` must be a port number")?;
    settings.redirect_uri =
        text("redirect_uri")?.or(port.map(|port| format!("http://localhost:{port}/callback")));
    settings.grant = match text("grant")?.as_deref() {
        None | Some("authorization_code") => Grant::AuthorizationCode,
        Some("client_credentials") => Grant::ClientCredentials,
        Some("jwt_bearer") => Grant::JwtBearer,
        Some("enterprise") => Grant::Enterprise,
        Some(_) => {
            let grants = "authorization_code, client_credentials, jwt_bearer or enterprise";
            return Err(format!("`grant` must be {grants}"));
        }
    };
    settings.private_key = text("private_key_file")?.map(|path| scope.read(&path)).transpose()?;
    let scopes = match table.string("scopes") {
        Ok(spaced) => spaced.unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
        Err(_) => table.list("scopes")?,
    };
    settings.scopes = Some(scopes).filter(|scopes| !scopes.is_empty());
    settings.resource_on_refresh = table.flag("resource_on_refresh")?.unwrap_or(true);
    settings.resource = match table.flag("resource") {
        // Other clients write the resource's address there. We always discover that.
        Err(_) if scope.client != Client::Pegboard => true,
        flag => flag?.unwrap_or(true),
    };
    settings.assume_pkce = table.flag("assume_pkce")?.unwrap_or(false);
    settings.dpop = table.flag("dpop")?;
    for (name, written) in table.table("authorize_params")? {
        let value = variables.expand(&written, Foreign::Refuse, |_| false)?;
        settings.authorize_params.insert(name.to_owned(), value);
    }
    settings.check().map_err(|error| error.to_string())?;
    if settings.client_id.is_none()
        && (settings.client_secret.is_some() || settings.grant == Grant::ClientCredentials)
    {
        return Err("a secret, or `client_credentials`, needs a `client_id`".to_owned());
    }
    Ok(Some(settings))
}
