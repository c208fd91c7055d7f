//! Telling whether a command's variables would make a server act differently than its session's.

use std::collections::{BTreeMap, BTreeSet};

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
pub(super) fn that_count() -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().into_owned();
        if !is_of_the_shell_or_terminal(&name) {
            // Unlike a lossy conversion, this keeps any two values apart.
            variables.insert(name, value.as_encoded_bytes().escape_ascii().to_string());
        }
    }
    variables
}

fn is_of_the_shell_or_terminal(name: &str) -> bool {
    OF_THE_SHELL_OR_TERMINAL.split(' ').any(|known| match known.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == known,
    })
}

/// The names of the variables that only one side has, or that have another value there.
pub(super) fn differing<'a>(
    ours: &'a BTreeMap<String, String>,
    theirs: &'a BTreeMap<String, String>,
) -> BTreeSet<&'a str> {
    let names = ours.keys().chain(theirs.keys());
    names.filter(|name| ours.get(*name) != theirs.get(*name)).map(String::as_str).collect()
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
