//! An issuer's access tokens: what is checked, and how its keys are kept. Most run on a manual clock.

use std::time::Duration;

use futures::future::join_all;
use pegboard::adapters::jwt::{Grants, JwtAuthenticator};
use pegboard::adapters::{AsyncStdRuntime, ReqwestClient, SurfClient, TokioRuntime};
use pegboard::ports::{Authenticator, HttpClient, Runtime};
use pegboard::server::{Caller, ProtectedResource};
use pegboard::testing::{ManualRuntime, contract};
use pegboard_tests::{Health, MockIssuer, SigningKey};
use serde_json::{Value, json};

const ISSUER: &str = "https://login.example.com";

#[derive(Debug, PartialEq, Clone, Copy)]
enum Outcome {
    Accepted,
    Refused,
    Unchecked,
}
use Outcome::{Accepted, Refused, Unchecked};

fn resource(issuer: &MockIssuer) -> ProtectedResource {
    ProtectedResource::new(&issuer.url, MockIssuer::AUDIENCE).unwrap()
}

fn grants(claim: &str) -> Grants {
    Grants::from_claim(claim).grant("engineers", ["tools/a/*"]).grant("support", ["tools/b/*"])
}

struct Checker {
    issuer: MockIssuer,
    jwt: JwtAuthenticator,
    runtime: ManualRuntime,
}

impl Checker {
    fn of(issuer: MockIssuer) -> Self {
        let runtime = ManualRuntime::new();
        let (resource, grants) = (resource(&issuer), grants("groups"));
        let jwt = JwtAuthenticator::new(resource, grants, issuer.clone(), runtime.clone());
        Self { issuer, jwt, runtime }
    }

    fn with_keys(keys: &[&SigningKey]) -> Self {
        Self::of(MockIssuer::unlisted(ISSUER).with_keys(keys))
    }

    fn token(&self, key: &SigningKey) -> String {
        key.sign(&self.issuer.claims(&json!({})))
    }

    async fn check(&self, token: &str) -> Outcome {
        match self.jwt.authenticate(Some(token)).await {
            Ok(Some(_)) => Accepted,
            Ok(None) => Refused,
            Err(_) => Unchecked,
        }
    }

    async fn check_key(&self, key: &SigningKey) -> Outcome {
        self.check(&self.token(key)).await
    }

    async fn pass(&self, seconds: u64) {
        self.runtime.sleep(Duration::from_secs(seconds)).await;
    }
}

fn key(id: &str) -> SigningKey {
    SigningKey::new(id, "ES256")
}

#[test]
fn it_keeps_the_authenticators_contract() {
    let (first, second) = (key("1"), key("2"));
    let checker = Checker::with_keys(&[&first, &second]);
    let ada = Caller::new("jwt:ada", ["tools/a/*"]);
    let issued = [(checker.token(&first), ada.clone()), (checker.token(&second), ada)];
    // Only withdrawing its key ends a token early.
    let revoke = async |token: &str| {
        let left: &[_] = if token == issued[0].0 { &[&second] } else { &[] };
        checker.issuer.publish_keys(left);
        checker.pass(61).await;
    };
    let suite = contract::authenticator(&checker.runtime, &checker.jwt, &issued, None, revoke);
    checker.runtime.run(suite);
}

#[test]
fn each_asymmetric_algorithm_works_with_a_key_that_fits_it() {
    let rsa = SigningKey::new("rsa", "RS256");
    let others = ["ES256", "ES384", "EdDSA"].map(|algorithm| SigningKey::new(algorithm, algorithm));
    let secret = SigningKey::new("secret", "HS256");
    let checker = Checker::with_keys(&[&rsa, &others[0], &others[1], &others[2], &secret]);
    let claims = checker.issuer.claims(&json!({}));
    let rsa_as = |algorithm: &str| rsa.sign_with(&json!({ "alg": algorithm }), &claims);
    checker.runtime.run(async {
        for algorithm in ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"] {
            assert_eq!(checker.check(&rsa_as(algorithm)).await, Accepted, "{algorithm}");
        }
        for key in &others {
            assert_eq!(checker.check_key(key).await, Accepted, "{key:?}");
            let without_id = key.sign_with(&json!({ "kid": null, "typ": null }), &claims);
            assert_eq!(checker.check(&without_id).await, Accepted, "{key:?}");
            let misnamed = key.sign_with(&json!({ "kid": "rsa" }), &claims);
            assert_eq!(checker.check(&misnamed).await, Refused, "{key:?}");
        }
        assert_eq!(checker.check_key(&secret).await, Refused);
        assert_eq!(checker.check_key(&key("ES256")).await, Refused);
        // The header is `{"alg":"none"}`.
        let unsigned =
            format!("eyJhbGciOiJub25lIn0.{}.", rsa_as("RS256").split('.').nth(1).unwrap());
        assert_eq!(checker.check(&unsigned).await, Refused);

        let mut only_pss = rsa.jwk.clone();
        only_pss["alg"] = "PS256".into();
        checker.issuer.publish("/keys", json!({ "keys": [only_pss] }));
        checker.pass(61).await;
        assert_eq!(checker.check(&rsa_as("PS256")).await, Accepted);
        assert_eq!(checker.check(&rsa_as("RS256")).await, Refused);
    });
}

#[test]
fn each_claim_and_header_is_checked() {
    let key = key("1");
    let checker = Checker::with_keys(&[&key]);
    let audience = MockIssuer::AUDIENCE;
    checker.runtime.run(async {
        for (changes, expected) in [
            (json!({ "aud": ["another", audience] }), Accepted),
            (json!({ "exp": -5, "nbf": 5 }), Accepted),
            (json!({ "exp": -90 }), Refused),
            (json!({ "exp": null }), Refused),
            (json!({ "exp": "never" }), Refused),
            (json!({ "nbf": 300 }), Refused),
            (json!({ "aud": null }), Refused),
            (json!({ "aud": [] }), Refused),
            (json!({ "aud": format!("{audience}/") }), Refused),
            (json!({ "iss": null }), Refused),
            (json!({ "iss": [ISSUER] }), Refused),
            (json!({ "iss": format!("{ISSUER}/") }), Refused),
            (json!({ "sub": null }), Refused),
            (json!({ "sub": "" }), Refused),
            (json!({ "cnf": { "jkt": "a thumbprint" } }), Refused),
            (json!({ "padding": "a".repeat(40_000) }), Refused),
        ] {
            let token = key.sign(&checker.issuer.claims(&changes));
            assert_eq!(checker.check(&token).await, expected, "{changes:.200}");
        }
        for (changes, expected) in [
            (json!({ "typ": "JWT" }), Accepted),
            (json!({ "typ": "application/at+jwt" }), Accepted),
            (json!({ "typ": "logout+jwt" }), Refused),
            (json!({ "crit": ["new"], "new": true }), Refused),
        ] {
            let token = key.sign_with(&changes, &checker.issuer.claims(&json!({})));
            assert_eq!(checker.check(&token).await, expected, "{changes}");
        }
    });
}

#[test]
fn a_claim_is_a_list_or_words_at_any_depth() {
    let key = key("1");
    let checker = Checker::with_keys(&[&key]);
    let (a, both) = (&["tools/a/*"][..], &["tools/a/*", "tools/b/*"][..]);
    let url = "https://example.com/groups";
    checker.runtime.run(async {
        for (claim, changes, expected) in [
            ("groups", json!({ "groups": ["support", 7, "engineers", "others"] }), both),
            ("groups", json!({ "groups": ["engineers support"] }), &[]),
            ("groups", json!({ "groups": { "engineers": true } }), &[]),
            ("scope", json!({ "scope": "support  engineers" }), both),
            ("scope", json!({}), &[]),
            (url, json!({ url: ["engineers"] }), a),
            ("realm_access.roles", json!({ "realm_access": { "roles": ["engineers"] } }), a),
            ("apps.a.b.roles", json!({ "apps": { "a.b": { "roles": "engineers" } } }), a),
        ] {
            let jwt = checker.jwt.reconfigured(resource(&checker.issuer), grants(claim));
            let token = key.sign(&checker.issuer.claims(&changes));
            let caller = jwt.authenticate(Some(&token)).await.unwrap().unwrap();
            assert_eq!(caller.grants(), expected, "{changes}");
        }
    });
}

#[test]
fn a_subject_is_only_text() {
    let key = key("1");
    let checker = Checker::with_keys(&[&key]);
    checker.runtime.run(async {
        for (subject, name) in [("owner", "jwt:owner"), ("a\n\x1b[2J", r"jwt:a\n\u{1b}[2J")] {
            let token = key.sign(&checker.issuer.claims(&json!({ "sub": subject })));
            assert_eq!(checker.jwt.authenticate(Some(&token)).await.unwrap().unwrap().name(), name);
        }
    });
}

#[test]
fn keys_for_other_uses_are_passed_over() {
    let (mut for_encryption, mut for_wrapping, good) = (key("1"), key("2"), key("3"));
    for_encryption.jwk["use"] = "enc".into();
    for_wrapping.jwk["key_ops"] = json!(["wrapKey"]);
    let checker = Checker::with_keys(&[]);
    let unknown = json!({ "kty": "OKP", "crv": "X448", "x": "AA" });
    let keys =
        json!([7, { "kty": "AKP" }, unknown, for_encryption.jwk, for_wrapping.jwk, good.jwk]);
    checker.issuer.publish("/keys", json!({ "keys": keys }));
    checker.runtime.run(async {
        assert_eq!(checker.check_key(&good).await, Accepted);
        assert_eq!(checker.check_key(&for_encryption).await, Refused);
        assert_eq!(checker.check_key(&for_wrapping).await, Refused);
    });
}

#[test]
fn metadata_counts_at_each_usual_place_if_it_is_the_issuers_own_and_stays_on_https() {
    let key = key("1");
    let outcome = |issuer: &str, place: &str, changes: Value| {
        let issuer = MockIssuer::unlisted(issuer);
        let mut metadata = json!({ "issuer": issuer.url, "jwks_uri": format!("{ISSUER}/keys") });
        metadata.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        issuer.publish(place, metadata);
        issuer.publish_keys(&[&key]);
        issuer.publish("/moved", "/keys".into());
        issuer.publish("/circle", "/circle".into());
        issuer.publish("/plain", "http://login.example.com/keys".into());
        issuer.publish("/huge", json!({ "keys": [key.jwk], "padding": "a".repeat(2 << 20) }));
        let checker = Checker::of(issuer);
        checker.runtime.run(checker.check_key(&key))
    };
    let root = "/.well-known/openid-configuration";
    for (path, place) in [
        ("", "/.well-known/oauth-authorization-server"),
        ("/", root),
        ("/t", "/.well-known/oauth-authorization-server/t"),
        ("/t", "/.well-known/openid-configuration/t"),
        ("/t/", "/t/.well-known/openid-configuration"),
    ] {
        assert_eq!(outcome(&format!("{ISSUER}{path}"), place, json!({})), Accepted, "{place}");
    }
    assert_eq!(outcome(ISSUER, root, json!({ "issuer": "https://example.com" })), Unchecked);
    for (keys_at, expected) in [
        ("https://login.example.com/moved", Accepted),
        ("https://login.example.com/circle", Unchecked),
        ("https://login.example.com/plain", Unchecked),
        ("https://login.example.com/huge", Unchecked),
        ("http://127.0.0.1/keys", Unchecked),
    ] {
        assert_eq!(outcome(ISSUER, root, json!({ "jwks_uri": keys_at })), expected, "{keys_at}");
    }
}

#[test]
fn a_new_key_works_at_once_and_made_up_ones_cause_few_fetches() {
    let (old, new, stranger) = (key("old"), key("new"), key("stranger"));
    let checker = Checker::with_keys(&[&old]);
    checker.runtime.run(async {
        assert_eq!(checker.check_key(&old).await, Accepted);
        checker.issuer.take_requests();
        checker.issuer.publish_keys(&[&new]);
        let outcomes = join_all((0..20).map(|_| checker.check_key(&new))).await;
        assert_eq!(outcomes, [Accepted; 20]);
        assert_eq!(checker.issuer.take_requests(), ["/keys"]);
        assert_eq!(checker.check_key(&old).await, Refused);

        let claims = checker.issuer.claims(&json!({}));
        for second in 0..30 {
            checker.pass(1).await;
            for number in 0..5 {
                let header = json!({ "kid": format!("{second}-{number}") });
                assert_eq!(checker.check(&stranger.sign_with(&header, &claims)).await, Refused);
            }
        }
        assert_eq!(checker.issuer.take_requests().len(), 6);
    });
}

#[test]
fn an_outage_spares_cached_keys_for_an_hour_and_ends_by_itself() {
    for health in [Health::Down, Health::Hung] {
        let (cached, new) = (key("cached"), key("new"));
        let checker = Checker::with_keys(&[&cached]);
        let is_unchecked_in_time = async |key| {
            let began = checker.runtime.now();
            assert_eq!(checker.check_key(key).await, Unchecked, "{health:?}");
            assert!(checker.runtime.now() - began < Duration::from_secs(4));
        };
        checker.issuer.set_health(health);
        checker.runtime.run(async {
            is_unchecked_in_time(&cached).await;
            checker.issuer.set_health(Health::Up);
            checker.pass(15).await;
            assert_eq!(checker.check_key(&cached).await, Accepted);

            checker.issuer.set_health(health);
            is_unchecked_in_time(&new).await;
            checker.pass(3500).await;
            assert_eq!(checker.check_key(&cached).await, Accepted);
            assert_eq!(checker.check_key(&key("cached")).await, Refused);
            checker.pass(100).await;
            is_unchecked_in_time(&cached).await;
            assert!(checker.issuer.take_requests().len() < 3600);

            checker.issuer.publish_keys(&[&new]);
            checker.issuer.set_health(Health::Up);
            checker.pass(15).await;
            assert_eq!(checker.check_key(&new).await, Accepted);
            assert_eq!(checker.check_key(&cached).await, Refused);
        });
    }
}

#[test]
fn dropping_it_stops_the_fetches() {
    let Checker { issuer, jwt, runtime } = Checker::with_keys(&[]);
    runtime.run(async {
        runtime.sleep(Duration::from_secs(1)).await;
        assert!(!issuer.take_requests().is_empty());
        drop(jwt);
        runtime.sleep(Duration::from_secs(600)).await;
        assert!(issuer.take_requests().is_empty());
    });
}

async fn accepts_a_token(http: impl HttpClient, runtime: impl Runtime) {
    let key = key("1");
    let issuer = MockIssuer::start(&[&key]);
    let jwt = JwtAuthenticator::new(resource(&issuer), grants("groups"), http, runtime);
    let token = key.sign(&issuer.claims(&json!({})));
    assert!(jwt.authenticate(Some(&token)).await.unwrap().unwrap().holds("tools/a/work"));
}

#[tokio::test]
async fn keys_come_over_reqwest() {
    accepts_a_token(ReqwestClient::new(), TokioRuntime::current().unwrap()).await;
}

#[test]
fn keys_come_over_surf() {
    async_std::task::block_on(accepts_a_token(SurfClient::new(), AsyncStdRuntime::new()));
}
