//! MCP Apps: a tool points to a page that its host shows, and that page calls tools itself.

use serde_json::value::RawValue;

use super::request::Request;
use super::uris;
use crate::base::json::{self, Object, to_raw};
use crate::roster::NamedTool;

const EXTENSION: &str = "io.modelcontextprotocol/ui";

impl Request<'_> {
    pub(super) fn host_shows_apps(self) -> bool {
        let capabilities = Object::parse(&self.inbound.capabilities).unwrap_or_default();
        capabilities
            .object("extensions")
            .is_some_and(|extensions| extensions.present(EXTENSION).is_some())
    }

    /// The full name of the tool that an app means by `name`. An app knows only its server's own names.
    pub(super) fn app_tool(self, name: &str) -> Option<String> {
        let names = self.roster.listed_names();
        if names.of_apps().next().is_none()
            || names.get(name).is_some()
            || self.own_tool(name).is_some()
        {
            return None;
        }
        let mut callable = self.roster.with_own_name(name).iter().filter(|tool| {
            let is_on_its_server = |named: &&NamedTool| named.tool.server() == tool.server();
            let Some(NamedTool { upstream, .. }) = names.of_apps().find(is_on_its_server) else {
                return false;
            };
            tool.is_for_apps()
                && upstream.permits(tool)
                && upstream.grants_tool(self.caller(), tool)
        });
        match (callable.next(), callable.next()) {
            (Some(tool), None) => Some(tool.full_name()),
            _ => None,
        }
    }
}

/// A tool or its result, pointing to its page as the gateway lists that for the server `label`.
pub(super) fn with_page_under<'a>(item: Object<'a>, label: &str) -> Object<'a> {
    let listed = |uri: &RawValue| Some(to_raw(&uris::outward(&json::text(uri)?, Some(label))));
    let in_ui = |ui: &RawValue| Some(to_raw(&Object::parse(ui)?.changing("resourceUri", listed)));
    item.changing("_meta", |meta| {
        if !meta.get().contains("resourceUri") {
            return None;
        }
        Some(to_raw(&Object::parse(meta)?.changing("ui", in_ui).changing("ui/resourceUri", listed)))
    })
}
