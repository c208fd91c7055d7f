//! What is indexed, and how its text becomes terms.

use pegboard_core::ports::Document;
use pegboard_core::search::{Tokens, tokens};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer, TokenizerManager};
use tantivy::{IndexBuilder, IndexSettings, TantivyDocument};

/// Part of the folder's name. Change it with anything in this file that changes the terms.
pub(crate) const FORMAT: u32 = 1;

/// The digest of the tools of a document's server.
pub(crate) const GROUP: &str = "group";
/// A document's place among them.
pub(crate) const ORDINAL: &str = "ordinal";

const TOKENIZER: &str = "pegboard";

/// Each text field's name and weight.
const TEXT: [(&str, f32); 2] = [("name", 2.0), ("description", 1.0)];

pub(crate) fn texts<'a>(document: &Document<'a>) -> [&'a str; TEXT.len()] {
    [document.name, document.description]
}

pub(crate) struct Fields {
    pub(crate) group: Field,
    ordinal: Field,
    pub(crate) text: [(Field, f32); TEXT.len()],
    schema: Schema,
}

impl Fields {
    pub(crate) fn new() -> Self {
        let mut schema = Schema::builder();
        let indexing = TextFieldIndexing::default()
            .set_tokenizer(TOKENIZER)
            .set_index_option(IndexRecordOption::WithFreqs);
        let options = TextOptions::default().set_indexing_options(indexing);
        Self {
            group: schema.add_u64_field(GROUP, INDEXED | FAST),
            ordinal: schema.add_u64_field(ORDINAL, FAST),
            text: TEXT.map(|(name, weight)| (schema.add_text_field(name, options.clone()), weight)),
            schema: schema.build(),
        }
    }

    pub(crate) fn document(
        &self,
        group: u64,
        ordinal: u64,
        source: &Document<'_>,
    ) -> TantivyDocument {
        let mut document = TantivyDocument::new();
        document.add_u64(self.group, group);
        document.add_u64(self.ordinal, ordinal);
        for ((field, _), text) in self.text.iter().zip(texts(source)) {
            document.add_text(*field, text);
        }
        document
    }
}

pub(crate) fn builder() -> IndexBuilder {
    let tokenizers = TokenizerManager::default();
    tokenizers.register(TOKENIZER, CoreTokenizer);
    // Nothing is stored, so there is nothing for a thread to compress.
    let settings =
        IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
    IndexBuilder::new().schema(Fields::new().schema).settings(settings).tokenizers(tokenizers)
}

/// tantivy's own tokenizers don't split camelCase.
#[derive(Clone)]
struct CoreTokenizer;

struct CoreTokens<'a> {
    words: Tokens<'a>,
    current: Token,
}

impl Tokenizer for CoreTokenizer {
    type TokenStream<'a> = CoreTokens<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> CoreTokens<'a> {
        CoreTokens { words: tokens(text), current: Token::default() }
    }
}

impl TokenStream for CoreTokens<'_> {
    fn advance(&mut self) -> bool {
        self.current.position = self.current.position.wrapping_add(1);
        self.words.next().map(|word| (*word).clone_into(&mut self.current.text)).is_some()
    }

    fn token(&self) -> &Token {
        &self.current
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.current
    }
}
