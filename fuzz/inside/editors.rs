//! Fuzz targets for the editors of hosts' files.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a target reports a finding by panicking")]

use std::path::Path;

use serde_json::{Value, json};

use super::editor;
use crate::document;
use crate::error::Source;
use crate::members::pairs;

const ROOT: &str = "servers";

/// Edits JSON with comments.
pub fn json_editor(text: &str) {
    edit(Path::new("host.json"), text);
}

/// Edits TOML.
pub fn toml_editor(text: &str) {
    edit(Path::new("host.toml"), text);
}

/// Adding a server, changing one, cutting it and pasting it back each change that and no more.
fn edit(path: &Path, text: &str) {
    let text = text.replace("\r\n", "\n");
    let Ok(before) = document::parse(Source { path, text: &text }) else { return };
    let before = before.value;
    if !before.get(ROOT).is_none_or(Value::is_object) {
        return;
    }
    let entry = json!({ "command": "a \"b\"\n", "args": ["serve", "x"], "env": { "A b": "1" } });
    let names = pairs(&before[ROOT]).map(|(name, _)| name);
    for name in names.take(3).chain(["new one"]) {
        let keys = [ROOT, name];
        let Ok(mut changing) = editor::open(path, &text) else { return };
        if changing.change(&keys, &before[ROOT][name], &entry).is_ok() {
            let mut expected = before.clone();
            expected[ROOT][name] = entry.clone();
            assert_reads_as(path, &changing.text(), expected);
        }

        let mut cutting = editor::open(path, &text).unwrap();
        let Ok(Some(cut)) = cutting.cut(&keys) else { continue };
        let mut expected = before.clone();
        expected[ROOT].as_object_mut().unwrap().remove(name);
        assert_reads_as(path, &cutting.text(), expected);

        let mut pasting = editor::open(path, &cutting.text()).unwrap();
        pasting.paste(&keys, &cut).unwrap();
        assert_reads_as(path, &pasting.text(), before.clone());
    }
}

fn assert_reads_as(path: &Path, text: &str, expected: Value) {
    // The editor's parser is as strict as a host's, and the reader's is not.
    assert!(editor::open(path, text).is_ok(), "the edit broke the file:\n{text}");
    let mut read = document::parse(Source { path, text }).unwrap().value;
    // TOML need not write an empty table.
    read.as_object_mut().unwrap().entry(ROOT).or_insert(json!({}));
    assert_eq!(read, expected, "in:\n{text}");
}
