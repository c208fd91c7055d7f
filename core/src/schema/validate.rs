//! Checking arguments against a schema.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ReferencingError, ValidationError, Validator};
use serde_json::value::RawValue;

use super::Schema;

const MAX_REASONS: usize = 8;
/// How far a `pattern` may backtrack on one string. Past that, it is left for the server to check.
const MAX_BACKTRACKS: usize = 5000;
const TOO_COMPLEX: &str = "its schema is too complex to check";

/// What a schema says of some arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fits,
    /// They must not be used, for these reasons.
    Refused(Vec<String>),
    /// The schema is broken, so nothing is known about them.
    Unchecked(String),
}

impl Schema {
    /// Checks a tool's arguments. What servers take in spite of their schemas is let through.
    pub(crate) fn check(&self, arguments: &RawValue) -> Verdict {
        self.check_except(arguments, |error| self.tolerates(error))
    }

    /// Checks by JSON Schema's rules alone.
    pub(super) fn check_strictly(&self, values: &RawValue) -> Verdict {
        self.check_except(values, |_| false)
    }

    fn check_except(
        &self,
        arguments: &RawValue,
        is_tolerated: impl Fn(&ValidationError<'_>) -> bool,
    ) -> Verdict {
        let validator = match self.validator.get_or_init(|| self.compile()) {
            Ok(validator) => validator,
            Err(verdict) => return verdict.clone(),
        };
        let instance = match super::instance::decode(arguments) {
            Ok(instance) => instance,
            Err(error) => return Verdict::Refused(vec![error.to_string()]),
        };
        if !self.is_cheap_to_apply(&instance, arguments.get().len()) {
            return Verdict::Unchecked(TOO_COMPLEX.to_owned());
        }
        let is_decided = |error: &ValidationError<'_>| {
            !matches!(error.kind(), ValidationErrorKind::BacktrackLimitExceeded { .. })
        };
        let reasons: Vec<_> = validator
            .iter_errors(&instance)
            .filter(|error| is_decided(error) && !is_tolerated(error))
            .take(MAX_REASONS)
            .map(reason)
            .collect();
        if reasons.is_empty() { Verdict::Fits } else { Verdict::Refused(reasons) }
    }

    fn compile(&self) -> Result<Validator, Verdict> {
        if !self.is_cheap_to_compile() {
            return Err(Verdict::Unchecked(TOO_COMPLEX.to_owned()));
        }
        let options = jsonschema::options()
            .offline()
            .should_validate_formats(self.checks_formats)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS));
        options.build(&self.root).map_err(|error| match error.kind() {
            // The specification forbids treating these two as "anything goes".
            ValidationErrorKind::Referencing(ReferencingError::Unretrievable { uri, .. }) => {
                Verdict::Refused(vec![format!(
                    "its schema refers to {uri}, which Pegboard won't fetch"
                )])
            }
            ValidationErrorKind::Referencing(ReferencingError::UnknownSpecification {
                specification,
            }) => Verdict::Refused(vec![format!(
                "its schema's dialect, {specification}, is not supported"
            )]),
            _ => Verdict::Unchecked(format!("its schema is not valid ({})", reason(error))),
        })
    }
}

/// Words an error by where it is. The value is left out, since it may be huge or secret.
fn reason(error: ValidationError<'_>) -> String {
    let path = error.instance_path().as_str().trim_start_matches('/');
    let place =
        if path.is_empty() { "the arguments object".to_owned() } else { format!("`{path}`") };
    let reason = error.masked_with(place.as_str()).to_string();
    if path.is_empty() || reason.contains(&place) {
        reason
    } else {
        format!("in {place}, {reason}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::super::schema;
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn reasons_name_the_place_and_not_the_value() {
        let schema =
            schema(&json!({ "required": ["path"], "properties": { "n": { "type": "integer" } } }));
        assert_eq!(
            schema.check(&raw(r#"{"path":1,"n":123456789012345678901234567890}"#)),
            Verdict::Fits
        );
        let Verdict::Refused(mut reasons) = schema.check(&raw(r#"{"n":"hunter2"}"#)) else {
            panic!()
        };
        reasons.sort();
        assert_eq!(
            reasons,
            [r#""path" is a required property"#, r#"`n` is not of type "integer""#]
        );
    }

    #[test]
    fn a_broken_schema_checks_nothing_and_a_foreign_one_is_refused() {
        let verdict = |value| schema(&value).check(&raw("{}"));
        assert!(matches!(verdict(json!({ "required": true })), Verdict::Unchecked(_)));
        assert!(matches!(verdict(json!({ "$ref": "#/missing" })), Verdict::Unchecked(_)));
        assert!(matches!(verdict(json!({ "$ref": "https://example.com/s" })), Verdict::Refused(_)));
        assert!(matches!(
            verdict(json!({ "$schema": "https://example.com/d" })),
            Verdict::Refused(_)
        ));
    }

    #[test]
    fn a_schema_that_would_never_finish_is_not_run() {
        let chain = |length: usize, link: &dyn Fn(Value) -> Value| {
            let to = |n| json!({ "$ref": format!("#/$defs/d{n}") });
            let mut definitions: Map<_, _> =
                (0..length).map(|n| (format!("d{n}"), link(to(n + 1)))).collect();
            definitions.insert(format!("d{length}"), json!({ "required": ["a"] }));
            schema(&json!({ "$ref": "#/$defs/d0", "$defs": definitions })).check(&raw("{}"))
        };
        let unchecked = Verdict::Unchecked(TOO_COMPLEX.to_owned());
        let backtracking =
            schema(&json!({ "additionalProperties": { "pattern": r"^(a|a?)+(?=b)\1$" } }));
        assert_eq!(
            backtracking.check(&raw(&format!(r#"{{"p":"{}"}}"#, "a".repeat(60)))),
            Verdict::Fits
        );
        assert_eq!(schema(&json!({ "enum": vec![0; 1 << 19] })).check(&raw("{}")), unchecked);
        let nest = |next| (0..30).fold(next, |inner, _| json!({ "allOf": [inner] }));
        assert!(matches!(chain(3, &|next| json!({ "anyOf": [next, next] })), Verdict::Refused(_)));
        assert_eq!(chain(60, &|next| json!({ "anyOf": [next, next] })), unchecked);
        assert_eq!(chain(20_000, &|next| next), unchecked);
        assert_eq!(chain(490, &nest), unchecked);
    }
}
