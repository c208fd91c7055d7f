//! The person, or program, that a call turns to when it can't go on alone.

use std::sync::Arc;

use futures::future::BoxFuture;

use crate::model::{Answer, Question, QuestionKind};

/// Answers questions, usually by asking a person.
///
/// A question looks the same whether it came as an `input_required` result, as an older server's
/// request, or from Pegboard itself. The call's timers are paused until it is answered.
///
/// ```
/// use futures::{executor::block_on, future};
/// use pegboard_core::ports::{BoxFuture, Interaction};
/// use pegboard_core::{Answer, Question, QuestionKind};
///
/// /// Fills in each form with its defaults.
/// struct Defaults;
///
/// impl Interaction for Defaults {
///     fn can_answer(&self, kind: QuestionKind) -> bool {
///         kind == QuestionKind::Form
///     }
///
///     fn ask(&self, _: &Question) -> BoxFuture<'_, Answer> {
///         Box::pin(future::ready(Answer::accept(())))
///     }
/// }
///
/// # let question: Question =
/// #     serde_json::from_str(r#"{"server": "notes", "kind": "form", "params": {}}"#).unwrap();
/// let answer = block_on(Defaults.ask(&question));
/// assert!(question.check(&answer).is_ok());
/// ```
pub trait Interaction: Send + Sync + 'static {
    /// Whether questions of this kind can be answered now.
    ///
    /// If not, a question for a person becomes a [`Pending`](crate::Pending) request. Sampling
    /// and roots are offered to servers only if this accepts them when the toolkit is built.
    fn can_answer(&self, kind: QuestionKind) -> bool;

    /// Answers one question. The future is dropped if the call is cancelled.
    ///
    /// An answer that fails [`Question::check`] counts as [`Answer::cancel`].
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer>;
}

#[warn(clippy::missing_trait_methods)]
impl<T: Interaction + ?Sized> Interaction for Arc<T> {
    fn can_answer(&self, kind: QuestionKind) -> bool {
        (**self).can_answer(kind)
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        (**self).ask(question)
    }
}
