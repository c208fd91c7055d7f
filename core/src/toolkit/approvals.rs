//! Seeing what waits for a person, and giving the approvals that a gateway's hosts wait for.

use super::Toolkit;
use super::resume::pending;
use crate::calls::Approvals;
use crate::model::{Error, Pending};

impl Toolkit {
    /// All that waits for a person, the oldest first: the requests to [`resume`](Self::resume), and
    /// the calls to [`approve`](Self::approve) of any gateway that has the same store.
    pub async fn pending_requests(&self) -> Result<Vec<Pending>, Error> {
        let tickets = self.0.engine.waiting.tickets().await?;
        let mut all: Vec<_> =
            tickets.into_iter().map(|(id, ticket)| pending(id, &ticket)).collect();
        if let Some(approvals) = self.0.engine.approvals() {
            all.extend(approvals.waiting().await?);
        }
        all.sort_by(|a, b| (a.expires_at(), a.id()).cmp(&(b.expires_at(), b.id())));
        Ok(all)
    }

    /// The call that a gateway's host wants approved under `id`, to show to a person.
    ///
    /// # Errors
    /// [`Error::NotPending`] if the id is unknown, expired, used or approved already.
    pub async fn approval(&self, id: &str) -> Result<Pending, Error> {
        self.approvals()?.get(id).await
    }

    /// Lets that call run once, when its caller makes it again. Nothing is sent from here.
    ///
    /// ```
    /// # async fn example(toolkit: pegboard_core::Toolkit, id: &str) -> Result<(), pegboard_core::Error> {
    /// # let person_agrees = |_: &pegboard_core::Question| true;
    /// if person_agrees(toolkit.approval(id).await?.question()) {
    ///     toolkit.approve(id).await?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// As for [`approval`](Self::approval).
    pub async fn approve(&self, id: &str) -> Result<(), Error> {
        self.approvals()?.give(id).await
    }

    /// Removes that call's request, or its approval if the call has yet to run.
    pub async fn decline(&self, id: &str) -> Result<(), Error> {
        self.approvals()?.remove(id).await
    }

    fn approvals(&self) -> Result<Approvals, Error> {
        self.0
            .engine
            .approvals()
            .ok_or(Error::NotPending { reason: "there is no store to keep it in." })
    }
}
