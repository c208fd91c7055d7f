//! `format` as the TypeScript clients check it, where that differs from our validator's way.

use jsonschema::ValidationOptions;
use serde_json::{Map, Value, json};
use url::Url;

use crate::base::encoded::{is_base64, is_timestamp};

type Check = fn(&str) -> bool;

const STRING_FORMATS: [(&str, Check); 9] = [
    ("byte", |text| is_base64(text) && (text.len().is_multiple_of(4) || text.contains('\n'))),
    ("date-time", |text| is_date_time(text, None)),
    ("iso-date-time", |text| is_date_time(text, Some("Z"))),
    ("iso-time", |text| is_date_time(&format!("2000-01-01T{text}"), Some("Z"))),
    ("time", |text| is_date_time(&format!("2000-01-01T{text}"), None)),
    ("email", is_email),
    ("url", is_web_address),
    // They don't check these.
    ("iri", |_| true),
    ("iri-reference", |_| true),
];

pub(super) fn options() -> ValidationOptions<'static> {
    let mut options = jsonschema::options().should_validate_formats(true);
    for (name, check) in STRING_FORMATS {
        options = options.with_format(name, check);
    }
    options
}

/// Our validator applies a `format` only to strings, so one for numbers becomes keywords.
pub(super) fn spell_out_number_format(schema: &mut Map<String, Value>) {
    let rule = match schema.get("format").and_then(Value::as_str) {
        Some("int32") => json!({ "multipleOf": 1, "minimum": i32::MIN, "maximum": i32::MAX }),
        Some("int64") => json!({ "multipleOf": 1 }),
        _ => return,
    };
    if let Value::Array(rules) = schema.entry("allOf").or_insert_with(|| json!([])) {
        rules.push(rule);
    }
}

/// They also take lower case, a space for the `T`, a leap second, and offsets like `+01` and `+0100`.
fn is_date_time(text: &str, default_zone: Option<&str>) -> bool {
    let text = text.to_ascii_uppercase().replacen(' ', "T", 1).replacen("23:59:60", "23:59:59", 1);
    let Some((date, time)) = text.split_once('T') else { return false };
    let (time, zone) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let zone = match zone.split_at_checked("+01".len()) {
        Some((hours, "")) => format!("{hours}:00"),
        Some((hours, minutes)) if !minutes.starts_with(':') => format!("{hours}:{minutes}"),
        _ if zone.is_empty() => default_zone.unwrap_or_default().to_owned(),
        _ => zone.to_owned(),
    };
    is_timestamp(&format!("{date}T{time}{zone}"))
}

/// They want a dot in the domain, and no quotes or brackets.
fn is_email(text: &str) -> bool {
    let is_word = |word: &str, signs: &str| {
        !word.is_empty()
            && word.chars().all(|each| each.is_ascii_alphanumeric() || signs.contains(each))
    };
    let is_label = |label: &str| is_word(label, "-") && label.trim_matches('-') == label;
    let Some((user, domain)) = text.split_once('@') else { return false };
    user.split('.').all(|word| is_word(word, "!#$%&'*+/=?^_`{|}~-"))
        && domain.contains('.')
        && domain.split('.').all(is_label)
}

/// They want a public host.
fn is_web_address(text: &str) -> bool {
    let Ok(url) = Url::parse(text) else { return false };
    let is_public = match url.host() {
        Some(url::Host::Domain(name)) => name.contains('.'),
        Some(url::Host::Ipv4(ip)) => !ip.is_private() && !ip.is_loopback() && !ip.is_link_local(),
        _ => false,
    };
    is_public
        && matches!(url.scheme(), "http" | "https" | "ftp")
        && !text.contains(char::is_whitespace)
}
