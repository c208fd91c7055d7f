//! The [`Auth`] port on OAuth 2.1, as the MCP specification profiles it.
//!
//! It has no HTTP stack and no files of its own, only core's ports, so it runs on any of them. A
//! token is stored with the endpoint that issued it, and is refreshed and revoked only there: what
//! a server says later can lead to a new sign-in, but can't redirect a credential.

mod advice;
mod assertion;
mod authorize;
mod challenge;
mod client;
mod discovery;
mod loopback;
mod session;
mod sign_in;
mod token;
mod vault;
mod web;

use std::fmt;
use std::sync::Arc;

use http::HeaderMap;
pub use loopback::Loopback;
use pegboard_core::OAuthSettings;
use pegboard_core::ports::{Auth, AuthProvider, HttpClient, RecordKey, RecordStore, Runtime};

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
        let key =
            RecordKey::new("oauth", [name, url, settings.client_id.as_deref().unwrap_or_default()]);
        let vault = vault::Vault::new(
            Arc::clone(&self.store),
            Arc::clone(&self.runtime),
            key,
            settings.clone(),
        );
        let web = web::Web::new(Arc::clone(&self.http), Arc::clone(&self.runtime), url, headers);
        Arc::new(session::Session::new(web, vault, settings.clone()))
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").finish_non_exhaustive()
    }
}
