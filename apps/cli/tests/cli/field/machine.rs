//! Shells, terminals and disks.
