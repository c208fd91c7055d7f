//! `${VAR}` and `${VAR:-default}`.

/// Gives the value of an environment variable.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What to do with a `${…}` that is not one of our two forms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Foreign {
    /// A command's text may be meant for a shell.
    Keep,
    /// Nothing at the other end of a URL or a header will fill it in.
    Refuse,
}

/// Fills in one entry's variables, and remembers their values, which may be secret.
pub(crate) struct Expander<'a> {
    lookup: Lookup<'a>,
    pub(crate) used: Vec<(String, String)>,
}

impl<'a> Expander<'a> {
    pub(crate) fn new(lookup: Lookup<'a>) -> Self {
        Self { lookup, used: Vec::new() }
    }

    /// Variables that `is_left_to_the_child` accepts stay as written. A bare `$VAR` always does,
    /// since passwords contain `$`.
    pub(crate) fn expand(
        &mut self,
        text: &str,
        foreign: Foreign,
        is_left_to_the_child: impl Fn(&str) -> bool,
    ) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, (inside, after))) =
            rest.split_once("${").and_then(|(before, open)| Some((before, open.split_once('}')?)))
        {
            expanded.push_str(before);
            rest = after;
            let (name, default) = inside
                .split_once(":-")
                .map_or((inside, None), |(name, default)| (name, Some(default)));
            let is_ours = is_name(name) && !inside.contains("${");
            if !is_ours && foreign == Foreign::Refuse {
                return Err("only `${VAR}` and `${VAR:-default}` can be filled in, and it has another `${…}`".to_owned());
            } else if !is_ours || is_left_to_the_child(name) {
                expanded.extend(["${", inside, "}"]);
                continue;
            }
            match (
                (self.lookup)(name).filter(|value| default.is_none() || !value.is_empty()),
                default,
            ) {
                (Some(value), _) if value.is_empty() && foreign == Foreign::Refuse => {
                    return Err(format!(
                        "the variable {name} is empty. Set it, or write `${{{name}:-}}`"
                    ));
                }
                (Some(value), _) => {
                    expanded.push_str(&value);
                    self.used.push((name.to_owned(), value));
                }
                (None, Some(default)) => expanded.push_str(default),
                (None, None) => {
                    return Err(format!(
                        "the variable {name} is not set. Set it, or write `${{{name}:-default}}`"
                    ));
                }
            }
        }
        Ok(expanded + rest)
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str, foreign: Foreign) -> Result<String, String> {
        let lookup = |name: &str| match name {
            "SET" => Some("${OTHER}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        Expander::new(&lookup).expand(text, foreign, |name| name == "OWN")
    }

    #[test]
    fn only_our_two_forms_are_filled_in_and_only_once() {
        for (text, expected) in [
            ("a${SET}b${EMPTY}", "a${OTHER}b"),
            ("${UNSET:-x} ${EMPTY:-y} ${UNSET:-}", "x y "),
            (
                "pa$$word $SET ${1} ${f%.txt} ${OWN} ${open",
                "pa$$word $SET ${1} ${f%.txt} ${OWN} ${open",
            ),
        ] {
            assert_eq!(expand(text, Foreign::Keep).unwrap(), expected);
        }
    }

    #[test]
    fn no_placeholder_is_passed_on_to_a_server() {
        assert!(
            expand("Bearer ${UNSET}", Foreign::Refuse).unwrap_err().contains("UNSET is not set")
        );
        assert!(expand("Bearer ${EMPTY}", Foreign::Refuse).unwrap_err().contains("EMPTY is empty"));
        assert!(expand("Bearer ${env:SET}", Foreign::Refuse).is_err());
        assert!(expand("Bearer ${UNSET:-${SET}}", Foreign::Refuse).is_err());
    }
}
