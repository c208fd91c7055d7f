//! Offering the tools to a model.

use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt};

use super::{ListTools, Toolkit};
use crate::functions::{Declaration, Mode, Provider, declare_search_mode};
use crate::inventory::{SKILL, describe_function, function_schema};
use crate::model::{Error, Listing, Problem};
use crate::roster::{Demand, Need};

impl Toolkit {
    /// The functions to offer a model. Pass its calls of them to [`run_model_call`](Self::run_model_call).
    ///
    /// The listing serializes as the array that `provider` takes. If that is too long for one
    /// request, the listing has a [`Problem::TooManyFunctions`].
    pub fn declarations(&self, provider: Provider, mode: Mode) -> Declare {
        Declare { tools: self.tools(), provider, mode }
    }
}

/// A request for function declarations. Await it.
#[derive(Debug)]
#[must_use = "nothing happens until it is awaited"]
pub struct Declare {
    tools: ListTools,
    provider: Provider,
    mode: Mode,
}

impl Declare {
    /// Tells the model only of this server. That doesn't stop a call of another's tool: a
    /// [`Policy`](super::Policy) does.
    pub fn server(self, label: impl Into<String>) -> Self {
        Self { tools: self.tools.server(label), ..self }
    }

    /// Whether to ask the servers even where a saved catalogue would serve.
    pub fn refresh(self, refresh: bool) -> Self {
        Self { tools: self.tools.refresh(refresh), ..self }
    }

    async fn run(self) -> Result<Listing<Declaration>, Error> {
        let mut declared = match self.mode {
            Mode::Search => self.for_search_mode()?,
            Mode::Direct => self.for_direct_mode().await?,
        };
        let skills = self
            .tools
            .toolkit
            .skills()
            .list(self.tools.server.as_deref())
            .await
            .unwrap_or_default();
        if !skills.is_empty() {
            let description = describe_function(&skills);
            declared.items.push(Declaration::new(
                self.provider,
                SKILL,
                &description,
                function_schema(),
            ));
        }
        if let Some(limit) = self.provider.max_functions()
            && declared.len() > limit
        {
            declared.problems.push(Problem::TooManyFunctions { count: declared.len(), limit });
        }
        Ok(declared)
    }

    fn for_search_mode(&self) -> Result<Listing<Declaration>, Error> {
        let roster = self.tools.toolkit.registry().roster();
        let scope = roster.servers.scope(self.tools.server.as_deref())?;
        let servers: Vec<_> =
            scope.into_iter().filter(|upstream| !upstream.is_local()).cloned().collect();
        Ok(Listing::<()>::default().with_items(declare_search_mode(self.provider, &servers)))
    }

    async fn for_direct_mode(&self) -> Result<Listing<Declaration>, Error> {
        let registry = self.tools.toolkit.registry();
        let listing = self.tools.run().await?;
        let mut roster = registry.roster();
        let mut only = None;
        if let Some(server) = &self.tools.server {
            // A flat name depends on the other tools that could have it.
            let upstream = Arc::clone(roster.servers.named(server)?);
            let rivals: Vec<_> = roster
                .servers
                .enabled()
                .filter(|other| other.may_share_flat_names_with(&upstream))
                .collect();
            registry.update(&rivals, Demand::of_all(Need::Saved)).await;
            roster = registry.roster_after(&roster);
            only = Some(upstream.position);
        }
        registry.note_listed(roster.flat_names());
        let mut declared = Vec::new();
        for named in &roster.flat_names().entries {
            if named.is_permitted && only.is_none_or(|position| position == named.upstream.position)
            {
                let tool = &named.tool;
                declared.push(Declaration::new(
                    self.provider,
                    &named.name,
                    tool.description(),
                    tool.plain_schema(),
                ));
            }
        }
        Ok(listing.with_items(declared))
    }
}

impl IntoFuture for Declare {
    type Output = Result<Listing<Declaration>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}
