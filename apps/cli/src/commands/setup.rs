//! `add`, `remove`, `completions` and `guide`.

use std::path::Path;

use clap::CommandFactory;
use pegboard::Command;
use pegboard::config::{self, Folders, NewServer};
use pegboard::text::one_line;
use pegboard::toolkit::label_for;
use serde_json::json;

use crate::args::{Add, Cli, Global, Setup};
use crate::error::{CliError, Exit};
use crate::output::Output;
use crate::wiring;

pub(crate) fn setup(output: &Output, global: &Global, command: &Setup) -> Result<Exit, CliError> {
    let folders = || match wiring::flags(global).first() {
        Some(flag) => Err(CliError::Usage(format!(
            "{flag} has no meaning here: this command is about your own pegboard.toml or this project."
        ))),
        None => Ok(Folders::locate()?),
    };
    match command {
        Setup::Add(args) => add(output, &folders()?, args),
        Setup::Remove { name } => remove(output, &folders()?, name),
        Setup::Install { host, moves, dry_run } => {
            super::install::install(output, &folders()?, *host, *moves, *dry_run)
        }
        Setup::Uninstall { host, dry_run } => {
            super::install::uninstall(output, &folders()?, *host, *dry_run)
        }
        Setup::Trust { revoke: true, .. } => super::trust::revoke(output, &folders()?),
        Setup::Trust { yes, .. } => super::trust::trust(output, &folders()?, *yes),
        Setup::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "pegboard", &mut script);
            print(output, &String::from_utf8_lossy(&script))
        }
        Setup::Guide => print(output, include_str!("../../SKILL.md")),
    }
}

fn print(output: &Output, text: &str) -> Result<Exit, CliError> {
    output.print_data(text)?;
    Ok(Exit::Done)
}

fn add(output: &Output, folders: &Folders, args: &Add) -> Result<Exit, CliError> {
    let server = match args.command.split_first() {
        Some((program, words)) => {
            let env = pairs(&args.env, '=', "--env takes NAME=VALUE")?;
            let mut command = Command::new(program).args(words);
            for (name, value) in env {
                command = command.env(name, value);
            }
            // `.` means wherever the user is, but `./server.py` means this one.
            let is_here = |word: &str| {
                Path::new(word).is_relative()
                    && (Path::new(word).is_file()
                        || (word.contains('/') && Path::new(word).exists()))
            };
            if args.command.iter().flat_map(|word| word.split('=')).any(is_here) {
                command =
                    command.cwd(std::env::current_dir().map_err(CliError::no_current_folder)?);
            }
            NewServer::stdio(&args.name, &command)
        }
        None => {
            let url = args.url.as_deref().unwrap_or_default();
            if !url.contains("://") && !url.contains("${") {
                return Err(CliError::Usage(
                    "give a whole URL, or put `--` before a command: pegboard add NAME -- COMMAND"
                        .to_owned(),
                ));
            }
            NewServer::http(
                &args.name,
                url,
                &pairs(&args.header, ':', "--header takes 'NAME: VALUE'")?,
            )?
        }
    };
    config::add_server(folders, server)?;
    let file = folders.user_file().display().to_string();
    output.done(
        format_args!(
            "added {} to {file}. `pegboard servers {}` checks it.",
            one_line(&args.name, 200),
            label_for(&args.name)
        ),
        &json!({"name": args.name, "file": file}),
    )
}

/// The mistake is not quoted, since it may hold a key.
fn pairs(
    written: &[String],
    separator: char,
    usage: &str,
) -> Result<Vec<(String, String)>, CliError> {
    let pair = |text: &String| {
        let (name, value) =
            text.split_once(separator).filter(|(name, _)| !name.trim().is_empty())?;
        Some((name.trim().to_owned(), value.trim_start().to_owned()))
    };
    written.iter().map(pair).collect::<Option<_>>().ok_or_else(|| CliError::Usage(usage.to_owned()))
}

fn remove(output: &Output, folders: &Folders, name: &str) -> Result<Exit, CliError> {
    let file = folders.user_file().display().to_string();
    let shown = one_line(name, 200);
    if config::remove_server(folders, name)? {
        return output.done(
            format_args!("removed {shown} from {file}."),
            &json!({"name": name, "file": file}),
        );
    }
    Err(CliError::Usage(format!(
        "{file} has no server `{shown}`. `remove` changes no other file: to turn off a server from one, add `[servers.{}]` with `disabled = true` here.",
        label_for(name)
    )))
}
