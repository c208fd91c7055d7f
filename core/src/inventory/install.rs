//! Putting skills in a store, checking on them, and taking them out.

use std::sync::Arc;

use futures::future::join_all;

use super::{Skills, refused};
use crate::model::Error;
use crate::model::skill::{Skill, SkillError};
use crate::ports::{SkillStore, blocking};
use crate::skills::{InstalledSkill, Installer, differing};

impl Skills {
    /// Downloads `skill`, and only then replaces its folder in `store`. Says whether that changed anything.
    ///
    /// A folder that Pegboard didn't put there, that holds another skill, or that has been edited
    /// is [`Error::Occupied`], unless `force` is set. A local skill's own source is never replaced.
    pub async fn pull(
        &self,
        skill: &Skill,
        store: &Arc<dyn SkillStore>,
        force: bool,
    ) -> Result<bool, Error> {
        let wanted = skill.clone();
        let room =
            self.with_installer(store, move |installer| installer.check_room(&wanted, force)).await;
        let may_replace = force || !matches!(room, Ok(None));
        let mut current = None;
        if may_replace
            && let Ok((latest, source)) = self.get_with_source(skill.server(), skill.uri()).await
        {
            if let Some(source) = source {
                self.check_apart(skill, source, store).await?;
            }
            current = Some(latest);
        }
        // A list may lag, and an update must agree with `verify`, which asks for the skill itself.
        let is_update = room?.is_some();
        if !is_update {
            current = None;
        }
        let verified = self.download(current.as_ref().unwrap_or(skill)).await?;
        self.with_installer(store, move |installer| installer.install(&verified, force)).await
    }

    /// A source has files that are no part of its skill, such as `.git`, and a pull would lose them.
    async fn check_apart(
        &self,
        skill: &Skill,
        source: String,
        store: &Arc<dyn SkillStore>,
    ) -> Result<(), Error> {
        let name = skill.name().to_owned();
        let cause = SkillError::new(
            &source,
            "is its source, which the pull would replace. Pull it to another folder",
        );
        if self.with_installer(store, move |installer| installer.0.contains(&name, &source)).await {
            return Err(refused(skill.server(), skill.uri(), cause));
        }
        Ok(())
    }

    /// The skills that were pulled into `store`, and what has been edited in each. No server is asked.
    pub async fn installed(
        &self,
        store: &Arc<dyn SkillStore>,
    ) -> Result<Vec<InstalledSkill>, Error> {
        Ok(self.with_installer(store, |installer| installer.all()).await?)
    }

    /// Asks each skill's server, and fills in what has changed there.
    pub async fn verify(&self, installed: &mut [InstalledSkill]) {
        let check = async |skill: &mut InstalledSkill| match self
            .get(&skill.server, &skill.uri)
            .await
        {
            Ok(current) => skill.changed = differing(&skill.pulled, Some(&current)),
            Err(error @ (Error::Unknown { what: "skill", .. } | Error::Verification { .. })) => {
                skill.is_gone = matches!(error, Error::Unknown { .. });
                skill.changed = differing(&skill.pulled, None);
            }
            Err(error) => skill.error = Some(error),
        };
        let mut checks = Vec::new();
        for skill in installed.iter_mut().filter(|skill| skill.receipt_fault.is_none()) {
            checks.push(check(skill));
        }
        join_all(checks).await;
    }

    /// Deletes a skill's folder. One that has been edited is [`Error::Occupied`], unless `force` is set.
    pub async fn remove(
        &self,
        skill: &InstalledSkill,
        store: &Arc<dyn SkillStore>,
        force: bool,
    ) -> Result<(), Error> {
        let skill = skill.clone();
        self.with_installer(store, move |installer| installer.remove(&skill, force)).await
    }

    async fn with_installer<T: Send + 'static>(
        &self,
        store: &Arc<dyn SkillStore>,
        work: impl FnOnce(Installer<'_>) -> T + Send + 'static,
    ) -> T {
        let store = Arc::clone(store);
        blocking(self.registry.runtime(), move || work(Installer(&*store))).await
    }
}
