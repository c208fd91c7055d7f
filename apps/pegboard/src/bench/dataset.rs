//! Tools to search among, and queries with their right answers.

use std::collections::{BTreeSet, HashSet};

use pegboard_core::ports::Document;
use pegboard_core::{ToolDefinition, Toolkit};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// A catalogue, and labelled queries if there are any.
#[derive(Debug, Clone)]
pub struct Dataset {
    tools: Vec<Tool>,
    pub(super) queries: Vec<Query>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `server` and `name`")]
struct Tool {
    server: String,
    server_description: Option<String>,
    name: String,
    description: Option<String>,
    #[serde(alias = "input_schema")]
    input_schema: Option<Box<RawValue>>,
    #[serde(skip)]
    keywords: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(expecting = "an object with `query` and `relevant`")]
pub(super) struct Query {
    pub(super) query: String,
    pub(super) relevant: BTreeSet<String>,
}

/// A line of a JSON Lines file that can't be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
#[non_exhaustive]
pub struct BadLine {
    /// Its number, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub reason: String,
}

impl Dataset {
    /// Reads one `{server, name, description?, inputSchema?, serverDescription?}` a line.
    pub fn from_jsonl(tools: &str) -> Result<Self, BadLine> {
        let mut seen = HashSet::new();
        let tools = read_lines(tools, |tool: &Tool| {
            let name = format!("{}/{}", tool.server, tool.name);
            if seen.contains(&name) {
                return Err(format!("`{name}` is listed twice"));
            }
            seen.insert(name);
            Ok(())
        })?;
        Ok(Self { tools, queries: Vec::new() })
    }

    /// Takes a toolkit's tools.
    pub fn from_tools(tools: &[ToolDefinition]) -> Self {
        let copy = |tool: &ToolDefinition| Tool {
            server: tool.server().to_owned(),
            server_description: Some(tool.server_description().to_owned()),
            name: tool.name().to_owned(),
            description: Some(tool.description().to_owned()),
            input_schema: Some(tool.input_schema().to_owned()),
            keywords: String::new(),
        };
        Self { tools: tools.iter().map(copy).collect(), queries: Vec::new() }
    }

    /// Takes a toolkit's tools, with the keywords that it has for them.
    pub fn from_toolkit(toolkit: &Toolkit, tools: &[ToolDefinition]) -> Self {
        let mut dataset = Self::from_tools(tools);
        for (copy, tool) in dataset.tools.iter_mut().zip(tools) {
            copy.keywords = toolkit.keywords_of(tool);
        }
        dataset
    }

    /// Reads one `{query, relevant: ["server/name", …]}` a line. A label that names none of the
    /// tools is an error, since it would silently lower every score.
    pub fn with_queries(self, queries: &str) -> Result<Self, BadLine> {
        let names: HashSet<String> =
            (0..self.tools.len()).filter_map(|position| self.full_name(position)).collect();
        let queries = read_lines(queries, |query: &Query| {
            match query.relevant.iter().find(|label| !names.contains(*label)) {
                Some(label) => {
                    Err(format!("`{label}` is not one of the tools. A label is `server/name`."))
                }
                None if query.relevant.is_empty() => Err("`relevant` is empty".to_owned()),
                None => Ok(()),
            }
        })?;
        if queries.is_empty() {
            return Err(BadLine { line: 1, reason: "there are no queries".to_owned() });
        }
        Ok(Self { queries, ..self })
    }

    /// The tools, as a ranker is given them.
    pub fn documents(&self) -> Vec<Document<'_>> {
        self.tools.iter().map(Tool::document).collect()
    }

    pub(super) fn full_name(&self, position: usize) -> Option<String> {
        self.tools.get(position).map(|tool| format!("{}/{}", tool.server, tool.name))
    }
}

impl Tool {
    fn document(&self) -> Document<'_> {
        let mut document = Document::new(
            &self.server,
            &self.name,
            self.description.as_deref().unwrap_or_default(),
        );
        document.server_description = self.server_description.as_deref().unwrap_or_default();
        document.input_schema = self.input_schema.as_deref();
        document.keywords = &self.keywords;
        document
    }
}

fn read_lines<T: DeserializeOwned>(
    text: &str,
    mut check: impl FnMut(&T) -> Result<(), String>,
) -> Result<Vec<T>, BadLine> {
    let read = |(line, text): (usize, &str)| {
        if text.trim_start().starts_with('[') || text.trim() == "{" {
            let reason = "this is not JSON Lines, which has one whole object a line".to_owned();
            return Err(BadLine { line, reason });
        }
        let parsed = serde_json::from_str(text)
            .map_err(|error| error.to_string().replace(" at line 1 column", " at column"));
        parsed
            .and_then(|item| check(&item).map(|()| item))
            .map_err(|reason| BadLine { line, reason })
    };
    (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()).map(read).collect()
}
