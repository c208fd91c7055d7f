//! What `search_tools` admits, and the keywords that it goes by.

use super::*;
use crate::ports::Embedder;
use crate::scenarios::reconfigure::configuration;
use crate::search::Hybrid;

/// A text about rain is a little like one about folders, and not at all like one about mail.
struct Topics;

impl Embedder for Topics {
    fn related_above(&self) -> f32 {
        0.3
    }

    fn model(&self) -> &str {
        "topics"
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, RankError> {
        let vector = |text: &&str| match text {
            text if text.contains("rain") => vec![0.35, 0.0, 0.93],
            text if text.contains("mail") => vec![0.0, 1.0, 0.0],
            _ => vec![1.0, 0.0, 0.0],
        };
        Ok(texts.iter().map(vector).collect())
    }
}

async fn searching(world: &World) -> (Gateway, Program) {
    let tools = json!([{ "name": "folder" }, { "name": "mail_zork" }]);
    let program = with_tools(world, tools);
    let gateway = gateway(world, &program, Some(Mode::Search), |setup| {
        setup.ranker = Arc::new(Hybrid::new(NameContains(Vec::new()), Topics));
        setup.servers.push(stdio("t"));
    });
    (gateway.await.unwrap(), program)
}

async fn search(host: &Host, query: &str) -> Value {
    host.call("search_tools", json!({ "query": query, "detail": "brief" })).await
}

fn marks(found: &Value) -> Vec<(&str, bool)> {
    let hits = found["structuredContent"]["tools"].as_array().unwrap();
    hits.iter().map(|hit| (hit["name"].as_str().unwrap(), hit["weak"] == true)).collect()
}

#[test]
fn a_weak_match_is_told_in_both_forms_of_the_result() {
    World::run(async |world| {
        let host = host_of(&searching(world).await.0);
        let found = search(&host, "rain").await;
        let note =
            "No tool fits well, since none of those searched mentions `rain`. Servers: s, t.";
        assert_eq!(found["structuredContent"]["note"], note);
        assert_eq!(texts(&found)[1], note);
        assert_eq!(marks(&found), [("folder", true), ("folder", true)]);
        assert!(said(&found).contains(r#""weak":true"#));

        // An unknown word alone is no reason.
        assert!(search(&host, "cabinet").await["structuredContent"]["note"].is_null());
    });
}

#[test]
fn the_librarys_reply_marks_weak_hits_and_has_the_note_beside_its_text() {
    World::run(async |world| {
        let program = with_tools(world, json!([{ "name": "folder" }]));
        let toolkit = program.toolkit_with(|setup| {
            setup.ranker = Arc::new(Hybrid::new(NameContains(Vec::new()), Topics));
        });
        for (query, mark, words) in
            [("rain", json!(true), Some(vec!["rain".to_owned()])), ("folder", Value::Null, None)]
        {
            let reply = toolkit.run_model_call("search_tools", json!({ "query": query })).await;
            let hits: Value = serde_json::from_str(&reply.text).unwrap();
            assert_eq!((&hits[0]["name"], &hits[0]["weak"]), (&json!("folder"), &mark));
            assert_eq!(reply.weak_match.map(|weak| weak.missing_words), words);
        }
    });
}

#[test]
fn only_the_hits_of_a_weak_part_are_weak() {
    World::run(async |world| {
        let host = host_of(&searching(world).await.0).with_token("tools/s/*");
        let found = search(&host, "mail, then rain").await;
        let mut marks = marks(&found);
        marks.sort_unstable();
        assert_eq!(marks, [("folder", true), ("mail_zork", false)]);
        assert!(texts(&found)[1].starts_with("Part of the request fits no tool well"), "{found}");
    });
}

#[test]
fn a_note_tells_nothing_of_what_the_caller_may_not_use() {
    World::run(async |world| {
        let host = host_of(&searching(world).await.0);
        let owners = search(&host, "zork rain").await;
        assert!(texts(&owners)[1].contains("mentions `rain`. Servers: s, t."), "{owners}");
        let guests = search(&host.with_token("tools/t/folder"), "zork rain").await;
        assert!(texts(&guests)[1].contains("mentions `zork`, `rain`. Servers: t."), "{guests}");
    });
}

#[test]
fn new_keywords_reach_the_index_and_restart_nothing() {
    World::run(async |world| {
        let (gateway, program) = searching(world).await;
        let host = host_of(&gateway);
        assert_eq!(marks(&search(&host, "rain").await)[0], ("folder", true));
        let listings = program.log.count("tools/list");

        let renamed = stdio("s").tool_keywords("mail_*", ["rain"]);
        assert_ne!(renamed, stdio("s"));
        gateway.reconfigure(configuration([renamed, stdio("t")]));
        assert_eq!(marks(&search(&host, "rain").await)[0], ("mail_zork", false));
        assert_eq!(program.launched.take(), ["s", "t"]);
        assert_eq!(program.log.count("tools/list"), listings);
    });
}

#[test]
fn a_caller_is_told_only_the_keywords_of_its_own_tools() {
    World::run(async |world| {
        let (gateway, _) = searching(world).await;
        let server = stdio("s").keywords(["office"]).tool_keywords("mail_z*", ["post"]);
        gateway.reconfigure(configuration([server]));
        search(&host_of(&gateway), "mail").await;
        for (token, expected) in [
            ("tools/s/*", json!([["*", ["office"]], ["mail_zork", ["post"]]])),
            ("tools/s/mail_zork", json!([["*", ["office"]], ["mail_zork", ["post"]]])),
            ("tools/s/folder", json!([["*", ["office"]]])),
        ] {
            let uri = json!({ "uri": crate::gateway::SERVERS_URI });
            let read = host_of(&gateway).with_token(token).ask("resources/read", uri).await;
            let servers: Value =
                serde_json::from_str(read["contents"][0]["text"].as_str().unwrap()).unwrap();
            assert_eq!(servers[0]["keywords"], expected);
        }
    });
}
