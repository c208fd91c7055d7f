//! Pegboard's settings, and the servers in other MCP clients' config files.
//!
//! figment layers the plain settings. Servers and policy stay out of it, because it merges tables
//! and replaces arrays, and both would be wrong: a server entry is replaced whole, so that a new
//! `url` never inherits an old `Authorization` header, and a policy only ever tightens.

mod diagnostics;
mod entry;
mod error;
mod folders;
mod json_file;
mod layers;
mod members;
mod oauth;
mod text;
mod toml_file;
mod variables;

pub use diagnostics::{DiagnosticsSettings, LogFile, LogFormat};
pub use error::ConfigError;
pub use folders::Folders;
pub use layers::Config;
pub use text::{read_text, read_text_file};
