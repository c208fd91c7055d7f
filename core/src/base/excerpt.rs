//! Keeping part of a text without copying it.

use std::ops::Range;

#[derive(Debug)]
pub(crate) enum Excerpt {
    /// Where it is in the whole.
    Within(Range<u32>),
    Copy(Box<str>),
}

impl Excerpt {
    /// `part` is copied unless it is a slice of `whole`.
    pub(crate) fn new(whole: &str, part: &str) -> Self {
        let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
        let end = start.saturating_add(part.len());
        match (u32::try_from(start), u32::try_from(end)) {
            (Ok(start), Ok(last)) if end <= whole.len() => Self::Within(start..last),
            _ => Self::Copy(part.into()),
        }
    }

    /// `whole` must have the text that this was made from.
    pub(crate) fn of<'a>(&'a self, whole: &'a str) -> &'a str {
        match self {
            Self::Within(range) => &whole[range.start as usize..range.end as usize],
            Self::Copy(text) => text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slice_of_the_whole_goes_uncopied() {
        let text = "naïve café";
        let (whole, after) = text.split_at(7);
        assert!(matches!(Excerpt::new(whole, &whole[2..6]), Excerpt::Within(_)));
        assert_eq!(Excerpt::new(whole, &whole[2..6]).of(&String::from(whole)), "ïve");
        assert_eq!(Excerpt::new(whole, after).of(whole), "café");
        assert_eq!(Excerpt::new(after, whole).of(after), "naïve ");
    }
}
