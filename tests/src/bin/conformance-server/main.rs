//! The server that the official conformance suite drives, on the loopback port in `PORT`.
//! It only says what there is to serve.

mod content;
mod questions;
mod tasks;
mod tools;

use std::time::Duration;

use pegboard::adapters::{TokioRuntime, axum};
use pegboard::server::{Caller, Server};
use tokio::net::TcpListener;

const LIFETIME: Duration = Duration::from_secs(1800);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = TcpListener::bind(("127.0.0.1", std::env::var("PORT")?.parse()?)).await?;
    let server = Server::new().named("conformance-server", "1");
    let server = tasks::add(questions::add(tools::add(content::add(server))));
    let endpoint = server
        .endpoint(TokioRuntime::new(tokio::runtime::Handle::current()))
        .authenticator(Caller::owner())
        .reconnect_after(Duration::from_millis(500))
        .build()?;
    println!("http://{}/mcp", listener.local_addr()?);
    axum::serve(listener, endpoint, tokio::time::sleep(LIFETIME)).await;
    Ok(())
}
