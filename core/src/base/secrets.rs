//! Keeps a server's credentials out of logs, errors and saved records.
//!
//! Servers repeat what they were given ("invalid key sk-…"), so leaving credentials out of our own
//! messages is not enough: everything a server says is searched for them.

use std::fmt;

/// Shorter values, such as `true` and `info`, are ordinary words.
const MIN_SECRET_BYTES: usize = 6;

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
        // A server may repeat the value whole, escaped as JSON, or in part.
        self.add_form(value);
        let quoted = serde_json::Value::from(value).to_string();
        self.add_form(&quoted[1..quoted.len() - 1]);
        for line in value.lines() {
            self.add_form(line);
        }
        if names_a_credential(name)
            && let Some((_scheme, token)) = value.split_once(' ')
        {
            self.add_form(token);
        }
        if name.eq_ignore_ascii_case("cookie") {
            for cookie in value.split(';') {
                if let Some((_name, content)) = cookie.split_once('=') {
                    self.add_form(content);
                }
            }
        }
        self.0.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        self.0.dedup();
    }

    fn add_form(&mut self, form: &str) {
        let form = form.trim();
        if form.len() >= MIN_SECRET_BYTES {
            self.0.push(form.to_owned());
        }
    }

    /// Adds what follows a word such as `--api-key` or `TOKEN=` on a command line.
    pub(crate) fn add_from_command_line<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        let mut previous = "";
        for word in words {
            if let Some((name, value)) = word.split_once(['=', ':'])
                && names_a_credential(name)
            {
                self.add(name, value.trim());
            } else if previous.starts_with('-') && names_a_credential(previous) {
                self.add(previous, word);
            }
            if word.contains(':')
                && let Ok(url) = url::Url::parse(word)
            {
                self.add_from_url(&url);
            }
            previous = word;
        }
    }

    pub(crate) fn add_from_url(&mut self, url: &url::Url) {
        self.add("password", url.password().unwrap_or_default());
        self.add("query", url.query().unwrap_or_default());
        if url.has_host() {
            // Some services put the key in the path, where it is a long word with digits.
            for segment in url.path().split('/') {
                if segment.len() >= 12 && segment.contains(|c: char| c.is_ascii_digit()) {
                    self.add("key", segment);
                }
            }
        }
        for (name, value) in url.query_pairs() {
            self.add(&name, &value);
        }
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in self.values() {
            text = text.replace(secret, "[redacted]");
        }
        text
    }

    /// Replaces each secret in `json` with a mark that [`Self::restore`] turns back.
    pub(crate) fn withhold(&self, mut json: String) -> String {
        for (secret, mark) in self.marks() {
            json = json.replace(secret, &mark);
        }
        json
    }

    pub(crate) fn restore(&self, mut saved: String) -> String {
        if saved.contains(MARK) {
            for (secret, mark) in self.marks() {
                saved = saved.replace(&mark, secret);
            }
        }
        saved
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
