//! Copying the records in files to the shared store.

use std::collections::{BTreeMap, HashMap};
use std::{fs, io};

use pegboard_core::ports::{RecordKey, RecordStore};
use serde_json::{Value, json};

use super::{CATALOGUE, ConfiguredStore, IMPORTED, LOCAL_KINDS};
use crate::adapters::ValkeyStore;
use crate::adapters::valkey::Imported;

const TOKEN: &str = "token";
const SIGNING_KEY: &str = "key";

/// What [`ConfiguredStore::import`] did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ImportReport {
    /// How many records of each kind it copied.
    pub copied: BTreeMap<String, usize>,
    /// How many the store had already, and keeps as they are.
    pub present: usize,
    /// How many an earlier import had met, and the store no longer has.
    pub removed: usize,
    /// The tokens that were left out, since another token has their name there.
    pub skipped_tokens: Vec<String>,
    /// Whether the store has another signing key than the files. It keeps its own.
    pub has_other_key: bool,
}

impl ConfiguredStore {
    /// Copies the shared kinds of record from the files, which stay, to the shared store. It blocks.
    ///
    /// Nothing there is replaced, and no record is copied twice, from this machine or another. So a
    /// token that was revoked there stays revoked. With no shared store it does nothing.
    pub fn import(&self) -> io::Result<ImportReport> {
        let mut report = ImportReport::default();
        let Some(valkey) = &self.valkey else { return Ok(report) };
        // `Tokens::create` holds this too, so no two tokens get one name.
        let _names = valkey.lock(&RecordKey::new(TOKEN, ["names"]))?;
        let mut tokens = tokens_by_name(valkey)?;
        for key in self.shared_keys_in_files()? {
            let Some(bytes) = self.files.get(&key)? else { continue };
            let name = token_name(&key, &bytes);
            if let Some(name) = &name
                && tokens.get(name).is_some_and(|other| *other != key)
            {
                // Otherwise a name that was revoked there would come back with the next run.
                valkey.never_import(&key)?;
                report.skipped_tokens.push(name.clone());
                continue;
            }
            match valkey.import(&key, &bytes)? {
                Imported::Copied => {
                    *report.copied.entry(key.kind().to_owned()).or_default() += 1;
                    tokens.extend(name.map(|name| (name, key)));
                }
                Imported::Removed => report.removed += 1,
                outcome => {
                    report.present += 1;
                    if outcome == Imported::Different && key.kind() == SIGNING_KEY {
                        report.has_other_key = true;
                    }
                }
            }
        }
        report.skipped_tokens.sort();
        let note = json!({ "format": 1, "place": self.place() }).to_string();
        // The files may be a read-only copy.
        self.files.put(&RecordKey::new(IMPORTED, [""]), note.as_bytes()).ok();
        Ok(report)
    }

    /// The [`place`](Self::place) of the last import from these files, which have been out of date
    /// since. It blocks.
    pub fn imported_to(&self) -> Option<String> {
        let bytes = self.files.get(&RecordKey::new(IMPORTED, [""])).ok()??;
        let note: Value = serde_json::from_slice(&bytes).ok()?;
        Some(note["place"].as_str()?.to_owned())
    }

    /// How many records of each kind an [`import`](Self::import) would still copy. Catalogues, which
    /// are made again, don't count. It blocks.
    pub fn not_imported(&self) -> io::Result<BTreeMap<String, usize>> {
        let mut counts = BTreeMap::new();
        let Some(valkey) = &self.valkey else { return Ok(counts) };
        for key in self.shared_keys_in_files()? {
            if key.kind() != CATALOGUE && valkey.would_import(&key)? {
                *counts.entry(key.kind().to_owned()).or_default() += 1;
            }
        }
        Ok(counts)
    }

    fn shared_keys_in_files(&self) -> io::Result<Vec<RecordKey>> {
        let folders = match fs::read_dir(&self.state) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            folders => folders?,
        };
        let mut keys = Vec::new();
        for folder in folders {
            let folder = folder?;
            let kind = folder.file_name().to_string_lossy().into_owned();
            if folder.path().is_dir() && !LOCAL_KINDS.contains(&kind.as_str()) {
                keys.extend(self.files.list(&kind)?);
            }
        }
        Ok(keys)
    }
}

fn tokens_by_name(valkey: &ValkeyStore) -> io::Result<HashMap<String, RecordKey>> {
    let mut tokens = HashMap::new();
    for key in valkey.list(TOKEN)? {
        if let Some(name) = valkey.get(&key)?.and_then(|bytes| token_name(&key, &bytes)) {
            tokens.insert(name, key);
        }
    }
    Ok(tokens)
}

/// Every format of a token's record has a `name`.
fn token_name(key: &RecordKey, bytes: &[u8]) -> Option<String> {
    if key.kind() != TOKEN {
        return None;
    }
    let record: Value = serde_json::from_slice(bytes).ok()?;
    Some(record["name"].as_str()?.to_owned())
}
