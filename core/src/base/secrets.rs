//! Keeps a server's credentials out of logs, errors and saved records.
//!
//! Servers repeat what they were given ("invalid key sk-…"), so leaving credentials out of our own
//! messages is not enough: everything a server says is searched for them.

use std::cmp::Reverse;
use std::fmt;

/// Shorter values, such as `true` and `info`, are ordinary words.
const SHORTEST: usize = 6;

/// Stands for a secret in a saved record. JSON text can't hold this byte unescaped.
const MARK: char = '\u{1a}';

/// The values to hide, longest first, so that one that contains another is hidden whole.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// Adds the value of the header, variable or flag `name`, unless it is plainly a path.
    pub(crate) fn add(&mut self, name: &str, value: &str) {
        let is_path = value.starts_with(['/', '.', '~']) || value.get(1..3) == Some(":\\");
        if is_path && !names_a_credential(name) {
            return;
        }
        let in_json = serde_json::Value::from(value).to_string();
        let after_scheme = value.split_once(' ').filter(|_| names_a_credential(name));
        let cookies = value.split(';').filter(|_| name.eq_ignore_ascii_case("cookie"));
        let forms = [value, &in_json[1..in_json.len() - 1]]
            .into_iter()
            .chain(value.lines())
            .chain(after_scheme.map(|(_, token)| token))
            .chain(cookies.filter_map(|cookie| Some(cookie.split_once('=')?.1)));
        self.0.extend(forms.map(str::trim).filter(|form| form.len() >= SHORTEST).map(String::from));
        self.0.sort_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
        self.0.dedup();
    }

    /// Adds what follows a word such as `--api-key` or `TOKEN=` on a command line.
    pub(crate) fn add_from_command_line<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        let mut previous = "";
        for word in words {
            match word.split_once(['=', ':']) {
                Some((name, value)) if names_a_credential(name) => self.add(name, value.trim()),
                _ if previous.starts_with('-') && names_a_credential(previous) => {
                    self.add(previous, word);
                }
                _ => {}
            }
            if let Ok(url) = url::Url::parse(word) {
                self.add_from_url(&url);
            }
            previous = word;
        }
    }

    pub(crate) fn add_from_url(&mut self, url: &url::Url) {
        self.add("password", url.password().unwrap_or_default());
        self.add("query", url.query().unwrap_or_default());
        // Some services put the key in the path, where it is a long word with digits.
        let is_key =
            |segment: &&str| segment.len() >= 12 && segment.contains(|c: char| c.is_ascii_digit());
        url.path()
            .split('/')
            .filter(|_| url.has_host())
            .filter(is_key)
            .for_each(|segment| self.add("key", segment));
        for (name, value) in url.query_pairs() {
            self.add(&name, &value);
        }
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }

    /// Replaces each secret in `json` with a mark that [`Self::restore`] turns back.
    pub(crate) fn withhold(&self, json: String) -> String {
        self.marks().fold(json, |json, (secret, mark)| json.replace(secret, &mark))
    }

    pub(crate) fn restore(&self, saved: String) -> String {
        if !saved.contains(MARK) {
            return saved;
        }
        self.marks().fold(saved, |json, (secret, mark)| json.replace(&mark, secret))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    fn marks(&self) -> impl Iterator<Item = (&str, String)> {
        self.values().enumerate().map(|(index, secret)| (secret, format!("{MARK}{index};")))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

fn names_a_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["auth", "cookie", "credential", "key", "pass", "secret", "token"]
        .iter()
        .any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_hidden_in_each_form_that_a_server_may_repeat() {
        let mut secrets = Secrets::default();
        secrets.add("Authorization", "Bearer abc\"123");
        secrets.add("DATA_DIR", "/srv/notes");
        secrets.add("LOG_LEVEL", "info");
        secrets.add_from_command_line(["--api-key", "sk-777777", "postgres://me:hunter22@db/x"]);
        secrets.add("Cookie", "a=1; sid=in-a-cookie");
        secrets.add_from_command_line(["https://example.com/s/path-key-12345/mcp"]);
        assert_eq!(
            secrets.redact("in-a-cookie /s/path-key-12345/mcp"),
            "[redacted] /s/[redacted]/mcp"
        );
        assert_eq!(
            secrets.redact(r#"abc"123 "Bearer abc\"123" sk-777777 hunter22 /srv/notes info"#),
            r#"[redacted] "[redacted]" [redacted] [redacted] /srv/notes info"#
        );
    }

    #[test]
    fn withholding_loses_nothing() {
        let mut secrets = Secrets::default();
        secrets.add("A", "first-secret");
        secrets.add("B", "second-secret");
        let json = r#"["first-secret0second-secret1first-secret"]"#;
        let saved = secrets.withhold(json.to_owned());
        assert!(!saved.contains("secret"));
        assert_eq!(secrets.restore(saved), json);
    }
}
