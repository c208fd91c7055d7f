//! `skills pull`, `verify` and `remove`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pegboard::adapters::FsSkillStore;
use pegboard::json;
use pegboard::ports::SkillStore;
use pegboard::skills::{InstalledSkill, Skill};
use pegboard::text::printable;

use crate::args::Place;
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::table::Cell;

fn store(folder: &Path) -> Arc<dyn SkillStore> {
    Arc::new(FsSkillStore::new(folder))
}

pub(super) async fn pull(
    context: &Context<'_>,
    skill: &Skill,
    place: &Place,
    force: bool,
) -> Result<Exit, CliError> {
    let folder = place.dir.clone().unwrap_or_else(|| context.folders.skills.join(skill.server()));
    let changed = context
        .wait(skill.name(), context.toolkit.skills().pull(skill, &store(&folder), force))
        .await?;
    let path = folder.join(skill.name()).display().to_string();
    if !context.output.json {
        context.output.print(&printable(&path))?;
    }
    let pulled = json!({ "server": skill.server(), "uri": skill.uri(), "name": skill.name(), "path": path, "changed": changed });
    context.output.done(
        if changed { "the skill is verified and pulled." } else { "the skill is up to date." },
        &pulled,
    )
}

pub(super) async fn verify(
    context: &Context<'_>,
    words: &[String],
    place: &Place,
) -> Result<Exit, CliError> {
    let (folders, mut skills): (Vec<_>, Vec<_>) =
        installed(context, words, place).await?.into_iter().unzip();
    let ask = async {
        context.toolkit.skills().verify(&mut skills).await;
        Ok::<_, CliError>(())
    };
    context.wait("asking the servers", ask).await?;
    let output = context.output;
    if output.json {
        let row = |(skill, folder): (&InstalledSkill, &PathBuf)| {
            json!({
                "server": skill.server, "uri": skill.uri, "name": skill.name, "path": folder.join(&skill.name).display().to_string(),
                "edited": skill.edited, "changed": skill.changed, "gone": skill.is_gone,
                "error": receipt_fault(skill, folder).or(skill.error.as_ref().map(ToString::to_string)),
            })
        };
        output.print_json(&skills.iter().zip(&folders).map(row).collect::<Vec<_>>())?;
    } else if skills.is_empty() {
        output.note("no skill has been pulled there.");
    } else {
        output.print_table(
            &skills
                .iter()
                .zip(&folders)
                .map(|(skill, folder)| {
                    [
                        Cell::plain(&skill.server),
                        Cell::name(&skill.name),
                        Cell::plain(
                            &receipt_fault(skill, folder).unwrap_or_else(|| standing(skill)),
                        ),
                    ]
                })
                .collect(),
        )?;
    }
    let errors = || skills.iter().filter_map(|skill| skill.error.as_ref());
    errors().for_each(|error| output.warn(error));
    let differs = skills.iter().any(|skill| {
        skill.receipt_fault.is_some() || !skill.edited.is_empty() || !skill.changed.is_empty()
    });
    Ok(if differs { Exit::Refused } else { errors().next().map_or(Exit::Done, Exit::from) })
}

fn receipt_fault(skill: &InstalledSkill, folder: &Path) -> Option<String> {
    let receipt = FsSkillStore::new(folder).receipt_path(&skill.name);
    skill.receipt_fault.as_ref().map(|fault| format!("its receipt {} {fault}", receipt.display()))
}

fn standing(skill: &InstalledSkill) -> String {
    let at = |what: &str, paths: &[String]| {
        (!paths.is_empty()).then(|| format!("{what}: {}", paths.join(", ")))
    };
    let on_server = if skill.is_gone {
        Some("no longer on its server".to_owned())
    } else {
        at("changed on its server", &skill.changed)
    };
    let mut facts: Vec<_> =
        at("edited locally", &skill.edited).into_iter().chain(on_server).collect();
    facts.extend(skill.error.as_ref().map(|_| "its server could not be asked".to_owned()));
    if facts.is_empty() { "ok".to_owned() } else { facts.join("; ") }
}

pub(super) async fn remove(
    context: &Context<'_>,
    words: &[String],
    place: &Place,
    force: bool,
) -> Result<Exit, CliError> {
    let found = installed(context, words, place).await?;
    let [(folder, skill)] = &found[..] else {
        let all: Vec<_> =
            found.iter().map(|(_, skill)| format!("{} {}", skill.server, skill.uri)).collect();
        return Err(CliError::Usage(format!(
            "several pulled skills have that name. Name one: {}",
            all.join(", ")
        )));
    };
    context.wait("removing", context.toolkit.skills().remove(skill, &store(folder), force)).await?;
    let path = folder.join(&skill.name).display().to_string();
    context.output.done(
        format_args!("removed {path}."),
        &json!({ "server": skill.server, "uri": skill.uri, "name": skill.name, "path": path }),
    )
}

/// The pulled skills that `[SERVER] SKILL` names, or all, each with the folder that it is in.
async fn installed(
    context: &Context<'_>,
    words: &[String],
    place: &Place,
) -> Result<Vec<(PathBuf, InstalledSkill)>, CliError> {
    let mut folders: Vec<PathBuf> = match &place.dir {
        Some(dir) if !dir.is_dir() => {
            return Err(CliError::Usage(format!("{} is no folder", dir.display())));
        }
        Some(dir) => vec![dir.clone()],
        None => context
            .folders
            .skills
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.is_dir())
            .collect(),
    };
    folders.sort();
    let is_named = |skill: &InstalledSkill, folder: &Path| {
        // Without its receipt, only our own layout says which server a skill is from.
        let is_from = |server: &String| match skill.receipt_fault {
            None => *server == skill.server,
            Some(_) => place.dir.is_some() || folder.ends_with(server),
        };
        let Some((name, server)) = words.split_last() else { return true };
        let full_name = format!("{}/{}", skill.server, skill.name);
        [&skill.name, &skill.uri, &full_name].contains(&name) && server.iter().all(is_from)
    };
    let mut found = Vec::new();
    for folder in folders {
        let all = context
            .wait("checking files", context.toolkit.skills().installed(&store(&folder)))
            .await?;
        found.extend(
            all.into_iter()
                .filter(|skill| is_named(skill, &folder))
                .map(|skill| (folder.clone(), skill)),
        );
    }
    if found.is_empty() && !words.is_empty() {
        return Err(CliError::Usage(format!(
            "no skill `{}` has been pulled there. `pegboard skills verify` lists those that have.",
            words.join(" ")
        )));
    }
    Ok(found)
}
