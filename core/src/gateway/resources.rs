//! Resources and templates, and finding the server that a URI belongs to.

use percent_encoding::percent_decode_str;
use serde_json::json;
use serde_json::value::RawValue;

use super::catalogues::{RESOURCES, SKILLS, TEMPLATES, TOOLS};
use super::relay::own_error;
use super::view::View;
use super::{Member, SERVERS_URI, uris};
use crate::base::json::Object;
use crate::model::skill::Entry;
use crate::model::{Error, Listed};
use crate::server::results;
use crate::wire::RpcError;

impl<'a> View<'a> {
    pub(super) async fn list_resources(self, templates: bool) -> Result<Box<RawValue>, Error> {
        let mut listed = Vec::new();
        for (member, list) in
            self.lists(self.with_files(), if templates { TEMPLATES } else { RESOURCES }).await?
        {
            let may_read = self.reader(member).await;
            let open = list.items.iter().filter(|resource| may_read(resource.uri()));
            listed.extend(
                open.filter_map(|resource| uris::in_item(resource.as_sent(), self.prefix(member))),
            );
        }
        Ok(results::listing(if templates { "resourceTemplates" } else { "resources" }, &listed))
    }

    pub(super) async fn read_resource(self) -> Result<Box<RawValue>, Error> {
        let uri = self.inbound.required("uri").map_err(own_error)?;
        if uri == SERVERS_URI {
            return Ok(self.describe_servers());
        }
        let (member, own_uri) = self.locate(&uri).await?;
        self.relay(member, &self.served(member), self.inbound.params().with("uri", &own_uri), None)
            .await
    }

    fn describe_servers(self) -> Box<RawValue> {
        let caller = &self.inbound.caller;
        let has_tools = |member: &Member| match &member.spec.own {
            Some(server) => server.tool_names().iter().any(|tool| member.lets_call(caller, tool)),
            None => caller.may_hold_under(&format!("tools/{}/", member.label())),
        };
        let all = self
            .gateway
            .toolkit
            .upstreams()
            .iter()
            .filter_map(|upstream| self.gateway.members.get(&upstream.label));
        let usable = all.filter(|member| {
            has_tools(member)
                || ["resources", "prompts", "skills"].iter().any(|kind| self.holds(kind, member))
        });
        let servers: Vec<_> = usable
            .map(|member| json!({ "name": member.label(), "description": member.spec.description }))
            .collect();
        let contents = json!({ "uri": SERVERS_URI, "mimeType": "application/json", "text": json!(servers).to_string() });
        results::cacheable(Object::default().with("contents", &[contents]), 0)
    }

    pub(super) fn with_files(self) -> Vec<&'a Member> {
        self.members()
            .filter(|member| self.holds("resources", member) || self.holds("skills", member))
            .collect()
    }

    /// The server and its own form of `uri`, if the caller may read that.
    pub(super) async fn locate(self, uri: &str) -> Result<(&'a Member, String), Error> {
        let labelled = uris::split(uri).and_then(|(label, own)| {
            Some((self.member(label).filter(|member| self.prefix(member).is_some())?, own))
        });
        let found = match labelled {
            Some(found) => Some(found),
            None => self.owner_of(uri).await?.map(|member| (member, uri.to_owned())),
        };
        match found {
            Some((member, own)) if self.reader(member).await(&own) => Ok((member, own)),
            _ => Err(own_error(RpcError::no_such_resource(uri))),
        }
    }

    /// Of a URI that has no label in it.
    async fn owner_of(self, uri: &str) -> Result<Option<&'a Member>, Error> {
        let mut members = self.with_files();
        members.retain(|member| self.prefix(member).is_none() || !uri.contains("://"));
        if members.len() > 1 {
            let lists = self.lists(members, TOOLS).await?.into_iter();
            members = lists
                .filter(|(_, tools)| tools.declares("resources"))
                .map(|(member, _)| member)
                .collect();
        }
        if members.len() <= 1 {
            return Ok(members.pop());
        }
        let lists = self.lists(members.clone(), RESOURCES).await?.into_iter();
        let mut owners: Vec<_> = lists
            .filter(|(_, list)| list.items.iter().any(|resource| resource.uri() == uri))
            .map(|(member, _)| member)
            .collect();
        if owners.is_empty() {
            let fits = |template: &str| {
                template.split('{').next().is_some_and(|start| uri.starts_with(start))
            };
            let templates = self
                .lists(members.clone(), TEMPLATES)
                .await?
                .into_iter()
                .filter(|(_, list)| list.items.iter().any(|template| fits(template.uri())));
            owners.extend(templates.map(|(member, _)| member));
            let skills = self.lists(members, SKILLS).await?.into_iter().filter(|(_, list)| {
                list.items.iter().any(|entry| is_inside(entry, &normalised(uri)))
            });
            owners.extend(skills.map(|(member, _)| member));
            owners.sort_by_key(|member| member.label());
            owners.dedup_by_key(|member| member.label());
        }
        match owners[..] {
            [] | [_] => Ok(owners.pop()),
            _ => Err(Error::Ambiguous {
                name: uri.to_owned(),
                candidates: owners.iter().map(|member| member.label().to_owned()).collect(),
            }),
        }
    }

    /// Whether the caller may read one of `member`'s own URIs. A skill's files need `skills`, and the rest `resources`.
    async fn reader(self, member: &'a Member) -> impl Fn(&str) -> bool + use<> {
        let (resources, skills) = (self.holds("resources", member), self.holds("skills", member));
        let listed = if resources == skills {
            Ok(None)
        } else {
            self.served(member).list(SKILLS, true).await
        };
        move |uri| {
            let uri = normalised(uri);
            // Where it can't be told which of the two a URI is, it needs both.
            match listed
                .as_ref()
                .ok()
                .filter(|_| !uri.split(['/', '\\']).any(|part| matches!(part, "." | "..")))
            {
                None => resources && skills,
                Some(list)
                    if uri.starts_with("skill:")
                        || list
                            .iter()
                            .any(|list| list.items.iter().any(|entry| is_inside(entry, &uri))) =>
                {
                    skills
                }
                Some(_) => resources,
            }
        }
    }
}

/// Spellings that a server may take for one URI.
fn normalised(uri: &str) -> String {
    percent_decode_str(uri.trim()).decode_utf8_lossy().to_lowercase()
}

fn is_inside(entry: &Entry, normal: &str) -> bool {
    let rest =
        normalised(&entry.uri).strip_suffix("/skill.md").and_then(|root| normal.strip_prefix(root));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
