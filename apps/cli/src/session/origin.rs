//! Where a pending request began, so that `resume` goes on there and acts on the same things.

use pegboard::config::{Folders, SessionSettings};
use serde::{Deserialize, Serialize};

use super::memos::Memo;
use super::{Connection, Place, variables};
use crate::error::CliError;

#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    /// The session of the command that made it.
    pub(super) place: Place,
    /// The session that ran its server, with its id. `None` if that ran alone.
    pub(super) session: Option<(Place, String)>,
    /// A digest of the variables that it was made with. A remote server has none.
    pub(super) variables: Option<String>,
}

impl Origin {
    pub(super) fn of(folders: &Folders, id: &str) -> Option<Self> {
        Memo::new(folders, &["id", id]).read()
    }

    pub(super) fn save(&self, folders: &Folders, id: &str) {
        Memo::new(folders, &["id", id]).write(self);
    }

    /// The session that ran its server, if that very one is still running.
    ///
    /// # Errors
    /// If it isn't, and this terminal has other variables than the request was made with.
    pub(super) async fn session_to_resume_in(
        &self,
        folders: &Folders,
        settings: &SessionSettings,
    ) -> Result<Option<Place>, CliError> {
        if let Some((place, id)) = &self.session
            && let Ok(connection) = Connection::open(folders, place).await
            && connection.greeting.id == *id
        {
            return Ok(Some(place.clone()));
        }
        if self.variables.as_ref().is_some_and(|theirs| *theirs != variables::digest(settings)) {
            return Err(CliError::Usage(
                "that request was made with other variables than this terminal has, and no session has kept its server. \
                 Resume it with the same variables, or make the call again."
                    .to_owned(),
            ));
        }
        Ok(None)
    }
}
