//! One request to the gateway: which method answers it, and which servers its caller can see.

use std::sync::Arc;

use futures::future::{FutureExt, join_all};
use serde_json::value::RawValue;

use super::errors::to_rpc_error;
use super::{Inner, mend};
use crate::base::json::Object;
use crate::client::ListHints;
use crate::model::{Caller, Error, Listed};
use crate::roster::{
    Demand, Instance, Need, Permission, Pick, RESOURCES, Registry, Roster, Snapshot, TEMPLATES,
    Upstream,
};
use crate::server::{Inbound, Outcome, results};
use crate::wire::{RpcError, meta, method};

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) gateway: &'a Inner,
    /// As it was when the request came.
    pub(super) roster: &'a Roster,
    pub(super) inbound: &'a Inbound,
}

impl<'a> Request<'a> {
    pub(super) async fn answer(self) -> Outcome {
        match self.dispatch().await {
            Err(error) if !self.is_for_one_server() => Err(mend::error(error)),
            outcome => outcome,
        }
    }

    async fn dispatch(self) -> Outcome {
        // Each is boxed by itself, so that a call doesn't pay for the size of the others.
        let answering = match &*self.inbound.method {
            method::CALL_TOOL => return self.call_tool().await,
            method::DISCOVER => self.discover().map(Ok).boxed(),
            method::LIST_TOOLS => self.list_tools().boxed(),
            method::LIST_PROMPTS => self.list_prompts().boxed(),
            method::GET_PROMPT => self.get_prompt().boxed(),
            method::COMPLETE => self.complete().boxed(),
            method::LIST_RESOURCES => self.list_resources(RESOURCES, "resources").boxed(),
            method::LIST_TEMPLATES => self.list_resources(TEMPLATES, "resourceTemplates").boxed(),
            method::READ_RESOURCE => self.read_resource().boxed(),
            method::LIST_SKILLS => self.list_skills().boxed(),
            method::GET_SKILL => self.get_skill().boxed(),
            method::READ_DIRECTORY => self.read_directory().boxed(),
            _ => return Err(RpcError::no_such_method()),
        };
        answering.await.map_err(to_rpc_error)
    }

    async fn discover(self) -> Box<RawValue> {
        let instructions = self.instructions().await;
        let meta = Object::default().with(meta::SIGNATURE, &*self.roster.servers.signature);
        let mut capabilities = results::capabilities(true);
        results::declare_tasks(&mut capabilities);
        results::discovery(
            "pegboard",
            env!("CARGO_PKG_VERSION"),
            &capabilities,
            instructions.as_deref(),
            meta,
        )
    }

    pub(super) fn caller(self) -> &'a Caller {
        &self.inbound.caller
    }

    pub(super) fn registry(self) -> &'a Registry {
        &self.gateway.engine.registry
    }

    /// The caller has asked for one server as it is, with no prefix and no search, as `--via` does.
    pub(super) fn is_for_one_server(self) -> bool {
        self.inbound.only_server.is_some()
    }

    pub(super) fn server(self, label: &str) -> Option<&'a Upstream> {
        if self.inbound.only_server.as_deref().is_some_and(|only| only != label) {
            return None;
        }
        let upstream = self.roster.servers.labelled(label)?;
        upstream.is_served().then_some(upstream)
    }

    /// The servers that the request can reach and that `is_wanted` accepts, in catalogue order.
    pub(super) fn servers(self, is_wanted: impl Fn(&Upstream) -> bool) -> Vec<&'a Upstream> {
        let mut servers: Vec<&Upstream> = match &self.inbound.only_server {
            Some(only) => self.server(only).into_iter().collect(),
            None => self.roster.servers.all().iter().map(Arc::as_ref).collect(),
        };
        servers.retain(|upstream| upstream.is_served() && is_wanted(upstream));
        servers
    }

    pub(super) fn servers_granting(self, permission: Permission) -> Vec<&'a Upstream> {
        self.servers(|upstream| upstream.grants(self.caller(), permission))
    }

    /// The label that goes in the server's URIs and names, if one does.
    pub(super) fn prefix(self, upstream: &'a Upstream) -> Option<&'a str> {
        let has_prefix = upstream.spec.serving.prefix && !self.is_for_one_server();
        has_prefix.then_some(&upstream.label)
    }

    /// One list of each of `servers` that has it, without waiting long for any.
    ///
    /// A request for one server does wait, and that server's failure is its error.
    pub(super) async fn lists<T: Listed>(
        self,
        servers: Vec<&'a Upstream>,
        pick: Pick<T>,
    ) -> Result<Vec<(&'a Upstream, Snapshot<T>)>, Error> {
        let list = |upstream: &'a Upstream| async move {
            match upstream.instance_for(self.caller()) {
                Ok(instance) if self.is_for_one_server() => {
                    wait_for_list(&instance, pick, self.demand_on(&instance)).await
                }
                Err(error) if self.is_for_one_server() => Err(error),
                Ok(instance) => Ok(instance.list_promptly(pick).await),
                Err(_) => Ok(None),
            }
        };
        let each = join_all(servers.iter().copied().map(list)).await;
        let mut lists = Vec::new();
        for (upstream, list) in servers.into_iter().zip(each) {
            if let Some(list) = list? {
                lists.push((upstream, list));
            }
        }
        Ok(lists)
    }

    /// One list of `upstream`, however long that takes. `None` if it has no such list.
    pub(super) async fn full_list<T: Listed>(
        self,
        upstream: &Upstream,
        pick: Pick<T>,
    ) -> Result<Option<Snapshot<T>>, Error> {
        let instance = upstream.instance_for(self.caller())?;
        wait_for_list(&instance, pick, self.demand_on(&instance)).await
    }

    /// How current a list of one server must be. `--via` says what its own command needs.
    fn demand_on(self, instance: &Instance) -> Demand {
        let params = self.inbound.params();
        match params.object("_meta").and_then(|meta| meta.read::<ListHints>(meta::LIST_HINTS)) {
            Some(hints) => Demand::new(Need::for_listing(hints.is_renewal), hints.is_named),
            // The caller may be about to call it, so it is tried, unless that would only hang again.
            None => Demand::new(Need::Recent, !instance.tools.timed_out_lately()),
        }
    }
}

async fn wait_for_list<T: Listed>(
    instance: &Instance,
    pick: Pick<T>,
    demand: Demand,
) -> Result<Option<Snapshot<T>>, Error> {
    let served = instance.list(pick, demand).await;
    match (served.snapshot, served.failure) {
        (None, Some(failure)) => Err(failure.into()),
        (snapshot, _) => Ok(snapshot),
    }
}
