//! The seccomp filters, for what Landlock leaves open.

use std::collections::BTreeMap;

use landlock::ABI;
use libc::{c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// Programs do without these when they seem to be missing.
const MISSING: [c_long; 16] = [
    // It opens sockets where no filter sees that.
    libc::SYS_io_uring_setup,
    // The user's keyrings, which may hold credentials.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Memory and queues that the user's other processes share.
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_msgctl,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_semctl,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    // Ways to watch the rest of the system.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
];
/// The bits of a socket's type that aren't flags.
const SOCKET_TYPE: c_int = 0xf;
/// An x86-64 kernel may also take each system call under its number with this bit set.
const X32_BIT: c_long = 0x4000_0000;

/// A call is refused if any of its rules matches, or if it has none.
type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

pub(super) fn filters(abi: ABI, has_network: bool) -> Result<[BpfProgram; 2], BackendError> {
    let mut missing: Rules = MISSING.into_iter().map(|call| (call, Vec::new())).collect();
    let mut denied = socket_rules(abi, has_network)?;
    if abi < ABI::V3 {
        denied.extend(truncation_rules()?);
        // Its flags are behind a pointer.
        missing.insert(libc::SYS_openat2, Vec::new());
    }
    Ok([compile(denied, libc::EACCES)?, compile(missing, libc::ENOSYS)?])
}

fn socket_rules(abi: ABI, has_network: bool) -> Result<Rules, BackendError> {
    // Older versions of Landlock can't tell a Unix socket inside from one outside.
    let has_unix_sockets = abi >= ABI::V9;
    let mut families = vec![libc::AF_NETLINK];
    if has_network {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    if has_unix_sockets {
        families.push(libc::AF_UNIX);
    }
    let other_family: Result<_, _> = families.into_iter().map(|family| is_not(0, family)).collect();
    // Listing the network's interfaces takes this one kind of netlink.
    let other_netlink = vec![is(0, libc::AF_NETLINK)?, is_not(2, libc::NETLINK_ROUTE)?];
    let sockets = vec![SeccompRule::new(other_family?)?, SeccompRule::new(other_netlink)?];

    let mut pairs = vec![SeccompRule::new(vec![is_not(0, libc::AF_UNIX)?])?];
    if !has_unix_sockets {
        // One of such a pair can also send to any other socket.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            pairs.push(SeccompRule::new(vec![has_bits(1, SOCKET_TYPE, kind)?])?);
        }
    }
    Ok(Rules::from([(libc::SYS_socket, sockets), (libc::SYS_socketpair, pairs)]))
}

/// Refuses each way to empty a file without opening it for writing.
fn truncation_rules() -> Result<Rules, BackendError> {
    let truncating = |flags: u8| -> Result<Vec<SeccompRule>, BackendError> {
        let mask = libc::O_TRUNC | libc::O_WRONLY | libc::O_RDWR;
        let to_read = has_bits(flags, mask, libc::O_TRUNC)?;
        // With both bits, Linux opens a file for neither.
        let for_neither = has_bits(flags, mask, mask)?;
        Ok(vec![SeccompRule::new(vec![to_read])?, SeccompRule::new(vec![for_neither])?])
    };
    Ok(Rules::from([
        (libc::SYS_truncate, Vec::new()),
        (libc::SYS_openat, truncating(2)?),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, truncating(1)?),
    ]))
}

/// The program also ends a process that makes a call of another architecture.
fn compile(mut rules: Rules, error: c_int) -> Result<BpfProgram, BackendError> {
    if cfg!(target_arch = "x86_64") {
        let twins: Rules =
            rules.iter().map(|(call, rules)| (call | X32_BIT, rules.clone())).collect();
        rules.extend(twins);
    }
    let refuse = SeccompAction::Errno(error.cast_unsigned());
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?
        .try_into()
}

fn is(argument: u8, value: c_int) -> Result<SeccompCondition, BackendError> {
    condition(argument, SeccompCmpOp::Eq, value)
}

fn is_not(argument: u8, value: c_int) -> Result<SeccompCondition, BackendError> {
    condition(argument, SeccompCmpOp::Ne, value)
}

fn has_bits(argument: u8, mask: c_int, value: c_int) -> Result<SeccompCondition, BackendError> {
    condition(argument, SeccompCmpOp::MaskedEq(mask.cast_unsigned().into()), value)
}

fn condition(
    argument: u8,
    test: SeccompCmpOp,
    value: c_int,
) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value.cast_unsigned().into())
}
