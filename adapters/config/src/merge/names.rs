//! Giving each server a name of its own.

use std::collections::HashSet;

use pegboard_core::toolkit::label_for;

use super::list::Found;

/// Labels that differ only in case are one.
pub(super) fn label(name: &str) -> String {
    label_for(name).to_ascii_lowercase()
}

/// The labels that are taken.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    /// The first server of a name keeps it, and a later one gets its client's as well.
    pub(super) fn assign<'a, 'b: 'a>(&mut self, servers: impl Iterator<Item = &'a mut Found<'b>>) {
        let later: Vec<_> = servers.filter(|found| !self.0.insert(label(&found.name))).collect();
        for found in later {
            let suffixed = found.suffixed_name();
            let mut name = suffixed.clone();
            for number in 2.. {
                if self.0.insert(name.clone()) {
                    break;
                }
                name = format!("{suffixed}-{number}");
            }
            found.names.push(name.clone());
            found.name = name;
        }
    }
}
