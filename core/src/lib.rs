//! Every rule of Pegboard, and none of its I/O.
//!
//! This crate opens no socket, starts no process and reads no file or clock. It asks for those
//! through the traits in [`ports`], so the same protocol code runs on any runtime and HTTP stack,
//! and its tests cover timeouts and crashes on a manual clock.
//!
//! Most programs want the `pegboard` crate, which wires adapters to the [`Toolkit`] defined here.
//! Depend on this one to write an adapter.

// Parts of the engine are used only by the gateway.
#![cfg_attr(not(feature = "gateway"), allow(dead_code, unused_imports))]

mod base;
mod calls;
mod client;
mod functions;
#[cfg(pegboard_fuzz)]
#[path = "../../fuzz/inside/core/mod.rs"]
pub mod fuzz;
#[cfg(feature = "gateway")]
pub mod gateway;
mod inventory;
mod model;
pub mod ports;
mod roster;
#[cfg(test)]
mod scenarios;
pub mod schema;
pub mod search;
pub mod server;
#[cfg(feature = "gateway")]
#[doc(hidden)]
pub mod session;
pub mod skills;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod toolkit;
pub mod wire;

pub use base::limits::Limits;
pub use base::text;
pub use bytes;
pub use client::{Remote, SpecError};
pub use futures;
pub use http;
pub use model::{
    Answer, Arguments, BackgroundCall, Error, Failure, FailureKind, Grant, Media, OAuthSettings,
    Part, Phase, Progress, Prompt, PromptArgument, PromptResult, Question, QuestionKind, RawResult,
    Resource, ResourceContents, Sandbox, ToolDefinition, ToolResult,
};
pub use ports::Command;
#[doc(hidden)]
pub use roster::grants::mistake_in_grant;
pub use roster::{ServerSpec, TransportKind};
#[cfg(feature = "schemars")]
pub use schemars;
pub use serde_json;
pub use toolkit::{Access, Mode, OnChange, Pending, Policy, Provider, Resumed, Toolkit};
