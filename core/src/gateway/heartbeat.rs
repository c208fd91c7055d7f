//! Progress for a host that asked for it, even while the server is silent. A host that hears
//! nothing gives up on a call long before we would.

use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use crate::base::json::Object;
use crate::base::sync::lock;
use crate::ports::{Runtime, within};
use crate::server::Inbound;

const INTERVAL: Duration = Duration::from_secs(10);
/// Progress must grow with each notification. This is too little to show on a bar.
const STEP: f64 = 0.001;

pub(super) struct Heartbeat<'a> {
    inbound: &'a Inbound,
    runtime: &'a dyn Runtime,
    last: Mutex<Last>,
}

/// The latest progress that the host was sent.
#[derive(Default)]
struct Last {
    at: Duration,
    progress: Option<f64>,
    total: Option<f64>,
    message: Option<String>,
    /// The server's own progress may not have come this far.
    is_ours: bool,
}

impl Last {
    fn next_progress(&self) -> f64 {
        self.progress.map_or(0.0, |progress| (progress + STEP).max(progress.next_up()))
    }
}

impl<'a> Heartbeat<'a> {
    pub(super) fn new(inbound: &'a Inbound, runtime: &'a dyn Runtime) -> Self {
        Self { inbound, runtime, last: Mutex::new(Last { at: runtime.now(), ..Last::default() }) }
    }

    /// Runs `work`, and sends progress whenever there has been none for a while.
    pub(super) async fn during<F: Future>(&self, work: F) -> F::Output {
        let mut work = pin!(work);
        // `--via` shows progress to a person, and has its own timeouts.
        if !self.inbound.notes.wants_progress() || self.inbound.only_server.is_some() {
            return work.await;
        }
        loop {
            let due = lock(&self.last).at + INTERVAL;
            if let Some(output) =
                within(self.runtime, due.saturating_sub(self.runtime.now()), &mut work).await
            {
                return output;
            }
            self.beat_if_due();
        }
    }

    fn beat_if_due(&self) {
        let mut last = lock(&self.last);
        let now = self.runtime.now();
        if now < last.at + INTERVAL {
            return;
        }
        last.progress = Some(last.next_progress());
        last.at = now;
        last.is_ours = true;
        let params = Object::default()
            .with("progress", &last.progress)
            .with_some("total", last.total)
            .with_some("message", last.message.as_ref());
        self.inbound.notes.progress(params);
    }

    /// Passes on the server's own progress.
    pub(super) fn pass_on(&self, mut params: Object<'_>) {
        let mut last = lock(&self.last);
        let mut progress = params.read::<f64>("progress");
        let is_behind = last.is_ours && progress <= last.progress;
        if is_behind {
            progress = Some(last.next_progress());
            params = params.with("progress", &progress);
        }
        *last = Last {
            at: self.runtime.now(),
            progress: progress.or(last.progress),
            total: params.read("total"),
            message: params.text("message"),
            is_ours: is_behind,
        };
        self.inbound.notes.progress(params);
    }
}
