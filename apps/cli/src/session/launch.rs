//! Starting a session's process, once however many ask at the same time.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use pegboard::config::Folders;
use tokio::sync::oneshot;

use super::place::all_sessions;
use super::{Connection, Place, SessionError, memos, socket};
use crate::pruning::remove_old;

/// What a session prints once it listens. Anything else is why it can't.
pub(super) const READY: &str = "ready";
/// Held by whoever is starting the session.
const START_LOCK: &str = "start.lock";
/// Held by the session, until its servers have stopped.
pub(super) const LIFE_LOCK: &str = "life.lock";
/// Long enough for an earlier session to stop its servers.
pub(super) const START_WAIT: Duration = Duration::from_secs(15);
const LOCK_POLL: Duration = Duration::from_millis(5);

pub(super) async fn start(folders: &Folders, place: &Place) -> Result<Connection, SessionError> {
    match tokio::time::timeout(START_WAIT, start_once(folders, place)).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(error)) => Err(SessionError::CannotStart(error.to_string())),
        Err(_) => Err(SessionError::CannotStart("it took too long".to_owned())),
    }
}

async fn start_once(
    folders: &Folders,
    place: &Place,
) -> io::Result<Result<Connection, SessionError>> {
    let folder = place.folder(folders);
    socket::make_private(&folder)?;
    let _only_starter = lock(&folder.join(START_LOCK)).await?;
    match Connection::open(folders, place).await {
        Err(SessionError::NotRunning | SessionError::Died) => {}
        outcome => return Ok(outcome),
    }
    spawn(&folder, place).await?;
    remove_old(&all_sessions(folders), memos::KEPT_FOR, |folder| !socket::exists(folder));
    Ok(Connection::open(folders, place).await)
}

/// Returns once the process listens.
async fn spawn(folder: &Path, place: &Place) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("session-process").args(place.config_flags());
    command.args(place.name.iter().map(|name| format!("--session={name}")));
    command.args(place.shared.iter().map(|entry| format!("--shared={entry}")));
    command.args(place.call.iter().map(|call| format!("--call={call}")));
    // It would mean another folder there, if it is relative.
    if let Some(home) = std::env::var_os("PEGBOARD_HOME").filter(|home| !home.is_empty()) {
        command.env("PEGBOARD_HOME", std::path::absolute(home)?);
    }
    let log = File::create(folder.join("log"))?;
    // A call's own session runs its server where the command would have.
    if place.call.is_none() {
        command.current_dir(&place.project);
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    let mut child = command.spawn()?;
    let stdout = child.stdout.take().ok_or(ErrorKind::BrokenPipe)?;

    let (said, first_line) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        said.send(BufReader::new(stdout).lines().next()).ok();
        // A gateway may outlive the session, which would stay a zombie.
        child.wait().ok();
    })?;
    match first_line.await.ok().flatten().transpose()? {
        Some(line) if line == READY => Ok(()),
        Some(reason) => Err(io::Error::other(reason)),
        None => Err(io::Error::other("its process ended at once")),
    }
}

/// Waits for the lock on `path`, which lasts as long as the file that it gives.
pub(super) async fn lock(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// Removes the socket in `folder`, unless its session is alive.
pub(super) fn remove_dead_socket(folder: &Path) {
    if let Ok(life) = File::open(folder.join(LIFE_LOCK))
        && life.try_lock().is_ok()
    {
        socket::remove(folder);
    }
}
