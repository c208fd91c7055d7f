//! A result whose `structuredContent` is missing, or doesn't fit the `outputSchema` that was listed.
//!
//! Hosts refuse all of such a result, unless it is an error that has no `structuredContent`.

use serde_json::value::RawValue;

use super::content::text_block;
use crate::base::json::{Object, compact};
use crate::base::surrogates;
use crate::schema::OutputSchema;

const NOTICE: &str = "The tool ran and reported no error, so don't call it again for this. This is \
    marked as an error only because its result doesn't fit the tool's own output schema. The result follows.";
/// Each try may take the validator's whole budget.
const MAX_TEXTS_TRIED: usize = 8;

/// `result` must have a sound `content`.
pub(super) fn fit<'a>(result: Object<'a>, schema: &OutputSchema) -> Object<'a> {
    let is_error = result.is_true("isError");
    match result.get("structuredContent") {
        Some(structured) if !schema.refuses(structured) => return result,
        None if is_error => return result,
        _ => {}
    }

    let mut blocks: Vec<Box<RawValue>> = result.read("content").unwrap_or_default();
    let texts: Vec<Box<RawValue>> = blocks.iter().filter_map(|block| json_in(block)).collect();
    if let Some(unfit) = result.present("structuredContent")
        && !is_among(unfit, &texts)
    {
        blocks.push(text_block(&compact(unfit)));
    }
    let mut result = result.without("structuredContent");
    if !is_error {
        if let Some(fitting) = texts.iter().take(MAX_TEXTS_TRIED).find(|json| !schema.refuses(json))
        {
            result = result.with("structuredContent", fitting);
        } else {
            blocks.insert(0, text_block(NOTICE));
            result = result.with("isError", &true);
        }
    }
    result.with("content", &blocks)
}

/// The JSON that a text block's text is, if it is JSON that can be checked.
fn json_in(block: &RawValue) -> Option<Box<RawValue>> {
    let json = RawValue::from_string(Object::parse(block)?.text("text")?).ok()?;
    let json = surrogates::replace_lone(&json).unwrap_or(json);
    parsed(&json)?;
    RawValue::from_string(compact(&json)).ok()
}

fn is_among(json: &RawValue, others: &[Box<RawValue>]) -> bool {
    let value = parsed(json);
    others.iter().any(|other| parsed(other) == value)
}

fn parsed(json: &RawValue) -> Option<serde_json::Value> {
    serde_json::from_str(json.get()).ok()
}
