//! Telling whoever listens that a list or a resource has changed.

use std::sync::{Arc, Mutex};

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

/// Sends each change to all who listen for it.
pub(crate) struct Changes<T = Change>(Mutex<Vec<Listener<T>>>);

struct Listener<T> {
    sender: Sender<T>,
    wants: Box<dyn Fn(&T) -> bool + Send>,
}

impl<T> Default for Changes<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Changes<T> {
    pub(crate) fn listen(&self) -> Receiver<T> {
        self.listen_for(|_| true)
    }

    /// Changes that `wants` refuses take no place in the backlog.
    pub(crate) fn listen_for(&self, wants: impl Fn(&T) -> bool + Send + 'static) -> Receiver<T> {
        // An unbounded channel allocates only as it fills; `publish` keeps the bound.
        let (sender, changes) = async_channel::unbounded();
        let mut listeners = lock(&self.0);
        listeners.retain(|listener| !listener.sender.is_closed());
        listeners.push(Listener { sender, wants: Box::new(wants) });
        changes
    }

    pub(crate) fn publish(&self, change: &T) {
        for Listener { sender, wants } in lock(&self.0).iter() {
            if sender.len() < BACKLOG && wants(change) {
                sender.try_send(change.clone()).ok();
            }
        }
    }
}

/// A change on one of an engine's servers.
#[derive(Clone)]
pub(crate) struct ServerChange {
    pub(crate) label: Arc<str>,
    /// The identity of the caller whose own process it is, if the server is isolated.
    pub(crate) owner: Option<Arc<str>>,
    pub(crate) change: Change,
}

/// Where one server's changes go. All of an engine's servers share `all`, so that a listener costs
/// the same however many there are.
#[derive(Default)]
pub(crate) struct ChangeSource {
    pub(crate) all: Arc<Changes<ServerChange>>,
    pub(crate) label: Arc<str>,
    pub(crate) owner: Option<Arc<str>>,
}

impl ChangeSource {
    pub(crate) fn publish(&self, change: &Change) {
        self.all.publish(&ServerChange {
            label: Arc::clone(&self.label),
            owner: self.owner.clone(),
            change: change.clone(),
        });
    }
}
