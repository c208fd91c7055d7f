//! The toolkit that the flags describe, and how a command waits for it.

use std::path::PathBuf;
use std::sync::Arc;

use pegboard::config::Folders;
use pegboard::store::ConfiguredStore;
use pegboard::{Limits, Toolkit};

use crate::args::{Cli, Command};
use crate::error::CliError;
use crate::output::Output;
use crate::person::Person;
use crate::session::{self, Ask, SessionClient};
use crate::signals::{self, Interruption};
use crate::wiring::{self, Wiring};
use crate::{program, shell};

pub(crate) struct Context<'a> {
    pub(crate) toolkit: Toolkit,
    pub(crate) output: &'a Output,
    pub(crate) folders: Folders,
    pub(crate) store: ConfiguredStore,
    /// The folder of the embedding model.
    pub(crate) model: PathBuf,
    pub(crate) limits: Limits,
    pub(crate) person: Person,
    pub(crate) is_via_gateway: bool,
    pub(crate) sessions: Arc<SessionClient>,
    /// What a session's config must be, for it to search in our place.
    pub(crate) config_digest: Option<String>,
    pub(crate) ranker: String,
    /// The flags that choose these servers, for a command that we suggest.
    flags: Vec<String>,
    interruption: Interruption,
}

impl<'a> Context<'a> {
    pub(crate) async fn open(cli: &mut Cli, output: &'a Output) -> Result<Self, CliError> {
        let (wiring, sessions) = session::join(cli, output).await?;
        let Cli { global, command } = cli;
        let Wiring { mut builder, folders, store, model, limits, ranker, .. } = wiring;
        let sessions = Arc::new(sessions);
        let mut config_digest = None;
        match command {
            // A search may start servers, to list them.
            Command::Search(search) if sessions.has_its_sessions_variables() && !search.refresh => {
                config_digest = Some(builder.clone().configuration().digest(&sessions.project()));
            }
            Command::Tools(_) | Command::Describe { .. } | Command::Review(_) => {
                sessions.ask::<()>(&Ask::RenewLists).await;
            }
            // The session's connection may belong to the account that opened it.
            Command::Login { server, .. } | Command::Logout { server } => {
                sessions.ask::<bool>(&Ask::Stop { server: server.clone() }).await;
            }
            _ => {}
        }
        if !matches!(command, Command::Login { .. } | Command::Logout { .. })
            && global.via.is_none()
        {
            builder = builder.project(sessions.project()).sessions(sessions.clone());
        }
        if matches!(command, Command::Search(_))
            && !sessions.has_joined()
            && let Some(build) = program::build_stamp()
        {
            builder = builder.for_one_search(build);
        }
        let person = Person::new(command, output.spinner.clone());
        let toolkit = builder
            .interaction(person.clone())
            .watch(false)
            .wait_for_vectors(output.spinner.counter("tools embedded"))
            .build()?;
        Ok(Self {
            interruption: signals::catch(toolkit.clone()),
            flags: wiring::flags(global),
            is_via_gateway: global.via.is_some(),
            toolkit,
            output,
            folders,
            store,
            model,
            limits,
            person,
            sessions,
            config_digest,
            ranker,
        })
    }

    /// A command on the same servers, quoted for the shell.
    pub(crate) fn command_line(&self, words: &[impl AsRef<str>]) -> String {
        let words = self.flags.iter().map(String::as_str).chain(words.iter().map(AsRef::as_ref));
        shell::command_line(std::iter::once("pegboard").chain(words))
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
