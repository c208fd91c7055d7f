//! The folders that a gateway's host works in, for servers that ask for them outside a call.
//!
//! Such a question names no caller, so it has an answer only while there is just one host.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures::future::{BoxFuture, FutureExt, ready};
use serde_json::value::RawValue;

use super::Changes;
use crate::base::sync::lock;

/// Gives the host's result for `roots/list`, or `None` if it has none.
type Answer = BoxFuture<'static, Option<Box<RawValue>>>;

#[derive(Default)]
pub(crate) struct HostRoots {
    hosts: AtomicUsize,
    source: Mutex<Source>,
    /// Grows each time that the roots change.
    version: AtomicU64,
    pub(crate) changes: Changes<()>,
}

#[derive(Default)]
enum Source {
    /// The host has no roots.
    #[default]
    None,
    /// A legacy host can be asked at any time.
    Ask(Arc<dyn Fn() -> Answer + Send + Sync>),
    /// A modern host can be asked only during a call. This is what it said last.
    InCalls(Option<Box<RawValue>>),
}

impl HostRoots {
    pub(crate) fn add_host(&self) {
        self.hosts.fetch_add(1, Ordering::Relaxed);
    }

    /// Anyone may connect over HTTP.
    pub(crate) fn expect_many_hosts(&self) {
        self.hosts.fetch_max(2, Ordering::Relaxed);
    }

    fn has_one_host(&self) -> bool {
        self.hosts.load(Ordering::Relaxed) == 1
    }

    /// Whether to tell a server that there are roots.
    pub(crate) fn are_offered(&self) -> bool {
        self.has_one_host() && !matches!(*lock(&self.source), Source::None)
    }

    pub(crate) fn come_in_calls(&self) -> bool {
        self.has_one_host() && matches!(*lock(&self.source), Source::InCalls(_))
    }

    /// Records that the host is a legacy one with roots, which `ask` gets from it.
    pub(crate) fn ask_with(&self, ask: impl Fn() -> Answer + Send + Sync + 'static) {
        *lock(&self.source) = Source::Ask(Arc::new(ask));
    }

    /// Records that the host is a modern one with roots.
    pub(crate) fn expect_in_calls(&self) {
        let mut source = lock(&self.source);
        if matches!(*source, Source::None) {
            *source = Source::InCalls(None);
        }
    }

    /// Keeps what a modern host has just answered.
    pub(crate) fn set(&self, result: &RawValue) {
        let mut source = lock(&self.source);
        if !matches!(&*source, Source::InCalls(Some(old)) if old.get() == result.get()) {
            *source = Source::InCalls(Some(result.to_owned()));
            drop(source);
            self.note_change();
        }
    }

    pub(crate) fn note_change(&self) {
        self.version.fetch_add(1, Ordering::AcqRel);
        self.changes.publish(&());
    }

    pub(crate) fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    /// `None` if there is no way to know them now.
    pub(crate) fn get(&self) -> Option<Answer> {
        if !self.has_one_host() {
            return None;
        }
        match &*lock(&self.source) {
            Source::Ask(ask) => Some(ask()),
            Source::InCalls(Some(result)) => Some(ready(Some(result.clone())).boxed()),
            Source::InCalls(None) | Source::None => None,
        }
    }
}
