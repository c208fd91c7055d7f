//! Changing single members of a JSON or TOML file, with the rest of its text left as it is.

mod json;
mod toml;

use std::path::Path;

use serde_json::Value;

use self::json::JsonEditor;
use self::toml::TomlEditor;
use crate::ConfigError;
use crate::document::is_toml;
use crate::error::Source;

/// A member is named by its keys, from the top of the file. Lines end in `\n`.
pub(super) trait Editor {
    /// Sets a member to a scalar or an array, and makes the tables above it.
    fn set_plain(&mut self, keys: &[&str], value: &Value) -> Result<(), ConfigError>;

    /// Takes a member out, and gives its text. Comments above it stay.
    fn cut(&mut self, keys: &[&str]) -> Result<Option<String>, ConfigError>;

    /// Adds a member that [`cut`](Self::cut) gave.
    fn paste(&mut self, keys: &[&str], text: &str) -> Result<(), ConfigError>;

    fn text(&self) -> String;

    /// Makes a member that is `old` into `new`, and touches only what differs. Null is no member.
    fn change(&mut self, keys: &[&str], old: &Value, new: &Value) -> Result<(), ConfigError> {
        if old == new {
            return Ok(());
        }
        let Value::Object(members) = new else {
            return if new.is_null() {
                self.cut(keys).map(drop)
            } else {
                self.set_plain(keys, new)
            };
        };
        if !old.is_object() {
            self.cut(keys)?;
        }
        let mut members: Vec<_> = members.iter().collect();
        members.sort_by_key(|(key, _)| !LEADING_KEYS.contains(&key.as_str()));
        for (key, value) in members {
            self.change(&[keys, &[key.as_str()]].concat(), &old[key], value)?;
        }
        for (key, _) in crate::members::pairs(old).filter(|(key, _)| new.get(key).is_none()) {
            self.cut(&[keys, &[key]].concat())?;
        }
        Ok(())
    }
}

/// What a person looks for first in an entry.
const LEADING_KEYS: &[&str] = &["command", "type", "url"];

pub(super) fn open(path: &Path, text: &str) -> Result<Box<dyn Editor>, ConfigError> {
    let source = Source { path, text };
    if is_toml(path) {
        Ok(Box::new(TomlEditor::new(source)?))
    } else {
        Ok(Box::new(JsonEditor::new(source)?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(name: &str, text: &str, edit: impl FnOnce(&mut dyn Editor)) -> String {
        let mut editor = open(Path::new(name), text).unwrap();
        edit(&mut *editor);
        editor.text()
    }

    #[test]
    fn a_new_json_member_follows_the_style_around_it() {
        for (before, after) in [
            ("", "{\n  \"s\": {\n    \"n\": 1\n  }\n}\n"),
            ("// c", "// c\n{\n  \"s\": {\n    \"n\": 1\n  }\n}\n"),
            (r#"{"s":{"a":0}}"#, r#"{"s":{"a":0, "n": 1}}"#),
            ("{\n\t\"a\": 0 // c\n}", "{\n\t\"a\": 0, // c\n\t\"s\": {\n\t\t\"n\": 1\n\t}\n}"),
            ("{\"s\": {\n  \"a\": 0,\n}}", "{\"s\": {\n  \"a\": 0,\n  \"n\": 1,\n}}"),
            ("{\n \"s\": { // c\n }\n}", "{\n \"s\": { // c\n  \"n\": 1\n }\n}"),
            ("{\n \"s\": null\n}", "{\n \"s\": {\n  \"n\": 1\n }\n}"),
        ] {
            let set = |editor: &mut dyn Editor| editor.set_plain(&["s", "n"], &json!(1)).unwrap();
            assert_eq!(edited("a.json", before, set), after);
        }
    }

    #[test]
    fn a_cut_leaves_the_comments_around_it() {
        for (name, before, after) in [
            ("a.json", r#"{"s": {"n": 1}}"#, r#"{"s": {}}"#),
            ("a.json", r#"{"s": {"a": 0, "n": 1, "b": 2}}"#, r#"{"s": {"a": 0, "b": 2}}"#),
            (
                "a.json",
                "{\"s\": {\n  \"a\": 0, // a, b\n  // n\n  \"n\": 1\n}}",
                "{\"s\": {\n  \"a\": 0 // a, b\n  // n\n}}",
            ),
            ("a.json", "{\"s\": {\"n\": 1 /* , */, // c\n}}", "{\"s\": {/* , */ // c\n}}"),
            ("a.toml", "# n\n[s.n]\nk = 1\n[t]\n[s.n.env]\nA = 1\n", "# n\n[t]\n"),
            ("a.toml", "[s]\n# n\nn = { k = 1 }\nb = 2\n", "[s]\n# n\nb = 2\n"),
            ("a.toml", "a = 0\n# n\ns.n.k = 1\n", "a = 0\n# n\n"),
        ] {
            let cut = |editor: &mut dyn Editor| drop(editor.cut(&["s", "n"]).unwrap().unwrap());
            assert_eq!(edited(name, before, cut), after);
        }
    }

    #[test]
    fn what_was_cut_is_pasted_as_it_was_written() {
        for (name, text) in [
            ("a.json", "{\n  \"s\": {\n    \"n\": {\n      \"v\": 1.10 // c\n    }\n  }\n}\n"),
            ("a.toml", "a = 0\n\n[s.n] # c\nv = 1.10\n\n[s.n.env]\nA = 'x'\n"),
            ("a.toml", "[s]\nn = { v = 1.10 } # c\n"),
        ] {
            let cut_and_paste = |editor: &mut dyn Editor| {
                let member = editor.cut(&["s", "n"]).unwrap().unwrap();
                editor.paste(&["s", "n"], &member).unwrap();
            };
            assert_eq!(edited(name, text, cut_and_paste), text);
        }
    }

    #[test]
    fn a_member_moves_out_of_and_into_an_inline_table() {
        for text in [
            "s = { n =\n{ v = 1 } }",
            "s = { n.v =\n1 }",
            "s = {\n  n = { v = 1 } # c\n}",
            "[s]\nn = { v = 1 } # c\n",
        ] {
            let member = open(Path::new("a.toml"), text).unwrap().cut(&["s", "n"]).unwrap();
            let paste = |editor: &mut dyn Editor| {
                editor.paste(&["s", "n"], &member.unwrap()).unwrap();
            };
            let pasted = ::toml::from_str::<Value>(&edited("a.toml", "s = {}", paste));
            assert_eq!(pasted.unwrap(), json!({ "s": { "n": { "v": 1 } } }), "{text}");
        }
    }

    #[test]
    fn json_that_no_host_would_read_is_refused() {
        for text in [r#"{"a": 1 "b": 2}"#, "{a: 1}", "{'a': 1}", "[]"] {
            assert!(open(Path::new("a.json"), text).is_err(), "{text}");
        }
        let mut twice = open(Path::new("a.json"), r#"{"s": {}, "s": {}}"#).unwrap();
        assert!(twice.cut(&["s", "n"]).unwrap_err().to_string().contains("twice"));
    }
}
