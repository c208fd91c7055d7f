//! A task that only its server has, and that whoever waits for it polls.

use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures::future::{Either, select};
use serde_json::value::RawValue;

use super::STATUS_CHARS;
use super::waiter::{LOOK_INTERVAL, pending};
use crate::base::sync::lock;
use crate::base::text::{millis, one_line};
use crate::calls::{Driven, Job, OpenQuestion, Purpose, Record, drive};
use crate::model::{Error, Progress};
use crate::toolkit::Toolkit;
use crate::toolkit::front::Paused;
use crate::toolkit::invocation::Options;

/// The status from the latest poll, until it is in the record.
type NewStatus = Arc<Mutex<Option<String>>>;

impl Toolkit {
    /// Keeps the task of a call that `error` has ended, and gives that error with the id to wait by.
    pub(in crate::toolkit) async fn move_to_background(&self, job: Job, error: Error) -> Error {
        let Error::Server(failure) = error else { return error };
        match self.keep_task(failure.server(), job).await {
            Ok(id) => failure.with_background_id(&id).into(),
            Err(error) => {
                tracing::warn!("its task can't be kept for later: {error}");
                failure.into()
            }
        }
    }

    async fn keep_task(&self, server: &str, job: Job) -> Result<String, Error> {
        let fingerprint =
            self.registry().roster().servers.named(server)?.spec.portable_fingerprint();
        let id = self.records().add(job.tool_name(), server.to_owned(), fingerprint).await?;
        self.records().leave_to_server(&id, job.round.unwrap_or_default()).await?;
        Ok(id)
    }

    /// Polls the record's task. `None` if the record has got an outcome meanwhile.
    pub(super) async fn follow(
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
        let answered: Vec<String> =
            job.round.iter().flat_map(|round| round.answers.keys().cloned()).collect();
        let status = NewStatus::default();
        let on_progress = noting_status(&status, options);
        let front = self.front(Some(&on_progress));
        let driven = {
            let driving = pin!(drive(&self.0.engine, &mut job, &front));
            match select(driving, pin!(self.tend_until_ended(id, &status, &answered))).await {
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
            Err(Error::Server(failure)) if failure.is_outage() => {
                Err(failure.with_background_id(id).into())
            }
            Err(error) => Err(error),
        };
        // After any other failure the task may still be running, and can be waited for again.
        if job.task().is_some_and(|task| task.has_ended) {
            // The server still has the outcome, so a store that fails or is full loses nothing.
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

    /// Writes the status, and keeps the record from expiring, until it has an outcome or is gone.
    ///
    /// A status comes from a poll, which is made only once the server has what was `answered`.
    async fn tend_until_ended(&self, id: &str, status: &NewStatus, answered: &[String]) {
        let records = self.records();
        loop {
            let new_status = lock(status).take();
            if let Some(status) = new_status {
                let answered = answered.to_vec();
                let writing = records.edit(id, move |record| {
                    record.status = Some(status);
                    forget_answers(record, answered);
                });
                writing.await.ok();
            }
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
            record.round = round;
            pending(record.id.clone(), record.ask(open, record.expires_at))
        });
        match keeping.await {
            Ok(pending) => Error::Pending(Box::new(pending)),
            Err(error) => error.after_sending(),
        }
    }
}

/// Passes progress on to the waiter, and notes it in `status`.
fn noting_status(status: &NewStatus, options: &Options) -> impl Fn(&Progress) + use<> {
    let (status, on_progress) = (Arc::clone(status), options.on_progress.clone());
    move |progress| {
        *lock(&status) = progress.message.as_deref().map(|text| one_line(text, STATUS_CHARS));
        if let Some(report) = &on_progress {
            report(progress);
        }
    }
}

/// Removes the answers to these questions, so that they are neither kept nor sent again.
fn forget_answers(record: &mut Record, keys: Vec<String>) {
    if let Some(asking) = &mut record.asking
        && matches!(&asking.open.purpose, Purpose::Input { key } if keys.contains(key))
    {
        asking.forget_answer();
    }
    let Some(round) = &mut record.round else { return };
    for key in keys {
        if let (Some(_), Some(task)) = (round.answers.remove(&key), &mut round.task) {
            task.note_answered(key);
        }
    }
}
