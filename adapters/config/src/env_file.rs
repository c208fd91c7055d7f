//! An `envFile`. The editors fill in no variables there, so a `$` in a password stays.
//!
//! The dotenv libraries fill them in, and refuse or change unquoted spaces and backslashes.

const LINE_ENDS: [char; 2] = ['\r', '\n'];

/// Lines that set nothing are passed over, as the editors pass over them.
pub(crate) fn parse(mut text: &str) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    while !text.is_empty() {
        let (line, mut rest) = text.split_once(LINE_ENDS).unwrap_or((text, ""));
        if let Some((name, value)) = assignment(line) {
            let onwards = &text[line.len() - value.len()..];
            let value = match over_several_lines(value, onwards) {
                Some((whole, after)) => {
                    rest = after;
                    unquoted(&whole.replace("\r\n", "\n").replace('\r', "\n"))
                }
                None => unquoted(value),
            };
            variables.push((name.to_owned(), value));
        }
        text = rest;
    }
    variables
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim_start().trim_start_matches("export ").split_once('=')?;
    let name = name.trim();
    let is_name = !name.is_empty()
        && !name.contains(|character: char| character == '#' || character.is_whitespace());
    is_name.then_some((name, value))
}

/// A value whose quote closes on a later line, and the lines after that. `onwards` starts with `first_line`.
fn over_several_lines<'a>(first_line: &str, onwards: &'a str) -> Option<(&'a str, &'a str)> {
    let quote =
        first_line.trim_start().chars().next().filter(|first| matches!(first, '"' | '\''))?;
    if first_line.matches(quote).count() > 1 {
        return None;
    }
    let closing = first_line.len() + onwards[first_line.len()..].find(quote)?;
    let (whole, after) = onwards.split_at(closing + 1);
    let (end_of_line, rest) = after.split_once(LINE_ENDS).unwrap_or((after, ""));
    // Otherwise this quote was never closed, and that one opens another value.
    let is_closed = end_of_line.trim().is_empty() || end_of_line.trim().starts_with('#');
    is_closed.then_some((whole, rest))
}

fn unquoted(value: &str) -> String {
    let within = |quote: char| Some(value.trim().strip_prefix(quote)?.split_once(quote)?.0);
    match (within('"'), within('\'')) {
        (Some(text), _) => text.replace("\\n", "\n"),
        (_, Some(text)) => text.to_owned(),
        _ => {
            let comment = [" #", "\t#"].into_iter().filter_map(|mark| value.find(mark)).min();
            value[..comment.unwrap_or(value.len())].trim().to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    #[track_caller]
    fn gives(text: &str, expected: &[(&str, &str)]) {
        let parsed = super::parse(text);
        let parsed: Vec<_> = parsed.iter().map(|(name, value)| (&**name, &**value)).collect();
        assert_eq!(parsed, expected);
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        gives(
            "# X=1\r\nexport A = pa$$#1 # note\r\n\r\nB=\"x\\ny #z\" # note\nC='a=b'\nD=\nnoise",
            &[("A", "pa$$#1"), ("B", "x\ny #z"), ("C", "a=b"), ("D", "")],
        );
        gives("A=1\t# note\nB=C:\\new dir\\$HOME ", &[("A", "1"), ("B", "C:\\new dir\\$HOME")]);
    }

    #[test]
    fn a_quoted_value_may_have_several_lines() {
        gives(
            "KEY=\"-----BEGIN-----\r\nYWJj==\r\n-----END-----\" # note\r\nJSON='{\n \"a\": 1\n}\n'\nB=2",
            &[
                ("KEY", "-----BEGIN-----\nYWJj==\n-----END-----"),
                ("JSON", "{\n \"a\": 1\n}\n"),
                ("B", "2"),
            ],
        );
        gives("A=\"open\nB=\"x\"\nC='open", &[("A", "\"open"), ("B", "x"), ("C", "'open")]);
    }
}
