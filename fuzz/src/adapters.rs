//! The parsers in adapters: HTTP/1 responses, challenges, word pieces and bench datasets.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};

use futures::executor::block_on;
use futures::{AsyncRead, AsyncWrite, TryStreamExt};
use pegboard::bench::Dataset;
use pegboard_core::fuzz::wire;

use crate::challenge::Hints;
use crate::connect::Socket;
use crate::http1::{encode, exchange};
use crate::tokenizer::Tokenizer;

/// A response that is read whole is read the same in pieces, and its body is no longer than it.
pub(crate) fn http1(bytes: &[u8]) {
    // Seeds are easier to write without carriage returns.
    let with_returns = bytes.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    for sent in [bytes, &with_returns] {
        let Ok(whole) = response(sent, usize::MAX) else { continue };
        assert!(whole.1.len() < sent.len());
        assert_eq!(response(sent, 7).unwrap(), whole);
    }
}

fn response(sent: &[u8], piece: usize) -> io::Result<(http::StatusCode, Vec<u8>)> {
    let request = http::Request::get("http://localhost/").body(()).unwrap();
    let (call, head) = encode(request, b"").unwrap();
    let socket = Box::new(Scripted { unread: sent.to_vec().into(), piece });
    block_on(async {
        let (head, body) = exchange(socket, call, [&head, b""]).await?;
        Ok((head.status(), body.try_concat().await?))
    })
}

/// A socket that gives at most `piece` bytes at a time, and takes anything.
struct Scripted {
    unread: VecDeque<u8>,
    piece: usize,
}

impl Socket for Scripted {}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for Scripted {
    fn poll_read(mut self: Pin<&mut Self>, _: &mut Context, buffer: &mut [u8]) -> Polled<usize> {
        let length = buffer.len().min(self.piece);
        Poll::Ready(self.unread.read(&mut buffer[..length]))
    }
}

impl AsyncWrite for Scripted {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Polled<usize> {
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Polled<()> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context) -> Polled<()> {
        Poll::Ready(Ok(()))
    }
}

/// Scopes are single words, and what a challenge quotes is read as it was meant.
pub(crate) fn challenge(text: &str) {
    let hints = Hints::of(Some(&wire::challenge(text)));
    assert!(hints.scopes.iter().all(|scope| !scope.is_empty() && !scope.contains(' ')));
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        let quoted = text.replace('\\', r"\\").replace('"', r#"\""#);
        let header = format!(r#"Basic realm="{quoted}", Bearer resource_metadata="{quoted}""#);
        let hints = Hints::of(Some(&wire::challenge(&header)));
        assert_eq!(hints.resource_metadata.as_deref(), Some(text));
        assert!(hints.scopes.is_empty());
    }
}

/// The ids are within the limit, and don't depend on the case of ASCII letters or on spacing.
pub(crate) fn tokenizer(text: &str) {
    static TOKENIZER: LazyLock<Tokenizer> =
        LazyLock::new(|| Tokenizer::new("a\ne\ncafe\ncaf\n##a\n##s\n##e\n_\n天\nß\n##ß"));
    let ids = TOKENIZER.encode(text, 16);
    assert!((2..=16).contains(&ids.len()));
    let other = format!("\t{} ", text.to_ascii_uppercase());
    assert_eq!(TOKENIZER.encode(&other, 16), ids);
    assert_eq!(TOKENIZER.is_noise(&other), TOKENIZER.is_noise(text));
}

/// Tools, an empty line, and queries. Each line is one tool, or an error names one of the lines.
pub(crate) fn dataset(text: &str) {
    let (tools, queries) = text.split_once("\n\n").unwrap_or((text, ""));
    let dataset = match Dataset::from_jsonl(tools) {
        Ok(dataset) => dataset,
        Err(bad) => return assert!((1..=tools.lines().count()).contains(&bad.line)),
    };
    let documents = dataset.documents();
    assert_eq!(documents.len(), tools.lines().filter(|line| !line.trim().is_empty()).count());
    for document in documents {
        document.fields(|_, field| assert!(field.len() < tools.len()));
    }
    if let Err(bad) = dataset.with_queries(queries) {
        assert!((1..=queries.lines().count().max(1)).contains(&bad.line));
    }
}
