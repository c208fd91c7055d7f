//! `limits.calls_per_minute`: counting each caller's tool calls, in the store that replicas share.
//!
//! A later round of a call is no new call. A legacy call stays one request through all its rounds.
//! A modern one comes back with the state that we signed, which is free the first time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Inner;
use super::admission::Denial;
use crate::base::json::Object;
use crate::base::sync::lock;
use crate::base::text::unix_millis;
use crate::model::Caller;
use crate::ports::{Count, Counters, RecordKey, RecordStore, Runtime, blocking, random_id, within};
use crate::server::inbound::Inbound;
use crate::wire::Request;

const KIND: &str = "count";
const MINUTE: Duration = Duration::from_secs(60);
/// How long the store has to count one request.
const STORE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a caller is refused after that has failed, so that the store isn't buried.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub(super) struct CallRate {
    calls_per_minute: u64,
    store: Option<Arc<dyn RecordStore>>,
    /// For when there is no store.
    in_memory: Mutex<Counters>,
    /// By [`Caller::key`]. These callers are refused without a word to the store.
    paused: Mutex<HashMap<(u64, Counted), Pause>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Counted {
    Calls,
    /// A tool may ask for ever, so these have a limit too: `limits.input_rounds` for each call.
    LaterRounds,
}

struct Pause {
    until: Duration,
    is_for_failure: bool,
}

impl CallRate {
    pub(super) fn new(calls_per_minute: u64, store: Option<Arc<dyn RecordStore>>) -> Self {
        Self { calls_per_minute, store, in_memory: Mutex::default(), paused: Mutex::default() }
    }

    fn check_pause(&self, caller: &Caller, counted: Counted, now: Duration) -> Result<(), Denial> {
        match lock(&self.paused).get(&(caller.key(), counted)) {
            Some(pause) if now < pause.until && pause.is_for_failure => Err(Denial::Uncounted),
            Some(pause) if now < pause.until => Err(Denial::TooManyCalls(pause.until - now)),
            _ => Ok(()),
        }
    }

    fn pause(&self, caller: &Caller, counted: Counted, now: Duration, pause: Pause) {
        let mut paused = lock(&self.paused);
        paused.retain(|_, pause| now < pause.until);
        paused.insert((caller.key(), counted), pause);
    }
}

/// What to sign for a service's `state`, so that each round has a state, and no two have the same.
pub(super) fn with_nonce(state: Option<String>, runtime: &dyn Runtime) -> String {
    format!("#{}:{}", random_id(runtime).unwrap_or_default(), state.unwrap_or_default())
}

/// The service's state in what was signed. A service's own is a JSON object, and so has no `#` first.
pub(super) fn without_nonce(signed: String) -> Option<String> {
    match signed.strip_prefix('#').and_then(|rest| rest.split_once(':')) {
        Some((_, "")) => None,
        Some((_, state)) => Some(state.to_owned()),
        None => Some(signed),
    }
}

impl Inner {
    /// Counts a `tools/call`, and says whether it may run.
    pub(super) async fn count_call(
        &self,
        rate: &CallRate,
        caller: &Caller,
        request: &Request,
    ) -> Result<(), Denial> {
        let state = self.signed_state(caller, request);
        let counted = if state.is_some() { Counted::LaterRounds } else { Counted::Calls };
        rate.check_pause(caller, counted, self.runtime.now())?;

        let counting = async {
            if let Some(state) = &state {
                self.add_to(rate, caller, Counted::LaterRounds).await?;
                let key = RecordKey::new(KIND, ["state", state]);
                if self.increment(rate, key, self.host.limits.pending_timeout).await?.total == 1 {
                    return Ok(());
                }
                // Sent again, the state has the tool run again.
            }
            self.add_to(rate, caller, Counted::Calls).await
        };
        let outcome = within(&*self.runtime, STORE_TIMEOUT, counting)
            .await
            .unwrap_or_else(|| Err(self.uncounted("the store took too long")));
        if outcome == Err(Denial::Uncounted) {
            let now = self.runtime.now();
            let pause = Pause { until: now + PAUSE_AFTER_FAILURE, is_for_failure: true };
            rate.pause(caller, counted, now, pause);
        }
        outcome
    }

    /// The request's `requestState`, if it is one that we gave this caller for this call.
    fn signed_state(&self, caller: &Caller, request: &Request) -> Option<String> {
        let signed = Object::parse(request.params.as_deref()?)?.text("requestState")?;
        let (inbound, _) = Inbound::new(request.clone(), caller.clone(), Arc::clone(&self.host));
        self.seal.verify(&inbound, &signed, unix_millis(self.runtime.wall_time())).ok()?;
        Some(signed)
    }

    /// Adds one to a count of `caller`'s for this minute, and fails if that is past its limit.
    async fn add_to(
        &self,
        rate: &CallRate,
        caller: &Caller,
        counted: Counted,
    ) -> Result<(), Denial> {
        rate.check_pause(caller, counted, self.runtime.now())?;
        let rounds = self.host.limits.input_rounds.try_into().unwrap_or(u64::MAX);
        let (name, limit) = match counted {
            Counted::Calls => ("calls", rate.calls_per_minute),
            Counted::LaterRounds => ("rounds", rate.calls_per_minute.saturating_mul(rounds)),
        };
        let key = RecordKey::new(KIND, [name, caller.identity()]);
        let count = self.increment(rate, key, MINUTE).await?;
        if count.total <= limit {
            return Ok(());
        }
        let now = self.runtime.now();
        let wait = count.resets_in.min(MINUTE);
        rate.pause(caller, counted, now, Pause { until: now + wait, is_for_failure: false });
        Err(Denial::TooManyCalls(wait))
    }

    async fn increment(
        &self,
        rate: &CallRate,
        key: RecordKey,
        window: Duration,
    ) -> Result<Count, Denial> {
        let now = self.runtime.wall_time();
        let Some(store) = rate.store.clone() else {
            return Ok(lock(&rate.in_memory).increment(&key, window, now));
        };
        blocking(&*self.runtime, move || store.increment(&key, window, now))
            .await
            .map_err(|error| self.uncounted(&error.to_string()))
    }

    fn uncounted(&self, cause: &str) -> Denial {
        self.outage_log.record(format!("can't count a call: {cause}"), self.runtime.now());
        Denial::Uncounted
    }
}
