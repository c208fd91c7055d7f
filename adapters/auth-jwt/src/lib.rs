//! Lets in callers who bring an OAuth issuer's JWT access tokens, with grants that come from one claim.
//!
//! ```no_run
//! # use pegboard_core::ports::{HttpClient, Runtime};
//! use pegboard_auth_jwt::{Grants, JwtAuthenticator};
//! use pegboard_core::server::{ProtectedResource, Server};
//!
//! # fn build(http: impl HttpClient, runtime: impl Runtime + Clone) -> Result<(), Box<dyn std::error::Error>> {
//! let resource = ProtectedResource::new("https://login.example.com", "https://mcp.example.com/mcp")?;
//! let grants = Grants::from_claim("groups").grant("engineers", ["tools/*"]);
//! let authenticator = JwtAuthenticator::new(resource, grants, http, runtime.clone());
//! let endpoint = Server::new().endpoint(runtime).authenticator(authenticator).build()?;
//! # Ok(())
//! # }
//! ```

mod fetch;
mod grants;
mod key;
mod key_cache;
mod refusal;
mod token;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use futures::future::{self, BoxFuture, FutureExt};
use pegboard_core::ports::{Authenticator, HttpClient, Runtime};
use pegboard_core::server::{Caller, ProtectedResource};
use pegboard_core::text::visible;

pub use crate::grants::Grants;
use crate::key_cache::{KeyCache, no_usable_key};
use crate::refusal::{Refusal, RefusalLog};
use crate::token::{Claims, Token};

/// How much of a subject a caller's name shows.
const SUBJECT_CHARS: usize = 128;

/// Checks access tokens against their issuer's published keys.
///
/// A caller is named `jwt:SUBJECT`, and stays the same caller from one token to the next.
///
/// The keys are fetched in the background, and again each minute. A token under an unknown key has
/// them fetched at once, though at most every five seconds. While the issuer is down, the last keys
/// are used for an hour, and a token under any other is an error rather than a refusal.
pub struct JwtAuthenticator {
    resource: Arc<ProtectedResource>,
    grants: Grants,
    keys: KeyCache,
    refusals: RefusalLog,
    http: Arc<dyn HttpClient>,
    runtime: Arc<dyn Runtime>,
}

/// Why a token stands for no caller.
enum Failure {
    Refused(Refusal),
    /// Its key may exist, but the issuer can't be asked.
    Unchecked(io::Error),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// Whether `token` has the three parts of a JWT. Use it to choose among authenticators, so that
/// neither kind of token depends on what checks the other.
pub fn is_jwt(token: &str) -> bool {
    token.matches('.').count() == 2
}

impl JwtAuthenticator {
    /// Starts to fetch the issuer's keys, and doesn't wait for them.
    ///
    /// If `grants` come from scopes and `resource` lists none, clients are told to ask for those.
    pub fn new(
        resource: ProtectedResource,
        grants: Grants,
        http: impl HttpClient,
        runtime: impl Runtime,
    ) -> Self {
        Self::build(resource, grants, None, Arc::new(http), Arc::new(runtime))
    }

    /// One with other settings. If the issuer is the same, it shares this one's keys, and so works
    /// even while the issuer is down.
    #[must_use]
    pub fn reconfigured(&self, resource: ProtectedResource, grants: Grants) -> Self {
        let keys = (resource.issuer() == self.resource.issuer()).then(|| self.keys.clone());
        Self::build(resource, grants, keys, Arc::clone(&self.http), Arc::clone(&self.runtime))
    }

    /// Asks the issuer for its keys, and waits three seconds at most.
    ///
    /// # Errors
    /// If they can't be had, or none of them can check a token.
    pub async fn check(&self) -> io::Result<()> {
        if self.keys.refreshed().await?.is_empty() {
            return Err(io::Error::other(no_usable_key(self.resource.issuer())));
        }
        Ok(())
    }

    fn build(
        mut resource: ProtectedResource,
        grants: Grants,
        keys: Option<KeyCache>,
        http: Arc<dyn HttpClient>,
        runtime: Arc<dyn Runtime>,
    ) -> Self {
        if resource.scopes().is_empty() {
            resource = resource.with_scopes(grants.scopes());
        }
        let keys = keys.unwrap_or_else(|| KeyCache::start(resource.issuer(), &http, &runtime));
        let refusals = RefusalLog::default();
        Self { resource: Arc::new(resource), grants, keys, refusals, http, runtime }
    }

    async fn verify(&self, text: &str) -> Result<Claims, Failure> {
        let token = Token::read(text)?;
        match token.verify(&self.keys.current(), &self.resource) {
            Err(Refusal::UnknownKey) => {}
            outcome => return Ok(outcome?),
        }
        token.check_claimed_issuer(self.resource.issuer())?;
        let keys = self.keys.refreshed().await.map_err(Failure::Unchecked)?;
        Ok(token.verify(&keys, &self.resource)?)
    }

    fn caller(&self, claims: &Claims) -> Caller {
        // No stored token's name has a colon, and neither has the owner's.
        let name = format!("jwt:{}", visible(&claims.subject, SUBJECT_CHARS));
        let grants = self.grants.of(&claims.all);
        if grants.is_empty() {
            let claim = self.grants.claim().to_owned();
            self.log(&Refusal::NoGrants { caller: name.clone(), claim });
        }
        // The name may be cut short, so this has the whole subject. An issuer has no space in it.
        let credential = format!(" {} {}", self.resource.issuer(), claims.subject);
        let caller = Caller::new(name, grants).with_credential(&credential);
        // A subject is often an id that no person knows.
        let mut known_as = ["email", "preferred_username", "name"].iter();
        match known_as.find_map(|claim| claims.all.get(*claim)?.as_str()) {
            Some(text) => caller.description(text),
            None => caller,
        }
    }

    fn log(&self, refusal: &Refusal) {
        self.refusals.record(refusal, self.runtime.now());
    }
}

impl Authenticator for JwtAuthenticator {
    fn authenticate<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, io::Result<Option<Caller>>> {
        async move {
            let Some(token) = token else { return Ok(None) };
            match self.verify(token).await {
                Ok(claims) => Ok(Some(self.caller(&claims))),
                Err(Failure::Refused(refusal)) => {
                    self.log(&refusal);
                    Ok(None)
                }
                Err(Failure::Unchecked(error)) => Err(error),
            }
        }
        .boxed()
    }

    fn has_several_callers(&self) -> BoxFuture<'_, io::Result<bool>> {
        future::ok(true).boxed()
    }

    fn protected_resource(&self) -> Option<Arc<ProtectedResource>> {
        Some(Arc::clone(&self.resource))
    }
}

impl fmt::Debug for JwtAuthenticator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JwtAuthenticator").field("resource", &self.resource).finish_non_exhaustive()
    }
}

/// No update under these locks can be left half done, so a poisoned one is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
