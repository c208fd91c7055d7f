//! Listing tools, and finding the one that a call is for.

use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;

use super::Member;
use super::catalogues::{SKILLS, TOOLS};
use super::relay::{log_for_owner, own_error, to_rpc_error};
use super::view::View;
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::base::text::near_misses;
use crate::client::RelayedFailure;
use crate::model::{Error, ToolDefinition, ToolResult};
use crate::server::{Outcome, results};
use crate::toolkit::catalogue::{Moment, Need};
use crate::toolkit::model_call::read_call;
use crate::toolkit::names::may_be_flat_name_on;
use crate::toolkit::search_functions::{self, CALL_TOOL, SEARCH_TOOLS};
use crate::toolkit::skill_function::{SKILL, SKILL_SCHEMA, describe_function};
use crate::toolkit::{Mode, ModelReply, Provider, Skills};
use crate::wire::{RpcError, meta};

impl Member {
    pub(super) fn is_listed_in(&self, mode: Mode) -> bool {
        self.spec.serving.tool_search.map_or(mode == Mode::Direct, |search| !search)
    }
}

impl<'a> View<'a> {
    pub(super) async fn list_tools(self) -> Result<Box<RawValue>, Error> {
        let (members, caller) = (self.with_tools(), &self.inbound.caller);
        if self.is_of_one() {
            let lists = self.lists(members, TOOLS).await?;
            let open = lists.iter().flat_map(|(member, list)| {
                list.items.iter().filter(|tool| {
                    member.shared.upstream.permits(tool) && member.lets_call(caller, tool.name())
                })
            });
            return Ok(results::listing("tools", &open.collect::<Vec<_>>()));
        }
        let (unready, skills) = futures::future::join(self.wake(&members), self.skills()).await;
        let (names, skills) = (self.gateway.names().await?, skills?.list(None).await?);
        let open: Vec<_> = names
            .listed
            .iter()
            .filter_map(|(name, tool)| Some((name, tool, self.open_member(tool)?)))
            .collect();
        let mut tools = Vec::new();
        if self.gateway.offers_search() {
            let with_tools: std::collections::HashSet<_> =
                open.iter().map(|(_, tool, _)| tool.server()).chain(unready).collect();
            let servers: Vec<_> = members
                .iter()
                .filter(|member| with_tools.contains(member.label()))
                .map(|member| &member.shared.upstream)
                .collect();
            let declared = search_functions::declare(Provider::Anthropic, &servers);
            tools.extend(declared.iter().map(|function| {
                own_tool(function.name(), function.description(), function.parameters())
            }));
        }
        tools.extend(
            (!skills.is_empty() && names.get(SKILL).is_none())
                .then(|| own_tool(SKILL, &describe_function(&skills), &SKILL_SCHEMA)),
        );
        tools.extend(
            open.iter()
                .filter(|(_, _, member)| member.is_listed_in(self.gateway.mode))
                .map(|(name, tool, _)| for_any_host(name, tool)),
        );
        Ok(results::listing("tools", &tools))
    }

    pub(super) async fn call_tool(self) -> Outcome {
        let (params, none) = (self.inbound.params(), to_raw(&Object::default()));
        let (name, arguments) =
            (params.text("name").unwrap_or_default(), params.present("arguments").unwrap_or(&none));
        let is_own = !self.is_of_one()
            && match &*name {
                SEARCH_TOOLS | CALL_TOOL => self.gateway.offers_search(),
                name => name == SKILL && lock(&self.gateway.names).get(SKILL).is_none(),
            };
        let outcome = match &*name {
            _ if !is_own => self.run(None, &name, arguments, true).await,
            CALL_TOOL => Box::pin(self.run_function(arguments)).await,
            SEARCH_TOOLS => Box::pin(self.search(arguments)).await,
            _ => Box::pin(self.load_skill(arguments)).await,
        };
        outcome.or_else(|error| {
            self.inbound.conclude(error.kind());
            match &error {
                Error::Unknown { what: "tool", .. } if !is_own => {
                    Err(RpcError::invalid_params(format!("Unknown tool: {name}")))
                }
                // A model can act on a server's error only if it comes as a result.
                Error::Server(failure)
                    if failure.rpc_answer().is_some_and(|answer| {
                        !is_own
                            || failure.server().is_empty()
                            || answer.code == RpcError::MISSING_CAPABILITY
                    }) =>
                {
                    let mut answer = to_rpc_error(error);
                    // On HTTP that code is a 404, which says that the gateway has no `tools/call`.
                    if answer.code == RpcError::METHOD_NOT_FOUND {
                        answer.code = RpcError::INTERNAL_ERROR;
                    }
                    Err(answer)
                }
                Error::Server(failure) => {
                    log_for_owner(&error);
                    let marks =
                        Object::default().with(meta::FAILURE, &RelayedFailure::new(failure));
                    let result = ToolResult::from_error(ModelReply::from(error).text);
                    Ok(results::complete(
                        Object::parse(result.raw()).unwrap_or_default().with("_meta", &marks),
                    ))
                }
                _ => Ok(as_result(&ToolResult::from_error(ModelReply::from(error).text))),
            }
        })
    }

    async fn run_function(self, given: &RawValue) -> Result<Box<RawValue>, Error> {
        let (server, name, arguments) = read_call(given)?;
        self.run(server.as_deref(), &name, &arguments, false).await
    }

    /// A direct call takes only the name that is listed.
    async fn run(
        self,
        server: Option<&str>,
        name: &str,
        arguments: &RawValue,
        is_direct: bool,
    ) -> Result<Box<RawValue>, Error> {
        let by_label = |(label, tool): (&str, &str)| Some((self.member(label)?, tool.to_owned()));
        let found = match server.or(self.inbound.view.as_deref()) {
            Some(label) => by_label((label, name)),
            None => match name.split_once('/').filter(|_| !is_direct).and_then(by_label) {
                Some(found) => Some(found),
                None => self.find(name, is_direct).await?,
            },
        };
        let Some((member, own_name)) = found else { return Err(self.unknown_tool(server, name)) };
        let served = self.served(member);
        // A server that waits for an answer may read nothing else, so it isn't listed meanwhile.
        let need = if self.inbound.state.is_some() { Need::Recent } else { Need::Running };
        let need = if need == Need::Recent
            && served.upstream.client().is_ok_and(|client| client.running().is_some())
        {
            Need::AtHand
        } else {
            need
        };
        let tool = match member.lets_call(&self.inbound.caller, &own_name) {
            true => served.upstream.find(&own_name, need, Moment::now()).await,
            false => Err(served.upstream.denied(&own_name)),
        };
        let tool = match tool {
            Ok(tool) if served.upstream.permits(&tool) => tool,
            Ok(_) | Err(Error::Denied { .. }) => {
                self.inbound.identify(member.label(), &crate::base::text::one_line(&own_name, 128));
                self.inbound.conclude("denied");
                return Err(self.unknown_tool(server, name));
            }
            Err(Error::Unknown { .. }) => return Err(self.unknown_tool(server, name)),
            Err(error) => {
                self.inbound.identify(member.label(), &crate::base::text::one_line(&own_name, 128));
                return Err(error);
            }
        };
        self.inbound.identify(member.label(), tool.name());
        if is_direct {
            self.inbound.check_call(&tool, arguments).map_err(own_error)?;
        }
        let arguments = served.upstream.build_arguments(&tool, arguments.into(), true)?;
        let params =
            self.inbound.params().with("name", tool.name()).with_raw("arguments", &arguments);
        self.relay(member, &served, params, Some(tool)).await
    }

    /// The server and own name of the tool that is served as `name`, or else that alone has it.
    async fn find(
        self,
        name: &str,
        is_direct: bool,
    ) -> Result<Option<(&'a Member, String)>, Error> {
        let located =
            |tool: &ToolDefinition| Some((self.member(tool.server())?, tool.name().to_owned()));
        if let Some(found) = lock(&self.gateway.names).get(name).and_then(located) {
            return Ok(Some(found));
        }
        let may_have_it = |member: &&Member| {
            !member.spec.serving.prefix || may_be_flat_name_on(member.label(), name)
        };
        let (asked, members, mut failure) = (Moment::now(), self.with_tools(), None);
        for need in [Need::AtHand, Need::Recent, Need::Renewed] {
            let lists = members
                .iter()
                .copied()
                .filter(may_have_it)
                .map(|member| member.shared.upstream.tools(need, asked));
            let failures =
                futures::future::join_all(lists).await.into_iter().filter_map(|served| {
                    served.map_or_else(Some, |served| served.failure.map(Into::into))
                });
            failure = failures
                .into_iter()
                .find(|error| error.server().is_none_or(|label| self.member(label).is_some()));
            let names = self.gateway.names().await?;
            if let Some(found) = names.get(name).and_then(located) {
                return Ok(Some(found));
            } else if names.collisions.contains_key(name) && is_direct {
                return Err(own_error(RpcError::invalid_params(format!(
                    "Several servers have a tool named {name}, so none is served under it"
                ))));
            }
        }
        if is_direct {
            return failure.map_or(Ok(None), Err);
        }
        let unready = self.wake(&members).await;
        let names = self.gateway.names().await?;
        let named: Vec<_> = names
            .listed
            .iter()
            .map(|(_, tool)| tool)
            .filter(|tool| tool.name() == name && self.open_member(tool).is_some())
            .collect();
        match named[..] {
            [] => Ok(None),
            // With staging down, `delete` must not come to mean production's.
            [tool] if unready.is_empty() || tool.is_read_only() => Ok(located(tool)),
            _ => {
                let candidates = named
                    .iter()
                    .map(|tool| tool.full_name())
                    .chain(unready.iter().map(|label| format!("{label}/…")));
                Err(Error::Ambiguous { name: name.to_owned(), candidates: candidates.collect() })
            }
        }
    }

    /// The same whether there is no such tool, or the caller may not use it.
    fn unknown_tool(self, server: Option<&str>, name: &str) -> Error {
        let (names, name) = (
            Arc::clone(&lock(&self.gateway.names)),
            server.map_or(name.to_owned(), |server| format!("{server}/{name}")),
        );
        let open = names
            .listed
            .iter()
            .filter(|(_, tool)| self.open_member(tool).is_some())
            .map(|(_, tool)| tool.full_name());
        Error::Unknown { what: "tool", suggestions: near_misses(&name, open), name, server: None }
    }

    fn open_member(self, tool: &ToolDefinition) -> Option<&'a Member> {
        self.member(tool.server())
            .filter(|member| member.lets_call(&self.inbound.caller, tool.name()))
    }

    /// Brings the tools of `members` to hand, and gives the labels of those that have none yet.
    async fn wake(self, members: &[&'a Member]) -> Vec<&'a str> {
        let lists = futures::future::join_all(
            members.iter().map(|member| member.shared.list(TOOLS, false)),
        )
        .await;
        members
            .iter()
            .zip(lists)
            .filter(|(member, list)| !matches!(list, Ok(Some(_))) && !member.is_ourselves())
            .map(|(member, _)| member.label())
            .collect()
    }

    async fn search(self, given: &RawValue) -> Result<Box<RawValue>, Error> {
        let ((search, server), mut members) =
            (self.gateway.toolkit.read_search(given)?, self.with_tools());
        members.retain(|member| server.as_deref().is_none_or(|server| server == member.label()));
        if let Some(name) = server.clone().filter(|_| members.is_empty()) {
            return Err(Error::Unknown {
                what: "server",
                name,
                server: None,
                suggestions: Vec::new(),
            });
        }
        let unready = self.wake(&members).await;
        let (all, caller) = (Arc::clone(&self.gateway.members), self.inbound.caller.clone());
        let is_open = move |tool: &ToolDefinition| {
            server.as_deref().is_none_or(|server| server == tool.server())
                && all
                    .get(tool.server())
                    .is_some_and(|member| member.lets_call(&caller, tool.name()))
        };
        let hits = to_raw(&search.among(is_open).await?);
        let note = (!unready.is_empty()).then(|| {
            format!(
                "Not searched, since they are starting or unavailable: {}",
                crate::base::text::one_line(&unready.join(", "), 500)
            )
        });
        let blocks: Vec<_> = [hits.get()]
            .into_iter()
            .chain(note.as_deref())
            .map(|text| json!({ "type": "text", "text": text }))
            .collect();
        Ok(results::complete(Object::default().with("content", &blocks)))
    }

    async fn load_skill(self, given: &RawValue) -> Result<Box<RawValue>, Error> {
        let result = self.skills().await?.run_function(given).await?;
        Ok(as_result(&result))
    }

    async fn skills(self) -> Result<Skills, Error> {
        self.lists(self.holding("skills"), SKILLS).await?;
        // Listing may have shown that one of them is this gateway.
        let members = self.holding("skills");
        Ok(self.gateway.toolkit.skills().within(
            members.iter().map(|member| Arc::clone(&self.served(member).upstream)).collect(),
        ))
    }
}

fn as_result(result: &ToolResult) -> Box<RawValue> {
    results::complete(Object::parse(result.raw()).unwrap_or_default())
}

fn own_tool(name: &str, description: &str, schema: &RawValue) -> Box<RawValue> {
    let runs_tools = name == CALL_TOOL;
    let annotations = json!({ "readOnlyHint": !runs_tools, "destructiveHint": runs_tools, "openWorldHint": runs_tools });
    to_raw(
        &Object::default()
            .with("name", name)
            .with("description", description)
            .with_raw("inputSchema", schema)
            .with("annotations", &annotations),
    )
}

/// A host refuses the whole list for one tool with an odd schema, or a member of the wrong type.
fn for_any_host(name: &str, tool: &ToolDefinition) -> Box<RawValue> {
    let sent = Object::parse(tool.raw()).unwrap_or_default();
    let fits = |member: &str| {
        let opener = match member {
            "description" | "title" => '"',
            "annotations" | "outputSchema" | "_meta" => '{',
            "icons" => '[',
            // Tasks don't pass through.
            member => return member != "execution",
        };
        sent.get(member).is_some_and(|value| value.get().starts_with(opener))
    };
    let schema =
        if tool.schema().suits_strict_hosts() { tool.input_schema() } else { tool.plain_schema() };
    to_raw(
        &sent
            .clone()
            .retaining(fits)
            .changing("name", |_| Some(to_raw(name)))
            .with_raw("inputSchema", schema),
    )
}
