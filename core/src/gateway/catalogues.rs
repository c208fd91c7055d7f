//! Answering from the lists at hand, while they are renewed in the background.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{FutureExt, Shared};

use crate::base::sync::lock;
use crate::client::List;
use crate::model::skill::Entry;
use crate::model::{Error, Listed, Prompt, Resource, ToolDefinition};
use crate::ports::within;
use crate::toolkit::Upstream;
use crate::toolkit::catalogue::{Catalogue, Moment, Need};
use crate::toolkit::edition::Edition;

/// How long a slow server holds up a list, once. After that it is announced when it is ready.
const GRACE: Duration = Duration::from_secs(3);
/// How long a server that failed is left alone, unless a call is for it.
const REST: Duration = Duration::from_secs(30);

pub(super) type Pick<T> = fn(&Served) -> &Catalogue<T>;
pub(super) const TOOLS: Pick<ToolDefinition> = |served| &served.upstream.catalogue;
pub(super) const SKILLS: Pick<Entry> = |served| &served.upstream.skills;
pub(super) const PROMPTS: Pick<Prompt> = |served| &served.prompts;
pub(super) const RESOURCES: Pick<Resource> = |served| &served.resources;
pub(super) const TEMPLATES: Pick<Resource> = |served| &served.templates;

/// One connection to a server, and all of its lists.
pub(super) struct Served {
    pub(super) upstream: Arc<Upstream>,
    prompts: Catalogue<Prompt>,
    resources: Catalogue<Resource>,
    templates: Catalogue<Resource>,
    /// By method: when the latest began, and whether it worked.
    renewals: Mutex<HashMap<&'static str, Renewal>>,
}

type Renewal = (Duration, Shared<oneshot::Receiver<bool>>);

impl Served {
    pub(super) fn new(upstream: Arc<Upstream>) -> Arc<Self> {
        Arc::new(Self {
            prompts: Catalogue::new(List::PROMPTS, upstream.shelf.clone()),
            resources: Catalogue::new(List::RESOURCES, upstream.shelf.clone()),
            templates: Catalogue::new(List::TEMPLATES, upstream.shelf.clone()),
            renewals: Mutex::default(),
            upstream,
        })
    }

    /// `None` if the server has no such list, or has yet to give it. With `patience` it is waited
    /// for, and its failure is an error.
    pub(super) async fn list<T: Listed>(
        self: &Arc<Self>,
        pick: Pick<T>,
        patience: bool,
    ) -> Result<Option<Edition<T>>, Error> {
        let list = pick(self).list;
        if list.method != List::TOOLS.method {
            // The list of tools says what else there is, without starting the server.
            match self.one_list(TOOLS, patience).await? {
                Some(tools) if tools.declares(list.capability) => {}
                Some(_) => return Ok(None),
                None => {
                    self.upstream.client().map(|_| self.announce_when_ready(pick)).ok();
                    return Ok(None);
                }
            }
        }
        self.one_list(pick, patience).await
    }

    fn announce_when_ready<T: Listed>(self: &Arc<Self>, pick: Pick<T>) {
        let is_starting = lock(&self.renewals)
            .get(List::TOOLS.method)
            .is_some_and(|(_, done)| done.clone().now_or_never().is_none());
        if is_starting {
            pick(self).note_served_stale();
            drop(self.renewal(pick));
        }
    }

    async fn one_list<T: Listed>(
        self: &Arc<Self>,
        pick: Pick<T>,
        patience: bool,
    ) -> Result<Option<Edition<T>>, Error> {
        let (catalogue, client) = match self.upstream.client() {
            Ok(client) => (pick(self), client),
            Err(error) => return if patience { Err(error) } else { Ok(None) },
        };
        if patience {
            let served = catalogue.get(client, Need::Recent, Moment::now()).await;
            return served
                .failure
                .filter(|_| served.copy.is_none())
                .map_or(Ok(served.copy), |failure| Err(failure.into()));
        }
        let (copy, is_current) = catalogue.peek(client, Need::Recent).await;
        if is_current {
            return Ok(copy);
        }
        let ((began, done), runtime) = (self.renewal(pick), client.context.runtime());
        // An old list serves at once, rather than wait for a start.
        let grace = if copy.is_none() || client.running().is_some() {
            (began + GRACE).saturating_sub(runtime.now())
        } else {
            Duration::ZERO
        };
        if within(runtime, grace, done).await != Some(Ok(true)) {
            catalogue.note_served_stale();
        }
        Ok(catalogue.peek(client, Need::AtHand).await.0)
    }

    /// The renewal that is running or has just failed, or else a new one.
    fn renewal<T: Listed>(self: &Arc<Self>, pick: Pick<T>) -> Renewal {
        let (done, outcome) = oneshot::channel();
        let Ok(client) = self.upstream.client().cloned() else {
            return (Duration::ZERO, outcome.shared());
        };
        let (runtime, method, mut renewals) = (
            Arc::clone(&client.context.ports.runtime),
            pick(self).list.method,
            lock(&self.renewals),
        );
        let still_counts = |(began, done): &&Renewal| {
            done.clone()
                .now_or_never()
                .is_none_or(|worked| worked != Ok(true) && runtime.now() < *began + REST)
        };
        if let Some(renewal) = renewals.get(method).filter(still_counts) {
            return renewal.clone();
        }
        let served = Arc::clone(self);
        let renew = async move {
            let failure = pick(&served).get(&client, Need::Recent, Moment::now()).await.failure;
            if client.context.is_ourselves() {
                super::ourselves::remember(&served.upstream).await;
            } else if let Some(failure) = &failure {
                tracing::warn!("{failure}");
            }
            done.send(failure.is_none()).ok();
        };
        runtime.spawn(renew.boxed());
        renewals.entry(method).insert_entry((runtime.now(), outcome.shared())).get().clone()
    }
}
