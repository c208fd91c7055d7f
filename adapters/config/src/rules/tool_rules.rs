//! A list of globs over a client's flat names, such as `mcp__files__read`, and the part of it that
//! concerns one server.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use pegboard_core::{Access, Policy};

/// A later rule overrides an earlier one that has the same glob, or any if it covers the whole server.
#[derive(Default)]
pub(super) struct ToolRules {
    rules: Vec<(String, Access)>,
    /// The rules' positions by their text up to the first wildcard, so that a server meets only its own.
    by_start: BTreeMap<String, Vec<usize>>,
    /// A rule for a whole server leaves out the tools that are marked read-only.
    spares_readers: bool,
}

impl ToolRules {
    pub(super) fn new(rules: impl IntoIterator<Item = (String, Access)>) -> Self {
        let mut list = Self { rules: rules.into_iter().collect(), ..Self::default() };
        for (position, (glob, _)) in list.rules.iter().enumerate() {
            let start = glob.split(['*', '?']).next().unwrap_or_default();
            list.by_start.entry(start.to_owned()).or_default().push(position);
        }
        list
    }

    pub(super) fn sparing_readers(self) -> Self {
        Self { spares_readers: true, ..self }
    }

    /// Over the own names of the tools whose flat names start with one of `prefixes`.
    pub(super) fn filter(&self, prefixes: &[String]) -> Policy {
        let mut others = Access::Allow;
        let mut named = BTreeMap::new();
        for position in self.positions_for(prefixes) {
            let Some((glob, access)) = self.rules.get(position) else { continue };
            let rests: Vec<_> =
                prefixes.iter().flat_map(|prefix| remainders(glob, prefix)).collect();
            if rests.contains(&"*") {
                others = *access;
                named.clear();
            } else {
                named.extend(rests.into_iter().map(|rest| (rest, *access)));
            }
        }
        let mut filter = Policy::new();
        for (glob, access) in named {
            filter = match access {
                Access::Allow => filter.allow([glob]),
                Access::Ask => filter.ask([glob]),
                _ => filter.deny([glob]),
            };
        }
        if self.spares_readers { filter.writes(others) } else { filter.others(others) }
    }

    fn positions_for(&self, prefixes: &[String]) -> BTreeSet<usize> {
        let mut positions = BTreeSet::new();
        for prefix in prefixes.iter().map(String::as_str) {
            for (end, _) in prefix.char_indices() {
                positions.extend(self.by_start.get(&prefix[..end]).into_iter().flatten());
            }
            let longer = self.by_start.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
            for (_, more) in longer.take_while(|(start, _)| start.starts_with(prefix)) {
                positions.extend(more);
            }
        }
        positions
    }
}

/// The globs that the rest of a text can match, if the text starts with `prefix` and matches `glob`.
fn remainders<'a>(glob: &'a str, prefix: &str) -> BTreeSet<&'a str> {
    let advance = |rest: &'a str, character| {
        let after_stars = rest.trim_start_matches('*');
        let stay = (after_stars.len() < rest.len()).then_some(rest);
        stay.into_iter().chain(after_stars.strip_prefix([character, '?']))
    };
    prefix.chars().fold(BTreeSet::from([glob]), |rests, character| {
        rests.into_iter().flat_map(|rest| advance(rest, character)).collect()
    })
}
