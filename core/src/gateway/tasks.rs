//! A server's task, passed on to a host that knows tasks.
//!
//! The host gets a task of the endpoint's, and never the server's id. In the background the call goes
//! on as it would for a host that waits: through the same gate, to the same mending.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::errors::own_error;
use super::questions::State;
use super::relay::Route;
use super::request::Request;
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::calls::{Goal, Job};
use crate::client::{Round, TaskHandle};
use crate::model::{
    Error, Failure, FailureKind, Listed, Origin, Phase, TaskSupport, ToolDefinition,
};
use crate::roster::{Instance, Upstream};
use crate::server::{Continuation, TaskOffer, Work, missing_extension};
use crate::wire::task::{EXTENSION, LEGACY_CAPABILITY};

/// The server's task that a call has become. Its members' names are part of the stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct Followed {
    /// The tool's full name.
    tool: String,
    /// That of the server's entry.
    fingerprint: String,
    task: TaskHandle,
}

/// What any replica needs to decide who may read a task, and how its result is shown. Its members'
/// names are part of the stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subject {
    server: String,
    /// The members of the tool's definition that matter for that.
    tool: Box<RawValue>,
    /// The host called it by its listed name, and so may have its `outputSchema`.
    is_listed: bool,
    /// The caller asked for one server as it is.
    is_as_sent: bool,
}

impl Subject {
    fn read(subject: &RawValue) -> Option<(Self, ToolDefinition)> {
        let subject: Self = serde_json::from_str(subject.get()).ok()?;
        let origin = Origin { label: subject.server.as_str().into(), description: String::new() };
        let tool = ToolDefinition::read(&Arc::new(origin), &subject.tool).ok()?;
        Some((subject, tool))
    }
}

impl Followed {
    /// Has `job` wait for the task, and never send its call again.
    pub(super) fn restore(&self, job: &mut Job) {
        let mut task = self.task.clone();
        task.is_tied_here = task.needs_connection;
        job.round = Some(Round::of_task(task, Vec::new()));
        job.fingerprint = Some(self.fingerprint.clone());
        // It has run, whatever the policy has come to ask for.
        job.is_approved = true;
        if let Goal::Tool { name, .. } = &mut job.goal {
            name.clone_from(&self.tool);
        }
    }
}

impl Request<'_> {
    /// Whether this is the background part of a host's task.
    pub(super) fn is_in_task(self) -> bool {
        self.inbound.tasking.offer == TaskOffer::Running
    }

    /// A 2025-11-25 host that asks for a task gets one at once, whatever the server does with the call.
    pub(super) fn task_if_asked(self) -> Option<Box<RawValue>> {
        let continuation = Continuation { state: None, work: Work::NotBegun };
        let is_asked = self.inbound.tasking.offer == TaskOffer::Asked;
        is_asked.then(|| self.inbound.tasking.continue_with(continuation))
    }

    /// Has the host's task follow the one that `server` has just made of `job`.
    pub(super) fn pass_on_task(
        self,
        server: &Instance,
        job: &Job,
        task: &TaskHandle,
    ) -> Box<RawValue> {
        let followed = Followed {
            tool: job.tool_name(),
            fingerprint: server.portable_fingerprint().to_owned(),
            task: task.clone(),
        };
        let state = to_raw(&State::following(server, followed)).get().to_owned();
        let work = if task.needs_connection { Work::Here } else { Work::Elsewhere };
        self.inbound.tasking.continue_with(Continuation { state: Some(state), work })
    }

    /// Records which tool the host's task is for.
    pub(super) fn note_subject(self, tool: &ToolDefinition, route: Route) {
        let definition = Object::parse(tool.raw()).unwrap_or_default();
        let definition = definition
            .retaining(|member| matches!(member, "name" | "annotations" | "outputSchema"));
        self.inbound.tasking.set_subject(to_raw(&Subject {
            server: tool.server().to_owned(),
            tool: to_raw(&definition),
            is_listed: matches!(route, Route::Listed),
            is_as_sent: self.is_for_one_server(),
        }));
    }

    /// Keeps `server` from being stopped as idle while the task waits for its caller's answers.
    pub(super) fn keep_running(self, server: &Instance) {
        if let Some(guards) = &self.inbound.guards {
            lock(guards).push(Box::new(server.client.context.busy()));
        }
    }

    /// Refuses a modern host that takes no task, as the server would, if a modern server lists the
    /// tool as one that nobody is to wait for.
    pub(super) fn check_task_requirement(self, tool: &ToolDefinition) -> Result<(), Error> {
        let is_modern_host = self.inbound.tasking.offer == TaskOffer::IfDeclared;
        if !is_modern_host
            || self.is_for_one_server()
            || tool.task_support() != TaskSupport::Required
        {
            return Ok(());
        }
        // The call may have just listed its server.
        let roster = self.registry().roster();
        let list = roster.servers.labelled(tool.server()).and_then(|server| roster.list_of(server));
        if list.is_some_and(|list| list.declares(EXTENSION)) {
            return Err(own_error(missing_extension()));
        }
        Ok(())
    }

    /// Whether the grants and the policy still let the caller use the task's tool.
    pub(super) fn may_read_task(self, subject: &RawValue) -> bool {
        let Some((subject, tool)) = Subject::read(subject) else { return false };
        self.roster.servers.labelled(&subject.server).is_some_and(|upstream| {
            upstream.permits(&tool) && upstream.grants_tool(self.caller(), &tool)
        })
    }

    /// The steps of a result's way out that depend on the host and on this replica, such as cutting it.
    pub(super) fn present_task_result(
        self,
        subject: &RawValue,
        result: Box<RawValue>,
    ) -> Box<RawValue> {
        let Some((subject, tool)) = Subject::read(subject) else { return result };
        if subject.is_as_sent {
            return result;
        }
        let listed_tool = (subject.is_listed && self.lists_output_schemas()).then_some(&tool);
        let result = Object::parse(&result).unwrap_or_default();
        self.with_notices(self.present(result, listed_tool), listed_tool)
    }

    /// Cancels the server's task that the request's state names.
    pub(super) async fn cancel_followed_task(self) {
        if let Ok(Some(State { server, task: Some(followed), .. })) = State::of(self.inbound)
            && let Some(instance) = self.unchanged_server(&server, &followed.fingerprint)
        {
            self.cancel_on(&instance, &followed.task).await;
        }
    }

    /// Only such a task outlasts an outage. A local server's tasks end with its process.
    pub(super) fn has_remote_task(self, job: &Job) -> bool {
        job.task().is_some() && self.server_of(job).is_some_and(|server| server.client.is_http())
    }

    /// Once its server has the task, no error may say that nothing ran, or to make the call again.
    pub(super) fn error_in_task(self, job: &Job, error: Error) -> Error {
        if job.task().is_none() {
            return error;
        }
        match self.callers_server(&label_of(job)) {
            Some(server) if job.fingerprint.as_deref() != Some(server.portable_fingerprint()) => {
                let why = "its entry has changed, so its task can't be followed";
                let failure = Failure::new(FailureKind::TaskLost, why).after_dispatch();
                server.client.context.blame(Phase::Call, failure).into()
            }
            _ => error.after_sending(),
        }
    }

    /// Cancels the task of a `job` that has failed, if that is still running.
    pub(super) async fn give_up_task(self, job: Job) {
        if let Some(task) = job.task()
            && !task.has_ended
            && let Some(server) = self.server_of(&job)
        {
            self.cancel_on(&server, task).await;
        }
    }

    /// The server on which `job` has begun, unless its entry has changed since.
    fn server_of(self, job: &Job) -> Option<Arc<Instance>> {
        self.unchanged_server(&label_of(job), job.fingerprint.as_deref()?)
    }

    fn unchanged_server(self, label: &str, fingerprint: &str) -> Option<Arc<Instance>> {
        self.callers_server(label).filter(|server| server.portable_fingerprint() == fingerprint)
    }

    fn callers_server(self, label: &str) -> Option<Arc<Instance>> {
        self.roster.servers.labelled(label)?.instance_for(self.caller()).ok()
    }

    async fn cancel_on(self, server: &Instance, task: &TaskHandle) {
        let relay = self.as_relay();
        if task.needs_connection {
            // This starts no server only to tell it of a task that it never had.
            drop(server.client.task_guard(&task.id, Some(&relay)));
        } else if let Err(failure) = server.client.cancel_task(&task.id, Some(&relay)).await {
            tracing::warn!("can't cancel a task: {failure}");
        }
    }

    /// Tells a 2025-11-25 host that it may ask for a task, if `may_make_task` says that one could come
    /// of it. None is required, since the gateway can wait.
    pub(super) fn with_task_support(
        self,
        definition: Box<RawValue>,
        may_make_task: impl FnOnce() -> bool,
    ) -> Box<RawValue> {
        if !self.inbound.is_2025_11_25() || !may_make_task() {
            return definition;
        }
        let execution = json!({ "taskSupport": TaskSupport::Optional });
        to_raw(&Object::parse(&definition).unwrap_or_default().with("execution", &execution))
    }

    /// A modern server doesn't say which of its tools it makes tasks of.
    pub(super) fn may_be_task(self, upstream: &Upstream, tool: &ToolDefinition) -> bool {
        tool.task_support() != TaskSupport::Forbidden
            || self.roster.list_of(upstream).is_some_and(|list| list.declares(EXTENSION))
    }

    /// Whether a server that the caller can search has tasks.
    pub(super) fn has_server_with_tasks(self) -> bool {
        let view = self.roster.view(self.caller());
        let mut lists = view.searchable.iter().filter_map(|upstream| self.roster.list_of(upstream));
        lists.any(|list| list.declares(EXTENSION) || list.declares(LEGACY_CAPABILITY))
    }
}

fn label_of(job: &Job) -> String {
    job.tool_name().split_once('/').unwrap_or_default().0.to_owned()
}
