//! Telling whether text is base64 or a timestamp, as hosts' validators judge that.

/// Whether JavaScript's `atob` takes it: white space and missing padding are allowed.
pub(crate) fn is_base64(text: &str) -> bool {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/');
    let body = text.trim_end_matches(|last: char| last == '=' || last.is_ascii_whitespace());
    let padding = text[body.len()..].matches('=').count();
    // Counting has no early exit, so it is vectorized.
    let digits = body.bytes().filter(|byte| is_digit(*byte)).count();
    if digits < body.len()
        && digits + body.bytes().filter(u8::is_ascii_whitespace).count() < body.len()
    {
        return false;
    }
    matches!((digits % 4, padding), (0, 0) | (2, 0 | 2) | (3, 0 | 1))
}

/// Whether it is like `2026-01-31T09:30:00.5+01:00`, with `Z` or an offset, on a day that exists.
pub(crate) fn is_timestamp(text: &str) -> bool {
    let Some((date, time)) = text.split_once('T') else { return false };
    let Some((time, zone)) = time.find(['Z', '+', '-']).map(|at| time.split_at(at)) else {
        return false;
    };
    let is_zone = zone == "Z" || zone.strip_prefix(['+', '-']).is_some_and(is_hour_and_minute);
    is_date(date) && is_time(time) && is_zone
}

fn is_date(text: &str) -> bool {
    let mut parts = text.splitn(3, '-');
    let mut next = |digits| number(parts.next()?, digits);
    let (Some(year), Some(month), Some(day)) = (next(4), next(2), next(2)) else { return false };
    let is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = match month {
        1 | 3 | 5 | 7 | 8 | 10 | 12 => 31,
        4 | 6 | 9 | 11 => 30,
        2 if is_leap_year => 29,
        2 => 28,
        _ => return false,
    };
    (1..=days).contains(&day)
}

fn is_time(text: &str) -> bool {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let Some((hour_and_minute, second)) = whole.rsplit_once(':') else { return false };
    is_hour_and_minute(hour_and_minute)
        && matches!(number(second, 2), Some(0..60))
        && is_digits(fraction)
}

fn is_hour_and_minute(text: &str) -> bool {
    let Some((hour, minute)) = text.split_once(':') else { return false };
    matches!((number(hour, 2), number(minute, 2)), (Some(0..24), Some(0..60)))
}

fn number(text: &str, digits: usize) -> Option<u32> {
    if text.len() == digits && is_digits(text) { text.parse().ok() } else { None }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_may_be_wrapped_or_unpadded() {
        for text in ["", "AAA", "AA==", "A+/A\nAAA=\n"] {
            assert!(is_base64(text), "{text}");
        }
        for text in ["A", "AA=", "AAAA=", "AA==AA==", "AA-_", "AAé"] {
            assert!(!is_base64(text), "{text}");
        }
    }

    #[test]
    fn a_timestamp_needs_a_zone_and_a_real_day() {
        for text in ["2024-02-29T23:59:59Z", "2026-01-01T00:00:00.123456-05:30"] {
            assert!(is_timestamp(text), "{text}");
        }
        for text in ["2026-02-29T00:00:00Z", "2026-01-01T24:00:00Z", "2026-01-01T00:00:00+0100"] {
            assert!(!is_timestamp(text), "{text}");
        }
    }
}
