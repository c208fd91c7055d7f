//! Answering queries from one state of an index.

use pegboard_core::ports::{self, RankError, Scored};
use pegboard_core::search::{query_terms, stem};
use tantivy::error::DataCorruption;
use tantivy::query::{
    Bm25StatisticsProvider, BooleanQuery, BoostQuery, EnableScoring, Occur, Query, TermQuery,
};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{Index, ReloadPolicy, SegmentReader, Term};

use crate::fields::{Fields, GROUP, ORDINAL, term_text};
use crate::update::Catalogue;

pub(crate) struct Searcher {
    inner: tantivy::Searcher,
    fields: Fields,
    /// The catalogue position of each document of each segment. A deleted one has none.
    positions: Vec<Vec<Option<usize>>>,
}

impl Searcher {
    pub(crate) fn open(index: &Index, catalogue: &Catalogue<'_>) -> tantivy::Result<Self> {
        let inner =
            index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?.searcher();
        let positions = inner.segment_readers().iter().map(|segment| positions(segment, catalogue));
        let positions: Vec<Vec<_>> = positions.collect::<tantivy::Result<_>>()?;
        if positions.iter().flatten().flatten().count() != catalogue.documents.len() {
            return Err(DataCorruption::comment_only(
                "the index doesn't hold what its commit says",
            )
            .into());
        }
        // Some files are opened only by the first query, which is too late to repair them.
        let fields = Fields::new();
        for segment in inner.segment_readers() {
            for (field, _) in &fields.text {
                segment.inverted_index(*field)?;
            }
        }
        Ok(Self { inner, fields, positions })
    }

    /// Built from terms, since tantivy's parser would read quotes, colons and `AND` as syntax.
    fn query(&self, text: &str) -> BooleanQuery {
        let mut telling = Vec::<Box<dyn Query>>::new();
        let mut others = Vec::<Box<dyn Query>>::new();
        for term in query_terms(text) {
            for &(field, weight) in &self.fields.text {
                let query = TermQuery::new(
                    Term::from_field_text(field, &term_text(&term)),
                    IndexRecordOption::WithFreqs,
                );
                let clauses = if term.is_telling { &mut telling } else { &mut others };
                clauses.push(Box::new(BoostQuery::new(Box::new(query), weight * term.weight)));
            }
        }
        let clause =
            |occur, queries| (occur, Box::new(BooleanQuery::union(queries)) as Box<dyn Query>);
        BooleanQuery::new(vec![clause(Occur::Must, telling), clause(Occur::Should, others)])
    }

    fn matches(
        &self,
        query: &BooleanQuery,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        // A collector must be `Send` and `'static`, and `admit` is neither.
        let scoring = EnableScoring::enabled_from_statistics_provider(self, &self.inner);
        let weight = query.weight(scoring).map_err(RankError::new)?;
        let mut matches = Vec::new();
        for (segment, positions) in self.inner.segment_readers().iter().zip(&self.positions) {
            let mut keep = |document: u32, score: f32| {
                let position = positions
                    .get(document as usize)
                    .copied()
                    .flatten()
                    .filter(|position| admit(*position));
                matches.extend(position.map(|position| Scored { position, score: score.into() }));
            };
            weight.for_each(segment, &mut keep).map_err(RankError::new)?;
        }
        Ok(matches)
    }
}

/// A word's rarity is that of its commonest field. Otherwise `file` would be a rare and precious
/// word wherever it is a server's name.
impl Bm25StatisticsProvider for Searcher {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        self.inner.total_num_tokens(field)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        self.inner.total_num_docs()
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        let value = term.value();
        let Some(text) = value.as_str() else { return Ok(0) };
        if self.inner.doc_freq(term).unwrap_or(0) == 0 {
            return Ok(0);
        }
        let mut most = 0;
        for (field, _) in &self.fields.text {
            most = most.max(self.inner.doc_freq(&Term::from_field_text(*field, text))?);
        }
        Ok(most)
    }
}

impl ports::Index for Searcher {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        Ok(Scored::best(self.matches(&self.query(query), admit)?, limit))
    }

    fn has_word(&self, word: &str, admit: &dyn Fn(usize) -> bool) -> Result<bool, RankError> {
        let stem = stem(word);
        let terms = self.fields.text.iter().map(|(field, _)| Term::from_field_text(*field, &stem));
        let query = BooleanQuery::new_multiterms_query(terms.collect());
        Ok(!self.matches(&query, admit)?.is_empty())
    }
}

fn positions(
    segment: &SegmentReader,
    catalogue: &Catalogue<'_>,
) -> tantivy::Result<Vec<Option<usize>>> {
    let groups = segment.fast_fields().u64(GROUP)?;
    let ordinals = segment.fast_fields().u64(ORDINAL)?;
    let position = |document| {
        if segment.is_deleted(document) {
            return None;
        }
        let group = catalogue.groups.get(&groups.first(document)?)?;
        group.get(usize::try_from(ordinals.first(document)?).ok()?).copied()
    };
    Ok((0..segment.max_doc()).map(position).collect())
}
