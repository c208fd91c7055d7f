//! Our JSON helpers, against serde_json.

use std::collections::HashSet;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{decoded, raw};
use crate::base::json::{self, MAX_DEPTH, Object, SortedKeys, to_raw};
use crate::base::surrogates::replace_lone;

/// Reading members agrees with serde_json, and compacting or sorting changes no value.
pub fn helpers(text: &str) {
    if let Some(object) = Object::parse_text(text) {
        assert!(raw(to_raw(&object).get()).is_some());
    }
    let Some(json) = raw(text) else { return };
    let compact = json::compact(json);
    let compacted = raw(&compact).unwrap();
    assert_eq!(json::compact(compacted), compact);
    assert_eq!(json::repeated_name(json).is_some(), repeats_a_name(json));
    assert_eq!(json::is_too_deep(json), depth(json) > MAX_DEPTH);

    let Some(value) = decoded(json) else { return };
    assert_eq!(decoded(compacted).unwrap(), value);
    assert_eq!(decoded(&to_raw(&SortedKeys(json))).unwrap(), value);
    assert_eq!(json::text(json).as_deref(), value.as_str());
    assert_eq!(Object::parse(json).map(|object| members(&object)).as_ref(), value.as_object());
}

fn members(object: &Object<'_>) -> Map<String, Value> {
    object.members().map(|(name, _)| (name.to_owned(), object.read(name).unwrap())).collect()
}

fn children(json: &RawValue) -> Option<Vec<Box<RawValue>>> {
    match Object::parse(json) {
        Some(object) => Some(object.members().map(|(_, value)| value.to_owned()).collect()),
        None => serde_json::from_str(json.get()).ok(),
    }
}

fn depth(json: &RawValue) -> usize {
    let Some(children) = children(json) else { return 0 };
    1 + children.iter().map(|child| depth(child)).max().unwrap_or(0)
}

fn repeats_a_name(json: &RawValue) -> bool {
    let mut names = HashSet::new();
    Object::parse(json).unwrap_or_default().members().any(|(name, _)| !names.insert(name))
        || children(json).unwrap_or_default().iter().any(|child| repeats_a_name(child))
}

/// `text` is the inside of a string. It is changed exactly if serde_json refuses it, and then passes.
pub fn surrogates(text: &str) {
    let quoted = format!("\"{text}\"");
    let Some(json) = raw(&quoted) else { return };
    let replaced = replace_lone(json);
    assert_eq!(replaced.is_some(), decoded(json).is_none());
    if let Some(replaced) = replaced {
        let strict = decoded(&replaced).unwrap();
        let rest = |text: &str| text.replace(char::REPLACEMENT_CHARACTER, "");
        assert_eq!(rest(strict.as_str().unwrap()), rest(&json::text(json).unwrap()));
    }
}
