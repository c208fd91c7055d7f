//! Warning of a listed item's fault once, though hosts ask for the list again and again.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use crate::base::sync::lock;
use crate::base::text::one_line;

const MAX_REMEMBERED: usize = 10_000;
const MAX_CHARS: usize = 500;

/// The hash of each warning given. Like the log, it belongs to the process.
static GIVEN: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

pub(in crate::gateway) fn warn_once(warning: &str) {
    if is_new(warning) {
        tracing::warn!("{}", one_line(warning, MAX_CHARS));
    }
}

fn is_new(warning: &str) -> bool {
    let mut hasher = DefaultHasher::new();
    warning.hash(&mut hasher);
    let mut given = lock(&GIVEN);
    if given.len() >= MAX_REMEMBERED {
        given.pop_first();
    }
    given.insert(hasher.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_new_only_once() {
        assert_eq!(["a", "b", "a"].map(is_new), [true, true, false]);
    }
}
