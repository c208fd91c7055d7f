//! `trust`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use pegboard::adapters::FsStore;
use pegboard::config::{self, Exposure, Folders, ProjectFile};
use pegboard::text::visible;
use serde_json::{Value, json};

use crate::error::{CliError, Exit};
use crate::output::Output;
use crate::wiring;

pub(super) fn trust(output: &Output, folders: &Folders, yes: bool) -> Result<Exit, CliError> {
    let config = wiring::discover(folders)?;
    config.warnings.iter().for_each(|warning| output.warn(warning));
    let waiting: Vec<_> = config.project.iter().filter(|file| !file.is_trusted).collect();
    if waiting.is_empty() {
        let message = if config.project.is_empty() {
            "this project has no file that needs trust."
        } else {
            "this project's files are trusted already."
        };
        return output.done(message, &json!([]));
    }
    let review: String = waiting.iter().map(|file| describe(file)).collect();
    if output.json {
        write!(io::stderr(), "{review}")?;
    } else {
        output.print_data(&review)?;
    }
    if !yes {
        confirm()?;
    }
    let store = FsStore::new(&folders.state);
    waiting.iter().try_for_each(|file| file.trust(&store))?;
    output.done(
        "trusted, until one of these files changes.",
        &paths(waiting.iter().map(|file| &file.path)),
    )
}

pub(super) fn revoke(output: &Output, folders: &Folders) -> Result<Exit, CliError> {
    let revoked = config::revoke_trust(folders, Path::new("."), &FsStore::new(&folders.state))?;
    output.done("this project's files are not trusted.", &paths(&revoked))
}

fn paths<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Value {
    files.into_iter().map(|path| json!({"file": path.to_string_lossy()})).collect()
}

fn confirm() -> Result<(), CliError> {
    if !io::stdin().is_terminal() {
        return Err(CliError::NotTrusted("Run this at a terminal, or add --yes."));
    }
    write!(io::stderr(), "Trust these files? [y/N] ")?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    let is_yes = matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes");
    if is_yes { Ok(()) } else { Err(CliError::NotTrusted("None of their servers will start.")) }
}

/// Nothing is cut short or left invisible, since that is where a command would hide.
fn describe(file: &ProjectFile) -> String {
    let changed = if file.has_changed { " (it, or a file that it names, has changed)" } else { "" };
    let mut lines = vec![format!("{}{changed}", file.path.display())];
    lines.extend(file.servers.iter().flat_map(facts));
    lines.extend(file.settings.iter().map(|setting| format!("  {setting}")));
    lines.iter().map(|line| visible(line, usize::MAX) + "\n").chain(["\n".to_owned()]).collect()
}

fn facts(server: &Exposure) -> Vec<String> {
    let quoted = |word: &String| {
        if word.is_empty() || word.contains([' ', '"']) {
            format!("{word:?}")
        } else {
            word.clone()
        }
    };
    let mut facts = Vec::new();
    if server.command.is_empty() && server.url.is_none() {
        facts.push("can turn on your own server of this name".to_owned());
    } else if server.overrides {
        facts.push("replaces your own server of this name, and its tool filters".to_owned());
    }
    facts.extend(server.is_disabled.then(|| "is switched off".to_owned()));
    if !server.command.is_empty() {
        let how = match server.sandbox {
            Some(_) => "in a sandbox",
            None => "as you and with your whole environment",
        };
        let words: Vec<_> = server.command.iter().map(quoted).collect();
        facts.push(format!("runs, {how}: {}", words.join(" ")));
    }
    facts.extend(server.sandbox.iter().map(|sandbox| format!("has the sandbox {sandbox}")));
    facts.extend(server.cwd.iter().map(|cwd| format!("in the folder {cwd}")));
    facts.extend(server.env.iter().map(|(name, value)| format!("sets {name}={value}")));
    facts.extend(server.env_file.iter().map(|path| {
        format!("sets any variable that {} does, which can change what runs", path.display())
    }));
    facts.extend(server.url.iter().map(|url| format!("connects to {url}")));
    facts.extend(server.issuer.iter().map(|issuer| format!("signs in at {issuer}")));
    facts.extend(server.idp_issuer.iter().map(|idp| format!("uses your sign-in at {idp}")));
    facts.extend(server.assertion_file.iter().map(|path| format!("sends the JWT in {path}")));
    facts.extend(
        server
            .inputs
            .iter()
            .map(|(id, default)| format!("fills in ${{input:{id}}} with {default}")),
    );
    facts.extend(server.variables.iter().map(|name| format!("gets the variable {name}")));
    facts.extend(
        server
            .files
            .iter()
            .filter(|path| server.env_file.as_ref() != Some(path))
            .map(|path| format!("gets the contents of {}", path.display())),
    );
    [format!("  {}", server.name)]
        .into_iter()
        .chain(facts.into_iter().map(|fact| format!("    {fact}")))
        .collect()
}
