//! Reading lines of bounded length.

use futures::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::base::sync::yield_now;
use crate::base::text::into_text;

/// How many lines are read before yielding, so that their consumer runs before its queue fills.
const LINES_PER_TURN: usize = 64;

pub(crate) struct Line {
    pub(crate) text: String,
    /// The line reached the limit, and the next one read is the rest of it.
    pub(crate) is_cut: bool,
}

/// Splits a stream into lines of at most `limit` bytes, not counting the newline.
pub(crate) struct Lines {
    reader: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    limit: usize,
    count: usize,
}

impl Lines {
    pub(crate) fn new(reader: Box<dyn AsyncRead + Send + Unpin>, limit: usize) -> Self {
        Self { reader: BufReader::with_capacity(64 << 10, reader), limit, count: 0 }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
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
        if length == 0 {
            return None;
        }
        let is_cut = length > self.limit && !bytes.ends_with(b"\n");
        Some(Line { text: into_text(bytes), is_cut })
    }
}
