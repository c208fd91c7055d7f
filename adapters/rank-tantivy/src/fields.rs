//! What is indexed, and how its text becomes terms.

use pegboard_core::ports::Document;
use pegboard_core::search::{self, QueryTerm, is_stop_word, stem, words};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::tokenizer::{TokenizerManager, WhitespaceTokenizer};
use tantivy::{IndexBuilder, IndexSettings, TantivyDocument};

/// Part of the folder's name. Change it with anything, here or in core, that changes the terms.
pub(crate) const FORMAT: u32 = 1;

/// The digest of the tools of a document's server.
pub(crate) const GROUP: &str = "group";
/// A document's place among them.
pub(crate) const ORDINAL: &str = "ordinal";

/// Core's words go in already split, since tantivy's tokenizers know nothing of camelCase.
const TOKENIZER: &str = "spaces";
/// Starts the term for a word as written, which stands beside its stem.
const AS_WRITTEN: char = '=';

pub(crate) struct Fields {
    pub(crate) group: Field,
    ordinal: Field,
    /// One for each of core's but the keywords, with its weight.
    pub(crate) text: Vec<(Field, f32)>,
    schema: Schema,
}

impl Fields {
    pub(crate) fn new() -> Self {
        let mut schema = Schema::builder();
        let indexing = TextFieldIndexing::default()
            .set_tokenizer(TOKENIZER)
            .set_index_option(IndexRecordOption::WithFreqs);
        let options = TextOptions::default().set_indexing_options(indexing);
        let (group, ordinal) =
            (schema.add_u64_field(GROUP, INDEXED | FAST), schema.add_u64_field(ORDINAL, FAST));
        // tantivy weighs a field after its count has saturated, where a weight goes much further.
        let add = |field: &search::Field| {
            (schema.add_text_field(&format!("{field:?}"), options.clone()), field.weight().sqrt())
        };
        let own = search::Field::ALL.iter().filter(|field| stored_in(**field) == **field);
        let text = own.map(add).collect();
        Self { group, ordinal, text, schema: schema.build() }
    }

    pub(crate) fn document(
        &self,
        group: u64,
        ordinal: u64,
        source: &Document<'_>,
    ) -> TantivyDocument {
        let mut terms = vec![String::new(); self.text.len()];
        source.fields(|field, text| {
            let terms = &mut terms[stored_in(field) as usize];
            words(text, |word| {
                if !is_stop_word(word) {
                    terms.extend([&*stem(word), " "]);
                } else if field != search::Field::Name {
                    return;
                }
                terms.push(AS_WRITTEN);
                terms.extend([word, " "]);
            });
        });
        let mut document = TantivyDocument::new();
        document.add_u64(self.group, group);
        document.add_u64(self.ordinal, ordinal);
        self.text
            .iter()
            .zip(terms)
            .for_each(|((field, _), terms)| document.add_text(*field, terms));
        document
    }
}

/// Keywords have no field of their own, so that an index from before there were any still opens.
fn stored_in(field: search::Field) -> search::Field {
    if field == search::Field::Keywords { search::Field::Server } else { field }
}

pub(crate) fn term_text(term: &QueryTerm) -> String {
    if term.is_stem { term.text.clone() } else { format!("{AS_WRITTEN}{}", term.text) }
}

pub(crate) fn builder() -> IndexBuilder {
    let tokenizers = TokenizerManager::default();
    tokenizers.register(TOKENIZER, WhitespaceTokenizer::default());
    // Nothing is stored, so there is nothing for a thread to compress.
    let settings =
        IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
    IndexBuilder::new().schema(Fields::new().schema).settings(settings).tokenizers(tokenizers)
}
