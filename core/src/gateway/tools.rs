//! The answer to `tools/call`.

use serde_json::value::RawValue;

use super::own_tools::OwnTool;
use super::relay::{Route, forwarded};
use super::request::Request;
use crate::base::json::{Object, to_raw};
use crate::calls::{Goal, suggestions};
use crate::functions::CallRequest;
use crate::model::{Arguments, Error};
use crate::roster::Roster;
use crate::server::Outcome;

impl Request<'_> {
    pub(super) async fn call_tool(self) -> Outcome {
        let params = self.inbound.params();
        let name = params.text("name").unwrap_or_default();

        let own_tool = self.own_tool(&name);
        let outcome = match own_tool {
            None => self
                .call_listed(&name, &params)
                .await
                .map_err(|error| self.hide_refusal(error, &name)),
            Some(OwnTool::Call) => Box::pin(self.call_by_function(&params, Route::CallTool)).await,
            Some(OwnTool::CallRead) => {
                Box::pin(self.call_by_function(&params, Route::CallReadTool)).await
            }
            Some(OwnTool::ReadResult) => self.read_result(&self.inbound.arguments()),
            Some(OwnTool::Search) => Box::pin(self.search(&self.inbound.arguments())).await,
            Some(OwnTool::Skill) => Box::pin(self.load_skill(&self.inbound.arguments())).await,
        };
        outcome.or_else(|error| {
            self.inbound.conclude(error.kind());
            self.error_with_notices(match own_tool {
                Some(_) => self.own_tools_error(error),
                None => self.listed_tools_error(error, &name),
            })
        })
    }

    async fn call_listed(self, name: &str, params: &Object<'_>) -> Result<Box<RawValue>, Error> {
        let engine = &self.gateway.engine;
        let full_name = if let Some(server) = &self.inbound.only_server {
            engine.full_name_on(server, name)?
        } else if self.registry().last_listed_as(name).is_none()
            && let Some(full_name) = self.app_tool(name)
        {
            full_name
        } else {
            engine.listed_as(self.caller(), name, Roster::listed_names).await?
        };
        let arguments = Arguments::shared(self.inbound.arguments());
        self.relay(tool_goal(full_name, arguments, params), Route::Listed).await
    }

    async fn call_by_function(
        self,
        params: &Object<'_>,
        route: Route,
    ) -> Result<Box<RawValue>, Error> {
        let request = CallRequest::read(&self.inbound.arguments())?;
        let given_name = request.given_name();
        let outcome = match request.name_in(&self.gateway.engine) {
            Ok(name) => self.relay(tool_goal(name, request.arguments, params), route).await,
            Err(error) => Err(error),
        };
        outcome.map_err(|error| self.hide_refusal(error, &given_name))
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

    async fn load_skill(self, given: &RawValue) -> Result<Box<RawValue>, Error> {
        let result = self.skills().await.run_function(given).await?;
        Ok(self.present(Object::parse(result.raw()).unwrap_or_default(), None))
    }
}

/// `params` are the caller's own, for the tool that they named.
fn tool_goal(name: String, arguments: Arguments, params: &Object<'_>) -> Goal {
    let others = forwarded(params.clone()).without("name");
    Goal::Tool { name, arguments, others: Some(to_raw(&others)) }
}
