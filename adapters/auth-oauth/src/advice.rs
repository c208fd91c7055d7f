//! Which setting would get past an issuer's refusal.

use pegboard_core::OAuthSettings;

use crate::token::{Refusal, sends_resource};

const NO_RESOURCE: &str = "If it refuses `resource`, set `oauth.resource = false`";
const NO_RESOURCE_ON_REFRESH: &str =
    "If it refuses `resource` on a refresh, set `oauth.resource_on_refresh = false`";
const NO_PROMPT: &str =
    "If it refuses `prompt=consent`, set `oauth.authorize_params = { prompt = \"\" }`";
const OTHER_SCOPES: &str = "Set `oauth.scopes` to those that it allows";

/// Sentences for an error that came back through the browser.
pub(crate) fn for_redirect(
    refusal: &Refusal,
    settings: &OAuthSettings,
    has_our_prompt: bool,
) -> Vec<&'static str> {
    let mut advice = Vec::from_iter(for_token(refusal, settings, false));
    // Entra ID sends the person to an administrator, and then says that access was denied.
    let may_be_the_prompt = refusal.is(&["invalid_request", "consent_required"])
        || refusal.mentions("prompt")
        || refusal.mentions("admin");
    if has_our_prompt && may_be_the_prompt {
        advice.push(NO_PROMPT);
    }
    advice
}

/// A sentence for an error from the token endpoint.
pub(crate) fn for_token(
    refusal: &Refusal,
    settings: &OAuthSettings,
    is_refresh: bool,
) -> Option<&'static str> {
    let may_be_the_resource =
        refusal.is(&["invalid_target", "invalid_resource", "invalid_request"])
            || refusal.mentions("resource parameter");
    if may_be_the_resource && sends_resource(settings, is_refresh) {
        Some(if is_refresh { NO_RESOURCE_ON_REFRESH } else { NO_RESOURCE })
    } else if refusal.is(&["invalid_scope"]) {
        Some(OTHER_SCOPES)
    } else {
        None
    }
}
