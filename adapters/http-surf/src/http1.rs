//! One HTTP/1.1 exchange on a socket. ureq-proto does the framing, since it has no I/O of its own
//! and reads all that servers send: HTTP/1.0, interim responses, and bodies that end with the connection.

use std::io::{self, Error, ErrorKind};
use std::pin::pin;

use futures::future::{Either, select};
use futures::io::ReadHalf;
use futures::{AsyncReadExt, AsyncWriteExt, Stream, stream};
use ureq_proto::BodyMode;
use ureq_proto::client::state::{RecvBody, RecvResponse};
use ureq_proto::client::{Call, RecvResponseResult, SendRequestResult};

use crate::connect::Socket;

const READ_BYTES: usize = 16 << 10;
/// The most that a head, a chunk's size or a trailer may take.
const UNPARSED_BYTES: usize = 256 << 10;

/// The bytes of the request's head, and the state in which to read its response.
pub(crate) fn encode(
    mut head: http::Request<()>,
    body: &[u8],
) -> io::Result<(Call<RecvResponse>, Vec<u8>)> {
    if !body.is_empty() || head.method() == http::Method::POST {
        head.headers_mut().insert(http::header::CONTENT_LENGTH, body.len().into());
    }
    let mut call = Call::new(head).map_err(Error::other)?.proceed();
    let mut bytes = vec![0; UNPARSED_BYTES];
    let length = call.write(&mut bytes).map_err(Error::other)?;
    bytes.truncate(length);
    let call = match call.proceed().map_err(Error::other)? {
        Some(SendRequestResult::RecvResponse(call)) => Some(call),
        Some(SendRequestResult::SendBody(mut call)) => {
            call.consume_direct_write(body.len()).map_err(Error::other)?;
            call.proceed()
        }
        _ => None,
    };
    Ok((call.ok_or_else(|| Error::other("the request's headers can't be sent"))?, bytes))
}

pub(crate) async fn exchange(
    socket: Box<dyn Socket>,
    mut call: Call<RecvResponse>,
    request: [&[u8]; 2],
) -> io::Result<(http::Response<()>, impl Stream<Item = io::Result<Vec<u8>>> + Send + Sync + use<>)>
{
    let (reader, mut writer) = socket.split();
    let mut input = Input { socket: reader, unparsed: Vec::new() };
    // A server may refuse a large request without reading it all, so we listen while we write. If
    // writing fails and there is no such answer, reading fails too.
    let send = async {
        writer.write_all(request[0]).await?;
        writer.write_all(request[1]).await?;
        writer.flush().await
    };
    let head = match select(pin!(send), pin!(input.head(&mut call))).await {
        Either::Left((_, head)) => head.await?,
        Either::Right((head, _)) => head?,
    };
    let call = match call.proceed() {
        Some(RecvResponseResult::RecvBody(call)) => Some(call),
        _ => None,
    };
    let body = stream::try_unfold((input, call), async |(mut input, call)| {
        let Some(mut call) = call else { return Ok(None) };
        Ok(input.next_chunk(&mut call).await?.map(|chunk| (chunk, (input, Some(call)))))
    });
    Ok((head, body))
}

struct Input {
    socket: ReadHalf<Box<dyn Socket>>,
    unparsed: Vec<u8>,
}

impl Input {
    async fn head(&mut self, call: &mut Call<RecvResponse>) -> io::Result<http::Response<()>> {
        loop {
            let (used, head) = call.try_response(&self.unparsed, false).map_err(Error::other)?;
            self.unparsed.drain(..used);
            match head {
                Some(head) => return Ok(head),
                None if used == 0 && !self.fill().await? => return Err(cut_short()),
                None => {}
            }
        }
    }

    async fn next_chunk(&mut self, call: &mut Call<RecvBody>) -> io::Result<Option<Vec<u8>>> {
        let ends_with_connection = matches!(call.body_mode(), BodyMode::CloseDelimited);
        while ends_with_connection || !call.can_proceed() {
            let mut chunk = vec![0; self.unparsed.len()];
            let (used, produced) = call.read(&self.unparsed, &mut chunk).map_err(Error::other)?;
            self.unparsed.drain(..used);
            chunk.truncate(produced);
            if produced > 0 {
                return Ok(Some(chunk));
            } else if used == 0 && !self.fill().await? {
                return if ends_with_connection { Ok(None) } else { Err(cut_short()) };
            }
        }
        Ok(None)
    }

    /// `false` at the end of the connection.
    async fn fill(&mut self) -> io::Result<bool> {
        if self.unparsed.len() > UNPARSED_BYTES {
            return Err(Error::other(format!(
                "the response has a head or a line of over {UNPARSED_BYTES} bytes"
            )));
        }
        // Endless interim responses or trailers give core no chunk at which to check its timer.
        async_std::task::yield_now().await;
        let mut bytes = [0; READ_BYTES];
        let length = self.socket.read(&mut bytes).await?;
        self.unparsed.extend_from_slice(&bytes[..length]);
        Ok(length > 0)
    }
}

fn cut_short() -> Error {
    Error::new(ErrorKind::UnexpectedEof, "it closed before the response was complete")
}
