//! The skills in a [`SkillSource`], with manifests made from their files.

use std::collections::BTreeSet;
use std::io;

use serde_json::json;
use serde_json::value::RawValue;

use crate::base::json::{Object, to_raw};
use crate::base::limits::Limits;
use crate::base::text::{digest, one_line};
use crate::model::skill::receipt::is_of_local_skill;
use crate::model::skill::{
    MAIN_FILE, SOURCE_FIELD, Skill, SkillDocument, SkillError, SkillPath, SkillRoot,
    UNUSABLE_FIELD, check_limits, check_name, digest_of, encode,
};
use crate::ports::SkillSource;

/// Who reads a library.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Audience {
    /// Gets only what the skills extension defines.
    #[default]
    AnyClient,
    /// Is also told where each skill is, and why one can't be used.
    OwnToolkit,
}

/// What one scan of a source found.
#[derive(Default)]
pub(super) struct Library {
    usable: Vec<LocalSkill>,
    /// Entries that only say why a skill can't be used.
    unusable: Vec<Box<RawValue>>,
    warnings: BTreeSet<String>,
    audience: Audience,
}

pub(super) struct LocalSkill {
    skill: Skill,
    /// Where its source has it.
    pub(super) place: String,
    /// See [`SkillSource::real_place`].
    real_place: String,
}

/// A folder whose main file names a skill. These sort by name, and then by place.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    name: String,
    place: String,
}

impl Library {
    /// This blocks. It logs only the warnings that the `previous` scan didn't.
    pub(super) fn scan(
        source: &dyn SkillSource,
        limits: &Limits,
        previous: Option<&Self>,
        audience: Audience,
    ) -> Self {
        let mut library = Self { audience, ..Self::default() };
        let candidates = library.find_candidates(source, limits);
        for same_name in candidates.chunk_by(|left, right| left.name == right.name) {
            library.add(source, same_name, limits);
        }
        for warning in &library.warnings {
            if !previous.is_some_and(|previous| previous.warnings.contains(warning)) {
                tracing::warn!("{}", one_line(warning, 1000));
            }
        }
        library
    }

    /// The source's skills, sorted.
    fn find_candidates(&mut self, source: &dyn SkillSource, limits: &Limits) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for found in source.find() {
            let place = match found {
                Ok(place) => place,
                Err(error) => {
                    self.warnings.insert(format!("can't look for skills: {error}"));
                    continue;
                }
            };
            match self.read_name(source, &place, limits) {
                Ok(name) => candidates.push(Candidate { name, place }),
                Err(error) => {
                    // A person would ask for it by its folder's name.
                    let name = place.rsplit(['/', '\\']).next().unwrap_or_default();
                    let uri = uri_of(name, Some(&source.real_place(&place)));
                    self.skip(name, &uri, &place, &error);
                }
            }
        }
        candidates.sort();
        candidates
    }

    /// The name in the main file at `place`. A flaw that was tolerated there becomes a warning.
    fn read_name(
        &mut self,
        source: &dyn SkillSource,
        place: &str,
        limits: &Limits,
    ) -> Result<String, SkillError> {
        let document = SkillDocument::parse(&read(source, place, &SkillPath::main(), limits)?)?;
        let Some(name) = document.frontmatter.get("name").and_then(|name| name.as_str()) else {
            return Err(SkillError::new(MAIN_FILE, "has no `name` in its frontmatter"));
        };
        check_name(name).map_err(|reason| SkillError::new(MAIN_FILE, reason))?;
        if let Some(warning) = document.warning {
            self.warnings.insert(format!("{MAIN_FILE} in {place} {warning}"));
        }
        Ok(name.to_owned())
    }

    /// Adds the skills that have one name. Most often there is just one.
    fn add(&mut self, source: &dyn SkillSource, same_name: &[Candidate], limits: &Limits) {
        // A pulled copy counts only where there is no original.
        let (copies, originals): (Vec<_>, Vec<_>) = same_name.iter().partition(|candidate| {
            source.receipt_of(&candidate.place).is_some_and(|receipt| is_of_local_skill(&receipt))
        });
        let chosen = if originals.is_empty() { copies } else { originals };
        let is_shared = chosen.len() > 1;
        for Candidate { name, place } in chosen {
            let real_place = source.real_place(place);
            // Neither may stand in for the other, so neither has the plain URI.
            let uri = uri_of(name, is_shared.then_some(real_place.as_str()));
            if is_shared {
                self.warnings.insert(format!(
                    "local skills share the name {name}. The one in {place} is {uri}"
                ));
            }
            match manifest(source, place, &uri, limits) {
                Ok(skill) => {
                    self.usable.push(LocalSkill { skill, place: place.clone(), real_place })
                }
                Err(error) => self.skip(name, &uri, place, &error),
            }
        }
    }

    fn skip(&mut self, name: &str, uri: &str, place: &str, error: &SkillError) {
        if self.audience == Audience::OwnToolkit {
            let why = [place, &format!("can't be used: {error}")];
            let entry = json!({ "uri": uri, "frontmatter": { "name": name }, UNUSABLE_FIELD: why });
            self.unusable.push(to_raw(&entry));
        } else {
            self.warnings.insert(format!("the skill in {place} is skipped: {error}"));
        }
    }

    /// The items of `skills/list`.
    pub(super) fn entries(&self) -> Vec<&RawValue> {
        self.skills().map(Skill::raw).chain(self.unusable.iter().map(|raw| &**raw)).collect()
    }

    /// The fields of the result of `skills/get`, if there is a skill at `uri`.
    pub(super) fn get(&self, uri: &str) -> Option<Object<'static>> {
        let local = self.usable.iter().find(|local| local.skill.uri() == uri)?;
        let mut fields = Object::default().with("skill", local.skill.raw());
        if self.audience == Audience::OwnToolkit {
            fields = fields.with(SOURCE_FIELD, &local.real_place);
        }
        Some(fields)
    }

    pub(super) fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.usable.iter().map(|local| &local.skill)
    }

    /// The skill that lists the file at `uri`, and its path there.
    pub(super) fn file(&self, uri: &str) -> Option<(&LocalSkill, SkillPath)> {
        for local in &self.usable {
            if let Ok(path) = local.skill.root().path_of(uri)
                && local.skill.file(&path).is_ok()
            {
                return Some((local, path));
            }
        }
        None
    }
}

/// A skill's URI. With `distinct_place`, a digest of that sets it apart from others of its name.
fn uri_of(name: &str, distinct_place: Option<&str>) -> String {
    let prefix = distinct_place.map(|place| format!("{}/", &digest([place])[..8]));
    format!("skill://{}{}/{MAIN_FILE}", prefix.unwrap_or_default(), encode(name))
}

fn read(
    source: &dyn SkillSource,
    place: &str,
    path: &SkillPath,
    limits: &Limits,
) -> Result<Vec<u8>, SkillError> {
    source.read(place, path, limits.skill_bytes).map_err(|error| unreadable(path.as_str(), &error))
}

fn unreadable(what: &str, error: &io::Error) -> SkillError {
    SkillError::new(what, format!("can't be read: {error}"))
}

/// Reads every file at `place`, to list each with its digest and size.
fn manifest(
    source: &dyn SkillSource,
    place: &str,
    uri: &str,
    limits: &Limits,
) -> Result<Skill, SkillError> {
    let root = SkillRoot::of(uri)?;
    let files = source
        .files(place, limits.skill_files.saturating_add(1))
        .map_err(|error| unreadable("its folder", &error))?;
    check_limits("it", files.iter().map(|(_, size)| *size), limits)?;
    let mut frontmatter = None;
    let mut resources = Vec::new();
    for (path, _) in files {
        let path = SkillPath::new(&path)?;
        let bytes = read(source, place, &path, limits)?;
        if path.is_main() {
            frontmatter = Some(SkillDocument::parse(&bytes)?.frontmatter);
        }
        resources.push(
            json!({ "uri": root.uri_of(&path), "digest": digest_of(&bytes), "size": bytes.len() }),
        );
    }
    let entry = json!({ "uri": uri, "frontmatter": frontmatter, "resources": resources });
    Skill::from_entry("", &to_raw(&entry))
}
