//! HTTPS for any test server, from a certificate authority that lives as long as the test.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::Listener;

/// An authority that has signed one certificate, for 127.0.0.1.
#[derive(Debug)]
pub struct TestCa {
    /// Its own certificate.
    pub pem: String,
    /// The certificate that it signed, and the key of that, for a server of another make.
    pub server_pem: String,
    config: ServerConfig,
}

impl TestCa {
    /// An authority with a new key.
    #[expect(clippy::new_without_default, reason = "no two are alike")]
    pub fn new() -> Self {
        Self::signing(|_| {})
    }

    /// One whose certificate for the server ended long ago.
    pub fn with_expired_server() -> Self {
        Self::signing(|server| server.not_after = rcgen::date_time_ymd(2001, 1, 1))
    }

    /// One whose certificate for the server is itself an authority's, as `openssl req -x509` makes them.
    pub fn with_authority_as_server() -> Self {
        Self::signing(|server| server.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))
    }

    fn signing(adjust: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Pegboard test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let mut leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        adjust(&mut leaf);
        let leaf = leaf.signed_by(&key, &authority).unwrap();
        let server_pem = leaf.pem() + &key.serialize_pem();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let provider = Arc::new(aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![leaf.der().clone()], key);
        Self { pem: authority.pem(), server_pem, config: config.unwrap() }
    }

    /// Has [`front`](Self::front) agree on HTTP/2.
    #[must_use]
    pub fn for_http2(mut self) -> Self {
        self.config.alpn_protocols = vec![b"h2".to_vec()];
        self
    }

    /// Ends TLS in front of `upstream`, one connection for each.
    pub fn front(&self, upstream: &Listener) -> Listener {
        let (acceptor, upstream) =
            (TlsAcceptor::from(Arc::new(self.config.clone())), upstream.address);
        let mut front = Listener::start(async move |socket| {
            while let Ok((stream, _)) = socket.accept().await {
                let accepted = acceptor.accept(stream);
                tokio::spawn(async move {
                    let (mut client, mut server) =
                        (accepted.await?, TcpStream::connect(upstream).await?);
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        front.scheme = "https";
        front
    }
}
