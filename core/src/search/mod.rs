//! What rankers share: how text becomes words, which fields a tool has, how a query is read and
//! split into parts, and the rules about names. [`Hybrid`] adds meaning to any of them.

mod fields;
mod hit;
mod hybrid;
mod merge;
mod names;
mod parts;
mod query;
mod synonyms;
mod tokens;
mod weak;
mod words;

pub use crate::model::WeakMatch;
pub use fields::Field;
pub use hit::Hit;
pub use hybrid::Hybrid;
pub use names::NamesFirst;
pub use query::{QueryTerm, query_terms};
pub use tokens::{Tokens, tokens};
#[doc(hidden)]
pub use weak::Doubt;
pub use words::{is_stop_word, stem, words};
