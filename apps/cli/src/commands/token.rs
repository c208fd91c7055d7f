//! `token`.

use std::fmt::Write;
use std::time::SystemTime;

use pegboard::adapters::TokioRuntime;
use pegboard::gateway::{Token, Tokens};
use pegboard::json;
use pegboard::store::ConfiguredStore;

use crate::args;
use crate::error::{CliError, Exit};
use crate::output::Output;
use crate::table::{Cell, Table};

pub(crate) fn tokens(store: &ConfiguredStore) -> Tokens {
    Tokens::new(store.clone(), TokioRuntime::new(tokio::runtime::Handle::current()))
}

pub(crate) async fn token(
    output: &Output,
    global: &args::Global,
    command: &args::Token,
) -> Result<Exit, CliError> {
    let store = crate::wiring::store_alone(global)?;
    if global.via.is_some() {
        output.warn(format_args!(
            "--via does nothing here. These are the tokens in {}.",
            store.place()
        ));
    }
    if let Some(warning) = super::store::stale_files(&store) {
        output.warn(warning);
    }
    let tokens = tokens(&store);
    match command {
        args::Token::Create { name, grant, expires, read_only } => {
            let secret = if *read_only {
                tokens.create_read_only(name, grant, *expires).await?
            } else {
                tokens.create(name, grant, *expires).await?
            };
            if output.json {
                output.print_json(&json!({ "name": name, "token": secret }))
            } else {
                output.print(&secret)
            }?;
        }
        args::Token::List if output.json => {
            let row = |token: &Token| json!({ "name": token.name(), "grants": token.grants(), "createdAt": date(token.created_at()), "expiresAt": token.expires_at().map(date), "readOnly": token.is_read_only() });
            output.print_json(&tokens.list().await?.iter().map(row).collect::<Vec<_>>())?;
        }
        args::Token::List => {
            let row = |token: &Token| {
                let note = if token.is_read_only() { " (read-only)" } else { "" };
                [
                    Cell::name(token.name()),
                    Cell::plain(&token.expires_at().map_or("never".to_owned(), date)),
                    Cell::plain(&(token.grants().join(" ") + note)),
                ]
            };
            let all = tokens.list().await?;
            if all.is_empty() {
                output.note("there are no tokens. `pegboard token create` makes one.");
            }
            let table: Table = all.iter().map(row).collect();
            output.print_table(&table.with_heading(&["NAME", "EXPIRES", "GRANTS"]))?;
        }
        args::Token::Revoke { name } => {
            tokens.revoke(name).await?;
            let mut said = format!("revoked {name}");
            if store.valkey().is_some() {
                said += &format!(" in {}", store.place());
            }
            return output.done(said + ".", &json!({ "name": name, "revoked": true }));
        }
    }
    Ok(Exit::Done)
}

/// It is empty for a year past 9999.
pub(super) fn date(time: SystemTime) -> String {
    let mut date = String::new();
    write!(date, "{}", humantime::format_rfc3339_seconds(time)).ok();
    date
}
