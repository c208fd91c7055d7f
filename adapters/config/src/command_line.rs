//! A `command` that is a whole command line, as Cursor allows.

use std::path::Path;

use crate::variables::expand_tilde;

/// Whether the whole of `line` names a file, or a program on `path`.
pub(crate) fn is_a_program(line: &str, path: Option<String>, folder: &Path) -> bool {
    let program = expand_tilde(line);
    folder.join(&program).is_file() || which::which_in(program, path, folder).is_ok()
}

/// The words between spaces. Quotes join words, and a backslash is itself, as in a path on Windows.
pub(crate) fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut open_quote = None;
    for character in line.chars() {
        match open_quote {
            Some(quote) if character == quote => open_quote = None,
            None if character.is_whitespace() => words.extend(word.take()),
            None if matches!(character, '"' | '\'') => {
                open_quote = Some(character);
                word.get_or_insert_default();
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_join_words_and_backslashes_stay() {
        assert_eq!(
            super::words(r#" "C:\My Tools\node"  --name='a "b"' '' c"#),
            [r"C:\My Tools\node", r#"--name=a "b""#, "", "c"]
        );
    }
}
