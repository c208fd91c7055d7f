//! Running the model on one text.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use pegboard_core::ports::RankError;
use rten::{Model, ModelOptions, RunOptions, ThreadPool, Value};

use crate::files::{VOCABULARY, WEIGHTS};
use crate::in_place;
use crate::tokenizer::Tokenizer;

const TOKENS: usize = 128;

pub(crate) struct Network {
    model: Model,
    pub(crate) tokenizer: Tokenizer,
}

impl Network {
    pub(crate) fn load(folder: &Path) -> Result<Self, RankError> {
        let load = || -> Result<Self, Box<dyn Error>> {
            let vocabulary = String::from_utf8(VOCABULARY.read(folder)?)?;
            let weights = WEIGHTS.read(folder)?;
            let outline = in_place::outline(&weights).ok_or("it is not an ONNX model")?;
            thread::scope(|scope| {
                let tokenizer =
                    thread::Builder::new().spawn_scoped(scope, || Tokenizer::new(&vocabulary))?;
                let model = ModelOptions::with_all_ops()
                    .external_data(in_place::FILE, weights)
                    .prepack_weights(true)
                    .load(outline)?;
                let tokenizer = tokenizer.join().map_err(|_| "the tokenizer panicked")?;
                Ok(Self { model, tokenizer })
            })
        };
        load().map_err(|error| {
            RankError::new(format!(
                "can't load the embedding model: {error}. `pegboard model pull` fetches it."
            ))
        })
    }

    /// Texts go one at a time: the model quantises a whole batch by one scale, so in a batch a
    /// text's vector would depend on its neighbours.
    pub(crate) fn embed(&self, text: &str, pool: &Arc<ThreadPool>) -> Result<Vec<f32>, RankError> {
        self.run(self.tokenizer.encode(text, TOKENS), pool).map_err(RankError::new)
    }

    fn run(&self, ids: Vec<i32>, pool: &Arc<ThreadPool>) -> Result<Vec<f32>, Box<dyn Error>> {
        let length = ids.len();
        let mut inputs = Vec::new();
        for (name, values) in [
            ("input_ids", ids),
            ("attention_mask", vec![1; length]),
            ("token_type_ids", vec![0; length]),
        ] {
            inputs
                .push((self.model.node_id(name)?, Value::from_shape([1, length], values)?.into()));
        }
        let options = RunOptions::default().with_thread_pool(Some(Arc::clone(pool)));
        let [states] =
            self.model.run_n(inputs, [self.model.node_id("last_hidden_state")?], Some(options))?;
        let ([_, _, dimensions], states) = states.into_shape_vec::<f32, 3>()?;
        let mut mean = vec![0.0; dimensions];
        for token in states.chunks_exact(dimensions) {
            mean.iter_mut().zip(token).for_each(|(mean, value)| *mean += value / length as f32);
        }
        Ok(mean)
    }
}
