//! Editing JSON with comments, by splicing its text.

use std::ops::Range;
use std::path::PathBuf;

use jsonc_parser::ast::{self, Object, ObjectProp};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions, parse_to_ast};
use serde_json::Value;

use super::Editor;
use crate::error::{ConfigError, Source};

pub(super) struct JsonEditor {
    path: PathBuf,
    text: String,
}

/// A part of the text, and what replaces it.
type Splice = (Range<usize>, String);

impl JsonEditor {
    pub(super) fn new(source: Source<'_>) -> Result<Self, ConfigError> {
        let mut text = source.text.to_owned();
        if parse(source)?.is_none() {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.push_str("{}\n");
        }
        Ok(Self { path: source.path.to_owned(), text })
    }

    fn source(&self) -> Source<'_> {
        Source { path: &self.path, text: &self.text }
    }

    /// The object at `keys`, if there is one.
    fn object(&self, keys: &[&str]) -> Result<Option<Object<'_>>, ConfigError> {
        let Some(mut object) = parse(self.source())? else { return Ok(None) };
        for key in keys {
            let Some(place) = self.place_of(&object, key)? else { return Ok(None) };
            object = match object.properties.swap_remove(place).value {
                ast::Value::Object(inner) => inner,
                ast::Value::NullKeyword(_) => return Ok(None),
                other => {
                    let message = format!("`{key}` must be an object");
                    return Err(self.source().error(other.start(), &message));
                }
            };
        }
        Ok(Some(object))
    }

    fn place_of(&self, object: &Object<'_>, key: &str) -> Result<Option<usize>, ConfigError> {
        let members = object.properties.iter().enumerate();
        let mut named = members.filter(|(_, member)| member.name.as_str() == key);
        let first = named.next();
        if let Some((_, second)) = named.next() {
            let message = format!("`{key}` is written twice. Keep one");
            return Err(self.source().error(second.range.start, &message));
        }
        Ok(first.map(|(place, _)| place))
    }

    /// Gives the member at `keys` the value that is written as `value`.
    fn write(&mut self, keys: &[&str], value: &str) -> Result<(), ConfigError> {
        let Some((key, parents)) = keys.split_last() else { return Ok(()) };
        let Some(object) = self.object(parents)? else {
            self.write(parents, "{}")?;
            return self.write(keys, value);
        };
        let splices = match self.place_of(&object, key)? {
            Some(place) => {
                let old = object.properties[place].value.range();
                vec![(old.start..old.end, value.to_owned())]
            }
            None => insertion(&self.text, &object, &format!("{}: {value}", Value::from(*key))),
        };
        self.apply(splices);
        Ok(())
    }

    /// `splices` are in the order of the text.
    fn apply(&mut self, splices: Vec<Splice>) {
        for (range, replacement) in splices.into_iter().rev() {
            self.text.replace_range(range, &replacement);
        }
    }
}

impl Editor for JsonEditor {
    fn set_plain(&mut self, keys: &[&str], value: &Value) -> Result<(), ConfigError> {
        let Value::Array(items) = value else { return self.write(keys, &value.to_string()) };
        let items: Vec<_> = items.iter().map(Value::to_string).collect();
        self.write(keys, &format!("[{}]", items.join(", ")))
    }

    fn cut(&mut self, keys: &[&str]) -> Result<Option<String>, ConfigError> {
        let Some((key, parents)) = keys.split_last() else { return Ok(None) };
        let Some(object) = self.object(parents)? else { return Ok(None) };
        let Some(place) = self.place_of(&object, key)? else { return Ok(None) };
        let value = object.properties[place].value.text(&self.text).to_owned();
        let splices = removal(&self.text, &object, place);
        let inside = object.range.start + 1;
        self.apply(splices);
        let blank = self.text[inside..].len() - self.text[inside..].trim_start().len();
        if self.text[inside + blank..].starts_with('}') {
            self.text.replace_range(inside..inside + blank, "");
        }
        Ok(Some(value))
    }

    fn paste(&mut self, keys: &[&str], text: &str) -> Result<(), ConfigError> {
        self.write(keys, text)
    }

    fn text(&self) -> String {
        self.text.clone()
    }
}

/// Stricter than reading: a file that its host can't parse must not look as if it were set up.
fn parse(source: Source<'_>) -> Result<Option<Object<'_>>, ConfigError> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let parsed = parse_to_ast(source.text, &CollectOptions::default(), &options)
        .map_err(|error| source.error(error.range().start, &error.kind().to_string()))?;
    match parsed.value {
        None => Ok(None),
        Some(ast::Value::Object(root)) => Ok(Some(root)),
        Some(_) => Err(source.error(0, "the file must hold one object, in `{` and `}`")),
    }
}

fn insertion(text: &str, object: &Object<'_>, member: &str) -> Vec<Splice> {
    let closing = object.range.end - 1;
    // This is past any comment that ends the object.
    let content_end = text[..closing].trim_end().len();
    let Some(last) = object.properties.last() else {
        let outer = indent_of_line(text, object.range.start);
        let step = indent_step(text);
        return vec![(content_end..closing, format!("\n{outer}{step}{member}\n{outer}"))];
    };
    let after_last = last.range.end..last.range.end;
    if !starts_its_line(text, last.range.start) {
        return vec![(after_last, format!(", {member}"))];
    }
    let line = format!("\n{}{member}", indent_of_line(text, last.range.start));
    if comma_after(text, last).is_some() {
        vec![(content_end..content_end, line + ",")]
    } else {
        vec![(after_last, ",".to_owned()), (content_end..content_end, line)]
    }
}

fn removal(text: &str, object: &Object<'_>, place: usize) -> Vec<Splice> {
    let member = &object.properties[place];
    let mut range = member.range.start..member.range.end;
    let mut splices = Vec::new();
    let own_comma = comma_after(text, member);
    let earlier_comma = object.properties[..place].last().and_then(|it| comma_after(text, it));
    match own_comma.or(earlier_comma) {
        Some(comma) if comma >= range.end && text[range.end..comma].trim().is_empty() => {
            range.end = comma + 1;
        }
        Some(comma) => splices.push((comma..comma + 1, String::new())),
        None => {}
    }
    let rest = text[range.end..].trim_start_matches([' ', '\t']);
    range.end = text.len() - rest.len();
    if starts_its_line(text, range.start) && rest.starts_with('\n') {
        range = line_start(text, range.start)..range.end + 1;
    }
    splices.push((range, String::new()));
    splices.sort_by_key(|(range, _)| range.start);
    splices
}

fn comma_after(text: &str, member: &ObjectProp<'_>) -> Option<usize> {
    let mut scanner = Scanner::new(&text[member.range.end..], &ScannerOptions::default());
    loop {
        match scanner.scan().ok()?? {
            Token::Comma => return Some(member.range.end + scanner.token_start()),
            Token::CommentLine(_) | Token::CommentBlock(_) => {}
            _ => return None,
        }
    }
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

fn starts_its_line(text: &str, offset: usize) -> bool {
    text[line_start(text, offset)..offset].trim().is_empty()
}

fn indent_of_line(text: &str, offset: usize) -> &str {
    indent_of(&text[line_start(text, offset)..offset])
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The indent of the file's first indented member.
fn indent_step(text: &str) -> &str {
    let members = text.lines().filter(|line| line.trim_start().starts_with('"'));
    members.map(indent_of).find(|indent| !indent.is_empty()).unwrap_or("  ")
}
