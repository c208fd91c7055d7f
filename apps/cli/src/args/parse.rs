//! Reading the command line, and saying what is wrong with it.

use std::path::PathBuf;

use clap::Parser;
use clap::builder::StyledStr;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::{Cli, Global};
use crate::error::{CliError, Exit};
use crate::output::Output;

/// Help and mistakes are printed here, and give the status to exit with.
pub(crate) fn parse() -> Result<Cli, Exit> {
    let mut cli = Cli::try_parse().map_err(report)?;
    cli.global.config =
        [configs_before_the_command(&cli.global.config), cli.global.config].concat();
    Ok(cli)
}

fn report(mut error: clap::Error) -> Exit {
    if let Some(tip) = own_tip(&error) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![StyledStr::from(tip)]));
    }
    if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
        let rendered = error.to_string();
        let paragraphs: Vec<_> = rendered
            .trim_start_matches("error: ")
            .split("\n\n")
            .take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more"))
            .collect();
        let error = CliError::Usage(paragraphs.join("\n\n").trim().to_owned());
        return Output::new(&Global { json: true, ..Global::default() }).fail(&error);
    }
    error.print().ok();
    if error.use_stderr() { Exit::Usage } else { Exit::Done }
}

/// For a word that is meant for a tool or a server. Clap would advise a `--` just before that word.
fn own_tip(error: &clap::Error) -> Option<&'static str> {
    if error.kind() != ErrorKind::UnknownArgument {
        return None;
    }
    let usage = error.get(ContextKind::Usage)?.to_string();
    match usage.split_whitespace().nth(2)? {
        "add" => Some("put `--` before a server's command: pegboard add NAME -- COMMAND"),
        "call" | "prompt" | "resume" => {
            Some("give each of its arguments as KEY=VALUE, with no dashes")
        }
        _ => None,
    }
}

/// Given on both sides of the command, clap keeps only the later values of a global flag. The
/// earlier file could hold a policy, so it must not be lost.
fn configs_before_the_command(kept: &[PathBuf]) -> Vec<PathBuf> {
    #[derive(Parser)]
    #[command(allow_external_subcommands = true)]
    struct Before {
        #[command(flatten)]
        global: Global,
    }
    if kept.is_empty() {
        return Vec::new();
    }
    Before::try_parse()
        .map(|before| before.global.config)
        .ok()
        .filter(|before| before != kept)
        .unwrap_or_default()
}
