//! What core asks of the outside world. Each trait is dyn-compatible, and an adapter implements it.

mod auth;
mod embedder;
mod http_client;
mod interaction;
mod launcher;
mod ranker;
mod record_store;
mod runtime;
mod transport;

pub use auth::{Auth, AuthError, AuthProvider, Challenge, Renewal, SignIn};
pub use embedder::Embedder;
pub use futures::future::BoxFuture;
pub use futures::stream::BoxStream;
pub use http_client::{Body, HttpClient, HttpError};
pub use interaction::Interaction;
pub use launcher::{Child, Command, Exit, Launcher, Process};
pub use ranker::{Document, Index, RankError, Ranker, Scored};
pub use record_store::{RecordKey, RecordLock, RecordStore};
pub use runtime::Runtime;
pub use transport::{Messages, Outgoing, Transport};

pub use crate::task::{blocking, within};
