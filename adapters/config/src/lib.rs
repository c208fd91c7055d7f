//! Pegboard's settings, and the servers in other MCP clients' config files.
//!
//! figment layers the plain settings. Servers and policy stay out of it, because it merges tables
//! and replaces arrays, and both would be wrong: a server entry is replaced whole, so that a new
//! `url` never inherits an old `Authorization` header, and a policy only ever tightens.

mod claude_state;
mod client;
mod command_line;
mod diagnostics;
mod dialect;
mod discovery;
mod disk;
mod document;
mod edit;
mod entry;
mod env_file;
mod error;
mod file;
mod filters;
mod folders;
#[cfg(pegboard_fuzz)]
#[path = "../../../fuzz/inside/config.rs"]
pub mod fuzz;
mod gateway;
mod habits;
mod host;
mod layers;
mod loader;
mod members;
mod merge;
mod moving;
mod oauth;
mod rules;
mod sandbox;
mod session;
mod stamp;
mod store;
mod text;
mod toml_file;
mod trust;
mod variables;

pub use diagnostics::{DiagnosticsSettings, LogFile, LogFormat};
pub use discovery::revoke_trust;
pub use edit::{NewServer, add_server, remove_server};
pub use error::ConfigError;
pub use folders::Folders;
pub use gateway::{GatewaySettings, JwtSettings};
pub use host::Host;
pub use layers::Config;
pub use loader::Loader;
pub use moving::{ChangedFile, Finding, FindingKind, InstallError, Installer, Outcome};
pub use session::SessionSettings;
pub use store::StoreSettings;
pub use text::{read_text, read_text_file};
pub use trust::{Exposure, ProjectFile};
