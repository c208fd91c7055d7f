//! A child's stdin that fills up, as a real pipe does when its reader is busy.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::channel::mpsc;
use futures::future::{BoxFuture, FutureExt};
use futures::{AsyncWrite, AsyncWriteExt, StreamExt};

use super::World;
use crate::ports::{Child, Runtime};

const PIECE_BYTES: usize = 512;
/// The pipe takes about this many pieces before its writer must wait.
const PIECES: usize = 4;

/// Puts a narrow pipe before the stdin of `child`. The child reads a piece each time that
/// `is_reading` completes. `on_begin` hears of a line as the pipe takes its first byte.
pub(super) fn narrow(
    world: &World,
    child: &mut Child,
    is_reading: impl Fn() -> BoxFuture<'static, ()> + Send + 'static,
    on_begin: impl Fn(&[u8]) + Send + 'static,
) {
    let (pieces, mut unread) = mpsc::channel::<Vec<u8>>(PIECES);
    let pipe = NarrowPipe { pieces, is_in_line: false, on_begin: Box::new(on_begin) };
    let mut stdin = std::mem::replace(&mut child.stdin, Box::new(pipe));
    let read = async move {
        let mut line = Vec::new();
        while let Some(piece) = unread.next().await {
            is_reading().await;
            line.extend(piece);
            if line.ends_with(b"\n") && stdin.write_all(&std::mem::take(&mut line)).await.is_err() {
                return;
            }
        }
    };
    world.runtime.spawn(read.boxed());
}

type OnBegin = dyn Fn(&[u8]) + Send;

struct NarrowPipe {
    pieces: mpsc::Sender<Vec<u8>>,
    is_in_line: bool,
    on_begin: Box<OnBegin>,
}

impl AsyncWrite for NarrowPipe {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.pieces.poll_ready(cx)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        if !self.is_in_line {
            (self.on_begin)(bytes);
        }
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        self.is_in_line = !piece.ends_with(b"\n");
        self.pieces.start_send(piece.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Poll::Ready(Ok(piece.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
