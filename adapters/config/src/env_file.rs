//! An `envFile`. The editors fill in no variables there, so a `$` in a password stays.

/// Lines that set nothing are passed over, as the editors pass over them.
pub(crate) fn parse(text: &str) -> Vec<(String, String)> {
    let assignment = |line: &str| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let name = name.trim();
        let is_name = !name.is_empty()
            && !name.contains(|character: char| character == '#' || character.is_whitespace());
        is_name.then(|| (name.to_owned(), unquoted(value)))
    };
    text.split(['\r', '\n']).filter_map(assignment).collect()
}

fn unquoted(value: &str) -> String {
    let within = |quote: char| Some(value.trim().strip_prefix(quote)?.split_once(quote)?.0);
    match (within('"'), within('\'')) {
        (Some(text), _) => text.replace("\\n", "\n"),
        (_, Some(text)) => text.to_owned(),
        _ => value.split(" #").next().unwrap_or_default().trim().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_read_as_people_write_them() {
        let parsed = super::parse(
            "# X=1\r\nexport A = pa$$#1 # note\r\n\r\nB=\"x\\ny #z\" # note\nC='a=b'\nD=\nnoise",
        );
        let expected = [("A", "pa$$#1"), ("B", "x\ny #z"), ("C", "a=b"), ("D", "")];
        assert_eq!(parsed, expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
}
