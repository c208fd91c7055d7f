//! Letting go of the terminal and the files that a session inherited.

/// Call it first of all, while this process has opened nothing of its own.
#[cfg(unix)]
pub(crate) fn detach() {
    // Ctrl-C in the starter's terminal, or a host that ends its children, must not end the session.
    rustix::process::setsid().ok();
    // Whoever waits for the starter's pipes to close would otherwise wait for the session too.
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let numbers: Vec<i32> =
        open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for number in numbers.into_iter().filter(|number| *number > 2) {
        nix::unistd::close(number).ok();
    }
}

#[cfg(not(unix))]
pub(crate) fn detach() {}
