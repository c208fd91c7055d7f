//! A server and its issuer on loopback. They keep the rules, except where a test bends one.

use std::collections::HashMap;
use std::io::Cursor;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Server};
use url::{Url, form_urlencoded};

pub(super) type Response = tiny_http::Response<Cursor<Vec<u8>>>;

/// A request, to either origin.
#[derive(Debug, Clone)]
pub(super) struct Seen {
    pub(super) origin: String,
    pub(super) path: String,
    pub(super) headers: HashMap<String, String>,
    /// Those of the query, and of a form.
    pub(super) params: HashMap<String, String>,
    body: Value,
}

impl Seen {
    pub(super) fn param(&self, name: &str) -> Option<&str> {
        self.params.get(name).map(String::as_str)
    }

    pub(super) fn is_refresh(&self) -> bool {
        self.param("grant_type") == Some("refresh_token")
    }

    /// The issuer's error: through the browser if that made the request.
    pub(super) fn refuse(&self, error: &str, description: &str) -> Response {
        if self.path == "/authorize" {
            return self.send_back(&[("error", error), ("error_description", description)]);
        }
        reply(400, &json!({ "error": error, "error_description": description }))
    }

    fn send_back(&self, pairs: &[(&str, &str)]) -> Response {
        let mut url = Url::parse(&self.params["redirect_uri"]).unwrap();
        url.query_pairs_mut().extend_pairs(pairs).append_pair("state", &self.params["state"]);
        redirect(url.as_str())
    }
}

pub(super) fn reply(status: u16, body: &Value) -> Response {
    Response::from_data(body.to_string())
        .with_status_code(status)
        .with_header(header("content-type", "application/json"))
}

pub(super) fn redirect(to: &str) -> Response {
    reply(302, &Value::Null).with_header(header("location", to))
}

pub(super) fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).unwrap()
}

type Rule = Box<dyn Fn(&Seen) -> Option<Response> + Send>;

#[derive(Default)]
pub(super) struct State {
    /// The server's metadata. It has none if this is null.
    pub(super) resource: Value,
    /// The issuer's metadata, and the path that it is at, on either origin.
    pub(super) metadata: Value,
    pub(super) metadata_path: String,
    pub(super) clients: Vec<String>,
    /// Only an authorization request with `access_type=offline` leads to a refresh token.
    pub(super) wants_access_type: bool,
    /// The server's `WWW-Authenticate`. It takes bearer tokens only if that starts with `Bearer`.
    pub(super) challenge: &'static str,
    /// The issuer gives bearer tokens even for a proof.
    pub(super) ignores_proofs: bool,
    /// What the issuer gives as `id_token`.
    pub(super) id_token: Option<String>,
    pub(super) seen: Vec<Seen>,
    /// Answers in place of the usual behaviour, where it gives something.
    rule: Option<Rule>,
    is_offline: bool,
    access_token: Option<String>,
    is_bound: bool,
    refresh_token: Option<String>,
}

pub(super) struct Site {
    pub(super) server: String,
    pub(super) issuer: String,
    state: Arc<Mutex<State>>,
    listeners: [Arc<Server>; 2],
}

impl Site {
    pub(super) fn start() -> Self {
        let listeners = [(); 2].map(|()| Arc::new(Server::http("127.0.0.1:0").unwrap()));
        let [server, issuer] =
            listeners.each_ref().map(|listener| format!("http://{}", listener.server_addr()));
        let state = Arc::new(Mutex::new(State {
            resource: json!({
                "resource": format!("{server}/mcp"),
                "authorization_servers": [issuer],
                "scopes_supported": ["notes"],
            }),
            metadata: metadata_of(&issuer),
            metadata_path: "/.well-known/oauth-authorization-server".to_owned(),
            clients: vec!["mine".to_owned()],
            challenge: "Bearer",
            ..State::default()
        }));
        for listener in listeners.clone() {
            let state = Arc::clone(&state);
            thread::spawn(move || {
                for mut request in listener.incoming_requests() {
                    let seen = read(&mut request);
                    let response = state.lock().unwrap().answer(seen);
                    request.respond(response).ok();
                }
            });
        }
        Self { server, issuer, state, listeners }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(super) fn bend(&self, rule: impl Fn(&Seen) -> Option<Response> + Send + 'static) {
        self.state().rule = Some(Box::new(rule));
    }

    pub(super) fn expire_token(&self) {
        self.state().access_token = None;
    }

    pub(super) fn requests_to(&self, path: &str) -> Vec<Seen> {
        self.state().seen.iter().filter(|seen| seen.path == path).cloned().collect()
    }

    /// Plays the browser. `None` if it is left at an error page.
    pub(super) fn visit(&self, url: &str) -> Option<String> {
        let url = Url::parse(url).unwrap();
        let params: HashMap<_, _> = url.query_pairs().into_owned().collect();
        assert_eq!(params.len(), url.query_pairs().count(), "a parameter comes twice in {url}");
        let response = self.state().answer(Seen {
            origin: url.origin().ascii_serialization(),
            path: url.path().to_owned(),
            headers: HashMap::new(),
            params,
            body: Value::Null,
        });
        let location = response.headers().iter().find(|header| header.field.equiv("location"));
        location.map(|header| header.value.to_string())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.listeners.iter().for_each(|listener| listener.unblock());
    }
}

pub(super) fn metadata_of(origin: &str) -> Value {
    json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "revocation_endpoint": format!("{origin}/revoke"),
        "code_challenge_methods_supported": ["S256"],
        "scopes_supported": ["notes", "offline_access"],
    })
}

fn read(request: &mut Request) -> Seen {
    let mut body = Vec::new();
    request.as_reader().read_to_end(&mut body).ok();
    let headers: HashMap<_, _> = (request.headers().iter())
        .map(|header| (header.field.to_string().to_lowercase(), header.value.to_string()))
        .collect();
    Seen {
        origin: format!("http://{}", headers["host"]),
        path: request.url().to_owned(),
        headers,
        params: form_urlencoded::parse(&body).into_owned().collect(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    }
}

impl State {
    fn answer(&mut self, seen: Seen) -> Response {
        self.seen.push(seen.clone());
        if let Some(response) = self.rule.as_ref().and_then(|rule| rule(&seen)) {
            return response;
        }
        let is_known = seen.param("client_id").is_none_or(|id| self.clients.contains(&id.into()));
        match &*seen.path {
            "/mcp" => self.serve(&seen),
            "/.well-known/oauth-protected-resource" if !self.resource.is_null() => {
                reply(200, &self.resource)
            }
            path if path == self.metadata_path => reply(200, &self.metadata),
            "/register" => {
                self.clients.push(format!("client-{}", self.seen.len()));
                reply(201, &json!({ "client_id": self.clients.last() }))
            }
            _ if !is_known => reply(400, &json!({ "error": "invalid_client" })),
            "/authorize" => {
                self.is_offline = seen.param("access_type") == Some("offline");
                seen.send_back(&[("code", "the-code")])
            }
            "/token" => self.issue(&seen),
            "/revoke" => reply(200, &Value::Null),
            _ => reply(404, &Value::Null),
        }
    }

    fn issue(&mut self, seen: &Seen) -> Response {
        if seen.is_refresh() && seen.param("refresh_token") != self.refresh_token.as_deref() {
            return seen.refuse("invalid_grant", "It is spent.");
        }
        if seen.param("subject_token").is_some() {
            let kind = seen.param("requested_token_type");
            return reply(200, &json!({ "access_token": "the-id-jag", "issued_token_type": kind }));
        }
        self.is_bound = seen.headers.contains_key("dpop") && !self.ignores_proofs;
        self.access_token = Some(format!("access-{}", self.seen.len()));
        self.refresh_token = (self.is_offline || !self.wants_access_type)
            .then(|| format!("refresh-{}", self.seen.len()));
        let tokens = json!({
            "access_token": self.access_token,
            "refresh_token": self.refresh_token,
            "id_token": self.id_token,
            "token_type": self.scheme(),
            "expires_in": 3600,
        });
        reply(200, &tokens)
    }

    fn scheme(&self) -> &'static str {
        if self.is_bound { "DPoP" } else { "Bearer" }
    }

    /// It checks no proof. The tests at a real issuer do.
    fn serve(&self, seen: &Seen) -> Response {
        let expected = self.access_token.as_ref().map(|token| format!("{} {token}", self.scheme()));
        let has_token =
            expected.is_some() && seen.headers.get("authorization") == expected.as_ref();
        let suits_scheme = if self.is_bound {
            seen.headers.contains_key("dpop")
        } else {
            self.challenge.starts_with("Bearer")
        };
        if !has_token || !suits_scheme {
            return reply(401, &Value::Null)
                .with_header(header("www-authenticate", self.challenge));
        }
        let result = json!({
            "supportedVersions": ["2026-07-28"],
            "capabilities": { "tools": {} },
            "tools": [{ "name": "work" }],
            "content": [{ "type": "text", "text": "done" }],
        });
        reply(200, &json!({ "jsonrpc": "2.0", "id": seen.body["id"], "result": result }))
    }
}
