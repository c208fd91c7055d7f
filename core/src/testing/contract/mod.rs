//! What each port promises, as a test that any adapter can run.
//!
//! Each function panics with the promise that was broken. Call it from a test of your own:
//!
//! ```
//! use pegboard_core::testing::{ManualRuntime, contract};
//!
//! let runtime = ManualRuntime::new();
//! runtime.run(contract::runtime(&runtime));
//! ```

#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a broken promise fails the test"
)]

mod auth;
mod authenticator;
mod embedder;
mod http_client;
mod interaction;
mod launcher;
mod ranker;
mod record_store;
mod runtime;
mod skills;
mod transport;

use std::time::Duration;

pub use auth::auth;
pub use authenticator::authenticator;
pub use embedder::embedder;
pub use http_client::http_client;
pub use interaction::interaction;
pub use launcher::launcher;
pub use ranker::ranker;
pub use record_store::record_store;
pub use runtime::runtime;
pub use skills::{skill_source, skill_store};
pub use transport::{transport, transport_server};

use crate::ports::{Runtime, within};

/// Turns a hang into a failure that names the `promise`. It is no measure of speed.
async fn eventually<F: Future>(runtime: &dyn Runtime, promise: &str, work: F) -> F::Output {
    within(runtime, Duration::from_secs(60), work)
        .await
        .unwrap_or_else(|| panic!("never happened: {promise}"))
}
