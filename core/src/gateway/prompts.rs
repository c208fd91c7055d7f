//! Prompts under flat names, and the completion of their arguments and of templates' variables.

use serde_json::value::RawValue;

use super::errors::own_error;
use super::mend::{self, Item};
use super::request::Request;
use crate::base::json::{Object, to_raw};
use crate::model::{Error, Listed, Prompt};
use crate::roster::{Offer, PROMPTS, Permission, Upstream, listed_names};
use crate::server::results;

struct NamedPrompt<'a> {
    name: String,
    upstream: &'a Upstream,
    prompt: Prompt,
}

impl<'a> Request<'a> {
    pub(super) async fn list_prompts(self) -> Result<Box<RawValue>, Error> {
        let mut listed = Vec::new();
        for NamedPrompt { name, upstream, prompt } in self.prompts().await? {
            let Some(mut item) = self.item_for_caller(Item::Prompt, upstream, prompt.as_sent())
            else {
                continue;
            };
            if name != prompt.name() {
                let fields = Object::parse(&item).unwrap_or_default();
                item = to_raw(&fields.changing("name", |_| Some(to_raw(&name))));
            }
            listed.push(item);
        }
        Ok(results::listing("prompts", &listed))
    }

    pub(super) async fn get_prompt(self) -> Result<Box<RawValue>, Error> {
        let name = self.inbound.required("name").map_err(own_error)?;
        let (upstream, own_name) = self.find_prompt(&name).await?;
        self.relay_to(upstream, "name", &own_name).await
    }

    pub(super) async fn complete(self) -> Result<Box<RawValue>, Error> {
        let params = self.inbound.params();
        let target = params.object("ref").unwrap_or_default();
        let (upstream, own_target) = if let Some(uri) = target.text("uri") {
            let (upstream, own_uri) = self.locate(&uri).await?;
            (upstream, target.with("uri", &own_uri))
        } else {
            let (upstream, own_name) =
                self.find_prompt(&target.text("name").unwrap_or_default()).await?;
            (upstream, target.with("name", &own_name))
        };
        let client = &upstream.instance_for(self.caller())?.client;
        if !client.connect().await?.declares("completions") {
            return Ok(results::completion(&[]));
        }
        let params = params.clone().without("_meta").with("ref", &own_target);
        let result = client.fetch(&self.inbound.method, params).await?;
        Ok(self.fetched_for_caller(&result))
    }

    async fn prompts(self) -> Result<Vec<NamedPrompt<'a>>, Error> {
        let lists = self.lists(self.servers_granting(Permission::Prompts), PROMPTS).await?;
        let mut all = Vec::new();
        let mut offers = Vec::new();
        for &(upstream, ref list) in &lists {
            for prompt in list.items.iter() {
                all.push((upstream, prompt));
                let has_prefix = self.prefix(upstream).is_some();
                offers.push(Offer {
                    server: &upstream.label,
                    own_name: prompt.name(),
                    has_prefix,
                    is_secondary: upstream.spec.is_secondary,
                });
            }
        }
        let mut named = Vec::new();
        for (name, (upstream, prompt)) in listed_names(&offers).into_iter().zip(all) {
            match name {
                Ok(name) => named.push(NamedPrompt { name, upstream, prompt: prompt.clone() }),
                Err(collision) => mend::warn_once(&collision.error.to_string()),
            }
        }
        Ok(named)
    }

    /// The server and the own name of the prompt that is listed as `name`.
    async fn find_prompt(self, name: &str) -> Result<(&'a Upstream, String), Error> {
        let mut prompts = self.prompts().await?;
        if !prompts.iter().any(|named| named.name == name) {
            // Its server may only be slow.
            for upstream in self.servers_granting(Permission::Prompts) {
                if upstream.may_have_flat_name(name) {
                    self.full_list(upstream, PROMPTS).await?;
                }
            }
            prompts = self.prompts().await?;
        }
        match prompts.into_iter().find(|named| named.name == name) {
            Some(named) => Ok((named.upstream, named.prompt.name().to_owned())),
            None => Err(Error::Unknown {
                what: "prompt",
                name: name.to_owned(),
                server: None,
                suggestions: Vec::new(),
            }),
        }
    }
}
