//! Reading the arguments that a model gave to one of Pegboard's own functions.

use std::collections::HashSet;

use serde_json::Value;
use serde_json::value::RawValue;

use super::{Arguments, Error};
use crate::base::json::{self, Object, to_raw};
use crate::schema::{Schema, Verdict};

/// The parameters of one function.
pub(crate) struct Parameters {
    function: &'static str,
    raw: Box<RawValue>,
    schema: Schema,
}

impl Parameters {
    pub(crate) fn new(function: &'static str, schema: &Value) -> Self {
        let raw = to_raw(schema);
        Self { function, schema: Schema::new(&raw), raw }
    }

    pub(crate) fn schema(&self) -> &RawValue {
        &self.raw
    }

    /// The members of `given`, if they fit.
    pub(crate) fn read<'a>(&self, given: &'a RawValue) -> Result<Object<'a>, Error> {
        let given = without_nulls(self.function, given)?;
        self.check(&given)?;
        Ok(given)
    }

    pub(crate) fn check(&self, given: &Object<'_>) -> Result<(), Error> {
        match self.schema.check(&to_raw(given)) {
            Verdict::Fits => Ok(()),
            Verdict::Refused(reasons) => Err(wrong(self.function, reasons)),
            Verdict::Unchecked(reason) => Err(wrong(self.function, vec![reason])),
        }
    }
}

/// Models give nothing for no arguments, and sometimes an object inside a string.
pub(crate) fn parse(function: &str, text: &str) -> Result<Box<RawValue>, Error> {
    let parsed = parse_once(function, text)?;
    match json::text(&parsed) {
        Some(inner) => parse_once(function, &inner),
        None => Ok(parsed),
    }
}

fn parse_once(function: &str, text: &str) -> Result<Box<RawValue>, Error> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    serde_json::from_str(text)
        .map_err(|error| wrong(function, vec![format!("they are not valid JSON: {error}")]))
}

/// Models write `null` for an optional parameter that they mean to leave out.
pub(crate) fn without_nulls<'a>(function: &str, given: &'a RawValue) -> Result<Object<'a>, Error> {
    let all = Arguments::members(given).map_err(|reason| wrong(function, vec![reason]))?;
    let nulls: HashSet<String> = all
        .members()
        .filter(|(_, value)| value.get() == "null")
        .map(|(name, _)| name.to_owned())
        .collect();
    Ok(all.retaining(|name| !nulls.contains(name)))
}

/// A text argument. Models also write `""` for one that they mean to leave out.
pub(crate) fn non_empty(given: &Object<'_>, name: &str) -> Option<String> {
    given.text(name).filter(|text| !text.is_empty())
}

fn wrong(function: &str, reasons: Vec<String>) -> Error {
    Error::Arguments { server: None, name: function.to_owned(), reasons }
}
