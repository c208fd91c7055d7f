//! What a tool's `_meta` says to hosts.

use serde_json::value::RawValue;

use super::{ToolDefinition, fields};
use crate::base::json::Object;

impl ToolDefinition {
    /// Whether a host is to ask a person before each call.
    pub(crate) fn requires_user_interaction(&self) -> bool {
        const KEY: &str = "anthropic/requiresUserInteraction";
        self.meta_with("requiresUserInteraction").is_some_and(|meta| fields(&meta).is_true(KEY))
    }

    /// Whether it belongs to an MCP App: a page that a host shows, and that calls tools itself.
    pub(crate) fn is_of_an_app(&self) -> bool {
        self.meta_with("\"ui").is_some_and(|meta| {
            let meta = fields(&meta);
            meta.object("ui").is_some() || meta.present("ui/resourceUri").is_some()
        })
    }

    /// An app may have tools that are only for itself.
    pub(crate) fn is_for_models(&self) -> bool {
        self.is_visible_to("model")
    }

    pub(crate) fn is_for_apps(&self) -> bool {
        self.is_visible_to("app")
    }

    fn is_visible_to(&self, audience: &str) -> bool {
        let Some(meta) = self.meta_with("visibility") else { return true };
        let visibility =
            fields(&meta).object("ui").and_then(|ui| ui.read::<Vec<String>>("visibility"));
        visibility.is_none_or(|audiences| audiences.iter().any(|listed| listed == audience))
    }

    /// Its `_meta`, unless `word` is nowhere in the tool, which spares parsing nearly every one.
    fn meta_with(&self, word: &str) -> Option<Box<RawValue>> {
        if !self.raw().get().contains(word) {
            return None;
        }
        Object::parse(self.raw())?.present("_meta").map(ToOwned::to_owned)
    }
}
