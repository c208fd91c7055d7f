//! What `uninstall` needs to know of earlier installs. One record serves all hosts, since they may
//! share a server.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use pegboard_core::ports::{RecordKey, RecordStore};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::InstallError;

const FORMAT: u32 = 1;
const KIND: &str = "moved";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// By the host's name, in the order of its files.
    pub(super) originals: BTreeMap<String, Vec<Original>>,
    /// By the server's name.
    pub(super) entries: BTreeMap<String, MovedEntry>,
    /// By the file's path.
    pub(super) files: BTreeMap<String, History>,
}

/// A server as its host had it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Original {
    pub(super) name: String,
    pub(super) file: PathBuf,
    /// The keys that lead to the file's list of servers.
    pub(super) list: Vec<String>,
    pub(super) text: String,
    /// What it came to in our own keys.
    pub(super) entry: Value,
}

/// What moving did to one server's entry in `pegboard.toml`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct MovedEntry {
    /// The user's overlay or entry of that name, or null.
    pub(super) before: Value,
    /// The entry as it would be if no one had edited it since.
    pub(super) after: Value,
    /// The globs that were added to the policy, under `deny` and `ask`.
    pub(super) policy: BTreeMap<String, Vec<String>>,
}

/// What has been written to a file since anyone else did.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct History {
    /// The copy of what they left, unless there was no file.
    pub(super) copy: Option<PathBuf>,
    /// The digest of each of our texts.
    pub(super) written: Vec<String>,
    /// It had no list of servers until we made one.
    pub(super) made_list: bool,
    /// The user's own entries for the gateway, by name, as they were before we updated them.
    #[serde(default)]
    pub(super) earlier_gateways: BTreeMap<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    rest: T,
}

impl Record {
    /// One that can't be read is an error: writing over it would lose the way back.
    pub(super) fn load(store: &dyn RecordStore) -> Result<Self, InstallError> {
        let Some(bytes) = store.get(&key()).map_err(InstallError::Record)? else {
            return Ok(Self::default());
        };
        let reason = match serde_json::from_slice::<Versioned<Value>>(&bytes) {
            Ok(Versioned { format: FORMAT, rest }) => match serde_json::from_value(rest) {
                Ok(record) => return Ok(record),
                Err(_) => "it is damaged",
            },
            Ok(_) => "a later version of Pegboard wrote it",
            Err(_) => "it is damaged",
        };
        Err(InstallError::Record(io::Error::new(io::ErrorKind::InvalidData, reason)))
    }

    pub(super) fn save(&self, store: &dyn RecordStore) -> io::Result<()> {
        if *self == Self::default() {
            return store.take(&key()).map(drop);
        }
        store.put(&key(), &serde_json::to_vec(&Versioned { format: FORMAT, rest: self })?)
    }
}

fn key() -> RecordKey {
    RecordKey::new(KIND, ["hosts"])
}

pub(super) fn digest(bytes: &[u8]) -> String {
    RecordKey::new(KIND, [bytes]).id().to_owned()
}
