//! The two functions that stand in for every tool. Prompts are cached by their text, and programs
//! are written against their names and schemas, so those never change.

use std::sync::{Arc, LazyLock};

use serde_json::json;
use serde_json::value::RawValue;

use super::{Declaration, Provider};
use crate::base::json::Object;
use crate::base::limits::Limits;
use crate::base::shared_json::SharedJson;
use crate::base::text::{as_many_as_fit, one_line};
use crate::calls::Engine;
use crate::model::function_arguments::{self, Parameters, non_empty};
use crate::model::{Arguments, Error};
use crate::roster::{CALL_TOOL, Query, SEARCH_TOOLS, Upstream};

/// The most that naming the servers may add to a prompt.
pub(crate) const SERVER_LIST_BYTES: usize = 1024;

static SEARCH: LazyLock<Parameters> = LazyLock::new(|| {
    Parameters::new(
        SEARCH_TOOLS,
        &json!({
            "type": "object",
            "properties": {
                "query": { "type": "string", "description": "What the tool should do, in a few words, or its name" },
                "limit": { "type": "integer", "minimum": 1, "description": "The most tools to return; 5 by default" },
                "server": { "type": "string", "description": "Search only this server" },
            },
            "required": ["query"],
            "additionalProperties": false,
        }),
    )
});

static CALL: LazyLock<Parameters> = LazyLock::new(|| {
    Parameters::new(
        CALL_TOOL,
        &json!({
            "type": "object",
            "properties": {
                "name": { "type": "string", "description": "The tool's `name`" },
                "server": { "type": "string", "description": "The tool's `server`" },
                "arguments": { "type": "object", "description": "Arguments that fit the tool's `inputSchema`" },
            },
            "required": ["name"],
            "additionalProperties": false,
        }),
    )
});

/// `search_tools` and `call_tool`, for a model that may use `servers`.
pub(crate) fn declare_search_mode(
    provider: Provider,
    servers: &[Arc<Upstream>],
) -> Vec<Declaration> {
    let mut search = format!(
        "Find tools by what they do. Returns the best matches, each with its `name`, `description`, \
         `inputSchema` and `server`. Run one with {CALL_TOOL}."
    );
    // A model searches only for what it thinks may exist, so it is told what the servers are about.
    if !servers.is_empty() {
        search += &format!(" Servers: {}.", server_list(servers, SERVER_LIST_BYTES));
    }
    let call = format!("Run a tool that {SEARCH_TOOLS} found.");
    vec![
        Declaration::new(provider, SEARCH_TOOLS, &search, SEARCH.schema()),
        Declaration::new(provider, CALL_TOOL, &call, CALL.schema()),
    ]
}

/// As many of `servers` as fit, each with what it is about.
pub(crate) fn server_list(servers: &[Arc<Upstream>], max_bytes: usize) -> String {
    as_many_as_fit(servers.iter().map(|server| describe_server(server)), max_bytes)
}

fn describe_server(server: &Upstream) -> String {
    let about = one_line(&server.spec.description, 120);
    if about.is_empty() { server.label.to_string() } else { format!("{} ({about})", server.label) }
}

/// The arguments of `search_tools`.
pub(crate) struct SearchRequest {
    pub(crate) query: Query,
    pub(crate) server: Option<String>,
}

impl SearchRequest {
    pub(crate) fn read(given: &RawValue, limits: &Limits) -> Result<Self, Error> {
        Self::from_members(&SEARCH.read(given)?, limits)
    }

    /// `given` has been checked against a schema that has these parameters.
    pub(crate) fn from_members(given: &Object<'_>, limits: &Limits) -> Result<Self, Error> {
        // Gemini writes every number with a fraction.
        let max_hits = given.read::<f64>("limit").map(|limit| (limit as usize).min(limits.hits));
        let query = Query::new(given.text("query").unwrap_or_default(), max_hits, limits)?;
        Ok(Self { query, server: non_empty(given, "server") })
    }
}

/// The arguments of `call_tool`.
pub(crate) struct CallRequest {
    pub(crate) server: Option<String>,
    pub(crate) name: String,
    pub(crate) arguments: Arguments,
}

impl CallRequest {
    pub(crate) fn schema() -> &'static RawValue {
        CALL.schema()
    }

    pub(crate) fn read(json: &SharedJson) -> Result<Self, Error> {
        let given = function_arguments::without_nulls(CALL_TOOL, json)?;
        // Those may be an object inside a string, and have a schema of their own.
        CALL.check(&given.clone().without("arguments"))?;
        let arguments = match given.get("arguments").and_then(|arguments| json.part(arguments)) {
            Some(object) if object.get().starts_with('{') => Arguments::shared(object),
            _ => {
                let text = given.get("arguments").map_or("", RawValue::get);
                function_arguments::parse(CALL_TOOL, text)?.into()
            }
        };
        let server = non_empty(&given, "server");
        let mut name = given.text("name").unwrap_or_default();
        // Models sometimes give the server twice.
        if let Some(server) = &server
            && let Some(own_name) = name.strip_prefix(&format!("{server}/"))
        {
            name = own_name.to_owned();
        }
        Ok(Self { server, name, arguments })
    }

    /// The tool's name as it was given, with its server if one was.
    pub(crate) fn given_name(&self) -> String {
        match &self.server {
            Some(server) => format!("{server}/{}", self.name),
            None => self.name.clone(),
        }
    }

    /// The name to call, as the library and the shell take it.
    pub(crate) fn name_in(&self, engine: &Engine) -> Result<String, Error> {
        match &self.server {
            Some(server) => engine.full_name_on(server, &self.name),
            None => Ok(self.name.clone()),
        }
    }
}
