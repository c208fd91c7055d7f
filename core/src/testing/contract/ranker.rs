//! The promises of [`Ranker`].

use crate::base::json::to_raw;
use crate::ports::{Document, Index, Ranker};

/// Checks a [`Ranker`]. It says nothing of quality, beyond finding a tool by its own words.
pub fn ranker(ranker: &dyn Ranker) {
    let odd_schema = to_raw(
        &serde_json::json!({ "properties": { "a": true, "b": { "enum": 7 } }, "required": "a" }),
    );
    let long_word = "x".repeat(100_000);
    let documents = [
        Document::new("chat", "sendMessage", "Post a note to a channel"),
        Document::new("chat", "weather_forecast", "Tell tomorrow's weather"),
        Document { input_schema: Some(&odd_schema), ..Document::new("files", "größe", "") },
        Document::new("files", "-", &long_word),
        Document::new("talk", "sendMessage", "Post a note to a channel"),
    ];
    let index = ranker.index(&documents).unwrap();
    a_query_is_free_text(&*index);
    hits_are_ordered_filtered_and_limited(&*index);
    the_catalogue_may_change(ranker, &*index, &documents);
}

fn a_query_is_free_text(index: &dyn Index) {
    for (query, expected) in [
        ("forecast", 1),
        ("Tomorrow", 1),
        ("GRÖße", 2),
        (r#"what's "weather:bar" AND ("#, 1),
        ("-forecast*", 1),
    ] {
        assert_eq!(find(index, query, 1, |_| true), [expected], "free text is only words: {query}");
    }
    for query in ["", " \t", "(", "zxqvj"] {
        assert_eq!(find(index, query, 5, |_| true), [0; 0], "nothing matches {query:?}");
    }
}

fn hits_are_ordered_filtered_and_limited(index: &dyn Index) {
    assert_eq!(
        find(index, "channel weather forecast tomorrow", 1, |_| true),
        [1],
        "the better match comes first"
    );
    let mut twins = find(index, "send message", 2, |_| true);
    twins.sort_unstable();
    assert_eq!(twins, [0, 4], "camelCase is split");
    assert_eq!(
        find(index, "send message", 1, |position| position != 0),
        [4],
        "the filter comes before the limit"
    );
    assert_eq!(find(index, "send message", 0, |_| true), [0; 0]);
    assert!(find(index, "send message", usize::MAX, |_| true).len() >= 2);
}

/// `index` was built from `documents`.
fn the_catalogue_may_change(ranker: &dyn Ranker, index: &dyn Index, documents: &[Document<'_>]) {
    let changed =
        [Document::new("talk", "translate", "Translate a text"), documents[1], documents[0]];
    let newer = ranker.index(&changed).unwrap();
    assert_eq!(
        find(&*newer, "translate", 1, |_| true),
        [0],
        "a changed server's new tools are found"
    );
    assert_eq!(
        find(&*newer, "send message", 1, |_| true),
        [2],
        "positions are those of the latest catalogue"
    );
    assert_eq!(find(&*newer, "größe", 5, |_| true), [0; 0], "a removed server's tools are gone");
    assert_eq!(
        find(index, "größe", 1, |_| true),
        [2],
        "an earlier index still answers for its own documents"
    );

    let moved = ranker.index(&[changed[1], changed[2], changed[0]]).unwrap();
    assert_eq!(find(&*moved, "translate", 1, |_| true), [2], "an unchanged server may move");
    assert_eq!(
        find(&*ranker.index(&[]).unwrap(), "translate", 5, |_| true),
        [0; 0],
        "a catalogue may be empty"
    );
}

fn find(index: &dyn Index, query: &str, limit: usize, admit: fn(usize) -> bool) -> Vec<usize> {
    let found = index.search(query, limit, &admit).unwrap();
    assert!(
        found.len() <= limit
            && found.iter().all(|hit| hit.score.is_finite() && admit(hit.position))
    );
    let in_order = found
        .is_sorted_by(|a, b| a.score > b.score || (a.score == b.score && a.position < b.position));
    assert!(in_order, "the best comes first, and ties keep catalogue order: {found:?}");
    found.into_iter().map(|hit| hit.position).collect()
}
