//! Schemas, and the arguments that are checked against them.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{decoded, raw};
use crate::base::json::{self, Object, to_raw};
use crate::functions::{Aliases, Declaration, Provider};
use crate::model::{Arguments, function_arguments};
use crate::schema::{Form, Parameter, Schema, Verdict, for_strict_hosts, without_unused_defs};

/// A repaired schema is one that providers and hosts take, and it keeps every parameter.
pub fn repair(text: &str) {
    let Some(sent) = raw(text).filter(|sent| Object::parse(sent).is_some()) else { return };
    if let Some(mended) = for_strict_hosts(sent) {
        assert!(for_strict_hosts(&mended).is_none(), "{mended} needs mending again");
    }
    if decoded(sent).is_none() {
        return;
    }
    let schema = Schema::new(sent);
    let repaired = decoded(&schema.with_plain_root(sent)).unwrap();
    assert!(jsonschema::draft202012::meta::is_valid(&repaired), "{repaired} is not valid");
    assert_eq!(repaired["type"], "object");
    let parameters = schema.parameters(sent);
    for parameter in &parameters {
        assert!(repaired["properties"][&parameter.name].is_object());
    }
    assert!(levels(&parameters) <= 5);
}

fn levels(parameters: &[Parameter]) -> usize {
    parameters.iter().map(|parameter| 1 + levels(&parameter.members)).max().unwrap_or(0)
}

/// Of `{schema, arguments}`: leaving out unused definitions changes no verdict, and what a provider
/// is shown takes all that the schema does.
pub fn check(text: &str) {
    let input = Object::parse_text(text).unwrap_or_default();
    let (Some(sent), Some(arguments)) = (input.get("schema"), input.get("arguments")) else {
        return;
    };
    let verdict = Schema::new(sent).check(arguments);
    let pruned = without_unused_defs(sent);
    assert!(pruned.get().len() <= sent.get().len());
    assert_eq!(without_unused_defs(&pruned).get(), pruned.get());
    if verdict == Verdict::Fits {
        assert_eq!(Schema::new(&pruned).check(arguments), Verdict::Fits);
    }
    // A pattern that is left out behind one of these can still narrow what a provider is shown.
    let is_indirect =
        ["$ref", "oneOf", "maxContains", "unevaluated"].iter().any(|key| text.contains(key));
    if verdict == Verdict::Fits && !is_indirect {
        let declared = Declaration::new(Provider::OpenAi, "tool", "", sent);
        let verdict = Schema::new(declared.parameters()).check(arguments);
        assert!(!matches!(verdict, Verdict::Refused(_)), "{}", declared.parameters());
    }
}

/// Anthropic takes each name that it is shown, and each leads back to the server's own.
pub fn aliases(text: &str) {
    let Some(sent) = raw(text) else { return };
    let names = |object: &RawValue| -> Vec<String> {
        let object = Object::parse(object).unwrap_or_default();
        object.members().map(|(name, _)| name.to_owned()).collect()
    };
    let root = Object::parse(sent).unwrap_or_default();
    let Some(own) = root.get("properties") else { return };
    let declared = Declaration::new(Provider::Anthropic, "tool", "", sent);
    let shown = Object::parse(declared.parameters()).unwrap();
    let shown = shown.get("properties").unwrap();
    for name in names(shown) {
        assert!((1..=64).contains(&name.len()));
        assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)));
    }
    assert_eq!(names(&Aliases::of(sent).undo(shown.to_owned())), names(own));
}

/// Text that is typed for a parameter keeps its meaning, whatever type it is given.
pub fn typed(text: &str) {
    for kind in ["string", "integer", "number", "boolean", "object", "array"] {
        let schema = Schema::new(&to_raw(&json!({ "properties": { "a": { "type": kind } } })));
        let Ok(built) = Arguments::new().text("a", text).build(&schema) else { continue };
        assert_eq!(json::repeated_name(&built), None);
        let Some(built) = decoded(&built) else { continue };
        match &built["a"] {
            Value::String(kept) => assert_eq!(kept, text),
            _ if kind == "string" => panic!("a string became {built}"),
            Value::Bool(flag) => assert_eq!(flag.to_string(), text.trim().to_lowercase()),
            Value::Number(_) => {
                let sent = schema.value_from_text("a", &[text]).unwrap();
                assert_eq!(sent.get().parse::<f64>(), text.trim().parse::<f64>());
            }
            _ => {}
        }
    }
    if let Ok(given) = function_arguments::parse("tool", text)
        && let Ok(given) = function_arguments::without_nulls("tool", &given)
    {
        assert!(given.members().all(|(_, value)| value.get() != "null"));
    }
}

/// Of `{schema, answer}`: a form keeps only its own fields, and takes what it has filled in.
pub fn form(text: &str) {
    let input = Object::parse_text(text).unwrap_or_default();
    let form = Form::new(input.get("schema"));
    let fields = form.fields();
    for field in &fields {
        assert_eq!(field.choice_titles.len(), field.parameter.choices.len());
    }
    let Some(values) = form.known_values(&input.read("answer").unwrap_or_default()) else { return };
    for name in values.as_object().unwrap().keys() {
        assert!(fields.iter().any(|field| field.parameter.name == *name));
    }
    assert!(form.known_values(&values).is_some());
}
