//! Searching in a session, whose lists and indexes are already in memory.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use pegboard::config::Folders;
use pegboard::ports::Ranker;
use pegboard::session::Session;
use tokio::sync::Mutex;

use super::SearchRequest;
use crate::commands::Found;
use crate::error::CliError;

/// A ranker's name, the model's folder, and when that last changed: a pull changes what `auto` means.
type RankerKey = (String, PathBuf, Option<SystemTime>);

pub(super) struct Searches {
    folders: Folders,
    rankers: Mutex<HashMap<RankerKey, Arc<dyn Ranker>>>,
    /// When a list had last been saved, at the latest search.
    lists_saved_at: Mutex<Option<SystemTime>>,
}

impl Searches {
    pub(super) fn new(folders: &Folders) -> Self {
        Self {
            folders: folders.clone(),
            rankers: Mutex::default(),
            lists_saved_at: Mutex::default(),
        }
    }

    pub(super) async fn run(
        &self,
        session: &Session,
        request: SearchRequest,
    ) -> Result<Found, CliError> {
        self.follow_saved_lists(session).await;
        let ranker = self.ranker(request.ranker, request.model).await?;
        let mut search = session.toolkit().search(request.query).ranker(ranker);
        if let Some(limit) = request.limit {
            search = search.limit(limit);
        }
        if let Some(server) = request.server {
            search = search.server(server);
        }
        // The command would have logged them itself.
        let (outcome, warnings) = crate::log::with_warnings(search.into_future()).await;
        let mut found = Found::new(outcome, request.is_json)?;
        found.warnings.splice(..0, warnings);
        Ok(found)
    }

    /// A command that runs alone reads the saved lists, which any process may have renewed.
    async fn follow_saved_lists(&self, session: &Session) {
        let saved_at = changed_at(&self.folders.state.join("catalogue"));
        let mut known = self.lists_saved_at.lock().await;
        if *known != saved_at {
            *known = saved_at;
            session.reread_saved_lists();
        }
    }

    async fn ranker(&self, name: String, model: PathBuf) -> Result<Arc<dyn Ranker>, CliError> {
        let key = (name.clone(), model.clone(), changed_at(&model));
        let mut rankers = self.rankers.lock().await;
        if let Some(ranker) = rankers.get(&key) {
            return Ok(Arc::clone(ranker));
        }
        let builder = pegboard::builder().model(model).folders(&self.folders).ranker_named(name);
        let ranker = builder.wait_for_vectors(|_, _| {}).build_ranker()?;
        rankers.insert(key, Arc::clone(&ranker));
        Ok(ranker)
    }
}

/// When a file was last saved in `folder`. Pegboard saves each by renaming it, which changes this.
fn changed_at(folder: &Path) -> Option<SystemTime> {
    fs::metadata(folder).and_then(|folder| folder.modified()).ok()
}
