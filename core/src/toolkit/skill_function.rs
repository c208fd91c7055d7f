//! Skills as a model meets them: one function, and a catalogue for its prompt.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use serde_json::value::RawValue;

use super::Skills;
use super::model_call::checked_arguments;
use super::search_functions::fitting;
use super::skills::refused;
use crate::base::json::to_raw;
use crate::base::text::one_line;
use crate::model::skill::Skill;
use crate::model::{Error, ToolResult};

pub(crate) const SKILL: &str = "skill";
/// The format allows a description this many characters.
const DESCRIPTION_CHARS: usize = 1024;

pub(crate) static SKILL_SCHEMA: LazyLock<Box<RawValue>> = LazyLock::new(|| {
    to_raw(&json!({
        "type": "object",
        "properties": {
            "name": { "type": "string", "description": "The skill's name or URI. Leave it out to list the skills" },
            "server": { "type": "string", "description": "The skill's server" },
            "file": { "type": "string", "description": "The path or URI of one of its files, instead of its instructions" },
        },
        "additionalProperties": false,
    }))
});

pub(crate) fn describe_function(skills: &[Skill]) -> String {
    let named = fitting(
        skills
            .iter()
            .map(|skill| format!("{} ({})", skill.name(), one_line(skill.description(), 80))),
    );
    format!(
        "Load a skill: instructions for one kind of task, or a file that they refer to. Skills: {named}."
    )
}

impl Skills {
    /// A line for each skill, for a system prompt. It is empty if there are none.
    pub async fn catalogue(&self) -> Result<String, Error> {
        self.catalogue_of(None).await
    }

    async fn catalogue_of(&self, server: Option<&str>) -> Result<String, Error> {
        let skills = self.list(server).await?;
        let mut bearers = HashMap::<&str, usize>::new();
        skills.iter().for_each(|skill| *bearers.entry(skill.name()).or_default() += 1);
        let line = |skill: &Skill| {
            let is_shared = bearers.get(skill.name()) > Some(&1);
            let uri =
                is_shared.then(|| format!(", URI {}", one_line(skill.uri(), DESCRIPTION_CHARS)));
            format!(
                "\n- {} (server {}{}): {}",
                skill.name(),
                skill.server(),
                uri.unwrap_or_default(),
                one_line(skill.description(), DESCRIPTION_CHARS)
            )
        };
        let lines: String = skills.iter().map(line).collect();
        Ok(if lines.is_empty() {
            lines
        } else {
            format!(
                "When a task fits one of these skills, first load it with the `{SKILL}` tool.{lines}"
            )
        })
    }

    pub(crate) async fn run_function(&self, given: &RawValue) -> Result<ToolResult, Error> {
        let given = checked_arguments(SKILL, &SKILL_SCHEMA, given)?;
        let [name, server, file] =
            ["name", "server", "file"].map(|key| given.text(key).filter(|text| !text.is_empty()));
        let Some(name) = name else {
            return self.catalogue_of(server.as_deref()).await.map(Into::into);
        };
        let skill = self.find(server.as_deref(), &name).await?;
        let Some(file) = file else {
            let (skill, document) = self.load(&skill).await?;
            let others: Vec<_> = skill
                .files()
                .unwrap_or_default()
                .iter()
                .filter(|file| !file.path.is_main())
                .map(|file| file.path.as_str())
                .collect();
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" Its other files: {}.", others.join(", "))
            };
            return Ok(
                format!("[The skill {}.{others}]\n\n{}", origin(&skill), document.body).into()
            );
        };
        let (skill, bytes) = self.read(&skill, &file).await?;
        let path = skill
            .root()
            .locate(&file)
            .map_err(|cause| refused(skill.server(), skill.uri(), cause))?;
        let heading = format!("[The file {path} of the skill {}.]", origin(&skill));
        Ok(match String::from_utf8(bytes) {
            Ok(text) => format!("{heading}\n\n{text}").into(),
            Err(binary) => {
                let mime_type = mime_guess::from_path(path.as_str()).first_or_octet_stream();
                let file = json!({ "uri": skill.root().uri_of(&path), "mimeType": mime_type.as_ref(), "blob": BASE64_STANDARD.encode(binary.as_bytes()) });
                ToolResult::from_raw(to_raw(
                    &json!({ "content": [{ "type": "text", "text": heading }, { "type": "resource", "resource": file }] }),
                ))
            }
        })
    }
}

fn origin(skill: &Skill) -> String {
    let doubt = if skill.files().is_none() { ", unverified" } else { "" };
    format!("`{}`, from the server `{}`{doubt}", skill.name(), skill.server())
}
