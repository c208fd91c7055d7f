//! Listing tools, resources and prompts.

use futures::future::{BoxFuture, FutureExt};

use super::Toolkit;
use crate::client::List;
use crate::model::{Error, Listing, Prompt, Resource, ToolDefinition};
use crate::roster::Need;

impl Toolkit {
    /// Lists the tools that may be used. A server with a saved catalogue is not started.
    pub fn tools(&self) -> ListTools {
        ListTools { toolkit: self.clone(), server: None, need: Need::Recent }
    }

    /// The tool called `name`: `server/tool`, or its own or flat name if that means no other tool.
    ///
    /// A saved catalogue serves. It is renewed if the name isn't in it.
    ///
    /// # Errors
    /// [`Error::Ambiguous`] names each tool that `name` could mean, and [`Error::Unknown`] those
    /// that it is close to.
    pub async fn tool(&self, name: &str) -> Result<ToolDefinition, Error> {
        self.0.engine.describe(&self.0.owner, name).await
    }

    /// The resources of `server`, or of every server. They change often, so no saved list is used.
    pub async fn resources(&self, server: Option<&str>) -> Result<Listing<Resource>, Error> {
        self.registry().list_afresh(server, List::RESOURCES).await
    }

    /// The resource templates of `server`, or of every server.
    pub async fn resource_templates(
        &self,
        server: Option<&str>,
    ) -> Result<Listing<Resource>, Error> {
        self.registry().list_afresh(server, List::TEMPLATES).await
    }

    /// The prompts of `server`, or of every server.
    pub async fn prompts(&self, server: Option<&str>) -> Result<Listing<Prompt>, Error> {
        self.registry().list_afresh(server, List::PROMPTS).await
    }
}

/// A listing of tools. Await it.
#[derive(Debug)]
#[must_use = "nothing happens until it is awaited"]
pub struct ListTools {
    pub(super) toolkit: Toolkit,
    pub(super) server: Option<String>,
    need: Need,
}

impl ListTools {
    /// Lists only this server's tools, and fails if it does.
    pub fn server(self, label: impl Into<String>) -> Self {
        Self { server: Some(label.into()), ..self }
    }

    /// Whether to ask the servers even where a saved catalogue would serve.
    pub fn refresh(self, refresh: bool) -> Self {
        Self { need: Need::for_listing(refresh), ..self }
    }

    pub(super) async fn run(&self) -> Result<Listing<ToolDefinition>, Error> {
        let registry = self.toolkit.registry();
        let roster = registry.roster();
        let listing = registry.update_scope(&roster, self.server.as_deref(), self.need).await?;
        let roster = registry.roster_after(&roster);
        let mut tools = Vec::new();
        for upstream in roster.servers.scope(self.server.as_deref())? {
            if let Some(list) = roster.list_of(upstream) {
                tools.extend(list.items.iter().filter(|tool| upstream.permits(tool)).cloned());
            }
        }
        Ok(listing.with_items(tools))
    }
}

impl IntoFuture for ListTools {
    type Output = Result<Listing<ToolDefinition>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        async move { self.run().await }.boxed()
    }
}
