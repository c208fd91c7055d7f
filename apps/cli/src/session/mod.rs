//! Sessions: background processes that keep servers running between commands.
//!
//! [`process`] is such a process. A command may [`join`] one, and its [`SessionClient`] leads each server's
//! connection there.

mod call_memo;
mod call_session;
mod choice;
mod client;
mod connection;
mod launch;
mod lost_state;
mod memos;
mod messages;
mod origin;
mod place;
pub(crate) mod process;
mod searches;
mod socket;
pub(crate) mod variables;

pub(crate) use call_memo::CallMemo;
use choice::Wanted;
pub(crate) use choice::{join, session_name};
pub(crate) use client::SessionClient;
pub(crate) use connection::{Connection, SessionError};
pub(crate) use messages::{Ask, Refusal, Running, SearchRequest};
pub(crate) use place::Place;
