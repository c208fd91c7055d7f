//! Servers stay running between commands.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::{Ran, Scratch};

/// A legacy server that counts its calls. `ask` has a question, and `hang` never returns.
const SERVER: &str = r#"
echo "start $$" >> log
echo 'ready to count' >&2
count=0
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
tools='{"name":"count"},{"name":"ask"},{"name":"hang"},{"name":"env"},{"name":"odd"},{"name":"crash"},{"name":"grow"}'
while read -r line; do
  printf '%s\n' "$line" >> log
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no"}}\n' "$id" ;;
    *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","instructions":"Count.","capabilities":{"tools":{"listChanged":true},"prompts":{}}}' ;;
    *tools/list*) reply "{\"tools\":[$tools]}" ;;
    *prompts/list*) reply '{"prompts":[{"z":1,"name":"hello"}]}' ;;
    *prompts/get*) reply '{"messages":[{"role":"user","content":{"type":"text","text":"hi"}}]}' ;;
    *'"name":"count"'*) count=$((count + 1)); say $count ;;
    *'"name":"env"'*) say "$PROFILE $TOKEN $PWD" ;;
    *'"name":"odd"'*) reply '{"z": 1e400, "_meta":{"pegboard/failure":1}, "content":[], "a":"\ud800"}' ;;
    *'"name":"crash"'*) echo 'out of beans' >&2; exit 7 ;;
    *'"name":"hang"'*) echo > hanging; sleep 60 ;;
    *'"name":"grow"'*) tools="$tools,{\"name\":\"grown\"}"
      echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'; say grown ;;
    *'"name":"ask"'*)
      printf '{"jsonrpc":"2.0","id":"q%s","method":"elicitation/create","params":{"message":"Who?","requestedSchema":{"type":"object","properties":{"who":{"type":"string"}}}}}\n' "$id" ;;
    *'"action"'*) id=${id#\"q}; id=${id%\"}; who=${line#*\"who\":\"}
      case $line in *accept*) say "hello ${who%%\"*}" ;; *) say declined ;; esac ;;
  esac
done
"#;

pub(crate) const USER_FILE: &str = "home/pegboard.toml";
pub(crate) const ENTRY: &str = "[servers.s]\ncommand = 'sh'\nargs = ['server.sh', 'notes.json']\nenv.TOKEN = '${PEGBOARD_SECRET:-none}'\n";
const GONE: &str = "so what it kept in memory is gone";

pub(crate) fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("server.sh", SERVER);
    scratch.write("notes.json", "{}");
    scratch.write(USER_FILE, ENTRY);
    scratch
}

pub(crate) fn started() -> Scratch {
    let scratch = project();
    scratch.run("start").exits(0);
    scratch
}

impl Scratch {
    pub(crate) fn ps(&self) -> Vec<Value> {
        self.run("ps --json").exits(0).json().as_array().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn counts(&self, flags: &str, count: u32) -> Ran {
        self.run(&format!("call s/count{flags}")).exits(0).prints(&format!("{count}\n"))
    }

    fn pending_id(&self, line: &str) -> String {
        self.run(line).exits(4).json()["pending"]["id"].as_str().unwrap().to_owned()
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn says_nothing(self) -> Self {
        assert_eq!(self.stderr, "", "{self:#?}");
        self
    }
}

#[test]
fn state_lasts_from_start_to_stop_and_its_loss_is_told() {
    let scratch = project();
    scratch.counts("", 1).says_nothing();
    scratch.counts("", 1).says("state from the last command is gone").says("`pegboard start`");
    assert!(scratch.ps().is_empty());

    let session = scratch.run("start --json").exits(0).json()["sessionPid"].clone();
    assert_eq!(scratch.run("start --json").json()["sessionPid"], session);
    scratch.counts("", 1).says_nothing();
    scratch.counts("", 2).says_nothing();
    scratch.counts(" --no-session", 1);
    scratch.counts("", 3).says_nothing();
    let row = &scratch.ps()[0];
    let folder = scratch.path("").canonicalize().unwrap();
    assert_eq!((&row["server"], &row["session"]), (&json!("s"), &Value::Null));
    assert_eq!((&row["sessionPid"], &row["folder"]), (&session, &json!(folder)));
    assert!(
        scratch.read("log").contains(&format!("start {}\n", row["pid"])) && row["idleMs"].is_u64()
    );
    scratch.run("logs s").exits(0).prints("ready to count\n");

    for (command, cause) in [("restart s", "asked for a restart"), ("stop s", "someone stopped it")]
    {
        scratch.run(command).exits(0);
        scratch.counts("", 1).says(cause).says(GONE);
        scratch.counts("", 2).says_nothing();
    }
    scratch.run("call s/crash").exits(6);
    scratch.counts("", 1).says("exited with status 7").says(GONE);
    scratch.run("restart nope").exits(2).says("no server `nope`");

    scratch.run("stop").exits(0);
    assert!(scratch.ps().is_empty());
    scratch.counts("", 1).says("its session has ended");
    scratch.run("logs s").exits(2).says("not running");
}

#[test]
fn a_command_prints_the_same_in_a_session_as_alone() {
    let scratch = started();
    let broken = "[servers.dead]\ncommand = 'sh'\nargs = ['-c', 'echo no key >&2; exit 1']\n";
    scratch.write(USER_FILE, format!("policy.deny = ['s/hang']\n{ENTRY}{broken}"));
    let lines = [
        "servers",
        "tools s --refresh",
        "tools",
        "describe s/odd",
        "search count",
        "search x --server dead",
        "search count --limit 999",
        "search count --ranker tantivy",
        "call s/odd",
        "call env",
        "call s/crash",
        "call s/hang",
        "call s/cuont",
        "call dead/x",
        "prompts s",
        "prompt s/hello",
        "resources s",
    ];
    for line in lines.iter().flat_map(|line| [(*line).to_owned(), format!("{line} --json")]) {
        let (joined, alone) = (scratch.run(&line), scratch.run(&format!("{line} --no-session")));
        assert_eq!(
            (joined.code, &joined.stdout),
            (alone.code, &alone.stdout),
            "{line}: {joined:#?}"
        );
        assert!(!joined.stderr.contains("runs alone"), "{line}: {joined:#?}");
    }
}

#[test]
fn a_running_servers_arguments_are_checked_as_they_are_alone() {
    let scratch = started();
    let strict = r#"{"name":"count","inputSchema":{"properties":{"dryRun":{"type":"boolean"}},"additionalProperties":false}}"#;
    scratch.write("server.sh", SERVER.replace(r#"{"name":"count"}"#, strict));
    scratch.counts(" dryRun=true", 1);
    for line in ["call s/count other=1 --json", "call s/count dry_run=true --json"] {
        let alone = scratch.run(&format!("{line} --no-session")).exits(2);
        scratch.run(line).exits(2).prints(&alone.stdout);
    }
    scratch.counts(" other=1 --no-validate", 2);
}

#[test]
fn only_a_call_leaves_its_server_running() {
    let scratch = started();
    for line in ["search count", "servers", "tools --refresh", "prompts"] {
        scratch.run(line).exits(0);
        assert!(scratch.ps().is_empty(), "{line}");
    }
    scratch.run("prompt s/hello").exits(0);
    assert_eq!(scratch.ps().len(), 1);
}

#[test]
fn auto_starts_the_projects_session_and_a_name_a_separate_one() {
    let scratch = project();
    scratch.write("pegboard.toml", "session.auto = true");
    scratch.counts("", 1).says("not read from a project's file");
    fs::remove_file(scratch.path("pegboard.toml")).unwrap();
    assert!(scratch.ps().is_empty());

    scratch.write(USER_FILE, format!("session.auto = true\n{ENTRY}"));
    scratch.counts("", 1);
    scratch.counts(" --session ../b", 1);
    Ran::of(scratch.command("call s/count").env("PEGBOARD_SESSION", "../b")).prints("2\n");
    scratch.counts("", 2);
    let names: Vec<_> = scratch.ps().iter().map(|row| row["session"].clone()).collect();
    assert_eq!(names, [Value::Null, json!("../b")]);
    scratch.run("stop --all").exits(0);
    assert!(scratch.ps().is_empty());
}

#[test]
fn config_files_run_alone_unless_a_session_is_named_that_has_them() {
    let scratch = started();
    scratch.write("a.toml", ENTRY);
    scratch.write("b.toml", ENTRY);
    scratch.counts(" --config a.toml", 1);
    scratch.counts(" --config a.toml", 1);
    scratch.run("start --config a.toml").exits(2).says("--session NAME");
    scratch.counts(" --config a.toml --session x", 1);
    scratch.counts(" --config ./a.toml --session x", 2);
    for flags in ["--config b.toml", "--json", "--config a.toml --demo"] {
        scratch.run(&format!("call s/count --session x {flags}")).exits(2).says("a.toml");
    }
    scratch.run("stop --session x").exits(0).says("has ended");
}

#[test]
fn other_variables_or_another_token_run_the_server_alone() {
    let scratch = project();
    scratch.write(USER_FILE, format!("session.ignore_env = ['CI_*']\n{ENTRY}"));
    Ran::of(scratch.command("start").env("PROFILE", "prod")).exits(0);
    let call = |variables: &[(&str, &str)]| {
        Ran::of(
            scratch.command("call s/env").env("PROFILE", "prod").envs(variables.iter().copied()),
        )
    };
    let harmless = [("PWD", "/"), ("SSH_TTY", "x"), ("CI_JOB", "7"), ("TOKEN", "overridden")];
    assert!(call(&harmless).says_nothing().stdout.starts_with("prod none"));
    let ran = call(&[("PROFILE", "dev")]).says("s runs alone").says("PROFILE");
    assert!(ran.stdout.starts_with("dev none") && !ran.stderr.contains("prod"), "{ran:?}");
    let ran = call(&[("PEGBOARD_SECRET", "mine")]).says("s runs alone").says("another entry");
    assert!(ran.stdout.starts_with("prod mine"), "{ran:?}");
}

#[test]
fn a_pending_call_is_never_resumed_with_other_variables() {
    let scratch = project();
    scratch.write(USER_FILE, format!("policy.ask = ['s/env']\n{ENTRY}"));
    let command = |profile: &str, line: &str| {
        let mut command = scratch.command(line);
        command.env("PROFILE", profile);
        command
    };
    let resume_of = |profile: &str| {
        let pending = Ran::of(&mut command(profile, "call s/env --json")).exits(4).json();
        format!("resume {}", pending["pending"]["id"].as_str().unwrap())
    };
    let approve =
        |profile: &str, line: &str| scratch.run_typing_with(&mut command(profile, line), "yes\n");
    Ran::of(&mut command("prod", "start")).exits(0);
    Ran::of(&mut command("dev", "start")).exits(0).says("keeps its own values of PROFILE");

    let as_dev = resume_of("dev");
    approve("prod", &as_dev).exits(2).says("other variables");
    assert!(approve("dev", &as_dev).stdout.starts_with("dev "));
    assert!(approve("dev", &resume_of("prod")).stdout.starts_with("prod "));
    let as_prod = resume_of("prod");
    scratch.run("stop").exits(0);
    approve("dev", &as_prod).exits(2).says("other variables");
}

#[test]
fn a_search_with_other_variables_lists_a_server_by_itself() {
    let scratch = started();
    Ran::of(scratch.command("search count").env("PROFILE", "dev")).exits(0).says("s runs alone");
}

#[test]
fn a_subfolder_joins_the_repositorys_session_with_its_own_policy() {
    let scratch = project();
    let root = scratch.path("repo");
    scratch.write("repo/.git/HEAD", "");
    scratch.write("repo/server.sh", SERVER);
    scratch.write("repo/src/pegboard.toml", "policy.deny = ['s/count']");
    let run =
        |folder: &str, line: &str| Ran::of(scratch.command(line).current_dir(root.join(folder)));
    run("src", "start").exits(0);
    let ran = run("src", "call s/env").says_nothing();
    assert!(ran.stdout.ends_with("/repo\n"), "{ran:?}");
    run("src", "call s/count").exits(5);
    assert!(!run("src", "search count").stdout.contains("count"));
    run("", "call s/count").prints("1\n");
    assert!(run("", "search count").stdout.contains("count"));
}

#[test]
fn an_approval_is_asked_once_and_its_id_works_from_another_folder() {
    let scratch = project();
    scratch.write("repo/.git/HEAD", "");
    scratch.write("repo/server.sh", SERVER);
    scratch.write("repo/pegboard.toml", "policy = { deny = ['s/env'], ask = ['s/count'] }");
    let mut start = scratch.command("start");
    Ran::of(start.current_dir(scratch.path("repo"))).exits(0);
    let command = |line: &str| -> Command {
        let mut command = scratch.command(line);
        command.current_dir(scratch.path("repo"));
        command
    };
    Ran::of(&mut command("call s/env")).exits(5);
    let id = Ran::of(&mut command("call s/count --json")).exits(4).json()["pending"]["id"].clone();
    let resume = format!("resume {}", id.as_str().unwrap());
    scratch.run_typing(&resume, "yes\n").exits(0).prints("1\n");
    scratch.run_typing_with(&mut command("call s/count"), "no\n").exits(5);
    scratch.run_typing_with(&mut command("call s/count"), "yes\n").prints("2\n");
}

#[test]
fn a_legacy_question_is_asked_at_the_terminal_or_waits_in_its_session() {
    let scratch = project();
    scratch.run_typing("call s/ask --session x", "Ada\nyes\n").exits(0).prints("hello Ada\n");

    // One that is never answered must not cost the next its question.
    let abandoned = scratch.pending_id("call s/ask --session x --json");
    let id = scratch.pending_id("call s/ask --session x --json");
    scratch.counts(" --session x", 1);
    let mut elsewhere = scratch.command(&format!("resume {id} who=Bo"));
    Ran::of(elsewhere.current_dir("/").env("PROFILE", "other")).exits(0).prints("hello Bo\n");
    scratch.run(&format!("resume {id} who=Bo")).exits(2);

    scratch.run("stop --session x").exits(0);
    scratch
        .run(&format!("resume {abandoned} who=Cy --no-session"))
        .exits(2)
        .says("no longer holds");
    assert_eq!(scratch.read("log").matches(r#""name":"ask""#).count(), 3);
}

#[test]
fn the_config_and_trust_are_followed_before_the_next_command() {
    let scratch = started();
    scratch.counts("", 1);
    scratch.write(USER_FILE, format!("{ENTRY}[servers.other]\ncommand = 'true'\n"));
    scratch.counts("", 2).says_nothing();
    scratch.write(USER_FILE, format!("{ENTRY}env.NEW = '1'\n"));
    scratch.counts("", 1).says("its entry in the config changed");
    scratch.write(USER_FILE, "[servers");
    scratch.run("call s/count").exits(2);

    scratch.write(USER_FILE, "");
    scratch.write("pegboard.toml", ENTRY);
    scratch.run("trust --yes").exits(0);
    scratch.counts("", 1);
    scratch.run("trust --revoke").exits(0);
    scratch.run("call s/count").exits(5);
    scratch.run("restart s").exits(5);
}

#[test]
fn edited_code_is_run_and_edited_data_restarts_nothing() {
    let scratch = started();
    scratch.counts("", 1);
    scratch.write("notes.json", r#"{"more": true}"#);
    scratch.counts("", 2).says_nothing();
    scratch.write("server.sh", SERVER.replace("count + 1", "count + 10"));
    scratch.counts("", 10).says("source file changed");
}

#[test]
fn a_data_file_that_the_server_makes_keeps_it_in_its_session() {
    let scratch = project();
    fs::create_dir(scratch.path("work")).unwrap();
    let program = scratch.path("server.sh");
    scratch.write(USER_FILE, ENTRY.replace("server.sh", program.to_str().unwrap()));
    let run = |line: &str| Ran::of(scratch.command(line).current_dir(scratch.path("work")));
    run("start").exits(0);
    run("call s/count").prints("1\n");
    scratch.write("work/notes.json", "{}");
    run("call s/count").prints("2\n").says_nothing();
}

#[test]
fn a_tool_that_a_running_server_adds_is_listed_and_found() {
    let scratch = started();
    assert!(!scratch.run("search grown").stdout.contains("s/grown"));
    scratch.run("call s/grow").exits(0);
    assert!(scratch.run("tools").stdout.contains("s/grown"));
    assert!(scratch.run("search grown").stdout.contains("s/grown"));
}

#[test]
fn a_search_sees_a_list_that_another_process_has_renewed() {
    let scratch = started();
    assert!(scratch.run("search odd").stdout.contains("s/odd"));
    assert!(scratch.ps().is_empty());
    scratch.write("server.sh", SERVER.replace(r#"{"name":"odd"}"#, r#"{"name":"even"}"#));
    scratch.run("tools --refresh --no-session").exits(0);
    assert!(scratch.run("search even").stdout.contains("s/even"));
}

#[test]
fn a_commands_own_timeout_applies() {
    let scratch = started();
    let mut call = scratch.command("call s/hang");
    Ran::of(call.env("PEGBOARD_LIMITS_TIMEOUT", "300")).exits(6).says("for 300 ms (timeout)");
}
