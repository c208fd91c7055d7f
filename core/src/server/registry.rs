//! What a server offers, and which part of it each method goes to.

use std::fmt;
use std::sync::{Arc, Mutex};

use futures::future::{BoxFuture, FutureExt};
use serde_json::value::RawValue;

use super::inbound::{Inbound, Outcome, Service};
use super::own_resources::OwnSkills;
use super::own_tools::OwnTool;
use super::subscription::Filter;
use super::{ServedPrompt, ServedResource, Tool, results};
use crate::base::json::{self, Object};
use crate::base::sync::lock;
use crate::model::{Change, Changes, Topic};
use crate::ports::SkillSource;
use crate::wire::{RpcError, method};

/// Tools, resources, prompts and skills. Clones share them, so one that is added while the server
/// runs is announced to its callers.
///
/// Add it to a toolkit with [`ServerSpec::in_process`](crate::ServerSpec::in_process), or serve it
/// with an [`Endpoint`](super::Endpoint).
///
/// ```
/// use pegboard_core::server::{ServedResource, Server};
///
/// let notes = ServedResource::new("notes://today", "today", "Today's notes", async |_, _| {
///     Ok("Buy milk.")
/// });
/// let server = Server::new().named("notes", "1.0").resource(notes);
///
/// // Later, from any clone:
/// server.resource_changed("notes://today");
/// ```
#[derive(Clone, Default)]
pub struct Server(pub(super) Arc<Shared>);

#[derive(Default)]
pub(super) struct Shared {
    pub(super) registry: Mutex<Offerings>,
    changes: Changes,
}

#[derive(Default)]
pub(super) struct Offerings {
    info: Option<Info>,
    pub(super) tools: Vec<Arc<OwnTool>>,
    pub(super) resources: Vec<Arc<ServedResource>>,
    prompts: Vec<Arc<ServedPrompt>>,
    pub(super) skills: Option<Arc<OwnSkills>>,
    /// Whether it has ever had a tool that runs as a task.
    has_tasks: bool,
}

/// What a server calls itself.
struct Info {
    name: String,
    version: String,
}

/// Adds `item`, or replaces the one with the same identity where it stands.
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
        lock(&self.0.registry).info = Some(Info { name: name.into(), version: version.into() });
        self
    }

    /// Adds a tool. It replaces an earlier one of the same name. A tool whose name is empty is left
    /// out, with a warning in the log.
    pub fn tool(self, tool: impl Tool) -> Self {
        match OwnTool::new(tool) {
            Ok(tool) => self.change(Topic::Tools, |registry| {
                registry.has_tasks |= tool.has_tasks();
                put(&mut registry.tools, tool, OwnTool::name);
            }),
            Err(reason) => tracing::warn!("a tool {reason}, and is left out"),
        }
        self
    }

    /// Takes a tool away. Calls of it that have begun go on.
    pub fn remove_tool(&self, name: &str) {
        self.change(Topic::Tools, |registry| registry.tools.retain(|tool| tool.name() != name));
    }

    /// Adds a resource or a template. It replaces an earlier one of the same URI.
    pub fn resource(self, resource: ServedResource) -> Self {
        self.change(Topic::Resources, |registry| {
            put(&mut registry.resources, resource, |resource| &resource.uri)
        });
        self
    }

    /// Adds a prompt. It replaces an earlier one of the same name.
    pub fn prompt(self, prompt: ServedPrompt) -> Self {
        self.change(Topic::Prompts, |registry| {
            put(&mut registry.prompts, prompt, |prompt| &prompt.name)
        });
        self
    }

    /// Serves the skills in `source`, under the permission `skills`. It is read again for each listing.
    pub fn skills(self, source: impl SkillSource) -> Self {
        self.change(Topic::Resources, |registry| {
            registry.skills = Some(Arc::new(OwnSkills::new(source)))
        });
        self
    }

    /// Tells those who have subscribed to `uri` that it has changed.
    pub fn resource_changed(&self, uri: &str) {
        self.0.changes.publish(&Change::Resource(uri.to_owned()));
    }

    fn change(&self, topic: Topic, edit: impl FnOnce(&mut Offerings)) {
        edit(&mut lock(&self.0.registry));
        self.0.changes.publish(&Change::List(topic));
    }

    fn discover(&self, inbound: &Inbound) -> Box<RawValue> {
        let registry = lock(&self.0.registry);
        let mut capabilities = results::capabilities(registry.skills.is_some());
        // Only an endpoint keeps tasks.
        if registry.has_tasks && !inbound.host.is_behind_gate {
            results::declare_tasks(&mut capabilities);
        }
        let (name, version) = match &registry.info {
            Some(info) => (info.name.as_str(), info.version.as_str()),
            None => ("pegboard", env!("CARGO_PKG_VERSION")),
        };
        results::discovery(name, version, &capabilities, None, Object::default())
    }

    /// The prompts that the caller may use.
    fn prompts(&self, inbound: &Inbound) -> Vec<Arc<ServedPrompt>> {
        if inbound.holds_by_default("prompts") {
            lock(&self.0.registry).prompts.clone()
        } else {
            Vec::new()
        }
    }

    fn list_prompts(&self, inbound: &Inbound) -> Box<RawValue> {
        let definitions: Vec<_> =
            self.prompts(inbound).iter().map(|prompt| prompt.definition()).collect();
        results::listing("prompts", &definitions)
    }

    fn find_prompt(&self, inbound: &Inbound, name: &str) -> Option<Arc<ServedPrompt>> {
        self.prompts(inbound).into_iter().find(|prompt| prompt.name == name)
    }

    async fn get_prompt(&self, inbound: &Inbound) -> Outcome {
        let name = inbound.required("name")?;
        let Some(prompt) = self.find_prompt(inbound, &name) else {
            return Err(RpcError::invalid_params(format!("Unknown prompt: {name}")));
        };
        prompt.answer(inbound).await
    }

    /// Suggests values for an argument of a prompt, or a variable of a template.
    fn complete(&self, inbound: &Inbound) -> Outcome {
        let params = inbound.params();
        let target = params.object("ref").unwrap_or_default();
        let prompt = target.text("name").and_then(|name| self.find_prompt(inbound, &name));
        let resource = target.text("uri").and_then(|uri| {
            self.resources(inbound).into_iter().find(|resource| resource.uri == uri)
        });
        let completer = match (&prompt, &resource) {
            (Some(prompt), _) => &prompt.complete,
            (None, Some(resource)) => &resource.complete,
            (None, None) => return Err(RpcError::invalid_params("`ref` is no prompt or template")),
        };
        let Some(complete) = completer else { return Ok(results::completion(&[])) };

        let argument = params.object("argument").unwrap_or_default();
        let name = argument.text("name").unwrap_or_default();
        let typed = argument.text("value").unwrap_or_default();
        Ok(results::completion(&complete(&name, &typed)))
    }

    async fn listen(&self, inbound: &Inbound) -> Outcome {
        let mut filter = Filter::of(inbound)?;
        if !inbound.holds_by_default("resources") {
            filter.uris.clear();
        }
        filter.serve(inbound, self.0.changes.listen()).await
    }

    pub(super) async fn dispatch(&self, inbound: &Inbound) -> Outcome {
        match &*inbound.method {
            method::CALL_TOOL => self.call_tool(inbound).await,
            method::LIST_TOOLS => Ok(self.list_tools(inbound)),
            method::DISCOVER => Ok(self.discover(inbound)),
            method::LIST_PROMPTS => Ok(self.list_prompts(inbound)),
            method::GET_PROMPT => self.get_prompt(inbound).await,
            method::COMPLETE => self.complete(inbound),
            method::LISTEN => self.listen(inbound).await,
            _ => self.answer_about_resources(inbound).await,
        }
    }
}

impl Service for Server {
    fn answer<'a>(&'a self, inbound: &'a Inbound) -> BoxFuture<'a, Outcome> {
        self.dispatch(inbound).boxed()
    }

    fn has_tasks(&self) -> bool {
        lock(&self.0.registry).has_tasks
    }

    fn may_read_task(&self, inbound: &Inbound, subject: &RawValue) -> bool {
        json::text(subject).is_some_and(|tool| self.may_read_task_of(inbound, &tool))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(lock(&self.0.registry).tools.iter().map(|tool| tool.name())).finish()
    }
}
