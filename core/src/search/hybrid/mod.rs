//! Search by words and by meaning together.

mod blend;
mod gloss;
mod job;
mod shard;

use std::fmt;
use std::sync::{Arc, OnceLock};

use blend::Blend;
use job::{Job, Step};

use super::NamesFirst;
use crate::ports::{Document, Embedder, Index, RankError, Ranker, RecordStore, Runtime};

/// What the meaning of a whole request counts for, beside that of one of its parts.
const WHOLE_REQUEST: f64 = 1.0;

type OnProgress = dyn Fn(usize, usize) + Send + Sync;

/// Blends any [`Ranker`] with any [`Embedder`].
///
/// Embedding a tool takes thousands of times longer than indexing its words, so a vector is made
/// once for each text: it is kept in memory, and in the store if one is given.
///
/// ```
/// use pegboard_core::ports::{Document, Ranker};
/// use pegboard_core::search::Hybrid;
/// # use pegboard_core::ports::{Embedder, Index, RankError, Scored};
/// # struct Words;
/// # impl Ranker for Words {
/// #     fn index(&self, _: &[Document]) -> Result<Box<dyn Index>, RankError> { Ok(Box::new(Words)) }
/// # }
/// # impl Index for Words {
/// #     fn search(&self, _: &str, _: usize, _: &dyn Fn(usize) -> bool) -> Result<Vec<Scored>, RankError> {
/// #         Ok(Vec::new())
/// #     }
/// # }
/// # struct Model;
/// # impl Embedder for Model {
/// #     fn model(&self) -> &str { "example" }
/// #     fn related_above(&self) -> f32 { 0.5 }
/// #     fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, RankError> {
/// #         let vector = |text: &&str| if text.contains("file") { vec![1.0, 0.0] } else { vec![0.0, 1.0] };
/// #         Ok(texts.iter().map(vector).collect())
/// #     }
/// # }
/// # let (word_ranker, embedder) = (Words, Model);
///
/// let tools = [Document::new("fs", "read_file", ""), Document::new("sky", "forecast", "")];
/// let index = Hybrid::new(word_ranker, embedder).index(&tools)?;
/// assert_eq!(index.search("will it rain", 1, &|_| true)?[0].position, 1);
/// # Ok::<(), RankError>(())
/// ```
#[derive(Clone)]
pub struct Hybrid {
    lexical: Arc<dyn Ranker>,
    embedder: Arc<dyn Embedder>,
    store: Option<Arc<dyn RecordStore>>,
    background: Option<Arc<dyn Runtime>>,
    on_progress: Option<Arc<OnProgress>>,
    is_optional: bool,
    known: Arc<job::VectorCache>,
}

impl Hybrid {
    /// A ranker that embeds every new tool before it answers, and saves nothing.
    pub fn new(lexical: impl Ranker, embedder: impl Embedder) -> Self {
        Self {
            lexical: Arc::new(lexical),
            embedder: Arc::new(embedder),
            store: None,
            background: None,
            on_progress: None,
            is_optional: false,
            known: Arc::default(),
        }
    }

    /// Saves vectors in `store`, by a hash of the model and the text.
    #[must_use]
    pub fn saving_in(self, store: Arc<dyn RecordStore>) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Embeds new tools in the background. Until that is done, or if it fails, words alone answer.
    #[must_use]
    pub fn in_background(self, runtime: Arc<dyn Runtime>) -> Self {
        Self { background: Some(runtime), ..self }
    }

    /// Calls `report(done, total)` as new tools are embedded.
    #[must_use]
    pub fn on_progress(self, report: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(report)), ..self }
    }

    /// Where the embedder fails, logs a warning and answers by words alone.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// Logs the embedder's `error` if words alone may answer, and otherwise returns it.
    fn tolerate(&self, error: RankError) -> Result<(), RankError> {
        if !self.is_optional && self.background.is_none() {
            return Err(error);
        }
        tracing::warn!("searching by words alone: {error}");
        Ok(())
    }
}

impl Ranker for Hybrid {
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
        let vectors = Arc::new(OnceLock::new());
        let mut job = Job::new(self.clone(), documents, Arc::downgrade(&vectors));
        let lexical = self.lexical.index(documents)?;
        if let Some(runtime) = &self.background
            && !job.is_done()
        {
            continue_in_background(job, Arc::clone(runtime));
        } else {
            while let Step::Continue = job.step()? {}
        }
        let blend = Blend::new(self.clone(), lexical, vectors);
        Ok(Box::new(NamesFirst::new(documents, blend).weighing_whole(WHOLE_REQUEST)))
    }
}

/// Each batch is work of its own, so that a runtime that is shutting down waits for one at most.
fn continue_in_background(mut job: Job, runtime: Arc<dyn Runtime>) {
    Arc::clone(&runtime).spawn_blocking(Box::new(move || {
        if let Ok(Step::Continue) = job.step() {
            continue_in_background(job, runtime);
        }
    }));
}

impl fmt::Debug for Hybrid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hybrid").field("model", &self.embedder.model()).finish_non_exhaustive()
    }
}

/// Scales `vector` to length 1, so that a dot product is a cosine.
fn normalised(mut vector: Vec<f32>) -> Result<shard::Vector, RankError> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    if vector.is_empty() || !length.is_finite() {
        return Err(RankError::new("the embedder gave a vector that is empty or not finite"));
    }
    for value in &mut vector {
        *value /= length.max(f32::MIN_POSITIVE);
    }
    Ok(vector.into())
}
