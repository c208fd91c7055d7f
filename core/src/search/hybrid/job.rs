//! Getting a vector for every document: from memory, from the store, or from the embedder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Mutex, OnceLock, Weak};

use super::shard::{self, Key, Shard, Vector};
use super::{Hybrid, normalised};
use crate::base::sync::lock;
use crate::ports::{Document, RankError};
use crate::search::{Field, tokens};

const BATCH: usize = 16;
/// How many new vectors an interruption may lose, of a small shard.
const UNSAVED: usize = 128;
/// Models read only the start of a text.
const TEXT_BYTES: usize = 4096;

/// The vectors of the latest catalogue.
pub(super) type Known = Mutex<HashMap<Key, Vector>>;
/// One vector for each document, once there are all of them.
pub(super) type Vectors = OnceLock<Vec<Vector>>;

pub(super) struct Job {
    hybrid: Hybrid,
    keys: Vec<Key>,
    found: HashMap<Key, Vector>,
    /// The servers that still lack vectors.
    unfinished: Vec<Server>,
    done: usize,
    total: usize,
    /// Gone once the index has been replaced, and then so is the reason to go on.
    target: Weak<Vectors>,
}

struct Server {
    shard: Shard,
    saved: Vec<(Key, Vector)>,
    missing: Vec<(Key, String)>,
    unsaved: usize,
}

impl Job {
    pub(super) fn new(hybrid: Hybrid, documents: &[Document<'_>], target: Weak<Vectors>) -> Self {
        let model = hybrid.embedder.model();
        let (mut keys, mut servers) = (Vec::new(), BTreeMap::<&str, BTreeMap<Key, String>>::new());
        for document in documents {
            let text = text(document);
            let key = shard::key(model, &text);
            keys.push(key);
            servers.entry(document.server).or_default().insert(key, text);
        }
        let mut found: HashMap<Key, Vector> = {
            let mut known = lock(&hybrid.known);
            let wanted: HashSet<&Key> = keys.iter().collect();
            known.retain(|key, _| wanted.contains(key));
            known.clone()
        };
        let mut unfinished = Vec::new();
        for (server, texts) in servers.into_iter().rev() {
            if texts.keys().all(|key| found.contains_key(key)) {
                continue;
            }
            let shard = Shard::new(model, server);
            let loaded = hybrid.store.as_deref().map_or(Vec::new(), |store| shard.load(store));
            let (mut saved, mut others): (Vec<_>, Vec<_>) =
                loaded.into_iter().partition(|(key, _)| texts.contains_key(key));
            found.extend(saved.iter().cloned());
            // Another config may have another server of this label, so some of the rest is kept.
            others.truncate(texts.len().max(UNSAVED));
            saved.extend(others);
            let missing: Vec<_> =
                texts.into_iter().filter(|(key, _)| !found.contains_key(key)).collect();
            unfinished.extend((!missing.is_empty()).then_some(Server {
                shard,
                saved,
                missing,
                unsaved: 0,
            }));
        }
        let total = unfinished.iter().map(|server| server.missing.len()).sum();
        Self { hybrid, keys, found, unfinished, done: 0, total, target }
    }

    /// Embeds one batch. `false` when there is nothing more to do.
    pub(super) fn step(&mut self) -> Result<bool, RankError> {
        if self.publish_if_done() || self.target.strong_count() == 0 {
            return Ok(false);
        }
        self.embed_a_batch()
            .map(|()| true)
            .or_else(|error| self.hybrid.tolerate(error).map(|()| false))
    }

    pub(super) fn publish_if_done(&mut self) -> bool {
        if let Some(target) = self.target.upgrade().filter(|_| self.unfinished.is_empty()) {
            target.get_or_init(|| {
                self.keys.iter().filter_map(|key| self.found.get(key).cloned()).collect()
            });
            lock(&self.hybrid.known).extend(self.found.drain());
        }
        self.unfinished.is_empty()
    }

    fn embed_a_batch(&mut self) -> Result<(), RankError> {
        let Some(server) = self.unfinished.last_mut() else { return Ok(()) };
        let batch = server.missing.split_off(server.missing.len().saturating_sub(BATCH));
        let vectors = self
            .hybrid
            .embedder
            .embed(&batch.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>())?;
        if vectors.len() != batch.len() {
            return Err(RankError::new(format!(
                "the embedder gave {} vectors for {} texts",
                vectors.len(),
                batch.len()
            )));
        }
        let embedded =
            batch.iter().zip(vectors).map(|((key, _), vector)| Ok((*key, normalised(vector)?)));
        let embedded: Vec<(Key, Vector)> = embedded.collect::<Result<_, RankError>>()?;
        lock(&self.hybrid.known).extend(embedded.iter().cloned());
        self.found.extend(embedded.iter().cloned());
        server.saved.splice(..0, embedded);
        server.unsaved += batch.len();
        // Saving at a fixed interval would rewrite a huge shard a quadratic number of bytes.
        let is_due =
            server.missing.is_empty() || server.unsaved >= UNSAVED.max(server.saved.len() / 8);
        if let Some(store) = self.hybrid.store.as_deref().filter(|_| is_due) {
            server.shard.save(store, &server.saved);
            server.unsaved = 0;
        }
        self.unfinished.pop_if(|server| server.missing.is_empty());
        self.done += batch.len();
        self.hybrid.on_progress.as_ref().inspect(|report| report(self.done, self.total));
        Ok(())
    }
}

/// `server and name words: description (parameter names)`, then what the server is about.
fn text(document: &Document<'_>) -> String {
    let names: Vec<_> = tokens(document.server).chain(tokens(document.name)).collect();
    let mut parameters = Vec::new();
    document.fields(|field, text| {
        if field == Field::ParameterName {
            parameters.extend(tokens(text).map(String::from));
        }
    });
    let mut text = format!("{}: {}", names.join(" "), document.description);
    for aside in [&parameters.join(" "), document.server_description]
        .into_iter()
        .filter(|aside| !aside.is_empty())
    {
        text.extend([" (", aside, ")"]);
    }
    text.truncate(text.floor_char_boundary(TEXT_BYTES));
    text
}
