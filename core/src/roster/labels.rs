//! A server's label: a name that is unique, and safe as the host of a URI.

use std::collections::{HashMap, HashSet};

use crate::base::text::digest;

const RESERVED: [&str; 2] = ["local", "diagnostics"];
const LABEL_CHARS: usize = 63;
const HASH_CHARS: usize = 8;
/// Leaves room in a derived label for `-server`, or for a number.
const STEM_CHARS: usize = LABEL_CHARS - 8;

/// A server that needs a label.
pub(super) struct ServerName<'a> {
    pub(super) name: &'a str,
    pub(super) may_be_reserved: bool,
}

/// Gives each server a unique label. A valid name is its own label, unless it is reserved.
pub(super) fn labels(servers: &[ServerName<'_>]) -> Vec<String> {
    let mut taken = HashSet::new();
    // Hosts of URIs compare without case, so labels must differ in more than that.
    let mut claim = |label: &str| taken.insert(label.to_ascii_lowercase());

    // Valid names go first, so that no derived label takes one of them.
    let mut keeps_name = Vec::new();
    for server in servers {
        let is_reserved = RESERVED.contains(&&*server.name.to_ascii_lowercase());
        let is_allowed = is_label(server.name) && (server.may_be_reserved || !is_reserved);
        keeps_name.push(is_allowed && claim(server.name));
    }

    let mut labels = Vec::new();
    let mut last_numbers = HashMap::new();
    for (server, keeps_name) in servers.iter().zip(keeps_name) {
        if keeps_name {
            labels.push(server.name.to_owned());
            continue;
        }
        let stem = derive_label(server.name);
        let number = last_numbers.entry(stem.clone()).or_insert(1);
        let mut label = stem.clone();
        while !claim(&label) {
            *number += 1;
            label = format!("{stem}-{number}");
        }
        labels.push(label);
    }
    labels
}

/// The label that a server named `name` gets, unless another has it.
///
/// ```
/// assert_eq!(pegboard_core::toolkit::label_for("Brave Search"), "brave-search");
/// ```
pub fn label_for(name: &str) -> String {
    labels(&[ServerName { name, may_be_reserved: false }]).concat()
}

fn is_label(name: &str) -> bool {
    name.len() <= LABEL_CHARS
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "_-.".contains(character))
}

pub(crate) fn derive_label(name: &str) -> String {
    let words = name
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut stem = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    stem.truncate(STEM_CHARS);
    match stem.as_str() {
        "" => format!("server-{}", &digest([name])[..HASH_CHARS]),
        reserved if RESERVED.contains(&reserved) => format!("{stem}-server"),
        _ => stem,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_gets_a_label_of_its_own() {
        let names =
            ["Brave Search", "brave-search", "local", "GitHub", "github", "a.com/b", "搜索"];
        let labels = labels(&names.map(|name| ServerName { name, may_be_reserved: false }));
        assert_eq!(
            labels[..6],
            ["brave-search-2", "brave-search", "local-server", "GitHub", "github-2", "a-com-b"]
        );
        assert!(labels.iter().all(|label| is_label(label)));
    }
}
