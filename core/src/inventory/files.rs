//! Reading a skill's files, and nothing that its manifest doesn't vouch for.

use futures::{StreamExt, TryStreamExt, stream};

use super::{Skills, is_not_found, refused};
use crate::base::json::Object;
use crate::model::skill::{Skill, SkillDocument, SkillError, SkillPath, VerifiedSkill};
use crate::model::{Error, Part, ResourceContents};
use crate::ports::RecordKey;
use crate::wire::{RpcError, method};

const CACHE_HEADER: &[u8] = b"pegboard-skill-file 1\n";
const READS_AT_ONCE: usize = 8;

impl Skills {
    /// Reads and checks SKILL.md. The skill that comes with it is the manifest that it fits, which
    /// is a newer one if the server's has changed.
    pub async fn load(&self, skill: &Skill) -> Result<(Skill, SkillDocument), Error> {
        let (skill, bytes) = self.read_current(skill, &SkillPath::main()).await?;
        let document = SkillDocument::parse(&bytes).map_err(|cause| refuse(&skill, cause))?;
        Ok((skill, document))
    }

    /// Reads and checks one file, named by its URI or by a path such as `references/forms.md`. The
    /// skill that comes with it is the manifest that it fits.
    ///
    /// A file that the skill doesn't have is [`Error::Arguments`].
    pub async fn read(&self, skill: &Skill, file: &str) -> Result<(Skill, Vec<u8>), Error> {
        let path = skill.root().locate(file).map_err(|cause| refuse(skill, cause))?;
        let newer = if skill.file(&path).is_ok() { None } else { self.replacement(skill).await };
        let skill = newer.as_ref().unwrap_or(skill);
        skill.file(&path).map_err(|_| no_such_file(skill, &path))?;
        self.read_current(skill, &path).await
    }

    /// Reads and checks every file. Nothing is written.
    pub async fn download(&self, skill: &Skill) -> Result<VerifiedSkill, Error> {
        match self.download_as_listed(skill).await {
            Err(error) => self.download_as_listed(&self.newer(skill, error).await?).await,
            verified => verified,
        }
    }

    async fn download_as_listed(&self, skill: &Skill) -> Result<VerifiedSkill, Error> {
        let files = skill.files().unwrap_or_default();
        // Nothing else is read of a skill whose SKILL.md is wrong.
        let main = if files.is_empty() {
            Vec::new()
        } else {
            self.fetch(skill, &SkillPath::main()).await?
        };
        let main = &main;
        let mut reads = Vec::new();
        for file in files {
            reads.push(async move {
                if file.path.is_main() {
                    Ok(main.clone())
                } else {
                    self.fetch(skill, &file.path).await
                }
            });
        }
        let contents = stream::iter(reads).buffered(READS_AT_ONCE).try_collect().await?;
        VerifiedSkill::new(skill.clone(), contents).map_err(|cause| refuse(skill, cause))
    }

    async fn read_current(
        &self,
        skill: &Skill,
        path: &SkillPath,
    ) -> Result<(Skill, Vec<u8>), Error> {
        let skill = match self.cached(skill, path).await {
            Ok(bytes) => return Ok((skill.clone(), bytes)),
            Err(error) => self.newer(skill, error).await?,
        };
        self.cached(&skill, path).await.map(|bytes| (skill, bytes))
    }

    /// The manifest that has replaced `skill`, if that may explain `error`. Otherwise the error.
    async fn newer(&self, skill: &Skill, error: Error) -> Result<Skill, Error> {
        let answer = match &error {
            Error::Server(failure) => failure.rpc_answer(),
            _ => None,
        };
        let is_gone = answer.is_some_and(|answer| answer.code != RpcError::METHOD_NOT_FOUND);
        if !is_gone && !matches!(error, Error::Verification { .. }) {
            return Err(error);
        }
        self.replacement(skill).await.ok_or(error)
    }

    async fn replacement(&self, skill: &Skill) -> Option<Skill> {
        let current = self.get(skill.server(), skill.uri()).await.ok()?;
        // Otherwise a server could pass any check by failing it, and then withdrawing its digests.
        let is_as_strict = current.files().is_some() || skill.files().is_none();
        let is_different =
            (current.files(), current.frontmatter()) != (skill.files(), skill.frontmatter());
        (is_as_strict && is_different).then_some(current)
    }

    /// A saved file is verified like any other, so a damaged one costs only a read from the server.
    async fn cached(&self, skill: &Skill, path: &SkillPath) -> Result<Vec<u8>, Error> {
        let instance = self.instance(skill.server())?;
        let store = match instance.store() {
            Some(store) if skill.files().is_some() => store,
            _ => return self.fetch(skill, path).await,
        };
        let key =
            RecordKey::new("skill-file", [instance.fingerprint(), skill.uri(), path.as_str()]);
        if let Ok(Some(record)) = store.get(key.clone()).await
            && let Some(bytes) = record.strip_prefix(CACHE_HEADER)
            && skill.verify(path, bytes).is_ok()
        {
            return Ok(bytes.to_vec());
        }
        let bytes = self.fetch(skill, path).await?;
        store.put(key, [CACHE_HEADER, &bytes].concat()).await.ok();
        Ok(bytes)
    }

    async fn fetch(&self, skill: &Skill, path: &SkillPath) -> Result<Vec<u8>, Error> {
        let client = &self.instance(skill.server())?.client;
        let limits = self.limits();
        skill.check_limits(&limits).map_err(|cause| refuse(skill, cause))?;
        let file = skill.file(path).map_err(|cause| refuse(skill, cause))?;
        let uri = file.map_or_else(|| skill.root().uri_of(path), |file| file.uri.clone());
        let contents =
            match client.fetch(method::READ_RESOURCE, Object::default().with("uri", &uri)).await {
                Err(failure) if is_not_found(&failure) && (file.is_some() || path.is_main()) => {
                    let cause = SkillError::new(path, "is listed, but its server doesn't have it");
                    return Err(refuse(skill, cause));
                }
                Err(failure) if is_not_found(&failure) => return Err(no_such_file(skill, path)),
                answer => ResourceContents(answer?),
            };
        let bytes = match contents.parts().into_iter().next() {
            Some(Part::Text(text)) => text.into_bytes(),
            Some(Part::Media(media)) => media.bytes().to_vec(),
            _ => return Err(refuse(skill, SkillError::new(path, "came with no text or blob"))),
        };
        skill.verify(path, &bytes).map_err(|cause| refuse(skill, cause))?;
        if bytes.len() > limits.skill_bytes {
            return Err(refuse(
                skill,
                SkillError::new(path, "is over the limit (limits.skill_bytes)"),
            ));
        }
        Ok(bytes)
    }
}

fn no_such_file(skill: &Skill, path: &SkillPath) -> Error {
    let listed = skill.files().map(|files| {
        let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
        format!(" Its files: {}.", paths.join(", "))
    });
    Error::Arguments {
        server: Some(skill.server().to_owned()),
        name: skill.name().to_owned(),
        reasons: vec![format!("the skill has no file `{path}`.{}", listed.unwrap_or_default())],
    }
}

fn refuse(skill: &Skill, cause: SkillError) -> Error {
    refused(skill.server(), skill.uri(), cause)
}
