//! What the library does when a request stops: it asks the person, or else makes the request pending.

use std::sync::Once;

use serde_json::value::RawValue;

use super::Toolkit;
use super::invocation::OnProgress;
use super::resume::pending;
use crate::base::secrets::Secrets;
use crate::calls::{Driven, Front, Goal, Job, OpenQuestion, Purpose, Stop, drive};
use crate::client::Timeouts;
use crate::model::{
    Answer, Caller, Checked, Error, Failure, FailureKind, Phase, Progress, Question, QuestionKind,
    ToolDefinition,
};
use crate::ports::{Interaction, Watch};
use crate::roster::Instance;
use crate::wire::Notification;

pub(super) struct LibraryFront<'a> {
    caller: &'a Caller,
    watch: Option<Watch>,
    on_progress: Option<&'a OnProgress>,
    /// A call may be admitted several times.
    warning: Once,
}

pub(super) enum Paused {
    Unanswered(Unanswered),
    /// The call was only to be checked, and may be sent to the server of this label.
    Ready {
        server: String,
        timeouts: Timeouts,
    },
}

/// A question that no one is there to answer.
pub(super) struct Unanswered {
    pub(super) open: OpenQuestion,
    /// That of the server's entry.
    fingerprint: String,
}

impl Toolkit {
    /// Runs `job` to its result, or to [`Error::Pending`].
    pub(super) async fn run(
        &self,
        mut job: Job,
        on_progress: Option<&OnProgress>,
    ) -> Result<Box<RawValue>, Error> {
        let engine = &self.0.engine;
        let front = LibraryFront { watch: self.watch_of(&job), ..self.front(on_progress) };
        job.leaves_task_in_outage = matches!(job.goal, Goal::Tool { .. });
        let outcome = match drive(engine, &mut job, &front).await {
            Ok(Driven::Finished(finished)) => Ok(finished.result),
            Ok(Driven::Paused(Paused::Unanswered(open))) => Err(self.make_pending(job, open).await),
            Ok(Driven::Paused(Paused::Ready { .. })) => {
                Err(Error::NotPending { reason: "it was only to be checked." })
            }
            Err(error) if job.leaves_task_after(&error) => {
                Err(Box::pin(self.move_to_background(job, error)).await)
            }
            Err(error) => Err(error),
        };
        if let Some(watch) = &front.watch {
            match &outcome {
                Ok(result) => watch.conclude_with(result),
                Err(error) => watch.conclude(error.kind()),
            }
        }
        outcome
    }

    pub(super) fn front<'a>(&'a self, on_progress: Option<&'a OnProgress>) -> LibraryFront<'a> {
        LibraryFront { caller: &self.0.owner, watch: None, on_progress, warning: Once::new() }
    }

    /// What tells the observer of `job`, if there is one and this is a tool call.
    pub(super) fn watch_of(&self, job: &Job) -> Option<Watch> {
        match (&self.0.watcher, &job.goal) {
            (Some(watcher), Goal::Tool { name, .. }) => {
                Some(watcher.watch(Some(Caller::OWNER), name))
            }
            _ => None,
        }
    }

    /// Gives [`Error::Pending`], or else why `job` can't wait.
    pub(super) async fn make_pending(
        &self,
        job: Job,
        Unanswered { open, fingerprint }: Unanswered,
    ) -> Error {
        let server = open.question.server().to_owned();
        let has_begun = job.round.is_some();
        let was_turned_away = matches!(open.purpose, Purpose::SignIn { .. })
            && !matches!(job.goal, Goal::Login { .. });
        match self.0.engine.waiting.suspend(job, open, fingerprint).await {
            Ok((id, ticket)) => Error::Pending(Box::new(pending(id, &ticket))),
            Err(error) if has_begun => error.after_sending(),
            Err(error) if was_turned_away => {
                let failure = Failure::new(FailureKind::Auth, error.to_string()).explained();
                failure.attributed(&server, Phase::SignIn, &Secrets::default()).into()
            }
            Err(error) => error,
        }
    }
}

impl Front for LibraryFront<'_> {
    type Pause = Paused;

    fn caller(&self) -> &Caller {
        self.caller
    }

    fn watch(&self) -> Option<&Watch> {
        self.watch.as_ref()
    }

    fn inspect(&self, tool: &ToolDefinition) -> Result<(), Error> {
        self.warning.call_once(|| tool.warn_if_unreviewed());
        Ok(())
    }

    fn notify(&self, notification: &Notification) {
        if let Some(report) = self.on_progress
            && let Some(progress) = Progress::read(notification)
        {
            report(&progress);
        }
    }

    async fn attend(&self, job: &mut Job, stop: Stop<'_>) -> Result<Option<Paused>, Error> {
        match stop {
            // Only a gateway has a host.
            Stop::Roots { .. } => Ok(None),
            Stop::Ready { server } => Ok(Some(Paused::Ready {
                server: server.label().to_string(),
                timeouts: server.client.timeouts(),
            })),
            Stop::Task { .. } => Ok(None),
            Stop::Approval { server, call } => {
                let question =
                    Question::approval(server.label(), &call.tool().full_name(), call.arguments());
                settle(server, job, OpenQuestion { question, purpose: Purpose::Approval }).await
            }
            Stop::Input { server } => {
                while let Some(open) = next_question(server, job)? {
                    if let Some(unanswered) = settle(server, job, open).await? {
                        return Ok(Some(unanswered));
                    }
                }
                Ok(None)
            }
            Stop::SignIn { server, failure } => {
                let _only_one = server.signing_in.lock().await;
                match server.begin_sign_in(job, failure).await? {
                    Some(open) => settle(server, job, open).await,
                    None => Ok(None),
                }
            }
        }
    }
}

/// Asks, and gives the answer to the job. If no one is there, it gives the question back.
async fn settle(
    server: &Instance,
    job: &mut Job,
    open: OpenQuestion,
) -> Result<Option<Paused>, Error> {
    let Some(answer) = ask(server, &open.question).await? else {
        return Ok(Some(Paused::Unanswered(Unanswered {
            open,
            fingerprint: server.fingerprint().to_owned(),
        })));
    };
    apply(server, job, open, answer).await?;
    Ok(None)
}

/// `None` if no one is there to ask.
pub(super) async fn ask(server: &Instance, question: &Question) -> Result<Option<Checked>, Error> {
    let Some(person) = server.client.context.ports.answering(question.kind()) else {
        return Ok(None);
    };
    ask_person(person, question).await.map(Some)
}

/// An answer that doesn't fit the question counts as none.
pub(super) async fn ask_person(
    person: &dyn Interaction,
    question: &Question,
) -> Result<Checked, Error> {
    match question.checked(person.ask(question).await) {
        Ok(answer) => Ok(answer),
        Err(error) => {
            tracing::warn!("{error}");
            question.checked(Answer::cancel().because(error.to_string()))
        }
    }
}

/// Gives `job` the answer to `open`.
pub(super) async fn apply(
    server: &Instance,
    job: &mut Job,
    open: OpenQuestion,
    answer: Checked,
) -> Result<(), Error> {
    let label = server.label();
    match open.purpose {
        Purpose::Approval => job.answer_approval(label, &answer),
        Purpose::SignIn { state, .. } => match answer.url() {
            Some(url) if answer.is_yes() => server.finish_sign_in(&state, &url).await,
            _ => Err(answer.declined(label, format!("the sign-in to {label}"))),
        },
        // A gateway would answer a no to its approval with a tool's error.
        Purpose::Input { .. }
            if open.question.kind() == QuestionKind::Approval && !answer.is_yes() =>
        {
            job.answer_approval(label, &answer)
        }
        // The protocol has no way to say no to a request for a completion or for roots.
        Purpose::Input { .. } if answer.is_no() && !open.question.kind().is_for_a_person() => {
            let refusal = job.round.get_or_insert_default().refuse(open.question.params());
            refusal.map_err(|_| answer.declined(label, format!("the request from {label}")))
        }
        Purpose::Input { key } => job.answer_question(label, key, answer),
    }
}

/// The round's next question for a person or the program. Any other is dealt with on the way.
pub(super) fn next_question(
    server: &Instance,
    job: &mut Job,
) -> Result<Option<OpenQuestion>, Error> {
    let context = &server.client.context;
    let Some(round) = &mut job.round else { return Ok(None) };
    while let Some((key, request)) = round.first_unanswered().cloned() {
        let can_be_asked = |question: &Question| {
            question.kind().is_for_a_person() || context.ports.answering(question.kind()).is_some()
        };
        let approval = if context.is_behind_gateway {
            Question::read_approval(&context.label, &request)
        } else {
            None
        };
        let Some(question) =
            approval.or_else(|| Question::read(&context.label, &request)).filter(can_be_asked)
        else {
            round.refuse(&request).map_err(|failure| context.blame(Phase::Call, failure))?;
            continue;
        };
        // The gateway asks what our own policy has asked already.
        if question.kind() == QuestionKind::Approval && job.is_approved {
            round.answers.insert(key, Checked::bare("accept").result);
            continue;
        }
        return Ok(Some(OpenQuestion { question, purpose: Purpose::Input { key } }));
    }
    Ok(None)
}
