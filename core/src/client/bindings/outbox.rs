//! The lines that wait to be written to a stream that all requests share.
//!
//! A line waits here until the stream takes its first byte. Until then its sender can withdraw it,
//! so a call that was given up doesn't reach a server that starts reading again.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use futures::channel::oneshot;
use futures::future::poll_fn;
use futures::io::{AsyncWrite, AsyncWriteExt};

use crate::base::sync::lock;
use crate::ports::{Departure, Outgoing};
use crate::wire::method;

type Writer = dyn AsyncWrite + Send + Unpin;

/// The outbox closed before the line was begun.
pub(super) struct Closed;

#[derive(Clone, Default)]
pub(super) struct Outbox(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// They go first, and stay until they are written. There is at most one for each request that
    /// the stream has taken, so they can't pile up.
    cancellations: Vec<String>,
    /// By their order of arrival.
    waiting: BTreeMap<u64, WaitingLine>,
    arrivals: u64,
    is_closed: bool,
    writer: Option<Waker>,
}

struct WaitingLine {
    text: String,
    departure: Departure,
    begun: oneshot::Sender<()>,
}

/// A line of which the stream has taken the first `written` bytes.
struct BegunLine {
    text: String,
    written: usize,
}

/// Withdraws its line when it is dropped.
struct Place {
    outbox: Outbox,
    arrival: u64,
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.outbox.0).waiting.remove(&self.arrival);
    }
}

impl Outbox {
    /// Completes once the message is sure to be written, if the stream lasts. Dropping the future
    /// before that withdraws the message.
    pub(super) fn send(
        &self,
        outgoing: Outgoing,
    ) -> impl Future<Output = Result<(), Closed>> + use<> {
        outgoing.departure.hold();
        let outbox = self.clone();
        async move {
            let Outgoing { message, departure, .. } = outgoing;
            let is_cancellation = message.method() == Some(method::CANCELLED);
            let text = message.into_line() + "\n";
            if is_cancellation {
                return outbox.change(|state| state.cancellations.push(text));
            }
            let (begun, is_begun) = oneshot::channel();
            let arrival = outbox.change(|state| {
                state.arrivals += 1;
                state.waiting.insert(state.arrivals, WaitingLine { text, departure, begun });
                state.arrivals
            })?;
            let _place = Place { outbox, arrival };
            is_begun.await.map_err(|_| Closed)
        }
    }

    /// Fails every line that waits, and every later one. Cancellations are still written.
    pub(super) fn close(&self) {
        let close = |state: &mut State| {
            state.is_closed = true;
            state.waiting.clear();
        };
        self.change(close).ok();
    }

    /// Changes an open outbox, and wakes its writer.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> Result<T, Closed> {
        let mut state = lock(&self.0);
        if state.is_closed {
            return Err(Closed);
        }
        let output = change(&mut state);
        if let Some(writer) = state.writer.take() {
            writer.wake();
        }
        Ok(output)
    }

    /// Writes lines until the outbox is closed. It must be the stream's only writer. A line that was
    /// begun is always finished, since half of one would spoil the next.
    pub(super) async fn write_to(&self, writer: &mut Writer) -> io::Result<()> {
        while let Some(line) = poll_fn(|cx| self.poll_begin_line(cx, writer)).await? {
            writer.write_all(&line.text.as_bytes()[line.written..]).await?;
            writer.flush().await?;
        }
        Ok(())
    }

    fn poll_begin_line(
        &self,
        cx: &mut Context<'_>,
        writer: &mut Writer,
    ) -> Poll<io::Result<Option<BegunLine>>> {
        // The lock is held over the write, so that a line is either withdrawn or begun, never both.
        let state = &mut *lock(&self.0);
        state.writer = Some(cx.waker().clone());
        if let Some(text) = state.cancellations.pop() {
            return Poll::Ready(Ok(Some(BegunLine { text, written: 0 })));
        }
        let Some(first) = state.waiting.first_entry() else {
            return if state.is_closed { Poll::Ready(Ok(None)) } else { Poll::Pending };
        };
        let written = ready!(Pin::new(writer).poll_write(cx, first.get().text.as_bytes()))?;
        let WaitingLine { text, departure, begun } = first.remove();
        departure.release();
        begun.send(()).ok();
        Poll::Ready(Ok(Some(BegunLine { text, written })))
    }
}
