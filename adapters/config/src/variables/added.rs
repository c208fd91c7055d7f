//! The variables that a client adds to its own environment, and so to its servers'.

use std::collections::BTreeMap;
use std::fmt;

/// Gemini CLI gives a server no variable with one of these in its name, unless its entry asks for it.
const SECRET_WORDS: &[&str] = &[
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "KEY",
    "AUTH",
    "CREDENTIAL",
    "CREDS",
    "PRIVATE",
    "CERT",
];

pub(crate) type Lookup = fn(&str) -> Option<String>;

#[derive(Clone, Default)]
pub(crate) struct Added {
    /// They replace this process's, as Claude Code's do.
    pub(crate) overriding: BTreeMap<String, String>,
    /// They count where this process has none, as Gemini's do.
    pub(crate) fallback: BTreeMap<String, String>,
    /// A server gets them, but they are not filled into its entry.
    pub(crate) for_the_child: BTreeMap<String, String>,
}

impl Added {
    pub(crate) fn is_empty(&self) -> bool {
        self.names().next().is_none()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.overriding.keys().chain(self.fallback.keys());
        names.chain(self.for_the_child.keys()).map(String::as_str)
    }

    pub(crate) fn override_with(&mut self, later: &Self) {
        self.overriding.extend(later.overriding.clone());
        self.fallback.extend(later.fallback.clone());
        self.for_the_child.extend(later.for_the_child.clone());
    }

    pub(crate) fn get(&self, name: &str, lookup: Lookup) -> Option<String> {
        match self.overriding.get(name) {
            Some(value) => Some(value.clone()),
            None => lookup(name).or_else(|| self.fallback.get(name).cloned()),
        }
    }

    /// What a server inherits, besides this process's environment. A later one overrides.
    pub(crate) fn inherited(&self, lookup: Lookup) -> impl Iterator<Item = (&String, &String)> {
        let fallback = self.fallback.iter().filter(move |(name, _)| {
            let upper = name.to_ascii_uppercase();
            lookup(name).is_none() && !SECRET_WORDS.iter().any(|word| upper.contains(word))
        });
        self.for_the_child.iter().chain(fallback).chain(&self.overriding)
    }
}

/// Leaves out the values, which may be secret.
impl fmt::Debug for Added {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
