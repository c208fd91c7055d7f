//! An engine that runs servers for other processes: how a command, or a gateway, uses one that is warm.
//!
//! Those processes keep their own engines, which find, check and ask as they would alone. Only
//! their connections to servers lead here.
//!
//! This is the command line's own. It is no part of the public API, and both ends of a connection
//! must be the same build.

mod front;
mod guest;

use std::fmt;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use self::guest::Guest;
pub use self::guest::GuestKind;
use crate::base::limits::Limits;
use crate::base::reply_budget::ReplyBudget;
use crate::calls::Engine;
use crate::functions::Mode;
use crate::gateway::Gateway;
use crate::ports::Streams;
use crate::roster::{Demand, Instance, Need, Setup, TOOLS};
use crate::server::{EndpointBuilder, Standing};
use crate::toolkit::Toolkit;

/// One engine, with a gateway's upkeep and a toolkit's search. Cloning is cheap.
#[derive(Clone)]
pub struct Session {
    engine: Engine,
    gateway: Gateway,
    toolkit: Toolkit,
    /// One for all guests.
    reply_budget: Arc<ReplyBudget>,
}

impl Session {
    /// Starts nothing and reads nothing yet.
    ///
    /// A legacy server is told once what its client can answer. With `is_for_gateways` that is all
    /// that a host may be able to, and otherwise what a command can.
    pub fn new(mut setup: Setup, is_for_gateways: bool) -> Self {
        setup.interaction = None;
        setup.sessions = None;
        setup.is_gateway = is_for_gateways;
        setup.watch = true;
        setup.follows_code = true;
        let engine = Engine::new(setup);
        Self {
            gateway: Gateway::on(engine.clone(), Mode::Search),
            toolkit: Toolkit::on(engine.clone()),
            reply_budget: ReplyBudget::new(&engine.registry.roster().servers.limits),
            engine,
        }
    }

    /// Lists, stops and restarts its servers, and takes a new config.
    pub fn gateway(&self) -> &Gateway {
        &self.gateway
    }

    /// Searches its tools.
    pub fn toolkit(&self) -> &Toolkit {
        &self.toolkit
    }

    /// The server that it has under `label`, if that is this very entry, and may be run.
    pub fn find(&self, label: &str, fingerprint: &str) -> Option<Hosted> {
        let registry = &self.engine.registry;
        let roster = registry.roster();
        let upstream = roster.servers.labelled(label)?;
        let server = Arc::clone(upstream.shared().ok()?);
        let is_same = upstream.spec.fingerprint_in(&registry.adapters().project) == fingerprint;
        is_same.then(|| Hosted { session: self.clone(), server })
    }

    /// Saves the lists of the running servers whose tools may have changed, for a command that is
    /// about to read them.
    pub async fn renew_running_lists(&self) {
        let mut running = self.instances();
        running.retain(|instance| instance.client.running().is_some());
        let renew = async |instance: &Arc<Instance>| {
            if instance.client.has_old_code() {
                instance.tools(Demand::named(Need::Running)).await;
            } else {
                instance.list_promptly(TOOLS).await;
            }
        };
        let mut renewals = Vec::new();
        for instance in &running {
            renewals.push(renew(instance));
        }
        join_all(renewals).await;
    }

    /// Has the next request read the saved lists again, since another process has renewed one.
    pub fn reread_saved_lists(&self) {
        for instance in self.instances() {
            instance.reread_saved_tools();
        }
    }

    fn instances(&self) -> Vec<Arc<Instance>> {
        let roster = self.engine.registry.roster();
        roster.servers.all().iter().filter_map(|upstream| upstream.shared().ok().cloned()).collect()
    }
}

/// One of a session's servers.
pub struct Hosted {
    session: Session,
    server: Arc<Instance>,
}

impl Hosted {
    /// Whether it is running now.
    pub fn is_running(&self) -> bool {
        self.server.client.running().is_some()
    }

    /// Whether it has a request in progress.
    pub fn is_busy(&self) -> bool {
        self.server.client.context.idle_for().is_none()
    }

    /// Serves it to one guest, until the guest hangs up. The guest's calls are then cancelled.
    ///
    /// # Errors
    /// If the guest can't be written to, or stops reading.
    pub async fn serve(self, kind: GuestKind, streams: Streams) -> io::Result<()> {
        let runtime = Arc::clone(&self.session.engine.registry.adapters().runtime);
        let label = self.server.label().to_string();
        let reply_budget = Arc::clone(&self.session.reply_budget);
        let guest = Guest::new(self.session, label, self.server.fingerprint().to_owned(), kind);
        // The guest has held what it sends to its own limits.
        let limits =
            Limits { message_bytes: usize::MAX, timeout: Duration::ZERO, ..Limits::default() };
        let builder = EndpointBuilder::new(Arc::new(guest), runtime).limits(limits);
        let standing = match kind {
            GuestKind::Command => Standing::OneOfMany,
            // It stops reading while it makes room, and all its callers would go with it.
            GuestKind::Gateway => Standing::Essential,
        };
        let endpoint = builder.sharing(&reply_budget).build()?;
        endpoint.serve_one(standing, streams.reader, streams.writer).await
    }
}

impl fmt::Debug for Hosted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hosted").field(self.server.label()).finish()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
