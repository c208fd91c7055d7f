//! Putting skills in a store, checking on them, and taking them out.

use std::sync::Arc;

use futures::future::join_all;

use super::Skills;
use crate::error::Error;
use crate::ports::SkillStore;
use crate::skills::{InstalledSkill, Installer, Skill, differing};
use crate::task::blocking;

impl Skills {
    /// Downloads `skill`, and only then replaces its folder in `store`. Says whether that changed anything.
    ///
    /// A folder that Pegboard didn't put there, that holds another skill, or that has been edited
    /// is [`Error::Occupied`], unless `force` is set.
    pub async fn pull(
        &self,
        skill: &Skill,
        store: &Arc<dyn SkillStore>,
        force: bool,
    ) -> Result<bool, Error> {
        let wanted = skill.clone();
        self.with(store, move |installer| installer.check_room(&wanted, force)).await?;
        let verified = self.download(skill).await?;
        self.with(store, move |installer| installer.install(&verified, force)).await
    }

    /// The skills that were pulled into `store`, and what has been edited in each. No server is asked.
    pub async fn installed(
        &self,
        store: &Arc<dyn SkillStore>,
    ) -> Result<Vec<InstalledSkill>, Error> {
        Ok(self.with(store, |installer| installer.all()).await?)
    }

    /// Asks each skill's server, and fills in what has changed there.
    pub async fn verify(&self, installed: &mut [InstalledSkill]) {
        let check =
            async |skill: &mut InstalledSkill| match self.get(&skill.server, &skill.uri).await {
                Ok(current) => skill.changed = differing(&skill.pulled, Some(&current)),
                Err(Error::Unknown { what: "skill", .. } | Error::Verification { .. }) => {
                    skill.changed = differing(&skill.pulled, None)
                }
                Err(error) => skill.error = Some(error),
            };
        let mut checks = Vec::new();
        for skill in installed {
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
        self.with(store, move |installer| installer.remove(&skill, force)).await
    }

    async fn with<T: Send + 'static>(
        &self,
        store: &Arc<dyn SkillStore>,
        work: impl FnOnce(Installer<'_>) -> T + Send + 'static,
    ) -> T {
        let store = Arc::clone(store);
        blocking(&*self.toolkit.0.runtime, move || work(Installer(&*store))).await
    }
}
