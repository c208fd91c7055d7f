//! Reading lines of bounded length.

use futures::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::base::sync::yield_now;

/// Few enough that their reader drains them before its inbox is full.
const LINES_PER_TURN: usize = 64;

pub(crate) struct Line {
    pub(crate) text: String,
    /// The line reached the limit, and the next one read is the rest of it.
    pub(crate) is_cut: bool,
}

pub(crate) struct Lines {
    reader: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    limit: usize,
    count: usize,
}

impl Lines {
    pub(crate) fn new(reader: Box<dyn AsyncRead + Send + Unpin>, limit: usize) -> Self {
        Self { reader: BufReader::with_capacity(64 << 10, reader), limit, count: 0 }
    }

    /// `None` at the end of the stream. A pipe that can't be read has ended.
    pub(crate) async fn next(&mut self) -> Option<Line> {
        self.count = (self.count + 1) % LINES_PER_TURN;
        if self.count == 0 {
            yield_now().await;
        }
        let mut bytes = Vec::new();
        let with_newline = (self.limit as u64).saturating_add(1);
        let length =
            (&mut self.reader).take(with_newline).read_until(b'\n', &mut bytes).await.ok()?;
        let is_cut = length > self.limit && !bytes.ends_with(b"\n");
        (length > 0).then(|| Line { text: String::from_utf8_lossy(&bytes).into_owned(), is_cut })
    }
}
