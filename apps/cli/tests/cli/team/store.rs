//! Records in Valkey.
