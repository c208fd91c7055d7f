//! Whether the limits let a request in, and what its caller is told if they don't.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use http::request::Parts;

use super::Inner;
use super::refused::Refused;
use super::shares::{Allowance, NoRoom, Permit, Shares};
use crate::base::json::Object;
use crate::model::Caller;
use crate::wire::{self, Request, RpcError, method, single_header};

/// Which places a request counts against. Streams stay open for hours, so they have their own,
/// and can't crowd out calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pool {
    Requests,
    Streams,
    Sessions,
}

impl Pool {
    pub(super) fn of(request: &Request) -> Self {
        if request.method == method::LISTEN { Self::Streams } else { Self::Requests }
    }
}

/// Why a request is not let in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Denial {
    ShuttingDown,
    NoRoom(Pool, NoRoom),
    /// The caller has made its calls for the minute, which has this long left.
    TooManyCalls(Duration),
    /// The store can't say how many calls the caller has made.
    Uncounted,
}

impl Denial {
    /// Whether any request would be refused now, whoever sent it.
    pub(super) fn is_overload(self) -> bool {
        matches!(self, Self::ShuttingDown | Self::NoRoom(_, NoRoom::Full))
    }

    /// For the observer.
    fn outcome(self) -> &'static str {
        match self {
            Self::ShuttingDown | Self::NoRoom(_, NoRoom::Full) => "overloaded",
            Self::NoRoom(_, NoRoom::OverShare) => "over-share",
            Self::TooManyCalls(_) => "rate-limited",
            Self::Uncounted => "uncounted",
        }
    }

    /// For `Retry-After`. It is rounded up, so that a caller who waits that long isn't early.
    fn seconds_to_wait(self) -> u128 {
        match self {
            Self::TooManyCalls(wait) => wait.as_millis().div_ceil(1000).max(1),
            _ => 1,
        }
    }
}

impl Inner {
    /// A place in `pool` for an HTTP caller.
    pub(super) async fn acquire(&self, pool: Pool, caller: &Caller) -> Result<Permit, Denial> {
        let taken = self.take_place(self.open_places(pool)?, caller).await;
        taken.map_err(|why| Denial::NoRoom(pool, why))
    }

    /// A place in `pool` for the one caller on stdio.
    pub(super) fn acquire_alone(&self, pool: Pool, owner: &Caller) -> Result<Permit, Denial> {
        let taken = self.open_places(pool)?.take(owner, Allowance::Whole);
        taken.map_err(|why| Denial::NoRoom(pool, why))
    }

    fn open_places(&self, pool: Pool) -> Result<&Arc<Shares>, Denial> {
        if self.shutdown.has_begun() { Err(Denial::ShuttingDown) } else { Ok(self.places(pool)) }
    }

    fn places(&self, pool: Pool) -> &Arc<Shares> {
        match pool {
            Pool::Requests => &self.requests,
            Pool::Streams => &self.streams,
            Pool::Sessions => &self.sessions.places,
        }
    }

    /// Lets an HTTP request in. A call that finds no place isn't counted.
    pub(super) async fn let_in(
        &self,
        caller: &Caller,
        request: &Request,
    ) -> Result<Permit, Denial> {
        let permit = self.acquire(Pool::of(request), caller).await?;
        if let Some(rate) = &self.call_rate
            && request.method == method::CALL_TOOL
        {
            // Boxed, so that an endpoint with no such limit doesn't pay for the size of this.
            Box::pin(self.count_call(rate, caller, request)).await?;
        }
        Ok(permit)
    }

    /// Tells the observer of `denial`, and gives the response. `request` is there if it has been read.
    pub(super) fn deny(
        &self,
        denial: Denial,
        head: &Parts,
        caller: &Caller,
        request: Option<&Request>,
    ) -> Refused {
        self.report_refusal(Some(caller), head, request, denial.outcome());
        let status = match denial {
            Denial::NoRoom(_, NoRoom::OverShare) | Denial::TooManyCalls(_) => {
                StatusCode::TOO_MANY_REQUESTS
            }
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let refused = Refused::with_error(status, self.error_for(denial))
            .with_header(RETRY_AFTER, denial.seconds_to_wait().to_string());
        match request {
            Some(request) => refused.answering(request.id.clone()),
            None => refused,
        }
    }

    /// Tells the observer of a refused request. If its body is unread, a header gives its name.
    pub(super) fn report_refusal(
        &self,
        caller: Option<&Caller>,
        head: &Parts,
        request: Option<&Request>,
        outcome: &'static str,
    ) {
        let Some(watcher) = &self.watcher else { return };
        let name = match request {
            Some(request) => {
                let params = request.params.as_deref().and_then(Object::parse);
                wire::name_in(&request.method, &params.unwrap_or_default())
            }
            None => single_header(&head.headers, &wire::NAME).map(String::from),
        };
        watcher.watch(caller.map(Caller::name), &name.unwrap_or_default()).conclude(outcome);
    }

    pub(super) fn error_for(&self, denial: Denial) -> RpcError {
        let why = match denial {
            Denial::ShuttingDown => "The server is shutting down".to_owned(),
            Denial::NoRoom(pool, why) => {
                let limit = self.places(pool).limit;
                let what = match pool {
                    Pool::Requests => "requests in flight (limits.requests)",
                    Pool::Streams => "open subscriptions (limits.requests)",
                    Pool::Sessions => "sessions (limits.sessions)",
                };
                match why {
                    NoRoom::Full => format!("The server has its limit of {limit} {what}"),
                    NoRoom::OverShare => format!(
                        "You have your share of the {limit} {what}, and the rest is held for other callers"
                    ),
                }
            }
            Denial::TooManyCalls(_) => format!(
                "You have made your calls for this minute (limits.calls_per_minute). Try again in {} s",
                denial.seconds_to_wait()
            ),
            Denial::Uncounted => {
                "Your calls can't be counted now (limits.calls_per_minute)".to_owned()
            }
        };
        RpcError::new(RpcError::INTERNAL_ERROR, format!("{why}. Nothing ran."))
    }
}
