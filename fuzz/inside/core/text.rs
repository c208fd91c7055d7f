//! Text that others wrote: showing it, hiding secrets in it, and telling what it encodes.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};

use crate::base::encoded;
use crate::base::json::to_raw;
use crate::base::secrets::Secrets;
use crate::base::spelling::near_misses;
use crate::text::{is_unprintable, one_line, printable, shortened, visible};

/// Nothing that a terminal acts on is left, and what is cut is short.
pub fn shown(text: &str) {
    const MAX_CHARS: usize = 12;
    let shown = printable(text);
    assert!(!shown.contains(is_unprintable));
    assert_eq!(printable(&shown), shown);
    for line in [one_line(text, MAX_CHARS), visible(text, MAX_CHARS)] {
        assert!(!line.contains(is_unprintable) && !line.contains(['\n', '\u{2028}']));
        assert!(line.len() <= MAX_CHARS * r"\u{10ffff}".len() + 50);
    }
    assert!(shortened(text, MAX_CHARS).chars().count() <= MAX_CHARS);

    let (typed, others) = text.split_once('\n').unwrap_or((text, ""));
    let suggested = near_misses(typed, others.lines());
    assert!(suggested.len() <= 3 && suggested.iter().all(|name| others.contains(name)));
}

/// The first line is a command line, and the rest is what that server says. A saved record comes
/// back as it was, and neither it nor a log has a secret.
pub fn secrets(text: &str) {
    let (command, said) = text.split_once('\n').unwrap_or((text, text));
    let mut secrets = Secrets::default();
    secrets.add_from_command_line(command.split(' '));

    let record = to_raw(said).get().to_owned();
    let saved = secrets.withhold(record.clone());
    assert_eq!(secrets.restore(saved.clone()), record);
    let redacted = secrets.redact(said);
    for secret in secrets.values() {
        assert!(redacted.split("[redacted]").all(|part| !part.contains(secret)));
        let mut after_marks = saved.split('\u{1a}').skip(1);
        assert!(after_marks.all(|part| !part.split_once(';').unwrap().1.contains(secret)));
    }
}

/// It is base64 exactly if the steps of JavaScript's `atob` decode it.
pub fn base64(text: &str) {
    let mut digits = text.replace(|character: char| character.is_ascii_whitespace(), "");
    if digits.len().is_multiple_of(4) {
        let unpadded = digits.strip_suffix("==").or(digits.strip_suffix('='));
        digits = unpadded.unwrap_or(&digits).to_owned();
    }
    let config = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::RequireNone);
    let decodes = GeneralPurpose::new(&alphabet::STANDARD, config).decode(digits).is_ok();
    assert_eq!(encoded::is_base64(text), decodes);
}

/// For the target that compares it with jiff, which core doesn't have.
pub fn is_timestamp(text: &str) -> bool {
    encoded::is_timestamp(text)
}
