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

#[derive(Default)]
pub(crate) struct Library {
    shelved: Vec<Shelved>,
    /// Entries that only say why a skill can't be used.
    unusable: Vec<Box<RawValue>>,
    warnings: BTreeSet<String>,
    /// Whether its reader is our own toolkit. Other clients get only what the extension defines.
    is_for_toolkit: bool,
}

pub(crate) struct Shelved {
    pub(crate) skill: Skill,
    /// Where its source has it.
    pub(crate) place: String,
    real_place: String,
}

impl Library {
    /// This blocks. It logs only the warnings that the `previous` scan didn't.
    pub(crate) fn scan(
        source: &dyn SkillSource,
        limits: &Limits,
        previous: Option<&Self>,
        is_for_toolkit: bool,
    ) -> Self {
        let mut library = Self { is_for_toolkit, ..Self::default() };
        let named = library.find_names(source, limits);
        for namesakes in named.chunk_by(|left, right| left.0 == right.0) {
            library.shelve(source, namesakes, limits);
        }
        for warning in &library.warnings {
            if !previous.is_some_and(|previous| previous.warnings.contains(warning)) {
                tracing::warn!("{}", one_line(warning, 1000));
            }
        }
        library
    }

    /// Each skill's name and place, in order.
    fn find_names(&mut self, source: &dyn SkillSource, limits: &Limits) -> Vec<(String, String)> {
        let mut named = Vec::new();
        for found in source.find() {
            match found.map(|place| (name_in(source, &place, limits), place)) {
                Ok((Ok((name, warning)), place)) => {
                    self.warnings
                        .extend(warning.map(|warning| format!("{MAIN_FILE} in {place} {warning}")));
                    named.push((name, place));
                }
                Ok((Err(error), place)) => {
                    // A person would ask for it by its folder's name.
                    let name = place.rsplit(['/', '\\']).next().unwrap_or_default();
                    self.skip(
                        name,
                        &uri_of(name, Some(&source.real_place(&place))),
                        &place,
                        &error,
                    );
                }
                Err(error) => {
                    self.warnings.insert(format!("can't look for skills: {error}"));
                }
            }
        }
        named.sort();
        named
    }

    fn shelve(
        &mut self,
        source: &dyn SkillSource,
        namesakes: &[(String, String)],
        limits: &Limits,
    ) {
        // A pulled copy counts only where there is no original.
        let (copies, originals): (Vec<_>, Vec<_>) = namesakes.iter().partition(|(_, place)| {
            source.receipt_of(place).is_some_and(|receipt| is_of_local_skill(&receipt))
        });
        let namesakes = if originals.is_empty() { copies } else { originals };
        let is_shared = namesakes.len() > 1;
        for (name, place) in namesakes {
            let real_place = source.real_place(place);
            // Neither may stand in for the other, so neither has the plain URI.
            let uri = uri_of(name, is_shared.then_some(real_place.as_str()));
            if is_shared {
                self.warnings.insert(format!(
                    "local skills share the name {name}. The one in {place} is {uri}"
                ));
            }
            match manifest(source, place, &uri, limits) {
                Ok(skill) => self.shelved.push(Shelved { skill, place: place.clone(), real_place }),
                Err(error) => self.skip(name, &uri, place, &error),
            }
        }
    }

    fn skip(&mut self, name: &str, uri: &str, place: &str, error: &SkillError) {
        if self.is_for_toolkit {
            let why = [place, &format!("can't be used: {error}")];
            self.unusable.push(to_raw(
                &json!({ "uri": uri, "frontmatter": { "name": name }, UNUSABLE_FIELD: why }),
            ));
        } else {
            self.warnings.insert(format!("the skill in {place} is skipped: {error}"));
        }
    }

    /// The items of `skills/list`.
    pub(crate) fn entries(&self) -> Vec<&RawValue> {
        self.skills().map(Skill::raw).chain(self.unusable.iter().map(|raw| &**raw)).collect()
    }

    /// The fields of a result of `skills/get`.
    pub(crate) fn answer(&self, skill: &Skill) -> Object<'static> {
        let shelved = self.shelved.iter().find(|shelved| shelved.skill.uri() == skill.uri());
        let source = shelved.filter(|_| self.is_for_toolkit).map(|shelved| &shelved.real_place);
        Object::default().with("skill", skill.raw()).with_some(SOURCE_FIELD, source)
    }

    pub(crate) fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.shelved.iter().map(|shelved| &shelved.skill)
    }

    /// The skill that lists the file at `uri`, and its path there.
    pub(crate) fn file(&self, uri: &str) -> Option<(&Shelved, SkillPath)> {
        self.shelved.iter().find_map(|shelved| {
            let path = shelved.skill.root().path_of(uri).ok()?;
            shelved.skill.file(&path).is_ok().then_some((shelved, path))
        })
    }
}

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

/// The skill's name, and what was forgiven in reading it.
fn name_in(
    source: &dyn SkillSource,
    place: &str,
    limits: &Limits,
) -> Result<(String, Option<&'static str>), SkillError> {
    let document = SkillDocument::parse(&read(source, place, &SkillPath::main(), limits)?)?;
    let name = document.frontmatter.get("name").and_then(|name| name.as_str());
    let name =
        name.ok_or_else(|| SkillError::new(MAIN_FILE, "has no `name` in its frontmatter"))?;
    check_name(name)
        .map(|()| (name.to_owned(), document.warning))
        .map_err(|reason| SkillError::new(MAIN_FILE, reason))
}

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
    let (mut frontmatter, mut resources) = (None, Vec::new());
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
    Skill::from_entry(
        "",
        &to_raw(&json!({ "uri": uri, "frontmatter": frontmatter, "resources": resources })),
    )
}
