//! The `pegboard` command: parse arguments, call the library, print.
//!
//! Anything here that an embedder would want belongs in the library instead.

mod args;
mod commands;
mod error;
mod follow;
mod input;
mod log;
mod output;
mod pending;
mod person;
mod session;
mod signals;
mod spinner;
mod stderr;
mod table;
mod wiring;

use std::io;
use std::process::ExitCode;

use args::{Cli, Command};
use error::{CliError, Exit};
use output::Output;
use session::Session;
use wiring::Wiring;

fn main() -> io::Result<ExitCode> {
    let (output, cli) = match args::parse() {
        Ok(cli) => (Output::new(&cli.global), cli),
        Err(exit) => return Ok(exit.into()),
    };
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if !matches!(cli.command, Command::Serve(_)) {
        // Servers are looked after on the worker, so that they still are while printing blocks this thread.
        runtime.worker_threads(1).max_blocking_threads(4);
    }
    let runtime = runtime.enable_all().build()?;
    let exit = runtime.block_on(run(cli, &output)).unwrap_or_else(|error| output.fail(&error));
    log::DIAGNOSTICS.get().inspect(|diagnostics| diagnostics.flush());
    // After Ctrl-C an index may still be building, and no one wants it.
    runtime.shutdown_background();
    stderr::finish();
    Ok(exit.into())
}

async fn run(cli: Cli, output: &Output) -> Result<Exit, CliError> {
    match &cli.command {
        Command::Setup(command) => commands::setup(output, &cli.global, command),
        Command::Token(command) => commands::token(output, command).await,
        Command::Serve(args) => {
            stderr::never_block()?;
            commands::serve(output, Wiring::new(&cli, output).await?, args).await
        }
        _ => {
            let session = Session::open(&cli, Wiring::new(&cli, output).await?, output)?;
            let exit = match dispatch(cli.command, &session).await {
                Ok(exit) => exit,
                Err(error) => pending::offer(&session, error)
                    .await
                    .unwrap_or_else(|error| output.fail(&error)),
            };
            session.toolkit.shutdown().await;
            Ok(exit)
        }
    }
}

async fn dispatch(command: Command, session: &Session<'_>) -> Result<Exit, CliError> {
    match command {
        Command::Bench(args) => commands::bench(session, args).await,
        Command::Model(args::Model::Pull) => commands::model::pull(session).await,
        Command::Skills(args) => commands::skills(session, args).await,
        Command::Setup(_) | Command::Token(_) | Command::Serve(_) => {
            unreachable!("these need no session")
        }
        Command::Servers { name } => commands::servers(session, name.as_deref()).await,
        Command::Pending => commands::pending(session).await,
        Command::Approve { id, decline } => commands::approve(session, id.trim(), decline).await,
        Command::Tools(args) => commands::tools(session, args).await,
        Command::Describe { tool } => commands::describe(session, &tool).await,
        Command::Search(args) => commands::search(session, args).await,
        Command::Call(args) => commands::call(session, args).await,
        Command::Resume(args) => commands::resume(session, args).await,
        Command::Login { server, .. } => commands::login(session, &server).await,
        Command::Logout { server } => commands::logout(session, &server).await,
        Command::Resources { server, templates } => {
            commands::resources(session, server.as_deref(), templates).await
        }
        Command::Read { server, uri, media } => {
            commands::read(session, &server, &uri, &media).await
        }
        Command::Prompts { server } => commands::prompts(session, server.as_deref()).await,
        Command::Prompt { name, pairs, media } => {
            commands::prompt(session, &name, &pairs, &media).await
        }
    }
}
