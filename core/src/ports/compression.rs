//! Reading a response that came compressed.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use futures::{StreamExt, TryStreamExt, stream};
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};

use super::{Body, HttpError};

/// How much is decoded at a time. It grows to about 1 MiB at most.
const STEP_BYTES: usize = 1024;

/// Undoes a `Content-Encoding` of `gzip` or `deflate`, which some servers use without being asked.
///
/// Each piece of the body is given as soon as it has arrived, and none is much over 1 MiB. So an
/// event stream stays live, and a reader that counts bytes can stop at its limit. A body that is
/// damaged, or compressed in another way, gives an error.
pub fn decompressed(response: Response<Body>) -> Response<Body> {
    let (mut head, body) = response.into_parts();
    let coding = head.headers.get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
    let coding = coding.unwrap_or_default().trim().to_ascii_lowercase();
    let body = match coding.as_str() {
        "gzip" | "x-gzip" | "deflate" => {
            head.headers.remove(CONTENT_ENCODING);
            head.headers.remove(CONTENT_LENGTH);
            let reader = Reader { body, unread: Bytes::new(), decoder: None };
            stream::try_unfold(reader, Reader::next).boxed()
        }
        "br" | "compress" | "zstd" => {
            let error = io::Error::other(format!(
                "its reply is compressed with {coding}, and Pegboard reads only gzip and deflate"
            ));
            stream::iter([Err(HttpError::lost(&error))]).boxed()
        }
        // Some servers put a character set there.
        _ => body,
    };
    Response::from_parts(head, body)
}

struct Reader {
    body: Body,
    unread: Bytes,
    /// `None` until the first byte has shown which one is needed.
    decoder: Option<Decoder>,
}

impl Reader {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>, HttpError> {
        while self.unread.is_empty() {
            let Some(chunk) = self.body.try_next().await? else {
                self.decoder.map_or(Ok(()), Decoder::finish).map_err(damaged)?;
                return Ok(None);
            };
            self.unread = chunk;
        }
        let input = self.unread.split_to(self.unread.len().min(STEP_BYTES));
        let decoder = self.decoder.get_or_insert_with(|| Decoder::starting_with(input[0]));
        let output = decoder.decode(&input).map_err(damaged)?;
        Ok(Some((output.into(), self)))
    }
}

enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
    /// A proxy has decoded the body, and left the header.
    Plain,
}

impl Decoder {
    fn starting_with(first_byte: u8) -> Self {
        match first_byte {
            0x1f => Self::Gzip(MultiGzDecoder::new(Vec::new())),
            0x78 => Self::Zlib(ZlibDecoder::new(Vec::new())),
            _ => Self::Plain,
        }
    }

    /// All that `input` adds to the body.
    fn decode(&mut self, input: &[u8]) -> io::Result<Vec<u8>> {
        let write = |decoder: &mut dyn Write| {
            decoder.write_all(input)?;
            decoder.flush()
        };
        match self {
            Self::Gzip(decoder) => write(decoder).map(|()| std::mem::take(decoder.get_mut())),
            Self::Zlib(decoder) => write(decoder).map(|()| std::mem::take(decoder.get_mut())),
            Self::Plain => Ok(input.to_vec()),
        }
    }

    /// Checks the sum at the end of a gzip body.
    fn finish(self) -> io::Result<()> {
        match self {
            Self::Gzip(mut decoder) => decoder.try_finish(),
            Self::Zlib(_) | Self::Plain => Ok(()),
        }
    }
}

fn damaged(error: io::Error) -> HttpError {
    HttpError::lost(&io::Error::other(format!("its compressed reply is damaged: {error}")))
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::{GzEncoder, ZlibEncoder};
    use futures::executor::block_on;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    /// The pieces that `bytes` decode to, when they arrive in chunks of `size`.
    fn pieces(coding: &str, bytes: &[u8], size: usize) -> Result<Vec<Bytes>, HttpError> {
        let chunks: Vec<_> = bytes.chunks(size).map(Bytes::copy_from_slice).map(Ok).collect();
        let response = Response::builder().header(CONTENT_ENCODING, coding);
        let response = response.body(stream::iter(chunks).boxed()).unwrap();
        block_on(decompressed(response).into_body().try_collect())
    }

    #[test]
    fn each_coding_gives_the_body_or_an_error() {
        let mut zlib = ZlibEncoder::new(Vec::new(), Compression::default());
        zlib.write_all(b"{}").unwrap();
        let whole = gzip(b"{}");
        for (coding, bytes, expected) in [
            ("GZip", whole.clone(), Ok("{}")),
            ("gzip", [gzip(b"{"), gzip(b"}")].concat(), Ok("{}")),
            ("deflate", zlib.finish().unwrap(), Ok("{}")),
            ("gzip", b"{}".to_vec(), Ok("{}")),
            ("utf-8", b"{}".to_vec(), Ok("{}")),
            ("gzip", Vec::new(), Ok("")),
            ("gzip", whole[..whole.len() - 1].to_vec(), Err("damaged")),
            ("br", b"?".to_vec(), Err("compressed with br")),
        ] {
            match (pieces(coding, &bytes, 3), expected) {
                (Ok(pieces), Ok(body)) => assert_eq!(pieces.concat(), body.as_bytes()),
                (Err(error), Err(says)) => assert!(error.to_string().contains(says), "{error}"),
                (outcome, _) => panic!("{coding} {bytes:?} gave {outcome:?}"),
            }
        }
    }

    #[test]
    fn a_small_chunk_that_holds_much_comes_in_small_pieces() {
        let pieces = pieces("gzip", &gzip(&vec![0; 4 << 20]), usize::MAX).unwrap();
        assert_eq!(pieces.concat().len(), 4 << 20);
        assert!(pieces.iter().all(|piece| piece.len() < 1100 << 10));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_body_is_the_same_however_it_is_cut(text in "[ab]{0,300}", times in 1..400_usize, size in 1..2000_usize) {
            let body = text.repeat(times).into_bytes();
            prop_assert!(pieces("gzip", &gzip(&body), size).unwrap().concat() == body);
        }
    }
}
