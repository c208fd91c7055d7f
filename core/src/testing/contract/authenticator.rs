//! The promises of [`Authenticator`].

use super::eventually;
use crate::model::Caller;
use crate::ports::{Authenticator, Runtime};

/// Checks an [`Authenticator`].
///
/// - `issued` has one or more tokens, each with the caller that it stands for.
/// - `guest` is who someone without a good token may be, if anyone.
/// - `revoke` ends one of those tokens.
pub async fn authenticator(
    runtime: &dyn Runtime,
    authenticator: &dyn Authenticator,
    issued: &[(String, Caller)],
    guest: Option<&Caller>,
    revoke: impl AsyncFn(&str),
) {
    assert!(!issued.is_empty(), "the suite needs a token");
    let who = async |token: Option<&str>| {
        let outcome = eventually(runtime, "a token is checked", authenticator.authenticate(token));
        outcome.await.expect("a bad token is a refusal, and no error")
    };
    let is_stranger = async |token: Option<&str>| match who(token).await {
        Some(caller) => guest.is_some_and(|guest| is_like(&caller, guest)),
        None => true,
    };

    assert!(is_stranger(None).await, "no token gets no more than a guest");
    for (token, _) in issued {
        for forged in near_misses(token) {
            assert!(is_stranger(Some(&forged)).await, "a token counts only if it is exact");
        }
    }

    // Each token is revoked before the next is tried, which shows that it ends alone.
    for (token, expected) in issued {
        let caller = who(Some(token)).await.expect("a good token is accepted");
        assert!(is_like(&caller, expected), "a token gives its own caller, with just their grants");
        let again = who(Some(token)).await.expect("a token works more than once");
        assert_eq!(again.identity(), caller.identity(), "a caller is the same on each request");
        assert!(!caller.identity().contains(token), "a credential's id is not the token");
        revoke(token).await;
        assert!(is_stranger(Some(token)).await, "a revoked token is refused at once");
    }
}

fn is_like(caller: &Caller, other: &Caller) -> bool {
    caller.name() == other.name() && caller.grants() == other.grants()
}

fn near_misses(token: &str) -> Vec<String> {
    let half = token.chars().take(token.chars().count() / 2).collect();
    let mut misses = vec![
        String::new(),
        half,
        token.to_uppercase(),
        format!("{token}0"),
        format!("../{token}"),
        format!("{token}\0é"),
        "a".repeat(1 << 16),
    ];
    misses.retain(|miss| miss != token);
    misses
}
