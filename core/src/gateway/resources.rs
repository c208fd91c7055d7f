//! Resources and templates, and finding the server that a URI belongs to.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::json;
use serde_json::value::RawValue;

use super::errors::own_error;
use super::mend::Item;
use super::request::Request;
use super::{SERVERS_URI, uris};
use crate::base::json::Object;
use crate::model::skill::Entry;
use crate::model::{Error, Listed, Resource, ToolDefinition};
use crate::roster::{Permission, Pick, RESOURCES, SKILLS, Snapshot, TEMPLATES, TOOLS, Upstream};
use crate::server::results;
use crate::wire::RpcError;

/// Which of one server's URIs a caller may read. A skill's files need `skills`, and the rest `resources`.
enum Readable {
    All,
    None,
    OnlySkills(Option<Snapshot<Entry>>),
    AllButSkills(Option<Snapshot<Entry>>),
}

impl Readable {
    fn includes(&self, uri: &str) -> bool {
        match self {
            Self::All => true,
            Self::None => false,
            Self::OnlySkills(skills) => is_of_a_skill(uri, skills.as_ref()) == Some(true),
            Self::AllButSkills(skills) => is_of_a_skill(uri, skills.as_ref()) == Some(false),
        }
    }
}

impl<'a> Request<'a> {
    /// `member` is the result's key for the list that `pick` chooses.
    pub(super) async fn list_resources(
        self,
        pick: Pick<Resource>,
        member: &str,
    ) -> Result<Box<RawValue>, Error> {
        let kind = if member == "resourceTemplates" { Item::Template } else { Item::Resource };
        let mut listed = Vec::new();
        for (upstream, list) in
            self.lists(self.servers(|upstream| self.may_read_from(upstream)), pick).await?
        {
            let readable = self.readable(upstream).await;
            for resource in list.items.iter().filter(|resource| readable.includes(resource.uri())) {
                if let Some(item) = self.item_for_caller(kind, upstream, resource.as_sent()) {
                    listed.push(uris::in_item(item, self.prefix(upstream)));
                }
            }
        }
        Ok(results::listing(member, &listed))
    }

    pub(super) async fn read_resource(self) -> Result<Box<RawValue>, Error> {
        let uri = self.inbound.required("uri").map_err(own_error)?;
        if uri == SERVERS_URI {
            return Ok(self.describe_servers());
        }
        let (upstream, own_uri) = self.locate(&uri).await?;
        self.relay_to(upstream, "uri", &own_uri).await
    }

    fn describe_servers(self) -> Box<RawValue> {
        let caller = self.caller();
        let mut usable = HashMap::<_, Vec<_>>::new();
        for tool in self.roster.usable_by(caller) {
            usable.entry(tool.server()).or_default().push(tool);
        }
        let mut servers = Vec::new();
        for upstream in self.roster.servers.enabled() {
            let has_tools = match &upstream.spec.own {
                Some(server) => {
                    server.tool_definitions().iter().any(|tool| upstream.grants_tool(caller, tool))
                }
                None => upstream.may_grant_tools(caller),
            };
            if has_tools
                || self.may_read_from(upstream)
                || upstream.grants(caller, Permission::Prompts)
            {
                let mut server =
                    json!({ "name": &*upstream.label, "description": upstream.spec.description });
                let tools = usable.remove(&*upstream.label).unwrap_or_default();
                let keywords = self.keywords_on(upstream, &tools);
                if has_tools && !keywords.is_empty() {
                    server["keywords"] = json!(keywords);
                }
                servers.push(server);
            }
        }
        let contents = json!({ "uri": SERVERS_URI, "mimeType": "application/json", "text": json!(servers).to_string() });
        results::cacheable(Object::default().with("contents", &[contents]), 0)
    }

    /// The keywords for a caller that searches by itself, and may use `tools` of this server.
    ///
    /// They go by those tools' names, since a glob could give away a tool that the caller may not use.
    fn keywords_on(
        self,
        upstream: &'a Upstream,
        tools: &[&ToolDefinition],
    ) -> Vec<(String, &'a [String])> {
        let caller = self.caller();
        let is_unrestricted = caller.holds_everything() && !caller.is_read_only();
        if is_unrestricted && self.roster.list_of(upstream).is_none() {
            return upstream.spec.keywords.lists();
        }
        upstream.spec.keywords.lists_for(tools)
    }

    pub(super) fn may_read_from(self, upstream: &Upstream) -> bool {
        upstream.grants_reading(self.caller())
    }

    /// The server and its own form of `uri`, if the caller may read that.
    pub(super) async fn locate(self, uri: &str) -> Result<(&'a Upstream, String), Error> {
        let not_found = || own_error(RpcError::no_such_resource(uri));
        let (upstream, own_uri) = if let Some((label, own_uri)) = uris::split(uri)
            && let Some(upstream) = self.server(label)
            && self.prefix(upstream).is_some()
        {
            (upstream, own_uri)
        } else {
            (self.owner_of(uri).await?.ok_or_else(not_found)?, uri.to_owned())
        };
        if !self.readable(upstream).await.includes(&own_uri) {
            return Err(not_found());
        }
        Ok((upstream, own_uri))
    }

    /// The server of a URI that has no label in it.
    async fn owner_of(self, uri: &str) -> Result<Option<&'a Upstream>, Error> {
        let mut servers = self.servers(|upstream| self.may_read_from(upstream));
        servers.retain(|upstream| self.prefix(upstream).is_none() || !uri.contains("://"));
        if servers.len() > 1 {
            servers = self.those_whose(servers, TOOLS, |tools| tools.declares("resources")).await?;
        }
        if servers.len() > 1 {
            servers = self.those_that_offer(servers, uri).await?;
        }
        if servers.len() > 1 {
            let candidates = servers.iter().map(|upstream| upstream.label.to_string()).collect();
            return Err(Error::Ambiguous { name: uri.to_owned(), candidates });
        }
        Ok(servers.pop())
    }

    /// Those of `servers` that list `uri`, or else those with a template or a skill that it fits.
    async fn those_that_offer(
        self,
        servers: Vec<&'a Upstream>,
        uri: &str,
    ) -> Result<Vec<&'a Upstream>, Error> {
        let lists_it =
            |list: &Snapshot<Resource>| list.items.iter().any(|resource| resource.uri() == uri);
        let mut owners = self.those_whose(servers.clone(), RESOURCES, lists_it).await?;
        if !owners.is_empty() {
            return Ok(owners);
        }
        let fits = |template: &Resource| {
            template.uri().split('{').next().is_some_and(|start| uri.starts_with(start))
        };
        owners = self
            .those_whose(servers.clone(), TEMPLATES, |list| list.items.iter().any(fits))
            .await?;
        let normal = normalised(uri);
        let has_it =
            |list: &Snapshot<Entry>| list.items.iter().any(|entry| is_inside(entry, &normal));
        owners.extend(self.those_whose(servers, SKILLS, has_it).await?);
        owners.sort_by_key(|upstream| &upstream.label);
        owners.dedup_by_key(|upstream| upstream.position);
        Ok(owners)
    }

    /// Those of `servers` whose list passes `test`.
    async fn those_whose<T: Listed>(
        self,
        servers: Vec<&'a Upstream>,
        pick: Pick<T>,
        test: impl Fn(&Snapshot<T>) -> bool,
    ) -> Result<Vec<&'a Upstream>, Error> {
        let lists = self.lists(servers, pick).await?;
        Ok(lists.into_iter().filter(|(_, list)| test(list)).map(|(upstream, _)| upstream).collect())
    }

    async fn readable(self, upstream: &Upstream) -> Readable {
        let has_resources = upstream.grants(self.caller(), Permission::Resources);
        let has_skills = upstream.grants(self.caller(), Permission::Skills);
        if has_resources == has_skills {
            return if has_resources { Readable::All } else { Readable::None };
        }
        match self.full_list(upstream, SKILLS).await {
            Ok(skills) if has_skills => Readable::OnlySkills(skills),
            Ok(skills) => Readable::AllButSkills(skills),
            // There is no telling which files are a skill's.
            Err(_) => Readable::None,
        }
    }
}

/// `None` if it can't be told, since the server may resolve a `..` in it.
fn is_of_a_skill(uri: &str, skills: Option<&Snapshot<Entry>>) -> Option<bool> {
    let uri = normalised(uri);
    if uri.split(['/', '\\']).any(|part| matches!(part, "." | "..")) {
        return None;
    }
    let is_listed =
        skills.is_some_and(|skills| skills.items.iter().any(|entry| is_inside(entry, &uri)));
    Some(is_listed || uri.starts_with("skill:"))
}

/// One spelling for all those that a server may take for the same URI.
fn normalised(uri: &str) -> String {
    percent_decode_str(uri.trim()).decode_utf8_lossy().to_lowercase()
}

fn is_inside(entry: &Entry, normal: &str) -> bool {
    let rest =
        normalised(&entry.uri).strip_suffix("/skill.md").and_then(|root| normal.strip_prefix(root));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
