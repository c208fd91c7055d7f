//! What the reply to `server/discover` says about a server.

use serde_json::value::RawValue;

use crate::base::json::Object;
use crate::model::{Failure, FailureKind};
use crate::wire::{ProtocolVersion, RpcError};

/// What to do after the first request to a server.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum DiscoverOutcome {
    /// The server speaks 2026-07-28, and this is its result.
    Modern(Box<RawValue>),
    /// It refused our version and yet lists it: ask once more.
    AskAgain,
    /// It shares only older revisions: send `initialize` with this one, the newest.
    Legacy(ProtocolVersion),
    /// It doesn't know the request: send `initialize`.
    Fallback,
    /// It answered 408 or 5xx, as some legacy servers do to an unknown method: send `initialize`, but
    /// don't remember the era, since this may be a passing fault.
    FallbackForNow,
    /// It refused the credential without asking for a sign-in, as a filter that knows only the older
    /// methods does: send `initialize`, but don't remember the era. If that fails too, report this.
    FallbackOrReport(Failure),
    /// It can't be used.
    Failed(Failure),
}

/// Decides the era from the reply to `server/discover`.
///
/// ```
/// use pegboard_core::wire::{DiscoverOutcome, RpcError, discover_outcome};
///
/// let unknown = RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found");
/// assert!(matches!(discover_outcome(Err(unknown.into())), DiscoverOutcome::Fallback));
/// ```
pub fn discover_outcome(reply: Result<Box<RawValue>, Failure>) -> DiscoverOutcome {
    match reply {
        Ok(result) => outcome_of_result(result),
        Err(failure) => outcome_of_failure(failure),
    }
}

fn outcome_of_result(result: Box<RawValue>) -> DiscoverOutcome {
    let offered: Option<Vec<String>> =
        Object::parse(&result).and_then(|fields| fields.read("supportedVersions"));
    match offered {
        Some(offered) => choose(&offered, DiscoverOutcome::Modern(result)),
        // Some servers answer every unknown method with an empty result.
        None => DiscoverOutcome::Fallback,
    }
}

fn outcome_of_failure(failure: Failure) -> DiscoverOutcome {
    if let Some(error) = failure.rpc_answer() {
        if let Some(offered) = offered_versions(error) {
            return choose(&offered, DiscoverOutcome::AskAgain);
        }
        return match error.code {
            // Only a modern server has these codes, so `initialize` wouldn't help.
            RpcError::HEADER_MISMATCH | RpcError::MISSING_CAPABILITY => {
                DiscoverOutcome::Failed(failure)
            }
            _ => DiscoverOutcome::Fallback,
        };
    }
    if failure.kind() == FailureKind::MalformedBody {
        return DiscoverOutcome::Fallback;
    }
    if failure.asks_for_a_sign_in() || failure.asks_for_a_wait() {
        return DiscoverOutcome::Failed(failure);
    }
    if failure.is_bare_401() {
        return DiscoverOutcome::FallbackOrReport(failure);
    }
    match failure.status().map(|status| status.as_u16()) {
        Some(403) => DiscoverOutcome::FallbackOrReport(failure),
        // 407 is a proxy's way to ask for a sign-in.
        Some(401 | 407) => DiscoverOutcome::Failed(failure),
        Some(408 | 500..) => DiscoverOutcome::FallbackForNow,
        Some(400..) => DiscoverOutcome::Fallback,
        _ => DiscoverOutcome::Failed(failure),
    }
}

/// The outcome for the newest version that both sides speak.
fn choose(offered: &[String], if_modern: DiscoverOutcome) -> DiscoverOutcome {
    match ProtocolVersion::newest_shared(offered) {
        Some(version) if version.is_modern() => if_modern,
        Some(version) => DiscoverOutcome::Legacy(version),
        None => DiscoverOutcome::Failed(no_shared_version(offered)),
    }
}

/// The versions that a -32022 error lists.
pub(crate) fn offered_versions(error: &RpcError) -> Option<Vec<String>> {
    if error.code != RpcError::UNSUPPORTED_VERSION {
        return None;
    }
    Object::parse(error.data.as_deref()?)?.read("supported")
}

pub(crate) fn no_shared_version(offered: &[String]) -> Failure {
    let ours: Vec<_> = ProtocolVersion::ALL.iter().map(|version| version.as_str()).collect();
    let message = format!(
        "no shared protocol version: Pegboard speaks {}; the server speaks {}",
        ours.join(", "),
        offered.join(", ")
    );
    RpcError::new(RpcError::UNSUPPORTED_VERSION, message).into()
}

#[cfg(test)]
mod tests {
    use http::StatusCode;

    use super::*;
    use crate::base::json::raw;

    #[test]
    fn each_reply_has_its_outcome() {
        let offering = |versions: &str| Ok(raw(&format!(r#"{{"supportedVersions":{versions}}}"#)));
        let error = |code, data| {
            Err(RpcError { code, message: String::new(), data: Some(raw(data)) }.into())
        };
        let status = |code| {
            let status = StatusCode::from_u16(code).unwrap();
            Err(Failure::new(FailureKind::HttpStatus, "").with_status(status))
        };
        for (reply, expected) in [
            (offering(r#"["2025-11-25","2026-07-28"]"#), "Modern"),
            (
                offering(r#"["2025-03-26","2025-06-18","2099-01-01"]"#),
                "Legacy(ProtocolVersion(\"2025-06-18",
            ),
            (offering(r#"["2099-01-01"]"#), "Failed"),
            (Ok(raw("{}")), "Fallback."),
            (error(-32022, r#"{"supported":["2025-11-25"]}"#), "Legacy"),
            (error(-32022, r#"{"supported":["2026-07-28"]}"#), "AskAgain"),
            (error(-32022, r#"{"supported":[]}"#), "Failed"),
            (error(-32020, "{}"), "Failed"),
            (error(-32021, "{}"), "Failed"),
            (error(-32601, "{}"), "Fallback."),
            (Err(Failure::malformed("")), "Fallback."),
            (status(400), "Fallback."),
            (status(415), "Fallback."),
            (status(422), "Fallback."),
            (status(403), "FallbackOrReport"),
            (status(407), "Failed"),
            (status(408), "FallbackForNow"),
            (status(500), "FallbackForNow"),
            (status(401), "Failed"),
            (status(429), "Failed"),
            (Err(Failure::transport("")), "Failed"),
            (Err(Failure::new(FailureKind::Timeout, "")), "Failed"),
        ] {
            let outcome = format!("{:?}.", discover_outcome(reply));
            assert!(outcome.starts_with(expected), "{outcome} is not {expected}");
        }
    }
}
