//! Making an index hold exactly one catalogue, by changing as little as possible.

use std::collections::{BTreeMap, BTreeSet};

use pegboard_core::ports::Document;
use sha2::{Digest, Sha256};
use tantivy::indexer::NoMergePolicy;
use tantivy::{Index, IndexWriter, Term};

use crate::fields::Fields;
use crate::searcher::Searcher;

const WRITER_BYTES: usize = 32 << 20;

/// Documents in groups, one for each server.
pub(crate) struct Catalogue<'a> {
    pub(crate) documents: &'a [Document<'a>],
    /// The positions of each group's documents, by the group's digest.
    pub(crate) groups: BTreeMap<u64, Vec<usize>>,
}

impl<'a> Catalogue<'a> {
    pub(crate) fn new(documents: &'a [Document<'a>]) -> Self {
        let mut servers = BTreeMap::<&str, (Sha256, Vec<usize>)>::new();
        for (position, document) in documents.iter().enumerate() {
            let (hasher, positions) = servers.entry(document.server).or_default();
            let schema = document.input_schema.map_or("", |schema| schema.get());
            let texts = [
                document.server,
                document.server_description,
                document.name,
                document.description,
                schema,
            ];
            // A server with no keywords keeps the digest that it has in older indexes.
            let keywords = Some(document.keywords).filter(|keywords| !keywords.is_empty());
            for text in texts.into_iter().chain(keywords) {
                hasher.update((text.len() as u64).to_le_bytes());
                hasher.update(text);
            }
            positions.push(position);
        }
        let short = |hasher: Sha256| {
            hasher.finalize().iter().take(8).fold(0, |digest, byte| digest << 8 | u64::from(*byte))
        };
        Self {
            documents,
            groups: servers
                .into_values()
                .map(|(hasher, positions)| (short(hasher), positions))
                .collect(),
        }
    }

    pub(crate) fn apply(&self, index: &Index) -> tantivy::Result<Searcher> {
        let held: BTreeSet<u64> = index
            .load_metas()?
            .payload
            .map_or(Ok(BTreeSet::new()), |payload| serde_json::from_str(&payload))?;
        if !held.iter().eq(self.groups.keys()) {
            self.replace(index, &held)?;
        }
        Searcher::open(index, self)
    }

    fn replace(&self, index: &Index, held: &BTreeSet<u64>) -> tantivy::Result<()> {
        let fields = Fields::new();
        let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_BYTES)?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        for gone in held.iter().filter(|group| !self.groups.contains_key(group)) {
            writer.delete_term(Term::from_field_u64(fields.group, *gone));
        }
        let mut added = 0;
        for (group, positions) in self.groups.iter().filter(|(group, _)| !held.contains(group)) {
            for (ordinal, position) in (0..).zip(positions) {
                writer.add_document(fields.document(
                    *group,
                    ordinal,
                    &self.documents[*position],
                ))?;
            }
            added += positions.len();
        }
        tracing::debug!("tantivy indexed {added} of {} tools", self.documents.len());
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&serde_json::to_string(&self.groups.keys().collect::<Vec<_>>())?);
        commit.commit()?;
        // Deleted documents count in BM25's statistics until a merge, so scores would depend on history.
        let segments = index.searchable_segment_metas()?;
        if segments.len() > 1 || segments.iter().any(|segment| segment.has_deletes()) {
            writer.merge(&index.searchable_segment_ids()?).wait()?;
        }
        writer.wait_merging_threads()
    }
}
