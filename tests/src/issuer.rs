//! An OAuth issuer that only publishes keys. A test signs its tokens itself.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use futures::{FutureExt, StreamExt, stream};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, EncodingKey};
use pegboard::bytes::Bytes;
use pegboard::http::{Request, Response, Uri};
use pegboard::ports::{Body, BoxFuture, HttpClient, HttpError};
use serde_json::{Value, json};

use crate::Listener;

/// A new key pair.
pub struct SigningKey {
    /// The public half, as an issuer lists it. It names no algorithm.
    pub jwk: Value,
    algorithm: Algorithm,
    private: EncodingKey,
}

impl SigningKey {
    /// One for the algorithm of this name.
    pub fn new(id: &str, algorithm: &str) -> Self {
        let algorithm: Algorithm = algorithm.parse().unwrap();
        let pair = rcgen::KeyPair::generate_for(match algorithm {
            Algorithm::ES256 => &rcgen::PKCS_ECDSA_P256_SHA256,
            Algorithm::ES384 => &rcgen::PKCS_ECDSA_P384_SHA384,
            Algorithm::EdDSA => &rcgen::PKCS_ED25519,
            _ => &rcgen::PKCS_RSA_SHA256,
        });
        let pair = pair.unwrap();
        let (pem, raw) = (pair.serialize_pem(), pair.public_key_raw());
        let (private, public) = match algorithm.family() {
            AlgorithmFamily::Ec => {
                (EncodingKey::from_ec_pem(pem.as_bytes()), DecodingKey::from_ec_der(raw))
            }
            AlgorithmFamily::Ed => {
                (EncodingKey::from_ed_pem(pem.as_bytes()), DecodingKey::from_ed_der(raw))
            }
            AlgorithmFamily::Rsa => {
                (EncodingKey::from_rsa_pem(pem.as_bytes()), DecodingKey::from_rsa_der(raw))
            }
            AlgorithmFamily::Hmac => {
                (EncodingKey::from_secret(raw), DecodingKey::from_secret(raw).unwrap())
            }
        };
        let mut jwk = json!(Jwk::from_decoding_key(&public, None).unwrap());
        jwk["kid"] = id.into();
        Self { jwk, algorithm, private: private.unwrap() }
    }

    /// An access token with these claims.
    pub fn sign(&self, claims: &Value) -> String {
        self.sign_with(&json!({}), claims)
    }

    /// The same, with `changes` to its header.
    pub fn sign_with(&self, changes: &Value, claims: &Value) -> String {
        let header = json!({ "alg": self.algorithm, "typ": "at+jwt", "kid": self.jwk["kid"] });
        let header = serde_json::from_value(changed(header, changes)).unwrap();
        jsonwebtoken::encode(&header, claims, &self.private).unwrap()
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.jwk.fmt(f)
    }
}

/// `object` with each member of `changes`. A null removes one.
fn changed(mut object: Value, changes: &Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    object
}

/// How the issuer answers.
#[derive(Debug, Clone, Copy, Default)]
pub enum Health {
    /// With its documents.
    #[default]
    Up,
    /// With 503.
    Down,
    /// Never.
    Hung,
}

/// It is also an [`HttpClient`] that reaches only itself, for tests on a manual clock.
#[derive(Debug, Clone)]
pub struct MockIssuer {
    /// Its identifier.
    pub url: String,
    state: Arc<Mutex<State>>,
    _listener: Option<Arc<Listener>>,
}

#[derive(Debug, Default)]
struct State {
    health: Health,
    /// By path. A string is a redirect.
    documents: serde_json::Map<String, Value>,
    requests: Vec<String>,
}

impl MockIssuer {
    /// The audience of [`claims`](Self::claims).
    pub const AUDIENCE: &str = "https://mcp.example.com/mcp";

    /// One that is on no port, and has published nothing.
    pub fn unlisted(url: &str) -> Self {
        Self { url: url.to_owned(), state: Arc::default(), _listener: None }
    }

    /// One on loopback, with OpenID metadata and these keys.
    pub fn start(keys: &[&SigningKey]) -> Self {
        let mut issuer = Self::unlisted("");
        let served = issuer.clone();
        let router = axum::Router::new().fallback(move |uri: Uri| {
            let served = served.clone();
            async move { served.answer(uri.path()).await.map(axum::body::Body::from) }
        });
        let listener = Listener::start(|socket| axum::serve(socket, router).into_future());
        issuer.url = format!("http://{}", listener.address());
        issuer._listener = Some(Arc::new(listener));
        issuer.with_keys(keys)
    }

    /// Publishes OpenID metadata at the root, and these keys.
    #[must_use]
    pub fn with_keys(self, keys: &[&SigningKey]) -> Self {
        let metadata = json!({ "issuer": self.url, "jwks_uri": format!("{}/keys", self.url) });
        self.publish("/.well-known/openid-configuration", metadata);
        self.publish_keys(keys);
        self
    }

    /// Serves `document` at `path`. A string is an address to redirect to.
    pub fn publish(&self, path: &str, document: Value) {
        self.state.lock().unwrap().documents.insert(path.to_owned(), document);
    }

    /// Replaces the keys at `/keys`.
    pub fn publish_keys(&self, keys: &[&SigningKey]) {
        let keys: Vec<_> = keys.iter().map(|key| &key.jwk).collect();
        self.publish("/keys", json!({ "keys": keys }));
    }

    /// Changes how it answers new requests.
    pub fn set_health(&self, health: Health) {
        self.state.lock().unwrap().health = health;
    }

    /// The paths that were asked for since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    /// Those of a good token for `ada`, with `changes`. `exp` and `nbf` are seconds from now.
    pub fn claims(&self, changes: &Value) -> Value {
        let good = json!({ "iss": self.url, "aud": Self::AUDIENCE, "sub": "ada", "exp": 3600, "groups": ["engineers"] });
        let mut claims = changed(good, changes);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        for time in ["exp", "nbf"] {
            if let Some(seconds) = claims[time].as_i64() {
                claims[time] = now.saturating_add_signed(seconds).into();
            }
        }
        claims
    }

    async fn answer(&self, path: &str) -> Response<String> {
        let (health, document) = {
            let mut state = self.state.lock().unwrap();
            state.requests.push(path.to_owned());
            (state.health, state.documents.get(path).cloned())
        };
        let response = Response::builder();
        let response = match (health, document) {
            (Health::Hung, _) => return std::future::pending().await,
            (Health::Down, _) => response.status(503).body(String::new()),
            (Health::Up, None) => response.status(404).body(String::new()),
            (Health::Up, Some(Value::String(to))) => {
                response.status(302).header("location", to).body(String::new())
            }
            (Health::Up, Some(document)) => response.body(document.to_string()),
        };
        response.unwrap()
    }
}

impl HttpClient for MockIssuer {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, HttpError>> {
        async move {
            let response = self.answer(request.uri().path()).await;
            Ok(response.map(|body| stream::iter([Ok(Bytes::from(body))]).boxed()))
        }
        .boxed()
    }
}
