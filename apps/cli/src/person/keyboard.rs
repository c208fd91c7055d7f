//! Prompts on stderr, and lines from stdin.

use std::io::{self, Write};
use std::sync::Arc;

use pegboard::text::printable;
use tokio::sync::{Mutex, oneshot};

/// A read can't be cancelled, so one that is given up stays here and serves the next prompt.
#[derive(Clone, Default)]
pub(super) struct Keyboard(Arc<Mutex<Option<oneshot::Receiver<Option<String>>>>>);

impl Keyboard {
    pub(super) fn say(&self, text: &str) {
        writeln!(io::stderr(), "{}", printable(text)).ok();
    }

    /// `None` at the end of input.
    pub(super) async fn line(&self, prompt: &str) -> Option<String> {
        write!(io::stderr(), "{} ", printable(prompt)).ok();
        let mut reading = self.0.lock().await;
        let line = reading.get_or_insert_with(|| {
            let (typed, line) = oneshot::channel();
            std::thread::spawn(|| typed.send(io::stdin().lines().next().and_then(Result::ok)));
            line
        });
        let line = line.await.ok().flatten();
        *reading = None;
        line.map(|line| line.trim().to_owned())
    }

    pub(super) async fn confirm(&self, prompt: &str, default: bool) -> Option<bool> {
        let prompt = format!("{prompt} [{}]", if default { "Y/n" } else { "y/N" });
        loop {
            match &*self.line(&prompt).await? {
                "" => return Some(default),
                typed if let Some(is_yes) = as_boolean(typed) => return Some(is_yes),
                _ => self.say("Type y or n."),
            }
        }
    }
}

pub(super) fn as_boolean(typed: &str) -> Option<bool> {
    match &*typed.to_lowercase() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}
