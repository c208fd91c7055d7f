//! A BM25F index that one run of a program saves for the next.
//!
//! An index is used only if its fingerprint, a SHA-256 of the program's build and of every text
//! that was indexed, is that of the documents at hand. So nothing ever has to invalidate one.
//!
//! A record is the postings, four lists, the seed, the size of the postings, the fingerprint, the
//! SHA-256 of all that, and the line `pegboard-index 1`. The postings come first, so that the
//! buffer that was read can be kept for them. A list is its length and its items. Numbers are
//! little-endian.

use std::fmt;
use std::sync::Arc;
use std::thread;

use pegboard_core::ports::{Document, Index, RankError, Ranker, RecordKey, RecordStore};
use pegboard_core::search::NamesFirst;
use sha2::{Digest, Sha256};

use crate::Bm25f;
use crate::postings::{ByWord, Postings};
use crate::vocabulary::{Entry, Vocabulary};

const TRAILER: &[u8] = b"pegboard-index 1\n";
/// Fewer tools than this are indexed in a millisecond or two.
const FEWEST_SAVED: usize = 200;
/// The most records that there can be.
const SLOTS: u8 = 32;

type Fingerprint = [u8; 32];

/// [`Bm25f`], with the same hits and scores, that builds an index only if none was saved.
pub struct SavedBm25f {
    store: Arc<dyn RecordStore>,
    build: String,
}

impl SavedBm25f {
    /// `build` must differ between any two builds of the program, since each may split, stem, weigh
    /// and hash words in its own way.
    pub fn new(store: Arc<dyn RecordStore>, build: impl Into<String>) -> Self {
        Self { store, build: build.into() }
    }

    fn fingerprint(&self, documents: &[Document<'_>]) -> Fingerprint {
        let mut hasher = Sha256::new();
        let mut add = |text: &str| {
            hasher.update((text.len() as u64).to_le_bytes());
            hasher.update(text);
        };
        add(&self.build);
        for document in documents {
            add(document.server);
            add(document.server_description);
            add(document.name);
            add(document.description);
            add(document.input_schema.map_or("", |schema| schema.get()));
            add(document.keywords);
        }
        hasher.finalize().into()
    }
}

impl Ranker for SavedBm25f {
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
        if documents.len() < FEWEST_SAVED {
            return Bm25f::new().index(documents);
        }
        let slot = slot_of(documents);
        // Each of these takes milliseconds, and the saved index is nearly always the right one.
        let (fingerprint, saved) = thread::scope(|scope| {
            let hashing =
                thread::Builder::new().spawn_scoped(scope, || self.fingerprint(documents));
            let saved = self.store.get(&slot).ok().flatten().and_then(decode);
            let saved = saved
                .map(|(saved_for, postings)| (saved_for, NamesFirst::new(documents, postings)));
            let fingerprint = hashing.ok().and_then(|thread| thread.join().ok());
            (fingerprint.unwrap_or_else(|| self.fingerprint(documents)), saved)
        });
        if let Some((saved_for, index)) = saved
            && saved_for == fingerprint
        {
            return Ok(Box::new(index));
        }
        let postings = Postings::new(documents);
        // This costs only time, so it is no reason to warn at each search.
        if let Err(error) = self.store.put(&slot, &encode(&postings, &fingerprint)) {
            tracing::debug!("can't save the search index: {error}");
        }
        Ok(Box::new(NamesFirst::new(documents, postings)))
    }
}

impl fmt::Debug for SavedBm25f {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedBm25f").field("build", &self.build).finish_non_exhaustive()
    }
}

/// Chosen by the servers, so that a changed list replaces its index, and two projects seldom
/// replace each other's.
fn slot_of(documents: &[Document<'_>]) -> RecordKey {
    let mut hasher = Sha256::new();
    for tools in documents.chunk_by(|left, right| left.server == right.server) {
        hasher.update(tools[0].server);
        hasher.update("/");
    }
    RecordKey::new("index", [[hasher.finalize()[0] % SLOTS]])
}

fn encode(postings: &Postings, fingerprint: &Fingerprint) -> Vec<u8> {
    let Postings { vocabulary, by_word, name_lengths } = postings;
    let mut record = by_word.postings.clone();
    write_list(&mut record, &by_word.starts, u64::to_le_bytes);
    write_list(&mut record, &vocabulary.words, entry_to_bytes);
    write_list(&mut record, &vocabulary.stems, entry_to_bytes);
    write_list(&mut record, name_lengths, f32::to_le_bytes);
    record.extend(vocabulary.seed.to_le_bytes());
    record.extend((by_word.postings.len() as u64).to_le_bytes());
    record.extend(fingerprint);
    let checksum = Sha256::digest(&record);
    record.extend(checksum);
    record.extend(TRAILER);
    record
}

/// `None` if the record is damaged, or of another format.
fn decode(mut record: Vec<u8>) -> Option<(Fingerprint, Postings)> {
    let (checked, checksum) = record.strip_suffix(TRAILER)?.split_last_chunk::<32>()?;
    if Sha256::digest(checked)[..] != checksum[..] {
        return None;
    }
    let (rest, &fingerprint) = checked.split_last_chunk()?;
    let (rest, postings_size) = rest.split_last_chunk()?;
    let postings_size = usize::try_from(u64::from_le_bytes(*postings_size)).ok()?;
    let (rest, seed) = rest.split_last_chunk()?;
    let seed = u64::from_le_bytes(*seed);
    let mut lists = rest.get(postings_size..)?;
    let starts = read_list(&mut lists, u64::from_le_bytes)?;
    let words = read_list(&mut lists, entry_from_bytes)?;
    let stems = read_list(&mut lists, entry_from_bytes)?;
    let name_lengths = read_list(&mut lists, f32::from_le_bytes)?;
    record.truncate(postings_size);
    let postings = Postings {
        vocabulary: Vocabulary { seed, words, stems },
        by_word: ByWord { postings: record, starts },
        name_lengths,
    };
    Some((fingerprint, postings))
}

fn write_list<T: Copy, const SIZE: usize>(
    record: &mut Vec<u8>,
    items: &[T],
    to_bytes: impl Fn(T) -> [u8; SIZE],
) {
    record.extend((items.len() as u64).to_le_bytes());
    record.extend(items.iter().copied().flat_map(to_bytes));
}

/// Takes one list off the front of `bytes`.
fn read_list<T, const SIZE: usize>(
    bytes: &mut &[u8],
    from_bytes: impl Fn([u8; SIZE]) -> T,
) -> Option<Vec<T>> {
    let (length, rest) = bytes.split_first_chunk()?;
    let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
    let (items, rest) = rest.split_at_checked(length.checked_mul(SIZE)?)?;
    *bytes = rest;
    Some(items.as_chunks().0.iter().copied().map(from_bytes).collect())
}

fn entry_to_bytes((hash, id): Entry) -> [u8; 12] {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&hash.to_le_bytes());
    bytes[8..].copy_from_slice(&id.to_le_bytes());
    bytes
}

fn entry_from_bytes([hash @ .., i0, i1, i2, i3]: [u8; 12]) -> Entry {
    (u64::from_le_bytes(hash), u32::from_le_bytes([i0, i1, i2, i3]))
}
