//! The steps of signing in to a server, and signing out.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Driven, Finished, Front, Goal, Job, OpenQuestion, Purpose, Stop};
use crate::base::text::digest;
use crate::client::CHALLENGES;
use crate::client::Ending;
use crate::model::{AuthError, Error, Failure, FailureKind, Phase, Question, QuestionKind};
use crate::ports::{Auth, Renewal};
use crate::roster::{Demand, Instance, Need};

/// One attempt at a job that only signs in. `None` if there has to be another.
pub(super) async fn log_in<F: Front>(
    server: Arc<Instance>,
    job: &mut Job,
    front: &F,
) -> Result<Option<Driven<F::Pause>>, Error> {
    server.auth()?;
    // A legacy session may belong to the account that opened it.
    server.stop(Ending::SignInChanged).await;
    let has_signed_in = job.sign_ins > 0;
    if let Some(failure) = server.tools(Demand::named(Need::Renewed)).await.failure {
        // A challenge says where to sign in, and for which scopes, so `drive` goes on from that.
        let is_bare_refusal = failure.kind() == FailureKind::Auth && !failure.needs_login();
        if has_signed_in || !is_bare_refusal {
            return Err(failure.into());
        }
    }
    if has_signed_in {
        return Ok(Some(Driven::Finished(Finished {
            server,
            tool: None,
            result: RawValue::NULL.to_owned(),
        })));
    }
    let pause = front.attend(job, Stop::SignIn { server: &server, failure: None }).await?;
    Ok(pause.map(Driven::Paused))
}

impl Job {
    pub(super) fn may_sign_in_for(&self, failure: &Failure) -> bool {
        let Some(challenge) = failure.login() else { return false };
        // A 401 with no challenge doesn't prove that a call was refused, so it can't be sent again.
        let may_be_sent_again = failure.phase() != Phase::Call
            || (!challenge.header().is_empty() && self.challenges > 0);
        may_be_sent_again && self.sign_ins < CHALLENGES
    }
}

impl Instance {
    /// Gives the question for the person, or `None` if the sign-in needs no one.
    pub(crate) async fn begin_sign_in(
        &self,
        job: &mut Job,
        failure: Option<&Failure>,
    ) -> Result<Option<OpenQuestion>, Error> {
        let auth = self.auth()?;
        job.sign_ins += 1;
        if failure.is_some_and(|failure| failure.phase() == Phase::Call) {
            job.challenges -= 1;
        }
        let challenge = failure.and_then(Failure::login);
        // Another call may have signed in while this one waited its turn.
        if let Some(challenge) = challenge
            && auth.renew(challenge).await.map_err(|error| self.blame(error))? == Renewal::Done
        {
            return Ok(None);
        }
        let account = self.account().await?;
        let is_attended = matches!(job.goal, Goal::Login { .. })
            || self.client.context.ports.answering(QuestionKind::SignIn).is_some();
        let begun = if is_attended {
            auth.begin_attended_sign_in(challenge)
        } else {
            auth.begin_sign_in(challenge)
        };
        let sign_in = begun.await.map_err(|error| self.blame(error))?;
        Ok(sign_in.map(|sign_in| OpenQuestion {
            question: Question::sign_in(self.label(), &sign_in.url, &sign_in.redirect_uri),
            purpose: Purpose::SignIn { state: sign_in.state, account },
        }))
    }

    pub(crate) async fn finish_sign_in(&self, state: &str, redirect: &str) -> Result<(), Error> {
        self.auth()?.finish_sign_in(state, redirect).await.map_err(|error| self.blame(error))
    }

    /// Forgets the tokens, and says whether there were any.
    pub(crate) async fn sign_out(&self) -> Result<bool, Error> {
        let auth = self.auth()?;
        // Ending a session needs the token.
        self.stop(Ending::SignInChanged).await;
        auth.sign_out().await.map_err(|error| self.blame(error))
    }

    /// A digest, since an account may be the credential itself.
    pub(crate) async fn account(&self) -> Result<String, Error> {
        Ok(digest([self.auth()?.account().await]))
    }

    fn auth(&self) -> Result<&dyn Auth, Error> {
        if let Some(auth) = self.client.auth() {
            return Ok(auth);
        }
        let reason = if self.client.context.is_behind_gateway {
            "the gateway holds its sign-in. Run this command on the gateway's machine, without --via."
        } else if self.client.is_http() {
            "it has no sign-in, since its entry has an `Authorization` header or OAuth is off"
        } else {
            "only a server with a `url` has a sign-in"
        };
        Err(Error::Config { server: self.label().to_string(), reason: reason.to_owned() })
    }

    fn blame(&self, error: AuthError) -> Error {
        if error.is_declined {
            return Error::Declined {
                server: self.label().to_string(),
                what: format!("the sign-in to {}", self.label()),
                reason: Some(error.to_string()),
            };
        }
        self.client.context.blame(Phase::SignIn, error.into()).into()
    }
}
