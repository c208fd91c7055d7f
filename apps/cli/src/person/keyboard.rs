//! Prompts on stderr, and lines from stdin.

use std::io::{self, Write};
use std::sync::Arc;

use pegboard::text::printable;
use tokio::sync::{Mutex, oneshot};

/// Where prompts are shown, and lines are typed.
pub(super) trait Terminal: Send + Sync {
    fn show(&self, text: &str);

    /// Blocks. `None` at the end of input.
    fn read_line(&self) -> Option<String>;
}

pub(super) struct Stdio;

impl Terminal for Stdio {
    fn show(&self, text: &str) {
        io::stderr().write_all(text.as_bytes()).ok();
    }

    fn read_line(&self) -> Option<String> {
        io::stdin().lines().next()?.ok()
    }
}

#[derive(Clone)]
pub(super) struct Keyboard {
    terminal: Arc<dyn Terminal>,
    /// A read can't be cancelled, so one that is given up stays here and serves the next prompt.
    reading: Arc<Mutex<Option<oneshot::Receiver<Option<String>>>>>,
}

impl Keyboard {
    pub(super) fn new(terminal: impl Terminal + 'static) -> Self {
        Self { terminal: Arc::new(terminal), reading: Arc::default() }
    }

    pub(super) fn say(&self, text: &str) {
        self.terminal.show(&format!("{}\n", printable(text)));
    }

    /// `None` at the end of input.
    pub(super) async fn line(&self, prompt: &str) -> Option<String> {
        self.terminal.show(&format!("{} ", printable(prompt)));
        let mut reading = self.reading.lock().await;
        let line = reading.get_or_insert_with(|| {
            let (typed, line) = oneshot::channel();
            let terminal = Arc::clone(&self.terminal);
            std::thread::spawn(move || typed.send(terminal.read_line()));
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
