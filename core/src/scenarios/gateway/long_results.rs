//! Cutting a long result, and reading on in it.

use super::*;

async fn cutting_at(world: &World, max_chars: usize, configure: impl FnOnce(&mut Setup)) -> Host {
    let program =
        with_tools(world, json!([{ "name": "work", "outputSchema": { "type": "object" } }]));
    host(world, &program, Mode::Direct, |setup| {
        setup.max_chars = max_chars.try_into().ok();
        configure(setup);
    })
    .await
}

async fn give_text(host: &Host, text: &str) -> Value {
    host.call("s_work", json!({ "give": { "content": [{ "type": "text", "text": text }] } })).await
}

fn id_of(result: &Value) -> &str {
    result["_meta"]["pegboard/result"]["id"].as_str().unwrap()
}

#[test]
fn the_parts_of_a_long_result_add_up_to_the_whole() {
    World::run(async |world| {
        let host = cutting_at(world, 10, |_| {}).await;
        let listed = host.ask("tools/list", json!({})).await;
        assert_eq!(listed["tools"][0]["name"], "read_result");
        assert_eq!(listed["tools"][1].get("outputSchema"), None);
        assert_eq!(texts(&give_text(&host, "ééééé😀😀😀😀😀").await), ["ééééé😀😀😀😀😀"]);

        let whole = "é😀a".repeat(8);
        let cut = give_text(&host, &whole).await;
        let id = id_of(&cut);
        assert_eq!(cut["_meta"]["pegboard/result"]["chars"], 24);
        assert_eq!(
            texts(&cut)[1],
            format!(
                r#"[Cut at 10 of 24 characters. Read on with read_result(id="{id}", offset=10).]"#
            )
        );
        let second = host.call("read_result", json!({ "id": id, "offset": 10 })).await;
        let third = host.call("read_result", json!({ "id": id, "offset": 20.0 })).await;
        assert_eq!([said(&cut), said(&second), said(&third)].concat(), whole);
        assert_eq!(texts(&third)[1], "[The end, at 24 characters.]");
        assert!(
            said(&host.call("read_result", json!({ "id": id, "offset": 25 })).await)
                .contains("past the end")
        );
    });
}

#[test]
fn structured_content_is_limited_too_and_an_image_stays() {
    World::run(async |world| {
        let host = cutting_at(world, 20, |_| {}).await;
        let image = json!({ "type": "image", "mimeType": "image/png", "data": "AAAA" });
        let give = json!({ "content": [image], "structuredContent": { "rows": "x".repeat(30) } });
        let cut = host.call("s_work", json!({ "give": give })).await;
        assert_eq!((said(&cut), cut.get("structuredContent")), (r#"{"rows":"xxxxxxxxxxx"#, None));
        assert_eq!(cut["content"][2], image);

        let digits = give_text(&host.in_era(true).await, &"1".repeat(30)).await;
        assert_eq!(
            digits["structuredContent"],
            json!({ "result": "1".repeat(20), "pegboardNote": texts(&digits)[1] })
        );
    });
}

#[test]
fn contains_gives_matching_lines_and_the_part_of_a_long_line_that_matches() {
    World::run(async |world| {
        let host = cutting_at(world, 12, |_| {}).await;
        let long_line = format!("{}cat 4{}", "é".repeat(50), "z".repeat(50));
        let cut = give_text(&host, &format!("cat 1\ndog\ncat 2\ncat 3\n{long_line}")).await;
        let read = async |contains: &str, offset: usize| {
            host.call(
                "read_result",
                json!({ "id": id_of(&cut), "contains": contains, "offset": offset }),
            )
            .await
        };
        let first = read("cat", 0).await;
        assert!(
            said(&first) == "cat 1\ncat 2" && texts(&first)[1].contains("offset=16"),
            "{first}"
        );
        assert_eq!(said(&read("cat", 16).await), "cat 3");
        assert_eq!(
            texts(&read("cat", 22).await),
            ["ééécat 4zzzz", "[No other line has that text.]"]
        );
        assert!(said(&read("bird", 0).await).starts_with("[No line"));
    });
}

#[test]
fn a_kept_result_is_one_callers_and_is_bounded_in_time_and_bytes() {
    World::run(async |world| {
        let host = cutting_at(world, 10, |setup| setup.limits.result_bytes = 4000).await;
        let other = host.with_token("**");
        let is_kept = async |host: &Host, cut: &Value| {
            host.call("read_result", json!({ "id": id_of(cut) })).await.get("isError").is_none()
        };
        let small = give_text(&other, &"a".repeat(100)).await;
        assert!(!is_kept(&host, &small).await);

        let first = give_text(&host, &"b".repeat(2000)).await;
        let second = give_text(&host, &"c".repeat(2000)).await;
        assert!(
            !is_kept(&host, &first).await
                && is_kept(&host, &second).await
                && is_kept(&other, &small).await
        );
        world.pass(3600).await;
        assert!(!is_kept(&host, &second).await);
        assert!(texts(&give_text(&host, &"d".repeat(9000)).await)[1].contains("Only the first"));
    });
}

#[test]
fn a_caller_takes_the_room_of_others_results_only_up_to_an_equal_part() {
    World::run(async |world| {
        let flooder = cutting_at(world, 10, |setup| setup.limits.result_bytes = 4000).await;
        let other = flooder.with_token("**");
        let theirs = give_text(&other, &"a".repeat(1500)).await;
        for length in [9000, 2000, 100, 3000] {
            give_text(&flooder, &"b".repeat(length)).await;
        }
        assert_eq!(
            said(&other.call("read_result", json!({ "id": id_of(&theirs) })).await).len(),
            10
        );

        // A newcomer finds no room, and gets it from the one who has the most.
        let late = give_text(&flooder.with_token("***"), &"c".repeat(1000)).await;
        assert!(!texts(&late)[1].contains("Only the first"), "{late}");
        assert_eq!(
            said(&other.call("read_result", json!({ "id": id_of(&theirs) })).await).len(),
            10
        );
    });
}

#[test]
fn a_long_search_gives_fewer_hits_rather_than_half_of_one() {
    World::run(async |world| {
        let tool = |name| json!({ "name": name, "description": "x".repeat(300) });
        let program = with_tools(world, json!([tool("work1"), tool("work2"), tool("work3")]));
        let host =
            host(world, &program, Mode::Search, |setup| setup.max_chars = 900.try_into().ok())
                .await;
        let found = host.call("search_tools", json!({ "query": "work" })).await;
        assert_eq!(serde_json::from_str::<Vec<Value>>(said(&found)).unwrap().len(), 2);
        assert!(texts(&found)[1].starts_with("1 more didn't fit"));
    });
}
