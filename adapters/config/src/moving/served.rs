//! What Pegboard serves before a move, which the move must leave as it is.

use std::sync::Arc;

use pegboard_core::ports::RecordStore;
use pegboard_core::toolkit::label_for;
use serde_json::Value;

use super::own_file::{is_from, is_whole};
use super::translate::Obstacle;
use crate::disk::Disk;
use crate::merge::Facts;
use crate::{Config, ConfigError, Folders, Host};

/// The user's servers, outside any project.
pub(super) struct Served(Config);

impl Served {
    pub(super) fn read(folders: &Folders, store: &dyn RecordStore) -> Result<Self, ConfigError> {
        let home = folders.home.as_ref().ok_or(ConfigError::NoHome)?;
        let disk = Arc::new(Disk::default().working_in(home.clone()));
        Config::discover_on(&disk, folders, home, store).map(Self)
    }

    /// `own` is the entry of that name in `pegboard.toml`, or null.
    pub(super) fn check(&self, host: Host, name: &str, own: &Value) -> Result<(), Obstacle> {
        let describes = |facts: &Facts| {
            facts.entries.iter().any(|(client, entry)| *client == host.client() && entry == name)
        };
        let Some(server) = self.0.facts().values().find(|facts| describes(facts)) else {
            return Ok(());
        };
        // An earlier run has checked it, and was stopped halfway.
        if is_from(own, host) {
            return Ok(());
        }
        if server.is_disabled && server.started_by.contains(&host) {
            return Err(Obstacle::OffInPegboard);
        }
        let is_namesake = |other: &str| label_for(other).eq_ignore_ascii_case(&label_for(name));
        // With a `from`, the user's own entry would rank as the host's, and could lose its label.
        let lowers_rank = is_whole(own) && own["from"].is_null();
        for (label, other) in self.0.facts().iter().filter(|(_, other)| !describes(other)) {
            // Two entries that both lack a variable here can't be told apart by their values.
            let may_be_the_same = server.unset_variable.is_some() && other.unset_variable.is_some();
            if is_namesake(label) && !may_be_the_same {
                return Err(if is_whole(own) {
                    Obstacle::OtherValues
                } else {
                    Obstacle::LabelTaken
                });
            }
            if lowers_rank
                && !is_namesake(label)
                && other.entries.iter().any(|(_, it)| is_namesake(it))
            {
                return Err(Obstacle::LabelTaken);
            }
        }
        Ok(())
    }
}
