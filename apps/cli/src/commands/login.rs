//! `login` and `logout`.

use pegboard::json;

use crate::error::{CliError, Exit};
use crate::session::Session;

pub(crate) async fn login(session: &Session<'_>, server: &str) -> Result<Exit, CliError> {
    session.person.expect_sign_in();
    session.wait("signing in", session.toolkit.login(server)).await?;
    print(session, server)
}

pub(super) fn print(session: &Session<'_>, server: &str) -> Result<Exit, CliError> {
    session
        .output
        .done(format_args!("signed in to {server}"), &json!({ "server": server, "signedIn": true }))
}

pub(crate) async fn logout(session: &Session<'_>, server: &str) -> Result<Exit, CliError> {
    let had_tokens = session.wait("signing out", session.toolkit.logout(server)).await?;
    let what = if had_tokens { "signed out of" } else { "there was no sign-in to" };
    session
        .output
        .done(format_args!("{what} {server}"), &json!({ "server": server, "signedIn": false }))
}
