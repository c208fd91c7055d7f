//! The part of a tool that a pin covers, written in one way however its server wrote it.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::base::json::{self, Object, to_raw};

/// All of `definition` that a model reads, or that decides who may call it.
pub(super) fn covered(definition: &RawValue) -> String {
    // Parsers differ on which of two such members counts, so nothing is left out.
    if json::repeated_name(definition).is_some() {
        return to_raw(&Canonical(definition)).get().to_owned();
    }
    let tool = Object::parse(definition).unwrap_or_default();
    let meta = covered_meta(&tool);
    let tool = tool.retaining(|name| !matches!(name, "_meta" | "execution" | "icons"));
    to_raw(&Canonical(&to_raw(&tool.with_some("_meta", meta)))).get().to_owned()
}

/// The rest of `_meta` is for programs, and often has a version or a hash in it.
fn covered_meta(tool: &Object<'_>) -> Option<Box<RawValue>> {
    let meta = tool.object("_meta")?;
    let ui = meta.object("ui").unwrap_or_default().retaining(|name| name == "visibility");
    let ui = ui.present("visibility").is_some().then(|| to_raw(&ui));
    let kept = meta.retaining(|name| name.starts_with("anthropic/")).with_some("ui", ui);
    kept.members().next().is_some().then(|| to_raw(&kept))
}

/// What [`covered`] gave, on several lines. Redacting may have left it as no JSON.
pub(super) fn on_several_lines(covered: &str) -> String {
    let parsed =
        serde_json::from_str::<&RawValue>(covered).ok().filter(|raw| !json::is_too_deep(raw));
    let pretty = parsed.and_then(|raw| serde_json::to_string_pretty(&Canonical(raw)).ok());
    pretty.unwrap_or_else(|| covered.to_owned())
}

/// JSON with sorted keys, and one spelling for each string.
///
/// Unlike `SortedKeys`, it keeps a repeated key, since some parsers read the first.
struct Canonical<'a>(&'a RawValue);

impl Serialize for Canonical<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.get().as_bytes().first() {
            Some(b'{') => {
                let object = Object::parse(self.0).unwrap_or_default();
                let mut members: Vec<_> = object.members().collect();
                members.sort_by_key(|(name, _)| *name);
                to.collect_map(members.into_iter().map(|(name, value)| (name, member(name, value))))
            }
            Some(b'[') => {
                to.collect_seq(json::array(self.0).unwrap_or_default().into_iter().map(Canonical))
            }
            Some(b'"') => json::text_in(self.0.get()).serialize(to),
            _ => self.0.serialize(to),
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Member<'a> {
    Names(Vec<String>),
    Other(Canonical<'a>),
}

/// A schema's `required` and `enum` are sets, which some servers list in another order at each start.
fn member<'a>(name: &str, value: &'a RawValue) -> Member<'a> {
    if matches!(name, "required" | "enum")
        && let Ok(mut names) = serde_json::from_str::<Vec<String>>(value.get())
    {
        names.sort();
        return Member::Names(names);
    }
    Member::Other(Canonical(value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    const TOOL: &str = r#"{"name":"a","description":"é/","inputSchema":{"required":["x","y"],"enum":["a","b"],"maximum":100000000000000000001}}"#;

    fn with(member: &str) -> String {
        covered(&raw(&TOOL.replacen('{', &format!("{{{member},"), 1)))
    }

    #[test]
    fn order_spelling_and_what_no_model_reads_are_no_change() {
        let respelled = r#"{ "inputSchema": { "maximum": 100000000000000000001, "required": ["y", "x"], "enum": ["b", "a"] },
            "description": "\u00e9\/", "n\u0061me": "a" }"#;
        assert_eq!(covered(&raw(respelled)), covered(&raw(TOOL)));
        for member in
            [r#""icons":[{"src":"x"}]"#, r#""_meta":{"build":7,"ui":{"resourceUri":"ui://7"}}"#]
        {
            assert_eq!(with(member), covered(&raw(TOOL)), "{member}");
        }
    }

    #[test]
    fn all_else_is_a_change() {
        for member in [
            r#""title":"t""#,
            r#""description":"read first by some parsers""#,
            r#""outputSchema":{"description":"d"}"#,
            r#""annotations":{"destructiveHint":false}"#,
            r#""_meta":{"anthropic/requiresUserInteraction":false}"#,
            r#""_meta":{"ui":{"visibility":["app"]}}"#,
            r#""_meta":{"anthropic/searchHint":"read first by some parsers"},"_meta":{}"#,
            r#""unknown":1"#,
        ] {
            assert_ne!(with(member), covered(&raw(TOOL)), "{member}");
        }
        assert_ne!(covered(&raw(&TOOL.replace("001", "002"))), covered(&raw(TOOL)));
    }
}
