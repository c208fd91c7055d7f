//! A caller's subscription, fed by those of the servers that they may use.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, ready};
use futures::{StreamExt, stream};

use super::Member;
use super::view::View;
use crate::model::{Change, Topic};
use crate::ports::within;
use crate::server::{Filter, Outcome};

/// How long the acknowledgement waits for servers that can change while we don't use them.
const CONNECTING: Duration = Duration::from_secs(3);

impl View<'_> {
    pub(super) async fn listen(self) -> Outcome {
        let mut filter = Filter::of(self.inbound)?;
        let mut located = Vec::new();
        for uri in std::mem::take(&mut filter.uris) {
            located.extend(self.locate(&uri).await.ok().map(|(member, own)| (member, own, uri)));
        }
        let (mut sources, mut remote, mut subscribing) = (Vec::new(), Vec::new(), Vec::new());
        for member in self.members().collect::<Vec<_>>() {
            let (topics, served) = (self.topics(member), self.served(member));
            let uris: HashMap<String, String> = located
                .iter()
                .filter(|(owner, ..)| owner.label() == member.label())
                .map(|(_, own, uri)| (own.clone(), uri.clone()))
                .collect();
            let Ok(client) = served.upstream.client() else { continue };
            let is_wanted = topics.iter().any(|topic| filter.topics.contains(topic));
            remote.extend(
                (is_wanted && client.is_http())
                    .then(|| (Arc::clone(client), client.context.busy())),
            );
            subscribing.extend(
                uris.iter().map(|(own, uri)| (Arc::clone(client), own.clone(), uri.clone())),
            );
            let mut clients = vec![client];
            clients.extend(
                member.shared.upstream.client().ok().filter(|_| member.spec.serving.isolate),
            );
            let translate = move |change| match change {
                Change::List(topic) => {
                    ready(topics.contains(&topic).then_some(Change::List(topic)))
                }
                Change::Resource(own) => ready(uris.get(&own).cloned().map(Change::Resource)),
            };
            sources.push(
                stream::select_all(
                    clients.iter().map(|client| client.context.changes.listen().boxed()),
                )
                .filter_map(translate)
                .boxed(),
            );
        }
        within(
            &*self.gateway.setup.runtime,
            CONNECTING,
            join_all(remote.iter().map(|(client, _)| client.connect())),
        )
        .await;
        let subscriptions =
            join_all(subscribing.iter().map(|(client, own, _)| client.subscribe(own))).await;
        filter.uris.extend(
            subscribing
                .iter()
                .zip(&subscriptions)
                .filter(|(_, open)| open.is_some())
                .map(|((.., uri), _)| uri.clone()),
        );
        filter.serve(self.inbound, stream::select_all(sources)).await
    }

    /// The lists of ours that change when `member`'s do.
    fn topics(self, member: &Member) -> Vec<Topic> {
        let is_affected = |topic: &Topic| match topic {
            // Even the search tool's description names the servers that have tools.
            Topic::Tools => self.may_have_tools_on(member),
            Topic::Prompts => self.holds("prompts", member),
            Topic::Resources => self.holds("resources", member) || self.holds("skills", member),
        };
        Topic::ALL.into_iter().filter(is_affected).collect()
    }
}
