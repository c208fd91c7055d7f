//! Which skills there are, on all servers and in local folders, and getting them safely.

mod files;
mod function;
mod install;

use std::fmt;
use std::sync::Arc;

use futures::future::join_all;

pub(crate) use function::{SKILL, describe_function, function_schema};

use crate::base::json::Object;
use crate::base::limits::Limits;
use crate::base::spelling::near_misses;
use crate::base::text::digest;
use crate::client::List;
use crate::model::skill::{Entry, SOURCE_FIELD, Skill, SkillError, SkillRoot};
use crate::model::{Caller, Error, Failure, Listing, Problem, RankError};
use crate::ports::{Document, Index, Ranker, blocking};
use crate::roster::{
    Demand, Instance, Need, Permission, Query, Registry, SKILLS, Upstream, unless_it_panics,
};
use crate::wire::{RpcError, method};

/// Finds, loads and installs skills. No file is read before it is asked for, and each is checked
/// against its manifest.
///
/// ```
/// # async fn example(toolkit: pegboard_core::Toolkit) -> Result<(), pegboard_core::Error> {
/// let skills = toolkit.skills();
/// let pdf = skills.find(None, "pdf").await?;
/// let (_, document) = skills.load(&pdf).await?;
/// println!("{}", document.body);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Skills {
    registry: Arc<Registry>,
    /// The index of the skills that were last searched.
    latest_index: Arc<async_lock::Mutex<Option<SkillIndex>>>,
    need: Need,
    /// A gateway's caller, to whom only the servers that they are granted exist.
    caller: Option<Caller>,
}

struct SkillIndex {
    /// A digest of the skills that it was built from.
    identity: String,
    index: Arc<dyn Index>,
}

/// An item of a server's list of skills.
struct Found {
    server: Arc<str>,
    entry: Entry,
}

impl Skills {
    pub(crate) fn new(registry: Arc<Registry>) -> Self {
        Self { registry, latest_index: Arc::default(), need: Need::Recent, caller: None }
    }

    /// Whether to ask the servers even where a saved list would serve.
    #[must_use]
    pub fn refresh(self, refresh: bool) -> Self {
        Self { need: Need::for_listing(refresh), ..self }
    }

    /// Only what `caller` is granted, by the lists that are saved or in memory.
    pub(crate) fn of(&self, caller: &Caller) -> Self {
        Self { caller: Some(caller.clone()), need: Need::Saved, ..self.clone() }
    }

    /// The skills of `server`, or of all. One with a bad manifest is left out, as a problem.
    pub async fn list(&self, server: Option<&str>) -> Result<Listing<Skill>, Error> {
        let limits = self.limits();
        let mut listing = self.entries(server, self.need).await?;
        let mut skills = Vec::new();
        for Found { server, entry } in std::mem::take(&mut listing.items) {
            match entry.usable(&limits) {
                Ok(skill) => skills.push(skill),
                Err(error) => {
                    listing.note_answer(&server, &[format!("a skill is skipped: {error}")])
                }
            }
        }
        Ok(listing.with_items(skills))
    }

    /// The skills that best match `query`: five, or `limit`.
    pub async fn search(
        &self,
        query: &str,
        server: Option<&str>,
        limit: Option<usize>,
    ) -> Result<Listing<Skill>, Error> {
        let query = Query::new(query.to_owned(), limit, &self.limits())?;
        let all = self.list(server).await?;
        let identity = digest(
            all.iter().flat_map(|skill| [skill.server(), skill.name(), skill.description()]),
        );
        let mut latest = self.latest_index.lock().await;
        let known = latest.take().filter(|latest| latest.identity == identity);
        let adapters = self.registry.adapters();
        let ranker = Arc::clone(adapters.skill_ranker.as_ref().unwrap_or(&adapters.ranker));
        let skills = all.to_vec();
        let search = move || {
            let index = match known {
                Some(known) => known.index,
                None => build_index(&*ranker, &skills)?,
            };
            let matches = index.search(&query.text, query.max_hits, &|_| true)?;
            let hits = matches.iter().filter_map(|scored| skills.get(scored.position).cloned());
            Ok((hits.take(query.max_hits).collect(), index))
        };
        let (hits, index) = blocking(self.registry.runtime(), || unless_it_panics(search)).await?;
        *latest = Some(SkillIndex { identity, index });
        Ok(all.with_items(hits))
    }

    /// The skill with this name or URI. A name that two skills share is an error that lists both.
    ///
    /// A URI that `server` doesn't list is asked for with [`get`](Self::get).
    pub async fn find(&self, server: Option<&str>, name: &str) -> Result<Skill, Error> {
        let is_uri = name.contains("://");
        let needs = match server {
            // It is about to be read from, so its list may as well be current.
            Some(_) => [Need::Running, Need::Renewed],
            None => [self.need, self.need.max(Need::Recent)],
        };
        let mut listing = Listing::default();
        for need in needs {
            listing = self.entries(server, need).await?;
            let has_name = |found: &&Found| {
                if is_uri { found.entry.uri == name } else { found.entry.is_named(name) }
            };
            let matches: Vec<_> = listing.iter().filter(has_name).collect();
            match (&matches[..], server) {
                ([], Some(server)) if is_uri => return self.get(server, name).await,
                ([], _) => {}
                ([Found { server, entry }], _) => {
                    return entry
                        .usable(&self.limits())
                        .map_err(|cause| refused(server, &entry.uri, cause));
                }
                _ => {
                    let candidates = matches
                        .iter()
                        .map(|found| format!("{} {}", found.server, found.entry.uri))
                        .collect();
                    return Err(Error::Ambiguous { name: name.to_owned(), candidates });
                }
            }
        }
        // It may be missing only because its server couldn't say.
        if server.is_some() {
            for problem in listing.problems() {
                match problem {
                    Problem::Stale(error) => return Err(error.clone()),
                    problem => tracing::warn!("{problem}"),
                }
            }
        }
        let skills = listing.iter().filter_map(|found| found.entry.skill.as_ref().ok());
        Err(unknown(server, name, near_misses(name, skills.map(Skill::name))))
    }

    /// Asks `server` for the current manifest of the skill whose SKILL.md is at `uri`.
    pub async fn get(&self, server: &str, uri: &str) -> Result<Skill, Error> {
        self.get_with_source(server, uri).await.map(|(skill, _)| skill)
    }

    /// A server in this process also says where it keeps the skill.
    async fn get_with_source(
        &self,
        server: &str,
        uri: &str,
    ) -> Result<(Skill, Option<String>), Error> {
        let instance = self.instance(server)?;
        let refuse = |cause| refused(instance.label(), uri, cause);
        SkillRoot::of(uri).map_err(refuse)?;
        if !instance.client.connect().await?.declares(List::SKILLS.capability) {
            return Err(unknown(Some(server), uri, Vec::new()));
        }
        let result = match instance
            .client
            .fetch(method::GET_SKILL, Object::default().with("uri", uri))
            .await
        {
            Err(failure) if is_not_found(&failure) => {
                return Err(unknown(Some(server), uri, Vec::new()));
            }
            result => result?,
        };
        let result = Object::parse(&result).unwrap_or_default();
        let entry = result
            .present("skill")
            .ok_or_else(|| refuse(SkillError::new(uri, "has no manifest")))?;
        let skill = Skill::from_entry(instance.label(), entry).map_err(refuse)?;
        skill.check_limits(&self.limits()).map_err(refuse)?;
        if skill.uri() != uri {
            return Err(refuse(SkillError::new(
                skill.uri(),
                "is not the skill that was asked for",
            )));
        }
        Ok((skill, result.text(SOURCE_FIELD)))
    }

    fn limits(&self) -> Arc<Limits> {
        Arc::clone(&self.registry.roster().servers.limits)
    }

    fn instance(&self, server: &str) -> Result<Arc<Instance>, Error> {
        self.instance_of(&*self.upstream(server)?)
    }

    fn instance_of(&self, upstream: &Upstream) -> Result<Arc<Instance>, Error> {
        match &self.caller {
            Some(caller) => upstream.instance_for(caller),
            None => upstream.shared().cloned(),
        }
    }

    fn upstream(&self, name: &str) -> Result<Arc<Upstream>, Error> {
        let roster = self.registry.roster();
        let Some(caller) = &self.caller else { return roster.servers.named(name).cloned() };
        match roster.servers.find(name) {
            Some(upstream)
                if upstream.is_served() && upstream.grants(caller, Permission::Skills) =>
            {
                Ok(Arc::clone(upstream))
            }
            _ => Err(Error::Unknown {
                what: "server",
                name: name.to_owned(),
                server: None,
                suggestions: Vec::new(),
            }),
        }
    }

    async fn entries(&self, server: Option<&str>, need: Need) -> Result<Listing<Found>, Error> {
        let roster = self.registry.roster();
        let scope = match (server, &self.caller) {
            (Some(server), _) => vec![self.upstream(server)?],
            (None, Some(caller)) => roster.view(caller).with_skills.clone(),
            (None, None) => roster.servers.enabled().cloned().collect(),
        };
        let demand = Demand::new(need, server.is_some());
        let lists = scope.iter().map(|upstream| async move {
            Ok(self.instance_of(upstream)?.list(SKILLS, demand).await)
        });
        let mut listing = Listing::default();
        for (upstream, served) in scope.iter().zip(join_all(lists).await) {
            let Some(snapshot) = listing.note_served(&upstream.label, served) else { continue };
            for entry in snapshot.items.iter() {
                listing
                    .items
                    .push(Found { server: Arc::clone(&upstream.label), entry: entry.clone() });
            }
        }
        if server.is_some() { listing.or_total_failure() } else { Ok(listing) }
    }
}

fn build_index(ranker: &dyn Ranker, skills: &[Skill]) -> Result<Arc<dyn Index>, RankError> {
    // A ranker may keep vectors by server, and these must not replace those of its tools.
    let servers: Vec<_> = skills.iter().map(|skill| format!("{}/", skill.server())).collect();
    let documents: Vec<_> = skills
        .iter()
        .zip(&servers)
        .map(|(skill, server)| Document::new(server, skill.name(), skill.description()))
        .collect();
    ranker.index(&documents).map(Arc::from)
}

/// Revisions differ in the code that they give to a URI that names nothing.
fn is_not_found(failure: &Failure) -> bool {
    let code = failure.rpc_answer().map(|error| error.code);
    matches!(code, Some(RpcError::INVALID_PARAMS | RpcError::NO_SUCH_RESOURCE))
}

fn refused(server: &str, skill: &str, cause: SkillError) -> Error {
    Error::Verification { server: server.to_owned(), skill: skill.to_owned(), cause }
}

fn unknown(server: Option<&str>, name: &str, suggestions: Vec<String>) -> Error {
    Error::Unknown {
        what: "skill",
        name: name.to_owned(),
        server: server.map(str::to_owned),
        suggestions,
    }
}

impl fmt::Debug for Skills {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Skills").finish_non_exhaustive()
    }
}
