//! A way to describe what hosts expect of some JSON, and making JSON fit that.

use serde_json::value::RawValue;

use crate::base::json::{self, Object, to_raw};

pub(super) enum Shape {
    /// Any value that passes this test. Nothing can be made of one that doesn't.
    Passing(fn(&RawValue) -> bool),
    OneOf(&'static [&'static str]),
    /// An object. Members that aren't described pass as they are.
    Record(&'static [Member]),
    /// An array. Items that can't be mended are left out, and a bare item becomes a list of one.
    List(&'static Shape),
    MendedBy(fn(&RawValue) -> Mended),
}

pub(super) struct Member {
    name: &'static str,
    shape: Shape,
    need: Presence,
}

/// Makes a member's value from the rest of its object.
type StandIn = fn(&Object<'_>) -> Option<Box<RawValue>>;

/// What happens when a member is absent, or can't be mended.
enum Presence {
    Optional,
    /// Its object can't be mended either, unless there is a stand-in.
    Required(StandIn),
}

pub(super) enum Mended {
    Sound,
    Changed(Box<RawValue>),
    Unusable,
}

pub(super) const fn optional(name: &'static str, shape: Shape) -> Member {
    Member { name, shape, need: Presence::Optional }
}

pub(super) const fn required(name: &'static str, shape: Shape) -> Member {
    required_or(name, shape, |_| None)
}

pub(super) const fn required_or(name: &'static str, shape: Shape, stand_in: StandIn) -> Member {
    Member { name, shape, need: Presence::Required(stand_in) }
}

impl Shape {
    /// Nothing is copied if `value` is sound.
    pub(super) fn mend(&self, value: &RawValue) -> Mended {
        match self {
            Self::Passing(test) if test(value) => Mended::Sound,
            Self::OneOf(words) if json::text(value).is_some_and(|word| words.contains(&&*word)) => {
                Mended::Sound
            }
            Self::Passing(_) | Self::OneOf(_) => Mended::Unusable,
            Self::Record(members) => match Object::parse(value) {
                Some(object) => mend_record(members, object),
                None => Mended::Unusable,
            },
            Self::List(shape) => mend_list(shape, value),
            Self::MendedBy(mend) => mend(value),
        }
    }
}

impl Mended {
    /// The value to use in place of `original`, if there is one.
    pub(super) fn or_original(self, original: &RawValue) -> Option<Box<RawValue>> {
        match self {
            Self::Sound => Some(original.to_owned()),
            Self::Changed(mended) => Some(mended),
            Self::Unusable => None,
        }
    }
}

pub(super) fn mend_record(members: &[Member], mut object: Object<'_>) -> Mended {
    match mend_members(members, &mut object) {
        Some(true) => Mended::Changed(to_raw(&object)),
        Some(false) => Mended::Sound,
        None => Mended::Unusable,
    }
}

/// Whether anything was changed. `None` if a required member can't be had.
pub(super) fn mend_members(members: &[Member], object: &mut Object<'_>) -> Option<bool> {
    let mut is_changed = false;
    for Member { name, shape, need } in members {
        let outcome = object.get(name).map(|value| shape.mend(value));
        let value = match (outcome, need) {
            (Some(Mended::Sound), _) | (None, Presence::Optional) => continue,
            (Some(Mended::Changed(value)), _) => Some(value),
            (Some(Mended::Unusable), Presence::Optional) => None,
            (Some(Mended::Unusable) | None, Presence::Required(stand_in)) => {
                Some(stand_in(object)?)
            }
        };
        *object = std::mem::take(object).without(name).with_some(name, value);
        is_changed = true;
    }
    Some(is_changed)
}

fn mend_list(shape: &Shape, value: &RawValue) -> Mended {
    let listed = json::array(value);
    let is_list = listed.is_some();
    let items = listed.unwrap_or_else(|| vec![value]);
    let outcomes: Vec<Mended> = items.iter().map(|item| shape.mend(item)).collect();
    if is_list && outcomes.iter().all(|outcome| matches!(outcome, Mended::Sound)) {
        return Mended::Sound;
    }
    let mut kept = Vec::new();
    for (item, outcome) in items.into_iter().zip(outcomes) {
        kept.extend(outcome.or_original(item));
    }
    // An empty list would say something that the server didn't, such as "for no audience".
    if kept.is_empty() { Mended::Unusable } else { Mended::Changed(to_raw(&kept)) }
}
