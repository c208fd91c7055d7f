//! The toolkit that the flags describe, and how a command waits for it.

use std::path::{Path, PathBuf};

use pegboard::config::{Config, Folders};
use pegboard::text::one_line;
use pegboard::{Limits, Toolkit};

use crate::args::Cli;
use crate::error::CliError;
use crate::output::Output;
use crate::person::Person;
use crate::signals::{self, Interruption};

pub(crate) struct Session<'a> {
    pub(crate) toolkit: Toolkit,
    pub(crate) output: &'a Output,
    pub(crate) folders: Folders,
    /// The folder of the embedding model.
    pub(crate) model: PathBuf,
    pub(crate) limits: Limits,
    pub(crate) person: Person,
    /// The flags that choose these servers, for a command that we suggest.
    flags: Vec<String>,
    interruption: Interruption,
}

impl<'a> Session<'a> {
    pub(crate) fn open(
        Cli { global, command }: &Cli,
        output: &'a Output,
    ) -> Result<Self, CliError> {
        allow_many_pipes();
        let folders = Folders::locate()?;
        let discovers = global.config.is_empty() && !global.demo;
        let config = if discovers {
            Config::discover(&folders, Path::new(""))?
        } else {
            Config::with_files(&folders, &global.config)?
        };
        config.warnings.iter().for_each(|warning| output.warn(warning));
        if config.servers.is_empty() && discovers && command.uses_servers() {
            let user_file = folders.user_file();
            output.warn(format_args!(
                "no servers are set up. Add one to {} or ./pegboard.toml, name a client's file with --config, or try --demo.",
                user_file.display()
            ));
        }
        let limits = config.limits.clone();
        let model = config.model_dir.clone().unwrap_or_else(|| folders.model());
        let person = Person::new(command, output.spinner.clone());
        let mut builder = pegboard::builder()
            .interaction(person.clone())
            .config(config)
            .folders(&folders)
            .watch(false)
            .wait_for_vectors(output.spinner.counter("tools embedded"));
        let mut flags: Vec<String> = global
            .config
            .iter()
            .flat_map(|file| ["--config".to_owned(), file.display().to_string()])
            .collect();
        if let Some(ranker) = command.ranker() {
            builder = builder.ranker_named(ranker);
        }
        if global.demo {
            builder = builder.server(pegboard::demo::server());
            flags.push("--demo".to_owned());
        }
        let toolkit = builder.build()?;
        Ok(Self {
            interruption: signals::catch(toolkit.clone()),
            toolkit,
            output,
            folders,
            model,
            limits,
            person,
            flags,
        })
    }

    /// A command on the same servers, quoted for the shell.
    pub(crate) fn command_line(&self, words: &[impl AsRef<str>]) -> String {
        let words = self.flags.iter().map(String::as_str).chain(words.iter().map(AsRef::as_ref));
        std::iter::once("pegboard").chain(words).map(quoted).collect::<Vec<_>>().join(" ")
    }

    /// Waits for `work` behind a spinner. A signal cancels it.
    pub(crate) async fn wait<T, E: Into<CliError>>(
        &self,
        doing: &str,
        work: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T, CliError> {
        let outcome = tokio::select! {
            outcome = work.into_future() => outcome.map_err(Into::into),
            number = self.interruption.clone() => Err(CliError::Interrupted(number)),
            never = self.output.spinner.spin(doing) => match never {},
        };
        self.output.spinner.clear();
        outcome
    }
}

fn quoted(word: &str) -> String {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "_-./=:,@+".contains(character);
    if word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", one_line(word, 2000).replace('\'', r"'\''"))
    }
}

/// Each running server takes four descriptors, and macOS allows only 256 until it is asked.
fn allow_many_pipes() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        const WANTED: u64 = 10_240;
        let limit = getrlimit(Resource::Nofile);
        let current =
            limit.current.map(|current| current.max(WANTED.min(limit.maximum.unwrap_or(WANTED))));
        setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
    }
}
