//! The answer to `tools/list`.

use std::borrow::Cow;

use futures::future::{join, join_all};
use serde_json::value::RawValue;

use super::request::Request;
use super::{apps, mend};
use crate::base::json::{Object, to_raw};
use crate::functions::Mode;
use crate::inventory::Skills;
use crate::model::{Error, ToolDefinition};
use crate::roster::{NamedTool, Reason, SKILLS, TOOLS};
use crate::schema::is_sound_2020_12;
use crate::server::results;

impl<'a> Request<'a> {
    pub(super) async fn list_tools(self) -> Result<Box<RawValue>, Error> {
        if self.is_for_one_server() {
            return self.list_tools_as_sent().await;
        }
        let updating = self.registry().update_due(self.roster, self.caller(), Reason::Listing);
        let (roster, skills) = join(updating, self.skills()).await;
        let skills = skills.list(None).await?;
        self.registry().note_listed(roster.listed_names());

        let request = Request { roster: &roster, ..self };
        let mut tools = request.own_definitions(&skills);
        for named in request.listed_tools() {
            tools.push(request.definition(named));
        }
        Ok(results::listing("tools", &tools))
    }

    /// A cut result wouldn't fit its tool's schema.
    pub(super) fn lists_output_schemas(self) -> bool {
        self.registry().adapters().max_chars.is_none()
    }

    /// The servers' tools that the caller is shown.
    fn listed_tools(self) -> Vec<&'a NamedTool> {
        let names = self.roster.listed_names();
        let is_listed_by_mode = |named: &NamedTool| match named.upstream.spec.serving.tool_search {
            Some(is_searched) => !is_searched,
            None => self.gateway.mode == Mode::Direct,
        };
        let mut listed: Vec<_> = match self.gateway.mode {
            Mode::Search => names.always_listed().collect(),
            Mode::Direct => names.entries.iter().filter(|named| is_listed_by_mode(named)).collect(),
        };
        if self.host_shows_apps() {
            // The host shows a page only for a tool that it knows, and hides an app's own from its model.
            listed.extend(names.of_apps().filter(|named| !is_listed_by_mode(named)));
        } else {
            listed.retain(|named| named.tool.is_for_models());
        }
        listed.retain(|named| {
            named.is_usable_by(self.caller()) && self.own_tool(&named.name).is_none()
        });
        listed
    }

    fn definition(self, named: &NamedTool) -> Box<RawValue> {
        let tool = &named.tool;
        // A host lets an app call only the names that it has been given.
        let has_own_name = !tool.is_for_models() && self.app_tool(tool.name()).is_some();
        let mended = mend::tool(if has_own_name { tool.name() } else { &named.name }, tool);
        let mut definition = Object::parse(&mended).unwrap_or_default();
        if let Some(label) = self.prefix(&named.upstream) {
            definition = apps::with_page_under(definition, label);
        }
        if is_sound_2020_12(tool.input_schema()) && self.takes_any_root() {
            definition = definition.with_raw("inputSchema", tool.input_schema());
        }
        if has_unaccepted_claim(tool) {
            definition = without_read_only_hint(definition);
        }
        if !self.lists_output_schemas() {
            definition = definition.without("outputSchema");
        }
        self.with_task_support(to_raw(&definition), || self.may_be_task(&named.upstream, tool))
    }

    async fn list_tools_as_sent(self) -> Result<Box<RawValue>, Error> {
        let caller = self.caller();
        let lists =
            self.lists(self.servers(|upstream| upstream.may_grant_tools(caller)), TOOLS).await?;
        let mut tools = Vec::new();
        for (upstream, list) in &lists {
            let usable = list
                .items
                .iter()
                .filter(|tool| upstream.permits(tool) && upstream.grants_tool(caller, tool));
            tools.extend(usable.map(as_sent));
        }
        Ok(results::listing("tools", &tools))
    }

    /// The caller's skills, after a short wait for any lists that need renewing.
    pub(super) async fn skills(self) -> Skills {
        let view = self.roster.view(self.caller());
        let instances: Vec<_> = view
            .with_skills
            .iter()
            .filter_map(|upstream| upstream.instance_for(self.caller()).ok())
            .collect();
        join_all(instances.iter().map(|instance| instance.list_promptly(SKILLS))).await;
        self.gateway.skills.of(self.caller())
    }
}

fn as_sent(tool: &ToolDefinition) -> Cow<'_, RawValue> {
    if !has_unaccepted_claim(tool) {
        return Cow::Borrowed(tool.raw());
    }
    Cow::Owned(to_raw(&without_read_only_hint(Object::parse(tool.raw()).unwrap_or_default())))
}

/// Whether a tool that wrote now says that it doesn't. Some hosts would stop asking before they call it.
fn has_unaccepted_claim(tool: &ToolDefinition) -> bool {
    tool.is_read_only() && !tool.is_read_only_for_policy()
}

fn without_read_only_hint(definition: Object<'_>) -> Object<'_> {
    definition.changing("annotations", |hints| {
        Some(to_raw(&Object::parse(hints)?.without("readOnlyHint")))
    })
}
