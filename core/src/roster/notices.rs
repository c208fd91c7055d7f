//! Telling each caller, once, that a server has lost what it kept in memory.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Instance, Registry};
use crate::base::sync::lock;
use crate::client::{Client, Connection, Ending, Run};
use crate::model::Caller;

/// Past this many pairs of a server and a caller, the pair that was used longest ago is forgotten.
const MAX_USES: usize = 10_000;

/// Which run of each server each caller used last. It goes by labels, so it outlives any config.
#[derive(Default)]
pub(super) struct Notices {
    /// A caller may choose its own name, so only a hash of that is kept.
    hasher: RandomState,
    uses: Mutex<Uses>,
}

#[derive(Default)]
struct Uses {
    by_server_and_caller: BTreeMap<u64, LastUse>,
    count: u64,
}

struct LastUse {
    run: Arc<Run>,
    /// A remote server with no session loses nothing when our connection to it ends.
    holds_state: bool,
    /// The number of the latest notice from outside that the caller needn't be told again.
    outside_notice: Option<u64>,
    /// A later use has a greater one.
    order: u64,
}

impl Registry {
    /// Like [`Self::take_notice_from`], for a request that failed, and so has only a `label`.
    pub(crate) fn take_notice(
        &self,
        label: &str,
        caller: &Caller,
        key: impl Hash,
    ) -> Option<String> {
        let server = self.roster().servers.labelled(label)?.instance_for(caller).ok()?;
        self.take_notice_from(&server, caller, key)
    }

    /// Records that a caller has just had a call, a read or a prompt on `server`. If the run that
    /// they used before that has ended, it gives the sentence that says so.
    ///
    /// `key` tells apart those who act as one `caller`, such as two hosts with the same token.
    pub(crate) fn take_notice_from(
        &self,
        server: &Instance,
        caller: &Caller,
        key: impl Hash,
    ) -> Option<String> {
        let id = self.notices.hasher.hash_one((server.label(), caller.identity(), key));
        let client = &server.client;
        let connection = client.latest();
        let outside = client.outside_notice();
        let outside_number = outside.as_ref().map(|notice| notice.number);

        let mut uses = lock(&self.notices.uses);
        let order = uses.next_order();
        let mut notice = None;
        if let Some(last) = uses.by_server_and_caller.get_mut(&id) {
            last.order = order;
            if last.outside_notice < outside_number {
                last.outside_notice = outside_number;
                notice = outside.map(|notice| notice.text.to_string());
            }
            if !last.is_outlived(connection.as_deref()) {
                return notice;
            }
            if last.holds_state {
                notice = Some(sentence(client, &last.run, connection.is_some()));
                uses.by_server_and_caller.remove(&id);
            }
        }
        if let Some(connection) = connection
            && connection.run().is_used()
        {
            let run = Arc::clone(connection.run());
            let holds_state = client.is_process() || connection.has_session();
            uses.insert(id, LastUse { run, holds_state, outside_notice: outside_number, order });
        }
        notice
    }
}

impl Uses {
    fn next_order(&mut self) -> u64 {
        self.count += 1;
        self.count
    }

    fn insert(&mut self, id: u64, last: LastUse) {
        let all = &mut self.by_server_and_caller;
        if all.len() >= MAX_USES
            && let Some((&oldest, _)) = all.iter().min_by_key(|(_, last)| last.order)
        {
            all.remove(&oldest);
        }
        all.insert(id, last);
    }
}

impl LastUse {
    /// Whether the server has moved on from this run, given its `latest` connection.
    ///
    /// A crash in the caller's own request doesn't count yet: the failure says that much, and the
    /// next request hears of the restart. A slow request may also end on a run that is older.
    fn is_outlived(&self, latest: Option<&Connection>) -> bool {
        match latest {
            Some(connection) => connection.run().number > self.run.number,
            None => self.run.ending().is_some(),
        }
    }
}

fn sentence(client: &Client, ended: &Run, has_started_again: bool) -> String {
    let label = &client.context.label;
    let event = match (client.is_process(), has_started_again) {
        (true, true) => format!("{label} was restarted"),
        (true, false) => format!("{label} has stopped"),
        (false, true) => format!("The session with {label} was restarted"),
        (false, false) => format!("The session with {label} has ended"),
    };
    // Only a new config puts another run in the place of one that goes on.
    let cause = cause(ended.ending().unwrap_or(Ending::EntryChanged));
    format!("{event} ({cause}), so what it kept in memory is gone.")
}

fn cause(ending: Ending) -> String {
    match ending {
        Ending::Exited(exit) => format!("its process {exit}"),
        Ending::ConnectionLost => "the connection to it was lost".to_owned(),
        Ending::SessionExpired => "the server no longer knew it".to_owned(),
        Ending::Idle(time) => format!("it had been idle for {}", in_words(time)),
        Ending::EntryChanged => "its entry in the config changed".to_owned(),
        Ending::NewCode => "its program or source file changed".to_owned(),
        Ending::SignInChanged => "its sign-in changed".to_owned(),
        Ending::StoppedOnRequest => "someone stopped it".to_owned(),
        Ending::RestartedOnRequest => "someone asked for a restart".to_owned(),
    }
}

/// `time` in the largest unit that divides it.
fn in_words(time: Duration) -> String {
    let millis = time.as_millis();
    let (size, unit) = [(3_600_000, "hour"), (60_000, "minute"), (1000, "second")]
        .into_iter()
        .find(|(size, _)| millis.is_multiple_of(*size))
        .unwrap_or((1, "millisecond"));
    match millis / size {
        1 => format!("1 {unit}"),
        count => format!("{count} {unit}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_given_in_its_largest_whole_unit() {
        let words = [600_000, 3_600_000, 90_000, 1500].map(Duration::from_millis).map(in_words);
        assert_eq!(words, ["10 minutes", "1 hour", "90 seconds", "1500 milliseconds"]);
    }
}
