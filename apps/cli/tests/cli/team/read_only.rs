//! Tokens that reach only read-only tools.
