//! The session that is started for one background call, when its command has none.

use pegboard::config::Folders;
use tokio::sync::Mutex;

use super::{Connection, Place, SessionError};

pub(super) struct CallSession {
    place: Place,
    /// It ends when it has neither a guest nor a call, so this keeps it until the command has ended.
    kept_open: Mutex<Option<Connection>>,
}

impl CallSession {
    /// One with the config of the command's own `place`. Nothing is started yet.
    pub(super) fn new(place: &Place) -> Self {
        Self { place: place.for_one_call(), kept_open: Mutex::default() }
    }

    pub(super) async fn connect(&self, folders: &Folders) -> Result<Connection, SessionError> {
        let mut kept_open = self.kept_open.lock().await;
        if kept_open.is_none() {
            *kept_open = Some(Connection::open_or_start(folders, &self.place).await?);
        }
        Connection::open(folders, &self.place).await?.of_this_build()
    }
}
