//! The words that rankers index, and the hits that a search returns.

mod hit;
mod tokens;

pub use hit::Hit;
pub use tokens::{Tokens, tokens};
