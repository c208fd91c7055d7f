//! The answer to `tools/list`.

use futures::future::{join, join_all};
use serde_json::value::RawValue;

use super::mend;
use super::own_tools::{self, OwnTool, offers_search};
use super::request::Request;
use crate::functions::{Mode, Provider, declare_search_mode};
use crate::inventory::{SKILL, Skills, describe_function, function_schema};
use crate::model::Error;
use crate::roster::{NamedTool, SKILLS, TOOLS, Wait};
use crate::server::results;

impl Request<'_> {
    pub(super) async fn list_tools(self) -> Result<Box<RawValue>, Error> {
        if self.is_for_one_server() {
            return self.list_tools_as_sent().await;
        }
        let mode = self.gateway.mode;
        let updating = self.registry().update_due(self.roster, self.caller(), Wait::Briefly);
        let (roster, skills) = join(updating, self.skills()).await;
        let skills = skills.list(None).await?;

        let mut tools = Vec::new();
        if offers_search(&roster, mode) {
            for function in
                declare_search_mode(Provider::Anthropic, &roster.view(self.caller()).searchable)
            {
                tools.push(own_tools::definition(
                    function.name(),
                    function.description(),
                    function.parameters(),
                ));
            }
        }
        if !skills.is_empty() && OwnTool::named(SKILL, &roster, mode).is_some() {
            tools.push(own_tools::definition(
                SKILL,
                &describe_function(&skills),
                function_schema(),
            ));
        }

        let names = roster.listed_names();
        self.registry().note_listed(names);
        let listed: Vec<&NamedTool> = match mode {
            Mode::Search => names.always_listed().collect(),
            Mode::Direct => names
                .entries
                .iter()
                .filter(|named| named.upstream.spec.serving.tool_search != Some(true))
                .collect(),
        };
        for named in listed {
            if named.is_usable_by(self.caller())
                && OwnTool::named(&named.name, &roster, mode).is_none()
            {
                tools.push(mend::tool(&named.name, &named.tool));
            }
        }
        Ok(results::listing("tools", &tools))
    }

    async fn list_tools_as_sent(self) -> Result<Box<RawValue>, Error> {
        let caller = self.caller();
        let mut tools = Vec::new();
        for (upstream, list) in
            self.lists(self.servers(|upstream| upstream.may_grant_tools(caller)), TOOLS).await?
        {
            let usable = list
                .items
                .iter()
                .filter(|tool| upstream.permits(tool) && upstream.grants_tool(caller, tool.name()));
            tools.extend(usable.cloned());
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
