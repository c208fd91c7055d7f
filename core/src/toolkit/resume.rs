//! Taking up a pending request again.

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;

use super::front::{apply, ask};
use super::{Invocation, Toolkit};
use crate::calls::{Approvals, Goal, Job, Purpose, Ticket, is_stored};
use crate::model::{
    Answer, BackgroundCall, Error, Pending, PromptResult, RawResult, ResourceContents, ToolResult,
};
use crate::roster::Instance;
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
    /// Of [`Toolkit::request`], for a method that none of the others stands for.
    Other(RawResult),
}

impl Toolkit {
    /// The request that waits under `id`. Looking doesn't spend the id.
    pub async fn pending(&self, id: &str) -> Result<Pending, Error> {
        if BackgroundCall::is_id(id) {
            return self.question_of(id).await;
        }
        let (ticket, server) = self.ticket(id).await?;
        Ok(Pending {
            is_settled: is_settled(&ticket, &server).await?,
            ..pending(id.to_owned(), &ticket)
        })
    }

    /// Continues a [`Pending`] request, which may stop again under a new id.
    ///
    /// With `None`, the [`Interaction`](crate::ports::Interaction) is asked. The id is spent before
    /// anything is sent, so of two callers one gets [`Error::NotPending`]. An answer that doesn't
    /// fit the question spends nothing.
    ///
    /// A [background call](Self::start) keeps its id, and this goes on as [`wait`](Self::wait) does.
    pub fn resume(
        &self,
        id: impl Into<String>,
        answer: impl Into<Option<Answer>>,
    ) -> Invocation<Resumed> {
        let toolkit = self.clone();
        let id = id.into();
        let answer = answer.into();
        Invocation::new(|options| async move {
            if BackgroundCall::is_id(&id) {
                toolkit.answer(&id, answer).await?;
                let result = toolkit.collect(&id, &options).await?;
                return Ok(Resumed::Tool(ToolResult::from_raw(result)));
            }
            let mut job = toolkit.take_up(&id, answer).await?;
            job.timeout = options.timeout.or(job.timeout);
            let read = reader_for(&job.goal);
            toolkit.run(job, options.on_progress.as_deref()).await.map(read)
        })
    }

    /// The ticket, and the server that it is for.
    async fn ticket(&self, id: &str) -> Result<(Arc<Ticket>, Arc<Instance>), Error> {
        if Approvals::is_id(id) {
            return Err(Error::NotPending {
                reason: "it is a host's call. A person approves that with `pegboard approve`.",
            });
        }
        let ticket = self.0.engine.waiting.ticket(id).await?;
        let roster = self.registry().roster();
        match roster.servers.find(ticket.open.question.server()) {
            Some(upstream) if upstream.spec.fingerprint() == ticket.fingerprint => {
                Ok((ticket, Arc::clone(upstream.shared()?)))
            }
            _ => Err(Error::NotPending {
                reason: "its server is missing or has changed. Use the config that the call was made with.",
            }),
        }
    }

    /// Spends `id`, and gives its job with the answer in it.
    async fn take_up(&self, id: &str, answer: Option<Answer>) -> Result<Job, Error> {
        let waiting = &self.0.engine.waiting;
        let (ticket, server) = self.ticket(id).await?;
        let question = &ticket.open.question;
        let mut answer = answer.map(|answer| question.checked(answer)).transpose()?;

        // A yes with no address says only that the sign-in may have been made elsewhere.
        let lacks_address =
            answer.as_ref().is_none_or(|answer| answer.is_yes() && answer.url().is_none());
        if matches!(ticket.open.purpose, Purpose::SignIn { .. }) && lacks_address {
            if is_settled(&ticket, &server).await? {
                return waiting.take(id).await;
            }
            answer = None;
        }
        if answer.is_none() {
            answer = ask(&server, question).await?;
        }
        let Some(answer) = answer else {
            return Err(Error::Pending(Box::new(pending(id.to_owned(), &ticket))));
        };

        // A server that is down is no reason to lose the answer.
        if ticket.has_begun
            && is_stored(id)
            && let Err(failure) = server.client.connect().await
            && !failure.needs_login()
        {
            return Err(failure.into());
        }
        let mut job = waiting.take(id).await?;
        job.fingerprint = Some(ticket.fingerprint.clone());
        apply(&server, &mut job, ticket.open.clone(), answer).await?;
        Ok(job)
    }
}

/// Whether the ticket waits for a sign-in that has since been made elsewhere.
async fn is_settled(ticket: &Ticket, server: &Instance) -> Result<bool, Error> {
    let Purpose::SignIn { account, .. } = &ticket.open.purpose else { return Ok(false) };
    Ok(*account != server.account().await?)
}

fn reader_for(goal: &Goal) -> fn(Box<RawValue>) -> Resumed {
    let method = match goal {
        Goal::Login { .. } => return |_| Resumed::SignedIn,
        Goal::Tool { .. } => method::CALL_TOOL,
        Goal::Prompt { .. } => method::GET_PROMPT,
        Goal::Request { method, .. } => method,
    };
    match method {
        method::CALL_TOOL => |raw| Resumed::Tool(ToolResult::from_raw(raw)),
        method::GET_PROMPT => |raw| Resumed::Prompt(PromptResult(raw)),
        method::READ_RESOURCE => |raw| Resumed::Resource(ResourceContents(raw)),
        _ => |raw| Resumed::Other(RawResult(raw)),
    }
}

pub(super) fn pending(id: String, ticket: &Ticket) -> Pending {
    Pending {
        is_stored: is_stored(&id),
        id,
        question: ticket.open.question.clone(),
        expires_at: ticket.expires_at(),
        has_begun: ticket.has_begun,
        is_settled: false,
    }
}
