//! Getting a vector for every document: from memory, from the store, or from the embedder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Mutex, OnceLock, Weak};

use super::shard::{self, Key, Shard, Vector};
use super::{Hybrid, normalised};
use crate::base::sync::lock;
use crate::ports::{Document, Embedder, RankError, RecordStore};
use crate::search::{Field, tokens};

const BATCH: usize = 16;
/// A small shard is saved after this many new vectors, so an interruption loses no more.
const UNSAVED: usize = 128;
/// Models read only the start of a text.
const TEXT_BYTES: usize = 4096;

/// The vectors of the latest catalogue.
pub(super) type VectorCache = Mutex<HashMap<Key, Vector>>;
/// One vector for each document, once there are all of them.
pub(super) type Vectors = OnceLock<Vec<Vector>>;

pub(super) struct Job {
    hybrid: Hybrid,
    keys: Vec<Key>,
    found: HashMap<Key, Vector>,
    /// The servers that still lack vectors.
    unfinished: Vec<Backlog>,
    done: usize,
    total: usize,
    /// Where the index expects its vectors. Once the index is dropped, the job stops.
    target: Weak<Vectors>,
}

/// Whether a job needs another step.
pub(super) enum Step {
    Continue,
    Stop,
}

/// One server's texts that have no vector yet, and the shard that their vectors go to.
struct Backlog {
    shard: Shard,
    /// What the shard is to hold, newest first.
    entries: Vec<(Key, Vector)>,
    missing: Vec<(Key, String)>,
    /// How many of `entries` are not in the store yet.
    unsaved: usize,
}

impl Backlog {
    /// Adds the saved vectors of `texts` to `found`, and notes the texts that still lack one.
    fn load(
        hybrid: &Hybrid,
        shard: Shard,
        texts: BTreeMap<Key, String>,
        found: &mut HashMap<Key, Vector>,
    ) -> Self {
        let loaded = match &hybrid.store {
            Some(store) => shard.load(&**store),
            None => Vec::new(),
        };
        let (mut entries, mut others): (Vec<_>, Vec<_>) =
            loaded.into_iter().partition(|(key, _)| texts.contains_key(key));
        found.extend(entries.iter().cloned());
        // Another config may have another server of this label, so some of the rest is kept.
        others.truncate(texts.len().max(UNSAVED));
        entries.extend(others);
        let missing = texts.into_iter().filter(|(key, _)| !found.contains_key(key)).collect();
        Self { shard, entries, missing, unsaved: 0 }
    }

    fn save_if_due(&mut self, store: &dyn RecordStore) {
        // The interval grows with the shard, or saving a huge one would take quadratic time.
        if self.missing.is_empty() || self.unsaved >= UNSAVED.max(self.entries.len() / 8) {
            self.shard.save(store, &self.entries);
            self.unsaved = 0;
        }
    }
}

impl Job {
    pub(super) fn new(hybrid: Hybrid, documents: &[Document<'_>], target: Weak<Vectors>) -> Self {
        let model = hybrid.embedder.model();
        let mut keys = Vec::new();
        let mut texts_by_server = BTreeMap::<&str, BTreeMap<Key, String>>::new();
        for document in documents {
            let text = text(document);
            let key = shard::key(model, &text);
            keys.push(key);
            texts_by_server.entry(document.server).or_default().insert(key, text);
        }
        let mut found = keep_only(&hybrid.known, &keys);
        let mut unfinished = Vec::new();
        // In reverse, since work is taken from the end.
        for (server, texts) in texts_by_server.into_iter().rev() {
            if texts.keys().all(|key| found.contains_key(key)) {
                continue;
            }
            let backlog = Backlog::load(&hybrid, Shard::new(model, server), texts, &mut found);
            if !backlog.missing.is_empty() {
                unfinished.push(backlog);
            }
        }
        let total = unfinished.iter().map(|backlog| backlog.missing.len()).sum();
        Self { hybrid, keys, found, unfinished, done: 0, total, target }
    }

    /// Embeds one batch, or hands the vectors to the index if none is missing.
    pub(super) fn step(&mut self) -> Result<Step, RankError> {
        if self.is_done() {
            self.publish();
            return Ok(Step::Stop);
        }
        if self.target.strong_count() == 0 {
            return Ok(Step::Stop);
        }
        if let Err(error) = self.embed_a_batch() {
            self.hybrid.tolerate(error)?;
            return Ok(Step::Stop);
        }
        Ok(Step::Continue)
    }

    /// Whether every document has a vector.
    pub(super) fn is_done(&self) -> bool {
        self.unfinished.is_empty()
    }

    fn publish(&mut self) {
        let Some(target) = self.target.upgrade() else { return };
        target.get_or_init(|| {
            self.keys.iter().filter_map(|key| self.found.get(key).cloned()).collect()
        });
        lock(&self.hybrid.known).extend(self.found.drain());
    }

    fn embed_a_batch(&mut self) -> Result<(), RankError> {
        let Some(backlog) = self.unfinished.last_mut() else { return Ok(()) };
        let batch = backlog.missing.split_off(backlog.missing.len().saturating_sub(BATCH));
        let embedded = embed(&*self.hybrid.embedder, &batch)?;
        lock(&self.hybrid.known).extend(embedded.iter().cloned());
        self.found.extend(embedded.iter().cloned());
        backlog.entries.splice(..0, embedded);
        backlog.unsaved += batch.len();
        if let Some(store) = &self.hybrid.store {
            backlog.save_if_due(&**store);
        }
        if backlog.missing.is_empty() {
            self.unfinished.pop();
        }
        self.done += batch.len();
        if let Some(report) = &self.hybrid.on_progress {
            report(self.done, self.total);
        }
        Ok(())
    }
}

/// Forgets the known vectors that are not among `keys`, and gives the rest.
fn keep_only(known: &VectorCache, keys: &[Key]) -> HashMap<Key, Vector> {
    let wanted: HashSet<&Key> = keys.iter().collect();
    let mut known = lock(known);
    known.retain(|key, _| wanted.contains(key));
    known.clone()
}

fn embed(
    embedder: &dyn Embedder,
    batch: &[(Key, String)],
) -> Result<Vec<(Key, Vector)>, RankError> {
    let texts: Vec<&str> = batch.iter().map(|(_, text)| text.as_str()).collect();
    let vectors = embedder.embed(&texts)?;
    if vectors.len() != texts.len() {
        let reason =
            format!("the embedder gave {} vectors for {} texts", vectors.len(), texts.len());
        return Err(RankError::new(reason));
    }
    let mut embedded = Vec::new();
    for ((key, _), vector) in batch.iter().zip(vectors) {
        embedded.push((*key, normalised(vector)?));
    }
    Ok(embedded)
}

/// The text to embed: `server and name words: description (parameter names) (server description)`.
/// Keywords follow the names, since the model reads only the start of a long text.
fn text(document: &Document<'_>) -> String {
    let names: Vec<_> = tokens(document.server).chain(tokens(document.name)).collect();
    let mut parameters = Vec::new();
    document.fields(|field, text| {
        if field == Field::ParameterName {
            parameters.extend(tokens(text).map(String::from));
        }
    });
    let mut text = names.join(" ");
    if !document.keywords.is_empty() {
        text.extend([" (", document.keywords, ")"]);
    }
    text.extend([": ", document.description]);
    for aside in [&parameters.join(" "), document.server_description] {
        if !aside.is_empty() {
            text.extend([" (", aside, ")"]);
        }
    }
    text.truncate(text.floor_char_boundary(TEXT_BYTES));
    text
}
