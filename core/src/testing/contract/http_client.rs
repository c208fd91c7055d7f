//! The promises of [`HttpClient`].

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use futures::channel::oneshot;
use futures::{StreamExt, TryStreamExt};
use http::{Request, Response};

use super::eventually;
use crate::ports::{Body, HttpClient, HttpError, Runtime};

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n";

/// Checks an [`HttpClient`] against a server that this function plays, byte by byte.
///
/// Core opens no socket, so the caller lends one: `accept` gives each connection to `url`, and
/// dropping it must close the port.
///
/// ```no_run
/// # use pegboard_core::{ports::*, testing::contract};
/// # async fn test(client: &dyn HttpClient, runtime: &dyn Runtime) -> std::io::Result<()> {
/// let socket = std::net::TcpListener::bind("127.0.0.1:0")?;
/// let url = format!("http://{}", socket.local_addr()?);
/// contract::http_client(client, runtime, &url, move || Ok(socket.accept()?.0)).await;
/// # Ok(()) }
/// ```
pub async fn http_client<S: Read + Write + 'static>(
    client: &dyn HttpClient,
    runtime: &dyn Runtime,
    url: &str,
    accept: impl Fn() -> io::Result<S> + Send + Sync + 'static,
) {
    let peer = Peer { client, runtime, url, accept: Arc::new(accept) };
    peer.requests_arrive_as_given().await;
    peer.any_status_and_header_is_returned().await;
    peer.every_framing_gives_its_body_or_an_error().await;
    peer.a_body_streams_and_dropping_it_hangs_up().await;
    peer.nothing_is_sent_again_when_a_reused_connection_drops().await;
    drop(peer);
    let refused =
        eventually(runtime, "a refused connection fails", client.send(request(url, Bytes::new())))
            .await;
    let error = refused.err().expect("nothing listens any more");
    assert!(!error.may_have_arrived(), "a refused connection sent nothing");
    assert!(!format!("{error:?}").contains("secret"), "an error leaves out the path and query");
}

fn request(url: &str, body: Bytes) -> Request<Bytes> {
    Request::post(format!("{url}/secret?key=secret%20")).header("x-one", "a b").body(body).unwrap()
}

struct Peer<'a, S> {
    client: &'a dyn HttpClient,
    runtime: &'a dyn Runtime,
    url: &'a str,
    accept: Arc<dyn Fn() -> io::Result<S> + Send + Sync>,
}

/// A request, as the server read it.
struct Received {
    head: String,
    body: Vec<u8>,
}

/// What the server does after its reply.
enum Then {
    Close,
    /// Waits for the client to hang up.
    StayOpen,
}

impl<S: Read + Write + 'static> Peer<'_, S> {
    async fn requests_arrive_as_given(&self) {
        let body: Bytes = (0..=255).cycle().take(1 << 20).collect();
        let (_, received) = self
            .exchange(
                body.clone(),
                "HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n",
                Then::Close,
            )
            .await;
        let Received { head, body: arrived } = self.received(received).await;
        assert!(head.starts_with("POST /secret?key=secret%20 HTTP/1.1\r\n"), "{head}");
        assert!(
            head.to_ascii_lowercase().contains("\r\nx-one: a b\r\n") && arrived == body,
            "{head}"
        );
        assert!(!head.to_ascii_lowercase().contains("content-type"), "no type is made up: {head}");
    }

    async fn any_status_and_header_is_returned(&self) {
        for status in [200, 303, 307, 401, 429, 503, 520] {
            let extra = format!(
                "location: /moved\r\nx-name: größe\r\nx-name: b\r\nx-long: {}",
                "x".repeat(20_000)
            );
            let reply = format!(
                "HTTP/1.1 {status} X\r\n{extra}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            );
            let (response, received) = self.exchange(Bytes::new(), &reply, Then::Close).await;
            let response = response.expect("every status is a response");
            assert_eq!(response.status(), status, "no redirect is followed");
            assert!(
                response
                    .headers()
                    .get_all("x-name")
                    .iter()
                    .map(|value| value.as_bytes())
                    .eq(["größe".as_bytes(), b"b"])
            );
            self.received(received).await;
        }
    }

    async fn every_framing_gives_its_body_or_an_error(&self) {
        let sized = |length| {
            format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\nhello")
        };
        for (reply, expected) in [
            (sized(5), Some("hello")),
            (format!("HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n{}", sized(5)), Some("hello")),
            (
                format!("{CHUNKED}2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nx-after: größe\r\n\r\n"),
                Some("hello"),
            ),
            ("HTTP/1.1 200 OK\r\n\r\nhello".to_owned(), Some("hello")),
            ("HTTP/1.0 200 OK\r\n\r\nhello".to_owned(), Some("hello")),
            (sized(6), None),
            (format!("{CHUNKED}5\r\nhello\r\n"), None),
            (format!("{CHUNKED}zz\r\nhello\r\n0\r\n\r\n"), None),
            (format!("HTTP/1.1 200 OK\r\nx-endless: {}\r\n\r\n", "x".repeat(4 << 20)), None),
            ("HTTP/1.1 200".to_owned(), None),
            ("not HTTP\r\n\r\n".to_owned(), None),
            (String::new(), None),
        ] {
            let (response, received) = self.exchange(Bytes::new(), &reply, Then::Close).await;
            let read = async { response?.into_body().map_ok(Vec::from).try_concat().await };
            match (eventually(self.runtime, "a body ends", read).await, expected) {
                (Ok(body), Some(expected)) => assert_eq!(body, expected.as_bytes(), "{reply:.200}"),
                (Err(error), None) => assert!(
                    error.may_have_arrived() && !format!("{error:?}").contains("secret"),
                    "{error}"
                ),
                (outcome, _) => panic!("{reply:.200} gave {outcome:?}"),
            }
            self.received(received).await;
        }
    }

    async fn a_body_streams_and_dropping_it_hangs_up(&self) {
        let (response, received) =
            self.exchange(Bytes::new(), &format!("{CHUNKED}1\r\na\r\n"), Then::StayOpen).await;
        let mut body = response.unwrap().into_body();
        assert_eq!(
            eventually(self.runtime, "a chunk arrives before the body ends", body.next())
                .await
                .unwrap()
                .unwrap(),
            "a"
        );
        drop(body);
        eventually(self.runtime, "dropping a body closes its connection", received).await.unwrap();
    }

    async fn nothing_is_sent_again_when_a_reused_connection_drops(&self) {
        let send = async |body| {
            eventually(
                self.runtime,
                "a request ends",
                self.client.send(request(self.url, Bytes::from(body))),
            )
            .await
        };
        let mut on_the_old_connection = self.serve(|stream| {
            read_request(stream)?;
            stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\na")?;
            stream.get_mut().flush()?;
            read_request(stream)
        });
        send("first").await.unwrap().into_body().try_collect::<Vec<_>>().await.unwrap();
        let on_a_new_one = self.serve(read_request);
        assert!(send("second").await.err().is_some_and(|error| error.may_have_arrived()));
        let was_reused = matches!(on_the_old_connection.try_recv(), Ok(Some(request)) if request.body == b"second");
        if was_reused {
            send("third").await.ok();
        }
        let expected = if was_reused { "third" } else { "second" };
        assert_eq!(
            self.received(on_a_new_one).await.body,
            expected.as_bytes(),
            "a request is sent once"
        );
    }

    /// Serves one connection. A second send would wait for ever, and so fail the test.
    async fn exchange(
        &self,
        body: Bytes,
        reply: &str,
        then: Then,
    ) -> (Result<Response<Body>, HttpError>, oneshot::Receiver<Received>) {
        let reply = reply.to_owned();
        let received = self.serve(move |stream| {
            let request = read_request(stream)?;
            // The client may rightly hang up in the middle of a bad reply.
            stream
                .get_mut()
                .write_all(reply.as_bytes())
                .and_then(|()| stream.get_mut().flush())
                .ok();
            if let Then::StayOpen = then {
                io::copy(stream, &mut io::sink()).ok();
            }
            Ok(request)
        });
        let sent = self.client.send(request(self.url, body));
        (
            eventually(self.runtime, "a response to a request that is sent once", sent).await,
            received,
        )
    }

    /// Runs `part` on the next connection. Its result is sent before the connection closes.
    fn serve(
        &self,
        part: impl FnOnce(&mut BufReader<S>) -> io::Result<Received> + Send + 'static,
    ) -> oneshot::Receiver<Received> {
        let accept = Arc::clone(&self.accept);
        let (done, received) = oneshot::channel();
        #[expect(
            clippy::disallowed_methods,
            reason = "a runtime would wait at exit for a stuck `accept`"
        )]
        std::thread::spawn(move || {
            let mut stream = BufReader::new(accept().unwrap());
            drop(accept);
            if let Ok(request) = part(&mut stream) {
                done.send(request).ok();
            }
        });
        received
    }

    async fn received(&self, received: oneshot::Receiver<Received>) -> Received {
        eventually(self.runtime, "the server finishes", received)
            .await
            .expect("a whole request arrives")
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Received> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
    let length = head
        .to_ascii_lowercase()
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body)?;
    Ok(Received { head, body })
}
