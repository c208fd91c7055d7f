//! The gateway's own tools: when each is offered, and how it is listed.

use serde_json::json;
use serde_json::value::RawValue;

use super::request::Request;
use super::{read_result, search};
use crate::base::json::{Object, to_raw};
use crate::functions::{CallRequest, Mode};
use crate::inventory::{SKILL, describe_function, function_schema};
use crate::model::Error;
use crate::model::skill::Skill;
use crate::roster::{CALL_TOOL, Collision, Roster, SEARCH_TOOLS};

pub(super) const CALL_READ_TOOL: &str = "call_read_tool";
pub(super) const READ_RESULT: &str = "read_result";
/// Where search is offered, no server's tool is listed under one of these. Our other tools give
/// way to a server's tool of the same name.
const RESERVED: [&str; 3] = [SEARCH_TOOLS, CALL_TOOL, SKILL];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OwnTool {
    Search,
    Call,
    CallRead,
    ReadResult,
    Skill,
}

impl OwnTool {
    const ALL: [Self; 5] =
        [Self::Search, Self::Call, Self::CallRead, Self::ReadResult, Self::Skill];

    fn name(self) -> &'static str {
        match self {
            Self::Search => SEARCH_TOOLS,
            Self::Call => CALL_TOOL,
            Self::CallRead => CALL_READ_TOOL,
            Self::ReadResult => READ_RESULT,
            Self::Skill => SKILL,
        }
    }
}

impl Request<'_> {
    /// `None` if the name is left to the servers' tools.
    pub(super) fn own_tool(self, name: &str) -> Option<OwnTool> {
        let tool = OwnTool::ALL.into_iter().find(|tool| tool.name() == name)?;
        if self.is_for_one_server() {
            return None;
        }
        let offers_search = offers_search(self.roster, self.gateway.mode);
        if offers_search && RESERVED.contains(&name) {
            return Some(tool);
        }
        let is_wanted = match tool {
            OwnTool::Search | OwnTool::Call | OwnTool::CallRead => offers_search,
            OwnTool::ReadResult => self.registry().adapters().max_chars.is_some(),
            OwnTool::Skill => true,
        };
        let is_taken = self.roster.listed_names().get(name).is_some_and(|named| named.is_permitted);
        (is_wanted && !is_taken).then_some(tool)
    }

    /// The definitions of those that are offered to a caller who has these `skills`.
    pub(super) fn own_definitions(self, skills: &[Skill]) -> Vec<Box<RawValue>> {
        let mut definitions = Vec::new();
        for tool in OwnTool::ALL {
            if self.own_tool(tool.name()).is_none() || (tool == OwnTool::Skill && skills.is_empty())
            {
                continue;
            }
            let (description, schema) = match tool {
                OwnTool::Search => {
                    (search::description(&self.roster.view(self.caller())), search::schema())
                }
                OwnTool::Call => {
                    (format!("Run a tool that {SEARCH_TOOLS} found."), CallRequest::schema())
                }
                OwnTool::CallRead => (
                    format!(
                        "Run a `readOnly` tool that {SEARCH_TOOLS} found. Prefer this to {CALL_TOOL} for those: it can't change anything."
                    ),
                    CallRequest::schema(),
                ),
                OwnTool::ReadResult => (read_result::DESCRIPTION.to_owned(), read_result::schema()),
                OwnTool::Skill => (describe_function(skills), function_schema()),
            };
            let calls_others = matches!(tool, OwnTool::Call | OwnTool::CallRead);
            let may_be_task = || calls_others && self.has_server_with_tasks();
            definitions
                .push(self.with_task_support(definition(tool, &description, schema), may_be_task));
        }
        definitions
    }
}

fn definition(tool: OwnTool, description: &str, schema: &RawValue) -> Box<RawValue> {
    let annotations = json!({
        "readOnlyHint": tool != OwnTool::Call,
        "destructiveHint": tool == OwnTool::Call,
        "openWorldHint": matches!(tool, OwnTool::Call | OwnTool::CallRead),
    });
    let definition = Object::default()
        .with("name", tool.name())
        .with("description", description)
        .with_raw("inputSchema", schema)
        .with("annotations", &annotations)
        // Claude Code would otherwise show its model only their names.
        .with("_meta", &json!({ "anthropic/alwaysLoad": true }));
    to_raw(&definition)
}

pub(super) fn offers_search(roster: &Roster, mode: Mode) -> bool {
    mode == Mode::Search || roster.servers.any_wants_search
}

/// Fails if two tools would be listed under one name.
pub(super) fn check_names(roster: &Roster, mode: Mode) -> Result<(), Error> {
    let names = roster.listed_names();
    for name in RESERVED {
        if offers_search(roster, mode)
            && let Some(named) = names.get(name)
        {
            let server = named.tool.server();
            return Err(Collision::new(name, server, &["Pegboard", server]).error);
        }
    }
    match names.collisions.values().next() {
        Some(error) => Err(error.clone()),
        None => Ok(()),
    }
}
