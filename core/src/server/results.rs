//! The members that 2026-07-28 wants in each kind of result.

use std::sync::LazyLock;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::base::json::{Object, to_raw};
use crate::model::skill;
use crate::wire::{ProtocolVersion, meta, task};

const LIST_TTL_MS: u32 = 60_000;

pub(crate) fn complete(result: Object<'_>) -> Box<RawValue> {
    static COMPLETE: LazyLock<Box<RawValue>> = LazyLock::new(|| to_raw("complete"));
    to_raw(&result.with_raw("resultType", &COMPLETE))
}

/// What a caller may see depends on who they are, so nothing may be cached for another.
pub(crate) fn cacheable(result: Object<'_>, ttl_ms: u32) -> Box<RawValue> {
    complete(result.with("ttlMs", &ttl_ms).with("cacheScope", "private"))
}

pub(crate) fn listing(member: &str, items: &(impl Serialize + ?Sized)) -> Box<RawValue> {
    cacheable(Object::default().with(member, items), LIST_TTL_MS)
}

pub(crate) fn discovery(
    name: &str,
    version: &str,
    capabilities: &Value,
    instructions: Option<&str>,
    meta: Object<'_>,
) -> Box<RawValue> {
    let meta = meta.with(meta::SERVER_INFO, &json!({ "name": name, "version": version }));
    cacheable(
        Object::default()
            .with("supportedVersions", ProtocolVersion::ALL)
            .with("capabilities", capabilities)
            .with_some("instructions", instructions)
            .with("_meta", &meta),
        LIST_TTL_MS,
    )
}

pub(crate) fn capabilities(has_skills: bool) -> Value {
    let mut capabilities = json!({
        "tools": { "listChanged": true },
        "prompts": { "listChanged": true },
        "resources": { "listChanged": true, "subscribe": true },
        "completions": {},
        "logging": {},
    });
    if has_skills {
        capabilities["extensions"] = json!({ skill::EXTENSION: { "directoryRead": true } });
    }
    capabilities
}

pub(crate) fn declare_tasks(capabilities: &mut Value) {
    capabilities["extensions"][task::EXTENSION] = json!({});
}

pub(crate) fn completion(values: &[String]) -> Box<RawValue> {
    const MAX_VALUES: usize = 100;
    let completion = json!({
        "values": values[..values.len().min(MAX_VALUES)],
        "total": values.len(),
        "hasMore": values.len() > MAX_VALUES,
    });
    complete(Object::default().with("completion", &completion))
}

/// Whether [`input_required`] made `result`. That writes `resultType` first, which spares parsing
/// every other result.
pub(super) fn is_input_required(result: &RawValue) -> bool {
    result.get().starts_with(r#"{"resultType":"input_required""#)
}

/// `resultType` must stay the first member, for [`is_input_required`].
pub(crate) fn input_required(
    questions: &[(String, Box<RawValue>)],
    state: Option<&str>,
) -> Box<RawValue> {
    let mut result = Object::default().with("resultType", "input_required");
    if !questions.is_empty() {
        let mut requests = Object::default();
        for (key, request) in questions {
            requests = requests.with_raw(key, request);
        }
        result = result.with("inputRequests", &requests);
    }
    to_raw(&result.with_some("requestState", state))
}
