//! Listing and reading one's own resources, and the skills whose files are resources too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::context::to_rpc_error;
use super::inbound::{Inbound, Outcome};
use super::skill_library::{Audience, Library};
use super::{Contents, Context, ServedResource, Server, results};
use crate::base::json::Object;
use crate::base::sync::lock;
use crate::model::skill::Skill;
use crate::ports::{SkillSource, blocking};
use crate::wire::{RpcError, method};

pub(super) struct OwnSkills {
    source: Box<dyn SkillSource>,
    latest: Mutex<Option<Arc<Library>>>,
}

impl OwnSkills {
    pub(super) fn new(source: impl SkillSource) -> Self {
        Self { source: Box::new(source), latest: Mutex::default() }
    }

    /// Reads the source again, off the async threads, and keeps the result as the latest.
    async fn scan(self: Arc<Self>, inbound: &Inbound) -> Arc<Library> {
        let previous = lock(&self.latest).clone();
        let limits = inbound.host.limits.clone();
        let audience =
            if inbound.host.is_behind_gate { Audience::OwnToolkit } else { Audience::AnyClient };
        let scan = move || {
            let library = Library::scan(&*self.source, &limits, previous.as_deref(), audience);
            let library = Arc::new(library);
            *lock(&self.latest) = Some(Arc::clone(&library));
            library
        };
        inbound.blocking(scan).await
    }
}

impl Inbound {
    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        match &self.host.runtime {
            Some(runtime) => blocking(&**runtime, work).await,
            None => work(),
        }
    }
}

impl Server {
    /// The resources and templates that the caller may use.
    pub(super) fn resources(&self, inbound: &Inbound) -> Vec<Arc<ServedResource>> {
        if inbound.holds_by_default("resources") {
            lock(&self.0.registry).resources.clone()
        } else {
            Vec::new()
        }
    }

    pub(super) async fn answer_about_resources(&self, inbound: &Inbound) -> Outcome {
        let has_skills = lock(&self.0.registry).skills.is_some();
        match &*inbound.method {
            method::READ_RESOURCE => self.read_resource(inbound).await,
            method::LIST_TEMPLATES => self.list_templates(inbound),
            method::LIST_RESOURCES => self.list_resources(inbound).await,
            method::LIST_SKILLS if has_skills => self.list_skills(inbound).await,
            method::GET_SKILL if has_skills => self.get_skill(inbound).await,
            method::READ_DIRECTORY if has_skills => self.read_directory(inbound).await,
            _ => Err(RpcError::no_such_method()),
        }
    }

    fn list_templates(&self, inbound: &Inbound) -> Outcome {
        let templates: Vec<_> = self
            .resources(inbound)
            .iter()
            .filter(|resource| resource.is_template())
            .map(|template| template.definition())
            .collect();
        Ok(results::listing("resourceTemplates", &templates))
    }

    /// The plain resources, and then each skill's main file.
    async fn list_resources(&self, inbound: &Inbound) -> Outcome {
        let library = self.fresh_library(inbound).await;
        let mut listed: Vec<_> = self
            .resources(inbound)
            .iter()
            .filter(|resource| !resource.is_template())
            .map(|resource| resource.definition())
            .collect();
        listed.extend(library.skills().map(main_file_definition));
        Ok(results::listing("resources", &listed))
    }

    async fn list_skills(&self, inbound: &Inbound) -> Outcome {
        let library = self.fresh_library(inbound).await;
        Ok(results::listing("skills", &library.entries()))
    }

    async fn get_skill(&self, inbound: &Inbound) -> Outcome {
        let uri = inbound.required("uri")?;
        let library = self.fresh_library(inbound).await;
        let fields = library.get(&uri).ok_or_else(|| RpcError::no_such_resource(&uri))?;
        Ok(results::cacheable(fields, 0))
    }

    async fn read_directory(&self, inbound: &Inbound) -> Outcome {
        let uri = inbound.required("uri")?;
        let library = self.latest_library(inbound).await;
        let resources = children(library.skills(), &uri)?;
        Ok(results::complete(Object::default().with("resources", &resources)))
    }

    /// A plain resource is tried first, then the templates, and then the skills' files.
    async fn read_resource(&self, inbound: &Inbound) -> Outcome {
        let uri = inbound.required("uri")?;
        let mut resources = self.resources(inbound);
        resources.sort_by_key(|resource| resource.is_template());
        for resource in &resources {
            let Some(values) = resource.values_in(&uri) else { continue };
            let finish = |contents: Result<Contents, _>| {
                let contents = contents.map_err(to_rpc_error)?;
                Ok(contents.into_result(&uri, resource.mime_type.as_deref()))
            };
            return Context::run(inbound, |context| (resource.read)(values, context), finish).await;
        }
        match self.read_skill_file(inbound, &uri).await {
            Some(bytes) => Ok(Contents::from(bytes).into_result(&uri, Some(mime_type(&uri)))),
            None => Err(RpcError::no_such_resource(&uri)),
        }
    }

    async fn read_skill_file(&self, inbound: &Inbound, uri: &str) -> Option<Vec<u8>> {
        let library = self.latest_library(inbound).await;
        let skills = self.own_skills(inbound)?;
        let (local, path) = library.file(uri)?;
        let place = local.place.clone();
        let max_bytes = inbound.host.limits.skill_bytes;
        inbound.blocking(move || skills.source.read(&place, &path, max_bytes)).await.ok()
    }

    /// `None` if the server has no skills, or the caller may not use them.
    fn own_skills(&self, inbound: &Inbound) -> Option<Arc<OwnSkills>> {
        if inbound.holds_by_default("skills") {
            lock(&self.0.registry).skills.clone()
        } else {
            None
        }
    }

    /// The skills that the caller may use, as their source has them now.
    async fn fresh_library(&self, inbound: &Inbound) -> Arc<Library> {
        match self.own_skills(inbound) {
            Some(skills) => skills.scan(inbound).await,
            None => Arc::default(),
        }
    }

    /// The skills that the caller may use, as they were last scanned.
    async fn latest_library(&self, inbound: &Inbound) -> Arc<Library> {
        let Some(skills) = self.own_skills(inbound) else { return Arc::default() };
        let latest = lock(&skills.latest).clone();
        match latest {
            Some(library) => library,
            None => skills.scan(inbound).await,
        }
    }
}

fn main_file_definition(skill: &Skill) -> Object<'static> {
    Object::default()
        .with("uri", skill.uri())
        .with("name", skill.name())
        .with("description", skill.description())
        .with("mimeType", "text/markdown")
}

fn mime_type(uri: &str) -> &'static str {
    mime_guess::from_path(uri).first_raw().unwrap_or("application/octet-stream")
}

/// What is directly in the folder `uri`, by the manifests of `skills`.
pub(crate) fn children<'a>(
    skills: impl Iterator<Item = &'a Skill>,
    uri: &str,
) -> Result<Vec<Value>, RpcError> {
    let files = skills.flat_map(|skill| skill.files().unwrap_or_default());
    let below = files.filter_map(|file| file.uri.strip_prefix(uri)?.strip_prefix('/'));
    let mut mime_types = BTreeMap::new();
    for path in below {
        match path.split_once('/') {
            Some((folder, _)) => mime_types.insert(folder, "inode/directory"),
            None => mime_types.insert(path, mime_type(path)),
        };
    }
    if mime_types.is_empty() {
        return Err(RpcError::invalid_params(format!("{uri} is no directory")));
    }
    let children = mime_types.into_iter().map(|(name, mime_type)| {
        json!({
            "uri": format!("{uri}/{name}"),
            "name": percent_decode_str(name).decode_utf8_lossy(),
            "mimeType": mime_type,
        })
    });
    Ok(children.collect())
}
