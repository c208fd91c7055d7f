//! Servers, networks and machines that misbehave.

mod busy_servers;
mod issuers;
pub(crate) mod load;
mod machine;
mod network;
