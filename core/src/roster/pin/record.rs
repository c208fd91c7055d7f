//! A list of tools as a pin stores it, and how two such lists differ.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::form::{covered, on_several_lines};
use crate::base::json::to_raw;
use crate::base::secrets::Secrets;
use crate::base::text::{digest, unix_millis};
use crate::model::{ChangeKind, PinStatus, ToolChange, ToolDefinition};

const FORMAT: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    format: u32,
    /// In milliseconds since the Unix epoch.
    listed_at: u64,
    tools: BTreeMap<String, Tool>,
    /// In a pin, the tools whose removal was accepted. They may come and go, since some servers
    /// list a tool only for a client with a certain capability.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    optional: BTreeMap<String, Tool>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool {
    /// Of the definition before it was redacted. This alone says whether it has changed.
    digest: String,
    read_only: bool,
    definition: String,
}

impl Record {
    pub(super) fn new(tools: &[ToolDefinition], listed_at: SystemTime, secrets: &Secrets) -> Self {
        let mut record =
            Self { format: FORMAT, listed_at: unix_millis(listed_at), ..Self::default() };
        for tool in tools {
            let definition = covered(tool.raw());
            let pinned = Tool {
                digest: digest([&definition]),
                read_only: tool.is_read_only(),
                definition: secrets.redact(&definition),
            };
            record.tools.insert(tool.name().to_owned(), pinned);
        }
        record
    }

    /// One that is damaged, or from a later version, has no tools. So it vouches for none.
    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        let record = serde_json::from_slice::<Self>(bytes).ok();
        record.filter(|record| record.format == FORMAT).unwrap_or_default()
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        to_raw(self).get().as_bytes().to_vec()
    }

    pub(super) fn is_readable(&self) -> bool {
        self.format == FORMAT
    }

    pub(super) fn is_older_than(&self, other: &Self) -> bool {
        self.listed_at < other.listed_at
    }

    pub(super) fn has_same_tools_as(&self, other: &Self) -> bool {
        self.digests().eq(other.digests())
    }

    fn digests(&self) -> impl Iterator<Item = (&String, &String)> {
        self.tools.iter().map(|(name, tool)| (name, &tool.digest))
    }

    /// Whether none of this list's tools is new or changed.
    pub(super) fn passes(&self, pin: &Self) -> bool {
        self.tools.keys().all(|name| self.status_of(name, pin) == PinStatus::Pinned)
    }

    /// Whether a review of this list would show nothing.
    pub(super) fn matches(&self, pin: &Self) -> bool {
        self.passes(pin) && pin.tools.keys().all(|name| self.tools.contains_key(name))
    }

    /// What the pin `earlier` becomes when this list is accepted.
    pub(super) fn accepted_over(&self, earlier: Self) -> Self {
        let mut pin = Self { tools: BTreeMap::new(), optional: earlier.optional, ..*self };
        pin.optional
            .extend(earlier.tools.into_iter().filter(|(name, _)| !self.tools.contains_key(name)));
        for (name, tool) in &self.tools {
            let group =
                if pin.optional.contains_key(name) { &mut pin.optional } else { &mut pin.tools };
            group.insert(name.clone(), tool.clone());
        }
        pin
    }

    fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get(name).or_else(|| self.optional.get(name))
    }

    /// How this list's tool `name` compares with `pin`.
    pub(super) fn status_of(&self, name: &str, pin: &Self) -> PinStatus {
        match (pin.tool(name), self.tools.get(name)) {
            (Some(pinned), Some(tool)) if pinned.digest == tool.digest => PinStatus::Pinned,
            (Some(pinned), _) => PinStatus::Changed { was_read_only: pinned.read_only },
            (None, _) => PinStatus::New,
        }
    }

    /// By name, with the removed tools last. Where `at_hand` has a tool, that is shown unredacted.
    pub(super) fn changes_since(&self, pin: &Self, at_hand: &[ToolDefinition]) -> Vec<ToolChange> {
        let unredacted = Self::new(at_hand, SystemTime::UNIX_EPOCH, &Secrets::default());
        let shown = |name: &str, tool: &Tool| {
            let whole = unredacted.tools.get(name).filter(|whole| whole.digest == tool.digest);
            on_several_lines(&whole.unwrap_or(tool).definition)
        };
        let change = |name: &str, kind| ToolChange {
            tool: name.to_owned(),
            kind,
            pinned: pin.tool(name).map(|tool| shown(name, tool)),
            current: self.tools.get(name).map(|tool| shown(name, tool)),
        };
        let mut changes = Vec::new();
        for name in self.tools.keys() {
            match self.status_of(name, pin) {
                PinStatus::Pinned => {}
                PinStatus::New => changes.push(change(name, ChangeKind::New)),
                _ => changes.push(change(name, ChangeKind::Changed)),
            }
        }
        for name in pin.tools.keys().filter(|name| !self.tools.contains_key(*name)) {
            changes.push(change(name, ChangeKind::Removed));
        }
        changes
    }
}
