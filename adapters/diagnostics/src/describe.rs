//! `server_describe`.

use pegboard_core::ports::ServerState;
use pegboard_core::wire::ProtocolVersion;
use schemars::JsonSchema;
use serde::Serialize;

use crate::source::Source;
use crate::{Format, Inner, lock, scan};

pub(crate) const DESCRIPTION: &str = "Describe this server: its version and uptime, the log sources that can be searched, and each upstream server's state and last error. Start here to find out why calls fail.";

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Description {
    version: &'static str,
    uptime_seconds: u64,
    protocol_revisions: Vec<&'static str>,
    adapters: Vec<String>,
    sources: Vec<Described>,
    upstreams: Vec<Upstream>,
}

#[derive(Serialize, JsonSchema)]
struct Described {
    name: String,
    format: Format,
    available: bool,
    /// Why it is not available.
    reason: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Upstream {
    pub(crate) name: String,
    /// stopped (it starts when needed), starting, running, failed or disabled.
    #[schemars(with = "String")]
    pub(crate) state: ServerState,
    pub(crate) since: String,
    pub(crate) last_error: Option<LastError>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct LastError {
    pub(crate) time: String,
    pub(crate) message: String,
}

impl Inner {
    pub(crate) fn describe(&self) -> Description {
        let described = |(name, source): (String, Source)| {
            let reason = (!source.is_ours)
                .then(|| scan::open(&source.path).err())
                .flatten()
                .map(|error| error.to_string());
            Described { name, format: source.format, available: reason.is_none(), reason }
        };
        let sources = self.sources().into_iter().map(described).collect();
        Description {
            version: env!("CARGO_PKG_VERSION"),
            uptime_seconds: self.uptime(),
            protocol_revisions: ProtocolVersion::ALL
                .iter()
                .map(|version| version.as_str())
                .collect(),
            adapters: self.options.adapters.clone(),
            sources,
            upstreams: lock(&self.upstreams).values().cloned().collect(),
        }
    }
}
