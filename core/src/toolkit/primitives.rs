//! Resources and prompts. Listing them always asks the server, since they change often.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::job::Goal;
use super::{Invocation, Listing, Problem, Toolkit, Upstream};
use crate::base::json::{Object, to_raw};
use crate::base::text::near_misses;
use crate::client::{List, Pages};
use crate::model::{Error, Listed, Prompt, PromptResult, Resource, ResourceContents};
use crate::schema::misspelt_names;
use crate::wire::method;

impl Toolkit {
    /// The resources of `server`, or of every server.
    pub async fn resources(&self, server: Option<&str>) -> Result<Listing<Resource>, Error> {
        self.list_all(server, List::RESOURCES).await
    }

    /// The resource templates of `server`, or of every server.
    pub async fn resource_templates(
        &self,
        server: Option<&str>,
    ) -> Result<Listing<Resource>, Error> {
        self.list_all(server, List::TEMPLATES).await
    }

    /// The prompts of `server`, or of every server.
    pub async fn prompts(&self, server: Option<&str>) -> Result<Listing<Prompt>, Error> {
        self.list_all(server, List::PROMPTS).await
    }

    /// Reads a resource, listed or not.
    pub fn read(&self, server: impl Into<String>, uri: &str) -> Invocation<ResourceContents> {
        let params = to_raw(&Object::default().with("uri", uri));
        self.invoke(
            Goal::Request {
                server: server.into(),
                method: method::READ_RESOURCE.to_owned(),
                params,
            },
            ResourceContents,
        )
    }

    /// Fills in a prompt. `name` is `server/prompt`, or the prompt's own name if no other has it.
    pub fn prompt(
        &self,
        name: impl Into<String>,
        arguments: &[(&str, &str)],
    ) -> Invocation<PromptResult> {
        let arguments =
            arguments.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.invoke(Goal::Prompt { name: name.into(), arguments }, PromptResult)
    }

    pub(super) async fn prepare_prompt(
        &self,
        name: &str,
        arguments: &[(String, String)],
        validate: bool,
    ) -> Result<Goal, Error> {
        let prompt = self.find_prompt(name).await?;
        let given: BTreeMap<String, String> = arguments.iter().cloned().collect();
        let mut reasons = if validate { mistakes(&prompt, &given) } else { Vec::new() };
        reasons.extend(
            (given.len() < arguments.len()).then(|| "an argument is given twice".to_owned()),
        );
        let server = prompt.server().to_owned();
        if !reasons.is_empty() {
            return Err(Error::Arguments {
                server: Some(server),
                name: prompt.full_name(),
                reasons,
            });
        }
        let params =
            to_raw(&Object::default().with("name", prompt.name()).with("arguments", &given));
        Ok(Goal::Request { server, method: method::GET_PROMPT.to_owned(), params })
    }

    async fn find_prompt(&self, name: &str) -> Result<Prompt, Error> {
        let (server, own_name) = match self.split_full_name(name) {
            Some((upstream, own_name)) => (Some(&*upstream.label), own_name),
            None => (None, name),
        };
        let prompts = self.prompts(server).await?.or_failure_if(true)?;
        let named: Vec<_> = prompts.iter().filter(|prompt| prompt.name() == own_name).collect();
        match named[..] {
            [prompt] => Ok(prompt.clone()),
            [] => Err(Error::Unknown {
                what: "prompt",
                name: name.to_owned(),
                server: server.map(str::to_owned),
                suggestions: near_misses(name, prompts.iter().map(Prompt::full_name)),
            }),
            _ => Err(Error::Ambiguous {
                name: name.to_owned(),
                candidates: named.iter().map(|prompt| prompt.full_name()).collect(),
            }),
        }
    }

    async fn list_all<T: Listed>(
        &self,
        server: Option<&str>,
        list: List,
    ) -> Result<Listing<T>, Error> {
        let scope = self.scope(server)?;
        let each = join_all(scope.iter().map(|upstream| upstream.list(list))).await;
        let mut listing = Listing::default();
        for (upstream, pages) in scope.into_iter().zip(each) {
            match pages {
                Ok(pages) => {
                    listing.answered(&upstream.label, &pages.warnings);
                    listing.items.extend(pages.items);
                }
                Err(error) => listing.problems.push(Problem::Unavailable(error)),
            }
        }
        listing.or_failure_if(server.is_some())
    }
}

fn mistakes(prompt: &Prompt, given: &BTreeMap<String, String>) -> Vec<String> {
    let taken = prompt.arguments();
    let mut reasons = misspelt_names(
        given.keys().map(String::as_str),
        &taken.iter().map(|argument| argument.name.as_str()).collect(),
    );
    let missing =
        taken.iter().filter(|argument| argument.required && !given.contains_key(&argument.name));
    reasons.extend(missing.map(|argument| format!("`{}` is required", argument.name)));
    reasons
}

impl Upstream {
    async fn list<T: Listed>(&self, list: List) -> Result<Pages<T>, Error> {
        Ok(self.running_client().await?.list(list).await?)
    }
}
