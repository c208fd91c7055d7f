//! From a name that someone gave to the one tool that it means, through the policy gate.

use std::sync::Arc;

use super::catalogue::{Moment, Need};
use super::{Access, Problem, Snapshot, Toolkit, Upstream};
use crate::base::text::near_misses;
use crate::model::{Error, Phase, ToolDefinition};

impl Toolkit {
    /// The tool called `name`: `server/tool`, its flat name, or its own name if no other tool has it.
    ///
    /// A saved catalogue serves. It is renewed if the name isn't in it. A name that is only close
    /// to a tool's is an error with suggestions.
    pub async fn tool(&self, name: &str) -> Result<ToolDefinition, Error> {
        Ok(self.resolve(name, Need::Recent).await?.1)
    }

    pub(crate) async fn resolve(
        &self,
        name: &str,
        need: Need,
    ) -> Result<(&Arc<Upstream>, ToolDefinition), Error> {
        let asked = Moment::now();
        let (upstream, tool) = match self.split_full_name(name) {
            Some((upstream, tool)) => (upstream, upstream.find(tool, need, asked).await?),
            None => {
                let known = self.find_anywhere(name, asked).await?;
                let upstream = self.server(known.server())?;
                (upstream, upstream.find(known.name(), need, asked).await?)
            }
        };
        if upstream.permits(&tool) {
            Ok((upstream, tool))
        } else {
            Err(upstream.denied(tool.name()))
        }
    }

    pub(crate) fn split_full_name<'a>(&self, name: &'a str) -> Option<(&Arc<Upstream>, &'a str)> {
        let (server, rest) = name.split_once('/')?;
        Some((self.find_server(server)?, rest))
    }

    /// The tool with this flat name. Every server that could have it is asked, and no other
    /// reading of the name is tried, so that it never comes to mean another tool.
    pub(crate) async fn find_flat(&self, name: &str) -> Result<ToolDefinition, Error> {
        let asked = Moment::now();
        let mut suggestions = Vec::new();
        for need in [Need::AtHand, Need::Recent, Need::Renewed] {
            let mut are_all_known = true;
            for upstream in
                self.visible().filter(|upstream| !upstream.disabled && upstream.may_own(name))
            {
                let served = upstream.tools(need, asked).await?;
                are_all_known &= served.copy.is_some();
                served.failure.filter(|_| served.copy.is_none()).map_or(Ok(()), Err)?;
            }
            let (snapshot, _) = self.snapshot(None, Need::AtHand, asked).await?;
            if let Some(tool) = snapshot.by_flat_name().get(name).filter(|_| are_all_known) {
                return Ok(tool.clone());
            }
            let is_permitted = |tool: &ToolDefinition| {
                self.server(tool.server()).is_ok_and(|upstream| upstream.permits(tool))
            };
            suggestions = near_misses(name, snapshot.by_flat_name().keys());
            suggestions.retain(|flat| snapshot.by_flat_name().get(flat).is_some_and(is_permitted));
        }
        Err(Error::Unknown { what: "tool", name: name.to_owned(), server: None, suggestions })
    }

    async fn find_anywhere(&self, name: &str, asked: Moment) -> Result<ToolDefinition, Error> {
        // A flat name needs only the lists that are at hand, and a slow server must not delay it.
        let (mut snapshot, mut listing) = self.snapshot(None, Need::AtHand, asked).await?;
        // `nowhere/tool` is far more likely a misspelt server than a reason to start them all.
        let has_one_owner = self.visible().filter(|upstream| upstream.may_own(name)).count() == 1;
        let is_settled =
            (has_one_owner && snapshot.by_flat_name().contains_key(name)) || name.contains('/');
        for &need in if is_settled { &[Need::AtHand][..] } else { &[Need::Recent, Need::Renewed] } {
            (snapshot, listing) = self.snapshot(None, need, asked).await?;
            let Some(tool) = find_in(&snapshot, name)? else { continue };
            // With staging down, `delete` must not come to mean production's.
            let unlisted = listing.problems().iter().filter_map(|problem| match problem {
                Problem::Unavailable(error) if !tool.is_read_only() => {
                    let upstream = self.find_server(error.server()?)?;
                    (tool.name() == name || upstream.may_own(name))
                        .then(|| format!("{}/…", upstream.label))
                }
                _ => None,
            });
            let candidates: Vec<_> = std::iter::once(tool.full_name()).chain(unlisted).collect();
            let is_sure = candidates.len() == 1 || !self.server(tool.server())?.permits(&tool);
            return if is_sure {
                Ok(tool)
            } else {
                Err(Error::Ambiguous { name: name.to_owned(), candidates })
            };
        }
        let suggestions =
            near_misses(name, snapshot.permitted.iter().map(ToolDefinition::full_name));
        if let Some((server, _)) = name.split_once('/').filter(|_| suggestions.is_empty()) {
            self.server(server)?;
        }
        for upstream in self.0.upstreams.iter().filter(|upstream| upstream.may_own(name)) {
            if let Some(failure) = upstream.tools(Need::Renewed, asked).await?.failure {
                return Err(failure.into());
            }
        }
        let unknown =
            Error::Unknown { what: "tool", name: name.to_owned(), server: None, suggestions };
        Err(listing.total_failure().filter(|_| !name.contains('/')).cloned().unwrap_or(unknown))
    }
}

/// A denied tool is found only where no permitted one has the name, and then the gate refuses it.
fn find_in(snapshot: &Snapshot, name: &str) -> Result<Option<ToolDefinition>, Error> {
    let flat = snapshot.by_flat_name().get(name);
    let is_meant = |tool: &&ToolDefinition| {
        tool.name() == name
            || flat.is_some_and(|flat| (flat.server(), flat.name()) == (tool.server(), tool.name()))
    };
    let mut named: Vec<_> = snapshot.permitted.iter().filter(is_meant).collect();
    // The flat name of a denied tool must not fall through to some other tool.
    if flat.is_some() && named.iter().all(|tool| tool.name() == name) {
        named = flat.into_iter().collect();
    }
    match named[..] {
        [] => Ok(snapshot.all().find(|tool| tool.name() == name).cloned()),
        [tool] => Ok(Some(tool.clone())),
        _ => Err(Error::Ambiguous {
            name: name.to_owned(),
            candidates: named.iter().map(|tool| tool.full_name()).collect(),
        }),
    }
}

impl Upstream {
    fn may_own(&self, flat_name: &str) -> bool {
        super::names::may_be_flat_name_on(&self.label, flat_name)
    }

    pub(crate) async fn find(
        &self,
        name: &str,
        need: Need,
        asked: Moment,
    ) -> Result<ToolDefinition, Error> {
        // What is denied even if it is read-only needs no server started to say so.
        if self.access(name, true) == Access::Deny {
            return Err(self.denied(name));
        }
        let mut suggestions = Vec::new();
        for need in [need, Need::Renewed] {
            let served = self.tools(need, asked).await?;
            let tools = served.copy.as_ref().map_or(&[][..], |copy| &copy.items);
            match (tools.iter().find(|tool| tool.name() == name), served.failure) {
                (Some(_), Some(failure))
                    if need == Need::Running && failure.phase() == Phase::Start =>
                {
                    return Err(failure.into());
                }
                (Some(tool), failure) => {
                    failure.inspect(|failure| {
                        tracing::warn!("{}", Problem::Stale(failure.clone().into()))
                    });
                    return Ok(tool.clone());
                }
                (None, Some(failure)) => return Err(failure.into()),
                (None, None) => {}
            }
            let permitted = tools.iter().filter(|tool| self.permits(tool));
            suggestions = near_misses(
                &format!("{}/{name}", self.label),
                permitted.map(ToolDefinition::full_name),
            );
        }
        let server = Some(self.label.to_string());
        Err(Error::Unknown {
            what: "tool",
            name: format!("{}/{name}", self.label),
            server,
            suggestions,
        })
    }
}
