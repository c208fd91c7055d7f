//! What a server offers, and which part of it each method goes to.

use std::fmt;
use std::sync::{Arc, Mutex};

use futures::future::{BoxFuture, FutureExt};
use futures::{StreamExt, stream};

use super::inbound::{Host, Inbound, Outcome, Service, replies};
use super::own_resources::OwnSkills;
use super::own_tools::OwnTool;
use super::subscription::Filter;
use super::{Caller, ServedPrompt, ServedResource, Tool, results};
use crate::base::json::Object;
use crate::base::limits::Limits;
use crate::base::sync::lock;
use crate::model::{Change, Changes, Topic};
use crate::ports::{Messages, Outgoing, Runtime, SkillSource, Transport};
use crate::wire::{Message, RpcError, method};

/// Tools, resources, prompts and skills. Clones share them, so one that is added while the server
/// runs is announced to its callers.
///
/// Add it to a toolkit with [`ServerSpec::in_process`](crate::ServerSpec::in_process), or serve it
/// with an [`Endpoint`](super::Endpoint).
#[derive(Clone, Default)]
pub struct Server(pub(super) Arc<Shared>);

#[derive(Default)]
pub(super) struct Shared {
    pub(super) offers: Mutex<Offers>,
    changes: Changes,
}

#[derive(Default)]
pub(super) struct Offers {
    pub(super) info: Option<(String, String)>,
    pub(super) tools: Vec<Arc<OwnTool>>,
    pub(super) resources: Vec<Arc<ServedResource>>,
    prompts: Vec<Arc<ServedPrompt>>,
    pub(super) skills: Option<Arc<OwnSkills>>,
}

/// An item of the same identity is replaced where it stands.
fn put<T>(items: &mut Vec<Arc<T>>, item: T, identity: fn(&T) -> &str) {
    match items.iter_mut().find(|old| identity(old) == identity(&item)) {
        Some(old) => *old = Arc::new(item),
        None => items.push(Arc::new(item)),
    }
}

impl Server {
    /// A server with nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says what it calls itself.
    pub fn named(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        lock(&self.0.offers).info = Some((name.into(), version.into()));
        self
    }

    /// Adds a tool. It replaces an earlier one of the same name.
    pub fn tool(self, tool: impl Tool) -> Self {
        match OwnTool::new(tool) {
            Ok(tool) => {
                self.change(Topic::Tools, |offers| put(&mut offers.tools, tool, OwnTool::name))
            }
            Err(reason) => tracing::warn!("a tool {reason}, and is left out"),
        }
        self
    }

    /// Takes a tool away. Calls of it that have begun go on.
    pub fn remove_tool(&self, name: &str) {
        self.change(Topic::Tools, |offers| offers.tools.retain(|tool| tool.name() != name));
    }

    /// Adds a resource or a template. It replaces an earlier one of the same URI.
    pub fn resource(self, resource: ServedResource) -> Self {
        self.change(Topic::Resources, |offers| {
            put(&mut offers.resources, resource, |resource| &resource.uri)
        });
        self
    }

    /// Adds a prompt. It replaces an earlier one of the same name.
    pub fn prompt(self, prompt: ServedPrompt) -> Self {
        self.change(Topic::Prompts, |offers| {
            put(&mut offers.prompts, prompt, |prompt| &prompt.name)
        });
        self
    }

    /// Serves the skills in `source`, under the permission `skills`. It is read again for each listing.
    pub fn skills(self, source: impl SkillSource) -> Self {
        self.change(Topic::Resources, |offers| {
            offers.skills = Some(Arc::new(OwnSkills::new(source)))
        });
        self
    }

    /// Tells those who have subscribed to `uri` that it has changed.
    pub fn resource_changed(&self, uri: &str) {
        self.0.changes.publish(&Change::Resource(uri.to_owned()));
    }

    fn change(&self, topic: Topic, edit: impl FnOnce(&mut Offers)) {
        edit(&mut lock(&self.0.offers));
        self.0.changes.publish(&Change::List(topic));
    }

    /// Connects a toolkit to it.
    pub(crate) fn on(
        self,
        runtime: Arc<dyn Runtime>,
        limits: &Limits,
    ) -> Arc<dyn Fn() -> Arc<dyn Transport> + Send + Sync> {
        let host =
            Arc::new(Host { runtime: Some(runtime), limits: limits.clone(), is_behind_gate: true });
        Arc::new(move || Arc::new(InProcess(self.clone(), Arc::clone(&host))))
    }

    fn prompts(&self, inbound: &Inbound) -> Vec<Arc<ServedPrompt>> {
        if inbound.holds_by_default("prompts") {
            lock(&self.0.offers).prompts.clone()
        } else {
            Vec::new()
        }
    }

    fn complete(&self, inbound: &Inbound) -> Outcome {
        let params = inbound.params();
        let (target, argument) = (
            params.object("ref").unwrap_or_default(),
            params.object("argument").unwrap_or_default(),
        );
        let [name, typed] = ["name", "value"].map(|key| argument.text(key).unwrap_or_default());
        let prompt = self
            .prompts(inbound)
            .into_iter()
            .find(|prompt| target.text("name").as_ref() == Some(&prompt.name));
        let resource = self
            .resources(inbound)
            .into_iter()
            .find(|resource| target.text("uri").as_ref() == Some(&resource.uri));
        let completer = prompt
            .as_ref()
            .map(|prompt| &prompt.complete)
            .or(resource.as_ref().map(|resource| &resource.complete));
        let completer =
            completer.ok_or_else(|| RpcError::invalid_params("`ref` is no prompt or template"))?;
        Ok(results::completion(
            &completer.as_ref().map(|complete| complete(&name, &typed)).unwrap_or_default(),
        ))
    }

    async fn dispatch(&self, inbound: &Inbound) -> Outcome {
        match &*inbound.method {
            method::CALL_TOOL => self.call_tool(inbound).await,
            method::LIST_TOOLS => Ok(self.list_tools(inbound)),
            method::DISCOVER => {
                let offers = lock(&self.0.offers);
                let (name, version) = offers
                    .info
                    .as_ref()
                    .map_or(("pegboard", env!("CARGO_PKG_VERSION")), |(name, version)| {
                        (name, version)
                    });
                Ok(results::discovery(
                    name,
                    version,
                    &results::capabilities(offers.skills.is_some()),
                    Object::default(),
                ))
            }
            method::LIST_PROMPTS => Ok(results::listing(
                "prompts",
                &self.prompts(inbound).iter().map(|prompt| prompt.definition()).collect::<Vec<_>>(),
            )),
            method::GET_PROMPT => {
                let name = inbound.required("name")?;
                let prompt = self.prompts(inbound).into_iter().find(|prompt| prompt.name == name);
                prompt
                    .ok_or_else(|| RpcError::invalid_params(format!("Unknown prompt: {name}")))?
                    .answer(inbound)
                    .await
            }
            method::COMPLETE => self.complete(inbound),
            method::LISTEN => {
                let mut filter = Filter::of(inbound)?;
                filter.uris.retain(|_| inbound.holds_by_default("resources"));
                filter.serve(inbound, self.0.changes.listen()).await
            }
            _ => self.answer_about_resources(inbound).await,
        }
    }
}

impl Inbound {
    pub(super) fn holds_by_default(&self, permission: &str) -> bool {
        self.host.is_behind_gate || self.caller.holds(permission)
    }
}

impl Service for Server {
    fn answer<'a>(&'a self, inbound: &'a Inbound) -> BoxFuture<'a, Outcome> {
        self.dispatch(inbound).boxed()
    }
}

struct InProcess(Server, Arc<Host>);

impl Transport for InProcess {
    fn send(&self, outgoing: Outgoing) -> Messages {
        // Dropping a request's stream has cancelled it already.
        let Message::Request(request) = outgoing.message else { return stream::empty().boxed() };
        let (inbound, notes) = Inbound::new(
            request,
            outgoing.caller.unwrap_or_else(Caller::owner),
            Arc::clone(&self.1),
        );
        let server = self.0.clone();
        replies(inbound.id.clone(), notes, async move { server.dispatch(&inbound).await }.boxed())
            .map(Ok)
            .boxed()
    }
}

/// For a transport of your own to pass messages on to. The caller is the owner.
impl Transport for Server {
    fn send(&self, outgoing: Outgoing) -> Messages {
        InProcess(
            self.clone(),
            Arc::new(Host { runtime: None, limits: Limits::default(), is_behind_gate: true }),
        )
        .send(outgoing)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(lock(&self.0.offers).tools.iter().map(|tool| tool.name())).finish()
    }
}
