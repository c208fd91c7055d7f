//! Fitting glibc's allocator to the process: a session stays small, and a search ends soon.

/// glibc keeps what was freed, which after reading lists and building an index is as much again as
/// is in use. Nothing but this call makes it let go.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "no safe wrapper has `malloc_trim`")]
pub(crate) fn release_freed() {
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

/// Call it before any thread is started. glibc would otherwise grow a thread's heap page by page,
/// which takes a search of thousands of tools over a thousand system calls. A page that is never
/// touched takes no memory.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "no safe wrapper has `mallopt`")]
pub(crate) fn grow_in_large_steps() {
    use nix::libc::{M_MMAP_THRESHOLD, M_MXFAST, M_TOP_PAD, mallopt};

    let settings = [
        (M_TOP_PAD, 16 << 20),
        // Setting the pad stops glibc from raising this by itself.
        (M_MMAP_THRESHOLD, 8 << 20),
        // Small blocks are merged as they are freed, and not in sweeps.
        (M_MXFAST, 0),
    ];
    for (setting, value) in settings {
        // SAFETY: it takes no pointer, and there is no other thread yet.
        unsafe { mallopt(setting, value) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn grow_in_large_steps() {}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn use_one_heap() {}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn release_freed() {}
