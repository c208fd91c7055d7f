//! What to do about a certificate that was refused.

const PREFIX: &str = "invalid peer certificate: ";

/// The advice for an error in rustls's words, if it is about a certificate. Going by the words
/// serves every adapter that uses rustls, and spares core that dependency.
pub(super) fn advice_for(error: &str) -> Option<&'static str> {
    let (_, problem) = error.split_once(PREFIX)?;
    let problem = problem.to_ascii_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| problem.contains(word));
    // The name comes first, since that message quotes the server's own text.
    Some(if says(&["not valid for name", "notvalidforname"]) {
        "Use a name in the URL that the certificate has, or get one for this name."
    } else if says(&["expired", "not valid yet", "notvalidyet"]) {
        "Check this machine's clock. If that is right, the server needs a new certificate."
    } else if says(&["causedasendentity"]) {
        "The server shows an authority's certificate as its own. It needs one with `CA:FALSE`."
    } else if says(&["unknownissuer", "badsignature", "not trusted"]) {
        "If a private authority signed it, name that authority's PEM file in NODE_EXTRA_CA_CERTS, \
         and end any session with `pegboard stop`. (With the library, use the HTTP client's `trust`.)"
    } else {
        "Ask whoever runs the server, or a proxy before it, for a new certificate."
    })
}
