//! Times as logs write them. One with no zone is in this machine's.

use std::sync::LazyLock;
use std::time::SystemTime;

use jiff::Timestamp;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;

/// Since the Unix epoch.
pub(crate) type Millis = i64;

pub(crate) const MINUTE: Millis = 60_000;

static LOCAL: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

/// ISO 8601, access logs and NaviServer, nginx's and Go's errors, Apache's errors, and syslog.
const LAYOUTS: [&str; 6] = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%d %H:%M:%S",
    "%d/%b/%Y:%H:%M:%S",
    "%Y/%m/%d %H:%M:%S",
    "%a %b %d %H:%M:%S",
    "%b %d %H:%M:%S",
];

pub(crate) fn of(time: SystemTime) -> Millis {
    Timestamp::try_from(time).map_or(0, |time| time.as_millisecond())
}

pub(crate) fn show(time: Millis) -> String {
    format!("{:.3}", Timestamp::from_millisecond(time).unwrap_or_default())
}

/// A count of seconds, or of their thousandths, millionths or billionths.
pub(crate) fn from_number(mut number: f64) -> Option<Millis> {
    for _ in 0..4 {
        if (1e8..1e11).contains(&number) {
            return Some((number * 1e3) as Millis);
        }
        number /= 1e3;
    }
    None
}

/// The time at the start of `text`. `now` supplies a year that is left out.
pub(crate) fn leading(text: &str, now: Millis) -> Option<Millis> {
    let text = text.strip_prefix('[').unwrap_or(text);
    let (mut parts, length) =
        LAYOUTS.iter().find_map(|layout| BrokenDownTime::parse_prefix(layout, text).ok())?;
    let mut rest = text.get(length..)?;
    let mut millis = 0;
    if let Some(after) = rest.strip_prefix(['.', ',']) {
        let digits = after.find(|next: char| !next.is_ascii_digit()).unwrap_or(after.len());
        millis = format!("{:0<3.3}", &after[..digits]).parse().ok()?;
        rest = &after[digits..];
    }
    let is_attached = !rest.starts_with(' ');
    let rest = rest.trim_start();
    let offset = ["%:z", "%z"]
        .iter()
        .find_map(|layout| BrokenDownTime::parse_prefix(layout, rest).ok()?.0.offset());
    let is_utc = (is_attached && rest.starts_with(['Z', 'z']))
        || rest.starts_with("UTC")
        || rest.starts_with("GMT");
    let zone = match offset {
        Some(offset) => TimeZone::fixed(offset),
        None if is_utc => TimeZone::UTC,
        None => LOCAL.clone(),
    };
    // Apache puts the year last, and syslog has none.
    let written = parts.year().or_else(|| parts.weekday().and(rest.get(..4)?.parse().ok()));
    let this_year =
        || Timestamp::from_millisecond(now).unwrap_or_default().to_zoned(zone.clone()).year();
    let mut in_year = |year| {
        parts.set_year(Some(year)).ok()?;
        let time = zone.to_timestamp(parts.to_datetime().ok()?).ok()?.as_millisecond() + millis;
        // The fraction can take it past the last time that can be shown.
        Timestamp::from_millisecond(time).is_ok().then_some(time)
    };
    match written {
        Some(year) => in_year(year),
        None => in_year(this_year())
            .filter(|time| *time < now + 1440 * MINUTE)
            .or_else(|| in_year(this_year() - 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: Millis = 1_798_200_000_000;

    #[test]
    fn each_way_to_write_one_moment_reads_the_same() {
        assert_eq!(show(NOON), "2026-12-25T12:00:00.000Z");
        for written in [
            "2026-12-25T12:00:00Z x",
            "2026-12-25T17:30:00.000+05:30",
            "[25/Dec/2026:04:00:00 -0800]",
            "2026-12-25 12:00:00,0 UTC",
        ] {
            assert_eq!(leading(written, 0), Some(NOON), "{written}");
        }
        let local = leading("2026-12-25 12:00:00 INFO", 0).unwrap();
        for written in [
            "2026/12/25 12:00:00 [error]",
            "[Fri Dec 25 12:00:00.000100 2026] x",
            "Dec 25 12:00:00 host",
            "[25/Dec/2026:12:00:00][1.2]",
        ] {
            assert_eq!(leading(written, NOON + 10 * 1440 * MINUTE), Some(local), "{written}");
        }
        assert_eq!([1.7982e9, 1.7982e12, 1.7982e18].map(from_number), [Some(NOON); 3]);
        assert_eq!((leading("2026-13-45T00:00:00Z", 0), from_number(7.0)), (None, None));
    }

    #[test]
    fn a_time_that_cannot_be_shown_is_not_read() {
        assert!(leading("9999-12-30T22:00:00Z", 0).is_some());
        assert_eq!(leading("9999-12-30T22:00:00.5Z", 0), None);
    }
}
