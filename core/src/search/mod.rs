//! What rankers share: how text becomes words, which fields a tool has, how a query is read, and
//! the rules about names. [`Hybrid`] adds meaning to any of them.

mod fields;
mod hit;
mod hybrid;
mod names;
mod query;
mod tokens;
mod words;

pub use fields::Field;
pub use hit::Hit;
pub use hybrid::Hybrid;
pub use names::NamesFirst;
pub use query::{QueryTerm, query_terms};
pub use tokens::{Tokens, tokens};
pub use words::{is_stop_word, stem, words};
