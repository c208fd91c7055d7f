//! Issuers that bend the rules.
