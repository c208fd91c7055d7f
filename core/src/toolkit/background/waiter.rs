//! Waiting for a background call, and answering its questions.

use std::time::Duration;

use serde_json::value::RawValue;

use super::{HOLDER_HAS_GONE, SILENCE, failure_of, is_silent, time_of};
use crate::base::secrets::Secrets;
use crate::calls::{Asking, Purpose, Record};
use crate::model::{Answer, Checked, Error, Failure, FailureKind, Pending, Phase, Progress};
use crate::toolkit::Toolkit;
use crate::toolkit::front::ask_person;
use crate::toolkit::invocation::Options;

/// How often a waiter looks at the record.
pub(super) const LOOK_INTERVAL: Duration = Duration::from_millis(100);

const NO_QUESTION: Error = Error::NotPending {
    reason: "its call has no question open. `pegboard wait` gives its result.",
};

/// What a waiter has seen of a call's holder.
///
/// Time is counted in looks, so none passes while the machine sleeps or the store is away.
#[derive(Default)]
struct Sightings {
    held_at: Option<u64>,
    /// It has written since the first look. Unlike its time of writing, that needs no common clock.
    has_seen_life: bool,
    silent_for: Duration,
    out_of_reach_for: Duration,
    status: Option<String>,
    reports: u32,
}

impl Sightings {
    fn add(&mut self, record: &Record, options: &Options) {
        if record.held_at == self.held_at {
            self.silent_for += LOOK_INTERVAL;
        } else {
            self.has_seen_life = self.held_at.is_some();
            self.held_at = record.held_at;
            self.silent_for = Duration::ZERO;
        }
        if record.outage.is_some() {
            self.out_of_reach_for += LOOK_INTERVAL;
        } else {
            self.out_of_reach_for = Duration::ZERO;
        }
        if let (Some(status), Some(report)) = (&record.status, &options.on_progress)
            && record.status != self.status
        {
            self.reports += 1;
            report(&Progress::new(self.reports.into()).with_message(status));
            self.status.clone_from(&record.status);
        }
    }
}

impl Toolkit {
    /// Waits until the call has an outcome, or a question that no one is there to answer.
    pub(in crate::toolkit) async fn collect(
        &self,
        id: &str,
        options: &Options,
    ) -> Result<Box<RawValue>, Error> {
        let patience = options.timeout.unwrap_or(self.registry().roster().servers.limits.timeout);
        let mut seen = Sightings::default();
        let mut record = self.records().read(id).await?;
        loop {
            if let Some(ending) = record.ending.take() {
                let outcome = self.records().outcome(id, record.server, ending).await;
                // A result that can't be read now must not make room for another.
                if !record.is_collected && !matches!(outcome, Err(Error::Store(_))) {
                    self.records().mark_collected(id).await;
                }
                return outcome;
            }
            if record.held_at.is_some() {
                seen.add(&record, options);
                self.attend_holder(record, &seen, patience).await?;
            } else if let Some(outcome) = Box::pin(self.follow(record, options)).await {
                return outcome;
            }
            record = self.read_again(id, patience).await?;
        }
    }

    /// Answers the holder's question, or else lets a moment pass. An error ends the wait.
    async fn attend_holder(
        &self,
        record: Record,
        seen: &Sightings,
        patience: Duration,
    ) -> Result<(), Error> {
        let id = &record.id;
        if seen.silent_for > SILENCE || record.is_taken_for_lost() {
            self.records().mark_collected(id).await;
            return Err(failure_of(&record.server, FailureKind::TaskLost, HOLDER_HAS_GONE));
        }
        // A holder that has gone takes no answer, so a question counts only while it shows signs of life.
        if let Some(asking) = record.unanswered()
            && (seen.has_seen_life || !is_silent(&record, self.records().now()))
        {
            let answer = self.ask_waiter(id, asking).await?;
            // If someone else has answered meanwhile, theirs counts.
            return self.leave_answer(id, asking.number, answer).await.map(drop);
        }
        if let Some(outage) = record.outage
            && seen.out_of_reach_for > patience
        {
            let failure =
                Failure::from(*outage).attributed(&record.server, Phase::Call, &Secrets::default());
            return Err(failure.with_background_id(id).into());
        }
        self.registry().runtime().sleep(LOOK_INTERVAL).await;
        Ok(())
    }

    /// The call goes on while the store is away, so its waiter does too, for a time.
    async fn read_again(&self, id: &str, patience: Duration) -> Result<Record, Error> {
        let runtime = self.registry().runtime();
        let began = runtime.now();
        loop {
            match self.records().read(id).await {
                Err(error @ Error::Store(_)) if runtime.now().saturating_sub(began) >= patience => {
                    return Err(error.after_sending());
                }
                Err(Error::Store(_)) => runtime.sleep(LOOK_INTERVAL).await,
                read => return read,
            }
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
            if record.unanswered().is_none_or(|asking| asking.number != number) {
                return false;
            }
            let Some(asking) = &mut record.asking else { return false };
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

pub(super) fn pending(id: String, asking: &Asking) -> Pending {
    Pending {
        id,
        question: asking.open.question.clone(),
        expires_at: time_of(asking.expires_at),
        is_stored: true,
        has_begun: true,
        is_settled: false,
    }
}
