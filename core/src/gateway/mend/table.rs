//! What the official clients expect of each listed item and each result.

use serde_json::value::RawValue;

use super::content;
use super::shape::{Member, Mended, Shape, optional, required, required_or};
use crate::base::encoded::is_timestamp;
use crate::base::json::{self, Object, to_raw};

const STRING: Shape = Shape::Passing(is_string);
const BOOLEAN: Shape = Shape::Passing(|value| matches!(value.get(), "true" | "false"));
const INTEGER: Shape = Shape::Passing(|value| number(value).is_some_and(|n| n.fract() == 0.0));
const PRIORITY: Shape =
    Shape::Passing(|value| number(value).is_some_and(|n| (0.0..=1.0).contains(&n)));
const TIMESTAMP: Shape =
    Shape::Passing(|value| json::text(value).is_some_and(|text| is_timestamp(&text)));
const PROGRESS_TOKEN: Shape =
    Shape::Passing(|value| is_string(value) || value.get().parse::<i32>().is_ok());
const OBJECT: Shape = Shape::Passing(|value| value.get().starts_with('{'));
const ROLE: Shape = Shape::OneOf(&["user", "assistant"]);
/// A string that is the payload, so that any other value is worth keeping as its JSON.
const TEXT: Shape = Shape::MendedBy(content::text);
const BASE64: Shape = Shape::MendedBy(content::base64);
const BLOCK: Shape = Shape::MendedBy(content::block);
const CONTENTS: Shape = Shape::MendedBy(content::contents);

const TITLE: Member = optional("title", STRING);
const DESCRIPTION: Member = optional("description", STRING);
const MIME_TYPE: Member = optional("mimeType", STRING);
const META: Member = optional("_meta", OBJECT);
const ICONS: Member = optional("icons", Shape::List(&Shape::Record(ICON)));
const ANNOTATIONS: Member = optional("annotations", Shape::Record(HINTS));
const RESULT_META: Member = optional("_meta", Shape::Record(KNOWN_META));

const ICON: &[Member] = &[
    required("src", STRING),
    MIME_TYPE,
    optional("sizes", Shape::List(&STRING)),
    optional("theme", Shape::OneOf(&["light", "dark"])),
];
const HINTS: &[Member] = &[
    optional("audience", Shape::List(&ROLE)),
    optional("priority", PRIORITY),
    optional("lastModified", TIMESTAMP),
];
const KNOWN_META: &[Member] = &[
    optional("progressToken", PROGRESS_TOKEN),
    optional("io.modelcontextprotocol/related-task", Shape::Record(&[required("taskId", STRING)])),
    optional("io.modelcontextprotocol/serverInfo", Shape::Record(SERVER_INFO)),
];
const SERVER_INFO: &[Member] = &[
    required("name", STRING),
    required("version", STRING),
    TITLE,
    DESCRIPTION,
    ICONS,
    optional("websiteUrl", STRING),
];

/// A tool's name and schemas are dealt with apart.
pub(super) const TOOL: &[Member] =
    &[TITLE, DESCRIPTION, ICONS, META, optional("annotations", Shape::Record(TOOL_HINTS))];
const TOOL_HINTS: &[Member] = &[
    TITLE,
    optional("readOnlyHint", BOOLEAN),
    optional("destructiveHint", BOOLEAN),
    optional("idempotentHint", BOOLEAN),
    optional("openWorldHint", BOOLEAN),
];

pub(super) const PROMPT: &[Member] = &[
    required("name", STRING),
    TITLE,
    DESCRIPTION,
    ICONS,
    META,
    optional("arguments", Shape::List(&Shape::Record(ARGUMENT))),
];
const ARGUMENT: &[Member] =
    &[required("name", STRING), TITLE, DESCRIPTION, optional("required", BOOLEAN)];

/// A listed resource, or a link to one.
pub(super) const RESOURCE: &[Member] = &[
    required("uri", STRING),
    required_or("name", STRING, |resource| copy_of(resource, "uri")),
    TITLE,
    DESCRIPTION,
    ICONS,
    META,
    MIME_TYPE,
    ANNOTATIONS,
    optional("size", INTEGER),
];
pub(super) const TEMPLATE: &[Member] = &[
    required_or("uriTemplate", STRING, |template| copy_of(template, "uri")),
    required_or("name", STRING, |template| copy_of(template, "uriTemplate")),
    TITLE,
    DESCRIPTION,
    ICONS,
    META,
    MIME_TYPE,
    ANNOTATIONS,
];

pub(super) const TEXT_BLOCK: &[Member] = &[required("text", TEXT), ANNOTATIONS, META];
pub(super) const MEDIA_BLOCK: &[Member] = &[
    // First, since mending `data` removes what a `data:` URL says of its type.
    required_or("mimeType", STRING, |block| Some(to_raw(&content::media_type(block)?))),
    required("data", BASE64),
    ANNOTATIONS,
    META,
];
pub(super) const RESOURCE_BLOCK: &[Member] = &[required("resource", CONTENTS), ANNOTATIONS, META];

const CONTENTS_URI: Member = required_or("uri", STRING, |_| Some(to_raw(content::NO_URI)));
pub(super) const TEXT_CONTENTS: &[Member] =
    &[required("text", TEXT), CONTENTS_URI, MIME_TYPE, META];
pub(super) const BLOB_CONTENTS: &[Member] =
    &[required("blob", BASE64), CONTENTS_URI, MIME_TYPE, META];

pub(super) const MESSAGE: &[Member] =
    &[required("content", BLOCK), required_or("role", ROLE, |_| Some(to_raw("user")))];

pub(super) const TOOL_RESULT: &[Member] = &[
    required_or("content", Shape::List(&BLOCK), empty_list),
    optional("isError", Shape::MendedBy(error_flag)),
    RESULT_META,
];
pub(super) const READ_RESULT: &[Member] =
    &[required_or("contents", Shape::List(&CONTENTS), empty_list), RESULT_META];
pub(super) const PROMPT_RESULT: &[Member] = &[
    required_or("messages", Shape::MendedBy(content::messages), empty_list),
    DESCRIPTION,
    RESULT_META,
];
pub(super) const DIRECTORY_RESULT: &[Member] = &[
    required_or("resources", Shape::List(&Shape::Record(RESOURCE)), empty_list),
    optional("nextCursor", STRING),
    RESULT_META,
];
pub(super) const COMPLETION_RESULT: &[Member] =
    &[required_or("completion", Shape::MendedBy(completion), no_completion), RESULT_META];
const COMPLETION: &[Member] = &[
    required_or("values", Shape::List(&TEXT), empty_list),
    optional("total", INTEGER),
    optional("hasMore", BOOLEAN),
];

pub(super) fn is_string(value: &RawValue) -> bool {
    value.get().starts_with('"')
}

fn number(value: &RawValue) -> Option<f64> {
    value.get().parse().ok()
}

fn copy_of(object: &Object<'_>, member: &str) -> Option<Box<RawValue>> {
    object.get(member).filter(|value| is_string(value)).map(ToOwned::to_owned)
}

fn empty_list(_: &Object<'_>) -> Option<Box<RawValue>> {
    Some(to_raw(&Vec::<bool>::new()))
}

fn no_completion(result: &Object<'_>) -> Option<Box<RawValue>> {
    Some(to_raw(&Object::default().with_some("values", empty_list(result))))
}

/// Dropping these would make a failure look like a success.
fn error_flag(value: &RawValue) -> Mended {
    match value.get() {
        "1" | r#""true""# | r#""True""# => Mended::Changed(to_raw(&true)),
        _ => BOOLEAN.mend(value),
    }
}

fn completion(value: &RawValue) -> Mended {
    const MAX_VALUES: usize = 100;
    let outcome = Shape::Record(COMPLETION).mend(value);
    let current = if let Mended::Changed(mended) = &outcome { mended } else { value };
    let completion = Object::parse(current).unwrap_or_default();
    match completion.array("values") {
        Some(values) if values.len() > MAX_VALUES => {
            let cut = completion.clone().with("values", &values[..MAX_VALUES]);
            Mended::Changed(to_raw(&cut.with("hasMore", &true)))
        }
        _ => outcome,
    }
}
