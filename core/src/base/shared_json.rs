//! JSON that several owners hold without a copy, since a call's arguments may be tens of megabytes.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use yoke::Yoke;

use super::text::range_in;

/// A JSON text, or one value inside it. A part keeps the whole text in memory.
#[derive(Debug, Clone)]
pub(crate) struct SharedJson(Yoke<&'static RawValue, Arc<Box<RawValue>>>);

impl SharedJson {
    /// Shares `part`. `None` unless it was borrowed from this text.
    pub(crate) fn part(&self, part: &RawValue) -> Option<Self> {
        let range = range_in(self.get(), part.get())?;
        let shared =
            self.0.try_map_project_cloned(|json, _| serde_json::from_str(&json.get()[range]));
        shared.ok().map(Self)
    }
}

impl From<Box<RawValue>> for SharedJson {
    fn from(json: Box<RawValue>) -> Self {
        Self(Yoke::attach_to_cart(Arc::new(json), |json| &**json))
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
    use crate::base::json::{Object, raw};

    #[test]
    fn a_member_is_no_copy_and_outlives_its_object() {
        let whole = SharedJson::from(raw(r#"{"a":{"b":[1.10]}}"#));
        let member = |json: &SharedJson, key| json.part(Object::parse(json)?.get(key)?);
        let inner = member(&member(&whole, "a").unwrap(), "b").unwrap();
        assert_eq!(inner.get().as_ptr(), whole.get()[10..].as_ptr());
        drop(whole);
        assert_eq!(inner.get(), "[1.10]");
        assert!(inner.part(&raw("[1.10]")).is_none());
    }
}
