//! An HTTP/2 server that turns requests away. It writes its own frames, since no framework lets a
//! test choose which stream a `GOAWAY` names.

use std::io;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Listener;
use crate::quirky::answer;

const PREFACE_BYTES: usize = 24;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;

const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;
/// `:status: 200`, from HPACK's static table.
const STATUS_200: u8 = 0x88;

const NO_ERROR: u32 = 0;
const INTERNAL_ERROR: u32 = 2;
const REFUSED_STREAM: u32 = 7;

/// What the server does with a request instead of answering it.
#[derive(Debug, Clone, Copy)]
pub enum Http2Fault {
    /// A `GOAWAY` that names an earlier stream.
    GoAwayBefore,
    /// A `GOAWAY` that names this stream, and then the end of the connection.
    GoAwayAfter,
    /// A reset with `REFUSED_STREAM`.
    Refuse,
    /// A reset with `INTERNAL_ERROR`.
    Reset,
}

/// A legacy server with the tool `work`. It has no TLS of its own.
#[derive(Debug)]
pub struct Http2Server {
    /// Where it listens.
    pub listener: Listener,
    arrivals: Arc<Mutex<usize>>,
}

#[derive(Clone)]
struct Plan {
    method: &'static str,
    fault: Http2Fault,
    times: usize,
    arrivals: Arc<Mutex<usize>>,
}

impl Http2Server {
    /// A server that meets `method` with `fault` the first so many `times`.
    pub fn start(method: &'static str, fault: Http2Fault, times: usize) -> Self {
        let arrivals = Arc::default();
        let plan = Plan { method, fault, times, arrivals: Arc::clone(&arrivals) };
        let listener = Listener::start(async move |socket| {
            while let Ok((stream, _)) = socket.accept().await {
                tokio::spawn(converse(stream, plan.clone()));
            }
        });
        Self { listener, arrivals }
    }

    /// How often that method has been sent.
    pub fn arrivals(&self) -> usize {
        *self.arrivals.lock().unwrap()
    }
}

impl Plan {
    fn fault_for(&self, message: &Value) -> Option<Http2Fault> {
        if message["method"] != self.method {
            return None;
        }
        let mut arrivals = self.arrivals.lock().unwrap();
        *arrivals += 1;
        (*arrivals <= self.times).then_some(self.fault)
    }
}

async fn converse(mut socket: TcpStream, plan: Plan) -> io::Result<()> {
    socket.read_exact(&mut [0; PREFACE_BYTES]).await?;
    socket.write_all(&frame(SETTINGS, 0, 0, &[])).await?;
    loop {
        let [length @ .., kind] = socket.read_u32().await?.to_be_bytes();
        let flags = socket.read_u8().await?;
        let stream = socket.read_u32().await?;
        let mut payload =
            vec![0; u32::from_be_bytes([0, length[0], length[1], length[2]]) as usize];
        socket.read_exact(&mut payload).await?;
        // Each request is small enough for one frame, which ends it. A GET has only its headers.
        if !matches!(kind, DATA | HEADERS) || flags & END_STREAM == 0 {
            continue;
        }
        let message: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let reset = |code: u32| frame(RST_STREAM, 0, stream, &code.to_be_bytes());
        let go_away =
            |last: u32| frame(GOAWAY, 0, 0, &[last, NO_ERROR].map(u32::to_be_bytes).concat());
        let bytes = match plan.fault_for(&message) {
            Some(Http2Fault::GoAwayBefore) => go_away(stream.saturating_sub(2)),
            Some(Http2Fault::GoAwayAfter) => return socket.write_all(&go_away(stream)).await,
            Some(Http2Fault::Refuse) => reset(REFUSED_STREAM),
            Some(Http2Fault::Reset) => reset(INTERNAL_ERROR),
            None => {
                let body = answer(&message).map(|answer| answer.to_string()).unwrap_or_default();
                let head = frame(HEADERS, END_HEADERS, stream, &[STATUS_200]);
                [head, frame(DATA, END_STREAM, stream, body.as_bytes())].concat()
            }
        };
        socket.write_all(&bytes).await?;
    }
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = u32::try_from(payload.len()).unwrap().to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}
