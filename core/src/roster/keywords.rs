//! The user's own words for a server's tools.

use wildmatch::WildMatch;

use crate::model::ToolDefinition;

/// The glob of words that are for the whole server.
pub(super) const ALL_TOOLS: &str = "*";

/// Lists of words, each for the tools whose own names match a glob.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Keywords(Vec<(WildMatch, Vec<String>)>);

impl Keywords {
    pub(super) fn add(&mut self, glob: &str, words: Vec<String>) {
        self.0.push((WildMatch::new(glob), words));
    }

    /// Each glob with its words.
    pub(crate) fn lists(&self) -> Vec<(String, &[String])> {
        self.0.iter().map(|(glob, words)| (glob.pattern(), words.as_slice())).collect()
    }

    /// The same lists, with each glob but `*` replaced by those of `tools` that it matches.
    pub(crate) fn lists_for(&self, tools: &[&ToolDefinition]) -> Vec<(String, &[String])> {
        let mut lists = Vec::new();
        for (glob, words) in &self.0 {
            if glob.pattern() == ALL_TOOLS {
                lists.push((glob.pattern(), words.as_slice()));
                continue;
            }
            for tool in tools.iter().filter(|tool| glob.matches(tool.name())) {
                lists.push((tool.name().to_owned(), words.as_slice()));
            }
        }
        lists
    }

    /// The globs that match none of `tools`, and so are likely misspelt.
    pub(crate) fn unmatched(&self, tools: &[ToolDefinition]) -> Vec<String> {
        let globs = self.0.iter().map(|(glob, _)| glob);
        let unmatched = globs.filter(|glob| !tools.iter().any(|tool| glob.matches(tool.name())));
        unmatched.map(WildMatch::pattern).filter(|glob| glob != ALL_TOOLS).collect()
    }

    /// The words for `tool`, with commas between.
    pub(crate) fn of(&self, tool: &str) -> String {
        let lists = self.0.iter().filter(|(glob, _)| glob.matches(tool));
        let words: Vec<_> = lists.flat_map(|(_, words)| words).map(String::as_str).collect();
        words.join(", ")
    }
}
