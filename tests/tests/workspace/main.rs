//! Tests that span crates. They are one binary, since each binary is linked by itself.

#![cfg(test)]

mod architecture;
mod at_most_once;
mod contracts;
mod floors;
mod interop;
mod jwt;
mod network;
mod oauth;
#[cfg(unix)]
mod process_tree;
mod ranking;
#[cfg(unix)]
mod real_valkey;
mod skills;
mod stack;
mod tantivy_folder;

use pegboard::{Remote, ServerSpec};
use pegboard_tests::Listener;

fn http(listener: &Listener) -> ServerSpec {
    ServerSpec::http("s", Remote::new(&listener.url()).unwrap())
}
