//! What core asks of the outside world. Each trait is dyn-compatible, and an adapter implements it.
//!
//! An `Arc` of an adapter implements the same port, so a program can hand one over and keep a
//! handle on it. [`Process`] is the exception, since it has one owner.

mod auth;
mod authenticator;
mod certificate_advice;
mod compression;
mod counter;
mod embedder;
mod http_client;
mod interaction;
mod launcher;
mod observation;
mod observer;
mod ranker;
mod record_store;
mod runtime;
mod sandboxer;
mod sessions;
mod skill_source;
mod skill_store;
mod store_or_memory;
mod task;
mod transport;

pub use auth::{Auth, AuthProvider, Renewal, SignIn};
pub use authenticator::Authenticator;
pub use compression::decompressed;
#[doc(hidden)]
pub use counter::{Counter, Counters};
pub use embedder::Embedder;
pub use futures::future::BoxFuture;
pub use futures::stream::BoxStream;
pub use http_client::{Body, HttpClient, HttpError};
pub use interaction::Interaction;
pub use launcher::{Child, Command, FileStatus, Launcher, Prepare, Process};
pub use observer::{CallReport, Observer, ServerState};
pub use ranker::{Document, Index, Ranker, Scored};
pub(crate) use record_store::is_disk_fault;
pub use record_store::{Count, RecordKey, RecordLock, RecordStore};
pub use runtime::Runtime;
pub use sandboxer::{Sandboxer, UnstartedProcess};
#[doc(hidden)]
pub use sessions::{ServerEntry, Sessions, Streams};
pub use skill_source::SkillSource;
pub use skill_store::{FolderListing, SkillStore};
pub(crate) use store_or_memory::StoreOrMemory;
pub(crate) use transport::Departure;
pub use transport::{Messages, Outgoing, Transport};

pub(crate) use observation::{Watch, Watcher};
pub(crate) use task::{Task, random_id};
pub use task::{blocking, within};

pub use crate::model::{AuthError, Challenge, Exit, RankError};
