//! The tool filters and approval settings within another client's entry.

use pegboard_core::{Access, Policy};

use crate::members::{Members, pairs};

/// What one entry says of its own tools.
pub(crate) fn of_entry(written: Members<'_>) -> Result<Policy, String> {
    let mut filter = Policy::new();
    for key in ["excludeTools", "disabled_tools", "disabledTools"] {
        filter = filter.deny(written.list(key)?);
    }
    for key in ["includeTools", "enabled_tools"].into_iter().filter(|key| !written.0[key].is_null())
    {
        filter = filter.and(only(written, key)?);
    }
    if written.flag("trust")? == Some(false) {
        filter = filter.others(Access::Ask);
    }
    Ok(filter.and(approval_modes(written)?))
}

/// Denies every tool but those that the list `key` matches.
pub(crate) fn only(written: Members<'_>, key: &str) -> Result<Policy, String> {
    Ok(Policy::new().allow(written.list(key)?).others(Access::Deny))
}

/// Codex's. A mode that we don't know asks.
fn approval_modes(written: Members<'_>) -> Result<Policy, String> {
    let by_mode = |mode| match mode {
        None | Some("approve") => Policy::new(),
        Some("auto" | "writes") => Policy::new().writes(Access::Ask),
        Some(_) => Policy::new().others(Access::Ask),
    };
    let mut policy = by_mode(written.string("default_tools_approval_mode")?);
    for (tool, settings) in pairs(&written.0["tools"]) {
        policy = match Members(settings).string("approval_mode")? {
            None | Some("auto") => policy,
            Some("approve") => policy.allow([tool]),
            Some(_) => policy.ask([tool]),
        };
    }
    Ok(policy)
}

#[cfg(test)]
mod tests {
    use pegboard_core::Access::{Allow, Ask, Deny};
    use serde_json::json;

    use super::*;

    fn decisions(filter: &Policy) -> [Access; 3] {
        [("read", true), ("write", false), ("move", false)]
            .map(|(tool, read_only)| filter.access(tool, read_only))
    }

    #[test]
    fn an_entrys_filters_and_approvals_are_kept() {
        for (entry, expected) in [
            (
                json!({"includeTools": ["write", "move"], "excludeTools": ["move"]}),
                [Deny, Allow, Deny],
            ),
            (json!({"enabled_tools": []}), [Deny; 3]),
            (json!({"trust": false, "disabledTools": ["move"]}), [Ask, Ask, Deny]),
            (json!({"default_tools_approval_mode": "writes"}), [Allow, Ask, Ask]),
            (
                json!({"default_tools_approval_mode": "prompt", "tools": {"move": {"approval_mode": "approve"}}}),
                [Ask, Ask, Allow],
            ),
            (json!({"tools": {"read": {"approval_mode": "prompt"}}}), [Ask, Allow, Allow]),
        ] {
            assert_eq!(decisions(&of_entry(Members(&entry)).unwrap()), expected, "{entry}");
        }
        assert!(of_entry(Members(&json!({"excludeTools": "write"}))).is_err());
    }
}
