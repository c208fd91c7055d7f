//! What a session answers to each [`Ask`].

use std::io;
use std::sync::atomic::Ordering;

use pegboard::session::{GuestKind, Hosted};
use pegboard::toolkit::CheckedCall;
use serde::Serialize;

use super::Daemon;
use crate::commands::Found;
use crate::error::CliError;
use crate::session::messages::Channel;
use crate::session::{Ask, Refusal, Running, SearchRequest};

impl Daemon {
    pub(super) async fn answer(&self, mut channel: Channel) -> io::Result<()> {
        channel.send(&self.greeting).await?;
        let ask = channel.receive().await?;
        self.follow_config().await;
        let gateway = self.session.gateway();
        match ask {
            Ask::Serve { server, fingerprint, is_gateway } => {
                self.serve(channel, server, fingerprint, is_gateway).await
            }
            Ask::Hold(call) => self.hold(channel, call).await,
            Ask::Search(request) => reply(channel, self.search(request)).await,
            Ask::RenewLists => {
                self.session.renew_running_lists().await;
                channel.send(&Ok::<_, Refusal>(())).await
            }
            Ask::Running => channel.send(&Ok::<_, Refusal>(self.running().await)).await,
            Ask::Stop { server } => reply(channel, gateway.stop_server(&server)).await,
            Ask::Restart { server } => reply(channel, gateway.restart_server(&server)).await,
            Ask::Logs { server } => reply(channel, async { gateway.server_log(&server) }).await,
            Ask::End => {
                self.asked_to_end.notify_one();
                // The connection closes with the process.
                std::future::pending().await
            }
        }
    }

    async fn serve(
        &self,
        mut channel: Channel,
        server: String,
        fingerprint: String,
        is_gateway: bool,
    ) -> io::Result<()> {
        let hosted = self.session.find(&server, &fingerprint);
        channel.send(&Ok::<_, Refusal>(hosted.as_ref().map(Hosted::is_running))).await?;
        let Some(hosted) = hosted else { return Ok(()) };
        let kind = if is_gateway { GuestKind::Gateway } else { GuestKind::Command };
        hosted.serve(kind, channel.into_streams()).await
    }

    /// A command that hangs up before it has the id can't collect the call, so that is cancelled.
    async fn hold(&self, mut channel: Channel, call: CheckedCall) -> io::Result<()> {
        let toolkit = self.session.toolkit();
        let started = toolkit.hold(call).await.map_err(Refusal::of);
        let sent = channel.send(&started).await;
        if let (Err(_), Ok(id)) = (&sent, &started) {
            toolkit.cancel(id).await.ok();
        }
        sent
    }

    /// `None` if the command has another config, and so must search by itself.
    async fn search(&self, request: SearchRequest) -> Result<Option<Found>, CliError> {
        if self.config.lock().await.digest != request.config {
            return Ok(None);
        }
        self.searches.run(&self.session, request).await.map(Some)
    }

    async fn running(&self) -> Vec<Running> {
        let gateway = self.session.gateway();
        // The command before this one may have only just left.
        if self.guests.load(Ordering::Acquire) == 1 {
            gateway.stop_unused().await;
        }
        let running = gateway.running().into_iter().map(|server| Running {
            server: server.label,
            pid: server.pid,
            idle_ms: u64::try_from(server.idle.as_millis()).unwrap_or(u64::MAX),
        });
        running.collect()
    }
}

/// Sends what `work` gives. It is cancelled if the guest hangs up.
async fn reply<T: Serialize, E: Into<CliError>>(
    mut channel: Channel,
    work: impl Future<Output = Result<T, E>>,
) -> io::Result<()> {
    let outcome = tokio::select! {
        outcome = work => outcome.map_err(Refusal::of),
        () = channel.closed() => return Ok(()),
    };
    channel.send(&outcome).await
}
