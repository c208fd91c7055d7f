//! One result of a search.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::base::json::SortedKeys;
use crate::model::ToolDefinition;

/// A tool that matched a query.
///
/// It serializes as what a model needs to call the tool: `name`, `description`, `inputSchema` and
/// `server`, in that order. The schema's keys are sorted, so that the same tool is always the same
/// bytes to a prompt cache.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Hit {
    /// The tool.
    pub tool: ToolDefinition,
    /// How well it matched. Scores compare only within one search.
    pub score: f64,
    /// It is only the nearest tool to a request that nothing fits well. The listing's
    /// [`weak_match`](crate::toolkit::Listing::weak_match) says more.
    pub is_weak: bool,
}

impl Serialize for Hit {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut hit = to.serialize_map(Some(4))?;
        hit.serialize_entry("name", self.tool.name())?;
        hit.serialize_entry("description", self.tool.description())?;
        hit.serialize_entry("inputSchema", &SortedKeys(self.tool.input_schema()))?;
        hit.serialize_entry("server", self.tool.server())?;
        hit.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;
    use crate::model::{Listed, Origin};

    #[test]
    fn a_hit_is_four_keys_with_a_sorted_schema() {
        let sent = raw(r#"{"title": "T", "name": "t", "inputSchema":
                {"z": [{"b": 1.0, "a": 123456789012345678901234567890}], "a": "x y"}}"#);
        let hit = Hit {
            tool: ToolDefinition::read(
                &Origin { label: "s".into(), description: String::new() }.into(),
                &sent,
            )
            .unwrap(),
            score: 1.0,
            is_weak: true,
        };
        assert_eq!(
            serde_json::to_string(&hit).unwrap(),
            r#"{"name":"t","description":"","inputSchema":{"a":"x y","z":[{"a":123456789012345678901234567890,"b":1.0}]},"server":"s"}"#
        );
    }
}
