//! The skills in a [`SkillSource`], with manifests made from their files.

use std::io;

use serde_json::json;

use super::manifest::{check_limits, digest_of};
use super::uri::{check_name, encode};
use super::{MAIN_FILE, Skill, SkillDocument, SkillError, SkillPath, SkillRoot};
use crate::limits::Limits;
use crate::ports::SkillSource;
use crate::text::{digest, one_line};
use crate::wire::json::to_raw;

#[derive(Default)]
pub(crate) struct Library(pub(crate) Vec<Shelved>);

pub(crate) struct Shelved {
    pub(crate) skill: Skill,
    /// Where its source has it.
    pub(crate) place: String,
}

impl Library {
    /// This blocks. A skill that can't be used is left out, with a warning.
    pub(crate) fn scan(source: &dyn SkillSource, limits: &Limits) -> Self {
        let skip = |place: &str, error: &dyn std::fmt::Display| {
            tracing::warn!(
                "{}",
                one_line(&format!("the skill in {place} is skipped: {error}"), 1000)
            )
        };
        let mut named = Vec::new();
        for found in source.find() {
            match found.map(|place| (name_in(source, &place, limits), place)) {
                Ok((Ok(name), place)) => named.push((name, place)),
                Ok((Err(error), place)) => skip(&place, &error),
                Err(error) => {
                    tracing::warn!("{}", one_line(&format!("can't look for skills: {error}"), 1000))
                }
            }
        }
        named.sort();
        let mut library = Self::default();
        for namesakes in named.chunk_by(|left, right| left.0 == right.0) {
            for (name, place) in namesakes {
                // Neither may stand in for the other, so neither has the plain URI.
                let prefix = if namesakes.len() > 1 {
                    format!("{}/", &digest([place])[..8])
                } else {
                    String::new()
                };
                let uri = format!("skill://{prefix}{}/{MAIN_FILE}", encode(name));
                if namesakes.len() > 1 {
                    tracing::warn!(
                        "{}",
                        one_line(
                            &format!(
                                "local skills share the name {name}. The one in {place} is {uri}"
                            ),
                            1000
                        )
                    );
                }
                match manifest(source, place, &uri, limits) {
                    Ok(skill) => library.0.push(Shelved { skill, place: place.clone() }),
                    Err(error) => skip(place, &error),
                }
            }
        }
        library
    }

    pub(crate) fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.0.iter().map(|shelved| &shelved.skill)
    }

    /// The skill that lists the file at `uri`, and its path there.
    pub(crate) fn file(&self, uri: &str) -> Option<(&Shelved, SkillPath)> {
        self.0.iter().find_map(|shelved| {
            let path = shelved.skill.root().path_of(uri).ok()?;
            shelved.skill.file(&path).is_ok().then_some((shelved, path))
        })
    }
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

fn name_in(source: &dyn SkillSource, place: &str, limits: &Limits) -> Result<String, SkillError> {
    let document = SkillDocument::parse(&read(source, place, &SkillPath::main(), limits)?)?;
    if let Some(warning) = document.warning {
        tracing::warn!("{MAIN_FILE} in {} {warning}", one_line(place, 500));
    }
    let name = document.frontmatter.get("name").and_then(|name| name.as_str());
    let name =
        name.ok_or_else(|| SkillError::new(MAIN_FILE, "has no `name` in its frontmatter"))?;
    check_name(name).map(|()| name.to_owned()).map_err(|reason| SkillError::new(MAIN_FILE, reason))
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
