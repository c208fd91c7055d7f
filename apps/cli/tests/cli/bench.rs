//! `bench`, and the scores that it must keep giving.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{Ran, Scratch};

const TOOLS: &str = "\u{feff}{\"server\":\"s\",\"name\":\"red\"}\r\n\r\n{\"server\":\"s\",\"name\":\"red_blue\",\"description\":null}\r\n";

#[test]
fn scores_are_those_worked_out_by_hand() {
    let scratch = Scratch::new();
    scratch.write("tools", TOOLS);
    let query =
        |query, relevant: &[&str]| json!({ "query": query, "relevant": relevant }).to_string();
    let queries = [
        query("red", &["s/red_blue"]),
        query("blue", &["s/red_blue", "s/red", "s/red"]),
        query("green", &["s/red"]),
    ];
    scratch.write("queries", queries.join("\n"));
    let row = &scratch
        .run("bench --tools tools --queries queries --ranker bm25 --hits hits --json")
        .exits(0)
        .json()[0];
    // Second place gains 1 / log2(3) = 0.6309, and one of two in first place 1 / 1.6309.
    assert_eq!([&row["hit1"], &row["hit5"], &row["ndcg10"]], [33.333, 66.667, 41.469]);
    assert_eq!(
        scratch.read("hits").lines().next(),
        Some(r#"{"ranker":"bm25","query":"red","hits":["s/red","s/red_blue"]}"#)
    );
    scratch.run("bench --tools tools --hits ./tools").exits(2).says("would overwrite");
    assert_eq!(scratch.read("tools"), TOOLS);
}

#[test]
fn without_files_it_times_every_usable_ranker_on_the_users_tools() {
    let ran = Scratch::new().run("--demo bench --json").exits(0).says("model pull");
    assert_eq!(ran.column("ranker"), ["bm25", "bm25f", "tantivy"]);
    assert!(
        ran.column("ndcg10").iter().all(Value::is_null)
            && ran.column("p99Us").iter().all(Value::is_number)
    );
}

#[test]
fn a_bad_line_is_named() {
    let scratch = Scratch::new();
    for (tools, queries, message) in [
        (&*format!("{TOOLS}{{\"name\""), "", "tools, line 4: EOF"),
        ("[\n{}]", "", "tools, line 1: this is not JSON Lines"),
        (&format!("{TOOLS}{{\"name\":\"x\"}}"), "", "tools, line 4: missing field `server`"),
        (
            &format!("{TOOLS}{{\"server\":\"s\",\"name\":\"red\"}}"),
            "",
            "tools, line 4: `s/red` is listed twice",
        ),
        (
            TOOLS,
            "\n{\"query\":\"q\",\"relevant\":[\"red\"]}",
            "queries, line 2: `red` is not one of the tools",
        ),
        (TOOLS, "{\"query\":\"q\",\"relevant\":[]}", "queries, line 1: `relevant` is empty"),
        (TOOLS, "", "no queries"),
        ("", "", "no tools"),
    ] {
        scratch.write("tools", tools);
        scratch.write("queries", queries);
        scratch.run("bench --tools tools --queries queries").exits(2).says(message);
    }
}

/// What `bench` gives as `measure`, over the tools of one of the `RETRIEVAL_SETS`.
fn score(ranker: &str, set: &str, measure: &str) -> f64 {
    let sets = PathBuf::from(std::env::var_os("RETRIEVAL_SETS").unwrap());
    let scratch = Scratch::new();
    let mut bench = scratch.command(&format!("bench --json --ranker {ranker}"));
    bench.arg("--tools").arg(sets.join(set).join("tools.jsonl"));
    bench.arg("--queries").arg(sets.join(set).join("queries.jsonl"));
    bench.envs(std::env::vars().filter(|(name, _)| name == "PEGBOARD_SEARCH_MODEL_DIR"));
    Ran::of(&mut bench).exits(0).json()[0][measure].as_f64().unwrap()
}

/// `expected` is the mean nDCG@10 of the public sets, that of `joined`, and hit@5 on `everyday`.
fn holds(ranker: &str, expected: [f64; 3], slack: f64) {
    let public = ["livemcp", "bfcl", "metatool"].map(|set| score(ranker, set, "ndcg10"));
    let mean = public.iter().sum::<f64>() / 3.0;
    let found = [mean, score(ranker, "joined", "ndcg10"), score(ranker, "everyday", "hit5")];
    // One of the everyday queries is worth 1.2.
    for ((score, wanted), slack) in found.iter().zip(expected).zip([slack, slack, 3.0 * slack]) {
        assert!((score - wanted).abs() <= slack, "{ranker} scores {found:?}, not {expected:?}");
    }
}

#[test]
#[ignore = "needs the labelled sets"]
fn lexical_scores_hold() {
    holds("bm25", [44.2, 23.9, 25.6], 0.2);
    holds("bm25f", [58.7, 44.5, 77.9], 0.5);
    holds("tantivy", [57.1, 39.4, 75.6], 0.5);
}

#[test]
#[ignore = "needs the labelled sets, and the model that .ci/full pulls"]
fn hybrid_score_holds() {
    holds("hybrid", [65.5, 49.9, 82.6], 0.5);
}
