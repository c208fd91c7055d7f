//! Results to stdout, everything else to stderr, and nobody's escape codes to either.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use console::{Term, style};
use pegboard::text::{is_unprintable, printable};
use pegboard::toolkit::{Listing, Problem};
use serde::Serialize;
use serde_json::json;

use crate::args::Global;
use crate::error::{CliError, Exit};
use crate::spinner::Spinner;
use crate::table::Table;

#[derive(Clone)]
pub(crate) struct Output {
    pub(crate) json: bool,
    pub(crate) spinner: Spinner,
    /// The terminal's width, or `None` for a pipe.
    width: Option<usize>,
}

fn write_out(parts: &[&[u8]]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match parts.iter().try_for_each(|part| stdout.write_all(part)).and_then(|()| stdout.flush()) {
        // `| head` has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// One line of JSON. The few controls that JSON allows unescaped are escaped too.
pub(crate) fn json_line(value: &impl Serialize) -> io::Result<String> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        match character {
            // These can only be white space from a pretty-printed payload.
            '\n' | '\r' => {}
            _ if is_unprintable(character) => {
                line.push_str(&format!("\\u{:04x}", u32::from(character)))
            }
            _ => line.push(character),
        }
    }
    Ok(line)
}

/// A listing's problems, without the one that is its total failure.
pub(crate) fn warnings_in<T>(listing: &Listing<T>) -> impl Iterator<Item = &Problem> {
    listing.problems().iter().skip(usize::from(listing.total_failure().is_some()))
}

impl Output {
    /// Also sends the library's log to stderr.
    pub(crate) fn new(global: &Global) -> Self {
        let spinner = Spinner::new();
        crate::log::start(global.verbose, spinner.clone());
        let width = io::stdout().is_terminal().then(|| usize::from(Term::stdout().size().1));
        Self { json: global.json, spinner, width }
    }

    /// Prints text that is ours, or that has been made printable.
    pub(crate) fn print(&self, text: &str) -> io::Result<()> {
        let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        write_out(&[text.as_bytes(), newline.as_bytes()])
    }

    /// Prints a server's data. A pipe gets it unchanged, since it may be a file's contents.
    pub(crate) fn print_data(&self, text: &str) -> io::Result<()> {
        if self.width.is_some() { self.print(&printable(text)) } else { self.print(text) }
    }

    /// Prints a file. A pipe gets exactly its bytes. `false` if they aren't text, and so can't be shown.
    pub(crate) fn print_file(&self, bytes: &[u8]) -> io::Result<bool> {
        match (self.width, str::from_utf8(bytes)) {
            (None, _) => write_out(&[bytes]).map(|()| true),
            (Some(_), Ok(text)) => self.print_data(text).map(|()| true),
            (Some(_), Err(_)) => Ok(false),
        }
    }

    pub(crate) fn print_table(&self, table: &Table) -> io::Result<()> {
        self.print(&table.render(self.width))
    }

    pub(crate) fn print_json(&self, value: &impl Serialize) -> io::Result<()> {
        self.print(&json_line(value)?)
    }

    pub(crate) fn warn(&self, message: impl Display) {
        self.tell(style("warning:").yellow().for_stderr(), message);
    }

    pub(crate) fn note(&self, message: impl Display) {
        self.tell(style("note:").cyan().for_stderr(), message);
    }

    /// Ends a command that changes something and has no other result.
    pub(crate) fn done(
        &self,
        message: impl Display,
        as_json: &impl Serialize,
    ) -> Result<Exit, CliError> {
        self.note(message);
        if self.json {
            self.print_json(as_json)?;
        }
        Ok(Exit::Done)
    }

    pub(crate) fn pending(&self, message: impl Display) {
        self.tell(style("pending:").yellow().bold().for_stderr(), message);
    }

    /// Names each server that had a problem, and fails if none of them worked.
    pub(crate) fn check<T>(&self, listing: &Listing<T>) -> Result<(), CliError> {
        for problem in warnings_in(listing) {
            self.warn(problem);
        }
        match listing.total_failure() {
            Some(error) => Err(error.clone().into()),
            None => Ok(()),
        }
    }

    pub(crate) fn fail(&self, error: &CliError) -> Exit {
        self.tell(style("error:").red().bold().for_stderr(), error);
        if self.json {
            let error = json!({ "kind": error.kind(), "message": error.to_string(), "server": error.server() });
            self.print_json(&json!({ "error": error })).ok();
        }
        error.exit()
    }

    fn tell(&self, label: impl Display, message: impl Display) {
        let line = format!("{label} {}\n", printable(&message.to_string()));
        self.spinner.clone().write_all(line.as_bytes()).ok();
    }
}
