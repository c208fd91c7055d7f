//! Passing a request to its server, and its notifications and result back.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::errors::own_error;
use super::heartbeat::Heartbeat;
use super::own_tools::CALL_READ_TOOL;
use super::questions::{self, HostsAnswer, State};
use super::request::Request;
use super::single_use::SingleUse;
use super::{apps, mend, uris};
use crate::base::json::{Object, to_raw};
use crate::base::surrogates;
use crate::calls::{Driven, Finished, Front, Goal, Job, Stop, drive};
use crate::client::Relay;
use crate::model::{Caller, Error, Failure, ToolDefinition};
use crate::ports::Watch;
use crate::roster::{CALL_TOOL, Instance, Upstream};
use crate::server::results;
use crate::wire::{Notification, RpcError, meta, method};

/// How a request came to be for its server.
#[derive(Clone, Copy)]
pub(super) enum Route {
    /// It calls a tool by its listed name, so the protocol's own rules for a call apply.
    Listed,
    /// It comes through `call_tool`.
    CallTool,
    /// It comes through `call_read_tool`.
    CallReadTool,
    /// It is no tool call.
    Other,
}

/// The gateway as the front of one request.
struct Relaying<'a> {
    request: Request<'a>,
    route: Route,
    relay: Relay,
    state: Option<State>,
    hosts_answer: HostsAnswer,
    single_use: SingleUse<'a>,
    heartbeat: Heartbeat<'a>,
    /// A task that the server makes is passed on, and not waited for.
    passes_tasks_on: bool,
    follows_remote_task: bool,
}

impl<'a> Request<'a> {
    /// Takes `goal` to its result, or to the questions that the caller has to answer first.
    pub(super) async fn relay(self, goal: Goal, route: Route) -> Result<Box<RawValue>, Error> {
        if let Some(task) = self.task_if_asked() {
            return Ok(task);
        }
        let mut job = Job::new(goal);
        let passes_tasks_on = self.is_in_task() || self.inbound.takes_a_task();
        job.prefers_task = passes_tasks_on;
        // Another replica may go on with it, so it is cancelled only on purpose.
        job.leaves_task_running = self.is_in_task();
        let state = State::of(self.inbound)?;
        let (hosts_answer, round) = match &state {
            Some(state) => Box::pin(self.take_up(&mut job, state)).await?,
            None => (HostsAnswer::NotAsked, None),
        };
        let follows_remote_task = self.is_in_task() && self.has_remote_task(&job);
        let is_refusal = hosts_answer == HostsAnswer::NotApproved;
        let single_use = SingleUse::new(&self.gateway.engine.waiting, round, is_refusal);
        let relay = self.as_relay();
        let heartbeat = Heartbeat::new(self.inbound, self.registry().runtime());
        let front = Relaying {
            request: self,
            route,
            relay,
            state,
            hosts_answer,
            single_use,
            heartbeat,
            passes_tasks_on,
            follows_remote_task,
        };
        let outcome = front.heartbeat.during(drive(&self.gateway.engine, &mut job, &front)).await;
        front.single_use.settle(outcome.as_ref().err()).await;
        match outcome {
            Ok(Driven::Finished(finished)) => {
                drop(job);
                self.inbound.forget_arguments();
                self.note_use(&finished.server);
                Ok(self.for_caller(&finished, route))
            }
            Ok(Driven::Paused(questions)) => Ok(questions),
            Err(mut error) => {
                if self.is_in_task() {
                    error = self.error_in_task(&job, error);
                    Box::pin(self.give_up_task(job)).await;
                }
                self.note_failed_use(&error);
                Err(error)
            }
        }
    }

    pub(super) fn as_relay(self) -> Relay {
        Relay {
            caller: self.caller().clone(),
            capabilities: without_tasks(&self.inbound.capabilities),
            log_level: self.inbound.notes.log_level,
            arrival: Arc::clone(&self.inbound.arrival),
        }
    }

    /// Passes on a request that is no tool call, with the parameter `key` in the server's own terms.
    pub(super) async fn relay_to(
        self,
        upstream: &Upstream,
        key: &str,
        value: &str,
    ) -> Result<Box<RawValue>, Error> {
        let goal = Goal::Request {
            server: upstream.label.to_string(),
            method: self.inbound.method.clone(),
            params: to_raw(&forwarded(self.inbound.params()).with(key, value)),
        };
        self.relay(goal, Route::Other).await
    }

    /// Every server's result leaves through here.
    fn for_caller(self, finished: &Finished, route: Route) -> Box<RawValue> {
        let Finished { server, tool, result } = finished;
        let mut result = meta::without_our_keys(Object::parse(result).unwrap_or_default());
        // The tool whose `outputSchema` the host has, and may hold the result to.
        let listed_tool = match route {
            Route::Listed if self.lists_output_schemas() => tool.as_ref(),
            _ => None,
        };
        if !self.is_for_one_server() {
            result = mend::result(&self.inbound.method, result, listed_tool);
        }
        if let Some(upstream) = self.roster.servers.labelled(server.label())
            && let Some(label) = self.prefix(upstream)
        {
            result = apps::with_page_under(uris::in_result(result, label), label);
        }
        // A task's result is presented when it is collected.
        if tool.is_some() && !self.is_for_one_server() && !self.is_in_task() {
            return self.with_notices(self.present(result, listed_tool), listed_tool);
        }
        if self.inbound.method == method::READ_RESOURCE {
            let ttl = result.read("ttlMs").unwrap_or(0);
            return results::cacheable(result, ttl);
        }
        results::complete(result)
    }
}

impl Front for Relaying<'_> {
    /// The `input_required` result.
    type Pause = Box<RawValue>;

    fn caller(&self) -> &Caller {
        self.request.caller()
    }

    fn watch(&self) -> Option<&Watch> {
        self.request.inbound.watch.as_ref()
    }

    fn relay(&self) -> Option<&Relay> {
        Some(&self.relay)
    }

    fn is_continuing(&self) -> bool {
        self.state.as_ref().is_some_and(|state| !state.asked_for_roots)
    }

    fn demands_approval(&self, tool: &ToolDefinition) -> bool {
        // A host forces a prompt for such a tool, but can't see which one our own tools call.
        let hides_tool = matches!(self.route, Route::CallTool | Route::CallReadTool);
        // An answer that was asked for counts, even if the policy has changed since.
        self.hosts_answer != HostsAnswer::NotAsked
            || (hides_tool && tool.requires_user_interaction())
    }

    fn inspect(&self, tool: &ToolDefinition) -> Result<(), Error> {
        // The name may have come to mean another server's tool since the last round.
        if self.state.as_ref().is_some_and(|state| state.server != tool.server()) {
            return Err(questions::stale_state());
        }
        if self.passes_tasks_on {
            self.request.note_subject(tool, self.route);
        } else if matches!(self.route, Route::Listed) && self.state.is_none() {
            self.request.check_task_requirement(tool)?;
        }
        match self.route {
            Route::Listed => self
                .request
                .inbound
                .check_call(tool, &self.request.inbound.arguments())
                .map_err(own_error),
            Route::CallTool | Route::CallReadTool if !tool.is_for_models() => {
                Err(Error::Denied { server: tool.server().to_owned(), name: tool.full_name() })
            }
            Route::CallReadTool if !tool.is_pinned_as_read_only() => {
                let why = if tool.is_read_only() {
                    "is new or changed, and not yet reviewed"
                } else {
                    "is not marked read-only"
                };
                Err(Error::Arguments {
                    server: Some(tool.server().to_owned()),
                    name: CALL_READ_TOOL.to_owned(),
                    reasons: vec![format!("{} {why}, so it takes {CALL_TOOL}", tool.full_name())],
                })
            }
            Route::CallTool | Route::CallReadTool | Route::Other => Ok(()),
        }
    }

    /// The host's own task ends this, when it expires or is cancelled.
    fn waits_out(&self, _outage: &Failure) -> bool {
        self.follows_remote_task
    }

    async fn commit(&self, server: &Instance) -> Result<(), Error> {
        if self.single_use.has_round_to_spend() {
            Box::pin(self.single_use.spend_round_on(server)).await?;
        }
        Ok(())
    }

    fn notify(&self, notification: &Notification) {
        let params = notification.fields().changing_each(surrogates::replace_lone);
        match &*notification.method {
            method::PROGRESS => self.heartbeat.pass_on(params),
            method::LOG => self.request.inbound.notes.log(&params),
            _ => {}
        }
    }

    async fn attend(&self, job: &mut Job, stop: Stop<'_>) -> Result<Option<Box<RawValue>>, Error> {
        match stop {
            Stop::Roots { server } if self.state.is_none() => {
                Ok(self.request.ask_for_roots(server))
            }
            Stop::Task { server, task } if self.passes_tasks_on => {
                Ok(Some(self.request.pass_on_task(server, job, task)))
            }
            Stop::Roots { .. } | Stop::Ready { .. } | Stop::Task { .. } => Ok(None),
            Stop::Approval { server, call } => {
                let answer = self.hosts_answer;
                Box::pin(self.request.get_approval(server, call, job, answer, &self.single_use))
                    .await
            }
            Stop::Input { server } => {
                if self.request.is_in_task() {
                    self.request.keep_running(server);
                }
                Box::pin(self.request.pass_on_questions(server, job, &self.single_use)).await
            }
            // The credentials are the owner's, so no sign-in goes to a caller.
            Stop::SignIn { failure: Some(failure), .. } => Err(failure.clone().into()),
            Stop::SignIn { failure: None, .. } => Err(own_error(RpcError::no_such_method())),
        }
    }
}

/// The caller's parameters, less what the client side writes for itself.
pub(super) fn forwarded(params: Object<'_>) -> Object<'_> {
    let is_callers = |key: &str| {
        !key.starts_with(meta::PROTOCOL_PREFIX)
            && !matches!(key, "progressToken" | meta::VIEW | meta::LIST_HINTS)
    };
    let meta = params.object("_meta").unwrap_or_default().retaining(is_callers);
    let meta = meta.members().next().is_some().then(|| to_raw(&meta));
    params
        .retaining(|name| !matches!(name, "_meta" | "requestState" | "task"))
        .with_some("_meta", meta)
}

/// The client says for itself that it knows tasks, and only to a server that has them.
fn without_tasks(capabilities: &RawValue) -> Box<RawValue> {
    if !capabilities.get().contains("tasks") {
        return capabilities.to_owned();
    }
    let extensions = |all: &RawValue| {
        Some(to_raw(&Object::parse(all)?.without("io.modelcontextprotocol/tasks")))
    };
    to_raw(
        &Object::parse(capabilities)
            .unwrap_or_default()
            .without("tasks")
            .changing("extensions", extensions),
    )
}
