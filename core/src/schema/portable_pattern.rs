//! Whether a `pattern` compiles both in JavaScript, with the `u` flag, and in Python.
//!
//! Our own validator takes much that one of them refuses, such as `(?i)`, `\_` and `\p{L}`.

use std::iter::Peekable;
use std::str::Chars;

type Rest<'a> = Peekable<Chars<'a>>;

enum Group {
    Plain,
    Lookahead,
    Lookbehind,
}

enum Escape {
    Character(u32),
    Class,
}

/// It may say no to a rare pattern that both take, such as one with a backreference.
pub(super) fn is_portable(pattern: &str) -> bool {
    read_pattern(&mut pattern.chars().peekable()).is_some()
}

fn read_pattern(rest: &mut Rest<'_>) -> Option<()> {
    let mut open_groups = Vec::new();
    let mut open_lookbehinds = 0_usize;
    let mut can_repeat = false;
    while let Some(character) = rest.next() {
        can_repeat = match character {
            // Python wants a lookbehind to have a fixed width.
            '*' | '+' | '?' | '{' | '|' if open_lookbehinds > 0 => return None,
            '*' | '+' | '?' | '{' if can_repeat => {
                if character == '{' {
                    read_bounds(rest)?;
                }
                rest.next_if_eq(&'?');
                false
            }
            '*' | '+' | '?' | '{' | '}' | ']' => return None,
            '^' | '$' | '|' => false,
            '(' => {
                let group = read_group_kind(rest)?;
                open_lookbehinds += usize::from(matches!(group, Group::Lookbehind));
                open_groups.push(group);
                false
            }
            ')' => {
                let group = open_groups.pop()?;
                open_lookbehinds -= usize::from(matches!(group, Group::Lookbehind));
                matches!(group, Group::Plain)
            }
            '[' => {
                read_class(rest)?;
                true
            }
            '\\' if rest.next_if(|next| matches!(next, 'b' | 'B')).is_some() => false,
            '\\' => {
                read_escape(rest)?;
                true
            }
            _ => true,
        };
    }
    open_groups.is_empty().then_some(())
}

/// The two languages have no spelling of a named group in common.
fn read_group_kind(rest: &mut Rest<'_>) -> Option<Group> {
    if rest.next_if_eq(&'?').is_none() {
        return Some(Group::Plain);
    }
    match rest.next()? {
        ':' => Some(Group::Plain),
        '=' | '!' => Some(Group::Lookahead),
        '<' if matches!(rest.next()?, '=' | '!') => Some(Group::Lookbehind),
        _ => None,
    }
}

fn read_bounds(rest: &mut Rest<'_>) -> Option<()> {
    let least = read_number(rest)?;
    if rest.next_if_eq(&',').is_some() && rest.peek() != Some(&'}') && read_number(rest)? < least {
        return None;
    }
    (rest.next()? == '}').then_some(())
}

fn read_number(rest: &mut Rest<'_>) -> Option<i32> {
    let mut digits = String::new();
    while let Some(digit) = rest.next_if(char::is_ascii_digit) {
        digits.push(digit);
    }
    digits.parse().ok()
}

fn read_class(rest: &mut Rest<'_>) -> Option<()> {
    rest.next_if_eq(&'^');
    // JavaScript ends the class there, and Python takes it as a member.
    if rest.peek() == Some(&']') {
        return None;
    }
    while rest.next_if_eq(&']').is_none() {
        let first = read_class_member(rest)?;
        if rest.next_if_eq(&'-').is_some() && rest.peek() != Some(&']') {
            match (first, read_class_member(rest)?) {
                (Escape::Character(first), Escape::Character(last)) if first <= last => {}
                _ => return None,
            }
        }
    }
    Some(())
}

fn read_class_member(rest: &mut Rest<'_>) -> Option<Escape> {
    match rest.next()? {
        '\\' if rest.next_if_eq(&'-').is_some() => Some(Escape::Character('-'.into())),
        '\\' => read_escape(rest),
        character => Some(Escape::Character(character.into())),
    }
}

fn read_escape(rest: &mut Rest<'_>) -> Option<Escape> {
    let code = match rest.next()? {
        'd' | 'D' | 's' | 'S' | 'w' | 'W' => return Some(Escape::Class),
        't' => 9,
        'n' => 10,
        'v' => 11,
        'f' => 12,
        'r' => 13,
        'x' => read_hex(rest, 2)?,
        'u' => read_hex(rest, 4)?,
        character if r"^$\.*+?()[]{}|/".contains(character) => character.into(),
        _ => return None,
    };
    Some(Escape::Character(code))
}

fn read_hex(rest: &mut Rest<'_>, digits: usize) -> Option<u32> {
    let mut code = 0;
    for _ in 0..digits {
        code = code * 16 + rest.next()?.to_digit(16)?;
    }
    Some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_must_suit_both_languages() {
        for pattern in
            [r"^(?!\.)(?:[A-Za-z0-9_'+\-\.]*)@\w{2,}?\b$", r"(?<!a)[-\w.-]{1,3}|[^\x00-\u001f\]]\/"]
        {
            assert!(is_portable(pattern), "{pattern}");
        }
        let refused = r"( ) (?i)a a\_? a\- \p{L} (?<n>a) (?P<n>a) a++ a{,2} a{2,1} { ] [^] [\w-.] [z-a] [a (?<=a+) (?=a)* ^* \Z \";
        for pattern in refused.split(' ') {
            assert!(!is_portable(pattern), "{pattern}");
        }
    }
}
