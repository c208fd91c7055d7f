//! The gateway's own tools: when each is offered, and how it is listed.

use serde_json::json;
use serde_json::value::RawValue;

use crate::base::json::{Object, to_raw};
use crate::functions::Mode;
use crate::inventory::SKILL;
use crate::model::Error;
use crate::roster::{CALL_TOOL, Collision, Roster, SEARCH_TOOLS};

/// Where search is offered, no server's tool is listed under one of these.
const RESERVED: [&str; 3] = [SEARCH_TOOLS, CALL_TOOL, SKILL];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OwnTool {
    Search,
    Call,
    Skill,
}

impl OwnTool {
    /// `None` if the name is left to the servers' tools.
    pub(super) fn named(name: &str, roster: &Roster, mode: Mode) -> Option<Self> {
        let tool = match name {
            SEARCH_TOOLS => Self::Search,
            CALL_TOOL => Self::Call,
            SKILL => Self::Skill,
            _ => return None,
        };
        let is_offered = offers_search(roster, mode)
            || (tool == Self::Skill && roster.listed_names().get(SKILL).is_none());
        is_offered.then_some(tool)
    }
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

pub(super) fn definition(name: &str, description: &str, schema: &RawValue) -> Box<RawValue> {
    let runs_tools = name == CALL_TOOL;
    let annotations = json!({ "readOnlyHint": !runs_tools, "destructiveHint": runs_tools, "openWorldHint": runs_tools });
    let tool = Object::default()
        .with("name", name)
        .with("description", description)
        .with_raw("inputSchema", schema)
        .with("annotations", &annotations);
    to_raw(&tool)
}
