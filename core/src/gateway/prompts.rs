//! Prompts under flat names, and the completion of their arguments and of templates' variables.

use serde_json::value::RawValue;

use super::Member;
use super::catalogues::PROMPTS;
use super::names::serve_as;
use super::relay::own_error;
use super::view::View;
use crate::base::json::{Object, to_raw};
use crate::model::{Error, Listed, Prompt};
use crate::server::results;
use crate::toolkit::names::may_be_flat_name_on;

impl<'a> View<'a> {
    pub(super) async fn list_prompts(self) -> Result<Box<RawValue>, Error> {
        let renamed = |(name, _, prompt): (String, _, Prompt)| {
            Some(to_raw(
                &Object::parse(prompt.as_sent())?.changing("name", |_| Some(to_raw(&name))),
            ))
        };
        Ok(results::listing(
            "prompts",
            &self.prompts().await?.into_iter().filter_map(renamed).collect::<Vec<_>>(),
        ))
    }

    pub(super) async fn get_prompt(self) -> Result<Box<RawValue>, Error> {
        let (member, name) =
            self.find_prompt(&self.inbound.required("name").map_err(own_error)?).await?;
        self.relay(member, &self.served(member), self.inbound.params().with("name", &name), None)
            .await
    }

    pub(super) async fn complete(self) -> Result<Box<RawValue>, Error> {
        let params = self.inbound.params();
        let target = params.object("ref").unwrap_or_default();
        let (key, (member, own)) = match target.text("uri") {
            Some(uri) => ("uri", self.locate(&uri).await?),
            None => ("name", self.find_prompt(&target.text("name").unwrap_or_default()).await?),
        };
        let served = self.served(member);
        let client = served.upstream.client()?;
        if !client.connect().await?.declares("completions") {
            return Ok(results::completion(&[]));
        }
        let result = client
            .fetch(
                &self.inbound.method,
                params.clone().without("_meta").with("ref", &target.with(key, &own)),
            )
            .await?;
        Ok(results::complete(Object::parse(&result).unwrap_or_default()))
    }

    async fn prompts(self) -> Result<Vec<(String, &'a Member, Prompt)>, Error> {
        let lists = self.lists(self.holding("prompts"), PROMPTS).await?;
        let all: Vec<_> = lists
            .iter()
            .flat_map(|(member, list)| list.items.iter().map(move |prompt| (*member, prompt)))
            .collect();
        let items: Vec<_> = all
            .iter()
            .map(|(member, prompt)| (member.label(), prompt.name(), self.prefix(member).is_some()))
            .collect();
        let names = serve_as(&items, &[])
            .into_iter()
            .map(|name| name.inspect_err(|(_, error)| tracing::warn!("{error}")).ok());
        Ok(names
            .zip(all)
            .filter_map(|(name, (member, prompt))| Some((name?, member, prompt.clone())))
            .collect())
    }

    async fn find_prompt(self, name: &str) -> Result<(&'a Member, String), Error> {
        let find = async || {
            Ok::<_, Error>(
                self.prompts().await?.into_iter().find(|(served_as, ..)| served_as == name),
            )
        };
        let mut found = find().await?;
        if found.is_none() {
            // Its server may only be slow.
            for member in self
                .holding("prompts")
                .into_iter()
                .filter(|member| may_be_flat_name_on(member.label(), name))
                .collect::<Vec<_>>()
            {
                self.served(member).list(PROMPTS, true).await?;
            }
            found = find().await?;
        }
        let unknown = || Error::Unknown {
            what: "prompt",
            name: name.to_owned(),
            server: None,
            suggestions: Vec::new(),
        };
        found.map(|(_, member, prompt)| (member, prompt.name().to_owned())).ok_or_else(unknown)
    }
}
