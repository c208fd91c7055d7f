//! Guessing which name a mistyped one was meant to be.

const MAX_SUGGESTIONS: usize = 3;
/// Longer names aren't compared, since that costs their length squared.
const MAX_BYTES: usize = 256;

/// A name that is close to the one that was typed.
pub(crate) struct NearMiss {
    pub(crate) name: String,
    /// Lower is closer.
    pub(crate) distance: usize,
}

/// Up to three of `candidates` that `typed` may stand for, the likeliest first.
pub(crate) fn near_misses<S: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Vec<String> {
    rank_near_misses(typed, candidates).into_iter().map(|miss| miss.name).collect()
}

/// Like [`near_misses`], with how close each is.
pub(crate) fn rank_near_misses<S: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Vec<NearMiss> {
    let typed = Spelling::of(typed);
    let mut misses = Vec::new();
    for candidate in candidates {
        let name = candidate.as_ref();
        if let Some(distance) = typed.distance_to(&Spelling::of(name)) {
            misses.push(NearMiss { name: name.to_owned(), distance });
        }
    }
    misses.sort_by_key(|miss| miss.distance);
    misses.truncate(MAX_SUGGESTIONS);
    misses
}

/// The forms in which two names are compared.
struct Spelling {
    lowercase: String,
    /// Only letters and digits, since hosts join a server and a tool in many ways.
    letters: String,
}

impl Spelling {
    fn of(name: &str) -> Self {
        let lowercase = name.to_lowercase();
        // Hosts put this before the names that they show a model.
        let unprefixed = lowercase.strip_prefix("mcp_").unwrap_or(&lowercase);
        let letters = unprefixed.chars().filter(|character| character.is_alphanumeric()).collect();
        Self { lowercase, letters }
    }

    /// The part after `server/`, or else all of it.
    fn own_name(&self) -> &str {
        self.lowercase.split_once('/').map_or(&self.lowercase, |(_, name)| name)
    }

    /// `None` if `candidate` isn't close.
    fn distance_to(&self, candidate: &Self) -> Option<usize> {
        let max_edits = (self.own_name().len() / 3).clamp(1, 4);
        let edits = |typed: &str, candidate: &str| {
            if typed.len() > MAX_BYTES || typed.len().abs_diff(candidate.len()) > max_edits {
                return None;
            }
            let edits = strsim::osa_distance(typed, candidate);
            (edits <= max_edits).then_some(edits)
        };
        if !self.letters.is_empty() && self.letters == candidate.letters {
            return Some(0);
        }
        if let Some(edits) = edits(&self.lowercase, &candidate.lowercase) {
            return Some(edits);
        }
        if let Some(edits) = edits(self.own_name(), candidate.own_name()) {
            return Some(edits + 1);
        }
        if self.lowercase.starts_with("mcp_")
            && let Some(edits) = edits(&self.letters, &candidate.letters)
        {
            return Some(edits + 1);
        }
        let is_part = self.own_name().len() >= 3 && candidate.own_name().contains(self.own_name());
        is_part.then_some(max_edits + 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_name_is_suggested_first() {
        let names = ["files/read_files", "files/read_file", "chat/send"];
        assert_eq!(near_misses("files/raed_file", names), ["files/read_file", "files/read_files"]);
        assert_eq!(near_misses("Sned", names), ["chat/send"]);
        assert_eq!(near_misses("deploy", names), [""; 0]);
    }

    #[test]
    fn a_name_as_some_host_writes_it_is_close() {
        let names = ["git/git_stash", "git/git_status", "web/status"];
        for typed in
            ["git.git_status", "mcp__git__git_status", "mcp_git_git_statsu", "git:gitStatus"]
        {
            assert_eq!(near_misses(typed, names)[0], "git/git_status", "{typed}");
        }
    }
}
