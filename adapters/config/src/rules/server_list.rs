//! Claude Code's `allowedMcpServers` and `deniedMcpServers`.

use std::collections::HashSet;

use serde_json::Value;
use url::{Position, Url};
use wildmatch::WildMatch;

use super::Subject;
use crate::members::strings;
use crate::variables::{Expander, Foreign, Scope};

/// What an entry starts or connects to.
#[derive(Clone)]
pub(crate) enum Target {
    Command(Vec<String>),
    Url(String),
}

#[derive(Default)]
pub(super) struct ServerList {
    names: HashSet<String>,
    commands: HashSet<Vec<String>>,
    urls: Vec<UrlPattern>,
}

impl ServerList {
    pub(super) fn read(list: &Value, scope: &Scope) -> Self {
        let filled = |text: &str| {
            let expanded = Expander::new(scope).expand(text, Foreign::Keep, |_| false);
            expanded.unwrap_or_else(|_| text.to_owned())
        };
        let mut read = Self::default();
        for item in list.as_array().into_iter().flatten() {
            if let Some(name) = item["serverName"].as_str() {
                read.names.insert(name.to_owned());
            }
            if item["serverCommand"].is_array() {
                read.commands.insert(strings(&item["serverCommand"]).map(filled).collect());
            }
            if let Some(pattern) = item["serverUrl"].as_str() {
                read.urls.push(UrlPattern::new(&filled(pattern)));
            }
        }
        read
    }

    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.commands.is_empty() && self.urls.is_empty()
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// As a list of denied servers, by their commands and URLs.
    pub(super) fn forbids(&self, server: &Subject<'_>) -> bool {
        self.has_target_of(server, UrlPattern::may_mean)
    }

    fn has_target_of(&self, server: &Subject<'_>, fits: fn(&UrlPattern, &Url) -> bool) -> bool {
        server.targets.iter().any(|target| match target {
            Target::Command(words) => self.commands.contains(words),
            Target::Url(_) if self.urls.is_empty() => false,
            Target::Url(url) => {
                Url::parse(url).is_ok_and(|url| self.urls.iter().any(|pattern| fits(pattern, &url)))
            }
        })
    }
}

/// Anyone can give a server any name, so once a list has a command or a URL, a name no longer
/// admits a server of that kind.
pub(super) fn admit(lists: &[&ServerList], server: &Subject<'_>) -> bool {
    let lists_its_kind = lists.iter().any(|list| match server.targets.first() {
        Some(Target::Url(_)) => !list.urls.is_empty(),
        _ => !list.commands.is_empty(),
    });
    if lists_its_kind {
        lists.iter().any(|list| list.has_target_of(server, UrlPattern::means))
    } else {
        lists.iter().any(|list| list.has_name(server.name))
    }
}

/// Each part is matched by itself, so that a `*` in the host can't reach into a path.
struct UrlPattern {
    scheme: WildMatch,
    host: WildMatch,
    port: Option<WildMatch>,
    path: WildMatch,
}

impl UrlPattern {
    fn new(pattern: &str) -> Self {
        let (scheme, rest) = pattern.split_once("://").unwrap_or(("*", pattern));
        let (authority, path) = match rest.find('/') {
            Some(slash) => rest.split_at(slash),
            None => (rest, "*"),
        };
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => (host, Some(port)),
            _ if authority.ends_with('*') => (authority, Some("*")),
            _ => (authority, None),
        };
        Self {
            scheme: WildMatch::new_case_insensitive(scheme),
            host: WildMatch::new_case_insensitive(host.trim_end_matches('.')),
            port: port.map(WildMatch::new),
            path: WildMatch::new(path),
        }
    }

    fn means(&self, url: &Url) -> bool {
        self.has_origin_of(url)
            && self.path.matches(&url[Position::BeforePath..Position::AfterQuery])
    }

    /// Adding a query, or a `/` at the end, doesn't get a server past a denial.
    fn may_mean(&self, url: &Url) -> bool {
        let paths = [url.path(), url.path().trim_end_matches('/')];
        self.means(url)
            || (self.has_origin_of(url) && paths.iter().any(|path| self.path.matches(path)))
    }

    fn has_origin_of(&self, url: &Url) -> bool {
        let has_port = match &self.port {
            Some(port) => port.matches(&url.port_or_known_default().unwrap_or(0).to_string()),
            None => url.port().is_none(),
        };
        has_port
            && self.scheme.matches(url.scheme())
            && self.host.matches(url.host_str().unwrap_or_default().trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stays_within_its_part_of_a_url() {
        for (pattern, url, is_meant) in [
            ("https://*.example.com/*", "https://MCP.example.com./a/b?c", true),
            ("https://*.example.com/*", "https://other.test/.example.com/", false),
            ("https://example.com", "https://example.com:443/mcp", true),
            ("https://example.com", "https://example.com@other.test/mcp", false),
            ("https://example.com/mcp", "https://example.com/MCP", false),
            ("*://localhost:*/*", "http://localhost:8931/mcp", true),
            ("http://[::1]/*", "http://[::1]/mcp", true),
            ("*", "http://localhost:8931/mcp", true),
        ] {
            assert_eq!(
                UrlPattern::new(pattern).means(&url.parse().unwrap()),
                is_meant,
                "{pattern} {url}"
            );
        }
    }
}
