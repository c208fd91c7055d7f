//! A ranker of your own, which matches the start of a word, as completion does.
//!
//! `cargo run --example own_ranker --features demo`

use pegboard::ports::{Document, Index, RankError, Ranker, Scored};
use pegboard::search::tokens;

struct ByPrefix;

/// The words of each document, in catalogue order.
struct Words(Vec<Vec<String>>);

impl Ranker for ByPrefix {
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
        let words = |document: &Document<'_>| {
            tokens(document.name).chain(tokens(document.description)).map(String::from).collect()
        };
        Ok(Box::new(Words(documents.iter().map(words).collect())))
    }
}

impl Index for Words {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let scored = self.0.iter().enumerate().map(|(position, words)| {
            let matched =
                tokens(query).filter(|prefix| words.iter().any(|word| word.starts_with(&**prefix)));
            Scored { position, score: matched.count() as f64 }
        });
        Ok(Scored::best(scored.filter(|hit| hit.score > 0.0 && admit(hit.position)), limit))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // In a real program this line is a test.
    #[cfg(feature = "testing")]
    pegboard::testing::contract::ranker(&ByPrefix);

    let toolkit = pegboard::builder().ranker(ByPrefix).server(pegboard::demo::server()).build()?;
    for hit in toolkit.search("conv temp").await? {
        println!("{} matches {} prefixes", hit.tool.full_name(), hit.score);
    }
    Ok(())
}
