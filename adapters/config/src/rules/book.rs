//! The rules of all files, and what they come to for one server.

use std::collections::HashMap;

use pegboard_core::Policy;

use super::gemini::{self, RankedRule};
use super::tool_rules::ToolRules;
use super::{Rules, Target};
use crate::client::Client;

/// Whose word a file is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// An untrusted project's, an extension's, or a stand-in for a file that can't be read.
    TighteningOnly,
    Project,
    User,
    /// An administrator's.
    Managed,
}

/// A server as its client's rules see it.
pub(crate) struct Subject<'a> {
    pub(crate) name: &'a str,
    /// As it is written, and as it is filled in.
    pub(crate) targets: Vec<Target>,
    pub(crate) is_managed: bool,
    pub(crate) is_of_a_plugin: bool,
}

#[derive(Default)]
pub(crate) struct Rulebook(HashMap<Client, OfClient>);

#[derive(Default)]
struct OfClient {
    files: Vec<(Standing, Rules)>,
    /// The user's ranked rules from all files, and the one list that they make.
    ranked: Vec<RankedRule>,
    by_rank: ToolRules,
}

impl Rulebook {
    pub(crate) fn add(&mut self, client: Client, standing: Standing, mut rules: Rules) {
        let book = self.0.entry(client).or_default();
        if standing != Standing::User {
            rules.lists.push(gemini::by_rank(&mut rules.ranked));
        } else if !rules.ranked.is_empty() {
            book.ranked.append(&mut rules.ranked);
            book.by_rank = gemini::by_rank(&mut book.ranked);
        }
        book.files.push((standing, rules));
    }

    pub(crate) fn disables(&self, client: Client, server: &Subject<'_>) -> bool {
        let Some(book) = self.0.get(&client) else { return false };
        for (standing, rules) in &book.files {
            if rules.disables(server.name) || rules.denied.forbids(server) {
                return true;
            }
            if *standing == Standing::Managed && rules.managed.shut_out(server) {
                return true;
            }
        }
        !book.admits(server)
    }

    /// The rules for one server, over its tools' own names.
    pub(crate) fn filter(&self, client: Client, server: &str) -> Policy {
        let mut filter = Policy::new();
        let Some(book) = self.0.get(&client) else { return filter };
        let (prefixes, kept) = match client {
            Client::Gemini => (gemini::prefixes(server), gemini::PUNCTUATION),
            Client::Opencode => (vec![format!("{}_", underscored(server, "-"))], "-"),
            _ => (vec![format!("mcp__{}__", underscored(server, "-"))], "-"),
        };
        let lists = book.files.iter().flat_map(|(_, rules)| &rules.lists);
        for list in lists.chain([&book.by_rank]) {
            filter = filter.and(list.filter(&prefixes).or_underscored(kept));
        }
        filter
    }
}

impl OfClient {
    /// Claude Code joins all lists of allowed servers into one.
    fn admits(&self, server: &Subject<'_>) -> bool {
        let lists_of = |standings: &[Standing]| -> Vec<_> {
            let files = self.files.iter().filter(|(standing, _)| standings.contains(standing));
            files.filter_map(|(_, rules)| rules.allowed.as_ref()).collect()
        };
        let is_locked = self.files.iter().any(|(standing, rules)| {
            *standing == Standing::Managed && rules.managed.only_managed_allowed_lists
        });
        let mut lists;
        if is_locked {
            lists = lists_of(&[Standing::Managed]);
        } else {
            lists = lists_of(&[Standing::Project, Standing::User, Standing::Managed]);
            // An untrusted list may make one where there was none, but not lengthen one.
            if lists.is_empty() {
                lists = lists_of(&[Standing::TighteningOnly]);
            }
        }
        lists.is_empty() || super::server_list::admit(&lists, server)
    }
}

/// A server's name within a tool's flat name.
pub(crate) fn underscored(server: &str, kept: &str) -> String {
    let unit = |unit: u16| match char::from_u32(unit.into()) {
        Some(character) if character.is_ascii_alphanumeric() || kept.contains(character) => {
            character
        }
        _ => '_',
    };
    server.encode_utf16().map(unit).collect()
}
