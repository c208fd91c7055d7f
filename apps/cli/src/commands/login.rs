//! `login` and `logout`.

use pegboard::json;

use crate::context::Context;
use crate::error::{CliError, Exit};

pub(crate) async fn login(context: &Context<'_>, server: &str) -> Result<Exit, CliError> {
    context.person.expect_sign_in();
    context.wait("signing in", context.toolkit.login(server)).await?;
    print(context, server)
}

pub(super) fn print(context: &Context<'_>, server: &str) -> Result<Exit, CliError> {
    context
        .output
        .done(format_args!("signed in to {server}"), &json!({ "server": server, "signedIn": true }))
}

pub(crate) async fn logout(context: &Context<'_>, server: &str) -> Result<Exit, CliError> {
    let had_tokens = context.wait("signing out", context.toolkit.logout(server)).await?;
    let what = if had_tokens { "signed out of" } else { "there was no sign-in to" };
    context
        .output
        .done(format_args!("{what} {server}"), &json!({ "server": server, "signedIn": false }))
}
