//! Keywords, and what a search admits.

use serde_json::json;

use crate::gateway::Serving;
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
fn through_a_gateway_keywords_follow_the_tools_that_a_token_may_use() {
    let (owner, caller) = (project(), Scratch::new());
    let keywords = "keywords = { 'co*' = ['abacus'], 'cra*' = ['doom'] }";
    owner.write(USER_FILE, format!("policy.deny = ['s/crash']\n{ENTRY}{keywords}"));
    owner.run("tools").exits(0);
    let tokens = [("all", "tools/s/*"), ("one", "tools/s/count")].map(|(name, grant)| {
        owner.run(&format!("token create {name} --grant {grant}")).exits(0).stdout
    });
    let gateway = Serving::start(&mut owner.command("serve"));
    for token in &tokens {
        let mut search = caller.command(&format!("--via {} search --json abacus", gateway.url));
        assert_eq!(Ran::of(search.env("PEGBOARD_TOKEN", token)).exits(0).column("name"), ["count"]);

        let mut read = caller.command("--config gateway.json read g pegboard:servers");
        let headers = json!({ "authorization": format!("Bearer {}", token.trim()) });
        let servers = json!({ "g": { "url": gateway.url, "headers": headers } });
        caller.write("gateway.json", json!({ "mcpServers": servers }).to_string());
        let told = Ran::of(&mut read).exits(0).json();
        assert_eq!(told[0]["keywords"], json!([["count", ["abacus"]]]));
    }
}

#[test]
fn keywords_move_with_their_entry() {
    let scratch = project();
    scratch.write(USER_FILE, "");
    let script = scratch.path("server.sh");
    let entry = json!({ "command": "sh", "args": [script], "keywords": { "co*": ["abacus"] } });
    scratch.write(".cursor/mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
    scratch.run("install cursor --move").exits(0).says("moved to pegboard.toml: s");
    assert!(!scratch.read(".cursor/mcp.json").contains("abacus"));
    assert_eq!(scratch.run("search --json abacus").exits(0).column("name"), ["count"]);
}

#[test]
fn bench_ranks_the_users_tools_with_their_keywords() {
    let scratch = project();
    scratch.write(USER_FILE, format!("{ENTRY}keywords = {{ 'co*' = ['abacus'] }}"));
    scratch.write("queries", json!({ "query": "abacus", "relevant": ["s/count"] }).to_string());
    let scores = scratch.run("bench --queries queries --ranker bm25f --json").exits(0).json();
    assert_eq!(scores[0]["hit1"], 100.0);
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
