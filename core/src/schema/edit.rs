//! Changing some keywords of a schema, and leaving the order and digits of the rest as written.

use serde_json::value::RawValue;

use super::{holds_listed_schemas, holds_named_schemas, holds_one_schema};
use crate::base::json::{self, Object, object_of, to_raw};

/// What becomes of one keyword.
pub(crate) enum Edit {
    Keep,
    Drop,
    Replace(Box<RawValue>),
}

/// Is given a keyword that holds no schema, and its value.
type Decide<'a> = dyn Fn(&str, &RawValue) -> Edit + 'a;

/// `schema` with its keywords as `decide` wants them, at every depth.
pub(crate) fn edit_keywords(schema: &RawValue, decide: &Decide<'_>) -> Box<RawValue> {
    if json::is_too_deep(schema) {
        return schema.to_owned();
    }
    edit_schema(schema, decide).unwrap_or_else(|| schema.to_owned())
}

/// `None` if nothing changes, here and in the functions below.
fn edit_schema(schema: &RawValue, decide: &Decide<'_>) -> Option<Box<RawValue>> {
    edit_members(schema, &|keyword, value| {
        let edited = if holds_named_schemas(keyword) {
            edit_members(value, &|_, child| edit_schema(child, decide).into())
        } else if holds_listed_schemas(keyword) && value.get().starts_with('[') {
            edit_list(value, decide)
        } else if holds_one_schema(keyword) {
            edit_schema(value, decide)
        } else {
            return decide(keyword, value);
        };
        // With a keyword less, `not` would forbid more than it did, and `if` would apply its `then` to more.
        if matches!(keyword, "not" | "if") && edited.is_some() { Edit::Drop } else { edited.into() }
    })
}

fn edit_members(object: &RawValue, decide: &Decide<'_>) -> Option<Box<RawValue>> {
    let object = Object::parse(object)?;
    let mut members = Vec::new();
    let mut is_changed = false;
    for (name, value) in object.members() {
        match decide(name, value) {
            Edit::Keep => members.push((name, value.to_owned())),
            Edit::Drop => is_changed = true,
            Edit::Replace(new) => {
                members.push((name, new));
                is_changed = true;
            }
        }
    }
    is_changed.then(|| object_of(&members))
}

fn edit_list(list: &RawValue, decide: &Decide<'_>) -> Option<Box<RawValue>> {
    let mut schemas = Vec::new();
    let mut is_changed = false;
    for schema in json::array(list)? {
        let edited = edit_schema(schema, decide);
        is_changed |= edited.is_some();
        schemas.push(edited.unwrap_or_else(|| schema.to_owned()));
    }
    is_changed.then(|| to_raw(&schemas))
}

impl From<Option<Box<RawValue>>> for Edit {
    fn from(edited: Option<Box<RawValue>>) -> Self {
        edited.map_or(Self::Keep, Self::Replace)
    }
}
