//! Callers who bring an issuer's access tokens.
