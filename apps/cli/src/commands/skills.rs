//! `skills`: finding and reading them.

use base64::prelude::{BASE64_STANDARD, Engine};
use pegboard::skills::Skill;
use pegboard::toolkit::Listing;
use pegboard::{ServerSpec, json};

use super::{content, skill_folders};
use crate::args::{self, Skills, Which};
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::table::Cell;

pub(crate) async fn skills(context: &Context<'_>, command: Skills) -> Result<Exit, CliError> {
    let skills = context.toolkit.skills();
    match command {
        Skills::List { only, refresh } => {
            let listed =
                context.wait("listing skills", skills.refresh(refresh).list(only.name())).await?;
            print_all(
                context,
                &listed,
                "there are no skills. Local ones are found under `[skills] dirs`.",
            )
        }
        Skills::Search(args) => {
            let skills = skills.refresh(args.refresh);
            let query = args.words.join(" ");
            let hits = context
                .wait(
                    "listing skills",
                    skills.search(&query, args.server.as_deref(), args.limit.map(Into::into)),
                )
                .await?;
            print_all(context, &hits, "no skill matches. `pegboard skills list` shows them all.")
        }
        Skills::Show { which, file, media } => {
            show(context, &find(context, &which).await?, file.as_deref(), &media).await
        }
        Skills::Pull { which, place, force } => {
            skill_folders::pull(context, &find(context, &which).await?, &place, force).await
        }
        Skills::Verify { words, place } => skill_folders::verify(context, &words, &place).await,
        Skills::Remove { words, place, force } => {
            skill_folders::remove(context, &words, &place, force).await
        }
    }
}

async fn find(context: &Context<'_>, which: &Which) -> Result<Skill, CliError> {
    let (server, skill) = match (&which.skill, which.server.split_once('/')) {
        (Some(skill), _) => (which.server.as_str(), skill.as_str()),
        (None, Some(both)) => both,
        (None, None) => {
            let usage =
                "name the skill's server, and then the skill. `pegboard skills list` shows both.";
            return Err(CliError::Usage(usage.to_owned()));
        }
    };
    context.wait("listing skills", context.toolkit.skills().find(Some(server), skill)).await
}

fn print_all(
    context: &Context<'_>,
    skills: &Listing<Skill>,
    if_none: &str,
) -> Result<Exit, CliError> {
    let output = context.output;
    output.check(skills)?;
    let row = |skill: &Skill| {
        let doubt = if skill.files().is_none() { "(unverified) " } else { "" };
        let is_plain = skill.uri() == format!("skill://{}/SKILL.md", skill.name());
        let shares_name = || {
            skills.iter().any(|other| {
                (other.server(), other.name()) == (skill.server(), skill.name())
                    && other.uri() != skill.uri()
            })
        };
        let name = if !is_plain && shares_name() { skill.uri() } else { skill.name() };
        [
            Cell::plain(skill.server()),
            Cell::name(name),
            Cell::summary(&format!("{doubt}{}", skill.description())),
        ]
    };
    if output.json {
        output.print_json(skills)?;
    } else if skills.is_empty() {
        output.note(if_none);
    } else {
        output.print_table(&skills.iter().map(row).collect())?;
    }
    Ok(Exit::Done)
}

async fn show(
    context: &Context<'_>,
    skill: &Skill,
    file: Option<&str>,
    media: &args::Media,
) -> Result<Exit, CliError> {
    let output = context.output;
    let skills = context.toolkit.skills();
    // From here on the skill is the manifest that the bytes were checked against.
    let (skill, mut shown, bytes) = match file {
        Some(path) => {
            let (skill, bytes) = context.wait(path, skills.read(skill, path)).await?;
            let mut shown = json!(skill);
            shown["path"] = path.into();
            match str::from_utf8(&bytes) {
                Ok(text) => shown["text"] = text.into(),
                Err(_) => shown["blob"] = BASE64_STANDARD.encode(&bytes).into(),
            }
            (skill, shown, bytes)
        }
        None => {
            let (skill, document) = context.wait(skill.name(), skills.load(skill)).await?;
            // That of a local skill was logged when it was found.
            if let Some(warning) = document.warning.filter(|_| skill.server() != ServerSpec::LOCAL)
            {
                output.warn(format_args!("SKILL.md {warning}"));
            }
            let mut shown = json!(skill);
            shown["frontmatter"] = document.frontmatter.into();
            shown["files"] = json!(skill.files());
            shown["body"] = document.body.as_str().into();
            (skill, shown, document.body.into_bytes())
        }
    };
    shown["verified"] = skill.files().is_some().into();
    if skill.files().is_none() {
        output.warn("this skill is dynamic, so its content is unverified");
    }
    if output.json {
        output.print_json(&shown)?;
    } else if !output.print_file(&bytes)? {
        let mime_type = mime_guess::from_path(file.unwrap_or_default()).first_or_octet_stream();
        output.print(&format!(
            "[{} bytes] {}",
            bytes.len(),
            content::keep(context, &bytes, mime_type.as_ref(), media)
        ))?;
    }
    Ok(Exit::Done)
}
