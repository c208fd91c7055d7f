//! The arguments of a tool call, or the values of a form.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;
use serde_json::value::RawValue;

use super::Schema;
use crate::base::json::{self, MAX_DEPTH, Object, to_raw};
use crate::base::shared_json::SharedJson;

/// A JSON object, text that takes its types from the tool's schema, or both.
///
/// It converts from a [`Value`], a [`RawValue`], or `()` for none. JSON that is given as text keeps
/// every digit, which a `Value` can't.
///
/// ```
/// use pegboard_core::Arguments;
///
/// let arguments = Arguments::from_json(r#"{"id": 123456789012345678901234567890}"#)?;
/// // This stays a string if the schema says that `zip` is one.
/// let arguments = arguments.text("zip", "01234");
/// assert!(Arguments::from_json("{id: 1}").is_err());
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Arguments {
    json: Option<SharedJson>,
    texts: BTreeMap<String, Vec<String>>,
}

/// The stored form of [`Arguments`], kept apart so that it is not part of the public API.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(remote = "Arguments")]
pub(crate) struct StoredArguments {
    json: Option<SharedJson>,
    texts: BTreeMap<String, Vec<String>>,
}

impl Arguments {
    /// No arguments.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn shared(json: SharedJson) -> Self {
        Self { json: Some(json), texts: BTreeMap::new() }
    }

    /// The JSON object in `text`.
    ///
    /// # Errors
    /// If `text` is not JSON. Whether it is an object is checked when the arguments are used.
    pub fn from_json(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str::<Box<RawValue>>(text).map(Self::from)
    }

    /// Sets the parameter `name` from what a person typed, as the type that the schema gives it.
    /// Repeating a name builds an array. It replaces a member of the JSON.
    #[must_use]
    pub fn text(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.texts.entry(name.into()).or_default().push(value.into());
        self
    }

    /// Parses `json` as an object in which no name is repeated, at any depth.
    pub(crate) fn members(json: &RawValue) -> Result<Object<'_>, String> {
        let object = Object::parse(json).ok_or("they must be a JSON object")?;
        match json::repeated_name(json) {
            Some(name) => Err(format!("`{name}` is given twice")),
            None => Ok(object),
        }
    }

    /// The object to send, or what is wrong.
    pub(crate) fn build(self, schema: &Schema) -> Result<SharedJson, String> {
        let given = match self.json {
            Some(json) if json.get() != "null" => json,
            _ => to_raw(&Object::default()).into(),
        };
        let mut object = Self::members(&given)?;
        for (name, texts) in &self.texts {
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            let Some(value) = schema.value_from_text(name, &texts) else {
                return Err(format!("`{name}` is given twice, and is no array"));
            };
            if let Some(repeated) = json::repeated_name(&value) {
                return Err(format!("`{repeated}` is given twice"));
            }
            object = object.with(name, &value);
        }
        let built = if self.texts.is_empty() { given } else { to_raw(&object).into() };
        if json::is_too_deep(&built) {
            return Err(format!("they are nested deeper than the limit of {MAX_DEPTH}"));
        }
        Ok(built)
    }
}

/// A message for each given name that is not `declared`, but resembles one that was left out.
///
/// Most schemas allow extra members and most servers ignore them, so `dry_run` for `dryRun` would
/// otherwise do the real thing.
pub(crate) fn misspelt_names<'a>(
    given: impl Iterator<Item = &'a str>,
    declared: &BTreeSet<String>,
) -> Vec<String> {
    const MOST_COMPARED: usize = 20;
    let given: BTreeSet<&str> = given.collect();
    let unknown = given.iter().filter(|name| !declared.contains(**name));
    let mut messages = Vec::new();
    for name in unknown.take(MOST_COMPARED) {
        let typed = letters(name);
        let mut left_out = declared.iter().filter(|name| !given.contains(name.as_str()));
        if let Some(meant) = left_out.find(|meant| is_near(&typed, &letters(meant))) {
            messages.push(format!("there is no parameter `{name}`. Did you mean `{meant}`?"));
        }
    }
    messages
}

/// A name without its case and separators.
fn letters(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// Whether two names are the same, or one typo apart.
fn is_near(typed: &str, meant: &str) -> bool {
    // Short names are one typo apart by chance, and long ones are slow to compare.
    let is_comparable = (4..64).contains(&typed.len().max(meant.len()));
    typed == meant || (is_comparable && strsim::osa_distance(typed, meant) == 1)
}

impl From<Box<RawValue>> for Arguments {
    fn from(json: Box<RawValue>) -> Self {
        Self::shared(json.into())
    }
}

impl From<&RawValue> for Arguments {
    fn from(json: &RawValue) -> Self {
        json.to_owned().into()
    }
}

impl From<Value> for Arguments {
    fn from(json: Value) -> Self {
        to_raw(&json).into()
    }
}

impl From<()> for Arguments {
    fn from((): ()) -> Self {
        Self::new()
    }
}

/// Leaves out the values, which may be secret.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arguments").finish_non_exhaustive()
    }
}
