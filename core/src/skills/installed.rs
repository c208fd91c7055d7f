//! Which folders in a [`SkillStore`] are ours, and whether they are as we left them.
//!
//! A folder and its receipt can't change in one step. So the receipt first names both the old files
//! and the new, and whichever of those a crash leaves in the folder is recognised. All of this blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use crate::base::json::to_raw;
use crate::model::Error;
use crate::model::skill::receipt::{Contents, FORMAT, Receipt};
use crate::model::skill::{Skill, SkillPath, VerifiedSkill, check_name, digest_of};
use crate::ports::SkillStore;

/// A skill that was pulled, and how it stands.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct InstalledSkill {
    /// Its name, and its folder's.
    pub name: String,
    /// The label of the server that it came from.
    pub server: String,
    /// Its URI there.
    pub uri: String,
    /// The files that were edited, added or removed here.
    pub edited: Vec<String>,
    /// The files that now differ on the server, once that has been asked. If the skill is gone
    /// there, all of them.
    pub changed: Vec<String>,
    /// Whether its server has said that it has no such skill.
    pub is_gone: bool,
    /// What is wrong with its receipt, such as `is damaged: …`. Then nothing is known but its name.
    pub receipt_fault: Option<String>,
    /// Why the server could not be asked.
    pub error: Option<Error>,
    pub(crate) pulled: Contents,
}

impl InstalledSkill {
    fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            server: String::new(),
            uri: String::new(),
            edited: Vec::new(),
            changed: Vec::new(),
            is_gone: false,
            receipt_fault: None,
            error: None,
            pulled: Contents::new(),
        }
    }

    /// Why its folder may hold something that was not pulled, and so should be kept.
    fn reason_to_keep(&self) -> Option<String> {
        if let Some(fault) = &self.receipt_fault {
            Some(format!("its receipt {fault}"))
        } else if !self.edited.is_empty() {
            Some(format!("it has been edited ({})", self.edited.join(", ")))
        } else {
            None
        }
    }

    /// Why `skill` may not take its folder.
    fn conflict_with(&self, skill: &Skill) -> Option<String> {
        let is_same_skill = self.server == skill.server() && self.uri == skill.uri();
        if self.receipt_fault.is_none() && !is_same_skill {
            return Some(format!("it holds {} from {}", self.uri, self.server));
        }
        self.reason_to_keep()
    }
}

fn contents_of(skill: &Skill) -> Contents {
    skill
        .files()
        .unwrap_or_default()
        .iter()
        .map(|file| (file.path.to_string(), (file.digest.clone(), file.size)))
        .collect()
}

/// The paths at which `skill`, or its absence, is not what was `pulled`.
pub(crate) fn differing(pulled: &Contents, skill: Option<&Skill>) -> Vec<String> {
    let now = skill.map(contents_of).unwrap_or_default();
    let paths: BTreeSet<&String> = pulled.keys().chain(now.keys()).collect();
    paths.into_iter().filter(|path| pulled.get(*path) != now.get(*path)).cloned().collect()
}

/// What a file manager, or running a skill's script, leaves behind.
fn is_ignored(path: &str) -> bool {
    path.split('/').any(|part| matches!(part, ".DS_Store" | "Thumbs.db" | "__pycache__"))
}

/// Installs, inspects and removes the skills in a store.
pub(crate) struct Installer<'a>(pub(crate) &'a dyn SkillStore);

impl Installer<'_> {
    pub(crate) fn all(&self) -> io::Result<Vec<InstalledSkill>> {
        let mut names = self.0.names()?;
        names.retain(|name| check_name(name).is_ok());
        names.sort();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let _lock = self.0.lock()?;
        names.iter().filter_map(|name| self.inspect(name).transpose()).collect()
    }

    /// Fails if putting `skill` in its folder would lose something. Gives what is installed there now.
    pub(crate) fn check_room(
        &self,
        skill: &Skill,
        force: bool,
    ) -> Result<Option<InstalledSkill>, Error> {
        let name = skill.name();
        let installed = self.inspect(name)?;
        if force || !self.has_folder(name)? {
            return Ok(installed);
        }
        let conflict = match &installed {
            Some(installed) => installed.conflict_with(skill),
            None => Some("Pegboard didn't put it there".to_owned()),
        };
        match conflict {
            Some(reason) => Err(Error::Occupied { name: name.to_owned(), reason }),
            None => Ok(installed),
        }
    }

    /// Says whether anything had to change.
    pub(crate) fn install(&self, verified: &VerifiedSkill, force: bool) -> Result<bool, Error> {
        let _lock = self.0.lock()?;
        let skill = verified.skill();
        let old = self.check_room(skill, force)?;
        let new = contents_of(skill);
        let is_current = old.as_ref().is_some_and(|old| old.pulled == new && old.edited.is_empty());
        let mut receipt = Receipt {
            format: FORMAT,
            server: skill.server().to_owned(),
            uri: skill.uri().to_owned(),
            versions: vec![new],
        };
        if !is_current {
            receipt.versions.push(old.map(|old| old.pulled).unwrap_or_default());
            self.write_receipt(skill.name(), &receipt)?;
            self.0.replace(verified)?;
            receipt.versions.pop();
        }
        self.write_receipt(skill.name(), &receipt)?;
        Ok(!is_current)
    }

    /// Without `force`, fails if the folder may hold something that was not pulled.
    pub(crate) fn remove(&self, installed: &InstalledSkill, force: bool) -> Result<(), Error> {
        let _lock = self.0.lock()?;
        let name = &installed.name;
        let Some(current) = self.inspect(name)? else { return Ok(()) };
        if !force
            && let Some(reason) = current.reason_to_keep()
            && self.has_folder(name)?
        {
            return Err(Error::Occupied { name: name.clone(), reason });
        }
        Ok(self.0.remove(name)?)
    }

    fn has_folder(&self, name: &str) -> io::Result<bool> {
        Ok(self.0.files(name)?.is_some())
    }

    fn write_receipt(&self, name: &str, receipt: &Receipt) -> io::Result<()> {
        self.0.put_receipt(name, to_raw(receipt).get().as_bytes())
    }

    /// `None` if there is no receipt, or the first pull into this folder was not finished.
    fn inspect(&self, name: &str) -> io::Result<Option<InstalledSkill>> {
        let Some(bytes) = self.0.receipt(name)? else { return Ok(None) };
        let unknown = InstalledSkill::named(name);
        let Receipt { server, uri, versions, .. } = match Receipt::read(&bytes) {
            Ok(receipt) => receipt,
            Err(fault) => {
                return Ok(Some(InstalledSkill { receipt_fault: Some(fault), ..unknown }));
            }
        };
        let present: BTreeMap<_, _> = self.0.files(name)?.unwrap_or_default().into_iter().collect();
        // After a crash the receipt names two versions. The folder holds the one with fewer edits.
        let mut compared = Vec::new();
        for pulled in versions {
            let edited = self.edited(name, &pulled, &present)?;
            compared.push((edited, pulled));
        }
        match compared.into_iter().min_by_key(|(edited, _)| edited.len()) {
            Some((edited, pulled)) if !pulled.is_empty() => {
                Ok(Some(InstalledSkill { server, uri, edited, pulled, ..unknown }))
            }
            _ => Ok(None),
        }
    }

    /// The paths at which the files that are `present` differ from those that were `pulled`.
    fn edited(
        &self,
        name: &str,
        pulled: &Contents,
        present: &BTreeMap<String, Option<u64>>,
    ) -> io::Result<Vec<String>> {
        let mut edited: Vec<String> = present
            .keys()
            .filter(|path| !pulled.contains_key(*path) && !is_ignored(path))
            .cloned()
            .collect();
        for (path, (digest, size)) in pulled {
            let has_same_size = present.get(path) == Some(&Some(*size));
            if !has_same_size || !self.has_digest(name, path, digest)? {
                edited.push(path.clone());
            }
        }
        edited.sort();
        Ok(edited)
    }

    fn has_digest(&self, name: &str, path: &str, digest: &str) -> io::Result<bool> {
        let Ok(path) = SkillPath::new(path) else { return Ok(false) };
        Ok(digest_of(&self.0.read(name, &path)?) == digest)
    }
}
