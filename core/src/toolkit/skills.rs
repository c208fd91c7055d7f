//! One inventory of every server's skills, the local ones too.

use std::fmt;
use std::sync::Arc;

use futures::future::join_all;

use super::catalogue::{Moment, Need, Served};
use super::search::unless_it_panics;
use super::{Listing, Problem, Toolkit, Upstream};
use crate::base::json::Object;
use crate::base::text::{digest, near_misses};
use crate::client::List;
use crate::model::skill::{Entry, SOURCE_FIELD, Skill, SkillError, SkillRoot};
use crate::model::{Error, Failure, Phase};
use crate::ports::{Document, Index, blocking};
use crate::wire::{RpcError, method};

/// The index of the skills that were last searched, and their digest.
pub(super) type LatestIndex = async_lock::Mutex<Option<(String, Arc<dyn Index>)>>;

/// Finds, loads and installs skills. No file is read before it is asked for, and each is checked
/// against its manifest.
#[derive(Clone)]
pub struct Skills {
    pub(super) toolkit: Toolkit,
    need: Need,
    /// The only servers that there are, to this caller.
    within: Option<Vec<Arc<Upstream>>>,
}

impl Toolkit {
    /// The skills of all servers. Their lists are saved as those of tools are.
    pub fn skills(&self) -> Skills {
        Skills { toolkit: self.clone(), need: Need::Recent, within: None }
    }
}

impl Skills {
    /// Whether to ask the servers even where a saved list would serve.
    #[must_use]
    pub fn refresh(self, refresh: bool) -> Self {
        Self { need: if refresh { Need::Renewed } else { Need::Recent }, ..self }
    }

    /// Only these servers, by the lists that are at hand.
    #[cfg(feature = "gateway")]
    pub(crate) fn within(self, upstreams: Vec<Arc<Upstream>>) -> Self {
        Self { within: Some(upstreams), need: Need::AtHand, ..self }
    }

    /// The skills of `server`, or of all. One with a bad manifest is left out, as a problem.
    pub async fn list(&self, server: Option<&str>) -> Result<Listing<Skill>, Error> {
        let mut entries = self.entries(server, self.need).await?;
        let mut skills = Vec::new();
        for (upstream, entry) in std::mem::take(&mut entries.items) {
            match entry.usable(&self.toolkit.0.limits) {
                Ok(skill) => skills.push(skill),
                Err(error) => {
                    entries.answered(&upstream.label, &[format!("a skill is skipped: {error}")])
                }
            }
        }
        Ok(entries.with_items(skills))
    }

    /// The skills that best match `query`: five, or `limit`.
    pub async fn search(
        &self,
        query: &str,
        server: Option<&str>,
        limit: Option<usize>,
    ) -> Result<Listing<Skill>, Error> {
        let (inner, limit, query) =
            (&self.toolkit.0, self.toolkit.check_search(query, limit)?, query.to_owned());
        let all = self.list(server).await?;
        let identity = digest(
            all.iter().flat_map(|skill| [skill.server(), skill.name(), skill.description()]),
        );
        let mut latest = inner.skill_index.lock().await;
        let known =
            latest.as_ref().filter(|(of, _)| *of == identity).map(|(_, index)| Arc::clone(index));
        let (ranker, skills) = (Arc::clone(&inner.skill_ranker), all.to_vec());
        let search = move || {
            // A ranker may keep vectors by server, and these must not replace those of its tools.
            let servers: Vec<_> =
                skills.iter().map(|skill| format!("{}/", skill.server())).collect();
            let documents: Vec<_> = skills
                .iter()
                .zip(&servers)
                .map(|(skill, server)| Document::new(server, skill.name(), skill.description()))
                .collect();
            let index = known.map_or_else(|| ranker.index(&documents).map(Arc::from), Ok)?;
            let hits = index.search(&query, limit, &|_| true)?;
            Ok((
                hits.iter()
                    .filter_map(|hit| skills.get(hit.position).cloned())
                    .take(limit)
                    .collect(),
                index,
            ))
        };
        let (hits, index) = blocking(&*inner.runtime, || unless_it_panics(search)).await?;
        *latest = Some((identity, index));
        Ok(all.with_items(hits))
    }

    /// The skill with this name or URI. A name that two skills share is an error that lists both.
    ///
    /// A URI that `server` doesn't list is asked for with [`get`](Self::get).
    pub async fn find(&self, server: Option<&str>, name: &str) -> Result<Skill, Error> {
        let is_uri = name.contains("://");
        let mut suggestions = Vec::new();
        // Its server is about to be read from, so its list may as well be current.
        for need in if server.is_some() {
            [Need::Running, Need::Renewed]
        } else {
            [self.need, self.need.max(Need::Recent)]
        } {
            let entries = self.entries(server, need).await?;
            let matches: Vec<_> = entries
                .iter()
                .filter(|(_, entry)| if is_uri { entry.uri == name } else { entry.is_named(name) })
                .collect();
            match (&matches[..], server) {
                ([(upstream, entry)], _) => {
                    return entry
                        .usable(&self.toolkit.0.limits)
                        .map_err(|cause| refused(&upstream.label, &entry.uri, cause));
                }
                ([], Some(server)) if is_uri => return self.get(server, name).await,
                ([], _) => {
                    suggestions = near_misses(
                        name,
                        entries
                            .iter()
                            .filter_map(|(_, entry)| Some(entry.skill.as_ref().ok()?.name())),
                    )
                }
                _ => {
                    let candidates = matches
                        .iter()
                        .map(|(upstream, entry)| format!("{} {}", upstream.label, entry.uri))
                        .collect();
                    return Err(Error::Ambiguous { name: name.to_owned(), candidates });
                }
            }
            // It may be missing only because its server couldn't say.
            for problem in
                entries.problems().iter().filter(|_| server.is_some() && need == Need::Renewed)
            {
                match problem {
                    Problem::Stale(error) => return Err(error.clone()),
                    problem => tracing::warn!("{problem}"),
                }
            }
        }
        Err(unknown(server, name, suggestions))
    }

    /// Asks `server` for the current manifest of the skill whose SKILL.md is at `uri`.
    pub async fn get(&self, server: &str, uri: &str) -> Result<Skill, Error> {
        self.get_with_source(server, uri).await.map(|(skill, _)| skill)
    }

    /// A server in this process also says where it keeps the skill.
    pub(super) async fn get_with_source(
        &self,
        server: &str,
        uri: &str,
    ) -> Result<(Skill, Option<String>), Error> {
        let upstream = self.upstream(server)?;
        let (client, refuse) = (upstream.client()?, |cause| refused(&upstream.label, uri, cause));
        SkillRoot::of(uri).map_err(refuse)?;
        if !client.connect().await?.declares(List::SKILLS.capability) {
            return Err(unknown(Some(server), uri, Vec::new()));
        }
        let result = client.fetch(method::GET_SKILL, Object::default().with("uri", uri)).await;
        let result = result.map_err(|failure| {
            if is_not_found(&failure) {
                unknown(Some(server), uri, Vec::new())
            } else {
                failure.into()
            }
        })?;
        let result = Object::parse(&result).unwrap_or_default();
        let entry = result
            .present("skill")
            .ok_or_else(|| refuse(SkillError::new(uri, "has no manifest")))?;
        let skill = Skill::from_entry(&upstream.label, entry).map_err(refuse)?;
        skill.check_limits(&self.toolkit.0.limits).map_err(refuse)?;
        if skill.uri() == uri {
            Ok((skill, result.text(SOURCE_FIELD)))
        } else {
            Err(refuse(SkillError::new(skill.uri(), "is not the skill that was asked for")))
        }
    }

    pub(super) fn upstream(&self, server: &str) -> Result<&Arc<Upstream>, Error> {
        let Some(within) = &self.within else { return self.toolkit.server(server) };
        let unknown = || Error::Unknown {
            what: "server",
            name: server.to_owned(),
            server: None,
            suggestions: Vec::new(),
        };
        within.iter().find(|upstream| *upstream.label == *server).ok_or_else(unknown)
    }

    async fn entries(
        &self,
        server: Option<&str>,
        need: Need,
    ) -> Result<Listing<(Arc<Upstream>, Entry)>, Error> {
        let scope = match (server, &self.within) {
            (Some(server), _) => vec![self.upstream(server)?],
            (None, Some(within)) => within.iter().collect(),
            (None, None) => self.toolkit.scope(None)?,
        };
        let asked = Moment::now();
        let each = join_all(scope.iter().map(|upstream| upstream.skill_entries(need, asked))).await;
        let mut listing = Listing::default();
        for (upstream, served) in scope.into_iter().zip(each) {
            let edition = listing.take_in(&upstream.label, served);
            listing.items.extend(
                edition
                    .iter()
                    .flat_map(|edition| edition.items.iter())
                    .map(|entry| (Arc::clone(upstream), entry.clone())),
            );
        }
        listing.or_failure_if(server.is_some())
    }
}

impl Upstream {
    async fn skill_entries(&self, need: Need, asked: Moment) -> Result<Served<Entry>, Error> {
        // The list of tools says whether there are skills, without starting the server.
        let tools = self.tools(need, asked).await?;
        let has_none =
            tools.copy.as_ref().is_some_and(|copy| !copy.declares(List::SKILLS.capability));
        let is_down = tools.failure.as_ref().is_some_and(|failure| failure.phase() == Phase::Start);
        let served = self
            .skills
            .get(self.client()?, if has_none || is_down { Need::AtHand } else { need }, asked)
            .await;
        Ok(Served {
            copy: served.copy.filter(|_| !has_none),
            failure: served.failure.or(tools.failure.filter(|_| is_down && !has_none)),
        })
    }
}

/// Revisions differ in the code that they give to a URI that names nothing.
pub(super) fn is_not_found(failure: &Failure) -> bool {
    let code = failure.rpc_answer().map(|error| error.code);
    matches!(code, Some(RpcError::INVALID_PARAMS | RpcError::NO_SUCH_RESOURCE))
}

pub(super) fn refused(server: &str, skill: &str, cause: SkillError) -> Error {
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
