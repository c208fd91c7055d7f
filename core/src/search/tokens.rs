//! Splitting names and prose into words.

use std::borrow::Cow;

/// Splits `text` into lowercase runs of letters and digits. A run also ends where a lowercase
/// letter is followed by an uppercase one.
///
/// ```
/// use pegboard_core::search::tokens;
/// assert!(tokens("getUserByID").eq(["get", "user", "by", "id"]));
/// assert!(tokens("HTTPServer v2").eq(["httpserver", "v2"]));
/// ```
pub fn tokens(text: &str) -> Tokens<'_> {
    Tokens { rest: text }
}

/// The iterator that [`tokens`] returns. It allocates only for a token that has capitals.
#[derive(Debug, Clone)]
pub struct Tokens<'a> {
    rest: &'a str,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Cow<'a, str>;

    fn next(&mut self) -> Option<Self::Item> {
        let text = self.rest.trim_start_matches(|character: char| !character.is_alphanumeric());
        let mut after_lowercase = false;
        let end = text.find(|character: char| {
            let ends =
                !character.is_alphanumeric() || (after_lowercase && character.is_uppercase());
            after_lowercase = character.is_lowercase();
            ends
        });
        let (token, rest) = text.split_at(end.unwrap_or(text.len()));
        self.rest = rest;
        if token.is_empty() {
            None
        } else if token.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()) {
            Some(Cow::Borrowed(token))
        } else {
            Some(Cow::Owned(token.to_lowercase()))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn letters_of_any_script_count() {
        assert!(
            tokens("__größeÄndern, 搜索 utf8Text!").eq(["größe", "ändern", "搜索", "utf8text"])
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_naming_style_gives_the_same_words(words in prop::collection::vec("[a-zäé]{2,6}", 0..6)) {
            let capitalised = |word: &String| {
                let mut letters = word.chars();
                letters.next().unwrap().to_uppercase().chain(letters).collect::<String>()
            };
            let camel: String = words.iter().map(capitalised).collect();
            for name in [camel, words.join("_").to_uppercase(), words.join(" - "), words.join(".")] {
                prop_assert_eq!(&tokens(&name).collect::<Vec<_>>(), &words);
            }
        }

        #[test]
        fn no_letter_or_digit_is_lost(text in "[^Σ]{0,30}") {
            let kept: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
            prop_assert_eq!(tokens(&text).collect::<String>(), kept.to_lowercase());
            prop_assert!(tokens(&text).all(|token| !token.is_empty()));
        }
    }
}
