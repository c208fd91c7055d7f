//! Cancelling a background call, wherever it runs.

use std::time::Duration;

use super::waiter::LOOK_INTERVAL;
use super::{HOLDER_HAS_GONE, failure_of};
use crate::calls::{Ending, Record};
use crate::model::{Error, FailureKind};
use crate::ports::within;
use crate::toolkit::Toolkit;

/// How long a cancellation waits for the call's holder to act on it.
const HOLDER_WAIT: Duration = Duration::from_secs(2);

impl Toolkit {
    /// Cancels a call that was [started](Self::start). False if it had ended already, and then
    /// [`wait`](Self::wait) still gives its outcome.
    ///
    /// # Errors
    /// [`Error::NotPending`] if the id is unknown or has expired, or a failure if the call is lost,
    /// or the server that has its task can't be told.
    pub async fn cancel(&self, id: &str) -> Result<bool, Error> {
        let record = self.records().read(id).await?;
        if record.is_taken_for_lost() {
            return Err(failure_of(&record.server, FailureKind::TaskLost, HOLDER_HAS_GONE));
        }
        if self.records().edit(id, |record| record.held_at.is_some() && mark(record)).await? {
            within(self.registry().runtime(), HOLDER_WAIT, self.until_released(id)).await;
            return Ok(true);
        }
        let record = self.records().read(id).await?;
        if record.ending.is_some() || !self.cancel_at_server(record).await? {
            return Ok(false);
        }
        self.records().edit(id, mark).await?;
        Ok(true)
    }

    async fn until_released(&self, id: &str) {
        while self.records().read(id).await.is_ok_and(|record| record.held_at.is_some()) {
            self.registry().runtime().sleep(LOOK_INTERVAL).await;
        }
    }

    /// False if the task has ended. A modern server would acknowledge a cancellation all the same.
    async fn cancel_at_server(&self, record: Record) -> Result<bool, Error> {
        let client = &self.server_of(&record)?.client;
        let task = record.round.as_ref().and_then(|round| round.task.as_ref());
        let task = task.ok_or(Error::NotPending { reason: "its record is damaged." })?;
        match client.get_task(&task.id, None).await {
            Ok(polled) if polled.status.is_terminal() => return Ok(false),
            Ok(_) => {}
            Err(failure) if failure.kind() == FailureKind::TaskLost => {
                self.records().end(&record.id, &Err(failure.clone().into())).await?;
                self.records().mark_collected(&record.id).await;
                return Err(failure.into());
            }
            Err(failure) => return Err(failure.not_run().into()),
        }
        let Err(failure) = client.cancel_task(&task.id, None).await else { return Ok(true) };
        // It may have ended just now, which an older server refuses to cancel.
        match client.get_task(&task.id, None).await {
            Ok(polled) if polled.status.is_terminal() => Ok(false),
            _ => Err(failure.into()),
        }
    }
}

/// False if the call has ended already.
fn mark(record: &mut Record) -> bool {
    if record.ending.is_some() {
        return false;
    }
    record.ending = Some(Ending::Cancelled);
    record.is_collected = true;
    record.round = None;
    record.asking = None;
    true
}
