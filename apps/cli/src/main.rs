//! The `pegboard` command: parse arguments, call the library, print.
//!
//! Anything here that an embedder would want belongs in the library instead.

mod args;
mod commands;
mod context;
mod error;
mod follow;
mod input;
mod log;
mod memory;
mod model;
mod output;
mod pending;
mod person;
mod program;
mod pruning;
mod runtime;
mod session;
mod shell;
mod signals;
mod spinner;
mod stderr;
mod table;
mod wiring;

use std::io;
use std::process::ExitCode;

use args::{Cli, Command};
use context::Context;
use error::{CliError, Exit};
use output::Output;

fn main() -> io::Result<ExitCode> {
    let (output, cli) = match args::parse() {
        Ok(cli) => (Output::new(&cli.global), cli),
        Err(exit) => return Ok(exit.into()),
    };
    if matches!(cli.command, Command::SessionProcess { .. }) {
        session::process::detach();
        memory::use_one_heap();
    }
    if matches!(cli.command, Command::Search(_)) {
        memory::grow_in_large_steps();
    }
    let is_gateway = matches!(cli.command, Command::Serve(_));
    let runtime = runtime::build(is_gateway)?;
    let exit = runtime.block_on(run(cli, &output)).unwrap_or_else(|error| output.fail(&error));
    if let Some(diagnostics) = log::DIAGNOSTICS.get() {
        diagnostics.flush();
    }
    // After Ctrl-C an index may still be building, and no one wants it.
    runtime.shutdown_background();
    stderr::finish();
    Ok(exit.into())
}

async fn run(mut cli: Cli, output: &Output) -> Result<Exit, CliError> {
    match &cli.command {
        Command::Setup(command) => commands::setup(output, &cli.global, command),
        Command::Doctor => commands::doctor(&cli, output).await,
        Command::Token(command) => commands::token(output, &cli.global, command).await,
        Command::Store(args::Store::Import) => commands::store::import(output, &cli.global),
        Command::Serve(args) => {
            stderr::never_block()?;
            tokio::spawn(pruning::after_the_start());
            commands::serve(&cli, output, args).await
        }
        Command::Sessions(command) => commands::sessions(&cli, output, command).await,
        Command::SessionProcess { shared, call } => {
            session::process::run(&cli, output, shared.clone(), call.clone()).await
        }
        _ => {
            let context = Context::open(&mut cli, output).await?;
            let is_search = matches!(cli.command, Command::Search(_));
            let sends_request = matches!(
                cli.command,
                Command::Call { .. }
                    | Command::Resume { .. }
                    | Command::Wait(_)
                    | Command::Read { .. }
                    | Command::Prompt { .. }
            );
            let outcome = match dispatch(cli.command, &context).await {
                Ok(exit) => Ok(exit),
                Err(error) => pending::offer(&context, error).await,
            };
            let exit = match outcome {
                Ok(exit) => exit,
                Err(error) if sends_request => output.fail(&error.after_request()),
                Err(error) => output.fail(&error),
            };
            context.toolkit.shutdown().await;
            // By now the records that this config needs are marked as used.
            if pruning::if_due() {
                // Listing them removes those that have expired.
                context.toolkit.background_calls().await.ok();
            }
            // The process is ending, and freeing thousands of tools one by one would only delay that.
            if is_search {
                std::mem::forget(context.toolkit);
            }
            Ok(exit)
        }
    }
}

async fn dispatch(command: Command, context: &Context<'_>) -> Result<Exit, CliError> {
    match command {
        Command::Bench(args) => commands::bench(context, args).await,
        Command::Model(args::Model::Pull) => commands::model::pull(context).await,
        Command::Skills(args) => commands::skills(context, args).await,
        Command::Setup(_)
        | Command::Doctor
        | Command::Token(_)
        | Command::Store(_)
        | Command::Serve(_)
        | Command::Sessions(_)
        | Command::SessionProcess { .. } => {
            unreachable!("these need no context")
        }
        Command::Servers { name } => commands::servers(context, name.as_deref()).await,
        Command::Pending => commands::pending(context).await,
        Command::Approve { id, decline } => commands::approve(context, id.trim(), decline).await,
        Command::Review(args) => commands::review(context, args).await,
        Command::Tools(args) => commands::tools(context, args).await,
        Command::Describe { tool } => commands::describe(context, &tool).await,
        Command::Search(args) => commands::search(context, args).await,
        Command::Call(args) => commands::call(context, args).await,
        Command::Wait(args) => commands::wait(context, args).await,
        Command::Cancel { id } => commands::cancel(context, id.trim()).await,
        Command::Resume(args) => commands::resume(context, args).await,
        Command::Login { server, .. } => commands::login(context, &server).await,
        Command::Logout { server } => commands::logout(context, &server).await,
        Command::Resources { only, templates } => {
            commands::resources(context, only.name(), templates).await
        }
        Command::Read { server, uri, media } => {
            commands::read(context, &server, &uri, &media).await
        }
        Command::Prompts { only } => commands::prompts(context, only.name()).await,
        Command::Prompt { name, pairs, media } => {
            commands::prompt(context, &name, &pairs, &media).await
        }
    }
}
