//! Other names for the parameters whose own names Anthropic refuses, such as `$filter`.
//!
//! They follow from the schema alone, so a process that declared nothing can still undo them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;

use crate::base::json::{self, Object, object_of, to_raw};
use crate::base::text::digest;
use crate::schema::{Edit, edit_keywords};

const MAX_NAME_CHARS: usize = 64;
const HASH_CHARS: usize = 8;

/// The alias of each top-level parameter that needs one, by its own name.
pub(crate) struct Aliases(BTreeMap<String, String>);

impl Aliases {
    pub(crate) fn of(schema: &RawValue) -> Self {
        let root = Object::parse(schema).unwrap_or_default();
        let properties = root.object("properties").unwrap_or_default();
        // Sorted, since a server may list them in another order each time that it starts.
        let names: BTreeSet<&str> = properties.members().map(|(name, _)| name).collect();
        let mut taken: BTreeSet<String> = root.read("required").unwrap_or_default();
        taken.extend(names.iter().map(|name| name.to_string()));

        let mut aliases = BTreeMap::new();
        for name in names {
            if !is_accepted(name) {
                let alias = free_alias(name, &taken);
                taken.insert(alias.clone());
                aliases.insert(name.to_owned(), alias);
            }
        }
        Self(aliases)
    }

    /// `schema`, with the aliases in place of the parameters' own names.
    pub(super) fn apply(&self, schema: &RawValue) -> Box<RawValue> {
        if self.0.is_empty() {
            return schema.to_owned();
        }
        let schema = edit_keywords(schema, &|keyword, value| match keyword {
            "$ref" => self.redirect(value).into(),
            _ => Edit::Keep,
        });
        let root = Object::parse(&schema)
            .unwrap_or_default()
            .changing("properties", |properties| self.rename_keys(properties))
            .changing("required", |names| self.rename_list(names));
        to_raw(&root)
    }

    /// A model's `arguments`, under the names that the server knows.
    pub(crate) fn undo(&self, arguments: Box<RawValue>) -> Box<RawValue> {
        if self.0.is_empty() {
            return arguments;
        }
        let own_names: HashMap<&str, &str> =
            self.0.iter().map(|(name, alias)| (alias.as_str(), name.as_str())).collect();
        let Some(given) = Object::parse(&arguments) else { return arguments };
        let mut members = Vec::new();
        for (name, value) in given.members() {
            members.push((own_names.get(name).copied().unwrap_or(name), value));
        }
        object_of(&members)
    }

    fn declared_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }

    fn rename_keys(&self, object: &RawValue) -> Option<Box<RawValue>> {
        let object = Object::parse(object)?;
        let members: Vec<_> =
            object.members().map(|(name, value)| (self.declared_name(name), value)).collect();
        Some(object_of(&members))
    }

    fn rename_list(&self, names: &RawValue) -> Option<Box<RawValue>> {
        let names: Vec<String> = serde_json::from_str(names.get()).ok()?;
        Some(to_raw(&names.iter().map(|name| self.declared_name(name)).collect::<Vec<_>>()))
    }

    /// The new value of a `$ref` that points into a renamed parameter.
    fn redirect(&self, reference: &RawValue) -> Option<Box<RawValue>> {
        let reference = json::text(reference)?;
        let path = reference.strip_prefix("#/properties/")?;
        let (step, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        let name = percent_decode_str(step).decode_utf8_lossy();
        let alias = self.0.get(&name.replace("~1", "/").replace("~0", "~"))?;
        Some(to_raw(&format!("#/properties/{alias}{rest}")))
    }
}

fn is_accepted(name: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&name.len()) && name.chars().all(is_accepted_character)
}

fn is_accepted_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '-')
}

/// `name` with `_` for each refused character. If that is taken or too long, it gets a hash.
fn free_alias(name: &str, taken: &BTreeSet<String>) -> String {
    let mut stem = name.replace(|character| !is_accepted_character(character), "_");
    let mut alias = stem.clone();
    stem.truncate(MAX_NAME_CHARS - HASH_CHARS - 1);
    while !is_accepted(&alias) || taken.contains(&alias) {
        let hash = digest([name, alias.as_str()]);
        alias = format!("{stem}_{}", &hash[..HASH_CHARS]);
    }
    alias
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;
    use crate::base::json::raw;

    #[test]
    fn an_alias_takes_the_place_of_the_name_everywhere() {
        let schema = raw(
            r##"{"properties":{"$top":{},"q":{"$ref":"#/properties/%24top"}},"required":["$top","q"],"type":"object"}"##,
        );
        assert_eq!(
            Aliases::of(&schema).apply(&schema).get(),
            r##"{"properties":{"_top":{},"q":{"$ref":"#/properties/_top"}},"required":["_top","q"],"type":"object"}"##
        );
    }

    #[test]
    fn no_two_names_share_an_alias_and_each_is_undone() {
        let long = "x".repeat(70);
        let names = ["$a", "@a", "_a", "", "名前", "住所", "a[b]", &long, &format!("{long}y")];
        let properties: Map<_, _> =
            names.iter().map(|name| (name.to_string(), json!({ "title": name }))).collect();
        let schema = to_raw(&json!({ "properties": properties }));
        let aliases = Aliases::of(&schema);

        let declared: Value = serde_json::from_str(aliases.apply(&schema).get()).unwrap();
        let declared = declared["properties"].as_object().unwrap();
        assert!(declared.keys().all(|name| is_accepted(name)), "{declared:?}");
        let undone: Value = serde_json::from_str(aliases.undo(to_raw(declared)).get()).unwrap();
        assert_eq!(undone, Value::Object(properties));
    }
}
