//! What a host's model is told about the gateway, and about the servers behind it.

use super::own_tools::{CALL_READ_TOOL, READ_RESULT, offers_search};
use super::request::Request;
use crate::base::text::{as_many_as_fit, one_line, printable, shortened};
use crate::functions::{Mode, server_list};
use crate::model::Caller;
use crate::roster::{CALL_TOOL, Reason, Roster, SEARCH_TOOLS, Upstream, View};

/// Hosts cut longer instructions.
const MAX_CHARS: usize = 2000;
/// The most that each of the two lists of servers takes of that.
const LIST_BYTES: usize = 550;
/// A server's instructions are left out, rather than cut shorter than this.
const SHORTEST_QUOTE: usize = 160;

/// Follows whatever says that an entry is broken, since an unset variable is the usual cause.
pub(super) const PASSING_VARIABLES: &str = " A variable must also be one that the host passes on to Pegboard: in Codex, name it in `env_vars`, and in Gemini CLI, in `env`.";

impl Request<'_> {
    /// The `instructions` of the gateway, or of the one server that the request is for.
    pub(super) async fn instructions(self) -> Option<String> {
        if self.is_for_one_server() {
            let upstream =
                self.servers(|upstream| upstream.may_grant_tools(self.caller())).pop()?;
            return self.roster.instructions_of(upstream).map(str::to_owned);
        }
        let mode = self.gateway.mode;
        // Another Pegboard may be this very config, whose servers would then start it again.
        let is_a_host = self.inbound.client_name() != Some("pegboard");
        let roster = if mode == Mode::Direct && is_a_host {
            self.registry().update_due(self.roster, self.caller(), Reason::Listing).await
        } else {
            self.registry().roster_after(self.roster)
        };
        let view = roster.view(self.caller());
        let mut text = self.own_instructions(&roster, &view);
        if mode == Mode::Direct {
            add_servers_own(&mut text, &roster, &view);
        }
        Some(text)
    }

    fn own_instructions(self, roster: &Roster, view: &View) -> String {
        // Some hosts show their model only the start of the first line.
        let mut text = if offers_search(roster, self.gateway.mode) {
            format!(
                "Pegboard gives you the tools of the user's MCP servers. Before you say that you can't do something, \
                 look for a tool with {SEARCH_TOOLS}. Run a hit with {CALL_READ_TOOL} if it is `readOnly`, and \
                 otherwise with {CALL_TOOL}."
            )
        } else {
            "Pegboard gives you the tools of the user's MCP servers. A tool's name starts with its server's.".to_owned()
        };
        if !view.searchable.is_empty() {
            text += &format!("\nServers: {}.", server_list(&view.searchable, LIST_BYTES));
        }
        let broken: Vec<_> = view
            .unlisted
            .iter()
            .filter_map(|upstream| why_broken(upstream, self.caller()))
            .collect();
        if !broken.is_empty() {
            text += &format!("\nUnavailable: {}.", as_many_as_fit(broken.into_iter(), LIST_BYTES));
            text += PASSING_VARIABLES;
        }
        if self.registry().adapters().max_chars.is_some() {
            text += &format!("\nA long result is cut, and {READ_RESULT} gives the rest.");
        }
        text + "\nIf a call needs an approval, tell the user the command that its error gives, and call again once they have run it."
    }
}

/// The server's label with what is wrong with its entry, if something is and `caller` may know.
pub(super) fn why_broken(upstream: &Upstream, caller: &Caller) -> Option<String> {
    match &upstream.spec.endpoint {
        Err(reason) if caller.is_owner() => {
            Some(format!("{} ({})", upstream.label, one_line(reason, 200)))
        }
        _ => None,
    }
}

/// Shares the room that is left among the servers, so that a wordy one crowds out no other.
fn add_servers_own(text: &mut String, roster: &Roster, view: &View) {
    let mut quotes = Vec::new();
    for upstream in &view.searchable {
        if let Some(own) = roster.instructions_of(upstream) {
            quotes.push((own.len(), &upstream.label, own));
        }
    }
    // The shortest go first, and leave to the rest what they don't need.
    quotes.sort_by_key(|(length, ..)| *length);
    let mut room = MAX_CHARS.saturating_sub(text.chars().count());
    for (done, (_, label, own)) in quotes.iter().enumerate() {
        let share = (room / (quotes.len() - done)).max(SHORTEST_QUOTE + label.len());
        if share > room {
            return;
        }
        let quote = format!("\n\n{}", quoted(label, own, share - "\n\n".len()));
        room -= quote.chars().count();
        text.push_str(&quote);
    }
}

/// A server's instructions, in `max_chars` at most. Each line is marked, so none can pass for ours.
pub(super) fn quoted(label: &str, instructions: &str, max_chars: usize) -> String {
    let mut quote = format!("The server `{label}` says, in its own words:");
    for line in
        printable(&shortened(instructions.trim(), max_chars)).split(['\n', '\u{2028}', '\u{2029}'])
    {
        quote += "\n> ";
        quote += line;
    }
    shortened(&quote, max_chars)
}
