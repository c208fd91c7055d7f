//! What one request's caller may use.

use std::sync::Arc;

use futures::future::join_all;

use super::catalogues::{Pick, Served};
use super::{Inner, Member};
use crate::base::sync::lock;
use crate::model::{Caller, Error, Listed};
use crate::server::Inbound;
use crate::toolkit::Upstream;
use crate::toolkit::edition::Edition;

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) gateway: &'a Inner,
    pub(super) inbound: &'a Inbound,
}

impl Member {
    pub(super) fn label(&self) -> &str {
        &self.shared.upstream.label
    }

    /// It has turned out to be this very gateway.
    pub(super) fn is_ourselves(&self) -> bool {
        self.shared.upstream.client().is_ok_and(|client| client.context.is_ourselves())
    }

    pub(super) fn lets_call(&self, caller: &Caller, tool: &str) -> bool {
        let own = self.spec.own.as_ref().and_then(|server| server.own_permission(tool));
        caller.holds(&own.unwrap_or_else(|| ["tools/", self.label(), "/", tool].concat()))
    }
}

impl<'a> View<'a> {
    /// The caller has asked for one server as it is, with no prefix and no search.
    pub(super) fn is_of_one(self) -> bool {
        self.inbound.view.is_some()
    }

    pub(super) fn member(self, label: &str) -> Option<&'a Member> {
        self.gateway
            .members
            .get(label)
            .filter(|member| !member.is_ourselves())
            .filter(|_| self.inbound.view.as_deref().is_none_or(|only| only == label))
    }

    /// In catalogue order.
    pub(super) fn members(self) -> impl Iterator<Item = &'a Member> {
        self.gateway
            .toolkit
            .upstreams()
            .iter()
            .filter_map(move |upstream| self.member(&upstream.label))
    }

    /// `kind` is `resources`, `prompts` or `skills`.
    pub(super) fn holds(self, kind: &str, member: &Member) -> bool {
        self.inbound.caller.holds(&[kind, "/", member.label()].concat())
    }

    pub(super) fn holding(self, kind: &str) -> Vec<&'a Member> {
        self.members().filter(|member| self.holds(kind, member)).collect()
    }

    /// Whether the caller may have leave for any of its tools. A tool of our own may name any permission.
    pub(super) fn may_have_tools_on(self, member: &Member) -> bool {
        member.spec.own.is_some()
            || self.inbound.caller.may_hold_under(&["tools/", member.label(), "/"].concat())
    }

    pub(super) fn with_tools(self) -> Vec<&'a Member> {
        self.members().filter(|member| self.may_have_tools_on(member)).collect()
    }

    /// The label that goes in its URIs and names, if one does.
    pub(super) fn prefix(self, member: &'a Member) -> Option<&'a str> {
        (member.spec.serving.prefix && !self.is_of_one()).then(|| member.label())
    }

    /// The connection that this caller's requests go to.
    pub(super) fn served(self, member: &Member) -> Arc<Served> {
        if !member.spec.serving.isolate {
            return Arc::clone(&member.shared);
        }
        let connect = || {
            Served::new(Arc::new(Upstream::new(
                &member.spec,
                member.label().into(),
                &self.gateway.setup,
                &self.gateway.signature,
            )))
        };
        Arc::clone(
            lock(&member.own)
                .entry(self.inbound.caller.identity().to_owned())
                .or_insert_with(connect),
        )
    }

    /// One list of each of `members` that has it, without waiting long for any.
    pub(super) async fn lists<T: Listed>(
        self,
        members: Vec<&'a Member>,
        pick: Pick<T>,
    ) -> Result<Vec<(&'a Member, Edition<T>)>, Error> {
        let served: Vec<_> = members.iter().map(|member| self.served(member)).collect();
        let each = join_all(served.iter().map(|served| served.list(pick, self.is_of_one()))).await;
        let found = members
            .into_iter()
            .zip(each)
            .filter_map(|(member, list)| list.map(|list| Some((member, list?))).transpose());
        found.collect()
    }
}
