//! One connection to the server.
//!
//! `redis` writes the commands and parses the replies, but the socket is ours. Its own connections
//! can't trust an authority besides the system's, and wait out a timeout for each step of a greeting.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pegboard_core::text::one_line;
use redis::{Cmd, ConnectionAddr, Parser, Value, cmd};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use rustls_platform_verifier::Verifier;

use crate::ValkeyError;
use crate::address::Address;

/// How long the server may be silent.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(2);

const CLOSED: &str = "it closed the connection. One that speaks only TLS needs a rediss:// URL";

/// Why a command has no result.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Failure {
    #[error("it gave no answer in {} seconds", TIMEOUT.as_secs())]
    Silent,
    #[error("it is still loading its data")]
    Loading,
    /// The connection can't be made, or has ended.
    #[error("{0}")]
    Disconnected(String),
    /// The server or the URL is set up wrongly, so waiting won't help.
    #[error("{0}")]
    Refused(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::TimedOut | ErrorKind::WouldBlock => Self::Silent,
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
                Self::Disconnected(CLOSED.to_owned())
            }
            // rustls reports its errors so.
            ErrorKind::InvalidData => Self::Refused(one_line(&error.to_string(), 300)),
            _ => Self::Disconnected(error.to_string()),
        }
    }
}

trait Socket: Read + Write + Send {}

impl<S: Read + Write + Send> Socket for S {}

pub(crate) struct Connector {
    pub(crate) address: Address,
    authorities: Vec<CertificateDer<'static>>,
    /// Built on first use: loading certificates would slow every start.
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Connector {
    pub(crate) fn new(address: Address) -> Self {
        Self { address, authorities: Vec::new(), tls: OnceLock::new() }
    }

    pub(crate) fn trusting(&self, pem: &[u8]) -> Result<Self, ValkeyError> {
        let mut authorities = match CertificateDer::pem_slice_iter(pem).collect() {
            Ok::<Vec<_>, _>(added) if !added.is_empty() => added,
            _ => return Err(ValkeyError::Authority),
        };
        authorities.extend_from_slice(&self.authorities);
        Ok(Self { authorities, ..Self::new(self.address.clone()) })
    }

    /// Looking up a name has no timeout, so this may take long.
    pub(crate) fn connect(&self) -> Result<Connection, Failure> {
        let mut connection = Connection { socket: self.open()?, parser: Parser::new() };
        let settings = self.address.0.redis_settings();
        if settings.username().is_some() || settings.password().is_some() {
            let password = settings.password().unwrap_or_default();
            match connection.send(cmd("AUTH").arg(settings.username()).arg(password)) {
                // The server's own words may repeat the password.
                Ok(Value::ServerError(error)) if !is_busy(&error) => {
                    return Err(Failure::Refused("it refused the user or the password".to_owned()));
                }
                reply => checked(reply?)?,
            };
        }
        if settings.db() != 0 {
            connection.ask(cmd("SELECT").arg(settings.db()))?;
        }
        Ok(connection)
    }

    fn open(&self) -> Result<Box<dyn Socket>, Failure> {
        match self.address.0.addr() {
            ConnectionAddr::Tcp(host, port) => Ok(Box::new(open_tcp(host, *port)?)),
            ConnectionAddr::TcpTls { host, port, .. } => self.open_tls(host, *port),
            #[cfg(unix)]
            ConnectionAddr::Unix(path) => {
                let socket = std::os::unix::net::UnixStream::connect(path)?;
                socket.set_read_timeout(Some(TIMEOUT))?;
                socket.set_write_timeout(Some(TIMEOUT))?;
                Ok(Box::new(socket))
            }
            _ => Err(Failure::Refused("this system has no such sockets".to_owned())),
        }
    }

    fn open_tls(&self, host: &str, port: u16) -> Result<Box<dyn Socket>, Failure> {
        let unusable = |error: rustls::Error| Failure::Refused(error.to_string());
        let config = self.tls.get_or_init(|| self.tls_config()).clone().map_err(unusable)?;
        let name = ServerName::try_from(host.to_owned())
            .map_err(|error| Failure::Refused(error.to_string()))?;
        let mut tls = ClientConnection::new(config, name).map_err(unusable)?;
        let mut tcp = open_tcp(host, port)?;
        match tls.complete_io(&mut tcp).map_err(Failure::from) {
            Ok(_) => Ok(Box::new(StreamOwned::new(tls, tcp))),
            Err(Failure::Refused(reason)) if reason.contains("UnknownIssuer") => {
                Err(Failure::Refused(format!(
                    "{reason}. If a private authority signed it, name that authority's PEM file in NODE_EXTRA_CA_CERTS"
                )))
            }
            Err(failure) => Err(failure),
        }
    }

    fn tls_config(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let platform = Verifier::new_with_extra_roots(self.authorities.clone(), provider.clone())?;
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous() // This is rustls's word for any verifier but its own.
            .with_custom_certificate_verifier(Arc::new(platform));
        Ok(Arc::new(config.with_no_client_auth()))
    }
}

fn open_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let addresses: Vec<_> = (host, port).to_socket_addrs()?.collect();
    // An address that swallows packets must leave time for the next.
    let each = if addresses.len() > 1 { TIMEOUT / 3 } else { TIMEOUT };
    let mut last_error = io::Error::other("its name has no address");
    for address in addresses {
        match TcpStream::connect_timeout(&address, each) {
            Ok(tcp) => {
                tcp.set_nodelay(true)?;
                tcp.set_read_timeout(Some(TIMEOUT))?;
                tcp.set_write_timeout(Some(TIMEOUT))?;
                return Ok(tcp);
            }
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

/// After a failure it must be dropped, since a late reply would be taken for the next command's.
pub(crate) struct Connection {
    socket: Box<dyn Socket>,
    parser: Parser,
}

impl Connection {
    pub(crate) fn ask(&mut self, command: &Cmd) -> Result<Value, Failure> {
        checked(self.send(command)?)
    }

    fn send(&mut self, command: &Cmd) -> Result<Value, Failure> {
        self.socket.write_all(&command.get_packed_command())?;
        self.socket.flush()?;
        let mut reader = Reader { socket: &mut *self.socket, error: None };
        match (self.parser.parse_value(&mut reader), reader.error) {
            (Ok(value), _) => Ok(value),
            (Err(_), Some(error)) => Err(error.into()),
            (Err(_), None) => Err(Failure::Refused("it is not Valkey or Redis".to_owned())),
        }
    }
}

/// Keeps the socket's own error, which the parser would reword.
struct Reader<'a> {
    socket: &'a mut dyn Socket,
    error: Option<io::Error>,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let error = loop {
            match self.socket.read(buffer) {
                Ok(0) => break ErrorKind::UnexpectedEof.into(),
                Ok(count) => return Ok(count),
                // A socket that has a timeout is interrupted by any signal.
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => break error,
            }
        };
        Err(self.error.insert(error).kind().into())
    }
}

fn checked(reply: Value) -> Result<Value, Failure> {
    let Value::ServerError(error) = reply else { return Ok(reply) };
    let said = one_line(&format!("{} {}", error.code(), error.details().unwrap_or_default()), 300);
    Err(match error.code() {
        "LOADING" => Failure::Loading,
        "NOAUTH" => Failure::Refused("it needs a password, and the URL has none".to_owned()),
        _ if is_busy(&error) => Failure::Disconnected(format!("it answered: {said}")),
        _ => Failure::Refused(format!("it answered: {said}")),
    })
}

/// Whether the server turns everyone away for now.
fn is_busy(error: &redis::ServerError) -> bool {
    matches!(error.code(), "BUSY" | "MASTERDOWN")
        || error.details() == Some("max number of clients reached")
}
