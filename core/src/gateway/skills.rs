//! Skills pass through under prefixed URIs. Their names stay, since those are inside hashed files.

use serde_json::value::RawValue;

use super::errors::own_error;
use super::mend::Item;
use super::request::Request;
use super::uris;
use crate::base::json::{Object, to_raw};
use crate::model::{Error, Listed};
use crate::roster::{Permission, SKILLS, Upstream};
use crate::server::{children, results};
use crate::wire::RpcError;

impl<'a> Request<'a> {
    pub(super) async fn list_skills(self) -> Result<Box<RawValue>, Error> {
        let mut listed = Vec::new();
        for (upstream, list) in
            self.lists(self.servers_granting(Permission::Skills), SKILLS).await?
        {
            for entry in list.items.iter() {
                // A caller who asks for one server gets its bad entries too, and can say what is wrong.
                if entry.skill.is_ok() || self.is_for_one_server() {
                    listed.extend(self.skill_for_caller(upstream, entry.as_sent()));
                }
            }
        }
        Ok(results::listing("skills", &listed))
    }

    pub(super) async fn get_skill(self) -> Result<Box<RawValue>, Error> {
        let (upstream, uri) = self.locate_skill().await?;
        let skill = self.gateway.skills.of(self.caller()).get(&upstream.label, &uri).await?;
        let skill = self.skill_for_caller(upstream, skill.raw());
        Ok(results::cacheable(Object::default().with_some("skill", skill), 0))
    }

    pub(super) async fn read_directory(self) -> Result<Box<RawValue>, Error> {
        let (upstream, uri) = self.locate_skill().await?;
        let list = self.full_list(upstream, SKILLS).await?;
        let page = if list.as_ref().is_some_and(|list| list.declares("directoryRead")) {
            let params = self.inbound.params().retaining(|name| name == "cursor").with("uri", &uri);
            upstream.instance_for(self.caller())?.client.fetch(&self.inbound.method, params).await?
        } else {
            let entries = list.map(|list| list.items).unwrap_or_default();
            let skills = entries.iter().filter_map(|entry| entry.skill.as_ref().ok());
            to_raw(
                &Object::default().with("resources", &children(skills, &uri).map_err(own_error)?),
            )
        };
        Ok(uris::in_item(self.fetched_for_caller(&page), self.prefix(upstream)))
    }

    fn skill_for_caller(self, upstream: &'a Upstream, entry: &RawValue) -> Option<Box<RawValue>> {
        let entry = self.item_for_caller(Item::Skill, upstream, entry)?;
        Some(uris::in_item(entry, self.prefix(upstream)))
    }

    async fn locate_skill(self) -> Result<(&'a Upstream, String), Error> {
        let uri = self.inbound.required("uri").map_err(own_error)?;
        let (upstream, own_uri) = self.locate(&uri).await?;
        if !upstream.grants(self.caller(), Permission::Skills) {
            return Err(own_error(RpcError::no_such_resource(&uri)));
        }
        Ok((upstream, own_uri))
    }
}
