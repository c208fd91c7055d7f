//! Text to vector.

use std::sync::Arc;

use super::RankError;

/// A model that puts texts of like meaning near each other. Its methods may block.
pub trait Embedder: Send + Sync + 'static {
    /// Names the model and all else that decides its vectors. Saved vectors are found by this, so
    /// it must change when they would, and must be quick to get.
    fn model(&self) -> &str;

    /// One vector for each text, all of one length. They need not be normalised.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, RankError>;

    /// The vector of a query, for a model that treats those differently. All zeros says that the
    /// model can make nothing of it, so that its words alone are searched for.
    fn embed_query(&self, query: &str) -> Result<Vec<f32>, RankError> {
        self.embed(&[query])?.pop().ok_or_else(|| RankError::new("the embedder gave no vector"))
    }

    /// The cosine that unrelated texts seldom reach. A query with no tool this near, and no word in
    /// common with any, finds nothing.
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
