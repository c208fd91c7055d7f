//! Read-only tools that say what is wrong, and wiring them to a config and a builder.

pub use pegboard_diagnostics::*;

use crate::server::Server;
use crate::{Builder, ServerSpec};

const ADAPTERS: &[&str] = &[
    #[cfg(feature = "tokio")]
    "runtime-tokio",
    #[cfg(feature = "async-std")]
    "runtime-async-std",
    #[cfg(feature = "reqwest")]
    "http-reqwest",
    #[cfg(feature = "surf")]
    "http-surf",
    #[cfg(feature = "oauth")]
    "auth-oauth",
    #[cfg(feature = "bm25")]
    "rank-bm25",
    #[cfg(feature = "tantivy")]
    "rank-tantivy",
    #[cfg(feature = "minilm")]
    "embed-minilm",
    #[cfg(feature = "fs")]
    "store-fs",
    #[cfg(feature = "axum")]
    "serve-axum",
];

/// Options that name the adapters which this program was built with.
pub fn options(runtime: impl crate::ports::Runtime) -> Options {
    Diagnostics::options(runtime).adapters(ADAPTERS.iter().copied())
}

/// What `[diagnostics]` asks for, with its logs kept where the command line keeps them. `None` if it is off.
#[cfg(feature = "config")]
pub fn from_config(
    config: &crate::config::Config,
    folders: &crate::config::Folders,
    runtime: impl crate::ports::Runtime,
) -> Result<Option<Diagnostics>, TakenName> {
    use crate::config::LogFormat;
    let settings = &config.diagnostics;
    let mut options = settings
        .read_bytes
        .into_iter()
        .fold(options(runtime).folder(folders.state.join("logs")), Options::read_bytes);
    for (name, log) in &settings.logs {
        let format = match log.format {
            LogFormat::Json => Format::Json,
            LogFormat::Text => Format::Text,
            _ => Format::Combined,
        };
        options = options.log(name, &log.path, format)?;
    }
    Ok(settings.enabled.unwrap_or(!settings.logs.is_empty()).then(|| options.build()))
}

impl Builder {
    /// Adds the server `diagnostics`, and makes it the [`observer`](Self::observer).
    pub fn diagnostics(self, diagnostics: &Diagnostics) -> Self {
        let server = ServerSpec::in_process("diagnostics", diagnostics.add_to(Server::new()));
        self.observer(diagnostics.clone()).server(
            server
                .built_in()
                .source("built in")
                .description("Why calls fail: this gateway's state, statistics and logs"),
        )
    }
}
