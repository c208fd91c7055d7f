//! What a request may use only once: the round that it answers, and an approval from a terminal.
//!
//! Each is spent as late as it can be, so that a request which fails sooner can be sent again.

use std::sync::Mutex;

use super::questions::stale_state;
use crate::base::sync::lock;
use crate::calls::{Approvals, Given, Spent, Waiting};
use crate::model::Error;
use crate::roster::Instance;

pub(super) struct SingleUse<'a> {
    waiting: &'a Waiting,
    /// The id of the round that the request answers, until that is spent.
    round: Mutex<Option<String>>,
    /// Whether the answer is a no, which lets nothing run and so needs no spending.
    is_refusal: bool,
    spent: Mutex<Vec<Spent>>,
}

impl<'a> SingleUse<'a> {
    pub(super) fn new(waiting: &'a Waiting, round: Option<String>, is_refusal: bool) -> Self {
        Self { waiting, round: Mutex::new(round), is_refusal, spent: Mutex::default() }
    }

    pub(super) fn has_round_to_spend(&self) -> bool {
        !self.is_refusal && lock(&self.round).is_some()
    }

    /// Fails if another request was first.
    pub(super) async fn spend_round(&self) -> Result<(), Error> {
        let Some(id) = lock(&self.round).clone() else { return Ok(()) };
        if self.is_refusal {
            return Ok(());
        }
        let spent = self.waiting.spend(&id).await?.ok_or_else(stale_state)?;
        *lock(&self.round) = None;
        lock(&self.spent).push(spent);
        Ok(())
    }

    /// Like [`Self::spend_round`], once `server` is there to take the request.
    pub(super) async fn spend_round_on(&self, server: &Instance) -> Result<(), Error> {
        server.client.connect().await?;
        self.spend_round().await
    }

    /// Says whether this request got it, and not another.
    pub(super) async fn spend_approval(
        &self,
        approvals: &Approvals,
        given: Given,
        server: &Instance,
    ) -> Result<bool, Error> {
        server.client.connect().await?;
        let Some(spent) = approvals.spend(given).await? else { return Ok(false) };
        lock(&self.spent).push(spent);
        Ok(true)
    }

    /// Removes the round if the request has dealt with it and sent nothing, as after a no. If the
    /// request failed and certainly did not run, this gives back what it spent.
    pub(super) async fn settle(&self, error: Option<&Error>) {
        match error {
            None | Some(Error::Declined { .. }) => {
                let round = lock(&self.round).take();
                if let Some(id) = round {
                    Box::pin(self.waiting.discard(&id)).await;
                }
            }
            Some(Error::Server(failure)) if !failure.may_have_run() => {
                let spent = std::mem::take(&mut *lock(&self.spent));
                for spent in spent {
                    Box::pin(spent.give_back()).await;
                }
            }
            Some(_) => {}
        }
    }
}
