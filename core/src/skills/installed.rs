//! Which folders in a [`SkillStore`] are ours, and whether they are as we left them.
//!
//! A folder and its receipt can't change in one step. So the receipt first names both the old files
//! and the new, and whichever of those a crash leaves in the folder is recognised. All of this blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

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
    /// The files that now differ on the server, once that has been asked. If the skill is gone there, all of them.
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

    /// Why its folder may hold something that was not pulled.
    fn doubt(&self) -> Option<String> {
        let edits = || format!("it has been edited ({})", self.edited.join(", "));
        let fault = self.receipt_fault.as_ref().map(|fault| format!("its receipt {fault}"));
        fault.or_else(|| (!self.edited.is_empty()).then(edits))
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
fn is_litter(path: &str) -> bool {
    path.split('/').any(|part| matches!(part, ".DS_Store" | "Thumbs.db" | "__pycache__"))
}

pub(crate) struct Installer<'a>(pub(crate) &'a dyn SkillStore);

impl Installer<'_> {
    pub(crate) fn all(&self) -> io::Result<Vec<InstalledSkill>> {
        let mut names = self.0.names()?;
        names.retain(|name| check_name(name).is_ok());
        names.sort();
        let _lock = (!names.is_empty()).then(|| self.0.lock()).transpose()?;
        names.iter().filter_map(|name| self.inspect(name).transpose()).collect()
    }

    /// Fails if putting `skill` in its folder would lose something. Gives what is there of it.
    pub(crate) fn check_room(
        &self,
        skill: &Skill,
        force: bool,
    ) -> Result<Option<InstalledSkill>, Error> {
        let (name, ours) = (skill.name(), self.inspect(skill.name())?);
        let reason = match &ours {
            _ if force || self.0.files(name)?.is_none() => return Ok(ours),
            None => "Pegboard didn't put it there".to_owned(),
            Some(ours)
                if ours.receipt_fault.is_none()
                    && (&*ours.server, &*ours.uri) != (skill.server(), skill.uri()) =>
            {
                format!("it holds {} from {}", ours.uri, ours.server)
            }
            Some(found) => match found.doubt() {
                Some(doubt) => doubt,
                None => return Ok(ours),
            },
        };
        Err(Error::Occupied { name: name.to_owned(), reason })
    }

    /// Says whether anything had to change.
    pub(crate) fn install(&self, verified: &VerifiedSkill, force: bool) -> Result<bool, Error> {
        let (_lock, skill) = (self.0.lock()?, verified.skill());
        let (old, new) = (self.check_room(skill, force)?, contents_of(skill));
        let is_current = old.as_ref().is_some_and(|old| old.pulled == new && old.edited.is_empty());
        let mut receipt = Receipt {
            format: FORMAT,
            server: skill.server().to_owned(),
            uri: skill.uri().to_owned(),
            versions: vec![new],
        };
        if !is_current {
            receipt.versions.push(old.map(|old| old.pulled).unwrap_or_default());
            self.write(skill.name(), &receipt)?;
            self.0.replace(verified)?;
            receipt.versions.pop();
        }
        self.write(skill.name(), &receipt).map(|()| !is_current)
    }

    pub(crate) fn remove(&self, installed: &InstalledSkill, force: bool) -> Result<(), Error> {
        let (_lock, name) = (self.0.lock()?, &installed.name);
        match self.inspect(name)?.map(|ours| ours.doubt()) {
            Some(Some(reason)) if !force && self.0.files(name)?.is_some() => {
                Err(Error::Occupied { name: name.clone(), reason })
            }
            Some(_) => Ok(self.0.remove(name)?),
            None => Ok(()),
        }
    }

    fn write(&self, name: &str, receipt: &Receipt) -> Result<(), Error> {
        Ok(self.0.put_receipt(name, crate::base::json::to_raw(receipt).get().as_bytes())?)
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
        let judged =
            versions.into_iter().map(|pulled| Ok((self.edited(name, &pulled, &present)?, pulled)));
        let nearest = judged
            .collect::<io::Result<Vec<_>>>()?
            .into_iter()
            .min_by_key(|(edited, _)| edited.len());
        let installed =
            |(edited, pulled)| InstalledSkill { server, uri, edited, pulled, ..unknown };
        Ok(nearest.filter(|(_, pulled)| !pulled.is_empty()).map(installed))
    }

    fn edited(
        &self,
        name: &str,
        pulled: &Contents,
        present: &BTreeMap<String, Option<u64>>,
    ) -> io::Result<Vec<String>> {
        let mut edited: Vec<String> = present
            .keys()
            .filter(|path| !pulled.contains_key(*path) && !is_litter(path))
            .cloned()
            .collect();
        for (path, (digest, size)) in pulled {
            let checked =
                SkillPath::new(path).ok().filter(|_| present.get(path) == Some(&Some(*size)));
            if checked
                .map(|path| self.0.read(name, &path))
                .transpose()?
                .is_none_or(|bytes| digest_of(&bytes) != *digest)
            {
                edited.push(path.clone());
            }
        }
        edited.sort();
        Ok(edited)
    }
}
