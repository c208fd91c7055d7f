//! From a name that someone gave to the one tool that it means, through the policy gate.

use super::catalogue::{Moment, Need};
use super::{Snapshot, Toolkit, Upstream};
use crate::error::Error;
use crate::failure::Phase;
use crate::model::ToolDefinition;
use crate::text::near_misses;

impl Toolkit {
    /// The tool called `name`: `server/tool`, its flat name, or its own name if no other tool has it.
    ///
    /// A saved catalogue serves. It is renewed if the name isn't in it. A name that is only close
    /// to a tool's is an error with suggestions.
    pub async fn tool(&self, name: &str) -> Result<ToolDefinition, Error> {
        Ok(self.resolve(name, Need::Recent).await?.1)
    }

    pub(super) async fn resolve(
        &self,
        name: &str,
        need: Need,
    ) -> Result<(&Upstream, ToolDefinition), Error> {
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

    pub(super) fn split_full_name<'a>(&self, name: &'a str) -> Option<(&Upstream, &'a str)> {
        let (server, rest) = name.split_once('/')?;
        Some((self.find_server(server)?, rest))
    }

    async fn find_anywhere(&self, name: &str, asked: Moment) -> Result<ToolDefinition, Error> {
        // A model's flat names came from lists that are at hand, and a slow server must not delay them.
        let (mut snapshot, mut listing) = self.snapshot(None, Need::AtHand, asked).await?;
        if let Some(tool) = snapshot.by_flat_name().get(name) {
            return Ok(tool.clone());
        }
        // `nowhere/tool` is far more likely a misspelt server than a reason to start them all.
        let needs =
            if name.contains('/') { &[Need::AtHand][..] } else { &[Need::Recent, Need::Renewed] };
        for &need in needs {
            (snapshot, listing) = self.snapshot(None, need, asked).await?;
            if let Some(tool) = find_in(&snapshot, name)? {
                return Ok(tool);
            }
        }
        let suggestions =
            near_misses(name, snapshot.permitted.iter().map(ToolDefinition::full_name));
        if let Some((server, _)) = name.split_once('/').filter(|_| suggestions.is_empty()) {
            self.server(server)?;
        }
        let may_own_it = |upstream: &&Upstream| {
            name.starts_with(&format!("{}_", upstream.label.replace('.', "_")))
        };
        for upstream in self.0.upstreams.iter().filter(may_own_it) {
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
    if let Some(tool) = snapshot.by_flat_name().get(name) {
        return Ok(Some(tool.clone()));
    }
    let named: Vec<_> = snapshot.permitted.iter().filter(|tool| tool.name() == name).collect();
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
    async fn find(&self, name: &str, need: Need, asked: Moment) -> Result<ToolDefinition, Error> {
        // What is denied even if it is read-only needs no server started to say so.
        if !self.permits_name(name, true) {
            return Err(self.denied(name));
        }
        let mut suggestions = Vec::new();
        for need in [need, Need::Renewed] {
            let served = self.tools(need, asked).await?;
            let tools = served.copy.as_ref().map_or(&[][..], |copy| &copy.tools);
            match (tools.iter().find(|tool| tool.name() == name), served.failure) {
                (Some(_), Some(failure))
                    if need == Need::Running && failure.phase() == Phase::Start =>
                {
                    return Err(failure.into());
                }
                (Some(tool), failure) => {
                    failure.inspect(|failure| {
                        tracing::warn!("{}", super::Problem::Stale(failure.clone().into()))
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
