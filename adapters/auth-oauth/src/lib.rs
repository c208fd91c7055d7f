//! The [`Auth`] port on OAuth 2.1, as the MCP specification profiles it.
//!
//! It has no HTTP stack and no store of its own, only core's ports, so it runs on any of them. A
//! token is stored with the endpoint that issued it, and is refreshed and revoked only there: what
//! a server says later can lead to a new sign-in, but can't redirect a credential.
//!
//! [`OAuthSettings`] chooses the grant, and whether tokens are bound to a key with DPoP.

mod advice;
mod assertion;
mod authority;
mod authorize;
mod challenge;
mod client;
mod discovery;
mod dpop;
mod enterprise;
mod grant;
mod identity;
mod idp;
mod loopback;
mod refusal;
mod session;
mod sign_in;
mod token;
mod vault;
mod web;

use std::fmt;
use std::sync::Arc;

use http::HeaderMap;
pub use loopback::Loopback;
use pegboard_core::ports::{Auth, AuthProvider, HttpClient, RecordKey, RecordStore, Runtime};
use pegboard_core::{Grant, OAuthSettings};
use serde_json::json;

use crate::enterprise::Enterprise;
use crate::idp::Idp;
use crate::session::Session;
use crate::vault::Vault;
use crate::web::Web;

const KIND: &str = "oauth";

/// Signs in to any server that asks for it, and keeps the tokens in a store.
#[derive(Clone)]
pub struct OAuth {
    http: Arc<dyn HttpClient>,
    store: Arc<dyn RecordStore>,
    runtime: Arc<dyn Runtime>,
}

impl OAuth {
    /// Processes that share `store` share their sign-ins.
    pub fn new(
        http: Arc<dyn HttpClient>,
        store: Arc<dyn RecordStore>,
        runtime: Arc<dyn Runtime>,
    ) -> Self {
        Self { http, store, runtime }
    }
}

impl AuthProvider for OAuth {
    fn auth_for(&self, name: &str, url: &str, settings: &OAuthSettings) -> Arc<dyn Auth> {
        self.auth_with_headers(name, url, settings, &HeaderMap::new())
    }

    fn auth_with_headers(
        &self,
        name: &str,
        url: &str,
        settings: &OAuthSettings,
        headers: &HeaderMap,
    ) -> Arc<dyn Auth> {
        let open = |key, settings: &OAuthSettings, idp| {
            let store = Arc::clone(&self.store);
            let runtime = &self.runtime;
            let vault = Vault::new(store, Arc::clone(runtime), key, settings.clone());
            let web = Web::new(Arc::clone(&self.http), Arc::clone(runtime), url, headers);
            Session::new(web, vault, settings.clone(), idp)
        };
        let key = key_of_server(name, url, settings);
        if settings.grant != Grant::Enterprise {
            return Arc::new(open(key, settings, None));
        }
        let idp = Idp { session: open(key_of_idp(settings), &idp::settings_from(settings), None) };
        let server = open(key, settings, Some(idp.clone()));
        if identity::is_given(settings) {
            return Arc::new(server);
        }
        Arc::new(Enterprise { server, idp })
    }
}

/// A token that one assertion was given is never used for another's subject.
fn key_of_server(name: &str, url: &str, settings: &OAuthSettings) -> RecordKey {
    let client = settings.client_id.as_deref().unwrap_or_default();
    if !matches!(settings.grant, Grant::JwtBearer | Grant::Enterprise) {
        return RecordKey::new(KIND, [name, url, client]);
    }
    let idp = settings.idp_issuer.as_deref().unwrap_or_default();
    RecordKey::new(KIND, [name, url, client, idp, &identity::owner(settings)])
}

/// A parameter such as `login_hint` may choose the account.
fn key_of_idp(settings: &OAuthSettings) -> RecordKey {
    let whose = json!([settings.idp_issuer, settings.idp_client_id, settings.authorize_params]);
    RecordKey::new(KIND, ["idp", &whose.to_string()])
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").finish_non_exhaustive()
    }
}
