//! What a server has printed on stderr lately.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::base::sync::lock;

const KEPT_LINES: usize = 200;

/// The last lines of all the processes of one entry, safe to show. A clone shares them.
#[derive(Clone, Default)]
pub(crate) struct ServerLog(Arc<Mutex<VecDeque<String>>>);

impl ServerLog {
    pub(crate) fn lines(&self) -> Vec<String> {
        lock(&self.0).iter().cloned().collect()
    }

    pub(super) fn push(&self, line: String) {
        let mut kept = lock(&self.0);
        if kept.len() == KEPT_LINES {
            kept.pop_front();
        }
        kept.push_back(line);
    }
}
