//! `serve`.

mod callers;

use std::io::{self, IsTerminal};
use std::sync::Arc;

use futures::FutureExt;
use pegboard::Mode;
use pegboard::adapters::axum;
use pegboard::config::{GatewaySettings, JwtSettings};
use pegboard::diagnostics::STATS_PERMISSION;
use pegboard::gateway::Tokens;
use pegboard::server::{Caller, Endpoint, EndpointBuilder};
use tokio::net::TcpListener;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use self::callers::Callers;
use crate::args::{Cli, Serve, ServeMode};
use crate::error::{CliError, Exit};
use crate::output::Output;
use crate::session::{Place, SessionClient};
use crate::signals;
use crate::wiring::Wiring;

const SHORTEST_KEY: usize = 16;

pub(crate) async fn serve(cli: &Cli, output: &Output, args: &Serve) -> Result<Exit, CliError> {
    let wiring = Wiring::new(cli, output).await?;
    let (first, second) = signals::two();
    let mut first = std::pin::pin!(first);
    let mode = match args.mode {
        ServeMode::Auto => None,
        ServeMode::Search => Some(Mode::Search),
        ServeMode::Direct => Some(Mode::Direct),
    };
    let place = Place::here(&wiring.folders, &cli.global, None)?;
    let mut builder = wiring.builder.clone().project(place.project_name());
    if !cli.global.no_session && cli.global.via.is_none() {
        builder = builder.sessions(Arc::new(SessionClient::for_gateway(&wiring, output, place)));
    }
    if let Some(max_chars) = args.max_chars {
        builder = builder.max_chars(max_chars);
    }
    let gateway = builder.gateway(mode).await?;
    let tokens = super::token::tokens(&wiring.store);
    let builder = gateway.endpoint();
    let mode = if gateway.mode() == Mode::Search { "search" } else { "direct" };
    let (endpoint, listener, callers) = match &args.http {
        Some(address) => {
            let listener = listen(address, args.no_auth).await?;
            if let Some(warning) = super::store::stale_files(&wiring.store) {
                output.warn(warning);
            }
            let jwt = wiring.config().gateway.jwt.as_ref();
            let waiting =
                super::store::wait_for_signing_key(listener, &gateway, &tokens, jwt, args, output);
            let listener = tokio::select! {
                listener = waiting => listener?,
                () = &mut first => {
                    gateway.shutdown().await;
                    return Ok(Exit::Done);
                }
            };
            let builder = guarded(builder, &tokens, args).await?;
            let callers = callers(tokens, jwt, args, output).await?;
            let builder = match &callers {
                Some(callers) => builder.authenticator(Arc::clone(callers)),
                None => builder.authenticator(Caller::owner()),
            };
            (builder.build()?, Some(listener), callers)
        }
        None => (builder.build()?, None, None),
    };
    let serving = async {
        let Some(listener) = listener else {
            if io::stdin().is_terminal() {
                output.note(format_args!("serving MCP on stdin and stdout, in {mode} mode. A host should start this; for a URL, add --http 8931."));
            }
            return on_stdio(&endpoint, first).await;
        };
        output.note(format_args!("serving http://{}/mcp in {mode} mode", listener.local_addr()?));
        axum::serve(listener, endpoint.clone(), first).await;
        Ok(())
    };
    let following = async {
        if !args.no_reload {
            let follow_callers = |settings: &GatewaySettings| {
                if let Some(callers) = &callers {
                    callers.reconfigure(settings.jwt.as_ref());
                }
            };
            wiring.into_follower().follow(gateway.clone(), follow_callers).await;
        }
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = serving => outcome,
        () = second => Ok(()),
        never = following => never,
    };
    endpoint.cancel_all().await;
    gateway.shutdown().await;
    outcome.map(|()| Exit::Done)
}

/// A host that sends a signal has stopped reading, so nothing is waited for.
async fn on_stdio(endpoint: &Endpoint, stop: impl Future<Output = ()>) -> Result<(), CliError> {
    let serving = endpoint.serve(tokio::io::stdin().compat(), tokio::io::stdout().compat_write());
    match futures::future::select(serving.boxed(), std::pin::pin!(stop)).await {
        futures::future::Either::Left((Err(error), _))
            if error.kind() != io::ErrorKind::BrokenPipe =>
        {
            Err(CliError::OutcomeLost(error))
        }
        _ => Ok(()),
    }
}

async fn listen(address: &str, no_auth: bool) -> Result<TcpListener, CliError> {
    let address = address
        .trim_start_matches(':')
        .parse()
        .map_or(address.to_owned(), |port: u16| format!("127.0.0.1:{port}"));
    let unusable = |error: io::Error| {
        CliError::Usage(format!(
            "can't listen at {address}: {error}. Give a free HOST:PORT, such as 127.0.0.1:8931."
        ))
    };
    let places: Vec<_> = tokio::net::lookup_host(&address).await.map_err(unusable)?.collect();
    if no_auth && places.iter().any(|place| !place.ip().is_loopback()) {
        return Err(CliError::Usage(
            "--no-auth is allowed only on loopback. Make a token with `pegboard token create`."
                .to_owned(),
        ));
    }
    TcpListener::bind(&*places).await.map_err(unusable)
}

async fn guarded(
    builder: EndpointBuilder,
    tokens: &Tokens,
    args: &Serve,
) -> Result<EndpointBuilder, CliError> {
    let key = match std::env::var("PEGBOARD_SIGNING_KEY").ok().filter(|key| !key.is_empty()) {
        Some(key) if key.len() < SHORTEST_KEY => {
            return Err(CliError::Usage(format!(
                "PEGBOARD_SIGNING_KEY must be {SHORTEST_KEY} random characters or more"
            )));
        }
        Some(key) => key,
        None => tokens.signing_key().await?,
    };
    let mut builder = args
        .allow_host
        .iter()
        .fold(builder, |builder, name| builder.allow_host(name))
        .signing_key(key);
    if let Some(diagnostics) = crate::log::DIAGNOSTICS.get() {
        builder = builder.page("/metrics", STATS_PERMISSION, || diagnostics.metrics());
    }
    Ok(builder)
}

/// `None` with `--no-auth`, where every caller is the owner.
async fn callers(
    tokens: Tokens,
    jwt: Option<&JwtSettings>,
    args: &Serve,
    output: &Output,
) -> Result<Option<Arc<Callers>>, CliError> {
    if args.no_auth {
        if jwt.is_some() {
            output.warn("[gateway.jwt] is not used, since --no-auth lets every caller in.");
        }
        return Ok(None);
    }
    if jwt.is_none() && super::store::has_no_tokens(&tokens).await? {
        output.warn("there are no tokens, so every caller is refused. Make one with `pegboard token create NAME --grant 'tools/*'`.");
    }
    Ok(Some(Arc::new(Callers::new(tokens, jwt))))
}
