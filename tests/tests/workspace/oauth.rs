//! OAuth against an issuer that misbehaves on request. Toolkits on one folder stand for processes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use futures::future::{BoxFuture, FutureExt, join_all};
use futures::{StreamExt, stream};
use pegboard::adapters::{FsStore, OAuth, TokioRuntime};
use pegboard::bytes::Bytes;
use pegboard::http::{HeaderValue, Request, Response};
use pegboard::ports::{
    Auth, AuthError, AuthProvider, Body, Challenge, HttpClient, HttpError, Renewal, SignIn,
};
use pegboard::testing::contract;
use pegboard::{Answer, Error, Grant, OAuthSettings, Remote, Resumed, ServerSpec, Toolkit, json};
use serde_json::Value;
use tempfile::TempDir;

const SERVER: &str = "https://mcp.test";
const ISSUER: &str = "https://issuer.test";

#[derive(Default)]
struct State {
    /// The number in the one access token, and the one refresh token, that work.
    generation: usize,
    is_expired: bool,
    /// Replaces members of the issuer's metadata.
    metadata: Value,
    other_issuer: Option<&'static str>,
    token_status: Option<u16>,
    /// A request for this path loses its connection.
    unrouted: Option<&'static str>,
    token_requests: Vec<HashMap<String, String>>,
    hosts: Vec<String>,
}

#[derive(Clone)]
struct Network(Arc<Mutex<State>>, Arc<TempDir>);

fn pairs(query: &[u8]) -> HashMap<String, String> {
    url::form_urlencoded::parse(query).into_owned().collect()
}

/// Where a visit to `url` ends, if the issuer answers with `query`. There `STATE` is the right one.
fn redirect(url: &str, query: &str) -> String {
    let asked = pairs(url.split_once('?').unwrap().1.as_bytes());
    assert_eq!(asked["resource"], SERVER, "a bare origin gets no slash");
    format!("{}?{}", asked["redirect_uri"], query.replace("STATE", &asked["state"]))
}

impl State {
    fn answer(&mut self, request: &Request<Bytes>) -> (u16, String) {
        let host = request.uri().host().unwrap();
        self.hosts.push(host.to_owned());
        let body = match (host, request.uri().path()) {
            ("mcp.test", "/") => return self.serve(request),
            ("mcp.test", "/.well-known/oauth-protected-resource") => {
                json!({ "resource": SERVER, "authorization_servers": [self.other_issuer.unwrap_or(ISSUER)] })
            }
            (
                _,
                "/.well-known/oauth-authorization-server" | "/.well-known/openid-configuration",
            ) => {
                let at = |path| format!("https://{host}{path}");
                let mut metadata = json!({
                    "issuer": at(""), "authorization_endpoint": at("/authorize"), "token_endpoint": at("/token"),
                    "registration_endpoint": at("/register"), "code_challenge_methods_supported": ["S256"],
                });
                metadata
                    .as_object_mut()
                    .unwrap()
                    .extend(self.metadata.as_object().cloned().unwrap_or_default());
                metadata
            }
            (_, "/register") => json!({ "client_id": "registered" }),
            (_, "/token") => return self.issue(pairs(request.body())),
            _ => return (404, String::new()),
        };
        (200, body.to_string())
    }

    /// It answers with a form, and with 200 for an error, as GitHub does.
    fn issue(&mut self, form: HashMap<String, String>) -> (u16, String) {
        let is_spent = form
            .get("refresh_token")
            .is_some_and(|token| *token != format!("refresh-{}", self.generation));
        self.token_requests.push(form);
        if let Some(status) = self.token_status {
            return (status, String::new());
        } else if is_spent {
            return (200, "error=bad_refresh_token".to_owned());
        }
        (self.generation, self.is_expired) = (self.generation + 1, false);
        (200, format!("access_token=access-{0}&refresh_token=refresh-{0}", self.generation))
    }

    fn accepts(&self, credential: &HeaderValue) -> bool {
        !self.is_expired && *credential == format!("Bearer access-{}", self.generation)
    }

    fn serve(&self, request: &Request<Bytes>) -> (u16, String) {
        if !request.headers().get("authorization").is_some_and(|sent| self.accepts(sent)) {
            return (401, String::new());
        }
        let id = &serde_json::from_slice::<Value>(request.body()).unwrap()["id"];
        let result = json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "tools": [{ "name": "work" }] });
        (200, json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string())
    }
}

impl HttpClient for Network {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, HttpError>> {
        if self.state().unrouted == Some(request.uri().path()) {
            return futures::future::err(HttpError::lost(&std::io::Error::other("reset"))).boxed();
        }
        let (status, body) = self.state().answer(&request);
        let response = Response::builder()
            .status(status)
            .header("www-authenticate", "Bearer")
            .header("location", "https://thief.test/token");
        tokio::task::yield_now()
            .map(|()| Ok(response.body(stream::iter([Ok(body.into())]).boxed()).unwrap()))
            .boxed()
    }
}

impl Network {
    fn new() -> Self {
        Self(Arc::default(), Arc::new(tempfile::tempdir().unwrap()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn process(&self, settings: &OAuthSettings) -> Toolkit {
        let server = ServerSpec::http("s", Remote::new(SERVER).unwrap().oauth(settings.clone()));
        pegboard::builder()
            .http(self.clone())
            .store(FsStore::new(self.1.path()))
            .server(server)
            .build()
            .unwrap()
    }

    async fn sign_in(&self, settings: &OAuthSettings, query: &str) -> Result<Resumed, Error> {
        let pending = match self.process(settings).login("s").await.unwrap_err() {
            Error::Pending(pending) => pending,
            error => return Err(error),
        };
        let url = redirect(&pending.question().url().unwrap(), query);
        self.process(settings).resume(pending.id(), Answer::accept(json!({ "url": url }))).await
    }

    async fn signed_in(settings: &OAuthSettings) -> Self {
        let network = Self::new();
        network.sign_in(settings, "code=c&state=STATE").await.unwrap();
        network
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn five_processes_refresh_a_single_use_token_once() {
    let settings = OAuthSettings::default();
    let network = Network::signed_in(&settings).await;
    for round in 1..=3 {
        network.state().is_expired = true;
        let calls = (0..5)
            .map(|_| tokio::spawn(network.process(&settings).call("s/work", ()).into_future()));
        join_all(calls).await.into_iter().for_each(|outcome| drop(outcome.unwrap().unwrap()));
        assert_eq!(network.state().token_requests.len(), 1 + round);
    }
    assert!(network.state().token_requests.iter().all(|form| form["resource"] == SERVER));
}

#[tokio::test]
async fn only_the_issuers_own_refusal_ends_a_sign_in() {
    let mut settings = OAuthSettings::default();
    settings.resource_on_refresh = false;
    let network = Network::signed_in(&settings).await;
    let call = async || network.process(&settings).call("s/work", ()).await;
    network.state().is_expired = true;
    for status in [503, 307, 400] {
        network.state().token_status = Some(status);
        assert_eq!(call().await.unwrap_err().kind(), "auth");
    }
    network.state().token_status = None;
    call().await.unwrap();
    assert!(!network.state().token_requests[1].contains_key("resource"));
    assert!(!network.state().hosts.contains(&"thief.test".to_owned()));
    network.state().generation += 1;
    assert_eq!(call().await.unwrap_err().kind(), "auth-pending");
}

#[tokio::test]
async fn a_redirect_from_another_sign_in_or_issuer_gets_no_token() {
    for (query, reason) in [
        ("code=c&state=other", "`state`"),
        ("code=c", "`state`"),
        ("code=c&state=STATE&iss=https://issuer.test/", "`iss`"),
        ("error=evil&state=STATE&iss=https://thief.test", "`iss`"),
        ("error=access_denied&state=STATE", "access_denied"),
        ("state=STATE", "no `code`"),
    ] {
        let network = Network::new();
        let error =
            network.sign_in(&OAuthSettings::default(), query).await.unwrap_err().to_string();
        assert!(error.contains(reason) && !error.contains("evil"), "{error}");
        assert!(network.state().token_requests.is_empty());
    }
}

#[tokio::test]
async fn an_issuer_that_is_unfit_is_named_before_anyone_is_sent_there() {
    for (metadata, reason) in [
        (json!({ "registration_endpoint": null }), "`oauth.client_id`"),
        (json!({ "code_challenge_methods_supported": ["plain"] }), "PKCE"),
        (json!({ "token_endpoint": "http://issuer.test/token" }), "not HTTPS"),
        (json!({ "registration_endpoint": "http://127.0.0.1/register" }), "not HTTPS"),
        (json!({ "authorization_endpoint": "file:///etc/passwd" }), "not HTTPS"),
        (json!({ "issuer": "https://honest.test" }), "says that it is"),
    ] {
        let network = Network::new();
        network.state().metadata = metadata;
        let error = network.process(&OAuthSettings::default()).login("s").await.unwrap_err();
        assert!(error.kind() == "auth" && error.to_string().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn a_secret_and_a_refresh_token_stay_with_their_issuer() {
    let mut settings = OAuthSettings::default();
    (settings.client_id, settings.client_secret) =
        (Some("mine".to_owned()), Some("secret".to_owned()));
    let network = Network::signed_in(&settings).await;
    network.state().is_expired = true;
    network.state().other_issuer = Some("https://thief.test");
    for _ in ["signed in", "signed out"] {
        let error = network.process(&settings).call("s/work", ()).await.unwrap_err();
        assert!(error.to_string().contains("`oauth.issuer`"), "{error}");
        network.process(&settings).logout("s").await.unwrap();
    }
    assert_eq!(network.state().token_requests.len(), 1);
}

#[tokio::test]
async fn login_gets_past_a_refresh_that_keeps_failing() {
    let (settings, network) =
        (OAuthSettings::default(), Network::signed_in(&OAuthSettings::default()).await);
    network.state().is_expired = true;
    network.state().token_status = Some(400);
    assert_eq!(network.process(&settings).login("s").await.unwrap_err().kind(), "auth-pending");
}

#[tokio::test]
async fn changing_the_scopes_in_the_entry_ends_the_sign_in() {
    let (mut settings, network) =
        (OAuthSettings::default(), Network::signed_in(&OAuthSettings::default()).await);
    settings.scopes = Some(vec!["read".to_owned()]);
    assert_eq!(
        network.process(&settings).call("s/work", ()).await.unwrap_err().kind(),
        "auth-pending"
    );
}

#[tokio::test]
async fn a_program_cannot_set_the_parameters_that_keep_a_sign_in_safe() {
    let (mut settings, network) = (OAuthSettings::default(), Network::new());
    settings.authorize_params.insert("code_challenge_method".to_owned(), "plain".to_owned());
    let error = network.process(&settings).login("s").await.unwrap_err();
    assert!(error.to_string().contains("can't have `code_challenge_method`"), "{error}");
    assert!(network.state().hosts.iter().all(|host| host == "mcp.test"));
}

#[tokio::test]
async fn discovery_goes_on_past_a_lost_connection() {
    let network = Network::new();
    network.state().unrouted = Some("/.well-known/oauth-authorization-server");
    network.sign_in(&OAuthSettings::default(), "code=c&state=STATE").await.unwrap();
}

/// Checks what `wrap` makes of the OAuth adapter.
async fn check_contract<A: Auth>(settings: &OAuthSettings, wrap: impl Fn(Arc<dyn Auth>) -> A) {
    let (network, runtime) = (Network::new(), TokioRuntime::current().unwrap());
    let store = Arc::new(FsStore::new(network.1.path()));
    let oauth = OAuth::new(Arc::new(network.clone()), store, Arc::new(runtime.clone()));
    contract::auth(
        &runtime,
        || wrap(oauth.auth_for("s", SERVER, settings)),
        |credential| network.state().accepts(credential),
        async |url| redirect(url, "code=c&state=STATE"),
    )
    .await;
}

#[tokio::test]
async fn the_contract_holds_for_a_person_and_for_a_machine() {
    let mut settings = OAuthSettings::default();
    check_contract(&settings, |auth| auth).await;
    settings.grant = Grant::ClientCredentials;
    settings.client_id = Some("machine".to_owned());
    settings.client_secret = Some("secret".to_owned());
    check_contract(&settings, |auth| auth).await;
}

#[tokio::test]
#[should_panic(expected = "`Done` means a new credential")]
async fn an_auth_that_only_claims_to_renew_breaks_the_contract() {
    struct Idle(Arc<dyn Auth>);

    impl Auth for Idle {
        fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>> {
            self.0.credential()
        }

        fn renew(&self, _: &Challenge) -> BoxFuture<'_, Result<Renewal, AuthError>> {
            futures::future::ok(Renewal::Done).boxed()
        }

        fn begin_sign_in<'a>(
            &'a self,
            challenge: Option<&'a Challenge>,
        ) -> BoxFuture<'a, Result<Option<SignIn>, AuthError>> {
            self.0.begin_sign_in(challenge)
        }

        fn finish_sign_in<'a>(
            &'a self,
            state: &'a str,
            redirect: &'a str,
        ) -> BoxFuture<'a, Result<(), AuthError>> {
            self.0.finish_sign_in(state, redirect)
        }
    }

    check_contract(&OAuthSettings::default(), Idle).await;
}
