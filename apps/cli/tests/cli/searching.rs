//! Keywords, and what a search admits.

use serde_json::json;

use crate::sessions::{ENTRY, USER_FILE, project, started};
use crate::{Ran, Scratch};

#[test]
fn keywords_count_at_once_and_start_no_server() {
    for scratch in [project(), started()] {
        scratch.run("search --json abacus").exits(0).prints("[]\n");
        let log = scratch.read("log");
        for ranker in ["bm25f", "tantivy"] {
            let search = |words| scratch.run(&format!("search --json --ranker {ranker} {words}"));
            scratch.write(USER_FILE, format!("{ENTRY}keywords = {{ 'co*' = ['abacus'] }}"));
            assert_eq!(search("abacus").exits(0).column("name"), ["count"]);
            scratch.write(USER_FILE, format!("{ENTRY}keywords = ['bead frame']"));
            search("abacus").exits(0).prints("[]\n");
            assert_eq!(search("beads").exits(0).column("name").len(), 5);
        }
        assert_eq!(scratch.read("log"), log);
    }
}

#[test]
fn an_overlay_adds_its_keywords_to_those_of_the_entry() {
    let scratch = project();
    let entry =
        json!({ "command": "sh", "args": ["server.sh"], "keywords": { "grow": ["yeast"] } });
    scratch.write("theirs.json", json!({ "mcpServers": { "s": entry } }).to_string());
    scratch.write("ours.toml", "[servers.s.keywords]\ncount = ['abacus']");
    for (word, tool) in [("yeast", "grow"), ("abacus", "count")] {
        let found =
            scratch.run(&format!("--config theirs.json --config ours.toml search --json {word}"));
        assert_eq!(found.exits(0).column("name"), [tool]);
    }
}

#[test]
fn keywords_of_another_shape_are_refused() {
    let scratch = project();
    for keywords in ["'abacus'", "{ count = 'abacus' }", "[['abacus']]"] {
        scratch.write(USER_FILE, format!("{ENTRY}keywords = {keywords}"));
        scratch.run("search abacus").says("`keywords` must be an array of strings, or a table");
    }
}

#[test]
#[ignore = "needs the model that .ci/full pulls"]
fn model_search_admits_a_weak_match_on_stderr() {
    let scratch = Scratch::new();
    let search = |words: &str| {
        let mut command = scratch.command(&format!("--demo search --json {words}"));
        command.envs(std::env::vars().filter(|(name, _)| name == "PEGBOARD_SEARCH_MODEL_DIR"));
        Ran::of(&mut command).exits(0)
    };
    let weak = search("count my calories").says("mentions `calories`. Servers: demo.");
    assert!(weak.json()[0]["name"].is_string() && weak.json()[0]["weak"].is_null());
    search("convert_temperatur").never_shows("No tool fits");
    search("convert celsius to fahrenheit").never_shows("No tool fits");
}
