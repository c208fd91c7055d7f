//! Reading the members of an entry by hand, since serde's errors quote the value, and here that is often a key.

use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Copy)]
pub(crate) struct Members<'a>(pub(crate) &'a Value);

impl<'a> Members<'a> {
    pub(crate) fn flag(self, key: &str) -> Result<Option<bool>, String> {
        match &self.0[key] {
            Value::Null => Ok(None),
            value => value
                .as_bool()
                .map(Some)
                .ok_or_else(|| format!("`{key}` must be true or false, without quotes")),
        }
    }

    /// A string, or a number as its text.
    pub(crate) fn scalar(self, key: &str) -> Result<Option<String>, String> {
        match &self.0[key] {
            Value::Null => Ok(None),
            value => scalar(value).map(Some).ok_or_else(|| format!("`{key}` must be a string")),
        }
    }

    /// An empty string counts as absent: editors' forms leave those behind.
    pub(crate) fn string(self, key: &str) -> Result<Option<&'a str>, String> {
        match &self.0[key] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.trim().is_empty())),
            _ => Err(format!("`{key}` must be a string")),
        }
    }

    pub(crate) fn list(self, key: &str) -> Result<Vec<String>, String> {
        let items = match &self.0[key] {
            Value::Null => Some(Vec::new()),
            value => value.as_array().and_then(|items| items.iter().map(scalar).collect()),
        };
        items.ok_or_else(|| format!("`{key}` must be an array of strings"))
    }

    pub(crate) fn table(self, key: &str) -> Result<Vec<(&'a str, String)>, String> {
        let pairs = match &self.0[key] {
            Value::Null => Some(Vec::new()),
            value => value.as_object().and_then(|members| {
                let present = members.iter().filter(|(_, value)| !value.is_null());
                present.map(|(name, value)| Some((name.as_str(), scalar(value)?))).collect()
            }),
        };
        pairs.ok_or_else(|| format!("`{key}` must map names to strings"))
    }

    pub(crate) fn duration(self, key: &str) -> Result<Option<Duration>, String> {
        self.millis(key, 1.0)
    }

    pub(crate) fn millis(self, key: &str, least: f64) -> Result<Option<Duration>, String> {
        if self.0[key].is_null() {
            return Ok(None);
        }
        let millis = scalar(&self.0[key]).and_then(|text| text.trim().parse::<f64>().ok());
        let millis = millis
            .filter(|millis| *millis >= least)
            .ok_or_else(|| format!("`{key}` must be a number of milliseconds, {least} or more"))?;
        Ok(Some(Duration::from_millis(millis as u64)))
    }
}

/// People write `"PORT": 8080`, and mean the text.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The members of an object. Anything else has none.
pub(crate) fn pairs(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// The strings in an array. Anything else has none.
pub(crate) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().filter_map(Value::as_str)
}
