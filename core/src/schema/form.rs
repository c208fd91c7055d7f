//! The flat schemas with which servers ask a person for values.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::{Parameter, Schema, Verdict};
use crate::base::json::{Object, to_raw};

const RULES: [&str; 7] =
    ["format", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];

/// One value that a form asks for.
///
/// ```
/// # let question: pegboard_core::Question = serde_json::from_str(r#"{
/// #     "server": "shop", "kind": "form",
/// #     "params": {"requestedSchema": {"properties": {"age": {"type": "integer", "minimum": 18}}}}
/// # }"#).unwrap();
/// let age = &question.fields()[0];
/// assert_eq!(age.rules, ["minimum 18"]);
/// assert!(age.mistake(&["17".to_owned()]).is_some());
/// assert!(age.mistake(&["18".to_owned()]).is_none());
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FormField {
    /// Its name, type, description and default. For a list, `choices` are those of an item.
    pub parameter: Parameter,
    /// What to call it: its title, or else its name.
    pub title: String,
    /// What to call each of the choices.
    pub choice_titles: Vec<String>,
    /// Whether it takes a list.
    pub is_list: bool,
    /// Its bounds and format, such as `minimum 18`.
    pub rules: Vec<String>,
    schema: Value,
}

impl FormField {
    /// What is wrong with `texts` as this field's value, if anything. Only a list takes several.
    pub fn mistake(&self, texts: &[String]) -> Option<String> {
        let name = &self.parameter.name;
        let alone = Form::new(Some(&to_raw(&json!({ "properties": { name: self.schema } }))));
        let mut typed = Arguments::new();
        for text in texts {
            typed = typed.text(name, text);
        }
        let reasons = alone.fill(typed).err()?;
        Some(reasons.join("; "))
    }
}

/// One of the values that a field offers.
struct Choice {
    value: Value,
    title: String,
}

impl Choice {
    /// Without a `title`, the value itself is shown.
    fn new(value: &Value, title: &Value) -> Self {
        let title = match title.as_str().or(value.as_str()) {
            Some(title) => title.to_owned(),
            None => value.to_string(),
        };
        Self { value: value.clone(), title }
    }
}

/// The schema of a form.
pub(crate) struct Form {
    /// The schema as text, which still has the order of its fields.
    written: Box<RawValue>,
    schema: Schema,
}

impl Form {
    /// With no schema, it has no fields.
    pub(crate) fn new(schema: Option<&RawValue>) -> Self {
        let written = schema.map_or_else(|| to_raw(&Object::default()), ToOwned::to_owned);
        Self { schema: Schema { checks_formats: true, ..Schema::new(&written) }, written }
    }

    pub(crate) fn of_one_text(name: &str) -> Self {
        Self::new(Some(&to_raw(&json!({ "properties": { name: { "type": "string" } } }))))
    }

    pub(crate) fn fields(&self) -> Vec<FormField> {
        let required = self.schema.required();
        let mut fields = Vec::new();
        for mut parameter in self.schema.parameters(&self.written) {
            // A form's defaults are ours to fill in, so the server still needs each of these.
            parameter.required = required.contains(parameter.name.as_str());
            fields.push(self.field(parameter));
        }
        fields
    }

    fn field(&self, mut parameter: Parameter) -> FormField {
        let schema = &self.schema.root["properties"][&parameter.name];
        let is_list = schema["type"] == "array";
        let choices = self.choices(if is_list { &schema["items"] } else { schema });
        parameter.choices = choices.iter().map(|choice| choice.value.clone()).collect();
        FormField {
            title: schema["title"].as_str().unwrap_or(&parameter.name).to_owned(),
            choice_titles: choices.into_iter().map(|choice| choice.title).collect(),
            parameter,
            is_list,
            rules: RULES
                .iter()
                .filter_map(|rule| Some(format!("{rule} {}", schema.get(rule)?)))
                .collect(),
            schema: schema.clone(),
        }
    }

    fn choices(&self, schema: &Value) -> Vec<Choice> {
        let mut choices = Vec::new();
        for shape in self.schema.alternatives(&[schema]) {
            if let Some(values) = shape["enum"].as_array() {
                for (index, value) in values.iter().enumerate() {
                    choices.push(Choice::new(value, &shape["enumNames"][index]));
                }
            }
            if let Some(value) = shape.get("const") {
                choices.push(Choice::new(value, &shape["title"]));
            }
        }
        choices
    }

    /// A caller's `content` plus the defaults, if it fits. Members that aren't fields are dropped.
    pub(crate) fn known_values(&self, content: &Value) -> Option<Value> {
        let properties = self.schema.properties();
        let mut values = content.as_object().cloned().unwrap_or_default();
        values.retain(|name, _| properties.contains_key(name.as_str()));
        let filled = self.fill(Value::Object(values).into()).ok()?;
        serde_json::from_str(filled.get()).ok()
    }

    /// `values` with their types and the defaults, or what is wrong with them.
    pub(crate) fn fill(&self, values: Arguments) -> Result<Box<RawValue>, Vec<String>> {
        let given = values.build(&self.schema).map_err(|reason| vec![reason])?;
        let mut filled = Object::parse(&given).unwrap_or_default();
        let properties = self.schema.properties();
        if let Some((name, _)) = filled.members().find(|(name, _)| !properties.contains_key(name)) {
            let names: Vec<&str> = properties.into_keys().collect();
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(vec![format!("there is no field `{name}`. The fields are: {known}")]);
        }
        for (name, schemas) in properties {
            if filled.get(name).is_none() {
                let mut defaults = schemas.iter().filter_map(|schema| schema.get("default"));
                filled = filled.with_some(name, defaults.find(|value| !value.is_null()));
            }
        }
        let filled = to_raw(&filled);
        match self.schema.check_strictly(&filled) {
            Verdict::Refused(reasons) => Err(reasons),
            Verdict::Fits | Verdict::Unchecked(_) => Ok(filled),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form() -> Form {
        Form::new(Some(&to_raw(&json!({
            "type": "object",
            "properties": {
                "age": { "type": "integer", "minimum": 18, "default": 30 },
                "mail": { "type": "string", "format": "email", "title": "Address" },
                "size": { "type": "string", "oneOf": [{ "const": "s", "title": "Small" }] },
                "tags": { "type": "array", "items": { "type": "string", "enum": ["a", "b"] } },
                "tone": { "type": "string", "enum": ["r"], "enumNames": ["Red"] },
            },
            "required": ["mail"],
        }))))
    }

    #[test]
    fn text_takes_its_type_and_a_missing_field_its_default() {
        let filled =
            form().fill(Arguments::new().text("mail", "a@example.com").text("tags", "b")).unwrap();
        assert_eq!(filled.get(), r#"{"mail":"a@example.com","tags":["b"],"age":30}"#);
    }

    #[test]
    fn each_kind_of_mistake_names_its_field() {
        for (name, text) in [
            ("age", "17"),
            ("age", "old"),
            ("mail", "nope"),
            ("size", "Small"),
            ("tags", "c"),
            ("agee", "20"),
        ] {
            let others = Arguments::from(json!({ "mail": "a@example.com" }));
            let reasons = form().fill(others.text(name, text)).unwrap_err();
            assert!(reasons[0].contains(name), "{reasons:?}");
        }
        assert!(form().fill(Arguments::new()).unwrap_err()[0].contains("mail"));
    }

    #[test]
    fn every_way_to_list_choices_gives_their_titles() {
        let fields = form().fields();
        let titles: Vec<_> = fields.iter().map(|field| field.choice_titles.join(" ")).collect();
        assert_eq!(titles, ["", "", "Small", "a b", "Red"]);
        assert_eq!((&*fields[1].title, fields[3].is_list), ("Address", true));
        assert_eq!(
            [["17".to_owned()], ["18".to_owned()]].map(|typed| fields[0].mistake(&typed).is_some()),
            [true, false]
        );
    }
}
