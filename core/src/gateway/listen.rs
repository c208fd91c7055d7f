//! A caller's subscription, fed by those of the servers that they may use.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_channel::Receiver;
use futures::future::{Either, join_all, select};

use super::Inner;
use super::request::Request;
use crate::client::{Busy, Subscription};
use crate::model::{Caller, Change, ServerChange, Topic};
use crate::ports::within;
use crate::roster::{Permission, Servers, Upstream};
use crate::server::{Filter, Inbound, Outcome};

/// How long the acknowledgement waits for remote servers, which can change while we don't use them.
const CONNECT_WAIT: Duration = Duration::from_secs(3);

/// Where one subscription's changes come from, under one config.
struct Sources {
    interest: Arc<Interest>,
    changes: Receiver<ServerChange>,
    /// The caller's URIs that their servers have agreed to report on.
    agreed_uris: Vec<String>,
    _subscriptions: Vec<Arc<Subscription>>,
    /// Keeps the remote servers connected.
    _connections: Vec<Busy>,
}

/// Which changes one caller may hear of.
struct Interest {
    servers: Arc<Servers>,
    caller: Caller,
    only_server: Option<String>,
    /// For each server's label: from its own URIs to the caller's.
    uris: HashMap<Arc<str>, HashMap<String, String>>,
}

impl Interest {
    /// The change in the caller's terms, if it is for them.
    fn translate(&self, heard: &ServerChange) -> Option<Change> {
        let upstream = self.servers.labelled(&heard.label)?;
        if !upstream.is_served()
            || self.only_server.as_deref().is_some_and(|only| only != &*heard.label)
            || heard.owner.as_deref().is_some_and(|owner| owner != self.caller.identity())
        {
            return None;
        }
        match &heard.change {
            Change::List(topic) => {
                affects(upstream, &self.caller, *topic).then_some(Change::List(*topic))
            }
            // The shared process of an isolated server only gives its lists.
            Change::Resource(_) if upstream.is_isolated() && heard.owner.is_none() => None,
            Change::Resource(own_uri) => {
                self.uris.get(&heard.label)?.get(own_uri).cloned().map(Change::Resource)
            }
        }
    }
}

/// Whether `caller`'s list of `topic` changes when that of `upstream` does.
fn affects(upstream: &Upstream, caller: &Caller, topic: Topic) -> bool {
    match topic {
        // Even the search tool's description names the servers that have tools.
        Topic::Tools => upstream.may_grant_tools(caller),
        Topic::Prompts => upstream.grants(caller, Permission::Prompts),
        Topic::Resources => upstream.grants_reading(caller),
    }
}

impl Inner {
    /// Unlike other requests it keeps no roster, since each that stayed open for hours would keep
    /// old lists, and their index, in memory.
    pub(super) async fn listen(&self, inbound: &Inbound) -> Outcome {
        let mut filter = Filter::of(inbound)?;
        let reconfigurations = self.engine.registry.reconfigurations();
        let mut sources = self.current_sources(inbound, &filter).await;
        filter.uris = std::mem::take(&mut sources.agreed_uris);
        filter.acknowledge(inbound);
        loop {
            let next =
                match select(pin!(sources.changes.recv()), pin!(reconfigurations.recv())).await {
                    Either::Left((heard, _)) => heard.ok(),
                    Either::Right(_) => None,
                };
            if let Some(heard) = next {
                if let Some(change) = sources.interest.translate(&heard) {
                    filter.pass_on(inbound, &change);
                }
                continue;
            }
            sources = self.current_sources(inbound, &filter).await;
            for topic in Topic::ALL {
                filter.pass_on(inbound, &Change::List(topic));
            }
        }
    }

    async fn current_sources(&self, inbound: &Inbound, filter: &Filter) -> Sources {
        let roster = self.engine.registry.roster();
        Box::pin(Request { gateway: self, roster: &roster, inbound }.sources(filter)).await
    }
}

impl Request<'_> {
    async fn sources(self, filter: &Filter) -> Sources {
        let interest = Arc::new(self.interest(filter).await);
        // Weak, since the servers own the list of listeners.
        let weak = Arc::downgrade(&interest);
        let changes = self.registry().changes().listen_for(move |heard| {
            weak.upgrade().is_some_and(|interest| interest.translate(heard).is_some())
        });

        let mut connections = Vec::new();
        let mut connecting = Vec::new();
        let mut subscribing = Vec::new();
        for upstream in self.servers(|_| true) {
            let Ok(instance) = upstream.instance_for(self.caller()) else { continue };
            let client = &instance.client;
            if client.is_http()
                && filter.topics.iter().any(|topic| affects(upstream, self.caller(), *topic))
            {
                connections.push(client.context.busy());
                if client.running().is_none() {
                    let client = Arc::clone(client);
                    connecting.push(async move { client.connect().await.ok() });
                }
            }
            for (own_uri, uri) in interest.uris.get(&upstream.label).cloned().unwrap_or_default() {
                let client = Arc::clone(client);
                subscribing.push(async move { (client.subscribe(&own_uri).await, uri) });
            }
        }

        within(self.registry().runtime(), CONNECT_WAIT, join_all(connecting)).await;
        let mut subscriptions = Vec::new();
        let mut agreed_uris = Vec::new();
        for (subscription, uri) in join_all(subscribing).await {
            if let Some(subscription) = subscription {
                subscriptions.push(subscription);
                agreed_uris.push(uri);
            }
        }
        Sources {
            interest,
            changes,
            agreed_uris,
            _subscriptions: subscriptions,
            _connections: connections,
        }
    }

    async fn interest(self, filter: &Filter) -> Interest {
        let mut uris = HashMap::<_, HashMap<_, _>>::new();
        for uri in &filter.uris {
            if let Ok((upstream, own_uri)) = self.locate(uri).await {
                uris.entry(Arc::clone(&upstream.label)).or_default().insert(own_uri, uri.clone());
            }
        }
        Interest {
            servers: Arc::clone(&self.roster.servers),
            caller: self.caller().clone(),
            only_server: self.inbound.only_server.clone(),
            uris,
        }
    }
}
