//! The one loop that takes a request from its name to its result.

use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;

use super::admit::{Checks, admit};
use super::hand_over::{NO_LONGER_HELD, hand_over};
use super::{Admitted, Engine, Goal, Job};
use crate::base::json::Object;
use crate::client::{Busy, CHALLENGES, Call, Relay, Round, Step, TaskHandle};
use crate::model::{Caller, Error, Failure, Phase, ToolDefinition};
use crate::ports::Watch;
use crate::roster::{Demand, Instance, Need, Roster};
use crate::wire::{Notification, method};

/// The pause before a task is polled again, after an outage that its front waits out.
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

/// The library or the gateway, for one request. They differ in what they do at a [`Stop`].
pub(crate) trait Front: Sync {
    /// What a front gives back when the request has to wait for someone.
    type Pause: Send;

    fn caller(&self) -> &Caller;

    /// Hears which tool the call is for.
    fn watch(&self) -> Option<&Watch>;

    /// Is given each progress and log notification of the request.
    fn notify(&self, notification: &Notification);

    /// Deals with a stop. With `None` the request goes on.
    fn attend(
        &self,
        job: &mut Job,
        stop: Stop<'_>,
    ) -> impl Future<Output = Result<Option<Self::Pause>, Error>> + Send;

    /// The caller for whom a gateway sends the request.
    fn relay(&self) -> Option<&Relay> {
        None
    }

    /// Whether the request carries on from an earlier round, though its job has none.
    fn is_continuing(&self) -> bool {
        false
    }

    /// Whether the call needs an approval even where the policy doesn't ask for one.
    fn demands_approval(&self, _tool: &ToolDefinition) -> bool {
        false
    }

    /// A check of the front's own, made once the tool is known.
    fn inspect(&self, _tool: &ToolDefinition) -> Result<(), Error> {
        Ok(())
    }

    /// Whether to go on polling a task, though its server has been out of reach for too long.
    fn waits_out(&self, _outage: &Failure) -> bool {
        false
    }

    /// The last step before anything is sent, where a front spends what may count only once.
    fn commit(&self, _server: &Instance) -> impl Future<Output = Result<(), Error>> + Send {
        async { Ok(()) }
    }
}

/// What a request can't go on without.
pub(crate) enum Stop<'a> {
    /// The server works in the roots of a gateway's host, which may have to be asked for them.
    Roots { server: &'a Instance },
    /// The call needs a person's yes.
    Approval { server: &'a Instance, call: &'a Admitted },
    /// The job [is only checked](Job::only_check), and could now be sent.
    Ready { server: &'a Instance },
    /// The server has just made the call a task. A front that doesn't pause waits for its result.
    Task { server: &'a Instance, task: &'a TaskHandle },
    /// The server has begun the job's round.
    Input { server: &'a Instance },
    /// The server wants a sign-in, or the job is one and has no such failure to go by.
    SignIn { server: &'a Instance, failure: Option<&'a Failure> },
}

pub(crate) enum Driven<P> {
    Finished(Finished),
    Paused(P),
}

pub(crate) struct Finished {
    pub(crate) server: Arc<Instance>,
    /// `None` unless it was a tool call.
    pub(crate) tool: Option<ToolDefinition>,
    /// As the server sent it.
    pub(crate) result: Box<RawValue>,
}

/// A request whose server is known, and that may be sent there.
struct Prepared {
    server: Arc<Instance>,
    /// `None` unless it is a tool call.
    call: Option<Admitted>,
    _busy: Busy,
}

/// Takes `job` to its result, or to a stop at which `front` pauses it.
pub(crate) async fn drive<F: Front>(
    engine: &Engine,
    job: &mut Job,
    front: &F,
) -> Result<Driven<F::Pause>, Error> {
    let earlier_rounds = job.rounds;
    let has_begun = job.round.is_some();
    let outcome = make_attempts(engine, job, front).await;
    // A task that we give up on is cancelled, as it is when the job is dropped in the middle.
    if let Some(guard) = job.task_guard.take() {
        let is_left_alone = match &outcome {
            Ok(_) => true,
            Err(error) => {
                job.task().is_some_and(|task| task.has_ended) || job.leaves_task_after(error)
            }
        };
        if is_left_alone {
            guard.disarm();
        }
    }
    let has_advanced = job.rounds > earlier_rounds || (!has_begun && job.task().is_some());
    match outcome {
        // An earlier round has reached the server, whatever became of this one.
        Err(Error::Server(failure)) if has_begun || has_advanced => {
            Err(failure.after_dispatch().into())
        }
        Err(error) if has_advanced => Err(error.after_sending()),
        outcome => outcome,
    }
}

async fn make_attempts<F: Front>(
    engine: &Engine,
    job: &mut Job,
    front: &F,
) -> Result<Driven<F::Pause>, Error> {
    loop {
        let roster = engine.registry.roster();
        let failure = match attempt(engine, &roster, job, front).await {
            Ok(Some(driven)) => return Ok(driven),
            Ok(None) => continue,
            Err(Error::Server(failure)) if job.may_sign_in_for(&failure) => failure,
            Err(Error::Server(failure))
                if job.task().is_some() && failure.is_outage() && front.waits_out(&failure) =>
            {
                engine.registry.runtime().sleep(OUTAGE_PAUSE).await;
                continue;
            }
            // A new config replaced the server before it had started, so nothing was sent.
            Err(Error::Server(failure))
                if failure.phase() == Phase::Start
                    && job.round.is_none()
                    && !engine.registry.roster().has_same_config_as(&roster) =>
            {
                job.is_approved = false;
                continue;
            }
            Err(error) => return Err(error),
        };
        let server = roster.servers.named(failure.server())?.instance_for(front.caller())?;
        let stop = Stop::SignIn { server: &server, failure: Some(&failure) };
        if let Some(pause) = front.attend(job, stop).await? {
            return Ok(Driven::Paused(pause));
        }
    }
}

/// A call's steps, in order. `None` if they have to begin again.
async fn attempt<F: Front>(
    engine: &Engine,
    roster: &Arc<Roster>,
    job: &mut Job,
    front: &F,
) -> Result<Option<Driven<F::Pause>>, Error> {
    // 1. Find the server, and admit the call.
    let Prepared { server, call, _busy } = prepare(engine, roster, job, front).await?;
    job.check_entry(&server)?;
    if matches!(job.goal, Goal::Login { .. }) {
        return Box::pin(super::sign_in::log_in(server, job, front)).await;
    }

    if server.client.wants_roots()
        && let Some(pause) = front.attend(job, Stop::Roots { server: &server }).await?
    {
        return Ok(Some(Driven::Paused(pause)));
    }

    // 2. Get a person's approval, if the call needs one.
    if let Some(call) = &call
        && (call.needs_approval()
            || front.demands_approval(call.tool())
            || job.session_wants_approval)
        && !job.is_approved
    {
        if let Some(pause) = front.attend(job, Stop::Approval { server: &server, call }).await? {
            return Ok(Some(Driven::Paused(pause)));
        }
        // They may have taken long, and their yes was to the entry and the policy that they saw.
        if !engine.registry.roster().has_same_config_as(roster) {
            job.is_approved = false;
            return Ok(None);
        }
    }

    if job.is_only_checked {
        return Ok(front.attend(job, Stop::Ready { server: &server }).await?.map(Driven::Paused));
    }

    let mut has_questions =
        job.round.as_ref().is_some_and(|round| round.first_unanswered().is_some());
    loop {
        guard_task(&server, job, front);
        // 3. Get the answers to the server's questions.
        if has_questions
            && let Some(pause) = front.attend(job, Stop::Input { server: &server }).await?
        {
            return Ok(Some(Driven::Paused(pause)));
        }
        // 4. Send the request, or the answers, or poll its task.
        front.commit(&server).await?;
        let Some(step) = send(&server, call.as_ref(), job, front).await? else { return Ok(None) };
        match step {
            Step::Complete(result) => {
                let tool = call.map(|call| call.tool().clone());
                return Ok(Some(Driven::Finished(Finished { server, tool, result })));
            }
            Step::Asks(round) => {
                server.client.allow_round(job.rounds)?;
                job.round = Some(*round);
                job.rounds += 1;
                job.challenges = CHALLENGES;
                has_questions = true;
            }
            Step::Began(task) => {
                job.round = Some(Round::of_task((*task).clone(), Vec::new()));
                guard_task(&server, job, front);
                let stop = Stop::Task { server: &server, task: &task };
                if let Some(pause) = front.attend(job, stop).await? {
                    return Ok(Some(Driven::Paused(pause)));
                }
                has_questions = false;
            }
        }
    }
}

/// Has the job's task, if it has one, cancelled when the job is dropped.
fn guard_task(server: &Instance, job: &mut Job, front: &impl Front) {
    if let Some(task) = job.task()
        && job.task_guard.is_none()
        && !job.leaves_task_running
    {
        job.task_guard = Some(Box::new(server.client.task_guard(&task.id, front.relay())));
    }
}

async fn prepare(
    engine: &Engine,
    roster: &Arc<Roster>,
    job: &mut Job,
    front: &impl Front,
) -> Result<Prepared, Error> {
    // A server that waits for an answer may read nothing else, so it isn't listed meanwhile.
    let is_continuing = job.round.is_some() || front.is_continuing();
    loop {
        let name = match &job.goal {
            Goal::Tool { name, .. } => {
                let need = if is_continuing { Need::Saved } else { Need::Running };
                return prepare_tool_call(engine, roster, &name.clone(), need, job, front).await;
            }
            Goal::Prompt { name, arguments } => {
                job.goal = Box::pin(engine.prompt_request(name, arguments, job.validate)).await?;
                continue;
            }
            Goal::Request { server, .. } | Goal::Login { server } => server,
        };
        let server = roster.servers.named(name)?.instance_for(front.caller())?;
        let is_new_request = !is_continuing && matches!(job.goal, Goal::Request { .. });
        if is_new_request {
            // This waits until the server is idle, so it comes before we make it busy.
            server.stop_if_edited().await;
        }
        let _busy = server.client.context.busy();
        if is_new_request {
            server.start(true).await?;
        }
        return Ok(Prepared { server, call: None, _busy });
    }
}

async fn prepare_tool_call(
    engine: &Engine,
    roster: &Arc<Roster>,
    name: &str,
    need: Need,
    job: &mut Job,
    front: &impl Front,
) -> Result<Prepared, Error> {
    let caller = front.caller();
    let demand = Demand::named(need);
    let target = engine.locate(roster, caller, name, demand).await?;
    let prepared = engine.list_target(caller, &target, demand).await.and_then(|roster| {
        let checks = Checks {
            validate: job.validate,
            may_leave_to_session: !job.validates_here && front.relay().is_none(),
            inspect: &|tool| front.inspect(tool),
        };
        let call = admit(&roster, caller, &target, job.take_arguments(), &checks)?;
        job.note_admitted(&call);
        let server = Arc::clone(call.instance());
        Ok(Prepared { _busy: server.client.context.busy(), server, call: Some(call) })
    });
    if let Some(watch) = front.watch()
        && !matches!(prepared, Err(Error::Unknown { .. }))
    {
        let is_listed = prepared.is_ok() || engine.is_listed(caller, &target);
        watch.identify(&target.upstream.label, &target.own_name, is_listed);
    }
    prepared
}

/// `None` if it was meant for a session, and nothing was sent. See [`hand_over`].
async fn send(
    server: &Instance,
    call: Option<&Admitted>,
    job: &mut Job,
    front: &impl Front,
) -> Result<Option<Step>, Error> {
    let on_notice = |notification: &Notification| front.notify(notification);
    if job.task().is_some() {
        return Box::pin(follow_task(server, job, front)).await.map(Some);
    }
    let session = server.client.session().await?;
    server.client.note_use();
    let is_left_to_session = call.is_some_and(|call| call.is_left_to_session);
    if let Some(session) = session {
        return Box::pin(hand_over(
            server,
            &session,
            job,
            is_left_to_session,
            front.relay(),
            &on_notice,
        ))
        .await;
    }
    if is_left_to_session {
        job.validates_here = true;
        return Ok(None);
    }
    if job.is_parked() && !job.is_parked_here() {
        return Err(NO_LONGER_HELD);
    }
    let (method, params) = match (&job.goal, call) {
        (Goal::Tool { others, .. }, Some(call)) => {
            let others = others.as_deref().and_then(Object::parse).unwrap_or_default();
            let params =
                others.with("name", call.tool().name()).with_raw("arguments", call.arguments());
            (method::CALL_TOOL, params)
        }
        (Goal::Request { method, params, .. }, _) if method != method::CALL_TOOL => {
            (method.as_str(), Object::parse(params).unwrap_or_default())
        }
        // Only a stored job that someone has edited can come here.
        _ => return Err(Error::NotPending { reason: "its record is damaged." }),
    };
    let mut request = Call {
        tool: call.map(|call| call.tool().clone()),
        timeout: job.timeout,
        timeouts: job.timeouts,
        on_notice: Some(&on_notice),
        relay: front.relay(),
        spent: job.spent,
        challenges: job.challenges,
        prefers_task: job.prefers_task,
        denies_changed: call.is_some_and(|call| call.denies_changed),
        ..Call::new(method, job.complete_params(params))
    };
    let step = server.client.send(&mut request, job.round.as_mut()).await;
    job.spent = request.spent;
    job.challenges = request.challenges;
    Ok(Some(step?))
}

/// The polls are ours to make, even where a session runs the server.
async fn follow_task(server: &Instance, job: &mut Job, front: &impl Front) -> Result<Step, Error> {
    let on_notice = |notification: &Notification| front.notify(notification);
    let mut request = Call {
        timeout: job.timeout,
        timeouts: job.timeouts,
        on_notice: Some(&on_notice),
        relay: front.relay(),
        ..Call::new(method::CALL_TOOL, Object::default())
    };
    Ok(server.client.send(&mut request, job.round.as_mut()).await?)
}
