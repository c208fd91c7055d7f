//! Signing in to a server, and out.

use serde_json::value::RawValue;

use super::catalogue::{Moment, Need};
use super::job::{Goal, Job, Outcome, Purpose, Stop};
use super::{Invocation, Toolkit, Upstream};
use crate::base::text::digest;
use crate::client::CHALLENGES;
use crate::model::{Error, Failure, FailureKind, Phase, Question};
use crate::ports::{Auth, AuthError, Challenge, Renewal};

impl Toolkit {
    /// Signs in to `server`, even if it is signed in already, and then lists its tools.
    ///
    /// A call signs in by itself when it must. A listing or a search never does: it reports an
    /// error that [`needs_login`](Error::needs_login).
    pub fn login(&self, server: impl Into<String>) -> Invocation<()> {
        self.invoke(Goal::Login { server: server.into() }, drop)
    }

    /// Forgets the tokens for `server`, and says whether there were any.
    pub async fn logout(&self, server: &str) -> Result<bool, Error> {
        let upstream = self.server(server)?;
        let auth = upstream.auth()?;
        // Ending a session needs the token.
        upstream.stop().await;
        auth.sign_out().await.map_err(|error| upstream.blame(error))
    }

    pub(super) async fn advance_login(
        &self,
        server: String,
        job: &mut Job,
    ) -> Result<Outcome, Error> {
        let upstream = self.server(&server)?;
        upstream.auth()?;
        // A legacy session may belong to the account that opened it.
        upstream.stop().await;
        match upstream.tools(Need::Renewed, Moment::now()).await?.failure {
            // The server's challenge says where to sign in, and for which scopes.
            Some(failure)
                if job.sign_ins > 0
                    || failure.needs_login()
                    || failure.kind() != FailureKind::Auth =>
            {
                Err(failure.into())
            }
            _ if job.sign_ins == 0 => upstream.begin_sign_in(job, None).await,
            _ => Ok(Outcome::Done(RawValue::NULL.to_owned())),
        }
    }

    pub(super) async fn meet_challenge(
        &self,
        job: &mut Job,
        failure: &Failure,
    ) -> Result<Outcome, Error> {
        let upstream = self.server(failure.server())?;
        if failure.phase() == Phase::Call {
            job.challenges -= 1;
        }
        // Another call may have signed in while this one waited its turn.
        if let Some(challenge) = failure.login()
            && upstream.auth()?.renew(challenge).await.map_err(|error| upstream.blame(error))?
                == Renewal::Done
        {
            job.sign_ins += 1;
            return Ok(Outcome::Moved);
        }
        upstream.begin_sign_in(job, failure.login()).await
    }

    pub(super) async fn finish_sign_in(
        &self,
        server: &str,
        state: &str,
        redirect: &str,
    ) -> Result<(), Error> {
        let upstream = self.server(server)?;
        upstream
            .auth()?
            .finish_sign_in(state, redirect)
            .await
            .map_err(|error| upstream.blame(error))
    }
}

impl Job {
    pub(super) fn may_sign_in_for(&self, failure: &Failure) -> bool {
        // A 401 with no challenge doesn't prove that a call was refused, so it can't be sent again.
        let may_go_again = |challenge: &Challenge| {
            failure.phase() != Phase::Call
                || (!challenge.header().is_empty() && self.challenges > 0)
        };
        failure.login().is_some_and(may_go_again) && self.sign_ins < CHALLENGES
    }
}

impl Upstream {
    async fn begin_sign_in(
        &self,
        job: &mut Job,
        challenge: Option<&Challenge>,
    ) -> Result<Outcome, Error> {
        job.sign_ins += 1;
        let account = self.account().await?;
        Ok(
            match self.auth()?.begin_sign_in(challenge).await.map_err(|error| self.blame(error))? {
                None => Outcome::Moved,
                Some(sign_in) => Outcome::Stopped(Stop {
                    question: Question::sign_in(&self.label, &sign_in.url, &sign_in.redirect_uri),
                    purpose: Purpose::SignIn { state: sign_in.state, account },
                }),
            },
        )
    }

    /// A digest, since an account may be the credential itself.
    pub(super) async fn account(&self) -> Result<String, Error> {
        Ok(digest([self.auth()?.account().await]))
    }

    fn auth(&self) -> Result<&dyn Auth, Error> {
        let client = self.client()?;
        let reason = if client.context.is_behind_gateway {
            "the gateway holds its sign-in. Run this command on the gateway's machine, without --via."
        } else if client.is_http() {
            "it has no sign-in, since its entry has an `Authorization` header or OAuth is off"
        } else {
            "only a server with a `url` has a sign-in"
        };
        client.auth().ok_or_else(|| Error::Config {
            server: self.label.to_string(),
            reason: reason.to_owned(),
        })
    }

    fn blame(&self, error: AuthError) -> Error {
        if error.is_declined {
            return Error::Declined {
                server: self.label.to_string(),
                what: format!("the sign-in to {}", self.label),
                reason: Some(error.to_string()),
            };
        }
        self.client().map_or_else(
            |error| error,
            |client| client.context.blame(Phase::SignIn, error.into()).into(),
        )
    }
}
