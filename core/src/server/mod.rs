//! Being an MCP server: tools, resources, prompts and skills of your own.
//!
//! A [`Server`] answers as if every request were from 2026-07-28, and knows no transport. Add it to
//! a toolkit, or give it to an [`Endpoint`], which is the only place that knows of HTTP, stdio,
//! sessions and older revisions.

mod context;
mod endpoint;
mod in_process;
mod inbound;
mod own_resources;
mod own_tasks;
mod own_tools;
mod prompt;
mod registry;
mod resource;
pub(crate) mod results;
mod skill_library;
mod subscription;
mod tasking;
mod tool;
#[cfg(feature = "schemars")]
mod typed;

pub use crate::model::{Caller, LogLevel, ProtectedResource, ProtectedResourceError, TaskSupport};
pub use context::{Context, NeedsInput};
pub use endpoint::{Endpoint, EndpointBuilder, ResponseBody};
pub use prompt::ServedPrompt;
pub use registry::Server;
pub use resource::{Contents, ServedResource};
pub use tool::{Annotations, Tool, ToolError};
#[cfg(feature = "schemars")]
pub use typed::TypedTool;
#[cfg(feature = "gateway")]
pub(crate) use {
    endpoint::Standing,
    inbound::{Inbound, Outcome, Service, can_answer, missing_capability},
    own_resources::children,
    subscription::Filter,
    tasking::{Continuation, TaskOffer, Work, missing_extension},
};
