//! The promises of [`Auth`].

use futures::future::join_all;
use http::{HeaderValue, StatusCode};

use super::eventually;
use crate::ports::{Auth, Challenge, Renewal, Runtime, SignIn};

/// Checks an [`Auth`] that gets its credentials by a sign-in, with a person or without.
///
/// - Each call of `open` must give another handle on the same account, as a second process would
///   have. It must be signed out at first.
/// - `accepts` says whether the server takes a credential.
/// - `visit` plays the person: it signs in at a URL, and gives the URL that the browser ends at.
pub async fn auth<A: Auth>(
    runtime: &dyn Runtime,
    open: impl Fn() -> A,
    accepts: impl Fn(&HeaderValue) -> bool,
    visit: impl AsyncFn(&str) -> String,
) {
    let suite = Suite { open, accepts, visit };
    let checks = async {
        let auth = (suite.open)();
        assert_eq!(auth.credential().await.unwrap(), None, "there is no credential at first");
        assert!(!auth.sign_out().await.unwrap(), "there is nothing to sign out of at first");
        suite.a_redirect_finishes_only_its_own_sign_in().await;
        suite.sign_in().await;
        suite.a_refused_credential_is_replaced_once().await;
        suite.signing_out_forgets_the_credential().await;
        suite.sign_in().await;
        auth.settle().await;
    };
    eventually(runtime, "no method waits for a person", checks).await;
}

struct Suite<Open, Accepts, Visit> {
    open: Open,
    accepts: Accepts,
    visit: Visit,
}

fn refusal_of(rejected: Option<HeaderValue>) -> Challenge {
    Challenge { status: StatusCode::UNAUTHORIZED, header: "Bearer".to_owned(), rejected }
}

impl<A, Open, Accepts, Visit> Suite<Open, Accepts, Visit>
where
    A: Auth,
    Open: Fn() -> A,
    Accepts: Fn(&HeaderValue) -> bool,
    Visit: AsyncFn(&str) -> String,
{
    /// What a process that starts now would send.
    async fn credential(&self) -> Option<HeaderValue> {
        (self.open)().credential().await.unwrap()
    }

    async fn has_good_credential(&self) -> bool {
        self.credential().await.is_some_and(|credential| (self.accepts)(&credential))
    }

    async fn a_redirect_finishes_only_its_own_sign_in(&self) {
        let auth = (self.open)();
        let Some(ours) = auth.begin_sign_in(None).await.unwrap() else { return };
        let other = auth.begin_sign_in(None).await.unwrap().expect("a person is needed each time");
        let redirect = (self.visit)(&other.url).await;
        for state in [&*ours.state, "", "damaged"] {
            let outcome = auth.finish_sign_in(state, &redirect).await;
            assert!(outcome.is_err(), "a redirect finishes only its own sign-in");
        }
        assert_eq!(self.credential().await, None, "a sign-in that fails gives no credential");
    }

    async fn sign_in(&self) {
        let before = (self.open)().account().await;
        let begun = (self.open)().begin_attended_sign_in(Some(&refusal_of(None))).await.unwrap();
        if let Some(SignIn { url, redirect_uri, state }) = begun {
            let redirect = (self.visit)(&url).await;
            assert!(redirect.starts_with(&redirect_uri), "a sign-in ends where it says it will");
            let finished = (self.open)().finish_sign_in(&state, &redirect).await;
            finished.expect("another process can finish a sign-in");
            assert_ne!((self.open)().account().await, before, "a sign-in changes the account");
        }
        assert!(self.has_good_credential().await, "a sign-in gives a credential that works");
    }

    async fn a_refused_credential_is_replaced_once(&self) {
        let auth = (self.open)();
        let old = auth.credential().await.unwrap();
        let challenge = refusal_of(old.clone());
        let outcomes = join_all((0..4).map(|_| auth.renew(&challenge))).await;
        let outcomes: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
        if outcomes.iter().all(|outcome| *outcome == Renewal::NeedsSignIn) {
            self.sign_in().await;
        } else {
            assert!(!outcomes.contains(&Renewal::NeedsSignIn), "one renewal serves all who wait");
            assert_ne!(auth.credential().await.unwrap(), old, "`Done` means a new credential");
            assert!(self.has_good_credential().await, "a renewed credential works");
        }

        let new = self.credential().await;
        for late in [challenge, refusal_of(None)] {
            let outcome = (self.open)().renew(&late).await.unwrap();
            assert_eq!(
                (outcome, &self.credential().await),
                (Renewal::Done, &new),
                "a credential that was replaced already is not renewed again"
            );
        }
    }

    async fn signing_out_forgets_the_credential(&self) {
        let auth = (self.open)();
        assert!(auth.credential().await.unwrap().is_some(), "a credential lasts until a sign-out");
        assert!(auth.sign_out().await.unwrap(), "a sign-out says that there was a credential");
        let left = [auth.credential().await.unwrap(), self.credential().await];
        assert_eq!(left, [None, None], "a sign-out forgets the credential");
        assert!(!auth.sign_out().await.unwrap(), "a second sign-out finds nothing");
    }
}
