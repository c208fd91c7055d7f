//! Tests that span crates. They are one binary, since each binary is linked by itself.

#![cfg(test)]

mod architecture;
mod at_most_once;
mod interop;
#[cfg(unix)]
mod process_tree;

use pegboard::{Remote, ServerSpec};

fn http(url: &str) -> ServerSpec {
    ServerSpec::http("s", Remote::new(url).unwrap())
}
