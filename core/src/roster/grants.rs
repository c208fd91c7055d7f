//! The slips that make a grant match nothing, where no one would see why.

use super::derive_label;
use crate::base::text::one_line;

/// What to tell the person who wrote `grant`, if it can't match a permission.
#[doc(hidden)]
pub fn mistake_in_grant(grant: &str) -> Option<String> {
    correction(grant).map(|meant| advice(grant, &meant))
}

pub(crate) fn advice(grant: &str, meant: &str) -> String {
    format!(
        "`{}` matches no permission. Did you mean {}? Permissions are tools/SERVER/TOOL, \
         resources/SERVER, prompts/SERVER, skills/SERVER and diagnostics.*",
        one_line(grant, 200),
        one_line(meant, 300)
    )
}

/// What was probably meant, if `grant` can't match a permission. An embedder's own permissions,
/// such as `orders.refund`, pass.
pub(crate) fn correction(grant: &str) -> Option<String> {
    if !grant.contains(',') {
        return corrected(grant).map(|meant| format!("`{meant}`"));
    }
    let each = grant.split([',', ' ']).filter(|part| !part.is_empty());
    let each: Vec<_> =
        each.map(|part| format!("`{}`", corrected(part).as_deref().unwrap_or(part))).collect();
    Some(format!("separate grants, {}", each.join(" ")))
}

fn corrected(grant: &str) -> Option<String> {
    let is_word = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c));
    let meant = match grant.trim().split_once('/').unwrap_or((grant.trim(), "")) {
        ("" | "tools", "") => "tools/*".to_owned(),
        ("diagnostics", "" | "*") => "diagnostics.*".to_owned(),
        ("tools", rest) => match rest.split_once('/') {
            None if is_glob(&label(rest)) => format!("tools/{}", label(rest)),
            None => format!("tools/{}/*", label(rest)),
            Some((server, "")) => format!("tools/{}/*", label(server)),
            Some((server, tool)) => format!("tools/{}/{tool}", label(server)),
        },
        (kind @ ("resources" | "prompts" | "skills"), rest) => {
            format!("{kind}/{}", label(rest.split('/').next().unwrap_or_default()))
        }
        (server, "") if is_word(server) => format!("tools/{}/*", label(server)),
        (own, _) if is_glob(own) || !grant.contains('/') => grant.trim().to_owned(),
        (server, "") => format!("tools/{}/*", label(server)),
        (server, tool) => format!("tools/{}/{tool}", label(server)),
    };
    (meant != grant).then_some(meant)
}

fn is_glob(text: &str) -> bool {
    text.contains(['*', '?'])
}

/// Permissions name a server by its label, which its name in a config may not be.
fn label(server: &str) -> String {
    match server {
        "" => "*".to_owned(),
        _ if server.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*?".contains(c)) => {
            server.to_owned()
        }
        _ => derive_label(server),
    }
}

#[cfg(test)]
mod tests {
    use super::correction;

    #[test]
    fn a_slip_is_corrected() {
        for (slip, meant) in [
            ("", "`tools/*`"),
            ("files", "`tools/files/*`"),
            ("files/read", "`tools/files/read`"),
            ("tools", "`tools/*`"),
            ("skills", "`skills/*`"),
            ("diagnostics", "`diagnostics.*`"),
            ("tools/files", "`tools/files/*`"),
            ("tools/files/", "`tools/files/*`"),
            ("resources/files/*", "`resources/files`"),
            ("tools/Brave Search/*", "`tools/brave-search/*`"),
            ("tools/Brave Search*", "`tools/brave-search/*`"),
            ("tools/old/*,skills/*", "separate grants, `tools/old/*` `skills/*`"),
        ] {
            assert_eq!(correction(slip).as_deref(), Some(meant), "{slip}");
        }
    }

    #[test]
    fn a_grant_that_can_match_passes() {
        for grant in [
            "*",
            "tools*",
            "tools/*",
            "*/files/*",
            "tools/a.b/read_*",
            "prompts/files",
            "diagnostics.*",
            "orders.refund",
            "orders:read",
        ] {
            assert_eq!(correction(grant), None, "{grant}");
        }
    }
}
