//! Sessions: background processes that keep servers running between commands.
//!
//! [`process`] is such a process. A command may [`join`] one, and its [`Guest`] leads each server's
//! connection there.

mod choice;
mod connection;
mod guest;
mod launch;
mod memos;
mod messages;
mod place;
pub(crate) mod process;
mod searches;
mod socket;
mod variables;

use choice::Wanted;
pub(crate) use choice::{join, session_name};
pub(crate) use connection::{Connection, SessionError};
pub(crate) use guest::Guest;
pub(crate) use messages::{Ask, Refusal, Running, SearchRequest};
pub(crate) use place::Place;
