//! From the values of one claim to grants.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

/// What each value of one claim grants. A token gets the grants of all the values that it has.
#[derive(Debug, Clone)]
pub struct Grants {
    claim: String,
    by_value: BTreeMap<String, Vec<String>>,
}

impl Grants {
    /// The claim is a list, or words with spaces between. If a token has no claim of exactly this
    /// name, dots lead into objects, as in `realm_access.roles`.
    pub fn from_claim(claim: impl Into<String>) -> Self {
        Self { claim: claim.into(), by_value: BTreeMap::new() }
    }

    /// Gives `grants` to the tokens whose claim has `value`.
    #[must_use]
    pub fn grant(
        mut self,
        value: impl Into<String>,
        grants: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.by_value.entry(value.into()).or_default().extend(grants.into_iter().map(Into::into));
        self
    }

    pub(crate) fn claim(&self) -> &str {
        &self.claim
    }

    /// The values that grant something, if they are scopes that a client can ask for.
    pub(crate) fn scopes(&self) -> Vec<&str> {
        if self.claim != "scope" && self.claim != "scp" {
            return Vec::new();
        }
        let granting = self.by_value.iter().filter(|(_, grants)| !grants.is_empty());
        granting.map(|(value, _)| value.as_str()).collect()
    }

    /// Sorted, so that callers with the same grants share what the gateway works out for them.
    pub(crate) fn of(&self, claims: &Map<String, Value>) -> BTreeSet<&str> {
        let values: Vec<&str> = match find(claims, &self.claim) {
            Some(Value::String(words)) => words.split(' ').collect(),
            Some(Value::Array(list)) => list.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        };
        let granted = values.into_iter().filter_map(|value| self.by_value.get(value));
        granted.flatten().map(String::as_str).collect()
    }
}

/// A name may have dots of its own, as a URL does, so any dot may or may not be a step down.
fn find<'a>(object: &'a Map<String, Value>, path: &str) -> Option<&'a Value> {
    if let Some(value) = object.get(path) {
        return Some(value);
    }
    path.match_indices('.').find_map(|(dot, _)| {
        let inner = object.get(&path[..dot])?.as_object()?;
        find(inner, &path[dot + 1..])
    })
}
