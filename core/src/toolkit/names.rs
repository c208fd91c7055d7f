//! Labels for servers, and flat names for tools.

use std::collections::{HashMap, HashSet};

use super::search_functions::{CALL_TOOL, SEARCH_TOOLS};
use crate::base::text::digest;

const RESERVED: [&str; 2] = ["local", "diagnostics"];
const LABEL_CHARS: usize = 63;
/// Hosts add a prefix, and providers stop at 64.
const FLAT_CHARS: usize = 48;
const HASH_CHARS: usize = 8;

/// A distinct label for each name, safe as the host of a URI. A name that is one already keeps it,
/// unless it is reserved and comes without leave to be.
pub(super) fn labels<'a>(names: impl Iterator<Item = (&'a str, bool)> + Clone) -> Vec<String> {
    let mut taken = HashSet::new();
    // Hosts compare without case, so labels must differ in more than that.
    let mut claim = |label: &str| taken.insert(label.to_ascii_lowercase());
    let kept: Vec<bool> = names
        .clone()
        .map(|(name, may_be_reserved)| {
            is_label(name)
                && (may_be_reserved || !RESERVED.contains(&&*name.to_ascii_lowercase()))
                && claim(name)
        })
        .collect();
    let mut next_number = HashMap::new();
    let label = |(name, kept): (&str, bool)| {
        if kept {
            return name.to_owned();
        }
        let stem = derive_label(name);
        let number = next_number.entry(stem.clone()).or_insert(1);
        loop {
            let label = if *number == 1 { stem.clone() } else { format!("{stem}-{number}") };
            *number += 1;
            if claim(&label) {
                return label;
            }
        }
    };
    names.map(|(name, _)| name).zip(kept).map(label).collect()
}

/// The label that a server named `name` gets, unless another has it.
pub fn label_for(name: &str) -> String {
    labels([(name, false)].into_iter()).concat()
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
    stem.truncate(LABEL_CHARS - HASH_CHARS);
    match stem.as_str() {
        "" => format!("server-{}", &digest([name])[..HASH_CHARS]),
        reserved if RESERVED.contains(&reserved) => format!("{stem}-server"),
        _ => stem,
    }
}

/// One name for each `(server, tool)`, for models that can't take a `/`.
///
/// It is `server_tool`, with each character outside `[A-Za-z0-9_-]` made `_`. A name that is
/// longer than 48 characters, or that would be shared with another tool or with `search_tools` or
/// `call_tool`, is cut and given a hash of `server/tool`. A flat name can't be split back: keep a table.
///
/// ```
/// let names = pegboard_core::toolkit::flat_names(&[("files", "read.text")]);
/// assert_eq!(names, ["files_read_text"]);
/// ```
pub fn flat_names(tools: &[(&str, &str)]) -> Vec<String> {
    let is_unsafe = |character: char| !character.is_ascii_alphanumeric() && character != '-';
    let plain: Vec<String> = tools
        .iter()
        .map(|(server, tool)| format!("{server}_{tool}").replace(is_unsafe, "_"))
        .collect();
    let mut uses = HashMap::<&str, usize>::new();
    for name in plain.iter().map(String::as_str).chain([SEARCH_TOOLS, CALL_TOOL]) {
        *uses.entry(name).or_default() += 1;
    }
    let mut hashed = HashSet::new();
    let flat = |(plain, (server, tool)): (&String, &(&str, &str))| {
        if plain.len() <= FLAT_CHARS && uses.get(plain.as_str()) == Some(&1) {
            return plain.clone();
        }
        let stem = &plain[..plain.len().min(FLAT_CHARS - HASH_CHARS - 1)];
        let mut hash = format!("{server}/{tool}");
        loop {
            // Hashing again gets past a tool that was named to look like this one's flat name.
            hash = digest([hash]);
            let name = format!("{stem}_{}", &hash[..HASH_CHARS]);
            if !uses.contains_key(name.as_str()) && hashed.insert(name.clone()) {
                return name;
            }
        }
    };
    plain.iter().zip(tools).map(flat).collect()
}

/// Whether some tool of the server `label` could have this flat name.
pub(crate) fn may_be_flat_name_on(label: &str, name: &str) -> bool {
    let mut start = label.replace('.', "_") + "_";
    start.truncate(FLAT_CHARS - HASH_CHARS - 1);
    name.starts_with(&start)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn every_name_gets_a_label_of_its_own() {
        let names =
            ["Brave Search", "brave-search", "local", "GitHub", "github", "a.com/b", "搜索"];
        let labels = labels(names.into_iter().map(|name| (name, false)));
        assert_eq!(
            labels[..6],
            ["brave-search-2", "brave-search", "local-server", "GitHub", "github-2", "a-com-b"]
        );
        assert!(labels.iter().all(|label| is_label(label)));
    }

    #[test]
    fn a_shared_flat_name_belongs_to_neither_tool() {
        let names = flat_names(&[("a_b", "c"), ("a", "b_c"), ("a", "d")]);
        assert!(names[..2].iter().all(|name| name.starts_with("a_b_c_")));
        assert_eq!(names[2], "a_d");
        assert_ne!(flat_names(&[("call", "tool")]), [CALL_TOOL]);
        let impostor = names[0].strip_prefix("a_").unwrap();
        let with_impostor = flat_names(&[("a_b", "c"), ("a", "b_c"), ("a", impostor)]);
        assert_ne!(with_impostor[0], with_impostor[2]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn flat_names_are_safe_distinct_and_free_of_order(
            tools in prop::collection::btree_set(("[ab_]{1,3}", "[ab_./é]{1,3}|x{44,60}[ab]|\\PC{1,9}"), 0..40),
        ) {
            let mut tools: Vec<_> = tools.iter().map(|(server, tool)| (&**server, &**tool)).collect();
            let names = flat_names(&tools);
            prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), tools.len());
            for name in &names {
                prop_assert!(name.len() <= 48);
                prop_assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
            }
            tools.reverse();
            prop_assert!(flat_names(&tools).iter().rev().eq(&names));
        }
    }
}
