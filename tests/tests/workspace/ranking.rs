//! What every ranker but `bm25` promises a person who searches.

use pegboard::adapters::{Bm25f, MiniLm, Tantivy};
use pegboard::json;
use pegboard::ports::{Document, Ranker};
use pegboard::search::Hybrid;
use pegboard::testing::contract;

const TOOLS: &[(&str, &str, &str)] = &[
    ("GitHub", "list_issue_comments", "List the comments of an issue. Issues have many comments."),
    ("GitHub", "list_issues", "List issues in a repository"),
    ("GitHub", "get_users", "Get user profiles"),
    ("GitHub", "get_user", "Get user profiles"),
    ("files", "create_directory", "Create a directory"),
    ("files", "edit_file", "Make edits to a file in an allowed directory"),
    ("files", "search", "Look through everything"),
    ("web", "search_search_results", "Search the results of a search"),
    ("web", "search", "Query the internet"),
    ("web", "getHTTPStatus", "Check a page"),
    ("home", "turn_off", "Switch a lamp"),
    ("home", "turn_on", "Switch a lamp"),
    ("home", "watch", "Observe a sensor"),
    ("text", "compare", "Match two strings"),
    ("tianqi", "query", "查询城市天气预报"),
    ("acme", "export", "Export a report"),
];

fn check(ranker: &dyn Ranker) {
    let schema = json!({ "properties": { "fileFormat": { "enum": ["parquet"], "description": "With gzip compression" } } });
    let schema = serde_json::value::to_raw_value(&schema).unwrap();
    let mut documents: Vec<_> = TOOLS
        .iter()
        .map(|&(server, name, description)| Document::new(server, name, description))
        .collect();
    let export = documents.last_mut().unwrap();
    (export.input_schema, export.server_description) = (Some(&*schema), "Payroll and invoices");
    export.keywords = "ledger, bookkeeping";
    let index = ranker.index(&documents).unwrap();
    let find = |query: &str, admit: &dyn Fn(usize) -> bool| -> Vec<String> {
        let hits = index.search(query, 5, admit).unwrap();
        hits.iter()
            .map(|hit| format!("{}/{}", TOOLS[hit.position].0, TOOLS[hit.position].1))
            .collect()
    };
    for (query, first) in [
        ("make folder", "files/create_directory"),
        ("creating directories", "files/create_directory"),
        ("http", "web/getHTTPStatus"),
        ("天气", "tianqi/query"),
        ("市", "tianqi/query"),
        ("pàyroll", "acme/export"),
        ("make a new folder", "files/create_directory"),
        ("wtch", "home/watch"),
        ("parquet", "acme/export"),
        ("gzip", "acme/export"),
        ("payroll", "acme/export"),
        ("github users", "GitHub/get_users"),
        ("github user", "GitHub/get_user"),
        ("turn on the lamp", "home/turn_on"),
        ("list_issues", "GitHub/list_issues"),
        ("List Issues", "GitHub/list_issues"),
        ("web/search", "web/search"),
        ("files_search", "files/search"),
        ("craete_directory", "files/create_directory"),
        ("getHTPStatus", "web/getHTTPStatus"),
        ("exprt", "acme/export"),
        ("match", "text/compare"),
        ("mkdir", "files/create_directory"),
        ("all tickets in the repo", "GitHub/list_issues"),
        ("ledger", "acme/export"),
    ] {
        assert_eq!(find(query, &|_| true).first().map(String::as_str), Some(first), "{query}");
    }
    let several =
        "list the issues and comments of a repository, then switch a lamp and make a folder";
    let found = find(several, &|_| true);
    for start in ["GitHub/list_issue", "home/turn_", "files/create_directory"] {
        assert!(found[..3].iter().any(|name| name.starts_with(start)), "{start} in {found:?}");
    }
    assert!(index.has_word("lamps", &|_| true).unwrap());
    assert!(!index.has_word("lamps", &|position| position < 10).unwrap());
    assert!(!index.has_word("ticket", &|_| true).unwrap());
    assert!(find("issue", &|_| true).contains(&"GitHub/list_issues".to_owned()));
    assert!(find("search", &|_| true)[..2].iter().all(|name| name.ends_with("/search")));
    assert!(!find("get_user", &|position| position != 3).contains(&"GitHub/get_user".to_owned()));
    for query in [
        "zxqvj",
        "qzkfw xjvbn",
        "bake a chocolate cake",
        "how do I get a good haircut",
        "the of and",
    ] {
        assert_eq!(find(query, &|_| true), [""; 0], "{query}");
    }
}

#[test]
fn bm25f() {
    check(&Bm25f::new());
}

#[test]
fn tantivy() {
    check(&Tantivy::in_memory());
}

#[test]
#[ignore = "needs the model that .ci/full pulls"]
fn model_hybrid() {
    let model = MiniLm::new(std::env::var("PEGBOARD_SEARCH_MODEL_DIR").unwrap());
    contract::embedder(&model);
    contract::ranker(&Hybrid::new(Bm25f::new(), model.clone()));
    contract::ranker(&Hybrid::new(Tantivy::in_memory(), model.clone()));
    check(&Hybrid::new(Bm25f::new(), model));
}
