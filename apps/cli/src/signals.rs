//! The signals that ask the process to end.
//!
//! Servers run in process groups of their own, so Ctrl-C doesn't reach them. Left to its default
//! action, a signal would end us and leave them running.

/// Starts catching the signals now, and completes with the number of the first to arrive.
#[cfg(unix)]
pub(crate) fn first() -> impl Future<Output = u8> {
    use futures::StreamExt;
    use futures::stream::FuturesUnordered;
    use tokio::signal::unix::{SignalKind, signal};

    let caught = |kind: SignalKind| {
        let mut stream = signal(kind).ok()?;
        Some(async move { stream.recv().await.and(u8::try_from(kind.as_raw_value()).ok()) })
    };
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut signals: FuturesUnordered<_> = kinds.into_iter().filter_map(caught).collect();
    async move {
        match signals.next().await.flatten() {
            Some(number) => number,
            None => std::future::pending().await,
        }
    }
}

/// Completes with SIGINT's usual number on Ctrl-C.
#[cfg(not(unix))]
pub(crate) async fn first() -> u8 {
    match tokio::signal::ctrl_c().await {
        Ok(()) => 2,
        Err(_) => std::future::pending().await,
    }
}
