//! The user's own words for a server's tools.

use wildmatch::WildMatch;

/// The glob of words that are for the whole server.
pub(crate) const ALL_TOOLS: &str = "*";

/// Lists of words, each for the tools whose own names match a glob.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Keywords(Vec<(WildMatch, Vec<String>)>);

impl Keywords {
    pub(super) fn add(&mut self, glob: &str, words: Vec<String>) {
        self.0.push((WildMatch::new(glob), words));
    }

    /// Each glob with its words.
    pub(crate) fn lists(&self) -> impl Iterator<Item = (String, &[String])> {
        self.0.iter().map(|(glob, words)| (glob.pattern(), words.as_slice()))
    }

    /// The words for `tool`, with commas between.
    pub(crate) fn of(&self, tool: &str) -> String {
        let lists = self.0.iter().filter(|(glob, _)| glob.matches(tool));
        let words: Vec<_> = lists.flat_map(|(_, words)| words).map(String::as_str).collect();
        words.join(", ")
    }
}
