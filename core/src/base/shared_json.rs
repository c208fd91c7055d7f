//! JSON that several owners hold without a copy, since a call's arguments may be tens of megabytes.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use yoke::Yoke;

use super::json::Object;

/// A JSON text, or one value inside it. A part keeps the whole text in memory.
#[derive(Debug, Clone)]
pub(crate) struct SharedJson(Yoke<&'static RawValue, Arc<Box<RawValue>>>);

impl SharedJson {
    /// The value of a member, if this is an object that has it.
    pub(crate) fn member(&self, key: &str) -> Option<Self> {
        let member = self.0.try_map_project_cloned(|json, _| {
            Object::parse(json).and_then(|object| object.as_parsed(key)).ok_or(())
        });
        member.ok().map(Self)
    }
}

impl From<Box<RawValue>> for SharedJson {
    fn from(json: Box<RawValue>) -> Self {
        Self(Yoke::attach_to_cart(Arc::new(json), |json: &Box<RawValue>| &**json))
    }
}

impl Deref for SharedJson {
    type Target = RawValue;

    fn deref(&self) -> &RawValue {
        self.0.get()
    }
}

impl Serialize for SharedJson {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(to)
    }
}

impl<'de> Deserialize<'de> for SharedJson {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(from).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn a_member_is_no_copy_and_outlives_its_object() {
        let whole = SharedJson::from(raw(r#"{"a":{"b":[1.10]}}"#));
        let inner = whole.member("a").unwrap().member("b").unwrap();
        assert_eq!(inner.get().as_ptr(), whole.get()[10..].as_ptr());
        drop(whole);
        assert_eq!(inner.get(), "[1.10]");
        assert!(inner.member("c").is_none());
    }
}
