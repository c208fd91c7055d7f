//! An [`Endpoint`] as an axum [`Router`].
//!
//! This crate only converts bodies and accepts connections. Every rule about requests is in core,
//! so another framework would need no more than this.

mod connections;
mod stall;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use axum::serve::Listener;
use futures::future::join;
use futures::{FutureExt, StreamExt, TryStreamExt};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use pegboard_core::ports::HttpError;
use pegboard_core::server::{Endpoint, ResponseBody};
use tokio::net::TcpListener;

use crate::connections::{Busy, Connections};
use crate::stall::WriteTimeout;

/// Connections for each request that may be in flight. The rest are idle, or being refused.
const CONNECTIONS_PER_REQUEST: usize = 4;

/// Routes each of the endpoint's [`paths`](Endpoint::paths). Nest it or merge it in a router of your own.
pub fn router(endpoint: &Endpoint) -> Router {
    endpoint.paths().fold(Router::new(), |router, path| {
        let endpoint = endpoint.clone();
        router.route(path, axum::routing::any(|request: Request| handle(endpoint, request, None)))
    })
}

/// `busy` is kept until the whole response has been given to the connection.
async fn handle(endpoint: Endpoint, request: Request, busy: Option<Busy>) -> Response {
    let request = request
        .map(|body| body.into_data_stream().map_err(|error| HttpError::lost(&error)).boxed());
    let mut response = endpoint.handle(request).await;
    if let Some(busy) = &busy {
        busy.answer(&mut response);
    }
    response.map(|body| match body {
        ResponseBody::Whole(bytes) => Body::from(bytes),
        ResponseBody::Stream(chunks) => Body::from_stream(chunks.map(move |chunk| {
            let _owned = &busy;
            Ok::<_, Infallible>(chunk)
        })),
    })
}

/// Serves HTTP/1.1 until `stop` completes, and then gives calls in flight the endpoint's `timeout` to finish.
/// Those that are left are cancelled.
///
/// Unlike `axum::serve`, it bounds the connections, the time that a request's headers may take, and
/// the time that a caller may read nothing. Near the bound, the caller with the most connections gives
/// one up for each new one.
pub async fn serve(mut listener: TcpListener, endpoint: Endpoint, stop: impl Future<Output = ()>) {
    let limits = endpoint.limits();
    let connections = GracefulShutdown::new();
    let mut stop = pin!(stop);
    let mut room =
        Connections::new(limits.requests.saturating_mul(CONNECTIONS_PER_REQUEST).max(64));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.timeout);
    loop {
        let stream = tokio::select! {
            (stream, _) = Listener::accept(&mut listener) => stream,
            () = &mut stop => break,
        };
        let Some(place) = room.admit().await else { continue };
        stream.set_nodelay(true).ok();
        let stream = WriteTimeout::new(stream, limits.timeout);
        let endpoint = endpoint.clone();
        let activity = Arc::clone(&place.activity);
        let service = service_fn(move |request: Request<_>| {
            let busy = Some(Busy::new(&activity, &request));
            handle(endpoint.clone(), request.map(Body::new), busy).map(Ok::<_, Infallible>)
        });
        let connection = http.serve_connection(TokioIo::new(stream), service);
        tokio::spawn(place.keep(connections.watch(connection)));
    }
    drop(listener);
    endpoint.close();
    tokio::time::timeout(limits.timeout, join(connections.shutdown(), endpoint.drain())).await.ok();
    endpoint.cancel_all().await;
}
