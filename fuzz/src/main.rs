//! Every fuzz target in one program. `FUZZ_TARGET` names the one to run.

#![no_main]

mod adapters;
mod mutate;
mod names;
mod serving;
mod skills;
mod values;

// These files are used as they are, since the rest of their crates is slow to build.
#[path = "../../adapters/auth-oauth/src/challenge.rs"]
#[allow(dead_code)]
mod challenge;
#[path = "../../adapters/http-surf/src/http1.rs"]
mod http1;
#[path = "../../adapters/embed-minilm/src/tokenizer.rs"]
mod tokenizer;
// And these are private to modules of core.
#[path = "../../core/src/client/bindings/cookies.rs"]
mod cookies;
#[path = "../../core/src/schema/portable_pattern.rs"]
mod portable_pattern;

/// All that `http1` needs from its crate.
mod connect {
    use futures::{AsyncRead, AsyncWrite};

    pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
}

use std::sync::LazyLock;

use Target::{Bytes, Text};
use pegboard_config::fuzz as config;
use pegboard_core::fuzz::{json, schema, text, wire};
use pegboard_core::gateway::fuzz as gateway;
use pegboard_diagnostics::fuzz as diagnostics;

enum Target {
    Bytes(fn(&[u8])),
    Text(fn(&str)),
}

/// Each has a file of its name in `seeds/`.
const TARGETS: &[(&str, Target)] = &[
    ("aliases", Text(schema::aliases)),
    ("approval", Text(gateway::approval)),
    ("base64", Text(text::base64)),
    ("challenge", Text(adapters::challenge)),
    ("claude-history", Text(config::claude_history)),
    ("command-line", Text(config::command)),
    ("config-json", Text(config::json_file)),
    ("config-toml", Text(config::toml_file)),
    ("cookies", Text(values::cookies)),
    ("dataset", Text(adapters::dataset)),
    ("edit-json", Text(config::json_editor)),
    ("edit-toml", Text(config::toml_editor)),
    ("env-file", Text(config::env)),
    ("events", Bytes(wire::events)),
    ("form", Text(schema::form)),
    ("gateway-uri", Text(gateway::uri)),
    ("gemini-policy", Text(config::gemini_policy)),
    ("grant", Text(gateway::grant)),
    ("header", Text(wire::header)),
    ("http1", Bytes(adapters::http1)),
    ("json", Text(json::helpers)),
    ("labels", Text(names::labels)),
    ("lines", Text(wire::lines)),
    ("log-backwards", Text(diagnostics::backwards)),
    ("log-lines", Text(diagnostics::log_lines)),
    ("log-time", Text(diagnostics::log_time)),
    ("mend-result", Text(gateway::mended_result)),
    ("mend-tool", Text(gateway::mended_tool)),
    ("message", Text(values::message)),
    ("origin", Text(serving::origin)),
    ("outline", Text(wire::outline)),
    ("param-headers", Text(wire::param_headers)),
    ("pattern", Text(values::pattern)),
    ("policy", Text(names::policy)),
    ("query", Text(names::query)),
    ("redaction", Text(diagnostics::redaction)),
    ("request", Text(serving::request)),
    ("saved-text", Bytes(values::saved_text)),
    ("schema-check", Text(schema::check)),
    ("schema-repair", Text(schema::repair)),
    ("sealed-state", Text(serving::sealed_state)),
    ("secrets", Text(text::secrets)),
    ("shown-text", Text(text::shown)),
    ("skill-document", Bytes(skills::document)),
    ("skill-manifest", Text(skills::manifest)),
    ("skill-uri", Text(skills::uri)),
    ("surrogates", Text(json::surrogates)),
    ("timestamp", Text(values::timestamp)),
    ("tokenizer", Text(adapters::tokenizer)),
    ("tool-rule", Text(config::tool_rule)),
    ("typed", Text(schema::typed)),
    ("uri-template", Text(serving::uri_template)),
    ("variables", Text(config::variables)),
];

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let chosen = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|(name, _)| *name == chosen);
    &found.expect("FUZZ_TARGET must name a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| match *CHOSEN {
    Bytes(target) => target(input),
    Text(target) => target(&String::from_utf8_lossy(input)),
});
