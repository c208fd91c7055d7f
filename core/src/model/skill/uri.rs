//! From a URI to a path that stays inside its skill's folder, on any platform.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;

use super::{MAIN_FILE, SkillError};
use crate::base::text::is_unprintable;

const SEGMENT_BYTES: usize = 255;
const PATH_BYTES: usize = 1024;
const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

/// A file's place in a skill, with `/` between its parts. It is safe to join to a folder.
///
/// ```
/// use pegboard_core::skills::SkillPath;
///
/// assert!(SkillPath::new("forms/tax.md").is_ok());
/// assert!(SkillPath::new("../secret").is_err());
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(transparent)]
pub struct SkillPath(String);

impl SkillPath {
    /// Checks a path that is not percent-encoded.
    ///
    /// # Errors
    /// If it could leave the folder on some platform, has a `.git` part, or is too long.
    pub fn new(path: &str) -> Result<Self, SkillError> {
        if let Some(reason) = path.split('/').find_map(segment_fault) {
            return Err(SkillError::new(path, reason));
        }
        if path.len() > PATH_BYTES {
            return Err(SkillError::new(path, "is too long"));
        }
        Ok(Self(path.to_owned()))
    }

    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn main() -> Self {
        Self(MAIN_FILE.to_owned())
    }

    pub(crate) fn is_main(&self) -> bool {
        self.0 == MAIN_FILE
    }

    /// A normal form, which is equal for two paths that some file system treats as the same file.
    pub(crate) fn folded(&self) -> String {
        let fold = |segment: &str| {
            segment
                .trim_end_matches(['.', ' '])
                .nfd()
                .flat_map(char::to_lowercase)
                .flat_map(char::to_uppercase)
                .collect()
        };
        self.0.split('/').map(fold).collect::<Vec<String>>().join("/")
    }

    fn decode(encoded: &str, uri: &str) -> Result<Self, SkillError> {
        let decoded = percent_decode_str(encoded)
            .decode_utf8()
            .map_err(|_| SkillError::new(uri, "is not UTF-8"))?;
        Self::new(&decoded).map_err(|error| SkillError::new(uri, error.reason))
    }
}

impl fmt::Display for SkillPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Why one part of a path is unsafe, if it is.
fn segment_fault(segment: &str) -> Option<&'static str> {
    // Windows drops dots and spaces at the end, so `.. ` is `..` there.
    let trimmed = segment.trim_end_matches(['.', ' ']);
    if trimmed.is_empty() {
        Some("has an empty, `.` or `..` part")
    } else if [".git", "git~1"].iter().any(|name| trimmed.eq_ignore_ascii_case(name)) {
        // Git runs commands from a repository's config. The second is its short name on Windows.
        Some("has a `.git` part")
    } else if segment.contains(|found: char| {
        matches!(found, '%' | '\\' | ':' | '\n' | '\t') || is_unprintable(found)
    }) {
        Some("has a `%`, `\\`, `:` or control character")
    } else if cfg!(windows) && is_reserved_on_windows(segment) {
        Some("has a part that Windows reserves, such as `NUL` or `?`")
    } else if segment.len() > SEGMENT_BYTES {
        Some("has a part that is too long")
    } else {
        None
    }
}

/// Whether Windows would open a device for this name, or has no file of such a name. Elsewhere
/// `aux.md` is an ordinary file.
fn is_reserved_on_windows(segment: &str) -> bool {
    // A device's name may have spaces and any extension after it.
    let stem = segment.split('.').next().unwrap_or(segment);
    let stem = stem.trim_end_matches(' ').to_ascii_uppercase();
    let is_device = match stem.strip_prefix("COM").or(stem.strip_prefix("LPT")) {
        Some(port) => matches!(port.parse(), Ok('0'..='9' | '¹' | '²' | '³')),
        None => matches!(&*stem, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$"),
    };
    is_device || segment.contains(['<', '>', '"', '|', '?', '*'])
}

/// Checks that a skill's name can be a folder's. A leading dot is refused, since a store keeps its
/// own records in a hidden folder.
pub(crate) fn check_name(name: &str) -> Result<(), &'static str> {
    if let Some(reason) = segment_fault(name) {
        return Err(reason);
    }
    if name.starts_with('.') || name.ends_with(['.', ' ']) || name.contains('/') {
        return Err("has a name that can't be a folder's");
    }
    Ok(())
}

fn decode_name(encoded: &str, uri: &str) -> Result<String, SkillError> {
    let name = SkillPath::decode(encoded, uri)?.0;
    check_name(&name).map_err(|reason| SkillError::new(uri, reason))?;
    Ok(name)
}

/// A URI of the plain form, `skill://<name>/<path>`. For one with a prefix, use a [`SkillRoot`].
///
/// ```
/// use pegboard_core::skills::SkillUri;
///
/// let uri = SkillUri::parse("skill://pdf/forms/tax%20return.md")?;
/// assert_eq!((uri.name(), uri.path().as_str()), ("pdf", "forms/tax return.md"));
/// assert!(SkillUri::parse("skill://pdf/%2e%2e/secret").is_err());
/// # Ok::<(), pegboard_core::skills::SkillError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SkillUri {
    name: String,
    path: SkillPath,
}

impl SkillUri {
    /// Percent-decodes once, and refuses a name or path that could leave the skill's folder.
    pub fn parse(uri: &str) -> Result<Self, SkillError> {
        let parts = uri.strip_prefix("skill://").and_then(|rest| rest.split_once('/'));
        let (name, path) =
            parts.ok_or_else(|| SkillError::new(uri, "is not skill://<name>/<path>"))?;
        Ok(Self { name: decode_name(name, uri)?, path: SkillPath::decode(path, uri)? })
    }

    /// The skill's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file's place in the skill.
    pub fn path(&self) -> &SkillPath {
        &self.path
    }
}

/// Where one skill's files are, under any scheme and prefix.
///
/// ```
/// use pegboard_core::skills::SkillRoot;
///
/// let root = SkillRoot::of("git://acme/billing/refunds/SKILL.md")?;
/// assert_eq!(root.name(), "refunds");
/// assert_eq!(root.path_of("git://acme/billing/refunds/a/b.md")?.as_str(), "a/b.md");
/// assert!(root.path_of("git://acme/billing/refunds-evil/b.md").is_err());
/// # Ok::<(), pegboard_core::skills::SkillError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SkillRoot {
    uri: String,
    name: String,
}

impl SkillRoot {
    /// The root of the skill whose SKILL.md is at `uri`.
    ///
    /// # Errors
    /// If `uri` doesn't end in `/<name>/SKILL.md`, has a `.` or `..` part, or has a name that can't
    /// be a folder's.
    pub fn of(uri: &str) -> Result<Self, SkillError> {
        let malformed = || SkillError::new(uri, "is not <scheme>://…/<name>/SKILL.md");
        let root = uri.strip_suffix("/SKILL.md").ok_or_else(malformed)?;
        let (_scheme, segments) = root.split_once("://").ok_or_else(malformed)?;
        let (prefix, name) = segments.rsplit_once('/').unwrap_or(("", segments));
        if percent_decode_str(prefix)
            .decode_utf8_lossy()
            .split('/')
            .any(|segment| matches!(segment, "." | ".."))
        {
            return Err(SkillError::new(uri, "has a `.` or `..` part"));
        }
        Ok(Self { uri: root.to_owned(), name: decode_name(name, uri)? })
    }

    /// The skill's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The root's own URI, with no `/` at its end.
    pub fn as_str(&self) -> &str {
        &self.uri
    }

    /// The place in the skill of the file at `uri`, if it is inside.
    pub fn path_of(&self, uri: &str) -> Result<SkillPath, SkillError> {
        let rest = uri.strip_prefix(&self.uri).and_then(|rest| rest.strip_prefix('/'));
        let Some(rest) = rest else {
            return Err(SkillError::new(uri, format!("is outside {}", self.uri)));
        };
        SkillPath::decode(rest, uri)
    }

    /// The place of a file as a person or a model names it: by its path, or by its URI.
    pub(crate) fn locate(&self, file: &str) -> Result<SkillPath, SkillError> {
        if file.contains("://") {
            self.path_of(file)
        } else {
            SkillPath::new(file.strip_prefix("./").unwrap_or(file))
        }
    }

    /// The URI of the file at `path`.
    pub fn uri_of(&self, path: &SkillPath) -> String {
        format!("{}/{}", self.uri, encode(&path.0))
    }
}

pub(crate) fn encode(path: &str) -> impl fmt::Display {
    utf8_percent_encode(path, ENCODED)
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn both_entry_points_refuse_what_could_escape() {
        let root = SkillRoot::of("skill://x/SKILL.md").unwrap();
        for path in [
            "%2e%2e/secret",
            "../secret",
            "/SKILL.md",
            "./SKILL.md",
            "a%252e",
            r"a\b",
            "a:b",
            "a%00",
            "..%2fa",
            ".. /a",
            "a/",
            ".git/config",
            "a/.GiT./config",
            "%2egit",
            "GIT~1/config",
            "",
        ] {
            let uri = format!("skill://x/{path}");
            assert!(SkillUri::parse(&uri).is_err() && root.path_of(&uri).is_err(), "{uri}");
        }
        assert!(root.path_of("skill://x/.github/.gitignore").is_ok());
        for name in ["..", "%2e%2e", "a%2fb", ".pegboard", "c:", ""] {
            let uri = format!("skill://{name}/SKILL.md");
            assert!(SkillUri::parse(&uri).is_err() && SkillRoot::of(&uri).is_err(), "{uri}");
        }
    }

    #[test]
    fn names_that_windows_reserves_are_refused_only_there() {
        for name in ["NUL", "nul.txt", "Aux .tar.gz", "con.", "COM1", "lpt².md", "CONOUT$", "a?"] {
            assert!(is_reserved_on_windows(name), "{name}");
            assert_eq!(SkillPath::new(&format!("a/{name}/b")).is_err(), cfg!(windows), "{name}");
        }
        for name in ["null", "console.md", "com", "COM10", "a.nul", ".con", "common"] {
            assert!(!is_reserved_on_windows(name), "{name}");
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_accepted_uri_maps_outside_its_folder(
            rest in r"(a|b|é|SKILL\.md|a|b|/|/|/|\.|\.\.| |\\|:|%|%2e|%2E|%2f|%5c|%25|%00|%3a|%c0%ae){1,8}",
        ) {
            let plain = SkillUri::parse(&format!("skill://{rest}")).map(|uri| format!("{}/{}", uri.name, uri.path));
            let in_root = SkillRoot::of("git://p/x/SKILL.md").unwrap().path_of(&format!("git://p/x/{rest}")).map(|path| path.0);
            let named = SkillRoot::of(&format!("skill://{rest}/SKILL.md")).map(|root| root.name);
            for relative in [plain, in_root, named].into_iter().flatten() {
                let components: Vec<_> = Path::new(&relative).components().collect();
                prop_assert!(components.iter().all(|part| matches!(part, Component::Normal(_))), "{relative}");
                prop_assert_eq!(components.len(), relative.split('/').count());
                prop_assert!(!relative.contains(['\\', ':', '\0', '%']));
            }
        }
    }
}
