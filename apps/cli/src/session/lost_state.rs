//! Telling a command that a server's state is gone, where no running session knows of it.

use std::time::Duration;

use pegboard::config::Folders;
use pegboard::ports::ServerEntry;

use super::Place;
use super::memos::Memo;

/// Two commands this close together are likely meant to build on each other.
const RECENT: Duration = Duration::from_secs(5 * 60);

/// Has the id of the session in which a command last used `server`.
fn last_session(folders: &Folders, place: &Place, server: &ServerEntry) -> Memo {
    Memo::new(folders, &["session", &place.key(), &server.label])
}

/// Records a use in the session `id`. Gives a note if the last one was in an earlier session.
pub(super) fn in_session(
    folders: &Folders,
    place: &Place,
    id: &str,
    server: &ServerEntry,
) -> Option<String> {
    let memo = last_session(folders, place, server);
    let earlier: Option<String> = memo.read();
    if earlier.as_deref() == Some(id) {
        return None;
    }
    memo.write(id);
    earlier.map(|_| {
        format!("{} was restarted, since its session had ended. Its state is gone.", server.label)
    })
}

/// Records a use by a command that runs alone. Gives a note if it may count on an earlier one's
/// state. `would_have_joined` is whether it is alone only because no session runs at `place`.
pub(super) fn alone(
    folders: &Folders,
    place: &Place,
    would_have_joined: bool,
    server: &ServerEntry,
) -> Option<String> {
    let label = &server.label;
    let last_use = Memo::new(folders, &["alone", &place.key(), label, &server.fingerprint]);
    let was_used_lately = last_use.age().is_some_and(|age| age < RECENT);
    if server.own_variables.is_some() {
        last_use.write(());
    }
    let mut note = if would_have_joined && last_session(folders, place, server).remove() {
        format!("{label} was started afresh, since its session has ended. Its state is gone.")
    } else if was_used_lately {
        format!("{label} was started afresh, so its state from the last command is gone.")
    } else {
        return None;
    };
    note += " `pegboard start` keeps servers running between commands.";
    if !place.files.is_empty() {
        note += " With --config, it and they need --session NAME.";
    }
    Some(note)
}
