//! A gateway that a team runs.

mod issuer;
mod read_only;
mod replicas;
mod shares;
mod store;
