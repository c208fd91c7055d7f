//! Searching in a session, whose lists and indexes are already in memory.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use pegboard::adapters::MiniLm;
use pegboard::config::Folders;
use pegboard::ports::Ranker;
use pegboard::session::Session;
use tokio::sync::Mutex;

use super::SearchRequest;
use crate::commands::Found;
use crate::error::CliError;

/// What `auto` means depends on whether the model is there, so that is part of the key.
type RankerKey = (String, PathBuf, bool);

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
        Ok(Found::new(search.await, request.is_json)?)
    }

    /// A command that runs alone reads the saved lists, which any process may have renewed.
    async fn follow_saved_lists(&self, session: &Session) {
        // A record is saved by renaming it into its folder.
        let folder = fs::metadata(self.folders.state.join("catalogue"));
        let saved_at = folder.and_then(|folder| folder.modified()).ok();
        let mut known = self.lists_saved_at.lock().await;
        if *known != saved_at {
            *known = saved_at;
            session.reread_saved_lists();
        }
    }

    async fn ranker(&self, name: String, model: PathBuf) -> Result<Arc<dyn Ranker>, CliError> {
        let may_use_model = matches!(&*name, "auto" | "hybrid");
        let has_model = may_use_model && MiniLm::new(&model).is_present();
        let key = (name.clone(), model.clone(), has_model);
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
