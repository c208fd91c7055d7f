//! The parts of a tool's text, and how much each counts.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::ports::Document;

/// A part of a tool's text.
///
/// ```
/// use pegboard_core::ports::Document;
/// use pegboard_core::search::Field;
///
/// let mut score = 0.0;
/// Document::new("files", "read", "Gives a file's text").fields(|field, text| {
///     if text == "read" {
///         score += field.weight();
///     }
/// });
/// assert_eq!(score, Field::Name.weight());
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Field {
    /// The tool's name.
    Name,
    /// Its server's label, and what the config says the server is about.
    Server,
    /// The tool's description.
    Description,
    /// The names of its parameters, nested ones too.
    ParameterName,
    /// Their descriptions.
    ParameterDescription,
    /// The values that they list.
    Choice,
    /// The user's own words for the tool, or for its server.
    Keywords,
}

impl Field {
    /// Every field. A field's place here is `field as usize`.
    pub const ALL: &[Self] = &[
        Self::Name,
        Self::Server,
        Self::Description,
        Self::ParameterName,
        Self::ParameterDescription,
        Self::Choice,
        Self::Keywords,
    ];

    /// How much a word counts here, relative to one in the description.
    pub fn weight(self) -> f32 {
        match self {
            Self::Name | Self::Keywords => 3.0,
            Self::Server => 1.5,
            Self::Description => 1.0,
            Self::ParameterName => 0.7,
            Self::ParameterDescription | Self::Choice => 0.5,
        }
    }
}

impl Document<'_> {
    /// Calls `each` with every piece of the document's text. A field may have many, or none.
    pub fn fields(&self, mut each: impl FnMut(Field, &str)) {
        each(Field::Name, self.name);
        each(Field::Server, self.server);
        each(Field::Server, self.server_description);
        each(Field::Description, self.description);
        if !self.keywords.is_empty() {
            each(Field::Keywords, self.keywords);
        }
        if let Some(schema) = self.input_schema {
            // If the schema can't be read to its end, what was read so far still counts.
            Walk { place: Place::Schema, each: &mut each }
                .deserialize(&mut serde_json::Deserializer::from_str(schema.get()))
                .ok();
        }
    }
}

/// What a value in a schema is.
#[derive(Clone, Copy)]
enum Place {
    Schema,
    /// `properties`: schemas by the names of parameters.
    Properties,
    /// `$defs`: schemas by names that mean nothing to a search.
    Definitions,
    Text(Field),
}

/// Reads a schema in one pass and builds nothing, since this runs over every tool on every start.
struct Walk<'a> {
    place: Place,
    each: &'a mut dyn FnMut(Field, &str),
}

/// Reads a key, and gives the place of its value unless that is to be skipped.
struct Key<'a> {
    place: Place,
    each: &'a mut dyn FnMut(Field, &str),
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(place) = map.next_key_seed(Key { place: self.place, each: self.each })? {
            match place {
                Some(place) => map.next_value_seed(Walk { place, each: self.each })?,
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Walk { place: self.place, each: self.each })?.is_some() {}
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        if let Place::Text(field) = self.place {
            (self.each)(field, text);
        }
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Option<Place>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Option<Place>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<Self::Value, E> {
        Ok(match (self.place, key) {
            (Place::Properties, _) => {
                (self.each)(Field::ParameterName, key);
                Some(Place::Schema)
            }
            (Place::Definitions, _) => Some(Place::Schema),
            (Place::Schema, "properties") => Some(Place::Properties),
            (Place::Schema, "$defs" | "definitions") => Some(Place::Definitions),
            (Place::Schema, "items" | "allOf" | "anyOf" | "oneOf") => Some(Place::Schema),
            (Place::Schema, "description") => Some(Place::Text(Field::ParameterDescription)),
            (Place::Schema, "enum" | "const") => Some(Place::Text(Field::Choice)),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn a_schema_gives_its_names_descriptions_and_choices_and_not_its_data() {
        let schema = raw(
            r#"{"properties": {"description": {"description": "About", "default": {"description": "data"}}, "free": true,
                "rows": {"items": {"anyOf": [{"properties": {"kind": {"enum": [1, -1, 0.5, null, "big"]}}}]}}},
                "$defs": {"Row": {"const": "one"}}}"#,
        );
        let mut found = Vec::new();
        let document = Document { input_schema: Some(&schema), ..Document::new("s", "n", "d") };
        document.fields(|field, text| found.push(format!("{}{text}", field as usize)));
        assert_eq!(found.join(" "), "0n 1s 1 2d 3description 4About 3free 3rows 3kind 5big 5one");
        assert!(Field::ALL.iter().enumerate().all(|(place, field)| *field as usize == place));
    }
}
