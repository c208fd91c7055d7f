//! From a prompt's name and arguments to the request for it.

use std::collections::BTreeMap;

use super::{Engine, Goal};
use crate::base::json::{Object, to_raw};
use crate::base::spelling::near_misses;
use crate::client::List;
use crate::model::{Error, Prompt};
use crate::schema::misspelt_names;
use crate::wire::method;

impl Engine {
    pub(super) async fn prompt_request(
        &self,
        name: &str,
        arguments: &[(String, String)],
        validate: bool,
    ) -> Result<Goal, Error> {
        let prompt = self.find_prompt(name).await?;
        let server = prompt.server().to_owned();
        let given: BTreeMap<String, String> = arguments.iter().cloned().collect();
        let mut reasons = if validate { mistakes(&prompt, &given) } else { Vec::new() };
        if given.len() < arguments.len() {
            reasons.push("an argument is given twice".to_owned());
        }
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
        let roster = self.registry.roster();
        let (server, own_name) = match roster.servers.split_full_name(name) {
            Some((upstream, own_name)) => (Some(&*upstream.label), own_name),
            None => (None, name),
        };
        let prompts =
            self.registry.list_afresh::<Prompt>(server, List::PROMPTS).await?.or_total_failure()?;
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
}

fn mistakes(prompt: &Prompt, given: &BTreeMap<String, String>) -> Vec<String> {
    let declared = prompt.arguments();
    let declared_names = declared.iter().map(|argument| argument.name.clone()).collect();
    let mut reasons = misspelt_names(given.keys().map(String::as_str), &declared_names);
    for argument in &declared {
        if argument.required && !given.contains_key(&argument.name) {
            reasons.push(format!("`{}` is required", argument.name));
        }
    }
    reasons
}
