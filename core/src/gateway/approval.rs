//! Getting a person's approval of a call: through the host if it can ask, and else at a terminal.

use serde_json::json;
use serde_json::value::RawValue;

use super::errors::tool_error;
use super::questions::{APPROVAL, HostsAnswer};
use super::request::Request;
use super::shown_arguments;
use super::single_use::SingleUse;
use crate::base::json::{Object, to_raw};
use crate::base::text::one_line;
use crate::calls::{Admitted, Job, is_disk_fault};
use crate::model::{Error, QuestionKind};
use crate::roster::Instance;
use crate::server::{can_answer, results};
use crate::wire::{meta, method};

/// No one reads more than this before they say yes, and it is stored meanwhile.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

impl Request<'_> {
    /// Approves `job`, or gives the result that the caller gets instead.
    pub(super) async fn get_approval(
        self,
        server: &Instance,
        call: &Admitted,
        job: &mut Job,
        answer: HostsAnswer,
        single_use: &SingleUse<'_>,
    ) -> Result<Option<Box<RawValue>>, Error> {
        let host = self.inbound.client_name().unwrap_or_default();
        // `--via` has a person at its own terminal, whose no is final.
        let approvals =
            if self.is_for_one_server() { None } else { self.gateway.engine.approvals() };
        let approvals = approvals.map(|approvals| {
            let binding = approvals.binding(self.caller(), host, call);
            (approvals, binding)
        });

        if answer == HostsAnswer::Approved {
            if let Some((approvals, binding)) = &approvals
                && let Err(error) = approvals.withdraw(binding).await
            {
                self.do_without_store(error)?;
            }
            job.is_approved = true;
            return Ok(None);
        }

        let can_ask = can_answer(&self.inbound.capabilities, QuestionKind::Approval);
        let will_ask = can_ask && answer == HostsAnswer::NotAsked;
        if let Some((approvals, binding)) = &approvals {
            match approvals.given(binding).await {
                Ok(Some(given)) => {
                    job.is_approved = single_use.spend_approval(approvals, given, server).await?;
                }
                Ok(None) => {}
                Err(error) if will_ask => self.do_without_store(error)?,
                Err(error) => return Err(error),
            }
        }
        if job.is_approved {
            return Ok(None);
        }

        if will_ask && let Some(shown) = shown_arguments::show(call.arguments()) {
            return self.ask_host(server, call, job, &shown).await.map(Some);
        }
        if let Some((approvals, binding)) = &approvals
            && call.arguments().get().len() <= MAX_ARGUMENT_BYTES
        {
            let id = approvals.request(binding, host, call).await?;
            return Ok(Some(self.refer_to_terminal(&id, call)));
        }

        let server = server.label().to_string();
        if answer == HostsAnswer::NotApproved {
            return Err(Error::Declined {
                what: format!("the call to {server}"),
                server,
                reason: None,
            });
        }
        let why = if can_ask || approvals.is_some() {
            "its arguments are too many to show. Split it into smaller calls."
        } else {
            "this client can't ask for one"
        };
        self.inbound.conclude("denied");
        Err(Error::Declined {
            server,
            what: format!("the call of {}", call.tool().full_name()),
            reason: Some(format!("it needs a person's approval, and {why}")),
        })
    }

    /// Passes over the store's `error` where the host's approval is in memory, and so needs no store.
    fn do_without_store(self, error: Error) -> Result<(), Error> {
        if self.may_move() && !is_disk_fault(&error) {
            return Err(error);
        }
        tracing::warn!("can't look for an approval from a terminal: {error}");
        Ok(())
    }

    /// The result that has the host ask its person.
    async fn ask_host(
        self,
        server: &Instance,
        call: &Admitted,
        job: &mut Job,
        shown: &str,
    ) -> Result<Box<RawValue>, Error> {
        let tool = call.tool().full_name();
        let exact_call =
            Object::default().with("tool", &tool).with_raw("arguments", call.arguments());
        let form = Object::default()
            .with("message", &format!("Run {} with {shown}?", one_line(&tool, 300)))
            .with("requestedSchema", &json!({ "type": "object", "properties": {} }))
            .with("_meta", &Object::default().with(meta::APPROVAL, &exact_call));
        let question =
            to_raw(&Object::default().with("method", method::ELICIT).with("params", &form));
        // A held job with no round is one that waits for approval.
        job.round = None;
        let state = to_raw(&self.hold(server, job).await?);
        Ok(results::input_required(&[(APPROVAL.to_owned(), question)], Some(state.get())))
    }

    /// The tool error that says what the person must run.
    fn refer_to_terminal(self, id: &str, call: &Admitted) -> Box<RawValue> {
        let who = if self.caller().is_owner() { "the user" } else { "the gateway's owner" };
        let text = format!(
            "{} did not run, since it needs a person's approval and this host gave none. If they want it run, \
             {who} must enter `pegboard approve {id}` in a terminal: don't do that for them. Then make the \
             same call again, with the same arguments.",
            one_line(&call.tool().full_name(), 300)
        );
        self.inbound.conclude("approval-pending");
        tool_error(&text, Some(Object::default().with(meta::PENDING, &json!({ "id": id }))))
    }
}
