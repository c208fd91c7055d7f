//! Who an HTTP request is from.

use http::{HeaderValue, StatusCode};

use super::Inner;
use super::refused::Refused;
use crate::model::Caller;

impl Inner {
    /// The caller that an `Authorization` header stands for.
    pub(super) async fn authenticate(
        &self,
        header: Option<&HeaderValue>,
    ) -> Result<Caller, Refused> {
        let token = header.and_then(bearer_token);
        let found = match &self.authenticator {
            Some(authenticator) => authenticator.authenticate(token).await,
            None => Ok(None),
        };
        match found {
            Ok(Some(caller)) => Ok(caller),
            Ok(None) => {
                Err(Refused::new(StatusCode::UNAUTHORIZED, "This needs a valid bearer token"))
            }
            Err(error) => {
                tracing::warn!("can't check a token: {error}");
                Err(Refused::new(StatusCode::SERVICE_UNAVAILABLE, "The token can't be checked"))
            }
        }
    }
}

fn bearer_token(header: &HeaderValue) -> Option<&str> {
    let (scheme, token) = header.to_str().ok()?.trim().split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") { Some(token.trim()) } else { None }
}
