//! What a server's `WWW-Authenticate` header says.

use http_auth::ChallengeParser;
use pegboard_core::ports::Challenge;

#[derive(Default)]
pub(crate) struct Hints {
    pub(crate) resource_metadata: Option<String>,
    pub(crate) scopes: Vec<String>,
    /// Whether DPoP is the only scheme of ours that it offers. `None` if it offers neither.
    pub(crate) requires_dpop: Option<bool>,
    /// It finds fault with the DPoP proof, and not with the token.
    pub(crate) refuses_proof: bool,
}

impl Hints {
    pub(crate) fn of(challenge: Option<&Challenge>) -> Self {
        let header = challenge.map_or("", Challenge::header);
        let challenges: Vec<_> = ChallengeParser::new(header).map_while(Result::ok).collect();
        let of_scheme = |scheme: &'static str| {
            challenges.iter().filter(move |found| found.scheme.eq_ignore_ascii_case(scheme))
        };
        let values = |wanted: &'static str| {
            let params =
                of_scheme("bearer").chain(of_scheme("dpop")).flat_map(|found| &found.params);
            params
                .filter(move |(name, _)| name.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value.to_unescaped())
        };
        let requires_dpop = match (of_scheme("bearer").next(), of_scheme("dpop").next()) {
            (Some(_), _) => Some(false),
            (None, Some(_)) => Some(true),
            (None, None) => None,
        };
        let scope = values("scope").next().unwrap_or_default();
        Self {
            resource_metadata: values("resource_metadata").next(),
            scopes: scope.split_whitespace().map(str::to_owned).collect(),
            requires_dpop,
            refuses_proof: values("error").any(|error| error == "invalid_dpop_proof"),
        }
    }
}
