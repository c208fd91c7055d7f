//! Skills pass through under prefixed URIs. Their names stay, since those are inside hashed files.

use serde_json::value::RawValue;

use super::catalogues::SKILLS;
use super::relay::own_error;
use super::view::View;
use super::{Member, uris};
use crate::base::json::{Object, to_raw};
use crate::model::{Error, Listed};
use crate::server::{children, results};
use crate::wire::RpcError;

impl<'a> View<'a> {
    /// A caller who asks for one server gets its bad entries too, and can say what is wrong with them.
    pub(super) async fn list_skills(self) -> Result<Box<RawValue>, Error> {
        let lists = self.lists(self.holding("skills"), SKILLS).await?;
        let entries = lists.iter().flat_map(|(member, list)| {
            list.items
                .iter()
                .filter(|entry| entry.skill.is_ok() || self.is_of_one())
                .filter_map(|entry| uris::in_item(entry.as_sent(), self.prefix(member)))
        });
        Ok(results::listing("skills", &entries.collect::<Vec<_>>()))
    }

    pub(super) async fn get_skill(self) -> Result<Box<RawValue>, Error> {
        let (member, uri) = self.locate_skill().await?;
        let skills =
            self.gateway.toolkit.skills().within(vec![self.served(member).upstream.clone()]);
        let skill = skills.get(member.label(), &uri).await?;
        Ok(results::cacheable(
            Object::default().with_some("skill", uris::in_item(skill.raw(), self.prefix(member))),
            0,
        ))
    }

    pub(super) async fn read_directory(self) -> Result<Box<RawValue>, Error> {
        let (member, uri) = self.locate_skill().await?;
        let served = self.served(member);
        let list = served.list(SKILLS, true).await?;
        let page = if list.as_ref().is_some_and(|list| list.declares("directoryRead")) {
            let params = self.inbound.params().retaining(|name| name == "cursor").with("uri", &uri);
            served.upstream.client()?.fetch(&self.inbound.method, params).await?
        } else {
            let skills = list
                .iter()
                .flat_map(|list| list.items.iter())
                .filter_map(|entry| entry.skill.as_ref().ok());
            to_raw(
                &Object::default().with("resources", &children(skills, &uri).map_err(own_error)?),
            )
        };
        let page = uris::in_item(&page, self.prefix(member)).unwrap_or(page);
        Ok(results::complete(Object::parse(&page).unwrap_or_default()))
    }

    async fn locate_skill(self) -> Result<(&'a Member, String), Error> {
        let uri = self.inbound.required("uri").map_err(own_error)?;
        Some(self.locate(&uri).await?)
            .filter(|(member, _)| self.holds("skills", member))
            .ok_or_else(|| own_error(RpcError::no_such_resource(&uri)))
    }
}
