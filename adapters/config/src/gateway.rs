//! The `[gateway]` table.

use std::collections::BTreeMap;

use pegboard_core::mistake_in_grant;
use pegboard_core::server::ProtectedResource;
use serde::Deserialize;

/// Who may use a gateway over HTTP, besides those with its own tokens.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GatewaySettings {
    /// The issuer whose access tokens callers may bring.
    pub jwt: Option<JwtSettings>,
}

/// The `[gateway.jwt]` table.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "JwtTable")]
#[non_exhaustive]
pub struct JwtSettings {
    /// Its `issuer` and `audience`.
    pub resource: ProtectedResource,
    /// The claim whose values decide a caller's grants.
    pub claim: String,
    /// The grants of each value.
    pub grants: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `issuer`, `audience`, `claim` and `grants`")]
struct JwtTable {
    issuer: String,
    audience: String,
    claim: String,
    /// It may be empty. If that were a mistake, a running gateway would keep the grants that it had.
    #[serde(default)]
    grants: BTreeMap<String, Vec<Grant>>,
}

/// One that can match a permission.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Grant(String);

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(grant: String) -> Result<Self, String> {
        match mistake_in_grant(&grant) {
            Some(mistake) => Err(mistake),
            None => Ok(Self(grant)),
        }
    }
}

impl TryFrom<JwtTable> for JwtSettings {
    type Error = String;

    fn try_from(table: JwtTable) -> Result<Self, String> {
        if [&table.issuer, &table.audience, &table.claim].iter().any(|text| text.contains("${")) {
            return Err("in [gateway.jwt], no `${…}` is filled in. Write the value out".into());
        }
        let resource = ProtectedResource::new(&table.issuer, &table.audience)
            .map_err(|error| format!("in [gateway.jwt], {error}"))?;
        if table.claim.trim().is_empty() {
            return Err(
                "in [gateway.jwt], `claim` must name one, such as `groups` or `scope`".into()
            );
        }
        let mut grants = BTreeMap::new();
        for (value, list) in table.grants {
            grants.insert(value, list.into_iter().map(|grant| grant.0).collect());
        }
        Ok(Self { resource, claim: table.claim, grants })
    }
}

impl GatewaySettings {
    /// The table is replaced whole, so that one issuer never inherits another's grants.
    pub(crate) fn override_with(&mut self, later: Self) {
        if later.jwt.is_some() {
            self.jwt = later.jwt;
        }
    }
}
