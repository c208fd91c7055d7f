//! Skills as a model meets them: one function, and a catalogue for its prompt.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use serde_json::value::RawValue;

use super::{Skills, refused};
use crate::base::json::to_raw;
use crate::base::text::{as_many_as_fit, one_line};
use crate::model::function_arguments::{Parameters, non_empty};
use crate::model::skill::Skill;
use crate::model::{Error, ToolResult};

pub(crate) const SKILL: &str = "skill";
/// The format allows a description this many characters.
const DESCRIPTION_CHARS: usize = 1024;

/// The most that naming the skills may add to a prompt.
const SKILL_LIST_BYTES: usize = 1024;

static PARAMETERS: LazyLock<Parameters> = LazyLock::new(|| {
    Parameters::new(
        SKILL,
        &json!({
            "type": "object",
            "properties": {
                "name": { "type": "string", "description": "The skill's name or URI. Leave it out to list the skills" },
                "server": { "type": "string", "description": "The skill's server" },
                "file": { "type": "string", "description": "The path or URI of one of its files, instead of its instructions" },
            },
            "additionalProperties": false,
        }),
    )
});

pub(crate) fn function_schema() -> &'static RawValue {
    PARAMETERS.schema()
}

pub(crate) fn describe_function(skills: &[Skill]) -> String {
    let entries = skills
        .iter()
        .map(|skill| format!("{} ({})", skill.name(), one_line(skill.description(), 80)));
    let named = as_many_as_fit(entries, SKILL_LIST_BYTES);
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
        if skills.is_empty() {
            return Ok(String::new());
        }
        let mut name_counts = HashMap::<&str, usize>::new();
        for skill in &skills {
            *name_counts.entry(skill.name()).or_default() += 1;
        }
        let mut text =
            format!("When a task fits one of these skills, first load it with the `{SKILL}` tool.");
        for skill in &skills {
            let mut place = format!("server {}", skill.server());
            if name_counts.get(skill.name()) > Some(&1) {
                place += &format!(", URI {}", one_line(skill.uri(), DESCRIPTION_CHARS));
            }
            let description = one_line(skill.description(), DESCRIPTION_CHARS);
            text += &format!("\n- {} ({place}): {description}", skill.name());
        }
        Ok(text)
    }

    /// Runs a model's call of `skill`.
    pub(crate) async fn run_function(&self, given: &RawValue) -> Result<ToolResult, Error> {
        let given = PARAMETERS.read(given)?;
        let server = non_empty(&given, "server");
        let Some(name) = non_empty(&given, "name") else {
            return Ok(self.catalogue_of(server.as_deref()).await?.into());
        };
        let skill = self.find(server.as_deref(), &name).await?;
        match non_empty(&given, "file") {
            Some(file) => self.file_for_model(&skill, &file).await,
            None => self.instructions_for_model(&skill).await,
        }
    }

    async fn instructions_for_model(&self, skill: &Skill) -> Result<ToolResult, Error> {
        let (skill, document) = self.load(skill).await?;
        let files = skill.files().unwrap_or_default().iter();
        let others: Vec<_> =
            files.filter(|file| !file.path.is_main()).map(|file| file.path.as_str()).collect();
        let mut heading = format!("The skill {}.", origin(&skill));
        if !others.is_empty() {
            heading += &format!(" Its other files: {}.", others.join(", "));
        }
        Ok(format!("[{heading}]\n\n{}", document.body).into())
    }

    async fn file_for_model(&self, skill: &Skill, file: &str) -> Result<ToolResult, Error> {
        let (skill, bytes) = self.read(skill, file).await?;
        let path = skill
            .root()
            .locate(file)
            .map_err(|cause| refused(skill.server(), skill.uri(), cause))?;
        let heading = format!("[The file {path} of the skill {}.]", origin(&skill));
        if let Ok(text) = str::from_utf8(&bytes) {
            return Ok(format!("{heading}\n\n{text}").into());
        }
        let resource = json!({
            "uri": skill.root().uri_of(&path),
            "mimeType": mime_guess::from_path(path.as_str()).first_or_octet_stream().as_ref(),
            "blob": BASE64_STANDARD.encode(&bytes),
        });
        let content = json!([{ "type": "text", "text": heading }, { "type": "resource", "resource": resource }]);
        Ok(ToolResult::from_raw(to_raw(&json!({ "content": content }))))
    }
}

fn origin(skill: &Skill) -> String {
    let caveat = if skill.files().is_none() { ", unverified" } else { "" };
    format!("`{}`, from the server `{}`{caveat}", skill.name(), skill.server())
}
