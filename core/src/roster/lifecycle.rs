//! Taking a new config, and stopping servers.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_channel::Receiver;
use futures::future::{FutureExt, join_all, join3};

use super::{Configuration, Demand, Instance, Need, Registry, Roster, Servers, Upstream};
use crate::base::sync::lock;
use crate::client::Ending;
use crate::ports::ServerState;

/// How often a replaced server is checked for calls that it still has.
const RETIREMENT_CHECK: Duration = Duration::from_millis(100);
/// How often a long-lived process looks for old lists, and for sign-ins that were made elsewhere.
const LIST_CHECK: Duration = Duration::from_secs(5 * 60);
/// How long a caller's own list of an isolated server's tools outlasts its last use. An issuer's
/// callers come and go without end.
const ABSENCE: Duration = Duration::from_secs(24 * 60 * 60);
/// The bounds on the time between two looks for idle servers.
const SHORTEST_IDLE_CHECK: Duration = Duration::from_millis(50);
const LONGEST_IDLE_CHECK: Duration = Duration::from_secs(30);

impl Registry {
    /// Publishes a roster for `configuration`. A server whose entry is unchanged goes on running,
    /// and any other is stopped once its calls have finished.
    pub(crate) fn reconfigure(&self, configuration: Configuration) {
        let mut current = lock(&self.current);
        let old = Arc::clone(&current.servers);
        let new = Arc::new(Servers::new(configuration, Some(&old), &self.environment));
        if new.limits.starts != old.limits.starts {
            self.environment.limit_starts(new.limits.starts);
        }
        *current = Arc::new(Roster::new(Arc::clone(&new), self.environment.generation(), None));
        drop(current);

        for upstream in old.all() {
            let successor = new.labelled(&upstream.label);
            if !successor.is_some_and(|successor| successor.continues(upstream)) {
                self.unregister(upstream);
            }
        }
        for upstream in new.all() {
            if old.labelled(&upstream.label).is_some_and(|previous| upstream.continues(previous)) {
                // The new limits may make its list expire sooner.
                self.environment.schedule.make_due(&upstream.label);
            } else {
                self.register(upstream);
            }
        }
        self.reconfigured.publish(&());
    }

    /// Gives an item after each new config.
    pub(crate) fn reconfigurations(&self) -> Receiver<()> {
        self.reconfigured.listen()
    }

    /// Puts a new server on the schedule, and tells the observer of it.
    pub(super) fn register(&self, upstream: &Upstream) {
        if upstream.shared().is_ok() {
            self.environment.schedule.make_due(&upstream.label);
        }
        let Some(observer) = &self.adapters().observer else { return };
        let label = &upstream.label;
        match upstream.shared() {
            Ok(_) => observer.server_changed(label, ServerState::Stopped, None),
            Err(_) if upstream.is_hidden => {}
            Err(_) if upstream.is_switched_off() => {
                observer.server_changed(label, ServerState::Disabled, None)
            }
            Err(error) => observer.server_changed(label, ServerState::Failed, Some(&error)),
        }
    }

    /// Lets go of a server that the new config has replaced or removed.
    fn unregister(&self, upstream: &Upstream) {
        for instance in upstream.instances() {
            self.retire(instance);
        }
        self.environment.schedule.remove(&upstream.label);
        if let Some(observer) = &self.adapters().observer
            && !upstream.is_hidden
        {
            observer.server_changed(&upstream.label, ServerState::Disabled, None);
        }
    }

    fn retire(&self, instance: Arc<Instance>) {
        instance.client.retire();
        instance.renewals.cancel();
        lock(&self.retiring).push(Arc::clone(&instance));
        let retiring = Arc::downgrade(&self.retiring);
        let stop_when_idle = async move {
            while !instance.client.stop_if_idle_for(Duration::ZERO).await {
                instance.client.context.runtime().sleep(RETIREMENT_CHECK).await;
            }
            if let Some(retiring) = retiring.upgrade() {
                lock(&retiring).retain(|other| !Arc::ptr_eq(other, &instance));
            }
        };
        self.runtime().spawn(stop_when_idle.boxed());
    }

    /// Ends every running server in good order.
    pub(crate) async fn stop_all(&self) {
        let mut instances = self.instances();
        instances.extend(lock(&self.retiring).iter().cloned());
        join_all(instances.iter().map(|instance| instance.stop(Ending::StoppedOnRequest))).await;
    }

    /// The upkeep of a long-lived process. It runs for as long as there is a `registry`.
    pub(crate) async fn maintain(registry: Weak<Self>) {
        let idle_servers = async {
            while let Some(registry) = registry.upgrade() {
                let pause = registry.stop_idle_servers().await;
                let timer = registry.runtime().sleep(pause);
                drop(registry);
                timer.await;
            }
        };
        let lists = async {
            while let Some(registry) = registry.upgrade() {
                registry.check_lists().await;
                for upstream in registry.roster().servers.all() {
                    upstream.forget_absent_callers(ABSENCE);
                }
                let timer = registry.runtime().sleep(LIST_CHECK);
                drop(registry);
                timer.await;
            }
        };
        join3(idle_servers, lists, Self::follow_pins(registry.clone())).await;
    }

    /// Stops the servers that have been idle for long enough, and says when to look again.
    async fn stop_idle_servers(&self) -> Duration {
        let instances = self.instances();
        let mut pause = LONGEST_IDLE_CHECK;
        let mut stops = Vec::new();
        for instance in &instances {
            let timeout = instance.client.context.limits().idle_timeout;
            if timeout.is_zero() {
                continue;
            }
            pause = pause.min(timeout / 4);
            if instance.client.running().is_some() {
                stops.push(instance.client.stop_if_idle_for(timeout));
            }
        }
        join_all(stops).await;
        pause.max(SHORTEST_IDLE_CHECK)
    }

    async fn check_lists(&self) {
        let roster = self.roster();
        for upstream in roster.servers.enabled() {
            if let Ok(instance) = upstream.shared() {
                // This reads the saved list again if the account has changed.
                instance.tools(Demand::of_all(Need::Saved)).await;
                self.environment.schedule.plan(instance);
            }
        }
        self.renew_old_lists(&roster, Upstream::is_remote);
    }

    pub(super) fn instances(&self) -> Vec<Arc<Instance>> {
        let servers = Arc::clone(&lock(&self.current).servers);
        servers.all().iter().flat_map(|upstream| upstream.instances()).collect()
    }
}

impl Instance {
    /// Stops the server once its calls have finished, if its code has changed since it started.
    pub(crate) async fn stop_if_edited(&self) {
        if self.client.has_old_code() {
            self.announce_next_list();
            // Boxed, so that other calls don't pay for the size of this.
            Box::pin(self.client.stop_old_code()).await;
        }
    }
}

impl Drop for Registry {
    /// A renewal holds its server, and would otherwise go on to start it.
    fn drop(&mut self) {
        for instance in self.instances() {
            instance.renewals.cancel();
        }
    }
}
