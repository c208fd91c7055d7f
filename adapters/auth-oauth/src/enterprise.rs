//! A server whose tokens rest on a person's sign-in at their company's identity provider.

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt};
use http::{HeaderValue, Request};
use pegboard_core::ports::{Auth, AuthError, Challenge, Renewal, SignIn};

use crate::challenge::Hints;
use crate::idp::Idp;
use crate::session::{Session, tokens};
use crate::sign_in::Audience;
use crate::vault::Saved;

pub(crate) struct Enterprise {
    pub(crate) server: Session,
    pub(crate) idp: Idp,
}

/// Whether the server's tokens come from the sign-in that the provider has now. A `login` or a
/// `logout` for any server may have changed that.
fn belong_together(at_server: &Saved, at_idp: &Saved) -> bool {
    match (tokens(at_server), at_idp) {
        (Some(tokens), Some(idp)) => {
            idp.tokens.is_some() && tokens.idp_account.as_ref() == Some(&idp.account)
        }
        _ => false,
    }
}

impl Enterprise {
    async fn current(&self) -> Result<Option<HeaderValue>, AuthError> {
        let at_idp = self.idp.session.0.vault.recent().await?;
        if !belong_together(&self.server.0.vault.recent().await?, &at_idp) {
            return Ok(None);
        }
        match self.server.credential().await {
            // The server's refusal then leads to a sign-in.
            Err(_) if self.needs_sign_in().await? => Ok(None),
            outcome => outcome,
        }
    }

    async fn answer_challenge(&self, challenge: &Challenge) -> Result<Renewal, AuthError> {
        let at_idp = self.idp.session.0.vault.read().await?;
        let outcome = if belong_together(&self.server.0.vault.read().await?, &at_idp) {
            self.server.renew(challenge).await
        } else if self.idp.needs_sign_in(&at_idp) {
            return Ok(Renewal::NeedsSignIn);
        } else {
            let hints = Hints::of(Some(challenge));
            self.server.0.begin(&hints, Audience::Unattended).await.map(|_| Renewal::Done)
        };
        match outcome {
            Err(_) if self.needs_sign_in().await? => Ok(Renewal::NeedsSignIn),
            outcome => outcome,
        }
    }

    async fn needs_sign_in(&self) -> Result<bool, AuthError> {
        Ok(self.idp.needs_sign_in(&self.idp.session.0.vault.recent().await?))
    }
}

impl Auth for Enterprise {
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>> {
        self.current().boxed()
    }

    fn dpop_proof<'a>(
        &'a self,
        request: &'a Request<Bytes>,
        nonce: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<HeaderValue>, AuthError>> {
        self.server.dpop_proof(request, nonce)
    }

    fn renew<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<Renewal, AuthError>> {
        self.answer_challenge(challenge).boxed()
    }

    fn begin_sign_in<'a>(
        &'a self,
        _challenge: Option<&'a Challenge>,
    ) -> BoxFuture<'a, Result<Option<SignIn>, AuthError>> {
        async {
            self.server.0.settings.check()?;
            self.idp.begin_sign_in().await.map(Some)
        }
        .boxed()
    }

    /// The server's next challenge gets it a token.
    fn finish_sign_in<'a>(
        &'a self,
        state: &'a str,
        redirect: &'a str,
    ) -> BoxFuture<'a, Result<(), AuthError>> {
        self.idp.session.finish_sign_in(state, redirect)
    }

    /// Out of the provider too, or else the next request would only get another token.
    fn sign_out(&self) -> BoxFuture<'_, Result<bool, AuthError>> {
        async {
            let was_at_idp = self.idp.session.sign_out().await?;
            let was_at_server = self.server.sign_out().await?;
            Ok(was_at_idp || was_at_server)
        }
        .boxed()
    }

    fn settle(&self) -> BoxFuture<'_, ()> {
        async {
            self.server.settle().await;
            self.idp.session.settle().await;
        }
        .boxed()
    }

    fn account(&self) -> BoxFuture<'_, Vec<u8>> {
        self.idp.session.account()
    }
}
