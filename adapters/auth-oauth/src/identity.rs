//! The JWT that says who is asking: a workload's token, or a person's ID token.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use pegboard_core::OAuthSettings;
use pegboard_core::ports::{AuthError, blocking};
use serde_json::Value;

use crate::web::Web;

const FILE_BYTES: u64 = 64 << 10;

/// What a JWT says of itself. Its receiver checks the signature.
pub(crate) struct Claims(Value);

impl Claims {
    /// `None` if this is no signed JWT.
    pub(crate) fn of(jwt: &str) -> Option<Self> {
        let [header, claims, signature] = jwt.split('.').collect::<Vec<_>>()[..] else {
            return None;
        };
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        decode(header).and(decode(signature))?;
        let claims: Value = serde_json::from_slice(&decode(claims)?).ok()?;
        claims.is_object().then_some(Self(claims))
    }

    /// `aud` is one string, or a list.
    pub(crate) fn audiences(&self) -> impl Iterator<Item = &str> {
        let audience = &self.0["aud"];
        audience.as_array().into_iter().flatten().chain([audience]).filter_map(Value::as_str)
    }

    /// In seconds, by its issuer's clock alone.
    pub(crate) fn life(&self) -> Option<u64> {
        self.0["exp"].as_u64()?.checked_sub(self.0["iat"].as_u64()?)
    }
}

/// The JWT that an entry gives.
pub(crate) struct Assertion {
    pub(crate) jwt: String,
    pub(crate) claims: Claims,
}

impl Assertion {
    /// Nothing but a JWT is taken, so that a wrong path can't send another secret to an issuer.
    pub(crate) async fn read(web: &Web, settings: &OAuthSettings) -> Result<Self, AuthError> {
        let text = match settings.assertion_file.clone() {
            None => settings.assertion.clone().unwrap_or_default(),
            Some(path) => {
                let shown = path.display().to_string();
                blocking(&*web.runtime, move || read_file(&path)).await.map_err(|error| {
                    AuthError::new("can't read `oauth.assertion_file`")
                        .with_private_cause(format!("{shown}: {error}"))
                })?
            }
        };
        let jwt = text.trim().to_owned();
        let Some(claims) = Claims::of(&jwt) else {
            return Err(AuthError::new(format!(
                "{} must hold one signed JWT, and nothing else",
                setting(settings)
            )));
        };
        Ok(Self { jwt, claims })
    }
}

pub(crate) fn is_given(settings: &OAuthSettings) -> bool {
    settings.assertion.is_some() || settings.assertion_file.is_some()
}

/// The name of the setting that gives it.
pub(crate) fn setting(settings: &OAuthSettings) -> &'static str {
    if settings.assertion_file.is_some() { "`oauth.assertion_file`" } else { "`oauth.assertion`" }
}

/// Whose it is, in a form that stays the same when it rotates.
pub(crate) fn owner(settings: &OAuthSettings) -> String {
    if let Some(path) = &settings.assertion_file {
        return path.display().to_string();
    }
    let jwt = settings.assertion.as_deref().unwrap_or_default().trim();
    match Claims::of(jwt) {
        Some(Claims(claims)) if claims["sub"].is_string() => {
            format!("{} {}", claims["iss"], claims["sub"])
        }
        _ => jwt.to_owned(),
    }
}

fn read_file(path: &Path) -> io::Result<String> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > FILE_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {FILE_BYTES} bytes")));
    }
    // This follows a byte order mark, which PowerShell writes.
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}
