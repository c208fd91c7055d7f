//! Every rule of Pegboard, and none of its I/O.
//!
//! This crate opens no socket, starts no process and reads no file or clock. It asks for those
//! through the traits in [`ports`], so the same protocol code runs on any runtime and HTTP stack,
//! and its tests cover timeouts and crashes on a manual clock.
//!
//! Most programs want the `pegboard` crate, which wires adapters to the [`Toolkit`] defined here.
//! Depend on this one to write an adapter.

mod changes;
mod client;
mod error;
mod failure;
#[cfg(feature = "gateway")]
pub mod gateway;
mod limits;
mod lines;
mod model;
mod observation;
pub mod ports;
#[cfg(test)]
mod scenarios;
pub mod schema;
pub mod search;
mod secrets;
pub mod server;
pub mod skills;
mod task;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod text;
pub mod toolkit;
pub mod wire;

pub use client::{Grant, OAuthSettings, Remote, ServerSpec, SpecError, TransportKind};
pub use error::Error;
pub use failure::{Failure, FailureKind, Phase};
pub use limits::Limits;
pub use model::{
    Answer, Arguments, Media, Part, Progress, Prompt, PromptArgument, PromptResult, Question,
    QuestionKind, Resource, ResourceContents, ToolDefinition, ToolResult,
};
pub use ports::Command;
#[cfg(feature = "schemars")]
pub use schemars;
pub use toolkit::{Access, Mode, Pending, Policy, Provider, Resumed, Toolkit};
pub use {bytes, futures, http, serde_json};
