//! Running what a model asked for.

use std::fmt::Display;

use serde::Serialize;
use serde_json::value::RawValue;

use super::Toolkit;
use crate::base::json::to_raw;
use crate::functions::{Aliases, CallRequest, ModelReply, SearchRequest, without_prefix};
use crate::inventory::SKILL;
use crate::model::{Error, ToolDefinition, ToolResult, function_arguments};
use crate::roster::{CALL_TOOL, Roster, SEARCH_TOOLS};
use crate::search::Hit;

/// A hit, as a model gets it.
#[derive(Serialize)]
struct MarkedHit<'a> {
    #[serde(flatten)]
    hit: &'a Hit,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    weak: bool,
}

impl Toolkit {
    /// Runs a model's call of any function from [`declarations`](Self::declarations).
    ///
    /// `arguments` is JSON: the text that OpenAI gives, or a `serde_json::Value`. This never fails,
    /// since a model can often correct its own mistake once it is told.
    pub fn run_model_call<A: Display>(
        &self,
        name: &str,
        arguments: A,
    ) -> impl Future<Output = ModelReply> + Send + use<A> {
        let toolkit = self.clone();
        let name = without_prefix(name).to_owned();
        let arguments = arguments.to_string();
        async move { toolkit.run_function(&name, &arguments).await.unwrap_or_else(ModelReply::from) }
    }

    async fn run_function(&self, name: &str, arguments: &str) -> Result<ModelReply, Error> {
        let engine = &self.0.engine;
        let arguments = function_arguments::parse(name, arguments)?;
        let result = match name {
            SEARCH_TOOLS => return self.search_tools(&arguments).await,
            SKILL => self.skills().run_function(&arguments).await?,
            CALL_TOOL => {
                let request = CallRequest::read(&arguments.into())?;
                self.call(request.name_in(engine)?, request.arguments).await?
            }
            _ => {
                let full_name = engine.listed_as(&self.0.owner, name, Roster::flat_names).await?;
                let tool = self.definition_of(&full_name).await?;
                self.call(full_name, Aliases::of(tool.plain_schema()).undo(arguments)).await?
            }
        };
        Ok(result.into())
    }

    /// The tool as it was last listed. Its server is asked only if no list at hand has it.
    async fn definition_of(&self, full_name: &str) -> Result<ToolDefinition, Error> {
        let roster = self.registry().roster();
        if let Some((upstream, own_name)) = roster.servers.split_full_name(full_name)
            && let Some(list) = roster.list_of(upstream)
            && let Some(tool) = list.items.iter().find(|tool| tool.name() == own_name)
        {
            return Ok(tool.clone());
        }
        self.tool(full_name).await
    }

    async fn search_tools(&self, given: &RawValue) -> Result<ModelReply, Error> {
        let SearchRequest { query, server } =
            SearchRequest::read(given, &self.registry().roster().servers.limits)?;
        let mut search = self.search(query.text).limit(query.max_hits);
        if let Some(server) = server {
            search = search.server(server);
        }
        let hits = search.await?.or_total_failure()?;
        let marked: Vec<_> = hits.iter().map(|hit| MarkedHit { hit, weak: hit.is_weak }).collect();
        let mut reply = ModelReply::from(ToolResult::from_text(to_raw(&marked).get()));
        reply.problems = hits.problems().to_vec();
        reply.weak_match = hits.weak_match().cloned();
        Ok(reply)
    }
}
