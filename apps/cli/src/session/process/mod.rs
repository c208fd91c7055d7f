//! A session's own process: from its start, through its guests, to its end.

mod answers;
mod detach;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use pegboard::session::{Hosted, Session};
use pegboard::text::one_line;
use tokio::sync::{Mutex, Notify};

pub(crate) use self::detach::detach;
use super::launch::{LIFE_LOCK, READY, START_WAIT, lock};
use super::messages::{Channel, Greeting, store_digest, this_build};
use super::searches::Searches;
use super::socket::{self, Listener};
use super::{Place, variables};
use crate::args::Cli;
use crate::error::{CliError, Exit};
use crate::follow::Follower;
use crate::output::Output;
use crate::wiring::Wiring;
use crate::{memory, signals};

/// A session with no server and no guest ends after this long.
const IDLE_LIFE: Duration = Duration::from_secs(60 * 60);
/// How often it checks that it is still wanted. Its hosts expect a new config within two seconds.
const TICK: Duration = Duration::from_millis(400);
const QUICK_TICK: Duration = Duration::from_millis(100);
const SLOW_TICK: Duration = Duration::from_secs(1);

/// What all of a session's tasks share.
struct Daemon {
    session: Session,
    greeting: Greeting,
    folder: PathBuf,
    config: Mutex<Followed>,
    searches: Searches,
    guests: AtomicUsize,
    past_guests: AtomicUsize,
    last_busy: Mutex<Instant>,
    asked_to_end: Notify,
}

struct Followed {
    follower: Follower,
    digest: String,
}

/// Serves until the session ends. Its starter reads one line of stdout, and nothing more is printed there.
pub(crate) async fn run(
    cli: &Cli,
    output: &Output,
    shared: Option<String>,
    call: Option<String>,
) -> Result<Exit, CliError> {
    let (signal, _) = signals::two();
    let started = start(cli, output, shared, call).await;
    let first_line = match &started {
        Ok(_) => READY.to_owned(),
        Err(error) => one_line(&error.to_string(), 1000),
    };
    writeln!(io::stdout(), "{first_line}").ok();
    let (daemon, listener, life) = started?;

    tokio::select! {
        () = daemon.accept(&listener) => {}
        () = daemon.until_unwanted() => {}
        () = daemon.asked_to_end.notified() => {}
        () = signal => {}
    }
    socket::remove(&daemon.folder);
    drop(listener);
    daemon.session.gateway().shutdown().await;
    drop(life);
    if daemon.greeting.place.call.is_some() {
        std::fs::remove_dir_all(&daemon.folder).ok();
    }
    Ok(Exit::Done)
}

async fn start(
    cli: &Cli,
    output: &Output,
    shared: Option<String>,
    call: Option<String>,
) -> Result<(Arc<Daemon>, Listener, std::fs::File), CliError> {
    let wiring = Wiring::new(cli, output).await?;
    let is_for_gateways = shared.is_some();
    let place = Place {
        shared,
        call,
        ..Place::here(&wiring.folders, &cli.global, cli.global.session.clone())?
    };
    let folder = place.folder(&wiring.folders);
    let cannot = |error: io::Error| CliError::Usage(format!("{}: {error}", folder.display()));
    socket::make_private(&folder).map_err(cannot)?;
    let life = lock(&folder.join(LIFE_LOCK)).await.map_err(cannot)?;

    let digest = wiring.builder.clone().configuration().digest(&place.project_name());
    let session =
        wiring.builder.clone().project(place.project_name()).build_session(is_for_gateways)?;
    let listener = Listener::bind(&folder).map_err(cannot)?;
    let pid = std::process::id();
    let daemon = Daemon {
        session,
        greeting: Greeting {
            build: this_build().to_owned(),
            pid,
            id: format!("{pid} {}", humantime::format_rfc3339_nanos(SystemTime::now())),
            place,
            variables: variables::THAT_COUNT.clone(),
            store: store_digest(wiring.config()),
        },
        searches: Searches::new(&wiring.folders),
        config: Mutex::new(Followed { follower: wiring.into_follower(), digest }),
        folder,
        guests: AtomicUsize::new(0),
        past_guests: AtomicUsize::new(0),
        last_busy: Mutex::new(Instant::now()),
        asked_to_end: Notify::new(),
    };
    Ok((Arc::new(daemon), listener, life))
}

impl Daemon {
    async fn accept(self: &Arc<Self>, listener: &Listener) {
        loop {
            match listener.accept().await {
                // A folder of the same name is another project, and needs a session of its own.
                Ok(_) if self.has_lost_its_project() => return socket::remove(&self.folder),
                Ok(halves) => {
                    self.guests.fetch_add(1, Ordering::AcqRel);
                    tokio::spawn(Arc::clone(self).handle(Channel::new(halves)));
                }
                Err(error) => {
                    tracing::warn!("a connection was refused: {error}");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }

    async fn handle(self: Arc<Self>, channel: Channel) {
        if let Err(error) = self.answer(channel).await {
            tracing::debug!("a connection ended: {error}");
        }
        *self.last_busy.lock().await = Instant::now();
        self.past_guests.fetch_add(1, Ordering::AcqRel);
        // One that was only listed may be about to be called, for as long as a guest is here.
        if self.guests.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.session.gateway().stop_unused().await;
        }
    }

    /// Takes the config as its files are now. A command finds a mistake in them by itself.
    async fn follow_config(&self) {
        let mut config = self.config.lock().await;
        if let Some(configuration) = config.follower.next() {
            config.digest = configuration.digest(&self.greeting.place.project_name());
            self.session.gateway().reconfigure(configuration);
        }
    }

    /// Returns when no one can reach the session any more, or no one has wanted it for long.
    async fn until_unwanted(&self) {
        if self.greeting.place.call.is_some() {
            return self.until_call_is_stored().await;
        }
        let shared = self.greeting.place.shared_entry();
        let find_shared =
            || shared.and_then(|(label, fingerprint)| self.session.find(label, fingerprint));
        let mut shared_server = find_shared();
        let mut guests_at_last_release = 0;
        while socket::exists(&self.folder) && !self.has_lost_its_project() {
            tokio::time::sleep(if shared.is_some() { TICK } else { SLOW_TICK }).await;
            if self.has_been_idle_for(IDLE_LIFE).await {
                return;
            }
            let past_guests = self.past_guests.load(Ordering::Acquire);
            if past_guests != guests_at_last_release {
                guests_at_last_release = past_guests;
                memory::release_freed();
            }
            if shared.is_some() {
                // A gateway connects once, and then sends many requests.
                self.follow_config().await;
                match find_shared() {
                    Some(server) => shared_server = Some(server),
                    // A changed entry gets a session of its own.
                    None if !shared_server.as_ref().is_some_and(Hosted::is_busy) => return,
                    None => {}
                }
            }
        }
    }

    /// Its command stays connected until it has handed the call over, or has given up.
    async fn until_call_is_stored(&self) {
        let started_at = Instant::now();
        while socket::exists(&self.folder) {
            tokio::time::sleep(QUICK_TICK).await;
            let has_had_command =
                self.past_guests.load(Ordering::Acquire) > 0 || started_at.elapsed() > START_WAIT;
            if has_had_command && !self.is_in_use() {
                return;
            }
        }
    }

    fn is_in_use(&self) -> bool {
        self.guests.load(Ordering::Acquire) > 0 || self.session.toolkit().holds_calls()
    }

    async fn has_been_idle_for(&self, time: Duration) -> bool {
        let mut last_busy = self.last_busy.lock().await;
        if self.is_in_use() || !self.session.gateway().running().is_empty() {
            *last_busy = Instant::now();
        }
        last_busy.elapsed() >= time
    }

    fn has_lost_its_project(&self) -> bool {
        let place = &self.greeting.place;
        place.call.is_none() && std::env::current_dir().ok().as_ref() != Some(&place.project)
    }
}
