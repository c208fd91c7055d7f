//! Listing and reading one's own resources, and the skills whose files are resources too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::context::to_rpc_error;
use super::inbound::{Inbound, Outcome};
use super::skill_library::Library;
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
    pub(super) fn resources(&self, inbound: &Inbound) -> Vec<Arc<ServedResource>> {
        if inbound.holds_by_default("resources") {
            lock(&self.0.offers).resources.clone()
        } else {
            Vec::new()
        }
    }

    pub(super) async fn answer_about_resources(&self, inbound: &Inbound) -> Outcome {
        let listed = |templates: bool| -> Vec<_> {
            self.resources(inbound)
                .iter()
                .filter(|resource| resource.is_template() == templates)
                .map(|resource| resource.definition())
                .collect()
        };
        let has_skills = lock(&self.0.offers).skills.is_some();
        match &*inbound.method {
            method::READ_RESOURCE => self.read(inbound, &inbound.required("uri")?).await,
            method::LIST_TEMPLATES => Ok(results::listing("resourceTemplates", &listed(true))),
            method::LIST_RESOURCES => {
                let main_file = |skill: &Skill| {
                    Object::default()
                        .with("uri", skill.uri())
                        .with("name", skill.name())
                        .with("description", skill.description())
                        .with("mimeType", "text/markdown")
                };
                let library = self.library(inbound, true).await;
                Ok(results::listing(
                    "resources",
                    &[listed(false), library.skills().map(main_file).collect()].concat(),
                ))
            }
            method::LIST_SKILLS if has_skills => {
                Ok(results::listing("skills", &self.library(inbound, true).await.entries()))
            }
            method::GET_SKILL if has_skills => {
                let (uri, library) = (inbound.required("uri")?, self.library(inbound, true).await);
                let skill = library
                    .skills()
                    .find(|skill| skill.uri() == uri)
                    .ok_or_else(|| RpcError::no_such_resource(&uri))?;
                Ok(results::cacheable(library.answer(skill), 0))
            }
            method::READ_DIRECTORY if has_skills => {
                let (uri, library) = (inbound.required("uri")?, self.library(inbound, false).await);
                Ok(results::complete(
                    Object::default().with("resources", &children(library.skills(), &uri)?),
                ))
            }
            _ => Err(RpcError::no_such_method()),
        }
    }

    async fn read(&self, inbound: &Inbound, uri: &str) -> Outcome {
        let mut resources = self.resources(inbound);
        resources.sort_by_key(|resource| resource.is_template());
        if let Some((resource, values)) =
            resources.iter().find_map(|resource| Some((resource, resource.values_in(uri)?)))
        {
            let finish = |contents: Result<Contents, _>| {
                Ok(contents.map_err(to_rpc_error)?.into_result(uri, resource.mime_type.as_deref()))
            };
            return Context::run(inbound, |context| (resource.read)(values, context), finish).await;
        }
        let (library, skills) =
            (self.library(inbound, false).await, lock(&self.0.offers).skills.clone());
        let ((shelved, path), skills) =
            library.file(uri).zip(skills).ok_or_else(|| RpcError::no_such_resource(uri))?;
        let (place, most, mime_type) =
            (shelved.place.clone(), inbound.host.limits.skill_bytes, mime_type(uri));
        let bytes = inbound.blocking(move || skills.source.read(&place, &path, most)).await;
        Ok(Contents::from(bytes.map_err(|_| RpcError::no_such_resource(uri))?)
            .into_result(uri, Some(mime_type)))
    }

    /// The skills that the caller may use, as last scanned unless they must be `current`.
    async fn library(&self, inbound: &Inbound, current: bool) -> Arc<Library> {
        let skills =
            lock(&self.0.offers).skills.clone().filter(|_| inbound.holds_by_default("skills"));
        let Some(skills) = skills else { return Arc::default() };
        let (latest, limits) = (lock(&skills.latest).clone(), inbound.host.limits.clone());
        let is_for_toolkit = inbound.host.is_behind_gate;
        match latest.clone().filter(|_| !current) {
            Some(library) => library,
            None => {
                let scan = move || {
                    let library = Arc::new(Library::scan(
                        &*skills.source,
                        &limits,
                        latest.as_deref(),
                        is_for_toolkit,
                    ));
                    Arc::clone(lock(&skills.latest).insert(library))
                };
                inbound.blocking(scan).await
            }
        }
    }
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
    let names: BTreeMap<&str, &str> = below
        .map(|rest| {
            rest.split_once('/')
                .map_or((rest, mime_type(rest)), |(folder, _)| (folder, "inode/directory"))
        })
        .collect();
    let child = |(name, mime_type)| json!({ "uri": format!("{uri}/{name}"), "name": percent_encoding::percent_decode_str(name).decode_utf8_lossy(), "mimeType": mime_type });
    if names.is_empty() {
        Err(RpcError::invalid_params(format!("{uri} is no directory")))
    } else {
        Ok(names.into_iter().map(child).collect())
    }
}
