//! One name for each tool, for models that can't take a `/`.

use std::collections::{HashMap, HashSet};

use crate::base::text::digest;

pub(crate) const SEARCH_TOOLS: &str = "search_tools";
pub(crate) const CALL_TOOL: &str = "call_tool";

/// Hosts add a prefix, and providers stop at 64.
const FLAT_CHARS: usize = 48;
const HASH_CHARS: usize = 8;
/// How much of a name is kept before its hash.
const STEM_CHARS: usize = FLAT_CHARS - HASH_CHARS - 1;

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
    let mut names = Vec::with_capacity(tools.len());
    for (plain, (server, tool)) in plain.iter().zip(tools) {
        if plain.len() <= FLAT_CHARS && uses.get(plain.as_str()) == Some(&1) {
            names.push(plain.clone());
            continue;
        }
        let stem = &plain[..plain.len().min(STEM_CHARS)];
        let mut hash = format!("{server}/{tool}");
        loop {
            // Hashing again gets past a tool that was named to look like this one's flat name.
            hash = digest([hash]);
            let name = format!("{stem}_{}", &hash[..HASH_CHARS]);
            if !uses.contains_key(name.as_str()) && hashed.insert(name.clone()) {
                names.push(name);
                break;
            }
        }
    }
    names
}

/// What the flat name of every tool on the server `label` starts with.
pub(super) fn flat_prefix(label: &str) -> String {
    let mut prefix = label.replace('.', "_") + "_";
    prefix.truncate(STEM_CHARS);
    prefix
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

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
