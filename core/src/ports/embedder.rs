//! Text to vector.

use std::sync::Arc;

use super::RankError;

/// A model that gives similar vectors to texts of similar meaning. Its methods may block.
///
/// ```
/// use pegboard_core::ports::{Embedder, RankError};
///
/// /// Has one dimension for each topic.
/// struct Topics;
///
/// impl Embedder for Topics {
///     fn model(&self) -> &str {
///         "topics-1"
///     }
///
///     fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, RankError> {
///         let vector = |text: &str| ["file", "mail"].map(|topic| f32::from(text.contains(topic)));
///         Ok(texts.iter().map(|text| vector(text).to_vec()).collect())
///     }
///
///     fn related_above(&self) -> f32 {
///         0.5
///     }
/// }
///
/// assert_eq!(Topics.embed_query("send mail")?, [0.0, 1.0]);
/// # Ok::<(), RankError>(())
/// ```
pub trait Embedder: Send + Sync + 'static {
    /// Identifies the model, and any setting that affects its vectors.
    ///
    /// Saved vectors are looked up by this, so it must change whenever they would, and must be
    /// quick to get.
    fn model(&self) -> &str;

    /// One vector for each text, all of one length. They need not be normalised.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, RankError>;

    /// The vector of a query. Override it for a model that embeds queries and documents differently.
    ///
    /// Return all zeros if the model can't interpret the query. It is then searched by words alone.
    fn embed_query(&self, query: &str) -> Result<Vec<f32>, RankError> {
        self.embed(&[query])?.pop().ok_or_else(|| RankError::new("the embedder gave no vector"))
    }

    /// The cosine similarity that unrelated texts seldom reach.
    ///
    /// A query finds nothing if no tool is this similar and none shares a word with it.
    fn related_above(&self) -> f32;
}

#[warn(clippy::missing_trait_methods)]
impl<T: Embedder + ?Sized> Embedder for Arc<T> {
    fn model(&self) -> &str {
        (**self).model()
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, RankError> {
        (**self).embed(texts)
    }

    fn embed_query(&self, query: &str) -> Result<Vec<f32>, RankError> {
        (**self).embed_query(query)
    }

    fn related_above(&self) -> f32 {
        (**self).related_above()
    }
}
