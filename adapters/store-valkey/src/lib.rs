//! Records in Valkey or Redis.
