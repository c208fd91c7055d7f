//! A tool's result as a host's model gets it: whole, whichever part of it the host shows.

use serde_json::value::RawValue;

use super::mend::text_block;
use super::overlap::{self, Blocks};
use super::request::Request;
use crate::base::json::{self, Object, to_raw};
use crate::model::ToolDefinition;
use crate::server::results;
use crate::wire::meta;

/// The member of `structuredContent` that holds what only the text said.
const TEXT_MEMBER: &str = "pegboardText";
/// The member that holds a line of our own.
const NOTE_MEMBER: &str = "pegboardNote";
/// JavaScript changes a number that has more digits.
const SAFE_DIGITS: usize = 15;

impl Request<'_> {
    /// Gives the text and `structuredContent` what each lacks, and [finishes](Self::finish).
    ///
    /// `listed_tool` is the tool that gave `result`, if the host has its `outputSchema`.
    pub(super) fn present(
        self,
        mut result: Object<'_>,
        listed_tool: Option<&ToolDefinition>,
    ) -> Box<RawValue> {
        if let Some(structured) = result.present("structuredContent").map(ToOwned::to_owned) {
            let blocks = Blocks::of(&result);
            if let Some(missing) = overlap::missing_from_blocks(&structured, &blocks) {
                result = with_text_block(result, &missing, Place::Last);
            }
            if is_object(&structured) {
                result = with_structured(result, &structured, &blocks.texts, listed_tool);
            } else if self.inbound.is_legacy() {
                // Older revisions allow only an object.
                result = result.without("structuredContent");
            }
        }
        self.finish(result, listed_tool)
    }

    /// Cuts a result whose text and `structuredContent` say the same, if it is too long.
    pub(super) fn finish(
        self,
        result: Object<'_>,
        listed_tool: Option<&ToolDefinition>,
    ) -> Box<RawValue> {
        self.finish_uncut(self.cut_if_long(result), listed_tool)
    }

    /// The last step, for a result that is short enough.
    pub(super) fn finish_uncut(
        self,
        mut result: Object<'_>,
        listed_tool: Option<&ToolDefinition>,
    ) -> Box<RawValue> {
        if self.inbound.is_legacy() && result.present("structuredContent").is_none() {
            result = with_object_for_json_text(result, listed_tool);
        }
        results::complete(result)
    }
}

/// With no `structuredContent`, Gemini CLI makes one of a first text that is JSON, and then refuses
/// the result unless that is an object. So such a result gets one from us.
fn with_object_for_json_text<'a>(
    result: Object<'a>,
    listed_tool: Option<&ToolDefinition>,
) -> Object<'a> {
    let blocks = Blocks::of(&result);
    let Some((first, others)) = blocks.texts.split_first() else { return result };
    let Ok(json) = serde_json::from_str::<&RawValue>(first) else { return result };
    if is_object(json) {
        return result;
    }
    let mut structured = if json.get().starts_with('[') && !has_long_number(first) {
        Object::default().with_raw("result", json)
    } else {
        Object::default().with("result", first)
    };
    if !others.is_empty() {
        let member = if result.object("_meta").is_some_and(|meta| meta.get(meta::RESULT).is_some())
        {
            NOTE_MEMBER
        } else {
            TEXT_MEMBER
        };
        structured = structured.with(member, &others.join("\n"));
    }
    let structured = to_raw(&structured);
    // A host that shows only `structuredContent` would lose the other blocks.
    if blocks.others.is_empty() && fits(&structured, listed_tool) {
        result.with("structuredContent", &structured)
    } else {
        with_text_block(result, "The tool gave this:", Place::First)
    }
}

/// `result`, with what only its `texts` say added to `structured`, if the listed schema allows that.
fn with_structured<'a>(
    result: Object<'a>,
    structured: &RawValue,
    texts: &[String],
    listed_tool: Option<&ToolDefinition>,
) -> Object<'a> {
    let Some(members) =
        Object::parse(structured).filter(|members| members.get(TEXT_MEMBER).is_none())
    else {
        return result;
    };
    let Some(missing) = overlap::missing_from_structured(structured, texts) else { return result };
    let whole = to_raw(&members.with(TEXT_MEMBER, &missing));
    if fits(&whole, listed_tool) {
        result.changing("structuredContent", |_| Some(whole.clone()))
    } else {
        result
    }
}

/// `structured` with a `line` of ours in it, if it is an object and the listed schema allows that.
pub(super) fn with_note(
    structured: &RawValue,
    line: &str,
    listed_tool: Option<&ToolDefinition>,
) -> Option<Box<RawValue>> {
    let members = Object::parse(structured)?;
    let note = match members.text(NOTE_MEMBER) {
        Some(earlier) => format!("{earlier}\n{line}"),
        None => line.to_owned(),
    };
    let noted = to_raw(&members.with(NOTE_MEMBER, &note));
    fits(&noted, listed_tool).then_some(noted)
}

fn fits(structured: &RawValue, listed_tool: Option<&ToolDefinition>) -> bool {
    let schema = listed_tool.and_then(ToolDefinition::output_schema_for_hosts);
    schema.is_none_or(|schema| !schema.refuses(structured))
}

fn is_object(value: &RawValue) -> bool {
    value.get().starts_with('{')
}

fn has_long_number(json: &str) -> bool {
    json.split(|character: char| !character.is_ascii_digit() && character != '.')
        .any(|digits| digits.len() > SAFE_DIGITS)
}

pub(super) enum Place {
    First,
    Last,
}

pub(super) fn with_text_block<'a>(result: Object<'a>, text: &str, place: Place) -> Object<'a> {
    let block = text_block(text);
    let mut blocks = result.get("content").and_then(json::array).unwrap_or_default();
    match place {
        Place::First => blocks.insert(0, &block),
        Place::Last => blocks.push(&block),
    }
    let content = to_raw(&blocks);
    result.with("content", &content)
}
