//! The signals that ask the process to end.
//!
//! Servers run in process groups of their own, so Ctrl-C doesn't reach them. Left to its default
//! action, a signal would end us and leave them running.

use std::time::Duration;

use futures::future::{self, BoxFuture, FutureExt, Shared};
use pegboard::Toolkit;

/// Long enough for the command to cancel its call and say so.
const HEAD_START: Duration = Duration::from_millis(500);

/// Completes with the number of the first signal.
pub(crate) type Interruption = Shared<BoxFuture<'static, u8>>;

/// Catches the signals from now on. If the command doesn't act on one, because it is stuck reading
/// stdin or writing to a full pipe, the servers are stopped and the process ends all the same.
pub(crate) fn catch(toolkit: Toolkit) -> Interruption {
    let number = first().then(async |number| match number {
        Some(number) => number,
        None => future::pending().await,
    });
    let interruption = number.boxed().shared();
    tokio::spawn(interruption.clone().then(async move |number| {
        tokio::time::sleep(HEAD_START).await;
        toolkit.shutdown().await;
        std::process::exit(128 + i32::from(number));
    }));
    interruption
}

/// For a command that stops in good order at the first signal, and at once at the second.
pub(crate) fn two() -> (impl Future<Output = ()>, impl Future<Output = ()>) {
    let caught = async |number: Option<u8>| {
        if number.is_none() {
            future::pending().await
        }
    };
    let one = first().then(caught).boxed().shared();
    (one.clone(), one.then(move |()| first().then(caught)))
}

#[cfg(unix)]
fn first() -> impl Future<Output = Option<u8>> {
    use futures::StreamExt;
    use futures::stream::FuturesUnordered;
    use tokio::signal::unix::{SignalKind, signal};

    let ignored = ignored();
    let caught = |kind: SignalKind| {
        // A handler would undo what `nohup` has asked for.
        if ignored & (1 << (kind.as_raw_value() - 1)) != 0 {
            return None;
        }
        let mut stream = signal(kind).ok()?;
        Some(async move { stream.recv().await.and(u8::try_from(kind.as_raw_value()).ok()) })
    };
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::quit(),
    ];
    let mut signals: FuturesUnordered<_> = kinds.into_iter().filter_map(caught).collect();
    async move { signals.next().await.flatten() }
}

/// The signals that are ignored, with signal 1 as the lowest bit. Asking `sigaction` would take
/// `unsafe`, so where there is no such file, none is known to be.
#[cfg(unix)]
fn ignored() -> u128 {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}

/// Ctrl-C gets SIGINT's usual number.
#[cfg(not(unix))]
async fn first() -> Option<u8> {
    tokio::signal::ctrl_c().await.ok().map(|()| 2)
}
