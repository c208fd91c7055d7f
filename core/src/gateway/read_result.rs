//! Cutting a long result, and `read_result`, which gives the rest. All counts are in characters.

use std::sync::LazyLock;

use serde_json::json;
use serde_json::value::RawValue;

use super::mend::text_block;
use super::own_tools::READ_RESULT;
use super::request::Request;
use crate::base::json::{Object, to_raw};
use crate::model::Error;
use crate::model::function_arguments::{Parameters, non_empty};
use crate::ports::random_id;
use crate::wire::meta;

pub(super) const DESCRIPTION: &str =
    "Read on in a result that was cut, or find lines in it. This runs no tool again.";

static PARAMETERS: LazyLock<Parameters> = LazyLock::new(|| {
    let schema = json!({
        "type": "object",
        "properties": {
            "id": { "type": "string", "description": "The id that the cut result gave" },
            "offset": { "type": "integer", "minimum": 0, "description": "The character to start at; 0 by default" },
            "contains": { "type": "string", "description": "Give only the lines that have exactly this text" },
        },
        "required": ["id"],
        "additionalProperties": false,
    });
    Parameters::new(READ_RESULT, &schema)
});

pub(super) fn schema() -> &'static RawValue {
    PARAMETERS.schema()
}

impl Request<'_> {
    /// `result`, or if its text is too long only the start, with a line that says how to read on.
    pub(super) fn cut_if_long(self, result: Object<'_>) -> Object<'_> {
        let Some(max_chars) = self.registry().adapters().max_chars.map(usize::from) else {
            return result;
        };
        let mut texts = Vec::new();
        let mut others = Vec::new();
        for block in result.array("content").unwrap_or_default() {
            match text_in(block) {
                Some(text) => texts.push(text),
                None => others.push(block.to_owned()),
            }
        }
        let whole = texts.join("\n");
        let (start, rest) = split_at_char(&whole, max_chars);
        if rest.is_empty() {
            // The text has all that is in it.
            let is_too_long = result
                .get("structuredContent")
                .is_some_and(|json| json.get().chars().nth(max_chars).is_some());
            return if is_too_long { result.without("structuredContent") } else { result };
        }

        let runtime = self.registry().runtime();
        let id = random_id(runtime).unwrap_or_default();
        let kept = self.gateway.kept.keep(
            self.caller(),
            id.clone(),
            &whole,
            &self.roster.servers.limits,
            runtime.now(),
        );
        let chars = whole.chars().count();
        let mut line =
            format!("[Cut at {max_chars} of {chars} characters. {}", read_on(&id, max_chars));
        if kept.len() < whole.len() {
            line += &format!(
                " Only the first {} are kept (limits.result_bytes).",
                kept.chars().count()
            );
        }
        let mut blocks = vec![text_block(start), text_block(&(line + "]"))];
        blocks.extend(others);
        let meta = to_raw(
            &result
                .object("_meta")
                .unwrap_or_default()
                .with(meta::RESULT, &json!({ "id": id, "chars": chars })),
        );
        result.without("structuredContent").with("content", &blocks).with("_meta", &meta)
    }

    pub(super) fn read_result(self, given: &RawValue) -> Result<Box<RawValue>, Error> {
        let given = PARAMETERS.read(given)?;
        let wrong = |reason: String| Error::Arguments {
            server: None,
            name: READ_RESULT.to_owned(),
            reasons: vec![reason],
        };
        let id = given.text("id").unwrap_or_default();
        let Some(whole) =
            self.gateway.kept.get(self.caller(), &id, self.registry().runtime().now())
        else {
            return Err(Error::NotPending {
                reason: "you have no result under it, or that has expired or is kept at another replica. Call the tool again, if that is safe.",
            });
        };
        // Gemini writes every number with a fraction.
        let offset = given.read::<f64>("offset").unwrap_or_default() as usize;
        let chars = whole.chars().count();
        if offset > chars {
            return Err(wrong(format!("`offset` is past the end, which is at {chars}")));
        }
        let max_chars = self.registry().adapters().max_chars.map_or(usize::MAX, usize::from);
        let (_, rest) = split_at_char(&whole, offset);

        let (text, line) = match non_empty(&given, "contains") {
            Some(wanted) => {
                let Matches { text, stopped_at } = matching_lines(rest, &wanted, max_chars);
                let line = match stopped_at.map(|at| offset + rest[..at].chars().count()) {
                    Some(next) => format!(
                        "[There are more. Give the same `contains` again. {}]",
                        read_on(&id, next)
                    ),
                    None if text.is_empty() => "[No line has that text. Case matters.]".to_owned(),
                    None => "[No other line has that text.]".to_owned(),
                };
                (text, line)
            }
            None => {
                let (part, after) = split_at_char(rest, max_chars);
                let line = if after.is_empty() {
                    format!("[The end, at {chars} characters.]")
                } else {
                    let next = offset + max_chars;
                    format!("[Cut at {next} of {chars} characters. {}]", read_on(&id, next))
                };
                (part.to_owned(), line)
            }
        };
        let blocks: Vec<_> = [text, line]
            .iter()
            .filter(|text| !text.is_empty())
            .map(|text| text_block(text))
            .collect();
        let result = Object::default()
            .with("content", &blocks)
            .with("_meta", &json!({ meta::RESULT: { "id": id, "chars": chars } }));
        Ok(self.finish_uncut(result, None))
    }
}

fn read_on(id: &str, offset: usize) -> String {
    format!("Read on with {READ_RESULT}(id=\"{id}\", offset={offset}).")
}

/// The text of a text block, or of a text resource under its URI.
fn text_in(block: &RawValue) -> Option<String> {
    let block = Object::parse(block)?;
    match &*block.text("type")? {
        "text" => block.text("text"),
        "resource" => {
            let resource = block.object("resource")?;
            Some(format!("[{}]\n{}", resource.text("uri")?, resource.text("text")?))
        }
        _ => None,
    }
}

fn split_at_char(text: &str, chars: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at))
}

struct Matches {
    text: String,
    /// The byte at which to go on, if there was no room for all.
    stopped_at: Option<usize>,
}

/// The lines of `text` that have `wanted`, in `max_chars` at most.
fn matching_lines(text: &str, wanted: &str, max_chars: usize) -> Matches {
    let mut matches = Matches { text: String::new(), stopped_at: None };
    let mut room = max_chars;
    let mut line_start = 0;
    for line in text.split('\n') {
        if let Some(found_at) = line.find(wanted) {
            let separator = if matches.text.is_empty() { "" } else { "\n" };
            let chars = separator.len() + line.chars().count();
            if chars <= room {
                matches.text.extend([separator, line]);
                room -= chars;
            } else if matches.text.is_empty() {
                // One line may be all there is, as in minified JSON, so give the part around the match.
                let before = line[..found_at]
                    .chars()
                    .rev()
                    .take(max_chars / 4)
                    .map(char::len_utf8)
                    .sum::<usize>();
                let (part, _) = split_at_char(&line[found_at - before..], max_chars);
                part.clone_into(&mut matches.text);
                // A match that the end of this part cuts through is found from here.
                let end = found_at - before + part.len();
                let next =
                    line.ceil_char_boundary(end.saturating_sub(wanted.len() - 1).max(found_at + 1));
                matches.stopped_at =
                    text[line_start + next..].contains(wanted).then_some(line_start + next);
                break;
            } else {
                matches.stopped_at = Some(line_start);
                break;
            }
        }
        line_start += line.len() + "\n".len();
    }
    matches
}
