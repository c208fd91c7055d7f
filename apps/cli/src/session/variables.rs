//! Telling whether a command's variables would make a server act differently than its session's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use pegboard::config::SessionSettings;
use pegboard::text::one_line;

use super::messages::Greeting;
use super::place::short_digest;

/// These say where a command was typed, and not what it is to act on. A `*` at the end is any rest.
const OF_THE_SHELL_OR_TERMINAL: &str = "\
    PEGBOARD_* _ PWD OLDPWD SHLVL SHELL SHELL_SESSION_ID PS1 PS2 PS3 PS4 PROMPT PROMPT_COMMAND HIST* \
    ATUIN_* STARSHIP_* MCFLY_* P9K_* _P9K_* DIRENV_WATCHES CMD_DURATION_MS LAST_EXIT_CODE \
    TERM TERM_* TERMCAP TERMINFO COLORTERM COLORFGBG COLUMNS LINES LS_COLORS LSCOLORS NO_COLOR \
    CLICOLOR CLICOLOR_FORCE FORCE_COLOR LC_TERMINAL* GPG_TTY SSH_TTY SSH_CLIENT SSH_CONNECTION \
    TMUX TMUX_* STY WINDOW WINDOWID ZELLIJ* XDG_SESSION_ID XDG_VTNR SECURITYSESSIONID \
    ALACRITTY_* GHOSTTY_* GNOME_TERMINAL_* ITERM_* KITTY_* KONSOLE_* TERMINAL_EMULATOR TERMINATOR_* \
    TILIX_ID VSCODE_* VTE_VERSION WARP_* WEZTERM_* WSL_INTEROP WT_*";

/// This process's variables, without the shell's and the terminal's.
pub(super) static THAT_COUNT: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let mut variables = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().into_owned();
        if !is_of_the_shell_or_terminal(&name) {
            // Unlike a lossy conversion, this keeps any two values apart.
            variables.insert(name, value.as_encoded_bytes().escape_ascii().to_string());
        }
    }
    variables
});

fn is_of_the_shell_or_terminal(name: &str) -> bool {
    OF_THE_SHELL_OR_TERMINAL.split(' ').any(|known| match known.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == known,
    })
}

/// Names the variables that only we or only the session have, or that have another value there.
pub(crate) fn differing(
    greeting: &Greeting,
    settings: &SessionSettings,
    set_by_entry: &[String],
) -> Option<String> {
    let (ours, theirs) = (&*THAT_COUNT, &greeting.variables);
    let mut names = BTreeSet::new();
    for name in ours.keys().chain(theirs.keys()) {
        if ours.get(name) != theirs.get(name)
            && !settings.ignores(name)
            && !set_by_entry.contains(name)
        {
            names.insert(name.as_str());
        }
    }
    (!names.is_empty()).then(|| one_line(&Vec::from_iter(names).join(", "), 600))
}

/// It is the same for two commands only if no variable [differs](differing) between them.
pub(super) fn digest(settings: &SessionSettings) -> String {
    let variables: Vec<_> = THAT_COUNT.iter().filter(|(name, _)| !settings.ignores(name)).collect();
    short_digest(&format!("{variables:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_server_could_act_on_counts() {
        for name in ["PWD", "SSH_TTY", "PEGBOARD_HOME", "TERM_PROGRAM", "TMUX_PANE", "WT_SESSION"] {
            assert!(is_of_the_shell_or_terminal(name), "{name}");
        }
        for name in ["AWS_PROFILE", "PATH", "SSH_AUTH_SOCK", "TERMS", "KUBECONFIG", "_TOKEN", ""] {
            assert!(!is_of_the_shell_or_terminal(name), "{name}");
        }
    }
}
