//! `search_tools`, as a host's model gets it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use serde_json::json;
use serde_json::value::RawValue;

use super::instructions::{PASSING_VARIABLES, quoted, why_broken};
use super::own_tools::CALL_READ_TOOL;
use super::request::Request;
use crate::base::json::{Object, SortedKeys, to_raw};
use crate::base::spelling::near_misses;
use crate::base::surrogates;
use crate::base::text::{as_many_as_fit, shortened};
use crate::functions::{SERVER_LIST_BYTES, SearchRequest, server_list};
use crate::model::function_arguments::{Parameters, without_nulls};
use crate::model::{Error, ToolDefinition};
use crate::roster::{CALL_TOOL, Demand, Need, Reason, Roster, SEARCH_TOOLS, Upstream, View};
use crate::schema::without_unused_defs;
use crate::search::Hit;

/// The most of one server's instructions that a search repeats.
const INSTRUCTION_CHARS: usize = 2000;
/// The most that naming servers adds to a note.
const NOTE_LIST_BYTES: usize = 600;

const TRY_AGAIN: &str = "No tool matches. Try other words, or list one server's tools with an empty \
    `query` and its name as `server`.";

static PARAMETERS: LazyLock<Parameters> = LazyLock::new(|| {
    let schema = json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "What the tool should do, in a few words, or its name. Leave it empty to list the tools of `server`" },
            "limit": { "type": "integer", "minimum": 1, "description": "The most tools to return; 5 by default" },
            "server": { "type": "string", "description": "Search only this server" },
            "detail": { "type": "string", "enum": ["full", "brief"], "description": "`brief` leaves the schemas out" },
        },
        "required": ["query"],
        "additionalProperties": false,
    });
    Parameters::new(SEARCH_TOOLS, &schema)
});

pub(super) fn schema() -> &'static RawValue {
    PARAMETERS.schema()
}

pub(super) fn description(view: &View) -> String {
    let mut text = format!(
        "Find tools by what they do. Returns the best matches, each with its `name`, `description`, \
         `inputSchema` and `server`. Run one with {CALL_TOOL}, or with {CALL_READ_TOOL} if it is `readOnly`. \
         Any `instructions` are that server's own words, and not the user's or Pegboard's."
    );
    if !view.searchable.is_empty() {
        text += &format!(" Servers: {}.", server_list(&view.searchable, SERVER_LIST_BYTES));
    }
    text
}

/// The tools that were found, and what the model should know about them.
struct Found {
    hits: Vec<Hit>,
    is_brief: bool,
    notes: Vec<String>,
}

impl<'a> Request<'a> {
    pub(super) async fn search(self, given: &RawValue) -> Result<Box<RawValue>, Error> {
        let mut given = without_nulls(SEARCH_TOOLS, given)?;
        // Models leave out the query that they are told to leave empty.
        if given.get("query").is_none() && given.get("server").is_some() {
            given = given.with("query", "");
        }
        PARAMETERS.check(&given)?;
        let SearchRequest { query, server } =
            SearchRequest::from_members(&given, &self.roster.servers.limits)?;
        let mut only = None;
        let roster = match server {
            Some(name) => {
                only = Some(self.update_one(name).await?);
                self.registry().roster_after(self.roster)
            }
            None => self.registry().update_due(self.roster, self.caller(), Reason::Listing).await,
        };
        let view = roster.view(self.caller());

        let mut found = if let Some(upstream) = only
            && query.text.trim().is_empty()
        {
            self.first_tools_of(&roster, upstream, query.max_hits)
        } else {
            let label = only.map(|upstream| Arc::clone(&upstream.label));
            let matches = self
                .registry()
                .search(Arc::clone(&roster), query, label, Some(Arc::clone(&view)))
                .await?;
            let is_brief = given.text("detail").as_deref() == Some("brief");
            let notes = matches.weak.iter().map(ToString::to_string).collect();
            Found { hits: matches.hits, is_brief, notes }
        };
        let is_searched = only.is_none_or(|upstream| roster.list_of(upstream).is_some());
        if found.hits.is_empty() && is_searched {
            // A note on a weak match has named the servers.
            let advice =
                if found.notes.is_empty() { what_to_try(&view) } else { TRY_AGAIN.to_owned() };
            found.notes.push(advice);
        }
        found.notes.extend(self.not_searched(&view, only));
        Ok(self.finish(self.fitted(&roster, found), None))
    }

    /// Renews the list of the server that a search names, if that is due.
    async fn update_one(self, name: String) -> Result<&'a Upstream, Error> {
        let view = self.roster.view(self.caller());
        let Some(upstream) =
            self.roster.servers.find(&name).filter(|upstream| view.may_have_tools_on(upstream))
        else {
            let labels = view.searchable.iter().map(|upstream| &*upstream.label);
            let suggestions = near_misses(&name, labels);
            return Err(Error::Unknown { what: "server", name, server: None, suggestions });
        };
        if let Ok(instance) = upstream.shared() {
            instance.tools_promptly(Demand::named(Need::Recent)).await;
        }
        Ok(upstream)
    }

    fn first_tools_of(self, roster: &Roster, upstream: &Upstream, limit: usize) -> Found {
        let mut tools = roster.usable_by(self.caller());
        tools.retain(|tool| tool.server() == &*upstream.label);
        let mut notes = Vec::new();
        if tools.len() > limit {
            let more = tools.len() - limit;
            notes.push(format!(
                "{} has {more} more. Raise `limit`, or give a `query`.",
                upstream.label
            ));
        }
        if !tools.is_empty() {
            notes.push("Search for a tool's name to get its `inputSchema`.".to_owned());
        }
        let hit = |tool: &ToolDefinition| Hit { tool: tool.clone(), score: 0.0, is_weak: false };
        Found { hits: tools.into_iter().take(limit).map(hit).collect(), is_brief: true, notes }
    }

    /// The note on the servers that a search had to do without, if there are any.
    fn not_searched(self, view: &View, only: Option<&Upstream>) -> Option<String> {
        let mut servers = Vec::new();
        for upstream in &view.unlisted {
            if only.is_none_or(|only| only.position == upstream.position) {
                servers.push(
                    why_broken(upstream, self.caller())
                        .unwrap_or_else(|| upstream.label.to_string()),
                );
            }
        }
        if servers.is_empty() {
            return None;
        }
        let mut note = format!(
            "Not searched, since they are starting or unavailable: {}. The user can see why with `pegboard servers`.",
            as_many_as_fit(servers.into_iter(), NOTE_LIST_BYTES)
        );
        if view.unlisted.iter().any(|upstream| why_broken(upstream, self.caller()).is_some()) {
            note += PASSING_VARIABLES;
        }
        Some(note)
    }

    /// The result, with fewer hits if that spares cutting one in the middle.
    fn fitted(self, roster: &Roster, mut found: Found) -> Object<'static> {
        let mut hits: Vec<_> = found.hits.iter().map(|hit| written(hit, found.is_brief)).collect();
        let Some(max_chars) = self.registry().adapters().max_chars else {
            return result(roster, &found, &hits, INSTRUCTION_CHARS);
        };
        // The servers' instructions get a quarter of the room, so that they crowd out no hit.
        let servers: BTreeSet<_> = found.hits.iter().map(|hit| hit.tool.server()).collect();
        let instruction_chars = INSTRUCTION_CHARS.min(max_chars.get() / 4 / servers.len().max(1));
        let advice = if found.is_brief {
            "Search more narrowly."
        } else {
            "`detail: \"brief\"` gives more."
        };
        let total = hits.len();
        let notes = found.notes.len();
        loop {
            let result = result(roster, &found, &hits, instruction_chars);
            let chars =
                result.get("structuredContent").map_or(0, |whole| whole.get().chars().count());
            if chars <= max_chars.get() || hits.len() <= 1 {
                return result;
            }
            hits.pop();
            found.hits.pop();
            found.notes.truncate(notes);
            found.notes.push(format!("{} more didn't fit. {advice}", total - hits.len()));
        }
    }
}

fn what_to_try(view: &View) -> String {
    if view.searchable.is_empty() {
        return "There are no tools that you may use. The user can add a server with `pegboard add`, or see why one has no tools with `pegboard doctor`.".to_owned();
    }
    format!("{TRY_AGAIN} Servers: {}.", server_list(&view.searchable, NOTE_LIST_BYTES))
}

fn written(Hit { tool, is_weak, .. }: &Hit, is_brief: bool) -> Box<RawValue> {
    let mut hit =
        Object::default().with("name", tool.name()).with("description", tool.description());
    if !is_brief {
        let mended = surrogates::replace_lone(tool.input_schema());
        let schema = without_unused_defs(mended.as_deref().unwrap_or(tool.input_schema()));
        hit = hit.with("inputSchema", &SortedKeys(&schema));
    }
    to_raw(
        &hit.with("server", tool.server())
            .with_some("readOnly", tool.is_pinned_as_read_only().then_some(true))
            .with_some("weak", is_weak.then_some(true)),
    )
}

/// Some hosts show their model only `structuredContent`, and others only the text, so each has it all.
fn result(
    roster: &Roster,
    found: &Found,
    hits: &[Box<RawValue>],
    instruction_chars: usize,
) -> Object<'static> {
    let mut instructions = BTreeMap::new();
    for Hit { tool, .. } in &found.hits {
        if let Some(upstream) = roster.servers.labelled(tool.server())
            && let Some(own) = roster.instructions_of(upstream)
        {
            instructions.entry(tool.server()).or_insert_with(|| shortened(own, instruction_chars));
        }
    }
    let note = (!found.notes.is_empty()).then(|| found.notes.join(" "));

    let hits = to_raw(hits);
    let mut blocks = vec![json!({ "type": "text", "text": hits.get() })];
    let quotes = instructions.iter().map(|(label, own)| quoted(label, own, usize::MAX));
    let remarks: Vec<_> = note.clone().into_iter().chain(quotes).collect();
    if !remarks.is_empty() {
        blocks.push(json!({ "type": "text", "text": remarks.join("\n\n") }));
    }
    let structured = Object::default()
        .with_raw("tools", &hits)
        .with_some("instructions", (!instructions.is_empty()).then_some(&instructions))
        .with_some("note", note);
    Object::default().with("content", &blocks).with("structuredContent", &structured)
}
