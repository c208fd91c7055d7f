//! Tools of your own, served beside those of remote servers.

mod dispatch;
mod tool;
#[cfg(feature = "schemars")]
mod typed;

pub use dispatch::Server;
pub use tool::{Annotations, Context, Tool, ToolError};
#[cfg(feature = "schemars")]
pub use typed::TypedTool;
