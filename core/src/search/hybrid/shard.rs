//! The saved vectors of one server's tools.
//!
//! A record is the line `pegboard-vectors 1`, the SHA-256 of the rest, the number of dimensions as
//! a little-endian `u32`, and then for each text its key and its little-endian `f32`s. One record
//! for each server keeps a start to a few reads, and a change to one small write.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::ports::{RecordKey, RecordStore};

const HEADER: &[u8] = b"pegboard-vectors 1\n";

/// The SHA-256 of a model's name and a text.
pub(super) type Key = [u8; 32];
pub(super) type Vector = Arc<[f32]>;

pub(super) fn key(model: &str, text: &str) -> Key {
    Sha256::new()
        .chain_update((model.len() as u64).to_le_bytes())
        .chain_update(model)
        .chain_update(text)
        .finalize()
        .into()
}

pub(super) struct Shard {
    record: RecordKey,
}

impl Shard {
    pub(super) fn new(model: &str, server: &str) -> Self {
        Self { record: RecordKey::new("vectors", [model, server]) }
    }

    /// A record that is missing, damaged or of another format is empty.
    pub(super) fn load(&self, store: &dyn RecordStore) -> Vec<(Key, Vector)> {
        match store.get(&self.record) {
            Ok(Some(bytes)) => decode(&bytes).unwrap_or_default(),
            Ok(None) | Err(_) => Vec::new(),
        }
    }

    pub(super) fn save(&self, store: &dyn RecordStore, entries: &[(Key, Vector)]) {
        let dimensions = entries.first().map_or(0, |(_, vector)| vector.len());
        let mut body = (dimensions as u32).to_le_bytes().to_vec();
        for (key, vector) in entries.iter().filter(|(_, vector)| vector.len() == dimensions) {
            body.extend(key);
            body.extend(vector.iter().flat_map(|value| value.to_le_bytes()));
        }
        if let Err(error) =
            store.put(&self.record, &[HEADER, &Sha256::digest(&body), &body].concat())
        {
            tracing::warn!("can't save vectors: {error}");
        }
    }
}

fn decode(bytes: &[u8]) -> Option<Vec<(Key, Vector)>> {
    let (checksum, body) = bytes.strip_prefix(HEADER)?.split_first_chunk::<32>()?;
    if Sha256::digest(body)[..] != checksum[..] {
        return None;
    }
    let (dimensions, entries) = body.split_first_chunk()?;
    let dimensions = u32::from_le_bytes(*dimensions) as usize;
    let entry_size = dimensions.checked_mul(size_of::<f32>())?.checked_add(size_of::<Key>())?;
    let entry = |bytes: &[u8]| {
        let (key, values) = bytes.split_first_chunk()?;
        Some((*key, values.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value)).collect()))
    };
    entries.chunks_exact(entry_size).map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_still_opens() {
        assert_eq!(
            decode(include_bytes!("vectors-1.sample")),
            Some(vec![([7; 32], [0.5, -1.0].into())])
        );
    }
}
