//! Servers, networks and machines that misbehave.

mod busy_servers;
mod issuers;
mod load;
mod machine;
mod network;
