//! Taking credentials and peers' addresses out of text that others wrote.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use regex::{Captures, Regex};

const NAME: &str = r"(?:token|secret|passw(?:or)?d|passphrase|pwd|\bpass|credentials?|(?:api|secret|private|access|account).?key|[-_.]key|signature|session(?:.?id)?|jwt|\bauth|[-_]auth)s?(?:[-_][\w-]{1,24})?";
/// These are credentials in a query, and ordinary words elsewhere.
const IN_QUERY: &str = r"(?:[?&;]|%3f|%26|\\u0026)(?:key|code|sig|sid|otp|ticket|pw|pin)";
/// A quote as it stands, or as JSON or nginx escapes it.
const QUOTE: &str = r#"(?:\\*["']|\\x22)"#;

/// In each, the first group stays and the rest of the match goes.
static CREDENTIALS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        format!(r#"(?i)((?:authorization|cookie)(?:{QUOTE}?\s*(?:=>|[:=])|{QUOTE},\s*b?{QUOTE})\s*\[?{QUOTE}?)(?:\\"|[^"\n])+"#),
        format!(r#"(?i)({NAME}"\s*(?:=>|[:=])\s*\[?"|{NAME}\s*(?:=>|[:=])\s*")(?:\\.|[^"\\])+"#),
        format!(r#"(?i)({NAME}(?:\\+"|'|\\x22)?\s*(?:=>|[:=])\s*(?:\\+"|'|\\x22))[^"'\\]+"#),
        r"(?i)(\b(?:bearer|basic)(?:\s+|%20|\+))[\w.~+/=%-]{6,}".to_owned(),
        format!(r#"(?i)((?:{NAME}(?:{QUOTE}|\]|%5d)?\s*(?:=>|[:=]|%3d)|{IN_QUERY}(?:=|%3d)|--[\w-]*{NAME} )\s*)[^\s"'&\\>][^\s"&]*"#),
        format!(r"(?i)(<[\w-]*{NAME}>)[^<]+"),
        r#"(?i)(%3a%2f%2f)[^\s/"&]+%40"#.to_owned(),
        r#"(\w:)[^\s:"]+@(?:tcp|unix)\("#.to_owned(),
        format!(r"(?i)({NAME}/)[\w.~=-]{{16,}}"),
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY.*".to_owned(),
        r"()\b(?:eyJ[\w-]{6,}\.[\w.-]+|(?:sk|rk|pgb|gh[pousr]|github_pat|glpat|xox[a-z]|npm|hf)[-_][\w-]{12,}|AKIA[0-9A-Z]{16}|AIza[\w-]{30,})".to_owned(),
    ]
    .map(|pattern| compiled(&pattern))
    .into()
});
/// Matches that explain a failure, and hold no credential.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r#"(?i)[\s:="](?:expired|failed|invalid|denied|missing|required|rejected|revoked|authentication|null|true|false)[.,;}]?$|^tokens"?\s*[:=]\s*[0-9]+[,}]*$"#,
    )
});
/// As it stands, or as Pegboard or JSON escapes it.
static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"(?:\x1b|\\u\{1b\}|\\u001[bB])\[[0-9;]*[A-Za-z]"));
static USER_INFO: LazyLock<Regex> = LazyLock::new(|| compiled(r#"(:\\?/\\?/)[^\s/"]+@"#));
/// What may be an address. `Chrome/120.0.0.0` is none.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?<product>[A-Z][A-Za-z]+/)?(?<address>(?:[0-9a-fA-F]{0,4}:){2,7}[0-9a-fA-F.]*|(?:[0-9]{1,3}\.){3}[0-9]{1,3})",
    )
});

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile each")]
fn compiled(pattern: &str) -> Regex {
    // Unicode's word boundary would slow the search many times over on any line that isn't ASCII.
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[0-9A-Za-z_]"))
        .expect("a valid pattern")
}

/// A colour code between a name and its value would hide both from a pattern.
pub(crate) fn without_colour(text: &str) -> Cow<'_, str> {
    COLOUR.replace_all(text, "")
}

/// Finds the lines of a private key, which a server prints one at a time.
#[derive(Default)]
pub(crate) struct KeyLines(HashSet<String>);

impl KeyLines {
    pub(crate) fn is_in_a_key(&mut self, server: &str, line: &str) -> bool {
        if line.contains("-----BEGIN") && line.contains("PRIVATE KEY") {
            self.0.insert(server.to_owned());
            return false;
        }
        let is_base64 =
            line.trim().chars().all(|next| next.is_ascii_alphanumeric() || "+/=".contains(next));
        if !is_base64 {
            self.0.remove(server);
        }
        self.0.contains(server)
    }
}

/// Gives each peer a name of its own, which lasts as long as the process and says nothing of its address.
#[derive(Default)]
pub(crate) struct Redactor(RandomState);

impl Redactor {
    pub(crate) fn clean(&self, text: &str, shows_peers: bool) -> String {
        let mut text = USER_INFO.replace_all(&without_colour(text), "${1}[redacted]@").into_owned();
        let hide = |found: &Captures<'_>| {
            let (kept, rest) = found[0].split_at(found[1].len());
            let is_harmless = !rest.contains(char::is_whitespace) && HARMLESS.is_match(&found[0]);
            format!("{kept}{}", if is_harmless { rest } else { "[redacted]" })
        };
        for pattern in &*CREDENTIALS {
            if let Cow::Owned(changed) = pattern.replace_all(&text, hide) {
                text = changed;
            }
        }
        if shows_peers {
            text
        } else {
            ADDRESS.replace_all(&text, |found: &Captures<'_>| self.mask(found, &text)).into_owned()
        }
    }

    pub(crate) fn peer(&self, peer: &str, shows_peers: bool) -> String {
        if shows_peers {
            return self.clean(peer, true);
        }
        let address = peer.parse().or_else(|_| peer.parse().map(|socket: SocketAddr| socket.ip()));
        let canonical = address.map(|address: IpAddr| address.to_canonical().to_string());
        format!("peer-{:08x}", self.0.hash_one(canonical.as_deref().unwrap_or(peer)) as u32)
    }

    fn mask(&self, found: &Captures<'_>, text: &str) -> String {
        let whole = &found[0];
        let candidate = &found["address"];
        let start = found.get(0).map_or(0, |whole| whole.start());
        let is_version = found.name("product").is_some() && !text[..start].ends_with('/');
        if is_version {
            return whole.to_owned();
        }
        // A label's colon may come before it, and a port or a full stop after it.
        let starts = [0].into_iter().chain(candidate.find(':').map(|colon| colon + 1));
        let ends = [Some(candidate.trim_end_matches('.').len()), candidate.rfind(':')];
        let spans = starts.flat_map(|start| ends.into_iter().flatten().map(move |end| start..end));
        let is_address = |span: &std::ops::Range<usize>| {
            candidate.get(span.clone()).is_some_and(|part| {
                part.contains(|digit: char| digit.is_ascii_digit())
                    && part.parse::<IpAddr>().is_ok()
            })
        };
        match spans.into_iter().find(is_address) {
            Some(span) => format!(
                "{}{}{}",
                &whole[..whole.len() - candidate.len() + span.start],
                self.peer(&candidate[span.clone()], false),
                &candidate[span.end..]
            ),
            None => whole.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_goes_however_it_is_written() {
        for written in [
            "Authorization: Digest nonce=1, response=SECRET",
            r#"{"headers":{"Cookie":["a=1; b=SECRET"]}}"#,
            "sent bearer SECRET.x to it",
            "GET /a?q=1&access_token=SECRET&b=2",
            "GET /cb?code=SECRET",
            "next=%2Fa%3Ftoken%3DSECRET",
            "postgres://user:p@SECRET@db/x",
            r#"{"password": "two words \" SECRET"}"#,
            r#"{"message":"{\"apiKey\":\"a SECRET\"}"}"#,
            "{'client_secret': 'a SECRET'}",
            "X-Api-Key: SECRET",
            "aws_secret_access_key=SECRET",
            "run --password SECRET",
            "bad key sk-live-SECRET0123456",
            "eyJhbGciOiJI.SECRET.x",
            "/reset-token/0123456789SECRET",
            r#"{"secretAccessKey":"SECRET","privateKey":"SECRET"}"#,
            "?user[password]=SECRET&user%5Bpassword%5D=SECRET",
            r#"{"password"=>"SECRET"}"#,
            "('authorization', 'Token SECRET')",
            "<dbPassword>SECRET</dbPassword>",
            "bob:SECRET@tcp(db:3306)/x",
            "u=http%3A%2F%2Fbob%3ASECRET%40h",
            "\u{1b}[3mpassword\u{1b}[0m=SECRET",
        ] {
            let cleaned = Redactor::default().clean(written, true);
            assert!(!cleaned.contains("SECRET") && cleaned.contains("[redacted]"), "{cleaned}");
        }
    }

    #[test]
    fn an_address_gets_one_name_and_other_text_stays() {
        let redactor = Redactor::default();
        let (four, six) =
            (redactor.peer("10.1.2.3:80", false), redactor.peer("2001:DB8::1", false));
        assert_eq!(
            redactor.clean(
                "10.1.2.3 client:10.1.2.3:443, ::ffff:10.1.2.3 [2001:db8::1]:80 peer:2001:db8::1.",
                false
            ),
            format!("{four} client:{four}:443, {four} [{six}]:80 peer:{six}.")
        );
        let plain = r#"[25/Dec/2026:12:00:00 +0000] "GET /a?q=shoes" "Chrome/120.0.0.0" std::io::Error exit code: 3 {"outcome":"auth","tool":"x"}"#;
        assert_eq!(redactor.clean(plain, false), plain);
        let reasons = "Basic authentication failed. Invalid token: expired, auth_status=denied max_tokens=4096";
        assert_eq!(redactor.clean(reasons, false), reasons);
    }

    #[test]
    fn a_key_is_followed_over_its_lines() {
        let mut lines = KeyLines::default();
        let said =
            ["-----BEGIN PRIVATE KEY-----", "MIIE", "Q==", "-----END PRIVATE KEY-----", "done"];
        assert_eq!(
            said.map(|line| lines.is_in_a_key("s", line)),
            [false, true, true, false, false]
        );
    }
}
