//! What a server's `WWW-Authenticate` header says.

use http_auth::ChallengeParser;
use pegboard_core::ports::Challenge;

#[derive(Default)]
pub(crate) struct Hints {
    pub(crate) resource_metadata: Option<String>,
    pub(crate) scopes: Vec<String>,
}

impl Hints {
    pub(crate) fn of(challenge: Option<&Challenge>) -> Self {
        let challenges =
            ChallengeParser::new(challenge.map_or("", Challenge::header)).map_while(Result::ok);
        let bearer: Vec<_> = challenges
            .filter(|found| found.scheme.eq_ignore_ascii_case("bearer"))
            .flat_map(|found| found.params)
            .collect();
        let param = |wanted| {
            bearer
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value.to_unescaped())
        };
        Self {
            resource_metadata: param("resource_metadata"),
            scopes: param("scope")
                .unwrap_or_default()
                .split_whitespace()
                .map(str::to_owned)
                .collect(),
        }
    }
}
