//! A caller's subscription, fed by those of the servers that they may use.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, join_all, ready, select};
use futures::stream::{self, BoxStream, SelectAll, StreamExt};

use super::request::Request;
use crate::client::{Busy, Client, Subscription};
use crate::model::{Change, Topic};
use crate::ports::within;
use crate::roster::{Permission, Upstream};
use crate::server::{Filter, Outcome};

/// How long the acknowledgement waits for remote servers, which can change while we don't use them.
const CONNECT_WAIT: Duration = Duration::from_secs(3);

/// Where one subscription's changes come from, under one config.
#[derive(Default)]
struct Sources {
    changes: SelectAll<BoxStream<'static, Change>>,
    /// The caller's URIs that their servers have agreed to report on.
    agreed_uris: Vec<String>,
    subscriptions: Vec<Arc<Subscription>>,
    /// Keeps the remote servers connected.
    connections: Vec<Busy>,
}

impl Request<'_> {
    pub(super) async fn listen(self) -> Outcome {
        let mut filter = Filter::of(self.inbound)?;
        let reconfigurations = self.registry().reconfigurations();
        let mut sources = self.current_sources(&filter).await;
        filter.uris = std::mem::take(&mut sources.agreed_uris);
        filter.acknowledge(self.inbound);
        loop {
            let next = match select(sources.changes.next(), pin!(reconfigurations.recv())).await {
                Either::Left((change, _)) => change,
                Either::Right(_) => None,
            };
            if let Some(change) = next {
                filter.pass_on(self.inbound, &change);
                continue;
            }
            sources = self.current_sources(&filter).await;
            for topic in Topic::ALL {
                filter.pass_on(self.inbound, &Change::List(topic));
            }
        }
    }

    async fn current_sources(self, filter: &Filter) -> Sources {
        let roster = self.registry().roster();
        Request { roster: &roster, ..self }.sources(filter).await
    }

    async fn sources(self, filter: &Filter) -> Sources {
        // For each server's label: from its own URIs to the caller's.
        let mut uris_by_server = HashMap::<&str, HashMap<String, String>>::new();
        for uri in &filter.uris {
            if let Ok((upstream, own_uri)) = self.locate(uri).await {
                uris_by_server.entry(&upstream.label).or_default().insert(own_uri, uri.clone());
            }
        }

        let mut sources = Sources::default();
        // With no servers there would be no stream, and the subscription must stay open.
        sources.changes.push(stream::pending().boxed());
        let mut remotes = Vec::new();
        let mut subscribing = Vec::new();
        for upstream in self.servers(|_| true) {
            let Ok(instance) = upstream.instance_for(self.caller()) else { continue };
            let client = &instance.client;
            let topics = self.topics(upstream);
            let uris = uris_by_server.remove(&*upstream.label).unwrap_or_default();
            if client.is_http() && topics.iter().any(|topic| filter.topics.contains(topic)) {
                sources.connections.push(client.context.busy());
                remotes.push(Arc::clone(client));
            }
            for (own_uri, uri) in uris.clone() {
                let client = Arc::clone(client);
                subscribing.push(async move { (client.subscribe(&own_uri).await, uri) });
            }
            if upstream.is_isolated()
                && let Ok(shared) = upstream.shared()
            {
                sources.changes.push(changes_of(&shared.client, topics.clone(), HashMap::new()));
            }
            sources.changes.push(changes_of(client, topics, uris));
        }

        let connecting = join_all(remotes.iter().map(|client| client.connect()));
        within(self.registry().runtime(), CONNECT_WAIT, connecting).await;
        for (subscription, uri) in join_all(subscribing).await {
            if let Some(subscription) = subscription {
                sources.subscriptions.push(subscription);
                sources.agreed_uris.push(uri);
            }
        }
        sources
    }

    /// The caller's lists that change when those of `upstream` do.
    fn topics(self, upstream: &Upstream) -> Vec<Topic> {
        let is_affected = |topic: &Topic| match topic {
            // Even the search tool's description names the servers that have tools.
            Topic::Tools => upstream.may_grant_tools(self.caller()),
            Topic::Prompts => upstream.grants(self.caller(), Permission::Prompts),
            Topic::Resources => self.may_read_from(upstream),
        };
        Topic::ALL.into_iter().filter(is_affected).collect()
    }
}

/// The changes to `topics`, and to the keys of `uris`, which are given as its values.
fn changes_of(
    client: &Client,
    topics: Vec<Topic>,
    uris: HashMap<String, String>,
) -> BoxStream<'static, Change> {
    let translate = move |change| match change {
        Change::List(topic) => ready(topics.contains(&topic).then_some(change)),
        Change::Resource(own_uri) => ready(uris.get(&own_uri).cloned().map(Change::Resource)),
    };
    client.context.changes.listen().filter_map(translate).boxed()
}
