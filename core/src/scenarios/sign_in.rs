//! Challenges that only a person can meet.

use ::http::HeaderValue;
use futures::future::{self, BoxFuture, FutureExt, join_all};

use super::fake_http::*;
use super::pending::{pending, said};
use super::*;
use crate::ports::{Auth, AuthError, Challenge, Interaction, Renewal, SignIn};
use crate::{Answer, Question, QuestionKind, Remote};

/// Its token is the URL that the last sign-in came back with.
#[derive(Clone, Default)]
struct Tokens(Log);

impl Auth for Tokens {
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>> {
        future::ok(self.0.all().last().map(|token| token.parse().unwrap())).boxed()
    }

    fn renew<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<Renewal, AuthError>> {
        let renewal = |now: Option<HeaderValue>| {
            if now.as_ref() == challenge.rejected() { Renewal::NeedsSignIn } else { Renewal::Done }
        };
        self.credential().map(move |now| now.map(renewal)).boxed()
    }

    fn begin_sign_in(
        &self,
        _: Option<&Challenge>,
    ) -> BoxFuture<'_, Result<Option<SignIn>, AuthError>> {
        future::ok(Some(SignIn::new(
            "https://issuer.test/".into(),
            "http://localhost/".into(),
            "st".into(),
        )))
        .boxed()
    }

    fn finish_sign_in(&self, state: &str, redirect: &str) -> BoxFuture<'_, Result<(), AuthError>> {
        assert_eq!(state, "st");
        self.0.push(redirect);
        future::ok(()).boxed()
    }
}

struct Browser(World);

impl Interaction for Browser {
    fn can_answer(&self, kind: QuestionKind) -> bool {
        kind == QuestionKind::SignIn
    }

    fn ask(&self, _: &Question) -> BoxFuture<'_, Answer> {
        self.0.pass(100).map(|()| back(&format!("at-{}", self.0.seconds()))).boxed()
    }
}

fn back(url: &str) -> Answer {
    Answer::accept(json!({ "url": url }))
}

/// Refuses `guarded` with `challenge` unless the token starts with `accepted`.
fn site(
    world: &World,
    guarded: &'static str,
    challenge: &'static str,
    accepted: &'static str,
) -> Site {
    Site::new(world, move |seen| {
        if seen.what != guarded
            || seen.header("authorization").is_some_and(|token| token.starts_with(accepted))
        {
            return seen.as_in(modern);
        }
        with_header(reply(401, ""), "www-authenticate", challenge)
    })
}

fn toolkit(site: &Site, tokens: &Tokens, browser: Option<&World>) -> Toolkit {
    site.toolkit_with(Remote::new(URL).unwrap().auth(tokens.clone()), |setup| {
        setup.interaction = browser.map(|world| Arc::new(Browser(world.clone())) as _);
    })
}

#[test]
fn concurrent_calls_share_one_sign_in_and_a_listing_starts_none() {
    World::run(async |world| {
        let (site, tokens) = (site(world, "server/discover", "Bearer", "at-"), Tokens::default());
        let toolkit = toolkit(&site, &tokens, Some(world));
        assert_eq!(toolkit.servers().await[0].status.as_str(), "needs-login");
        assert!(toolkit.tools().await.unwrap().total_failure().unwrap().needs_login());
        let outcomes = join_all((0..3).map(|_| toolkit.call("s/work", ()).into_future())).await;
        assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
        assert_eq!(tokens.0.all().len(), 1);
    });
}

#[test]
fn a_pending_sign_in_ends_with_its_redirect_or_with_a_login_made_elsewhere() {
    for elsewhere in [false, true] {
        World::run(async |world| {
            let (site, tokens) = (site(world, "tools/call", "Bearer", "at-"), Tokens::default());
            let outcome = toolkit(&site, &tokens, None).call("s/work", ()).await;
            assert_eq!(outcome.as_ref().unwrap_err().kind(), "auth-pending");
            let (waiting, later) = (pending(outcome), toolkit(&site, &tokens, None));
            assert_eq!(pending(later.resume(waiting.id(), None).await).id(), waiting.id());
            if elsewhere {
                toolkit(&site, &tokens, Some(world)).login("s").await.unwrap();
            }
            assert_eq!(
                said(later.resume(waiting.id(), (!elsewhere).then(|| back("at-1"))).await),
                "done"
            );
            assert_eq!((tokens.0.all().len(), site.log.count("tools/call")), (1, 2));
        });
    }
}

#[test]
fn a_call_goes_out_again_three_times_at_most_and_never_without_a_challenge() {
    for (challenge, sends) in [("Bearer", 4), ("", 1)] {
        World::run(async |world| {
            let site = site(world, "tools/call", challenge, "never");
            let error = toolkit(&site, &Tokens::default(), Some(world))
                .call("s/work", ())
                .await
                .unwrap_err();
            assert_eq!((error.kind(), site.log.count("tools/call")), ("auth", sends));
        });
    }
}
