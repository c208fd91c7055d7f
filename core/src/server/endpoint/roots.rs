//! Getting a stdio host's roots for a service that wants them.

use std::sync::Arc;

use async_channel::{Receiver, Sender};
use futures::FutureExt;

use super::session::Session;
use crate::base::json::Object;
use crate::model::HostRoots;
use crate::wire::{Message, Request, meta, method};

/// Watches one host's messages for what they say of its roots.
pub(super) struct RootsWatch {
    roots: Arc<HostRoots>,
    session: Arc<Session>,
    /// It is closed when a legacy host has ended its handshake, before which it takes no question.
    handshake: (Sender<()>, Receiver<()>),
}

impl RootsWatch {
    pub(super) fn new(roots: &Arc<HostRoots>, session: &Arc<Session>) -> Self {
        roots.add_host();
        Self {
            roots: Arc::clone(roots),
            session: Arc::clone(session),
            handshake: async_channel::bounded(1),
        }
    }

    pub(super) fn see(&self, message: &Message) {
        match message {
            Message::Request(request) => self.see_request(request),
            Message::Notification(note) if note.method == method::INITIALIZED => {
                self.handshake.0.close();
            }
            Message::Notification(note) if note.method == method::ROOTS_CHANGED => {
                self.roots.note_change()
            }
            _ => {}
        }
    }

    fn see_request(&self, request: &Request) {
        if request.method == method::INITIALIZE {
            if has_roots(params_of(request).object("capabilities")) {
                self.ask_when_wanted();
            }
        } else if !self.roots.are_offered() {
            let params = params_of(request);
            let meta = params.object("_meta").unwrap_or_default();
            if has_roots(meta.object(meta::CLIENT_CAPABILITIES)) {
                self.roots.expect_in_calls();
            }
        }
    }

    fn ask_when_wanted(&self) {
        let session = Arc::downgrade(&self.session);
        let handshake = self.handshake.1.clone();
        self.roots.ask_with(move || {
            let session = session.upgrade();
            let handshake = handshake.clone();
            async move {
                handshake.recv().await.ok();
                session?.ask_outside_a_request(method::LIST_ROOTS).await.ok()
            }
            .boxed()
        });
    }
}

fn params_of(request: &Request) -> Object<'_> {
    request.params.as_deref().and_then(Object::parse).unwrap_or_default()
}

fn has_roots(capabilities: Option<Object<'_>>) -> bool {
    capabilities.is_some_and(|capabilities| capabilities.object("roots").is_some())
}
