//! A list of globs over `server/tool`, in which a name meets only those that could match it.

use std::collections::BTreeMap;

use wildmatch::WildMatch;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Globs {
    /// Those that spell out their server, by its name in lower case.
    by_server: BTreeMap<String, Vec<WildMatch>>,
    others: Vec<WildMatch>,
}

impl Globs {
    pub(super) fn add(&mut self, glob: WildMatch) {
        match glob.pattern().split_once('/') {
            Some((server, _)) if server.is_ascii() && !server.contains(['*', '?']) => {
                self.by_server.entry(server.to_ascii_lowercase()).or_default().push(glob);
            }
            _ => self.others.push(glob),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_server.is_empty() && self.others.is_empty()
    }

    pub(super) fn matching<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a WildMatch> {
        let of_server = match name.split_once('/') {
            Some((server, _)) if !self.by_server.is_empty() => {
                self.by_server.get(&server.to_lowercase())
            }
            _ => None,
        };
        of_server.into_iter().flatten().chain(&self.others).filter(move |glob| glob.matches(name))
    }
}
