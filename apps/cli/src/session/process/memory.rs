//! Giving memory back to the system, once a session has gone quiet.

/// glibc keeps what was freed, which after reading lists and building an index is as much again as
/// is in use. Nothing but this call makes it let go.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "no safe wrapper has `malloc_trim`")]
pub(super) fn release_freed() {
    // SAFETY: it takes no pointer, and may be called from any thread at any time.
    unsafe { nix::libc::malloc_trim(0) };
}

/// Call it before any thread is started. [`release_freed`] can't shrink the heaps that glibc would
/// otherwise give to each.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "no safe wrapper has `mallopt`")]
pub(crate) fn use_one_heap() {
    // SAFETY: it takes no pointer, and there is no other thread yet.
    unsafe { nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn use_one_heap() {}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn release_freed() {}
