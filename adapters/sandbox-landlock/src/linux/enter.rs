//! What the child does between `fork` and `exec`.
//!
//! Confining a thread of ours and starting the child from there would need no `unsafe`. But that
//! thread would be inside the sandbox, where the child could read our memory through it.

#![allow(unsafe_code, reason = "only `pre_exec` runs code in a child before its program")]

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::BpfProgram;

/// `_LINUX_CAPABILITY_VERSION_3`, and 0 for this process.
const CAPABILITY_HEADER: [u32; 2] = [0x2008_0522, 0];
/// Two halves each of the effective, permitted and inheritable sets.
const NO_CAPABILITIES: [u32; 6] = [0; 6];

/// If a step fails, so does the start.
pub(super) fn before_exec(process: &mut Command, ruleset: OwnedFd, filters: [BpfProgram; 2]) {
    let enter = move || {
        for filter in &filters {
            // This also sets `no_new_privs`, which Landlock needs, and which disarms `sudo`.
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
        }
        let mut header = CAPABILITY_HEADER;
        // SAFETY: the two pointers are to arrays that have the layouts of the kernel's structs, and
        // that outlive the call. The other arguments are numbers.
        unsafe {
            check(libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0))?;
            // Root could otherwise read any process's variables in /proc.
            check(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), NO_CAPABILITIES.as_ptr()))?;
            // Landlock doesn't check a file that whoever started us has left open.
            check(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))
        }
    };
    // SAFETY: `enter` only makes system calls. It neither allocates nor locks.
    unsafe { process.pre_exec(enter) };
}

fn check(status: libc::c_long) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
