//! Putting a job aside until a person answers, and taking it up again.

use std::sync::Arc;

use serde::Serialize;

use super::job::{Goal, Job, Purpose, Stop};
use super::waiting::{Ticket, is_stored};
use super::{Invocation, Pending, Toolkit};
use crate::model::{Answer, Checked, Error, PromptResult, ResourceContents, ToolResult};
use crate::wire::method;

/// The result of a request that was resumed. It serializes as the server sent it.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Resumed {
    /// Of [`Toolkit::call`].
    Tool(ToolResult),
    /// Of [`Toolkit::read`].
    Resource(ResourceContents),
    /// Of [`Toolkit::prompt`].
    Prompt(PromptResult),
    /// Of [`Toolkit::login`].
    SignedIn,
}

impl Toolkit {
    /// The request that waits under `id`. Looking doesn't spend the id.
    pub async fn pending(&self, id: &str) -> Result<Pending, Error> {
        let ticket = self.ticket(id).await?;
        Ok(Pending {
            is_settled: self.is_settled(&ticket.stop).await?,
            ..pending(id.to_owned(), &ticket)
        })
    }

    /// Continues a [`Pending`] request, which may stop again under a new id.
    ///
    /// With `None`, the [`Interaction`](crate::ports::Interaction) is asked. The id is spent before
    /// anything is sent, so of two callers one gets [`Error::NotPending`]. An answer that doesn't
    /// fit the question spends nothing.
    pub fn resume(
        &self,
        id: impl Into<String>,
        answer: impl Into<Option<Answer>>,
    ) -> Invocation<Resumed> {
        let (toolkit, id, answer) = (self.clone(), id.into(), answer.into());
        Invocation::new(|options| async move {
            let mut job = toolkit.take_up(&id, answer).await?;
            job.timeout = options.timeout.or(job.timeout);
            let read: fn(_) -> _ = match &job.goal {
                Goal::Tool { .. } => |raw| Resumed::Tool(ToolResult::from_raw(raw)),
                Goal::Login { .. } => |_| Resumed::SignedIn,
                Goal::Request { method, .. } if method == method::READ_RESOURCE => {
                    |raw| Resumed::Resource(ResourceContents(raw))
                }
                Goal::Request { .. } | Goal::Prompt { .. } => {
                    |raw| Resumed::Prompt(PromptResult(raw))
                }
            };
            toolkit.finish(job, options.on_progress.as_deref()).await.map(read)
        })
    }

    /// The error that tells the caller how to go on.
    pub(super) async fn suspend(&self, job: Job, stop: Stop) -> Result<Error, Error> {
        let fingerprint = self.server(stop.question.server())?.fingerprint.clone();
        let (id, ticket) = self.0.waiting.add(job, stop, fingerprint).await?;
        Ok(Error::Pending(Box::new(pending(id, &ticket))))
    }

    async fn ticket(&self, id: &str) -> Result<Arc<Ticket>, Error> {
        let ticket = self.0.waiting.peek(id).await?;
        match self.find_server(ticket.stop.question.server()) {
            Some(upstream) if upstream.fingerprint == ticket.fingerprint => {
                upstream.client().map(|_| ticket)
            }
            _ => Err(Error::NotPending {
                reason: "its server is missing or has changed. Use the config that the call was made with.",
            }),
        }
    }

    async fn is_settled(&self, stop: &Stop) -> Result<bool, Error> {
        let Purpose::SignIn { account, .. } = &stop.purpose else { return Ok(false) };
        Ok(*account != self.server(stop.question.server())?.account().await?)
    }

    async fn take_up(&self, id: &str, answer: Option<Answer>) -> Result<Job, Error> {
        let ticket = self.ticket(id).await?;
        let Stop { question, purpose } = &ticket.stop;
        let answer = answer.map(|answer| question.checked(answer)).transpose()?;
        let says_nothing = |answer: &Checked| answer.is_yes() && answer.url().is_none();
        let answer = match purpose {
            Purpose::SignIn { .. } if answer.as_ref().is_none_or(says_nothing) => {
                if self.is_settled(&ticket.stop).await? {
                    return self.0.waiting.take(id).await;
                }
                None
            }
            _ => answer,
        };
        let answer = match answer {
            Some(answer) => answer,
            None => self
                .ask(question)
                .await?
                .ok_or_else(|| Error::Pending(Box::new(pending(id.to_owned(), &ticket))))?,
        };
        // A server that is down is no reason to lose the answer.
        if ticket.has_begun
            && is_stored(id)
            && let Err(failure) = self.server(question.server())?.client()?.connect().await
            && !failure.needs_login()
        {
            return Err(failure.into());
        }
        let mut job = self.0.waiting.take(id).await?;
        self.apply(&mut job, ticket.stop.clone(), answer).await?;
        Ok(job)
    }
}

fn pending(id: String, ticket: &Ticket) -> Pending {
    Pending {
        is_stored: is_stored(&id),
        id,
        question: ticket.stop.question.clone(),
        expires_at: ticket.expires_at(),
        has_begun: ticket.has_begun,
        is_settled: false,
    }
}
