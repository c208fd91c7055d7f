//! Telling whoever listens that a list or a resource has changed.

use std::sync::Mutex;

use async_channel::{Receiver, Sender};

use crate::base::json::Object;
use crate::base::sync::lock;
use crate::wire::Notification;

const RESOURCE_UPDATED: &str = "notifications/resources/updated";
/// A listener that is this far behind misses what follows.
const BACKLOG: usize = 256;

/// A list that can change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Tools,
    Prompts,
    Resources,
}

impl Topic {
    pub(crate) const ALL: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];

    pub(crate) fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
        }
    }

    /// Its member in the filter of `subscriptions/listen`.
    pub(crate) fn flag(self) -> String {
        format!("{}ListChanged", self.capability())
    }

    fn method(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources => "notifications/resources/list_changed",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Change {
    List(Topic),
    Resource(String),
}

impl Change {
    pub(crate) fn read(notification: &Notification) -> Option<Self> {
        if notification.method == RESOURCE_UPDATED {
            return notification.fields().text("uri").map(Self::Resource);
        }
        Topic::ALL.into_iter().find(|topic| topic.method() == notification.method).map(Self::List)
    }

    pub(crate) fn to_notification(&self, params: Object<'_>) -> Notification {
        match self {
            Self::List(topic) => Notification::new(topic.method(), Some(&params)),
            Self::Resource(uri) => {
                Notification::new(RESOURCE_UPDATED, Some(&params.with("uri", uri)))
            }
        }
    }
}

/// Sends each change to all who listen.
pub(crate) struct Changes<T = Change>(Mutex<Vec<Sender<T>>>);

impl<T> Default for Changes<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Changes<T> {
    pub(crate) fn listen(&self) -> Receiver<T> {
        // An unbounded channel allocates only as it fills; `publish` keeps the bound.
        let (listener, changes) = async_channel::unbounded();
        let mut listeners = lock(&self.0);
        listeners.retain(|listener| !listener.is_closed());
        listeners.push(listener);
        changes
    }

    pub(crate) fn publish(&self, change: &T) {
        for listener in lock(&self.0).iter().filter(|listener| listener.len() < BACKLOG) {
            listener.try_send(change.clone()).ok();
        }
    }
}
