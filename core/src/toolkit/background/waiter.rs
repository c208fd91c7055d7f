//! Waiting for a background call, and answering its questions.

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use serde_json::value::RawValue;

use super::holder::SIGN_OF_LIFE;
use super::time_of;
use crate::base::secrets::Secrets;
use crate::base::text::millis;
use crate::calls::{Asking, Driven, Job, OpenQuestion, Purpose, Record, drive};
use crate::model::{Answer, Checked, Error, Failure, FailureKind, Pending, Phase, Progress};
use crate::toolkit::Toolkit;
use crate::toolkit::front::{Paused, ask_person};
use crate::toolkit::invocation::Options;

/// How often a waiter looks at the record.
pub(super) const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// A holder that shows no sign of life for this long has gone. It is timed by the waiter's own
/// clock, so that a machine that wakes from sleep loses nothing.
const SILENCE: Duration = SIGN_OF_LIFE.saturating_mul(4);

const NO_QUESTION: Error =
    Error::NotPending { reason: "its call has no question open. Wait for it instead." };

impl Toolkit {
    /// Waits until the call has an outcome, or a question that no one is there to answer.
    pub(in crate::toolkit) async fn collect(
        &self,
        id: &str,
        options: &Options,
    ) -> Result<Box<RawValue>, Error> {
        let runtime = self.registry().runtime();
        let (mut last_sign, mut heard_at) = (None, runtime.now());
        let (mut last_status, mut reports) = (None, 0.0);
        loop {
            let mut record = self.records().read(id).await?;
            if let Some(ending) = record.ending.take() {
                let outcome = self.records().outcome(id, record.server, ending).await;
                if !record.is_collected {
                    self.records().mark_collected(id).await;
                }
                return outcome;
            }
            if record.held_at.is_none() {
                match Box::pin(self.follow(record, options)).await {
                    Some(outcome) => return outcome,
                    None => continue,
                }
            }

            if record.held_at != last_sign {
                (last_sign, heard_at) = (record.held_at, runtime.now());
            } else if runtime.now().saturating_sub(heard_at) > SILENCE {
                self.records().mark_collected(id).await;
                let message = "the process that held the call has gone";
                return Err(failure_of(&record.server, FailureKind::TaskLost, message));
            }
            if let (Some(status), Some(report)) = (&record.status, &options.on_progress)
                && record.status != last_status
            {
                reports += 1.0;
                report(&Progress::new(reports).with_message(status));
                last_status.clone_from(&record.status);
            }
            if let Some(asking) = record.unanswered() {
                let answer = self.ask_waiter(id, asking).await?;
                // If someone else has answered meanwhile, theirs counts.
                self.leave_answer(id, asking.number, answer).await?;
                continue;
            }
            runtime.sleep(LOOK_INTERVAL).await;
        }
    }

    /// Polls a task that only its server has. `None` if the record has got an outcome meanwhile.
    async fn follow(
        &self,
        mut record: Record,
        options: &Options,
    ) -> Option<Result<Box<RawValue>, Error>> {
        let mut job = match self.job_following(&mut record) {
            Ok(job) => job,
            Err(error) => return Some(Err(error)),
        };
        job.timeout = options.timeout;
        let id = &record.id;
        let front = self.front(options.on_progress.as_deref());
        let driven = {
            let driving = pin!(drive(&self.0.engine, &mut job, &front));
            match select(driving, pin!(self.until_ended(id))).await {
                Either::Left((driven, _)) => driven,
                Either::Right(_) => return None,
            }
        };
        let outcome = match driven {
            Ok(Driven::Finished(finished)) => Ok(finished.result),
            Ok(Driven::Paused(Paused::Unanswered(unanswered))) => {
                return Some(Err(match unanswered.open.purpose {
                    Purpose::SignIn { .. } => self.make_pending(job, unanswered).await,
                    _ => self.keep_question(id, job, unanswered.open).await,
                }));
            }
            Ok(Driven::Paused(Paused::Ready { .. })) => return None,
            Err(error) => Err(error),
        };
        // After any other failure the task may still be running, and can be waited for again.
        if job.task().is_some_and(|task| task.has_ended) {
            // The server still has the outcome, so a store that fails loses nothing.
            self.records().end(id, &outcome).await.ok();
            self.records().mark_collected(id).await;
        }
        Some(outcome)
    }

    fn job_following(&self, record: &mut Record) -> Result<Job, Error> {
        self.server_of(record)?;
        let round = record.round.take().filter(|round| round.task.is_some());
        let mut round = round.ok_or(Error::NotPending { reason: "its record is damaged." })?;
        // The server says best which are still open.
        if round.answers.is_empty() {
            round.questions.clear();
        }
        let mut job = Job::following(&record.server, round);
        job.fingerprint = Some(record.fingerprint.clone());
        job.leaves_task_running = true;
        Ok(job)
    }

    /// Keeps the record from expiring, until it has an outcome or is gone.
    async fn until_ended(&self, id: &str) {
        let records = self.records();
        loop {
            match records.read(id).await {
                Ok(record) if record.ending.is_none() => {
                    let kept_for = millis(self.registry().roster().servers.limits.task_timeout);
                    if record.expires_at.saturating_sub(records.now()) < kept_for / 2 {
                        records.edit(id, |_| ()).await.ok();
                    }
                }
                Err(Error::Store(_)) => {}
                Ok(_) | Err(_) => return,
            }
            self.registry().runtime().sleep(LOOK_INTERVAL).await;
        }
    }

    /// Saves where a followed task has stopped, and gives [`Error::Pending`], or else why it can't.
    async fn keep_question(&self, id: &str, job: Job, open: OpenQuestion) -> Error {
        let round = job.round;
        let keeping = self.records().edit(id, move |record| {
            let number = record.asking.as_ref().map_or(0, |earlier| earlier.number + 1);
            let asking = Asking { number, open, expires_at: record.expires_at, answer: None };
            let pending = pending(record.id.clone(), &asking);
            record.asking = Some(asking);
            record.round = round;
            pending
        });
        match keeping.await {
            Ok(pending) => Error::Pending(Box::new(pending)),
            Err(error) => error.after_sending(),
        }
    }

    /// The question that the background call `id` has open.
    pub(in crate::toolkit) async fn question_of(&self, id: &str) -> Result<Pending, Error> {
        let record = self.records().read(id).await?;
        Ok(pending(id.to_owned(), record.unanswered().ok_or(NO_QUESTION)?))
    }

    /// Answers that question. With `None`, the person is asked.
    pub(in crate::toolkit) async fn answer(
        &self,
        id: &str,
        answer: Option<Answer>,
    ) -> Result<(), Error> {
        let record = self.records().read(id).await?;
        let asking = record.unanswered().ok_or(NO_QUESTION)?;
        let answer = match answer {
            Some(answer) => asking.open.question.checked(answer)?,
            None => self.ask_waiter(id, asking).await?,
        };
        if self.leave_answer(id, asking.number, answer).await? { Ok(()) } else { Err(NO_QUESTION) }
    }

    /// # Errors
    /// [`Error::Pending`] if no one is there to ask.
    async fn ask_waiter(&self, id: &str, asking: &Asking) -> Result<Checked, Error> {
        let question = &asking.open.question;
        match self.registry().adapters().interaction.as_deref() {
            Some(person) if person.can_answer(question.kind()) => {
                ask_person(person, question).await
            }
            _ => Err(Error::Pending(Box::new(pending(id.to_owned(), asking)))),
        }
    }

    /// Puts `answer` where whoever goes on with the call will find it. False if the question `number` is closed.
    async fn leave_answer(&self, id: &str, number: u64, answer: Checked) -> Result<bool, Error> {
        let leaving = self.records().edit(id, move |record| {
            let is_open = record.unanswered().is_some_and(|asking| asking.number == number);
            let Some(asking) = record.asking.as_mut().filter(|_| is_open) else { return false };
            if let (Some(round), Purpose::Input { key }) = (&mut record.round, &asking.open.purpose)
            {
                round.answers.insert(key.clone(), answer.result.clone());
            }
            asking.answer = Some(answer);
            true
        });
        leaving.await
    }
}

fn pending(id: String, asking: &Asking) -> Pending {
    Pending {
        id,
        question: asking.open.question.clone(),
        expires_at: time_of(asking.expires_at),
        is_stored: true,
        has_begun: true,
        is_settled: false,
    }
}

pub(super) fn failure_of(server: &str, kind: FailureKind, message: &str) -> Error {
    Failure::new(kind, message).attributed(server, Phase::Call, &Secrets::default()).into()
}
