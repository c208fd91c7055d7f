//! Which setting would get past an issuer's refusal.

use pegboard_core::{Grant, OAuthSettings};

use crate::authority::sends_resource;
use crate::refusal::Refusal;

const NO_RESOURCE: &str = "If it refuses `resource`, set `oauth.resource = false`";
const NO_RESOURCE_ON_REFRESH: &str =
    "If it refuses `resource` on a refresh, set `oauth.resource_on_refresh = false`";
const NO_PROMPT: &str =
    "If it refuses `prompt=consent`, set `oauth.authorize_params = { prompt = \"\" }`";
const OTHER_SCOPES: &str = "Set `oauth.scopes` to those that it allows";
const USE_DPOP: &str = "If it insists on DPoP, set `oauth.dpop = true`. If it refuses the proof, check this machine's clock";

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

/// A sentence for a DPoP proof that is missing or refused.
pub(crate) fn for_dpop(refusal: &Refusal) -> Option<&'static str> {
    (refusal.is(&["invalid_dpop_proof"]) || refusal.mentions("dpop")).then_some(USE_DPOP)
}

/// A sentence for a refusal of the assertion in `form`, if it has one.
pub(crate) fn for_assertion(
    refusal: &Refusal,
    settings: &OAuthSettings,
    form: &[(&str, &str)],
) -> Option<&'static str> {
    let has = |wanted| form.iter().any(|(name, _)| *name == wanted);
    let is_exchange = has("subject_token");
    if !is_exchange && !has("assertion") {
        return None;
    }
    if refusal.is_about_the_client() || !refusal.status.is_client_error() {
        return None;
    }
    Some(if refusal.is(&["unsupported_grant_type"]) {
        "It doesn't offer what `oauth.grant` needs"
    } else if settings.grant == Grant::Enterprise && !is_exchange {
        "It must trust `oauth.idp_issuer`, and know the client by the `oauth.client_id` that is set up there"
    } else if settings.assertion_file.is_some() {
        "Check that the JWT in `oauth.assertion_file` has not expired, and that its subject may use this server"
    } else if settings.assertion.is_some() {
        "Check that the JWT in `oauth.assertion` has not expired, and that its subject may use this server"
    } else {
        "Sign in again, or ask who runs `oauth.idp_issuer` to let you and `oauth.idp_client_id` use this server"
    })
}
