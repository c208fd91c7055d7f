//! Checks an issuer's JWT access tokens.
