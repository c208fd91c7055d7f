//! The one reader of SKILL.md, for local and remote skills alike.

use serde_json::{Map, Value};

use super::{MAIN_FILE, SkillError};

/// Far more than the format's own limits on its fields allow.
const FRONTMATTER_BYTES: usize = 64 << 10;
/// How far in a value may be nested and still be mended.
const MENDED_DEPTH: usize = 3;

/// A parsed SKILL.md.
///
/// ```
/// use pegboard_core::skills::SkillDocument;
///
/// let document = SkillDocument::parse(b"---\nname: pdf\n---\nFill in forms.")?;
/// assert_eq!(document.frontmatter["name"], "pdf");
/// assert_eq!(document.body, "Fill in forms.");
/// # Ok::<(), pegboard_core::skills::SkillError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SkillDocument {
    /// Its YAML, as JSON. `no` and `on` are strings.
    pub frontmatter: Map<String, Value>,
    /// All that follows the line that closes the frontmatter, unchanged.
    pub body: String,
    /// A mistake in it that was tolerated.
    pub warning: Option<&'static str>,
}

impl SkillDocument {
    /// Reads the file's bytes.
    ///
    /// # Errors
    /// If it is not text, or doesn't start with a YAML mapping of at most 64 KiB between two `---`
    /// lines.
    pub fn parse(bytes: &[u8]) -> Result<Self, SkillError> {
        let wrong = |reason: &str| SkillError::new(MAIN_FILE, reason);
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed {
            return Err(wrong("is not UTF-8 text. Save it as UTF-8"));
        }
        let (yaml, body) = split_frontmatter(&text)
            .ok_or_else(|| wrong("doesn't start with frontmatter between two `---` lines"))?;
        if yaml.len() > FRONTMATTER_BYTES {
            return Err(wrong(&format!(
                "has frontmatter over the limit of {FRONTMATTER_BYTES} bytes"
            )));
        }
        let mut warning = None;
        let frontmatter = match parse_yaml(yaml) {
            Ok(frontmatter) => frontmatter,
            // People often write `description: Use when: …` or `argument-hint: [a] [b]`, which YAML forbids.
            Err(error) => {
                let Ok(frontmatter) = parse_yaml(&quote_bad_values(yaml, 0)) else {
                    return Err(wrong(&format!(
                        "has frontmatter that is no YAML mapping: {error}"
                    )));
                };
                warning = Some(
                    "has an unquoted value that is not YAML, such as one with `: ` in it, which other programs may refuse",
                );
                frontmatter
            }
        };
        Ok(Self { frontmatter, body: body.to_owned(), warning })
    }

    /// The first field that is not as in `listed`.
    pub(super) fn field_unlike<'a>(&'a self, listed: &'a Map<String, Value>) -> Option<&'a String> {
        let is_same = |name: &str| match (self.frontmatter.get(name), listed.get(name)) {
            (Some(own), Some(theirs)) => same(own, theirs),
            _ => false,
        };
        self.frontmatter.keys().chain(listed.keys()).find(|name| !is_same(name))
    }
}

/// The YAML and the body. The YAML keeps its opening `---`, so that an error's line number is the
/// file's.
fn split_frontmatter(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let opening = lines.next()?;
    if !is_fence(opening) {
        return None;
    }
    let mut end = opening.len();
    for line in lines {
        if is_fence(line) {
            return Some((&text[..end], &text[end + line.len()..]));
        }
        end += line.len();
    }
    None
}

fn parse_yaml(yaml: &str) -> Result<Map<String, Value>, serde_saphyr::Error> {
    serde_saphyr::from_str_with_options(
        yaml,
        serde_saphyr::options! { strict_booleans: true, with_snippet: false },
    )
}

/// Puts quotes around each value that YAML can't read. `yaml` is a mapping with no indent.
fn quote_bad_values(yaml: &str, depth: usize) -> String {
    let lines: Vec<_> = yaml.lines().collect();
    let fields = lines.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t']));
    fields.map(|field| mended(field, depth).unwrap_or_else(|| field.join("\n")) + "\n").collect()
}

/// A field's lines with its value quoted, or those within it, if it needs that.
fn mended(lines: &[&str], depth: usize) -> Option<String> {
    let (first, rest) = lines.split_first()?;
    if first.starts_with([' ', '#', '-']) || parse_yaml(&lines.join("\n")).is_ok() {
        return None;
    }
    if !first.trim_end().ends_with(':') || first.trim_end().contains(": ") {
        return quoted(first, rest);
    }
    let inner = rest.iter().find(|line| !line.trim().is_empty())?;
    let indent = &inner[..inner.len() - inner.trim_start().len()];
    if depth == MENDED_DEPTH {
        return None;
    }
    let flush: Vec<_> = rest.iter().map(|line| line.strip_prefix(indent).unwrap_or(line)).collect();
    let inner = quote_bad_values(&flush.join("\n"), depth + 1);
    Some(format!("{first}\n  {}", inner.trim_end().replace('\n', "\n  ")))
}

/// A field's lines as one, with its value quoted.
fn quoted(first: &str, rest: &[&str]) -> Option<String> {
    let (key, value) = first.split_once(": ")?;
    let mut value = value.trim().to_owned();
    // YAML folds a line break to a space, and keeps those of empty lines.
    for line in rest.iter().map(|line| line.trim()).filter(|line| !line.starts_with('#')) {
        if line.is_empty() {
            value.push('\n');
        } else if !value.ends_with('\n') {
            value.push(' ');
        }
        value.push_str(line);
    }
    Some(format!("{key}: {}", Value::from(value.trim_end())))
}

/// Equality, except that `1.0` equals `1`, since JavaScript writes both as `1`.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .all(|(name, left)| right.get(name).is_some_and(|right| same(left, right)))
        }
        _ => left == right,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_file_as_people_write_it_reads_like_a_clean_one() {
        let clean = "---\nname: no\ndescription: 'Use when: on'\n---\nBody\n---\n";
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let written = [
            format!("\u{feff}{}", clean.replacen('\n', "\r\n", 4)),
            clean.replace("'Use when: on'", ">-\n  Use when:\n  on"),
            clean.replace("'Use when: on'", "|-\n  Use when: on"),
            clean.replace('\'', ""),
            format!("\n{}", clean.replacen("---", "--- ", 2)),
        ];
        for bytes in written.map(String::into_bytes).into_iter().chain([utf16]) {
            let read = SkillDocument::parse(&bytes).unwrap();
            assert_eq!(
                (json!(read.frontmatter), &*read.body),
                (json!({ "name": "no", "description": "Use when: on" }), "Body\n---\n")
            );
        }
        assert!(
            SkillDocument::parse(clean.replace('\'', "").as_bytes()).unwrap().warning.is_some()
        );
    }

    #[test]
    fn an_unquoted_colon_may_be_in_a_value_of_several_lines() {
        for (written, meant) in [
            ("Use when: deploying\n  or rolling back", "Use when: deploying or rolling back"),
            ("Deploys.\r\n  Use when: asked\r\n\r\n  to\r\n", "Deploys. Use when: asked\nto"),
        ] {
            let text = format!("---\ndescription: {written}\nmetadata: \n  by: me\n---\n");
            assert_eq!(
                json!(SkillDocument::parse(text.as_bytes()).unwrap().frontmatter),
                json!({ "description": meant, "metadata": { "by": "me" } })
            );
        }
    }

    #[test]
    fn any_value_that_is_not_yaml_is_its_text() {
        for value in ["[file] [format]", "{a} b", "\"a\" or \"b\"", "@me", "`ls` it", "*.pdf", "[a"]
        {
            let text =
                format!("---\nhint: {value}\ntags: [a]\nmetadata:\n  hint: {value}\n  n: 1\n---");
            let read = SkillDocument::parse(text.as_bytes()).unwrap();
            assert!(read.warning.is_some());
            assert_eq!(
                json!(read.frontmatter),
                json!({ "hint": value, "tags": ["a"], "metadata": { "hint": value, "n": 1 } })
            );
        }
    }

    #[test]
    fn a_broken_file_says_why() {
        for (bytes, reason) in [
            (&b"# Title"[..], "`---`"),
            (b"---\nname: a\n", "`---`"),
            (b"---\nname: a\nname: b\n---", "line 3"),
            (b"---\n- a\n---", "no YAML mapping"),
            (b"---\nname: caf\xe9\n---", "UTF-8"),
        ] {
            let error = SkillDocument::parse(bytes).unwrap_err();
            assert!(error.reason.contains(reason), "{error}");
        }
    }
}
