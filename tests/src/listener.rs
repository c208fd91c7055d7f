//! A loopback port with a server behind it.

use std::net::{Ipv4Addr, SocketAddr};

use futures::channel::oneshot;
use tokio::net::TcpListener;

/// A running server. Dropping it closes the port and every connection.
#[derive(Debug)]
pub struct Listener {
    pub(crate) address: SocketAddr,
    pub(crate) scheme: &'static str,
    _stop: oneshot::Sender<()>,
}

impl Listener {
    /// Runs `serve` on a free port.
    pub fn start<F: Future>(serve: impl FnOnce(TcpListener) -> F + Send + 'static) -> Self {
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        socket.set_nonblocking(true).unwrap();
        let address = socket.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
                async {
                    tokio::select! {
                        _ = serve(TcpListener::from_std(socket).unwrap()) => {}
                        _ = stopped => {}
                    }
                },
            );
        });
        Self { address, scheme: "http", _stop: stop }
    }

    /// Its host and port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL of its MCP endpoint.
    pub fn url(&self) -> String {
        format!("{}://{}/mcp", self.scheme, self.address)
    }
}
