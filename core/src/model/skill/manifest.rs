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

pub(crate) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex(&Sha256::digest(bytes)))
}

impl Skill {
    /// Checks an item of `skills/list`, or the `skill` of `skills/get`, from the server labelled `server`.
    pub fn from_entry(server: &str, raw: &RawValue) -> Result<Self, SkillError> {
        let entry = Object::parse(raw).unwrap_or_default();
        if let Some((file, reason)) = entry.read::<(String, String)>(UNUSABLE_FIELD) {
            return Err(SkillError::new(file, reason));
        }
        let uri = entry.text("uri").unwrap_or_default();
        let (root, wrong) = (SkillRoot::of(&uri)?, |reason: &str| SkillError::new(&uri, reason));
        let frontmatter: Map<String, Value> = entry.read("frontmatter").unwrap_or_default();
        if frontmatter.get("name").and_then(Value::as_str) != Some(root.name()) {
            return Err(wrong("has frontmatter whose `name` is not the one in its URI"));
        } else if !frontmatter.get("description").is_some_and(Value::is_string) {
            return Err(wrong("has no `description` in its frontmatter"));
        }
        let files = match entry.array("resources") {
            Some(listed) => Some(
                listed
                    .into_iter()
                    .map(|file| read_file(&root, file))
                    .collect::<Result<Vec<_>, _>>()?,
            ),
            None if entry.text("resources").as_deref() == Some("dynamic") => None,
            None => return Err(wrong("has no `resources`")),
        };
        files.as_deref().map_or(Ok(()), check_distinct)?;
        if files.as_ref().is_some_and(|files| !files.iter().any(|file| file.path.is_main())) {
            return Err(wrong("is not in its own manifest"));
        }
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
        let unlisted = || SkillError::new(path, "is not in the skill's manifest");
        self.files()
            .map(|files| files.iter().find(|file| file.path == *path).ok_or_else(unlisted))
            .transpose()
    }

    /// Checks the size and digest of one file, and the frontmatter of SKILL.md.
    pub fn verify(&self, path: &SkillPath, bytes: &[u8]) -> Result<(), SkillError> {
        match self.file(path)? {
            Some(file) if file.size != bytes.len() as u64 => {
                return Err(SkillError::new(
                    path,
                    format!(
                        "has a size of {} bytes, and the manifest says {}",
                        bytes.len(),
                        file.size
                    ),
                ));
            }
            Some(file) if file.digest != digest_of(bytes) => {
                return Err(SkillError::new(
                    path,
                    "doesn't have the digest that the manifest gives",
                ));
            }
            _ => {}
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

fn read_file(root: &SkillRoot, raw: &RawValue) -> Result<SkillFile, SkillError> {
    let file = Object::parse(raw).unwrap_or_default();
    let uri = file.text("uri").unwrap_or_default();
    let path = root.path_of(&uri)?;
    let is_hex = |digits: &str| {
        digits.len() == 64 && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    let digest =
        file.text("digest").filter(|digest| digest.strip_prefix("sha256:").is_some_and(is_hex));
    let size = file.read::<f64>("size").filter(|size| *size >= 0.0 && size.fract() == 0.0);
    Ok(SkillFile {
        digest: digest
            .ok_or_else(|| SkillError::new(&path, "has no sha256 digest in the manifest"))?,
        size: size.ok_or_else(|| SkillError::new(&path, "has no size in the manifest"))? as u64,
        path,
        uri,
    })
}

fn check_distinct(files: &[SkillFile]) -> Result<(), SkillError> {
    let mut seen = HashSet::new();
    if let Some(file) = files.iter().find(|file| !seen.insert(file.path.folded())) {
        return Err(SkillError::new(
            &file.path,
            "is a duplicate: it is listed twice, or twice but for case",
        ));
    }
    let is_under_a_file = |file: &&SkillFile| {
        let folded = file.path.folded();
        folded.match_indices('/').any(|(end, _)| seen.contains(&folded[..end]))
    };
    files.iter().find(is_under_a_file).map_or(Ok(()), |file| {
        Err(SkillError::new(&file.path, "is in a folder that is also listed as a file"))
    })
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
    pub fn new(skill: Skill, contents: Vec<Vec<u8>>) -> Result<Self, SkillError> {
        let files = skill.files().ok_or_else(|| {
            SkillError::new(skill.uri(), "is dynamic, so it can't be verified or pulled")
        })?;
        for (place, file) in files.iter().enumerate() {
            skill.verify(
                &file.path,
                contents.get(place).ok_or_else(|| SkillError::new(&file.path, "is missing"))?,
            )?;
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
        skill.check_limits(limits).map(|()| skill.clone())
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
        self.skill.as_ref().map_or_else(|(raw, _)| &**raw, Skill::raw)
    }
}
