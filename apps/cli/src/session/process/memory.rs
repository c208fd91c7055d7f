//! Giving memory back to the system, once a session has gone quiet.

/// glibc keeps what was freed, which after reading lists and building an index is as much again as
/// is in use. Nothing but this call makes it let go.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "no safe wrapper has `malloc_trim`")]
pub(super) fn release_freed() {
    // SAFETY: it takes no pointer, and may be called from any thread at any time.
    unsafe { nix::libc::malloc_trim(0) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn release_freed() {}
