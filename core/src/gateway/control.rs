//! Seeing which of a gateway's servers run, and stopping or restarting one.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use super::Gateway;
use crate::client::Ending;
use crate::model::Error;
use crate::roster::{Instance, Upstream};

/// A server's process, or the connection to a remote server.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunningServer {
    /// The server's label.
    pub label: String,
    /// The id of its process. A remote server has none.
    pub pid: Option<u32>,
    /// How long nothing has used it. This is zero while it is in use.
    pub idle: Duration,
}

impl Gateway {
    /// The servers that are running, in the config's order, without those in this process.
    ///
    /// An isolated server is listed once for each of its processes.
    pub fn running(&self) -> Vec<RunningServer> {
        let mut running = Vec::new();
        for instance in self.outside_instances() {
            if let Some(connection) = instance.client.running() {
                running.push(RunningServer {
                    label: instance.label().to_string(),
                    pid: connection.process_id(),
                    idle: instance.client.context.idle_for().unwrap_or_default(),
                });
            }
        }
        running
    }

    /// Stops a server now, and says whether it was running. Its calls in progress fail, and the
    /// next request starts it again.
    ///
    /// # Errors
    /// If there is no such server.
    pub async fn stop_server(&self, name: &str) -> Result<bool, Error> {
        Ok(stop(&*self.upstream(name)?, Ending::StoppedOnRequest).await)
    }

    /// Stops a server as [`stop_server`](Self::stop_server) does, starts it, and lists its tools.
    ///
    /// # Errors
    /// If there is no such server, if it may not be used, or if it fails to start.
    pub async fn restart_server(&self, name: &str) -> Result<(), Error> {
        let upstream = self.upstream(name)?;
        let instance = upstream.shared()?;
        // Otherwise `stop_unused` could take it as soon as it has started.
        let _busy = instance.client.context.busy();
        stop(&upstream, Ending::RestartedOnRequest).await;
        instance.announce_next_list();
        instance.start(true).await?;
        instance.client.connect().await?.run().mark_used();
        Ok(())
    }

    /// Stops each idle server that has had no tool call, resource read or prompt since it started,
    /// such as one that was started only to be listed. One that was restarted by name is kept.
    pub async fn stop_unused(&self) {
        let instances = self.outside_instances();
        join_all(instances.iter().map(|instance| instance.client.stop_if_unused())).await;
    }

    /// The last 200 lines that a server printed on stderr, with its secrets taken out.
    ///
    /// They are kept when it stops or crashes, until its entry changes.
    ///
    /// # Errors
    /// If there is no such server, or if it may not be used.
    pub fn server_log(&self, name: &str) -> Result<Vec<String>, Error> {
        Ok(self.upstream(name)?.shared()?.client.context.log.lines())
    }

    fn upstream(&self, name: &str) -> Result<Arc<Upstream>, Error> {
        self.0.engine.registry.roster().servers.named(name).cloned()
    }

    /// The instances of all servers that aren't in this process.
    fn outside_instances(&self) -> Vec<Arc<Instance>> {
        let mut instances = Vec::new();
        for upstream in self.0.engine.registry.roster().servers.all() {
            if upstream.spec.own.is_none() {
                instances.extend(upstream.instances());
            }
        }
        instances
    }
}

/// Stops all of a server's instances, and says whether any was running.
async fn stop(upstream: &Upstream, ending: Ending) -> bool {
    let instances = upstream.instances();
    let was_running = instances.iter().any(|instance| instance.client.running().is_some());
    join_all(instances.iter().map(|instance| instance.stop(ending))).await;
    was_running
}
