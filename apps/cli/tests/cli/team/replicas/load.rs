//! Callers that keep making calls through a balancer, and check what becomes of each.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use super::{Call, Counting, Reply};
use crate::Scratch;

/// How long a step may take on a busy machine before the test gives up.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plain,
    Question,
    /// The host approves, and then answers the server's question.
    HostApproval,
    TerminalApproval,
}

impl Kind {
    pub(super) const ALL: [Self; 4] =
        [Self::Plain, Self::Question, Self::HostApproval, Self::TerminalApproval];

    /// What the server counts for a call that finishes.
    fn runs(self) -> [usize; 2] {
        match self {
            Self::Plain | Self::TerminalApproval => [1, 0],
            Self::Question | Self::HostApproval => [1, 1],
        }
    }
}

pub(super) struct Load<'a> {
    url: &'a str,
    token: &'a str,
    /// Where a person approves.
    terminal: &'a Scratch,
    /// When the killed replica was known to be dead.
    pub(super) killed_at: OnceLock<Instant>,
    is_stopped: AtomicBool,
    /// Each call's id and kind, and whether it finished.
    calls: Mutex<Vec<(String, Kind, bool)>>,
    figures: Mutex<BTreeMap<String, usize>>,
}

/// Stops the callers, even if the test fails.
pub(super) struct StopGuard<'a>(pub(super) &'a Load<'a>);

impl Drop for StopGuard<'_> {
    fn drop(&mut self) {
        self.0.is_stopped.store(true, Ordering::SeqCst);
    }
}

impl<'a> Load<'a> {
    pub(super) fn new(url: &'a str, token: &'a str, terminal: &'a Scratch) -> Self {
        Self {
            url,
            token,
            terminal,
            killed_at: OnceLock::new(),
            is_stopped: AtomicBool::new(false),
            calls: Mutex::default(),
            figures: Mutex::default(),
        }
    }

    /// Makes one call after another, until the load is stopped.
    pub(super) fn keep_calling(&self, kind: Kind, caller: usize) {
        let _guard = StopGuard(self);
        for number in (0..).take_while(|_| !self.is_stopped.load(Ordering::SeqCst)) {
            let id = format!("{kind:?}-{caller}-{number}");
            let last = self.call(kind, &id);
            if let Some(last) = &last {
                assert!(matches!(last.text(), "done" | "Hello, you"), "{id}: {}", last.message);
            }
            self.count(format!(
                "{kind:?}: {}",
                if last.is_some() { "finished" } else { "cut off" }
            ));
            self.calls.lock().unwrap().push((id, kind, last.is_some()));
        }
    }

    /// Waits until five more calls of each kind have ended.
    pub(super) fn wait_for_progress(&self) {
        let ended = |kind| self.calls.lock().unwrap().iter().filter(|call| call.1 == kind).count();
        let before = Kind::ALL.map(|kind| (kind, ended(kind)));
        let start = Instant::now();
        while before.iter().any(|(kind, count)| ended(*kind) < count + 5) {
            assert!(start.elapsed() < PATIENCE && !self.is_stopped.load(Ordering::SeqCst));
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Checks that each call which finished ran once, and that none ran twice.
    pub(super) fn assert_runs(&self, server: &Counting) {
        for (id, kind, has_finished) in &*self.calls.lock().unwrap() {
            let runs = server.runs(id);
            assert!(runs[0] <= 1 && runs[1] <= 1, "{id} ran twice: {runs:?}");
            assert!(runs == kind.runs() || !has_finished, "{id}: {runs:?}");
        }
        println!("{:#?}", self.figures.lock().unwrap());
    }

    /// The last reply. `None` if the killed replica took the call with it.
    fn call(&self, kind: Kind, id: &str) -> Option<Reply> {
        match kind {
            Kind::Plain => self.send_once(&Call::new(self.token, "plain", id)),
            Kind::Question => {
                let call = Call::new(self.token, "question", id);
                self.send_once(&call.answering(&self.send_once(&call)?))
            }
            Kind::HostApproval => {
                let call = Call::new(self.token, "greet", id);
                let mut reply = self.send_until_answered(&call).0;
                for _ in ["the approval", "the server's question"] {
                    let is_spent = |reply: &Reply| reply.text().contains("used already");
                    reply = self.send_approved(&call.answering(&reply), is_spent)?;
                }
                Some(reply)
            }
            Kind::TerminalApproval => {
                let call = Call::new(self.token, "guarded", id).headless();
                let asked = self.send_until_answered(&call).0;
                self.approve(asked.pending_id().unwrap_or_else(|| panic!("{}", asked.message)));
                self.send_approved(&call, |reply| reply.pending_id().is_some())
            }
        }
    }

    /// An approval may be gone in one case only: the killed replica had this very request.
    fn send_approved(&self, call: &Call, is_spent: fn(&Reply) -> bool) -> Option<Reply> {
        let (reply, was_in_flight) = self.send_until_answered(call);
        if !is_spent(&reply) {
            return Some(reply);
        }
        assert!(was_in_flight, "an approval was lost: {}", reply.message);
        None
    }

    /// For a request that is safe to repeat. It also says whether the killed replica may have had it.
    fn send_until_answered(&self, call: &Call) -> (Reply, bool) {
        let mut was_in_flight = false;
        loop {
            let sent_at = Instant::now();
            match self.send_once(call) {
                Some(reply) => return (reply, was_in_flight),
                None => was_in_flight |= self.killed_at.get().is_none_or(|then| sent_at < *then),
            }
        }
    }

    /// Sends `call` again only where the gateway says that it ran nothing. `None` is nginx's 502.
    fn send_once(&self, call: &Call) -> Option<Reply> {
        let start = Instant::now();
        loop {
            let reply = call.send(self.url);
            let failure = &reply.message["result"]["_meta"]["pegboard/failure"];
            self.count("requests".to_owned());
            let refusal = match reply.status {
                502 => "502 from nginx",
                503 => "503",
                200 if failure["kind"] == "store" => "store failed during the request",
                200 if reply.text().contains("another replica") => "held at another replica",
                200 => return Some(reply),
                status => panic!("{status}: {}", reply.message),
            };
            assert!(!reply.message.to_string().contains("127.0.0.1"), "{}", reply.message);
            self.count(format!("refused: {refusal}"));
            if reply.status == 502 {
                return None;
            }
            assert!(start.elapsed() < PATIENCE, "{}", reply.message);
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn approve(&self, id: &str) {
        let start = Instant::now();
        loop {
            let ran = self.terminal.run_typing(&format!("approve {id}"), "y\n");
            if ran.code == 0 || ran.stderr.contains("approved already") {
                return;
            }
            assert!(!ran.stderr.contains("unknown, used"), "a request was lost: {}", ran.stderr);
            assert!(start.elapsed() < PATIENCE, "{}", ran.stderr);
            self.count("refused: `approve`".to_owned());
            thread::sleep(Duration::from_millis(200));
        }
    }

    fn count(&self, what: String) {
        *self.figures.lock().unwrap().entry(what).or_default() += 1;
    }
}
