//! Checking an open stream's token again. A stream can outlast its token, or the token's grants.

use std::sync::Arc;

use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, StatusCode};

use super::Inner;
use super::session::Session;
use crate::model::Caller;

/// What a stream was opened with.
pub(super) struct Credential {
    pub(super) header: Option<HeaderValue>,
    /// The caller as their request was let in. A session's GET stream answers no request.
    pub(super) admitted: Option<Caller>,
    /// A legacy session and its id. Its latest token counts for all of its streams.
    pub(super) session: Option<(String, Arc<Session>)>,
    /// See [`reads_events`].
    pub(super) reads_events: bool,
}

/// Whether `Accept` names event streams, as the protocol requires. A script that leaves that out
/// gets a stream only when there is more to send than a response.
pub(super) fn reads_events(headers: &HeaderMap) -> bool {
    const WANTED: &[u8] = b"text/event-stream";
    let names_it = |accept: &HeaderValue| {
        accept.as_bytes().windows(WANTED.len()).any(|part| part.eq_ignore_ascii_case(WANTED))
    };
    headers.get_all(ACCEPT).iter().any(names_it)
}

impl Credential {
    /// Whether its caller's revision has streams begin with an event that has only an id. Older
    /// clients fail on such an event.
    pub(super) fn is_primed(&self) -> bool {
        self.reads_events
            && self.session.as_ref().is_some_and(|(_, session)| session.is_2025_11_25())
    }
}

/// What to do with a stream's next message.
pub(super) enum Delivery {
    Send,
    /// It came under grants that have changed since, but later ones will be under the new.
    Skip,
    /// The token can't be checked now, which doesn't mean that it was revoked.
    Wait,
    /// The token has ended, or has lost a grant.
    End,
}

impl Inner {
    pub(super) async fn check_again(self: &Arc<Self>, credential: &Credential) -> Delivery {
        let latest = credential.session.as_ref().and_then(|(id, _)| self.sessions.credential(id));
        let caller = match self.authenticate(latest.as_ref().or(credential.header.as_ref())).await {
            Ok(caller) => caller,
            Err(refused) if refused.status == StatusCode::SERVICE_UNAVAILABLE => {
                return Delivery::Wait;
            }
            Err(_) => return Delivery::End,
        };
        let has_changed = match &credential.session {
            Some((_, session)) => self.follow_grants(session, &caller),
            None => false,
        };
        match &credential.admitted {
            Some(admitted) if !caller.keeps_grants_of(admitted) => Delivery::End,
            None if has_changed => Delivery::Skip,
            _ => Delivery::Send,
        }
    }
}
