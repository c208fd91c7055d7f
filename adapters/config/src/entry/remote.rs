//! The entry of a server at a URL.

use std::collections::BTreeMap;
use std::path::Path;

use pegboard_core::{Remote, ServerSpec, TransportKind};
use serde_json::json;

use super::{Entry, Overlay, Resolved, VariableHeader};
use crate::rules::Target;
use crate::variables::{Expander, Foreign, Piece, placeholder};

impl Entry {
    pub(super) fn remote(
        &self,
        kind: TransportKind,
        variables: &mut Expander<'_>,
        overlays: &[Overlay<'_>],
    ) -> Result<Resolved, String> {
        let url = variables
            .expand(self.members().string("url")?.unwrap_or_default(), Foreign::Refuse, |_| false)
            .map_err(|reason| format!("in `url`, {reason}"))?;
        let headers =
            self.headers(variables).map_err(|reason| format!("in `headers`, {reason}"))?;
        let remote = headers
            .iter()
            .fold(Remote::new(&url), |remote, (name, value)| remote?.header(name, value));
        let mut remote = remote.map_err(|error| error.to_string())?;
        if kind == TransportKind::Sse {
            remote = remote.expect_sse();
        }
        let oauth = match overlays.iter().rfind(|overlay| !overlay.entry.value["oauth"].is_null()) {
            Some(Overlay { entry, scope }) => variables
                .within(scope, |variables| crate::oauth::read(&entry.value["oauth"], variables)),
            None => crate::oauth::read(&self.value["oauth"], variables),
        };
        let oauth = oauth.map_err(|reason| format!("in `oauth`, {reason}"))?;
        // A parameter such as `login_hint` may choose the account.
        let account = oauth.clone().unwrap_or_default();
        let assertion_file = account.assertion_file.as_deref().map(Path::to_string_lossy);
        let identity = json!([
            url,
            headers,
            account.client_id,
            account.scopes,
            account.authorize_params,
            account.assertion,
            assertion_file,
            account.idp_issuer,
        ]);
        let remote = match oauth {
            Some(settings) => remote.oauth(settings),
            None => remote.without_oauth(),
        };
        let spec = ServerSpec::http(&self.name, remote);
        Ok(Resolved { target: Some(Target::Url(url)), ..Resolved::new(spec, identity) })
    }

    fn headers(&self, variables: &mut Expander<'_>) -> Result<BTreeMap<String, String>, String> {
        let scope = variables.scope;
        let is_credential = |name: &str| name.eq_ignore_ascii_case("authorization");
        let mut headers = BTreeMap::new();
        for (name, written) in self.members().table("headers")? {
            let is_literal =
                scope.client.syntax().pieces(&written).all(|(_, piece)| piece == Piece::Text);
            if is_literal
                && is_credential(name)
                && let Some(variable) = placeholder(&written)
            {
                return Err(format!(
                    "{variable} is written in a way that this kind of file doesn't fill in"
                ));
            }
            headers.insert(
                name.to_ascii_lowercase(),
                variables.expand(&written, Foreign::Refuse, |_| false)?,
            );
        }
        for VariableHeader { name, prefix, variable } in &self.variable_headers {
            match variables.variable(variable, None, Foreign::Refuse) {
                Ok(value) => {
                    drop(headers.insert(name.to_ascii_lowercase(), format!("{prefix}{value}")))
                }
                Err(reason) if is_credential(name) => return Err(reason),
                // Codex leaves out such a header.
                Err(_) => variables.unset = None,
            }
        }
        Ok(headers)
    }
}
