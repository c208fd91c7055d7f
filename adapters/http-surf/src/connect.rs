//! Opening a connection, with TLS where the URL asks for it.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use async_std::net::TcpStream;
use futures::{AsyncRead, AsyncWrite};
use futures_rustls::TlsConnector;
use futures_rustls::pki_types::pem::PemObject;
use futures_rustls::pki_types::{CertificateDer, ServerName};
use futures_rustls::rustls::crypto::aws_lc_rs;
use futures_rustls::rustls::{self, ClientConfig};
use rustls_platform_verifier::Verifier;
use surf::Url;

pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for S {}

#[derive(Debug, Default)]
pub(crate) struct Connector {
    extra_roots: Vec<CertificateDer<'static>>,
    /// Built on first use: loading certificates would slow every start.
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Connector {
    pub(crate) fn trusting(&self, pem: &[u8]) -> io::Result<Self> {
        let roots: Vec<_> = CertificateDer::pem_slice_iter(pem)
            .collect::<Result<_, _>>()
            .map_err(io::Error::other)?;
        if roots.is_empty() {
            return Err(io::Error::other("the PEM holds no certificate"));
        }
        Ok(Self { extra_roots: [self.extra_roots.clone(), roots].concat(), tls: OnceLock::new() })
    }

    pub(crate) async fn connect(&self, url: &Url) -> io::Result<Box<dyn Socket>> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let port = url.port_or_known_default().unwrap_or_default();
        let tcp =
            TcpStream::connect((host, port)).await.map_err(|error| unreachable(host, error))?;
        tcp.set_nodelay(true)?;
        if url.scheme() != "https" {
            return Ok(Box::new(tcp));
        }
        let config =
            self.tls.get_or_init(|| self.tls_config()).clone().map_err(io::Error::other)?;
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(TlsConnector::from(config).connect(name, tcp).await?))
    }

    fn tls_config(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier =
            Verifier::new_with_extra_roots(self.extra_roots.clone(), Arc::clone(&provider))?;
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        // rustls calls every verifier but its own "dangerous". This one is the platform's.
        Ok(Arc::new(
            builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier))
                .with_no_client_auth(),
        ))
    }
}

/// On a network that has a proxy, a direct connection fails with no hint of why.
fn unreachable(host: &str, error: io::Error) -> io::Error {
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        return error;
    }
    let advice = "surf uses no proxy. If this network needs one, use the `reqwest` feature";
    io::Error::new(error.kind(), format!("{error}. {advice}"))
}
