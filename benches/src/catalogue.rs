//! A made-up catalogue with the shape of a real one: a few words are everywhere, and most are rare.

use std::hash::{DefaultHasher, Hash, Hasher};

use pegboard::json;
use pegboard::ports::{Document, Embedder, RankError};
use pegboard::search::tokens;
use serde_json::value::{RawValue, to_raw_value};

const TOOLS_PER_SERVER: usize = 10;
const VOCABULARY: f64 = 30_000.0;
const SYLLABLES: [&str; 12] =
    ["ba", "cor", "den", "fi", "gal", "ho", "lin", "mu", "nes", "pra", "ting", "vo"];

pub(crate) struct Catalogue {
    /// Each tool's server, name, description and schema.
    tools: Vec<(String, String, String, Box<RawValue>)>,
    pub(crate) queries: Vec<String>,
}

impl Catalogue {
    pub(crate) fn new(size: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(2026);
        let mut phrase = |length: usize, separator: &str| {
            // A rank that is uniform in its logarithm follows Zipf's law.
            (0..length)
                .map(|_| word(VOCABULARY.powf(random.f64()) as usize))
                .collect::<Vec<_>>()
                .join(separator)
        };
        let tool = |number: usize| {
            let properties: serde_json::Value = (0..3)
                .map(|_| {
                    (phrase(2, "_"), json!({ "type": "string", "description": phrase(8, " ") }))
                })
                .collect();
            let schema =
                to_raw_value(&json!({ "type": "object", "properties": properties })).unwrap();
            (word(number / TOOLS_PER_SERVER), phrase(3, "_"), phrase(20, " "), schema)
        };
        Self {
            tools: (0..size).map(tool).collect(),
            queries: (0..200).map(|_| phrase(5, " ")).collect(),
        }
    }

    pub(crate) fn documents(&self) -> Vec<Document<'_>> {
        let mut documents = Vec::new();
        for (server, name, description, schema) in &self.tools {
            let mut document = Document::new(server, name, description);
            document.input_schema = Some(schema);
            documents.push(document);
        }
        documents
    }
}

fn word(rank: usize) -> String {
    let digits = std::iter::successors(Some(rank + SYLLABLES.len()), |rest| {
        Some(rest / SYLLABLES.len()).filter(|rest| *rest > 0)
    });
    digits.map(|rest| SYLLABLES[rest % SYLLABLES.len()]).collect()
}

/// An embedder that costs almost nothing, with as many dimensions as MiniLM.
pub(crate) struct HashedWords;

impl Embedder for HashedWords {
    fn related_above(&self) -> f32 {
        0.3
    }

    fn model(&self) -> &str {
        "hashed words"
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, RankError> {
        let embed = |text: &&str| {
            let mut vector = vec![0.0; 384];
            for token in tokens(text) {
                let mut hasher = DefaultHasher::new();
                token.hash(&mut hasher);
                vector[hasher.finish() as usize % 384] += 1.0;
            }
            vector
        };
        Ok(texts.iter().map(embed).collect())
    }
}
