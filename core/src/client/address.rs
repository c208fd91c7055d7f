//! Where a server is.

use std::fmt;
use std::sync::Arc;

use super::Remote;
use crate::ports::{Command, Transport};

#[derive(Clone)]
pub(crate) enum Address {
    Stdio(Command),
    Http(Box<Remote>),
    Custom(Arc<dyn Fn() -> Arc<dyn Transport> + Send + Sync>),
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdio(command) => command.fmt(f),
            Self::Http(remote) => remote.fmt(f),
            Self::Custom(_) => f.write_str("Custom"),
        }
    }
}
