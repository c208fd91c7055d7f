//! Leaving out the patterns that OpenAI can't compile.

use serde_json::value::RawValue;

use crate::base::json;
use crate::schema::{Edit, edit_keywords};

/// `schema` without each `pattern` that looks ahead or behind.
pub(super) fn without_lookaround(schema: &RawValue) -> Box<RawValue> {
    if !schema.get().contains("pattern") {
        return schema.to_owned();
    }
    edit_keywords(schema, &|keyword, value| {
        if keyword == "pattern" && json::text(value).is_some_and(|text| has_lookaround(&text)) {
            Edit::Drop
        } else {
            Edit::Keep
        }
    })
}

fn has_lookaround(pattern: &str) -> bool {
    const OPENERS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];
    let mut is_in_class = false;
    let mut characters = pattern.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => {
                characters.next();
            }
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            '(' if !is_in_class && OPENERS.iter().any(|open| pattern[at..].starts_with(open)) => {
                return true;
            }
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn lookaround_is_told_from_what_resembles_it() {
        for pattern in ["^(?!a)", "(?=a)", "é(?<=a)", "[a](?<!a)", r"\\(?=a)"] {
            assert!(has_lookaround(pattern), "{pattern}");
        }
        for pattern in ["(?:a)", "(?<name>a)", r"\(?=a", "[(?=]", r"[\](?!]", "\\"] {
            assert!(!has_lookaround(pattern), "{pattern}");
        }
    }

    #[test]
    fn a_condition_that_looks_around_goes_whole() {
        let schema = raw(r#"{"if":{"pattern":"^(?=a)"},"then":{"maxLength":1}}"#);
        assert_eq!(without_lookaround(&schema).get(), r#"{"then":{"maxLength":1}}"#);
    }

    #[test]
    fn only_the_keyword_goes_and_the_rest_stays_as_written() {
        let schema = raw(
            r#"{"properties":{"z":{"items":{"anyOf":[{"pattern":"(?!a)","maximum":1.10}]}},"pattern":{"pattern":"a","default":{"pattern":"(?!a)"}},"n":{"not":{"pattern":"(?=a)"}}}}"#,
        );
        assert_eq!(
            without_lookaround(&schema).get(),
            r#"{"properties":{"z":{"items":{"anyOf":[{"maximum":1.10}]}},"pattern":{"pattern":"a","default":{"pattern":"(?!a)"}},"n":{}}}"#
        );
    }
}
