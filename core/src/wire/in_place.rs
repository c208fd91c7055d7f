//! Turning a message into its text, and back, in the memory that it has. A copy of a large payload
//! would be a third one, beside the call's arguments.

use std::mem;
use std::ops::Range;

use serde_json::value::RawValue;

use super::message::without_line_breaks;
use super::{Message, Notification, Request, Response};
use crate::base::json::Object;
use crate::base::text::range_in;

/// Below this, a copy is quicker than reading the text once more.
const LARGE_BYTES: usize = 1 << 20;

impl Message {
    /// The same as [`to_line`](Self::to_line).
    pub(crate) fn into_line(mut self) -> String {
        let payload = match &mut self {
            Self::Request(Request { params: Some(payload), .. })
            | Self::Notification(Notification { params: Some(payload), .. })
            | Self::Response(Response { outcome: Ok(payload), .. })
                if payload.get().len() >= LARGE_BYTES =>
            {
                mem::replace(payload, RawValue::NULL.to_owned())
            }
            _ => return self.to_line(),
        };
        // The payload is the frame's last member.
        let frame = self.to_line();
        let mut line = String::from(Box::<str>::from(payload));
        line.reserve_exact(frame.len());
        line.insert_str(0, &frame[..frame.len() - "null}".len()]);
        line.push('}');
        without_line_breaks(line.into_bytes())
    }

    /// Takes `text` if it is one large result with an id. Anything else is left for
    /// [`parse`](Self::parse).
    pub(crate) fn take_large_result(text: &mut String) -> Option<Self> {
        if text.len() < LARGE_BYTES {
            return None;
        }
        let Range { start, end } = range_in(text, Object::parse_text(text)?.get("result")?.get())?;
        let frame = format!("{}null{}", &text[..start], &text[end..]);
        let Self::Response(Response { id: Some(id), outcome: Ok(_) }) =
            Self::parse(&frame).pop()?
        else {
            return None;
        };
        text.truncate(end);
        text.drain(..start);
        let result = RawValue::from_string(mem::take(text)).ok()?;
        Some(Self::Response(Response { id: Some(id), outcome: Ok(result) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `frame`, with a large payload that has line breaks in place of `LARGE`.
    fn large(frame: &str) -> String {
        frame.replace("LARGE", &format!("{{\r\n\"é\":\"{}\"\n}}", "x".repeat(LARGE_BYTES)))
    }

    #[test]
    fn a_large_message_has_the_same_line_either_way() {
        for frame in [
            r#"{"params":LARGE,"jsonrpc":"2.0","id":"null}","method":"m"}"#,
            r#"{"jsonrpc":"2.0","method":"m","params":LARGE}"#,
            r#"{"jsonrpc":"2.0","result":LARGE,"id":1}"#,
            r#"{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"no","data":LARGE}}"#,
        ] {
            let message = Message::parse(&large(frame)).remove(0);
            assert!(message.to_line() == message.into_line(), "{frame}");
        }
    }

    #[test]
    fn only_a_large_result_is_taken_and_it_is_what_parsing_gives() {
        for (frame, is_taken) in [
            (r#"{"jsonrpc":"2.0","id":1,"result":LARGE}"#, true),
            (r#" {"result":1, "result" : LARGE , "id":"é","error":null} "#, true),
            (r#"{"jsonrpc":"2.0","result":LARGE}"#, false),
            (r#"{"jsonrpc":"2.0","id":1,"result":LARGE,"error":{"code":1}}"#, false),
            (r#"{"jsonrpc":"2.0","id":1,"result":LARGE,"method":"m"}"#, false),
            (r#"[{"jsonrpc":"2.0","id":1,"result":LARGE}]"#, false),
            (r#"{"jsonrpc":"2.0","id":1,"result":LARGE"#, false),
        ] {
            let mut text = large(frame);
            let taken = Message::take_large_result(&mut text);
            assert_eq!(taken.is_some(), is_taken, "{frame}");
            match taken {
                Some(taken) => {
                    assert!(taken.to_line() == Message::parse(&large(frame))[0].to_line())
                }
                None => assert!(text == large(frame)),
            }
        }
    }
}
