//! A skill's entry, and checking files against it.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::{SkillDocument, SkillError, SkillPath, SkillRoot};
use crate::base::json::Object;
use crate::base::limits::Limits;
use crate::base::text::hex;
use crate::model::{Listed, Origin};

/// In an entry, the file and the reason for which a local skill has no manifest.
pub(crate) const UNUSABLE_FIELD: &str = "pegboardUnusable";

/// A skill on some server, by its manifest. Cloning is cheap.
///
/// It serializes as `{server, uri, name, description}`.
///
/// ```
/// use pegboard_core::skills::Skill;
///
/// let entry = r#"{
///     "uri": "skill://pdf/SKILL.md",
///     "frontmatter": {"name": "pdf", "description": "Fills in forms"},
///     "resources": "dynamic"
/// }"#;
/// let skill = Skill::from_entry("docs", serde_json::from_str(entry)?)?;
/// assert_eq!(skill.name(), "pdf");
/// assert!(skill.files().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Skill(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    server: Arc<str>,
    uri: String,
    root: SkillRoot,
    frontmatter: Map<String, Value>,
    files: Option<Vec<SkillFile>>,
    raw: Box<RawValue>,
}

/// One file in a manifest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkillFile {
    /// Its place in the skill.
    pub path: SkillPath,
    /// Where to read it.
    pub uri: String,
    /// `sha256:` and 64 hex digits.
    pub digest: String,
    /// Its length in bytes.
    pub size: u64,
}

impl SkillFile {
    fn verify(&self, bytes: &[u8]) -> Result<(), SkillError> {
        let size = bytes.len() as u64;
        if size != self.size {
            let reason = format!("has a size of {size} bytes, and the manifest says {}", self.size);
            return Err(SkillError::new(&self.path, reason));
        }
        if digest_of(bytes) != self.digest {
            let reason = "doesn't have the digest that the manifest gives";
            return Err(SkillError::new(&self.path, reason));
        }
        Ok(())
    }
}

pub(crate) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex(&Sha256::digest(bytes)))
}

impl Skill {
    /// Checks an item of `skills/list`, or the `skill` of `skills/get`, from the server labelled `server`.
    ///
    /// # Errors
    /// If its URI, frontmatter or list of files is malformed, or a file's path is unsafe or
    /// collides with another's.
    pub fn from_entry(server: &str, raw: &RawValue) -> Result<Self, SkillError> {
        let entry = Object::parse(raw).unwrap_or_default();
        if let Some((file, reason)) = entry.read::<(String, String)>(UNUSABLE_FIELD) {
            return Err(SkillError::new(file, reason));
        }
        let uri = entry.text("uri").unwrap_or_default();
        let root = SkillRoot::of(&uri)?;
        let frontmatter = read_frontmatter(&entry, &root, &uri)?;
        let files = read_files(&entry, &root, &uri)?;
        Ok(Self(Arc::new(Inner {
            server: server.into(),
            uri,
            root,
            frontmatter,
            files,
            raw: raw.to_owned(),
        })))
    }

    /// The label of its server. That of a local skill is `local`.
    pub fn server(&self) -> &str {
        &self.0.server
    }

    /// The URI of its SKILL.md. With the server, this is what identifies it.
    pub fn uri(&self) -> &str {
        &self.0.uri
    }

    /// Its name, which other skills may share.
    pub fn name(&self) -> &str {
        self.0.root.name()
    }

    /// What it does, and when to use it.
    pub fn description(&self) -> &str {
        self.0.frontmatter.get("description").and_then(Value::as_str).unwrap_or_default()
    }

    /// All of its frontmatter. None of it grants anything.
    pub fn frontmatter(&self) -> &Map<String, Value> {
        &self.0.frontmatter
    }

    /// Every file, SKILL.md too. `None` for a dynamic skill, which can't be verified.
    pub fn files(&self) -> Option<&[SkillFile]> {
        self.0.files.as_deref()
    }

    /// Where its files are.
    pub fn root(&self) -> &SkillRoot {
        &self.0.root
    }

    /// The entry, as sent.
    pub fn raw(&self) -> &RawValue {
        &self.0.raw
    }

    pub(crate) fn check_limits(&self, limits: &Limits) -> Result<(), SkillError> {
        check_limits(
            self.uri(),
            self.files().unwrap_or_default().iter().map(|file| file.size),
            limits,
        )
    }

    /// `None` if the skill is dynamic.
    pub(crate) fn file(&self, path: &SkillPath) -> Result<Option<&SkillFile>, SkillError> {
        let Some(files) = self.files() else { return Ok(None) };
        match files.iter().find(|file| file.path == *path) {
            Some(file) => Ok(Some(file)),
            None => Err(SkillError::new(path, "is not in the skill's manifest")),
        }
    }

    /// Checks the size and digest of one file, and the frontmatter of SKILL.md.
    ///
    /// # Errors
    /// If the file is not in the manifest, or differs from what the manifest says.
    pub fn verify(&self, path: &SkillPath, bytes: &[u8]) -> Result<(), SkillError> {
        if let Some(file) = self.file(path)? {
            file.verify(bytes)?;
        }
        if path.is_main()
            && let Some(field) = SkillDocument::parse(bytes)?.field_unlike(self.frontmatter())
        {
            return Err(SkillError::new(
                path,
                format!("has frontmatter whose `{field}` is not as listed"),
            ));
        }
        Ok(())
    }
}

pub(crate) fn check_limits(
    what: &str,
    sizes: impl ExactSizeIterator<Item = u64>,
    limits: &Limits,
) -> Result<(), SkillError> {
    if sizes.len() > limits.skill_files {
        Err(SkillError::new(
            what,
            format!("is over the limit of {} files (limits.skill_files)", limits.skill_files),
        ))
    } else if sizes.fold(0, u64::saturating_add) > limits.skill_bytes as u64 {
        Err(SkillError::new(
            what,
            format!("is over the limit of {} bytes (limits.skill_bytes)", limits.skill_bytes),
        ))
    } else {
        Ok(())
    }
}

fn read_frontmatter(
    entry: &Object<'_>,
    root: &SkillRoot,
    uri: &str,
) -> Result<Map<String, Value>, SkillError> {
    let frontmatter: Map<String, Value> = entry.read("frontmatter").unwrap_or_default();
    if frontmatter.get("name").and_then(Value::as_str) != Some(root.name()) {
        return Err(SkillError::new(uri, "has frontmatter whose `name` is not the one in its URI"));
    }
    if !frontmatter.get("description").is_some_and(Value::is_string) {
        return Err(SkillError::new(uri, "has no `description` in its frontmatter"));
    }
    Ok(frontmatter)
}

/// `None` if the skill is dynamic.
fn read_files(
    entry: &Object<'_>,
    root: &SkillRoot,
    uri: &str,
) -> Result<Option<Vec<SkillFile>>, SkillError> {
    let Some(listed) = entry.array("resources") else {
        if entry.text("resources").as_deref() == Some("dynamic") {
            return Ok(None);
        }
        return Err(SkillError::new(uri, "has no `resources`"));
    };
    let mut files = Vec::new();
    for file in listed {
        files.push(read_file(root, file)?);
    }
    check_distinct(&files)?;
    if !files.iter().any(|file| file.path.is_main()) {
        return Err(SkillError::new(uri, "is not in its own manifest"));
    }
    Ok(Some(files))
}

fn read_file(root: &SkillRoot, raw: &RawValue) -> Result<SkillFile, SkillError> {
    let file = Object::parse(raw).unwrap_or_default();
    let uri = file.text("uri").unwrap_or_default();
    let path = root.path_of(&uri)?;
    let Some(digest) = file.text("digest").filter(|digest| is_digest(digest)) else {
        return Err(SkillError::new(&path, "has no sha256 digest in the manifest"));
    };
    let size = match file.read::<f64>("size") {
        Some(size) if size >= 0.0 && size.fract() == 0.0 => size as u64,
        _ => return Err(SkillError::new(&path, "has no size in the manifest")),
    };
    Ok(SkillFile { path, uri, digest, size })
}

fn is_digest(text: &str) -> bool {
    let Some(digits) = text.strip_prefix("sha256:") else { return false };
    digits.len() == 64 && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Refuses files that could not all be written to one folder, on any file system.
fn check_distinct(files: &[SkillFile]) -> Result<(), SkillError> {
    let mut seen = HashSet::new();
    for file in files {
        if !seen.insert(file.path.folded()) {
            let reason = "is a duplicate: it is listed twice, or twice but for case";
            return Err(SkillError::new(&file.path, reason));
        }
    }
    for file in files {
        let folded = file.path.folded();
        let mut folders = folded.match_indices('/').map(|(end, _)| &folded[..end]);
        if folders.any(|folder| seen.contains(folder)) {
            let reason = "is in a folder that is also listed as a file";
            return Err(SkillError::new(&file.path, reason));
        }
    }
    Ok(())
}

impl Serialize for Skill {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map([
            ("server", self.server()),
            ("uri", self.uri()),
            ("name", self.name()),
            ("description", self.description()),
        ])
    }
}

/// A skill with all of its files, each checked against the manifest.
#[derive(Clone)]
pub struct VerifiedSkill {
    skill: Skill,
    contents: Vec<Vec<u8>>,
}

impl VerifiedSkill {
    /// `contents` are in the order of [`Skill::files`].
    ///
    /// # Errors
    /// If the skill is dynamic, or a file is missing or fails [`Skill::verify`].
    pub fn new(skill: Skill, contents: Vec<Vec<u8>>) -> Result<Self, SkillError> {
        let Some(files) = skill.files() else {
            let reason = "is dynamic, so it can't be verified or pulled";
            return Err(SkillError::new(skill.uri(), reason));
        };
        for (index, file) in files.iter().enumerate() {
            let Some(bytes) = contents.get(index) else {
                return Err(SkillError::new(&file.path, "is missing"));
            };
            skill.verify(&file.path, bytes)?;
        }
        Ok(Self { skill, contents })
    }

    /// Its manifest.
    pub fn skill(&self) -> &Skill {
        &self.skill
    }

    /// Each file's path and bytes.
    pub fn files(&self) -> impl Iterator<Item = (&SkillPath, &[u8])> {
        self.skill
            .files()
            .unwrap_or_default()
            .iter()
            .zip(&self.contents)
            .map(|(file, bytes)| (&file.path, &bytes[..]))
    }
}

impl fmt::Debug for VerifiedSkill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("VerifiedSkill").field(&self.skill.uri()).finish()
    }
}

/// An item of `skills/list`. A bad one is kept, so that asking for it by name can say what is wrong.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) uri: String,
    pub(crate) skill: Result<Skill, (Box<RawValue>, SkillError)>,
}

impl Entry {
    pub(crate) fn is_named(&self, name: &str) -> bool {
        match &self.skill {
            Ok(skill) => skill.name() == name,
            Err((raw, _)) => {
                let in_frontmatter =
                    Object::parse(raw).and_then(|entry| entry.object("frontmatter")?.text("name"));
                self.uri.rsplit('/').nth(1) == Some(name) || in_frontmatter.as_deref() == Some(name)
            }
        }
    }

    pub(crate) fn usable(&self, limits: &Limits) -> Result<Skill, SkillError> {
        let skill = self.skill.as_ref().map_err(|(_, error)| error.clone())?;
        skill.check_limits(limits)?;
        Ok(skill.clone())
    }
}

impl Listed for Entry {
    fn read(server: &Arc<Origin>, raw: &RawValue) -> Result<Self, &'static str> {
        let uri = Object::parse(raw).and_then(|entry| entry.text("uri")).ok_or("has no URI")?;
        Ok(Self {
            uri,
            skill: Skill::from_entry(&server.label, raw).map_err(|error| (raw.to_owned(), error)),
        })
    }

    fn identity(&self) -> &str {
        &self.uri
    }

    fn as_sent(&self) -> &RawValue {
        match &self.skill {
            Ok(skill) => skill.raw(),
            Err((raw, _)) => raw,
        }
    }
}
