//! Finding where one request ends and the next begins.

use super::query::is_specific;
use super::words::words_in;

/// Each part costs a search. The last one takes whatever is left.
pub(super) const MOST_PARTS: usize = 8;
/// An `and` that comes within this many words of a comma ends a list.
const LIST_ITEM_WORDS: usize = 5;
/// In a longer request, an `and` seldom stands between two things that are wanted.
const LONGEST_PAIR: usize = 10;

/// These begin another step wherever they stand.
#[rustfmt::skip]
const CONNECTIVES: &[&[&str]] = &[
    &["then"], &["also"], &["afterward"], &["afterwards"], &["finally"], &["lastly"],
    &["additionally"], &["after", "that"], &["after", "which"], &["as", "well", "as"],
    &["followed", "by"], &["in", "addition"], &["once", "done"], &["when", "done"],
    &["once", "that", "is", "done"], &["once", "that", "s", "done"],
    &["when", "that", "is", "done"], &["when", "that", "s", "done"],
];
/// These do so only before a comma.
const OPENERS: &[&str] = &["next", "plus", "second", "secondly", "third", "thirdly"];

/// What people tell a tool to do.
#[rustfmt::skip]
const VERBS: &[&str] = &[
    "add", "analyse", "analyze", "append", "apply", "approve", "archive", "ask", "assign", "book",
    "build", "buy", "calculate", "call", "cancel", "capture", "change", "check", "click", "clone",
    "close", "comment", "commit", "compare", "compress", "compute", "convert", "copy", "count",
    "create", "delete", "deploy", "describe", "download", "draft", "draw", "edit", "email",
    "execute", "export", "extract", "fetch", "file", "fill", "find", "fix", "fork", "generate",
    "get", "give", "go", "grab", "import", "insert", "install", "invite", "launch", "list", "load",
    "log", "look", "make", "mark", "merge", "message", "move", "navigate", "notify", "open", "ping",
    "play", "plot", "post", "print", "publish", "pull", "push", "put", "query", "read", "recommend",
    "record", "remember", "remind", "remove", "rename", "reply", "restart", "retrieve", "review",
    "run", "save", "scan", "schedule", "scrape", "search", "select", "send", "set", "share", "show",
    "start", "stop", "store", "submit", "suggest", "summarise", "summarize", "switch", "take",
    "tell", "translate", "turn", "type", "update", "upload", "visit", "wait", "write",
];
const QUESTION_WORDS: &[&str] = &[
    "are", "can", "could", "do", "does", "how", "is", "please", "what", "when", "where", "which",
    "who", "why", "will", "would",
];
/// A clause that starts with one of these tells something, and need not ask for anything.
const SUBJECTS: &[&str] = &[
    "a", "an", "he", "i", "it", "its", "my", "our", "she", "that", "the", "there", "these", "they",
    "this", "those", "we", "you", "your",
];
const WISHES: &[&str] = &["need", "want", "looking"];

/// The things that `query` asks for, one after another. A request for one thing is one part.
pub(super) fn parts(query: &str) -> Vec<&str> {
    let words = read_words(query);
    if split(query, &words, Sentences::MayContinue).len() < 2 {
        return vec![query];
    }
    // Once it is known to ask for several things, a new sentence is likelier to be one more.
    split(query, &words, Sentences::Separate)
}

/// The two sides of a short request's only `and`. It may want both, as in `weather and news`, or one
/// thing, as in `drag and drop`.
pub(super) fn sides(query: &str) -> Option<[&str; 2]> {
    let words = read_words(query);
    if words.len() > LONGEST_PAIR || words.iter().any(|word| word.text == "between") {
        return None;
    }
    let mut ands =
        (0..words.len()).filter(|&at| words[at].text == "and" && words[at].stands_alone());
    let (Some(at), None) = (ands.next(), ands.next()) else { return None };
    if joins_adjectives(&words, at) {
        return None;
    }
    let and = &words[at];
    let sides = [query[..and.start].trim(), query[and.end..].trim()];
    sides.iter().all(|side| says_something(side)).then_some(sides)
}

/// Whether the `and` at `at` is like that of `open and closed issues`, which asks for one thing.
fn joins_adjectives(words: &[Word<'_>], at: usize) -> bool {
    match &words[at.saturating_sub(1)..] {
        [before, _and, after, _noun, ..] => before.is_participle() || after.is_participle(),
        _ => false,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Sentences {
    /// A sentence after a request begins a part only if it is a request too.
    MayContinue,
    Separate,
}

struct Word<'a> {
    /// In lower case.
    text: String,
    start: usize,
    end: usize,
    /// The spaces and punctuation since the last word.
    gap: &'a str,
    is_quoted: bool,
}

impl Word<'_> {
    fn is_in(&self, list: &[&str]) -> bool {
        list.contains(&self.text.as_str())
    }

    /// It is no piece of a path, an address or a quotation.
    fn stands_alone(&self) -> bool {
        !self.is_quoted && (self.start == 0 || self.gap.ends_with(char::is_whitespace))
    }

    fn follows_comma(&self) -> bool {
        self.gap.contains(", ")
    }

    fn follows_full_stop(&self) -> bool {
        let end = self.gap.find(['.', '?', '!']);
        end.is_some_and(|end| self.gap[end..].contains(char::is_whitespace))
    }

    fn follows_separator(&self) -> bool {
        self.gap.contains([';', '；', '\n']) || self.gap.contains("&&")
    }

    /// Such as `closed`, and not `red` or `feed`.
    fn is_participle(&self) -> bool {
        self.text.len() > 4 && self.text.ends_with("ed") && !self.text.ends_with("eed")
    }

    /// It can begin a request: a verb, a question, or a tool's name.
    fn asks(&self) -> bool {
        self.is_in(VERBS) || self.is_in(QUESTION_WORDS) || self.text.contains('_')
    }
}

fn read_words(query: &str) -> Vec<Word<'_>> {
    const QUOTES: [char; 4] = ['"', '`', '“', '”'];
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let has_paired_quotes = query.matches(QUOTES).count().is_multiple_of(2);
    let mut words = Vec::new();
    let mut is_inside_quotes = false;
    let mut end = 0;
    while let Some(skipped) = query[end..].find(is_in_word) {
        let start = end + skipped;
        let gap = &query[end..start];
        let length = query[start..].find(|character| !is_in_word(character));
        end = length.map_or(query.len(), |length| start + length);
        let quotes = gap.matches(QUOTES).count();
        if has_paired_quotes && !quotes.is_multiple_of(2) {
            is_inside_quotes = !is_inside_quotes;
        }
        let text = query[start..end].to_lowercase();
        words.push(Word { text, start, end, gap, is_quoted: is_inside_quotes });
    }
    words
}

/// What has been read of one part.
#[derive(Default)]
struct Part {
    /// The place of its first word.
    first: usize,
    /// One of its sentences began as a request.
    has_asked: bool,
    has_wish: bool,
    last_comma: Option<usize>,
}

impl Part {
    /// If the next part begins at `words[at]`, how many words there only join the two.
    fn joint(&self, words: &[Word<'_>], at: usize, sentences: Sentences) -> Option<usize> {
        let word = &words[at];
        if word.stands_alone() {
            if let Some(length) = connective(&words[at..]) {
                return Some(length);
            }
            if word.text == "and" && self.ends_at_and(words, at) {
                return Some(1);
            }
        }
        if word.is_quoted || at == self.first {
            return None;
        }
        let is_next_sentence =
            word.follows_full_stop() && (word.asks() || sentences == Sentences::Separate);
        let is_next_order = word.follows_comma() && word.is_in(VERBS);
        let ends =
            word.follows_separator() || self.has_asked && (is_next_sentence || is_next_order);
        ends.then_some(0)
    }

    fn ends_at_and(&self, words: &[Word<'_>], at: usize) -> bool {
        let Some(next) = words.get(at + 1) else { return false };
        // As in `cheap and close to the station`.
        let is_no_verb = words.get(at + 2).is_some_and(|after| after.is_in(&["to", "of"]))
            && !next.is_in(&["go", "navigate", "post", "push", "reply", "save", "send", "write"]);
        if connective(&words[at + 1..]).is_some() || next.asks() && !is_no_verb {
            return true;
        }
        let ends_list = self.last_comma.is_some_and(|comma| at - comma <= LIST_ITEM_WORDS);
        let starts_clause = next.text == "i" || words[at].follows_comma() && !ends_list;
        // As in `I'm having a party, and I need a playlist`.
        let was_background = next.is_in(SUBJECTS) && !self.has_asked && !self.has_wish;
        starts_clause && !was_background
    }

    fn read(&mut self, word: &Word<'_>, at: usize) {
        if word.follows_comma() && at != self.first {
            self.last_comma = Some(at);
        }
        self.has_asked |= (at == self.first || word.follows_full_stop()) && word.asks();
        self.has_wish |= word.is_in(WISHES);
    }
}

/// The length of the connective that `words` start with.
fn connective(words: &[Word<'_>]) -> Option<usize> {
    if let [first, second, ..] = words
        && first.is_in(OPENERS)
        && second.follows_comma()
    {
        return Some(1);
    }
    let starts_with = |phrase: &[&str]| {
        words.iter().take(phrase.len()).map(|word| word.text.as_str()).eq(phrase.iter().copied())
    };
    CONNECTIVES.iter().find(|phrase| starts_with(phrase)).map(|phrase| phrase.len())
}

fn split<'a>(query: &'a str, words: &[Word<'_>], sentences: Sentences) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut part = Part::default();
    let mut at = 0;
    while at < words.len() && parts.len() < MOST_PARTS - 1 {
        let Some(joint) = part.joint(words, at, sentences) else {
            part.read(&words[at], at);
            at += 1;
            continue;
        };
        if part.first < at {
            let text = &query[words[part.first].start..words[at - 1].end];
            if says_something(text) {
                parts.push(text);
            }
        }
        at += joint;
        part = Part { first: at, ..Part::default() };
    }
    if let Some(first) = words.get(part.first)
        && says_something(&query[first.start..])
    {
        parts.push(&query[first.start..]);
    }
    parts
}

/// `Can you help me with that?` says nothing of a tool.
fn says_something(text: &str) -> bool {
    words_in(text).iter().any(|word| is_specific(word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_request_is_split_where_it_asks_for_another_thing() {
        for (query, expected) in [
            ("file a bug and post it in the chat", "file a bug|post it in the chat"),
            ("read the log, then restart it; ping Ops", "read the log|restart it|ping Ops"),
            ("git_add and git_commit", "git_add|git_commit"),
            ("read a sheet, draw a chart, save it", "read a sheet|draw a chart|save it"),
            ("Find a hotel. What is the weather?", "Find a hotel|What is the weather?"),
            ("Next, fork it. Once that's done, star it", "fork it|star it"),
            ("say \"stop; then go\" and also log out", "say \"stop; then go|log out"),
        ] {
            assert_eq!(parts(query).join("|"), expected);
        }
    }

    #[test]
    fn a_request_for_one_thing_stays_whole() {
        for query in [
            "I'm planning a trip to Rome. Can you find a hotel?",
            "Find a bus to Boston. I leave on Friday. Can you help me with that?",
            "I'm having a party, and I need a playlist",
            "a flat that is cheap and close to the station",
            "get the price, volume, and rating of a stock",
            "open example.com/then/also?a=1",
            "",
        ] {
            assert_eq!(parts(query), [query]);
        }
    }

    #[test]
    fn only_a_short_request_has_sides() {
        assert_eq!(sides("weather and news"), Some(["weather", "news"]));
        assert_eq!(sides("route between home and work"), None);
        assert_eq!(sides("weather and more"), None);
        assert_eq!(sides("list open, closed and merged pull requests"), None);
        assert_eq!(sides("closed and open issues"), None);
        assert_eq!(sides("news feed and stock prices"), Some(["news feed", "stock prices"]));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_has_a_few_parts(text in "(and|then|read|next|é|İ|天|[;,.\"”]| ){0,60}|\\PC{0,20}") {
            prop_assert!((1..=MOST_PARTS).contains(&parts(&text).len()));
            prop_assert!(sides(&text).is_none_or(|sides| sides.iter().all(|side| !side.is_empty())));
        }
    }
}
