//! `store import`, and what `doctor` and `serve` do about a shared store.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use pegboard::adapters::axum;
use pegboard::config::JwtSettings;
use pegboard::gateway::{Gateway, TokenError, Tokens};
use pegboard::ports::{Authenticator, BoxFuture};
use pegboard::server::{Caller, ProtectedResource};
use pegboard::store::ConfiguredStore;
use pegboard::text::one_line;
use pegboard::{Error, json};
use tokio::net::TcpListener;

use crate::args::{Global, Serve};
use crate::error::{CliError, Exit};
use crate::output::Output;
use crate::wiring;

const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub(crate) fn import(output: &Output, global: &Global) -> Result<Exit, CliError> {
    let store = wiring::store_alone(global)?;
    if store.valkey().is_none() {
        return Err(CliError::Usage(
            "no store is set, so there is nowhere to copy to. Put `[store]` with `url = \"redis://HOST:6379\"` in your pegboard.toml, or set PEGBOARD_STORE_URL."
                .to_owned(),
        ));
    }
    let report = store.import().map_err(Error::from)?;
    for name in &report.skipped_tokens {
        output.warn(format_args!(
            "the token `{}` is skipped, since another token has that name in the store. Give its holder a new one.",
            one_line(name, 100)
        ));
    }
    if report.has_other_key {
        output.warn("the store has another signing key, and keeps it. A question that was asked under this machine's key can't be answered.");
    }
    let copied =
        if report.copied.is_empty() { "nothing".to_owned() } else { counted(&report.copied) };
    output.done(
        format_args!(
            "copied to {}: {copied}. Already there: {}. Removed there, and left out: {}.",
            store.place(),
            report.present,
            report.removed
        ),
        &json!({
            "copied": report.copied,
            "present": report.present,
            "removed": report.removed,
            "skippedTokens": report.skipped_tokens,
            "otherSigningKey": report.has_other_key,
        }),
    )
}

/// Such as `key (1), token (2)`.
fn counted(kinds: &BTreeMap<String, usize>) -> String {
    let kinds: Vec<_> = kinds.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
    kinds.join(", ")
}

/// The warning for a command that uses files which have been imported. A token that is revoked in
/// either place still works in the other.
pub(super) fn stale_files(store: &ConfiguredStore) -> Option<String> {
    if store.valkey().is_some() {
        return None;
    }
    Some(format!(
        "this machine's records were imported to {}, but no store is set here, so the tokens in its files are used instead. Set `[store]` or PEGBOARD_STORE_URL. To keep to files, delete {}.",
        one_line(&store.imported_to()?, 300),
        Path::new(&store.place()).join("imported").display()
    ))
}

/// What `doctor` says of a shared store. `pegboard` is the command with the flags that choose it.
pub(super) fn problems(store: &ConfiguredStore, pegboard: &str) -> Vec<String> {
    let Some(valkey) = store.valkey() else { return Vec::from_iter(stale_files(store)) };
    let mut problems = match valkey.check() {
        Ok(risks) => risks,
        Err(error) => {
            return vec![format!(
                "{error}. Tokens, approvals and sign-ins need it. Check the server, and `[store]` or PEGBOARD_STORE_URL."
            )];
        }
    };
    match store.not_imported() {
        Ok(kinds) if kinds.is_empty() => {}
        Ok(kinds) => problems.push(format!(
            "these records are only in this machine's files, and so are not used: {}. Run `{pegboard} store import`.",
            counted(&kinds)
        )),
        Err(error) => problems.push(format!("can't compare the files with the store: {error}")),
    }
    problems
}

/// While the store is down, that is not known.
pub(super) async fn has_no_tokens(tokens: &Tokens) -> Result<bool, TokenError> {
    match tokens.list().await {
        Err(error) if is_down(&error) => Ok(false),
        listed => Ok(listed?.is_empty()),
    }
}

/// Whether waiting may help.
fn is_down(error: &TokenError) -> bool {
    matches!(error, TokenError::Store(cause) if cause.kind() == io::ErrorKind::NotConnected)
}

/// Gives `listener` back once the store can be asked for the signing key. Callers get 503 meanwhile.
pub(super) async fn wait_for_signing_key(
    listener: TcpListener,
    gateway: &Gateway,
    tokens: &Tokens,
    jwt: Option<&JwtSettings>,
    args: &Serve,
    output: &Output,
) -> Result<TcpListener, CliError> {
    if std::env::var("PEGBOARD_SIGNING_KEY").is_ok_and(|key| !key.is_empty()) {
        return Ok(listener);
    }
    let error = match tokens.signing_key().await {
        Err(error) if is_down(&error) => error,
        _ => return Ok(listener),
    };
    let address = listener.local_addr()?;
    output.warn(format_args!("{error}. Until it is back, http://{address}/mcp answers 503."));

    let resource = jwt.map(|jwt| Arc::new(jwt.resource.clone()));
    let mut refusing = gateway.endpoint().authenticator(NotYet(resource));
    for name in &args.allow_host {
        refusing = refusing.allow_host(name);
    }
    let is_back = async {
        while tokens.signing_key().await.is_err_and(|error| is_down(&error)) {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    };
    let listener = listener.into_std()?;
    axum::serve(TcpListener::from_std(listener.try_clone()?)?, refusing.build()?, is_back).await;
    Ok(TcpListener::from_std(listener)?)
}

/// Can check nobody, but says where to sign in.
struct NotYet(Option<Arc<ProtectedResource>>);

impl Authenticator for NotYet {
    fn authenticate<'a>(&'a self, _: Option<&'a str>) -> BoxFuture<'a, io::Result<Option<Caller>>> {
        std::future::ready(Err(io::Error::other("the store has not yet been reached"))).boxed()
    }

    fn protected_resource(&self) -> Option<Arc<ProtectedResource>> {
        self.0.clone()
    }
}
