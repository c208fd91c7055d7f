//! Reading a response that came compressed.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use futures::{StreamExt, TryStreamExt, stream};
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};

use super::{Body, HttpError};

/// How much is decoded at a time. It grows to about 1 MiB at most.
const STEP_BYTES: usize = 1024;
const CODINGS: [&str; 6] = ["gzip", "x-gzip", "deflate", "br", "compress", "zstd"];

/// Undoes a `Content-Encoding` of `gzip` or `deflate`, which some servers use without being asked.
///
/// Each piece of the body is given as soon as it has arrived, and none is much over 1 MiB. So an
/// event stream stays live, and a reader that counts bytes can stop at its limit. A body that is
/// damaged, or compressed in another way, gives an error.
///
/// This is for an adapter that makes requests of its own through an [`HttpClient`](super::HttpClient).
/// The client itself needn't call it.
pub fn decompressed(response: Response<Body>) -> Response<Body> {
    let (mut head, body) = response.into_parts();
    let named = head.headers.get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
    let is_named = |coding: &&str| {
        named.unwrap_or_default().split(',').any(|name| name.trim().eq_ignore_ascii_case(coding))
    };
    // Some servers put a character set there.
    let Some(coding) = CODINGS.into_iter().find(is_named) else {
        return Response::from_parts(head, body);
    };
    head.headers.remove(CONTENT_ENCODING);
    head.headers.remove(CONTENT_LENGTH);
    let reader = Reader { body, coding, unread: Bytes::new(), decoder: None };
    Response::from_parts(head, stream::try_unfold(reader, Reader::next).boxed())
}

struct Reader {
    body: Body,
    coding: &'static str,
    unread: Bytes,
    /// `None` until the first bytes have shown which one is needed.
    decoder: Option<Decoder>,
}

impl Reader {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>, HttpError> {
        while self.unread.is_empty() {
            let Some(chunk) = self.body.try_next().await? else {
                // This checks the sum at the end of the body.
                if let Some(Decoder::Gzip(decoder)) = &mut self.decoder {
                    decoder.try_finish().map_err(damaged)?;
                }
                return Ok(None);
            };
            self.unread = chunk;
        }
        let input = self.unread.split_to(self.unread.len().min(STEP_BYTES));
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            None => self.decoder.insert(Decoder::choose(self.coding, &input)?),
        };
        let output = decoder.decode(&input).map_err(damaged)?;
        Ok(Some((output.into(), self)))
    }
}

enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
    /// Some servers send `deflate` without the zlib header that it should have.
    Deflate(DeflateDecoder<Vec<u8>>),
    /// A proxy has decoded the body, and left the header.
    Plain,
}

impl Decoder {
    /// Goes by the body's `start` first, since the header that names its `coding` may be wrong.
    fn choose(coding: &str, start: &[u8]) -> Result<Self, HttpError> {
        let is_text =
            start.iter().take(8).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        match (coding, start[0]) {
            (_, 0x1f) => Ok(Self::Gzip(MultiGzDecoder::new(Vec::new()))),
            // The low half of zlib's first byte is always 8.
            (_, 0x78) | ("deflate", 0x08 | 0x18 | 0x28 | 0x38 | 0x48 | 0x58 | 0x68) => {
                Ok(Self::Zlib(ZlibDecoder::new(Vec::new())))
            }
            ("gzip" | "x-gzip", _) => Ok(Self::Plain),
            _ if is_text => Ok(Self::Plain),
            ("deflate", _) => Ok(Self::Deflate(DeflateDecoder::new(Vec::new()))),
            _ => Err(HttpError::lost(&io::Error::other(format!(
                "its reply is compressed with {coding}, and Pegboard reads only gzip and deflate"
            )))),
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
            Self::Deflate(decoder) => write(decoder).map(|()| std::mem::take(decoder.get_mut())),
            Self::Plain => Ok(input.to_vec()),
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
        let zlib = zlib.finish().unwrap();
        let whole = gzip(b"{}");
        for (coding, bytes, expected) in [
            ("GZip", whole.clone(), Ok("{}")),
            ("gzip", [gzip(b"{"), gzip(b"}")].concat(), Ok("{}")),
            ("gzip, identity", whole.clone(), Ok("{}")),
            ("deflate", zlib.clone(), Ok("{}")),
            ("deflate", [b"\x48\x89", &zlib[2..]].concat(), Ok("{}")),
            ("deflate", zlib[2..zlib.len() - 4].to_vec(), Ok("{}")),
            ("deflate", b"{}".to_vec(), Ok("{}")),
            ("br", b"{}".to_vec(), Ok("{}")),
            ("gzip", b"{}".to_vec(), Ok("{}")),
            ("utf-8", b"{}".to_vec(), Ok("{}")),
            ("gzip", Vec::new(), Ok("")),
            ("gzip", whole[..whole.len() - 1].to_vec(), Err("damaged")),
            ("br", b"\x8b\x00\x80{}\x03".to_vec(), Err("compressed with br")),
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
