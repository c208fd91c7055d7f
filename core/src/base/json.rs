//! Reading and editing JSON without decoding the parts that only pass through.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

/// The deepest nesting that Pegboard accepts.
pub(crate) const MAX_DEPTH: usize = 128;

/// An object's members in their written order, with the values left as text.
#[derive(Debug, Clone, Default)]
pub(crate) struct Object<'a>(Vec<(Cow<'a, str>, Cow<'a, RawValue>)>);

impl<'a> Object<'a> {
    pub(crate) fn parse(raw: &'a RawValue) -> Option<Self> {
        Self::parse_text(raw.get())
    }

    pub(crate) fn parse_text(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// The valid object that `text` starts with, and its length.
    pub(crate) fn parse_first(text: &'a str) -> Option<(Self, usize)> {
        let (object, length) = first::<Self>(text)?;
        // Names are read as bytes, which lets through a control character that isn't escaped.
        if object.members().any(|(name, _)| name.bytes().any(|byte| byte < b' ')) {
            first::<&RawValue>(text)?;
        }
        Some((object, length))
    }

    /// A member's value. Of duplicates the last counts, as in JavaScript and Python.
    pub(crate) fn get(&self, key: &str) -> Option<&RawValue> {
        self.0.iter().rev().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    /// Like [`Self::get`], but the value outlives this object. `None` if it has been changed.
    pub(crate) fn as_parsed(&self, key: &str) -> Option<&'a RawValue> {
        match self.0.iter().rev().find(|(name, _)| name == key)? {
            (_, Cow::Borrowed(value)) => Some(value),
            (_, Cow::Owned(_)) => None,
        }
    }

    /// A member's value, unless it is `null`.
    pub(crate) fn present(&self, key: &str) -> Option<&RawValue> {
        self.get(key).filter(|value| value.get() != "null")
    }

    /// A member's value, if it has the type `T`.
    pub(crate) fn read<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.get(key)?.get()).ok()
    }

    pub(crate) fn is_true(&self, key: &str) -> bool {
        self.read(key) == Some(true)
    }

    pub(crate) fn text(&self, key: &str) -> Option<String> {
        text(self.get(key)?)
    }

    pub(crate) fn object(&self, key: &str) -> Option<Object<'_>> {
        Object::parse(self.get(key)?)
    }

    pub(crate) fn array(&self, key: &str) -> Option<Vec<&RawValue>> {
        array(self.get(key)?)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Replaces a member's value and keeps its position, if it is there and `change` gives a value.
    #[must_use]
    pub(crate) fn changing(
        mut self,
        key: &str,
        change: impl Fn(&RawValue) -> Option<Box<RawValue>>,
    ) -> Self {
        for (_, value) in self.0.iter_mut().filter(|(name, _)| name == key) {
            if let Some(changed) = change(value) {
                *value = Cow::Owned(changed);
            }
        }
        self
    }

    /// Like [`Self::changing`], for every member.
    #[cfg(feature = "gateway")]
    #[must_use]
    pub(crate) fn changing_each(
        mut self,
        change: impl Fn(&RawValue) -> Option<Box<RawValue>>,
    ) -> Self {
        for (_, value) in &mut self.0 {
            if let Some(changed) = change(value) {
                *value = Cow::Owned(changed);
            }
        }
        self
    }

    /// Sets a member, which goes last.
    #[must_use]
    pub(crate) fn with(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        let mut object = self.without(key);
        object.0.push((Cow::Owned(key.to_owned()), Cow::Owned(to_raw(value))));
        object
    }

    /// Like [`Self::with`], without copying a large value.
    #[must_use]
    pub(crate) fn with_raw(self, key: &'a str, value: &'a RawValue) -> Self {
        let mut object = self.without(key);
        object.0.push((Cow::Borrowed(key), Cow::Borrowed(value)));
        object
    }

    /// Like [`Self::with`], but does nothing if there is no value.
    #[must_use]
    pub(crate) fn with_some(self, key: &str, value: Option<impl Serialize>) -> Self {
        match value {
            Some(value) => self.with(key, &value),
            None => self,
        }
    }

    #[must_use]
    pub(crate) fn without(self, key: &str) -> Self {
        self.retaining(|name| name != key)
    }

    #[must_use]
    pub(crate) fn retaining(mut self, is_kept: impl Fn(&str) -> bool) -> Self {
        self.0.retain(|(name, _)| is_kept(name));
        self
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.members())
    }
}

impl<'de> de::Deserialize<'de> for Object<'de> {
    fn deserialize<D: de::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some((name, value)) = map.next_entry::<Text<'de>, &RawValue>()? {
            members.push((name.0, Cow::Borrowed(value)));
        }
        Ok(Object(members))
    }
}

/// A string that may hold half a surrogate pair, as JavaScript leaves when it cuts an emoji.
/// serde_json refuses those as strings but not as bytes.
struct Text<'a>(Cow<'a, str>);

impl<'de> de::Deserialize<'de> for Text<'de> {
    fn deserialize<D: de::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_bytes(Text(Cow::Borrowed("")))
    }
}

impl<'de> Visitor<'de> for Text<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self, E> {
        Ok(Self(lossy(bytes)))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(Cow::Owned(lossy(bytes).into_owned())))
    }
}

fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    // The lossy conversion is several times slower, even on valid text.
    match str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}

/// The value that `text` starts with, and its length.
pub(crate) fn first<'a, T: de::Deserialize<'a>>(text: &'a str) -> Option<(T, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, values.byte_offset()))
}

pub(crate) fn text(raw: &RawValue) -> Option<String> {
    text_in(raw.get()).map(Cow::into_owned)
}

/// Like [`text`], without a copy unless the string has escapes.
pub(crate) fn text_in(json: &str) -> Option<Cow<'_, str>> {
    if let Some(inside) = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'))
        && memchr::memchr2(b'"', b'\\', inside.as_bytes()).is_none()
    {
        return Some(Cow::Borrowed(inside));
    }
    serde_json::from_str::<Text<'_>>(json).ok().map(|text| text.0)
}

pub(crate) fn array(raw: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(raw.get()).ok()
}

#[expect(
    clippy::expect_used,
    reason = "only maps with keys that aren't strings fail, and we have none"
)]
pub(crate) fn to_raw(value: &(impl Serialize + ?Sized)) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("the value is JSON")
}

/// An object of exactly these members, in this order.
pub(crate) fn object_of(members: &[(&str, impl std::borrow::Borrow<RawValue>)]) -> Box<RawValue> {
    let borrowed =
        members.iter().map(|(name, value)| (Cow::Borrowed(*name), Cow::Borrowed(value.borrow())));
    to_raw(&Object(borrowed.collect()))
}

/// Whether valid JSON nests deeper than [`MAX_DEPTH`]. Check this before recursing into it.
pub(crate) fn is_too_deep(raw: &RawValue) -> bool {
    is_text_too_deep(raw.get())
}

pub(crate) fn is_text_too_deep(json: &str) -> bool {
    // Counting brackets is many times quicker than skipping strings, and nearly always enough.
    let count = |opener| memchr::memchr_iter(opener, json.as_bytes()).count();
    if count(b'[') + count(b'{') <= MAX_DEPTH {
        return false;
    }
    let mut depth = 0_usize;
    for (_, byte) in outside_strings(json) {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return true;
        }
    }
    false
}

/// A name that some object in valid JSON has twice. Parsers differ on which of the two counts, so
/// what we checked might not be what a server reads.
pub(crate) fn repeated_name(raw: &RawValue) -> Option<String> {
    let json = raw.get();
    // The names of all the objects that are still open, and where each object's begin.
    let mut names: Vec<Cow<'_, str>> = Vec::with_capacity(16);
    let mut starts = Vec::new();
    let mut previous = 0;
    for (at, byte) in outside_strings(json) {
        match byte {
            b'{' => starts.push(names.len()),
            b'}' => {
                let start = starts.pop()?;
                let own = &mut names[start..];
                own.sort_unstable();
                if let Some(pair) = own.windows(2).find(|pair| pair[0] == pair[1]) {
                    return Some(pair[0].to_string());
                }
                names.truncate(start);
            }
            // A name is all that lies between a colon and the punctuation before it.
            b':' => names.extend(text_in(&json[previous + 1..at])),
            b',' => {}
            _ => continue,
        }
        previous = at;
    }
    None
}

/// The same JSON with no white space between its tokens.
pub(crate) fn compact(raw: &RawValue) -> String {
    let text = raw.get();
    let mut compact = String::with_capacity(text.len());
    let mut copied = 0;
    for (at, _) in outside_strings(text).filter(|(_, byte)| byte.is_ascii_whitespace()) {
        compact.push_str(&text[copied..at]);
        copied = at + 1;
    }
    compact + &text[copied..]
}

/// The offset and value of each byte that is not inside a string. Closing quotes are included.
fn outside_strings(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = json.as_bytes();
    let mut next = 0;
    std::iter::from_fn(move || {
        let byte = *bytes.get(next)?;
        let at = if byte == b'"' { closing_quote(bytes, next)? } else { next };
        next = at + 1;
        Some((at, byte))
    })
}

fn closing_quote(json: &[u8], opening_quote: usize) -> Option<usize> {
    let mut at = opening_quote + 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

/// Serializes JSON with the keys of every object sorted, and every other token as written.
pub(crate) struct SortedKeys<'a>(pub(crate) &'a RawValue);

impl Serialize for SortedKeys<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if let Some(object) = Object::parse(self.0) {
            let sorted: BTreeMap<_, _> = object.members().collect();
            to.collect_map(sorted.into_iter().map(|(key, value)| (key, SortedKeys(value))))
        } else if let Some(items) = array(self.0) {
            to.collect_seq(items.into_iter().map(SortedKeys))
        } else {
            self.0.serialize(to)
        }
    }
}

#[cfg(test)]
pub(crate) fn raw(text: &str) -> Box<RawValue> {
    serde_json::from_str(text).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editing_leaves_the_other_members_as_written() {
        let original = raw(r#"{"z":123456789012345678901234567890,"a":1.10,"k":0}"#);
        let edited = Object::parse(&original).unwrap().with("k", "new");
        assert_eq!(
            to_raw(&edited).get(),
            r#"{"z":123456789012345678901234567890,"a":1.10,"k":"new"}"#
        );
    }

    #[test]
    fn half_an_emoji_costs_only_itself() {
        let text = text(&raw(r#""cut \ud83d""#)).unwrap();
        assert!(text.starts_with("cut \u{fffd}"), "{text}");
    }

    #[test]
    fn strings_hide_their_brackets_and_spaces() {
        assert_eq!(compact(&raw("{ \"a b\\\\\" :\n [ \"\\\" [\" ] }")), r#"{"a b\\":["\" ["]}"#);
        assert!(!is_too_deep(&raw(&format!("\"{}\"", "[".repeat(200)))));
    }

    #[test]
    fn the_depth_limit_is_exact() {
        let nested = |depth| raw(&("[".repeat(depth) + &"]".repeat(depth)));
        assert!(!is_too_deep(&nested(128)));
        assert!(is_too_deep(&nested(129)));
        assert!(is_too_deep(&nested(1_000_000)));
    }
}
