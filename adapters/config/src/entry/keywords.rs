//! An entry's `keywords`: a list for the whole server, or a table from a tool's glob to a list.

use pegboard_core::ServerSpec;

use crate::members::{Members, pairs};

const MISTAKE: &str =
    "`keywords` must be an array of strings, or a table from a tool's glob to such an array";

/// Adds the entry's keywords to those that `spec` has.
pub(super) fn add_keywords(
    members: Members<'_>,
    mut spec: ServerSpec,
) -> Result<ServerSpec, String> {
    let table = &members.0["keywords"];
    if table.is_null() {
        return Ok(spec);
    }
    if !table.is_object() {
        return Ok(spec.keywords(members.list("keywords").map_err(|_| MISTAKE)?));
    }
    for (glob, _) in pairs(table) {
        spec = spec.tool_keywords(glob, Members(table).list(glob).map_err(|_| MISTAKE)?);
    }
    Ok(spec)
}
