//! Gateways share one process of a server whose entry has `share = true`.

use serde_json::{Value, json};

use crate::live_host::LiveHost;
use crate::session_faults::wait_until;
use crate::sessions::{ENTRY, USER_FILE, project};
use crate::{Ran, Scratch};

fn sharing() -> Scratch {
    let scratch = project();
    scratch.write(USER_FILE, format!("{ENTRY}share = true\n"));
    scratch
}

fn host(scratch: &Scratch, token: &str) -> LiveHost {
    let mut command = scratch.command("serve --mode direct");
    LiveHost::that_can(command.env("PEGBOARD_SECRET", token), &json!({ "elicitation": {} }))
}

fn texts(response: &Value) -> Vec<&str> {
    let blocks = response["result"]["content"].as_array().unwrap_or_else(|| panic!("{response}"));
    blocks.iter().map(|block| block["text"].as_str().unwrap()).collect()
}

#[test]
fn hosts_that_fill_the_entry_in_alike_share_one_process_and_each_hears_of_its_restart() {
    let scratch = sharing();
    let (mut first, mut second) = (host(&scratch, "none"), host(&scratch, "none"));
    let mut stranger = host(&scratch, "another");
    assert_eq!(texts(&first.call("s_count")), ["1"]);
    assert_eq!(texts(&second.call("s_count")), ["2"]);
    assert_eq!(texts(&stranger.call("s_count")), ["1"]);
    assert_eq!(scratch.ps().len(), 2);

    // No one has asked for a session for commands.
    scratch.counts("", 1);
    scratch.run("start").exits(0);
    scratch.counts("", 3);
    scratch.counts(" --session own", 1);

    scratch.run("restart s").exits(0);
    for (host, count) in [(&mut first, "1"), (&mut second, "2")] {
        let response = host.call("s_count");
        assert!(
            matches!(texts(&response)[..], [said, notice] if said == count && notice.contains("restarted")),
            "{response}"
        );
    }
    assert_eq!(texts(&first.call("s_count")), ["3"]);

    scratch.run("stop --all").exits(0);
    let response = first.call("s_count");
    assert!(
        matches!(texts(&response)[..], ["1", notice] if notice.contains("restarted")),
        "{response}"
    );
}

#[test]
fn each_host_gets_only_its_own_questions() {
    let scratch = sharing();
    let mut hosts = [host(&scratch, "none"), host(&scratch, "none")];
    let is_question = |message: &Value| message["method"] == "elicitation/create";
    for (host, name) in hosts.iter_mut().zip(["Ada", "Bo"]) {
        let call = host.begin("tools/call", json!({ "name": "s_ask" }));
        let question = host.wait_for(is_question);
        let answer = json!({ "action": "accept", "content": { "who": name } });
        host.send(json!({ "id": question["id"], "result": answer }));
        assert_eq!(
            texts(&host.wait_for(|message| message["id"] == call && !is_question(message))),
            [format!("hello {name}")]
        );
    }

    // While one is being asked, there is no telling whose a second question is.
    let [first, second] = &mut hosts;
    first.begin("tools/call", json!({ "name": "s_ask" }));
    first.wait_for(is_question);
    assert_eq!(texts(&second.call("s_ask")), ["declined"]);
    first.call("s_count");
    assert!(!hosts.iter().any(|host| host.unread.iter().any(is_question)));
    assert_eq!(scratch.read("log").matches("start").count(), 1);
}

#[test]
fn a_host_hears_that_a_shared_server_has_new_tools() {
    let scratch = sharing();
    let (mut first, mut second) = (host(&scratch, "none"), host(&scratch, "none"));
    second.call("s_count");
    first.call("s_grow");
    while !second.ask("tools/list", json!({})).to_string().contains("s_grown") {
        second.wait_for(|message| message["method"] == "notifications/tools/list_changed");
    }
}

#[test]
fn a_host_is_told_of_the_tools_that_an_edit_adds() {
    let scratch = sharing();
    scratch.write("server.sh", scratch.read("server.sh").replace(r#""listChanged":true"#, ""));
    let mut host = host(&scratch, "none");
    host.call("s_count");
    scratch.write(
        "server.sh",
        scratch.read("server.sh").replace(r#"{"name":"odd"}"#, r#"{"name":"even"}"#),
    );
    host.call("s_count");
    while !host.ask("tools/list", json!({})).to_string().contains("s_even") {
        host.wait_for(|message| message["method"] == "notifications/tools/list_changed");
    }
}

#[test]
fn a_changed_entry_ends_its_session_and_a_gateway_that_keeps_the_old_one_runs_it_itself() {
    let scratch = sharing();
    let mut host = LiveHost::start(&mut scratch.command("serve --mode direct --no-reload"));
    host.call("s_count");
    scratch.write(USER_FILE, format!("{ENTRY}share = true\nenv.NEW = '1'\n"));
    wait_until(|| scratch.run("ps").stderr.contains("no session is running"));
    assert_eq!(texts(&host.call("s_count"))[0], "1");
    assert_eq!(texts(&host.call("s_count")), ["2"]);
}

#[test]
fn a_command_with_other_variables_starts_no_shared_server() {
    let scratch = sharing();
    scratch.run("start").exits(0);
    Ran::of(scratch.command("call s/env").env("PROFILE", "dev")).exits(0).says("s runs alone");
    assert!(scratch.ps().is_empty());
}

#[test]
fn the_sessions_policy_applies_to_a_guest_that_has_none() {
    let scratch = project();
    scratch.write("shared.toml", format!("{ENTRY}share = true\n"));
    scratch.write("strict.toml", "policy = { deny = ['s/env'], ask = ['s/count'] }");
    let serve = |more: &str| {
        LiveHost::start(
            &mut scratch.command(&format!("serve --mode direct --config shared.toml{more}")),
        )
    };
    serve(" --config strict.toml").call("s_grow");
    let mut lax = serve("");
    lax.call("s_env");
    let waiting = lax.call("s_count");
    let id = waiting["result"]["_meta"]["pegboard/pending"]["id"].as_str().unwrap();
    assert_eq!(scratch.read("log").matches("tools/call").count(), 1);

    scratch.run_typing(&format!("approve {id}"), "yes\n").exits(0);
    assert_eq!(texts(&lax.call("s_count")), ["1"]);
    assert_eq!(scratch.read("log").matches("tools/call").count(), 2);
}

#[test]
fn a_server_that_is_not_shared_runs_once_for_each_host() {
    let scratch = project();
    scratch.run("start").exits(0);
    for _ in 0..2 {
        assert_eq!(texts(&host(&scratch, "none").call("s_count")), ["1"]);
    }
    assert!(scratch.ps().is_empty());
}
