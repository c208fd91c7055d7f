//! Servers to test against. Each listens on loopback, on a thread of its own, and stops when it is
//! dropped, so a test can drive it from any runtime.

#![cfg(feature = "fixtures")]
#![expect(clippy::unwrap_used, reason = "a fixture that can't start should fail its test")]

mod counting;
mod http2;
mod issuer;
mod listener;
mod quirky;
mod rmcp_server;
mod rmcp_tasks;
mod tls;
#[cfg(unix)]
mod valkey;

pub use counting::{CountingServer, Fault};
pub use http2::{Http2Fault, Http2Server};
pub use issuer::{Health, MockIssuer, SigningKey};
pub use listener::Listener;
pub use quirky::{Binding, Quirk, QuirkyServer};
pub use rmcp_server::{Era, RmcpServer};
pub use rmcp_tasks::RmcpTaskServer;
pub use tls::TestCa;
#[cfg(unix)]
pub use valkey::Valkey;

/// Compiles the Rust in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;
