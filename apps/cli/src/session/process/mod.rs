//! A session's own process: from its start, through its guests, to its end.

mod answers;
mod detach;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use pegboard::session::Session;
use pegboard::text::one_line;
use tokio::sync::{Mutex, watch};

pub(crate) use self::detach::detach;
use super::launch::{LIFE_LOCK, READY, lock};
use super::messages::{Channel, Greeting, this_build};
use super::searches::Searches;
use super::socket::{self, Listener};
use super::{Place, variables};
use crate::args::Cli;
use crate::error::{CliError, Exit};
use crate::follow::Follower;
use crate::output::Output;
use crate::signals;
use crate::wiring::Wiring;

/// A session with no server and no guest ends after this long.
const IDLE_LIFE: Duration = Duration::from_secs(60 * 60);
/// How often it checks that it is still wanted. Its hosts expect a new config within two seconds.
const TICK: Duration = Duration::from_millis(400);
const SLOW_TICK: Duration = Duration::from_secs(2);
/// How long those who asked for its end get to be told.
const LAST_WORDS: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Serving,
    Ending,
    Ended,
}

/// What all of a session's tasks share.
struct Host {
    session: Session,
    greeting: Greeting,
    folder: PathBuf,
    config: Mutex<Followed>,
    searches: Searches,
    guests: AtomicUsize,
    last_busy: Mutex<Instant>,
    stage: watch::Sender<Stage>,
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
) -> Result<Exit, CliError> {
    let (signal, _) = signals::two();
    let started = start(cli, output, shared).await;
    let first_line = match &started {
        Ok(_) => READY.to_owned(),
        Err(error) => one_line(&error.to_string(), 1000),
    };
    writeln!(io::stdout(), "{first_line}").ok();
    let (host, listener, life) = started?;

    let mut stage = host.stage.subscribe();
    tokio::select! {
        () = host.accept(&listener) => {}
        () = host.until_unwanted() => {}
        _ = stage.wait_for(|stage| *stage != Stage::Serving) => {}
        () = signal => {}
    }
    socket::remove(&host.folder);
    drop(listener);
    host.stage.send_replace(Stage::Ending);
    host.session.gateway().shutdown().await;
    drop(life);
    drop(stage);
    host.stage.send_replace(Stage::Ended);
    tokio::time::timeout(LAST_WORDS, host.stage.closed()).await.ok();
    Ok(Exit::Done)
}

async fn start(
    cli: &Cli,
    output: &Output,
    shared: Option<String>,
) -> Result<(Arc<Host>, Listener, std::fs::File), CliError> {
    let wiring = Wiring::new(cli, output).await?;
    let is_for_gateways = shared.is_some();
    let place =
        Place { shared, ..Place::here(&wiring.folders, &cli.global, cli.global.session.clone())? };
    let folder = place.folder(&wiring.folders);
    let cannot = |error: io::Error| CliError::Usage(format!("{}: {error}", folder.display()));
    socket::make_private(&folder).map_err(cannot)?;
    let life = lock(&folder.join(LIFE_LOCK)).await.map_err(cannot)?;

    let digest = wiring.builder.clone().configuration().digest(&place.project_name());
    let session =
        wiring.builder.clone().project(place.project_name()).build_session(is_for_gateways)?;
    let listener = Listener::bind(&folder).map_err(cannot)?;
    let pid = std::process::id();
    let host = Host {
        session,
        greeting: Greeting {
            build: this_build().to_owned(),
            pid,
            id: format!("{pid} {}", humantime::format_rfc3339_nanos(SystemTime::now())),
            place,
            variables: variables::that_count(),
        },
        searches: Searches::new(&wiring.folders),
        config: Mutex::new(Followed { follower: wiring.into_follower(), digest }),
        folder,
        guests: AtomicUsize::new(0),
        last_busy: Mutex::new(Instant::now()),
        stage: watch::Sender::new(Stage::Serving),
    };
    Ok((Arc::new(host), listener, life))
}

impl Host {
    async fn accept(self: &Arc<Self>, listener: &Listener) {
        loop {
            match listener.accept().await {
                // A folder of the same name is another project, and needs a session of its own.
                Ok(_) if self.has_lost_its_project() => return socket::remove(&self.folder),
                Ok(halves) => {
                    self.guests.fetch_add(1, Ordering::AcqRel);
                    tokio::spawn(Arc::clone(self).entertain(Channel::new(halves)));
                }
                Err(error) => {
                    tracing::warn!("a connection was refused: {error}");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }

    async fn entertain(self: Arc<Self>, channel: Channel) {
        if let Err(error) = self.answer(channel).await {
            tracing::debug!("a connection ended: {error}");
        }
        *self.last_busy.lock().await = Instant::now();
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
        let is_for_gateways = self.greeting.place.shared.is_some();
        while socket::exists(&self.folder) && !self.has_lost_its_project() {
            let has_guests = self.guests.load(Ordering::Acquire) > 0;
            let mut last_busy = self.last_busy.lock().await;
            if has_guests || !self.session.gateway().running().is_empty() {
                *last_busy = Instant::now();
            } else if last_busy.elapsed() >= IDLE_LIFE {
                return;
            }
            drop(last_busy);
            // A gateway connects once, and then sends many requests.
            if is_for_gateways {
                self.follow_config().await;
            }
            tokio::time::sleep(if is_for_gateways { TICK } else { SLOW_TICK }).await;
        }
    }

    fn has_lost_its_project(&self) -> bool {
        std::env::current_dir().ok().as_ref() != Some(&self.greeting.place.project)
    }
}
