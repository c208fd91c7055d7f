//! A request from start to finish, with every stop that it makes for a person.
//!
//! A [`Job`] is plain data. So at any stop it can either be given an answer at once, or be stored
//! and go on in another process, and both take the same path.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::catalogue::Need;
use super::invocation::{OnProgress, Options};
use super::{Access, Invocation, Toolkit};
use crate::base::json::{Object, to_raw};
use crate::client::{CHALLENGES, Call, Client, Round, Step};
use crate::model::{
    Answer, Arguments, Caller, Checked, Error, Failure, Phase, Progress, Question, QuestionKind,
};
use crate::ports::Watch;
use crate::schema::StoredArguments;
use crate::wire::{Notification, method};

/// What was asked for.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Goal {
    /// Once the tool is found, this holds its full name and the arguments as they will be sent.
    Tool {
        name: String,
        #[serde(with = "StoredArguments")]
        arguments: Arguments,
    },
    /// Once the prompt is found, this becomes a `Request`.
    Prompt {
        name: String,
        arguments: Vec<(String, String)>,
    },
    Request {
        server: String,
        method: String,
        params: Box<RawValue>,
    },
    Login {
        server: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Job {
    pub(super) goal: Goal,
    validate: bool,
    meta: serde_json::Map<String, Value>,
    pub(super) timeout: Option<Duration>,
    is_approved: bool,
    pub(super) sign_ins: u8,
    /// How many more challenges the request may be sent again for.
    pub(super) challenges: u8,
    rounds: usize,
    pub(super) round: Option<Round>,
    spent: Duration,
}

/// A question, and what its answer is for.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stop {
    pub(super) question: Question,
    pub(super) purpose: Purpose,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Purpose {
    Approval,
    Input {
        key: String,
    },
    /// `account` is a digest of the one before it, to notice a sign-in made elsewhere.
    SignIn {
        state: String,
        account: String,
    },
}

pub(super) enum Outcome {
    Done(Box<RawValue>),
    Stopped(Stop),
    /// Something has changed, and the job is to be advanced again.
    Moved,
}

impl Toolkit {
    pub(super) fn invoke<T: 'static>(
        &self,
        goal: Goal,
        read: fn(Box<RawValue>) -> T,
    ) -> Invocation<T> {
        let toolkit = self.clone();
        // A parked round makes a job unfit to share, so it is made only when the request starts.
        Invocation::new(move |Options { validate, meta, timeout, on_progress }| async move {
            let job = Job {
                goal,
                validate,
                meta,
                timeout,
                is_approved: false,
                sign_ins: 0,
                challenges: CHALLENGES,
                rounds: 0,
                round: None,
                spent: Duration::ZERO,
            };
            toolkit.finish(job, on_progress.as_deref()).await.map(read)
        })
    }

    /// Runs `job` to its result, or to a question that no one is there to answer.
    pub(super) async fn finish(
        &self,
        job: Job,
        on_progress: Option<&OnProgress>,
    ) -> Result<Box<RawValue>, Error> {
        let watch = match (&self.0.watcher, &job.goal) {
            (Some(watcher), Goal::Tool { name, .. }) => {
                Some(watcher.watch(Some(Caller::OWNER), name))
            }
            _ => None,
        };
        let outcome = self.run(job, on_progress, watch.as_ref()).await;
        watch.inspect(|watch| {
            outcome.as_ref().map_or_else(
                |error| watch.conclude(error.kind()),
                |result| watch.conclude_with(result),
            )
        });
        outcome
    }

    async fn run(
        &self,
        mut job: Job,
        on_progress: Option<&OnProgress>,
        watch: Option<&Watch>,
    ) -> Result<Box<RawValue>, Error> {
        loop {
            let mut _signing_in = None;
            let outcome = match self.advance(&mut job, on_progress, watch).await {
                Err(Error::Server(failure)) if job.may_sign_in_for(&failure) => {
                    _signing_in = Some(self.server(failure.server())?.signing_in.lock().await);
                    self.meet_challenge(&mut job, &failure).await?
                }
                outcome => outcome?,
            };
            match outcome {
                Outcome::Done(result) => return Ok(result),
                Outcome::Moved => {}
                Outcome::Stopped(stop) => match self.ask(&stop.question).await? {
                    Some(answer) => self.apply(&mut job, stop, answer).await?,
                    None => return Err(self.suspend(job, stop).await?),
                },
            }
        }
    }

    /// `None` if no one is there to ask.
    pub(super) async fn ask(&self, question: &Question) -> Result<Option<Checked>, Error> {
        let context = &self.server(question.server())?.client()?.context;
        let Some(person) = context.ports.answering(question.kind()) else { return Ok(None) };
        let answer = question.checked(person.ask(question).await).or_else(|error| {
            tracing::warn!("{error}");
            question.checked(Answer::cancel().because(error.to_string()))
        });
        answer.map(Some)
    }

    pub(super) async fn apply(
        &self,
        job: &mut Job,
        Stop { question, purpose }: Stop,
        answer: Checked,
    ) -> Result<(), Error> {
        let server = question.server();
        let declined = |what: String| Error::Declined {
            server: server.to_owned(),
            what,
            reason: answer.reason.clone(),
        };
        match (purpose, &mut job.round) {
            (Purpose::Approval, _) if answer.is_yes() => job.is_approved = true,
            (Purpose::Approval, _) => return Err(declined(format!("the call to {server}"))),
            (Purpose::SignIn { state, .. }, _) => match answer.url().filter(|_| answer.is_yes()) {
                Some(url) => self.finish_sign_in(server, &state, &url).await?,
                None => return Err(declined(format!("the sign-in to {server}"))),
            },
            (Purpose::Input { .. }, Some(round)) if round.is_precondition && !answer.is_yes() => {
                return Err(declined(format!("the visit that {server} requires")));
            }
            // The protocol has no way to say no to a request for a completion or for roots.
            (Purpose::Input { .. }, Some(round))
                if answer.is_no() && !question.kind().is_for_a_person() =>
            {
                round
                    .refuse(question.params())
                    .map_err(|_| declined(format!("the request from {server}")))?;
            }
            (Purpose::Input { key }, round) => {
                drop(round.get_or_insert_default().answers.insert(key, answer.result))
            }
        }
        Ok(())
    }

    async fn advance(
        &self,
        job: &mut Job,
        on_progress: Option<&OnProgress>,
        watch: Option<&Watch>,
    ) -> Result<Outcome, Error> {
        let (client, method, params, tool) = match &mut job.goal {
            Goal::Login { server } => return self.advance_login(server.clone(), job).await,
            Goal::Prompt { name, arguments } => {
                job.goal = self.prepare_prompt(name, arguments, job.validate).await?;
                return Ok(Outcome::Moved);
            }
            Goal::Request { server, method, params } => {
                let upstream = self.server(server)?;
                let client = if job.round.is_some() {
                    upstream.client()?
                } else {
                    upstream.running_client().await?
                };
                (client, method.clone(), params.clone(), None)
            }
            Goal::Tool { name, arguments } => {
                // A server that waits for an answer may read nothing else, so it isn't listed meanwhile.
                let need = if job.round.is_some() { Need::AtHand } else { Need::Running };
                let (upstream, tool) = self.resolve(name, need).await?;
                watch.inspect(|watch| watch.identify(tool.server(), tool.name()));
                let built = upstream.build_arguments(&tool, arguments.clone(), job.validate)?;
                let params = to_raw(
                    &Object::default().with("name", tool.name()).with_raw("arguments", &built),
                );
                let must_ask = upstream.access(tool.name(), tool.is_read_only()) == Access::Ask
                    && !job.is_approved;
                let question =
                    must_ask.then(|| Question::approval(tool.server(), &tool.full_name(), &built));
                (*name, *arguments, job.validate) = (tool.full_name(), built.into(), false);
                if let Some(question) = question {
                    return Ok(Outcome::Stopped(Stop { question, purpose: Purpose::Approval }));
                }
                (upstream.client()?, method::CALL_TOOL.to_owned(), params, Some(tool))
            }
        };
        let blame = |failure| client.context.blame(Phase::Call, failure);
        if let Some(stop) = job.next_question(client).map_err(blame)? {
            return Ok(Outcome::Stopped(stop));
        }
        let meta = Some(&job.meta).filter(|meta| !meta.is_empty());
        let params = Object::parse(&params).unwrap_or_default().with_some("_meta", meta);
        let (timeout, spent, challenges) = (job.timeout, job.spent, job.challenges);
        let report = |notice: &Notification| {
            on_progress
                .zip(Progress::read(notice))
                .into_iter()
                .for_each(|(report, progress)| report(&progress))
        };
        let mut call = Call {
            tool,
            timeout,
            on_notice: Some(&report),
            spent,
            challenges,
            ..Call::new(&method, params)
        };
        let step = client.send(&mut call, job.round.as_mut()).await;
        (job.spent, job.challenges) = (call.spent, call.challenges);
        match step? {
            Step::Complete(result) => Ok(Outcome::Done(result)),
            Step::Asks(round) => {
                client.allow_round(job.rounds)?;
                (job.round, job.rounds, job.challenges) = (Some(round), job.rounds + 1, CHALLENGES);
                Ok(Outcome::Moved)
            }
        }
    }
}

impl Job {
    fn next_question(&mut self, client: &Client) -> Result<Option<Stop>, Failure> {
        let Some(round) = &mut self.round else { return Ok(None) };
        let Some((key, request)) = round.first_unanswered().cloned() else { return Ok(None) };
        let is_offered = |kind: QuestionKind| {
            kind.is_for_a_person() || client.context.ports.answering(kind).is_some()
        };
        match Question::read(&client.context.label, &request)
            .filter(|question| is_offered(question.kind()))
        {
            // The gateway asks what our own policy has asked already.
            Some(question)
                if question.kind() == QuestionKind::Approval
                    && self.is_approved
                    && client.context.is_behind_gateway =>
            {
                round.answers.insert(key, Checked::bare("accept").result);
                Ok(None)
            }
            Some(question) => Ok(Some(Stop { question, purpose: Purpose::Input { key } })),
            None => round.refuse(&request).map(|()| None),
        }
    }
}
