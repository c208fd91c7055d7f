//! Where a server is, and who we are to it.

use std::fmt;

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};
use url::Url;

use crate::ValkeyError;

const UNESCAPED: &str = "its password must have `/`, `?`, `#` and `%` as %2F, %3F, %23 and %25";

/// It is shown without its user and password.
#[derive(Clone)]
pub(crate) struct Address(pub(crate) ConnectionInfo);

impl Address {
    pub(crate) fn parse(text: &str) -> Result<Self, ValkeyError> {
        let wrong = |reason| Err(ValkeyError::Url(reason));
        let url = match Url::parse(text) {
            Ok(url) => url,
            Err(_) if text.contains('@') => {
                return wrong("its host or port is wrong, or its password needs percent-encoding");
            }
            Err(_) => return wrong("it is not a URL"),
        };
        match url.scheme() {
            "redis" | "rediss" | "valkey" | "valkeys" => {
                // Part of the password would be taken for the host, and be shown in errors.
                if url[url::Position::BeforePath..].contains('@') {
                    return wrong(UNESCAPED);
                }
                if url.query().is_some() {
                    return wrong("it can't have a `?`");
                }
            }
            "unix" | "redis+unix" | "valkey+unix" => {}
            _ => return wrong("its scheme is not redis, rediss, valkey, valkeys or unix"),
        }
        if url.fragment().is_some() {
            return wrong("it can't have a `#`");
        }
        match url.into_connection_info() {
            Ok(info) if info.redis_settings().db() >= 0 => Ok(Self(info)),
            _ => wrong("it needs a host to connect to, and its database must be a number"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.addr() {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. }
                if host.contains(':') =>
            {
                write!(f, "[{host}]:{port}")?;
            }
            other => f.write_str(&pegboard_core::text::one_line(&other.to_string(), 300))?,
        }
        match self.0.redis_settings().db() {
            0 => Ok(()),
            database => write!(f, "/{database}"),
        }
    }
}
