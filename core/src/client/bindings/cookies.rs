//! The cookies of one connection, by which a balancer keeps it on one replica.
//!
//! All of a connection's requests go to one origin, so `Domain` and `Secure` have nothing to decide.

use std::time::{Duration, SystemTime};

use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};

/// A longer cookie is ignored, as it is by browsers.
const COOKIE_BYTES: usize = 4096;
/// Past this the oldest cookies go. Many servers refuse a longer header.
const JAR_BYTES: usize = 8000;

/// The oldest cookie is first.
#[derive(Default)]
pub(super) struct CookieJar(Vec<Cookie>);

struct Cookie {
    name: String,
    value: String,
    /// With no `Path` it is `/`, since HTTP+SSE posts to another path than the one that set it.
    path: String,
    expires: Option<SystemTime>,
}

impl CookieJar {
    /// Takes the cookies that a response sets.
    pub(super) fn store(&mut self, headers: &HeaderMap, now: SystemTime) {
        for line in headers.get_all(SET_COOKIE) {
            let Ok(line) = line.to_str() else { continue };
            let Some(new) = Cookie::parse(line, now) else { continue };
            self.0.retain(|old| old.name != new.name || old.path != new.path);
            self.0.push(new);
            self.0.retain(|cookie| cookie.is_live(now));
            while self.0.iter().map(Cookie::size).sum::<usize>() > JAR_BYTES {
                self.0.remove(0);
            }
        }
    }

    /// Adds the cookies for `path` to a request's headers. One that the entry sets keeps its value.
    pub(super) fn add_to(&self, headers: &mut HeaderMap, path: &str, now: SystemTime) {
        if self.0.is_empty() {
            return;
        }
        let own = headers.get(COOKIE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let own: Vec<_> = own.split(';').map(str::trim).filter(|pair| !pair.is_empty()).collect();
        let mut pairs: Vec<_> = own.iter().map(|pair| (*pair).to_owned()).collect();
        for cookie in &self.0 {
            let is_own = own.iter().any(|pair| pair.split('=').next() == Some(&cookie.name));
            if !is_own && cookie.is_live(now) && cookie.covers(path) {
                pairs.push(format!("{}={}", cookie.name, cookie.value));
            }
        }
        if pairs.len() > own.len()
            && let Ok(mut value) = HeaderValue::from_str(&pairs.join("; "))
        {
            value.set_sensitive(true);
            headers.insert(COOKIE, value);
        }
    }
}

impl Cookie {
    /// Reads a `Set-Cookie` line. An attribute that can't be read is ignored.
    fn parse(line: &str, now: SystemTime) -> Option<Self> {
        let mut parts = line.split(';');
        let (name, value) = parts.next()?.split_once('=')?;
        let mut cookie = Self {
            name: name.trim().to_owned(),
            value: value.trim().to_owned(),
            path: "/".to_owned(),
            expires: None,
        };
        let mut max_age = None;
        for (key, value) in parts.filter_map(|part| part.split_once('=')) {
            let value = value.trim();
            match key.trim().to_ascii_lowercase().as_str() {
                "path" if value.starts_with('/') => cookie.path = value.to_owned(),
                "expires" => cookie.expires = parse_date(value),
                "max-age" => max_age = value.parse::<i64>().ok(),
                _ => {}
            }
        }
        if let Some(seconds) = max_age {
            cookie.expires = now.checked_add(Duration::from_secs(seconds.max(0).unsigned_abs()));
        }
        (!cookie.name.is_empty() && cookie.size() <= COOKIE_BYTES).then_some(cookie)
    }

    fn size(&self) -> usize {
        self.name.len() + self.value.len() + self.path.len() + "=; ".len()
    }

    fn is_live(&self, now: SystemTime) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }

    fn covers(&self, path: &str) -> bool {
        let Some(rest) = path.strip_prefix(&self.path) else { return false };
        rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/')
    }
}

/// Many servers write a cookie's date with dashes, as in `Thu, 01-Jan-1970 00:00:01 GMT`.
fn parse_date(text: &str) -> Option<SystemTime> {
    httpdate::parse_http_date(text)
        .or_else(|_| httpdate::parse_http_date(&text.replace('-', " ")))
        .ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// The `Cookie` header for `/mcp/a`, a minute after each of `lines` was set.
    fn sent(own: Option<&str>, lines: &[impl AsRef<str>]) -> String {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
        let mut response = HeaderMap::new();
        for line in lines {
            response.append(SET_COOKIE, line.as_ref().parse().unwrap());
        }
        let mut jar = CookieJar::default();
        jar.store(&response, now);
        let mut request = HeaderMap::from_iter(own.map(|own| (COOKIE, own.parse().unwrap())));
        jar.add_to(&mut request, "/mcp/a", now + Duration::from_secs(60));
        request.get(COOKIE).map_or("", |value| value.to_str().unwrap()).to_owned()
    }

    #[test]
    fn a_cookie_is_sent_until_it_is_replaced_or_expires() {
        for (lines, expected) in [
            (&["a=1; HttpOnly; Secure", "b = x=="][..], "a=1; b=x=="),
            (&["a=1", "a=2"], "a=2"),
            (&["a=1", "a=; Max-Age=0", "b=1; max-age=-1", "c=1; Max-Age=59"], ""),
            (&["a=1", "a=; Expires=Thu, 01-Jan-1970 00:00:01 GMT"], ""),
            (&["a=1; Max-Age=61; Expires=Thu, 01 Jan 1970 00:00:01 GMT"], "a=1"),
            (&["a=1; Expires=soon", "b=1; Max-Age=9223372036854775807"], "a=1; b=1"),
            (&["a=1; Path=/mcp", "b=1; Path=/mc", "c=1; Path=/x", "d=1; Path=/mcp/"], "a=1; d=1"),
            (&["", "=1", "flag"], ""),
        ] {
            assert_eq!(sent(None, lines), expected, "{lines:?}");
        }
    }

    #[test]
    fn the_entrys_own_cookies_stay() {
        assert_eq!(sent(Some("login=me"), &["login=nobody", "node=2"]), "login=me; node=2");
    }

    #[test]
    fn a_flood_leaves_the_newest() {
        let mut lines: Vec<_> = (0..100).map(|n| format!("c{n}={}", "x".repeat(500))).collect();
        lines.push(format!("huge={}", "x".repeat(COOKIE_BYTES)));
        let sent = sent(None, &lines);
        assert!(sent.len() <= JAR_BYTES && sent.contains("c99=") && !sent.contains("huge"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn one_line_sets_one_cookie_at_most(line in "[ -~]{0,9}(; ?(Path|Expires|Max-Age)=[ -~]{0,30}){0,3}") {
            prop_assert!(!sent(None, &[line]).contains(';'));
        }
    }
}
