//! The answer to `tools/call`.

use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;

use super::errors::{for_listed_tool, for_own_tool};
use super::own_tools::OwnTool;
use super::relay::Route;
use super::request::Request;
use crate::base::json::{Object, to_raw};
use crate::base::text::one_line;
use crate::calls::{Goal, suggestions};
use crate::functions::{CallRequest, SearchRequest};
use crate::model::Error;
use crate::roster::{Demand, Need, Roster, Wait};
use crate::server::{Outcome, results};

impl Request<'_> {
    pub(super) async fn call_tool(self) -> Outcome {
        let params = self.inbound.params();
        let name = params.text("name").unwrap_or_default();
        let no_arguments = to_raw(&Object::default());
        let arguments = params.present("arguments").unwrap_or(&no_arguments);

        let own_tool = if self.is_for_one_server() {
            None
        } else {
            OwnTool::named(&name, self.roster, self.gateway.mode)
        };
        let outcome = match own_tool {
            None => self
                .call_listed(&name, arguments)
                .await
                .map_err(|error| self.hide_refusal(error, &name)),
            Some(OwnTool::Call) => Box::pin(self.call_by_function(arguments)).await,
            Some(OwnTool::Search) => Box::pin(self.search(arguments)).await,
            Some(OwnTool::Skill) => Box::pin(self.load_skill(arguments)).await,
        };
        outcome.or_else(|error| {
            self.inbound.conclude(error.kind());
            match own_tool {
                Some(_) => for_own_tool(error),
                None => for_listed_tool(error, &name),
            }
        })
    }

    async fn call_listed(self, name: &str, arguments: &RawValue) -> Result<Box<RawValue>, Error> {
        let engine = &self.gateway.engine;
        let full_name = match &self.inbound.view {
            Some(server) => engine.full_name_on(server, name)?,
            None => engine.listed_as(self.caller(), name, Roster::listed_names).await?,
        };
        self.relay(self.tool_goal(full_name, arguments), Route::Listed { arguments }).await
    }

    async fn call_by_function(self, given: &RawValue) -> Result<Box<RawValue>, Error> {
        let request = CallRequest::read(given)?;
        let outcome = match request.name_in(&self.gateway.engine) {
            Ok(name) => self.relay(self.tool_goal(name, &request.arguments), Route::Other).await,
            Err(error) => Err(error),
        };
        outcome.map_err(|error| self.hide_refusal(error, &request.given_name()))
    }

    fn tool_goal(self, name: String, arguments: &RawValue) -> Goal {
        let others = self.forwarded_params().without("name").without("arguments");
        Goal::Tool { name, arguments: arguments.into(), others: Some(to_raw(&others)) }
    }

    /// Gives one error for a tool that doesn't exist, and for one that the caller may not use.
    fn hide_refusal(self, error: Error, name: &str) -> Error {
        let upstream = error.server().and_then(|label| self.roster.servers.labelled(label));
        match error {
            Error::Unknown { .. } => {}
            _ if upstream.is_some_and(|upstream| !upstream.is_served()) => {}
            Error::Denied { .. } => self.inbound.conclude("denied"),
            error => return error,
        }
        let suggestions =
            suggestions(&self.registry().roster_after(self.roster), self.caller(), name);
        Error::Unknown { what: "tool", name: name.to_owned(), server: None, suggestions }
    }

    async fn search(self, given: &RawValue) -> Result<Box<RawValue>, Error> {
        let SearchRequest { query, server } =
            SearchRequest::read(given, &self.roster.servers.limits)?;
        let mut only = None;
        let roster = match server {
            Some(name) => {
                only = Some(self.update_one(name).await?);
                self.registry().roster_after(self.roster)
            }
            None => self.registry().update_due(self.roster, self.caller(), Wait::Briefly).await,
        };
        let view = roster.view(self.caller());
        let unlisted: Vec<&str> = view
            .unlisted
            .iter()
            .map(|upstream| &*upstream.label)
            .filter(|label| only.as_deref().is_none_or(|only| only == *label))
            .collect();
        let hits = self.registry().search(roster, query, only, Some(Arc::clone(&view))).await?;

        let mut texts = vec![to_raw(&hits).get().to_owned()];
        if !unlisted.is_empty() {
            let servers = one_line(&unlisted.join(", "), 500);
            texts.push(format!("Not searched, since they are starting or unavailable: {servers}"));
        }
        let blocks: Vec<_> =
            texts.iter().map(|text| json!({ "type": "text", "text": text })).collect();
        Ok(results::complete(Object::default().with("content", &blocks)))
    }

    /// Renews the list of the server that a search names, if that is due, and gives its label.
    async fn update_one(self, name: String) -> Result<Arc<str>, Error> {
        let view = self.roster.view(self.caller());
        let Some(upstream) =
            self.roster.servers.find(&name).filter(|upstream| view.may_have_tools_on(upstream))
        else {
            return Err(Error::Unknown {
                what: "server",
                name,
                server: None,
                suggestions: Vec::new(),
            });
        };
        if let Ok(instance) = upstream.shared() {
            instance.tools_promptly(Demand::named(Need::Recent)).await;
        }
        Ok(Arc::clone(&upstream.label))
    }

    async fn load_skill(self, given: &RawValue) -> Result<Box<RawValue>, Error> {
        let result = self.skills().await.run_function(given).await?;
        Ok(results::complete(Object::parse(result.raw()).unwrap_or_default()))
    }
}
