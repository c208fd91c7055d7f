//! Records in a shared store: its setting, each command's use of it, and `store import`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use pegboard::ports::RecordKey;
use pegboard_tests::{Era, RmcpServer, TestCa, Valkey};
use serde_json::json;

use crate::gateway::Serving;
use crate::live_host::{LiveHost, PATIENCE, lines_of};
use crate::scripted::with_server;
use crate::{Ran, Scratch};

const VARIABLE: &str = "PEGBOARD_STORE_URL";
const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
const CREATE: &str = "token create ci --grant tools/*";

impl Scratch {
    /// Adds `[store]` to the user's file.
    pub(crate) fn use_store(&self, url: &str) {
        let rest = self.read("home/pegboard.toml");
        self.write("home/pegboard.toml", format!("{rest}\n[store]\nurl = '{url}'\n"));
    }

    fn token_names(&self) -> Vec<serde_json::Value> {
        self.run("token list --json").exits(0).column("name")
    }
}

fn on(valkey: &Valkey) -> Scratch {
    let scratch = Scratch::new();
    scratch.use_store(&valkey.url());
    scratch
}

/// A port that is ours, and at which nothing ever answers.
fn silent_store() -> (TcpListener, String) {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://:SECRET@{}", socket.local_addr().unwrap());
    (socket, url)
}

/// The status of a request with `token`.
fn status(gateway: &Serving, token: &str) -> String {
    let address = gateway.url.split('/').nth(2).unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let body = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}"#;
    write!(
        stream,
        "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {}\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
        token.trim(),
        body.len()
    )
    .unwrap();
    let mut start = [0; 12];
    // A connection may be closed as the gateway goes from waiting to serving.
    stream.read_exact(&mut start).ok();
    String::from_utf8_lossy(&start[9..]).into_owned()
}

#[test]
fn a_wrong_url_is_refused_without_being_shown() {
    let scratch = Scratch::new();
    for url in [
        "SECRET",
        "https://:SECRET@127.0.0.1",
        "redis://:SECRET/x@127.0.0.1",
        "redis://SECRET:1#x@127.0.0.1",
        "redis://:SECRET@127.0.0.1/first",
    ] {
        for line in ["token list", "--no-session --demo tools"] {
            let ran = Ran::of(scratch.command(line).env(VARIABLE, url));
            ran.exits(2).says(VARIABLE).never_shows("SECRET");
        }
    }
    Ran::of(scratch.command(CREATE).env(VARIABLE, "")).exits(0);
    scratch.run("store import").exits(2).says("[store]");
    scratch.use_store("redis://:${UNSET}@127.0.0.1");
    for line in ["token list", "pending"] {
        scratch.run(line).exits(2).says("pegboard.toml:3:7").says("UNSET is not set");
    }
}

#[test]
fn a_password_that_servers_would_inherit_gets_a_warning() {
    let scratch = with_server(r#"echo "[$PEGBOARD_STORE_PASSWORD]" > seen; reply '{}'"#);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let call = |name: &str| {
        let config = format!("store.url = 'redis://:${{{name}}}@${{ADDRESS}}'");
        scratch.write("home/pegboard.toml", config);
        let mut command = scratch.command("--no-session --config mcp.json call s/work");
        Ran::of(command.env(name, "SECRET").env("ADDRESS", address.to_string())).exits(0)
    };
    call("PASSWORD").says("inherits PASSWORD").never_shows("SECRET");
    call("PEGBOARD_STORE_PASSWORD").never_shows("inherits");
    assert_eq!(scratch.read("seen"), "[]\n");
}

#[test]
fn a_project_cannot_set_the_store_even_with_trust() {
    let scratch = with_server("reply '{}'");
    scratch.write("env", format!("{VARIABLE}=wrong"));
    let server = "servers.s = { command = 'sh', args = ['server.sh', ''], env_file = 'env' }";
    scratch.write("pegboard.toml", format!("{server}\nstore.url = 'wrong'"));
    scratch.run("trust --yes").exits(0);
    scratch.run("tools").exits(0).says("[store] is not read from a project's file");
    scratch.run(CREATE).exits(0);
    scratch.run("--config pegboard.toml token list").exits(2).says("the store's URL");
}

#[test]
fn token_minds_only_the_mistakes_that_may_hide_a_store() {
    let scratch = Scratch::new();
    for (config, code) in [
        ("[policy", 0),
        ("limits.hits = 'many'", 0),
        ("[store]\nurl = 'redis://127.0.0.1", 2),
        ("[store]\nuri = 'redis://127.0.0.1'", 2),
        ("[Store]\nurl = 'redis://127.0.0.1'", 2),
        ("[gateway.store]\nurl = 'redis://127.0.0.1'", 2),
    ] {
        scratch.write("home/pegboard.toml", config);
        scratch.run("token list").exits(code);
    }
}

#[test]
fn while_the_store_hangs_what_needs_no_record_works_with_one_warning() {
    let scratch = with_server(r#"echo "[$PEGBOARD_STORE_URL]" > seen; reply '{}'"#);
    let ((_socket, url), remote) = (silent_store(), RmcpServer::new(Era::Modern).listen());
    let mut config: serde_json::Value = serde_json::from_str(&scratch.read("mcp.json")).unwrap();
    for number in 0..20 {
        config["mcpServers"][format!("r{number}")] = json!({ "url": remote.url() });
    }
    scratch.write("mcp.json", config.to_string());
    let run = |line: &str| {
        let mut command = scratch.command(&format!("--config mcp.json {line}"));
        Ran::of(command.env(VARIABLE, &url)).never_shows("SECRET")
    };
    let tools = run("tools --json").exits(0);
    assert!(tools.column("server").contains(&json!("r19")), "{tools:?}");
    assert_eq!(tools.stderr.matches("can't be reached").count(), 1, "{tools:?}");
    run("call s/work").exits(0);
    assert_eq!(scratch.read("seen"), "[]\n");
    run("token list").exits(2).says("no answer");
    assert_eq!(run("doctor --json").exits(1).column("kind"), ["store"]);
}

#[test]
fn a_gateway_says_that_a_new_store_takes_a_restart() {
    let scratch = Scratch::new();
    let mut host = LiveHost::start(scratch.command("--demo serve").stderr(Stdio::piped()));
    let log = lines_of(host.gateway.stderr.take().unwrap());
    let (_socket, url) = silent_store();
    scratch.use_store(&url);
    while !log
        .recv_timeout(PATIENCE)
        .unwrap()
        .contains("[store] has changed, which takes a restart")
    {}
}

#[test]
#[ignore = "needs valkey-server"]
fn real_valkey_shares_tokens_and_approvals_between_machines() {
    let valkey = Valkey::with_password("s/cret");
    let (first, second) = (Scratch::new(), Scratch::new());
    first.write("home/pegboard.toml", "policy.ask = ['demo/add']");
    first.use_store(&valkey.url());
    second.write("team.toml", format!("store.url = 'redis://:${{WORD}}@{}'", valkey.address()));
    let admin = |line: &str| {
        let mut command = second.command(&format!("--config team.toml {line}"));
        command.env("WORD", "s%2Fcret");
        command
    };
    let token = Ran::of(&mut admin(CREATE)).exits(0).stdout;
    let gateway = Serving::start(&mut first.command("--demo serve"));
    assert_eq!(status(&gateway, &token), "200");
    Ran::of(&mut admin("token revoke ci")).exits(0);
    assert_eq!(status(&gateway, &token), "401");

    let mut host = LiveHost::start(&mut first.command("--demo serve --mode direct"));
    let add = json!({ "name": "demo_add", "arguments": { "a": 1, "b": 2 } });
    let mut call = || host.ask("tools/call", add.clone())["result"].take();
    let id = call()["_meta"]["pegboard/pending"]["id"].take();
    assert_eq!(Ran::of(&mut admin("pending --json")).column("id"), [id.as_str().unwrap()]);
    second
        .run_typing_with(&mut admin(&format!("approve {}", id.as_str().unwrap())), "y\n")
        .exits(0);
    assert_eq!(call()["content"][0]["text"], "3");
    assert_eq!(call()["isError"], true);
    for kind in ["token", "key", "approval"] {
        assert!(!first.path("home/state").join(kind).exists(), "{kind}");
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn real_valkey_over_tls_with_a_private_authority() {
    let authority = TestCa::new();
    let valkey = Valkey::with_tls(&authority);
    let scratch = on(&valkey);
    scratch.write("ca.pem", &authority.pem);
    scratch.run("token list").exits(2).says("NODE_EXTRA_CA_CERTS");
    for name in ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"] {
        Ran::of(scratch.command("token list").env(name, "ca.pem")).exits(0);
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn real_valkey_that_is_down_at_the_start_gives_503_until_it_is_back() {
    let mut valkey = Valkey::start();
    let scratch = on(&valkey);
    let token = scratch.run(CREATE).exits(0).stdout;
    valkey.kill();
    let start = || Serving::start(&mut scratch.command("--demo serve"));
    // It can be stopped while it waits.
    drop(start());
    let mut with_key = scratch.command("--demo serve");
    let gateways = [start(), Serving::start(with_key.env("PEGBOARD_SIGNING_KEY", "x".repeat(20)))];
    for gateway in &gateways {
        assert_eq!(status(gateway, &token), "503");
    }
    valkey.restart();
    let began = std::time::Instant::now();
    while gateways.iter().any(|gateway| status(gateway, &token) != "200") {
        assert!(began.elapsed() < PATIENCE);
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn real_valkey_is_not_mixed_with_the_files_of_a_session() {
    let (valkey, scratch) = (Valkey::start(), with_server("reply '{}'"));
    let call = "--session one --config mcp.json call s/work";
    scratch.run(call).exits(0).never_shows("alone");
    Ran::of(scratch.command(call).env(VARIABLE, valkey.url())).exits(0).says("another store");
    assert_eq!(scratch.read("log").matches("start").count(), 2);
    let mut start = scratch.command("--session one --config mcp.json start");
    Ran::of(start.env(VARIABLE, valkey.url())).exits(0).says("another store");
}

#[test]
#[ignore = "needs valkey-server"]
fn real_valkey_is_examined_by_doctor() {
    let (valkey, scratch) = (Valkey::start(), Scratch::new());
    scratch.run(CREATE).exits(0);
    scratch.use_store(&valkey.url());
    valkey.command("CONFIG SET appendfsync everysec maxmemory-policy allkeys-lru");
    let said = scratch.run("--demo doctor").exits(1).stdout;
    for part in
        ["`appendfsync always`", "allkeys-lru", "token (1). Run `pegboard --demo store import`"]
    {
        assert!(said.contains(part), "{said}");
    }
    valkey.command("CONFIG SET appendfsync always maxmemory-policy noeviction");
    scratch.run("store import").exits(0);
    scratch.run("token revoke ci").exits(0);
    scratch.run("--demo doctor").exits(0);
    valkey.command("CONFIG SET min-replicas-to-write 1");
    assert_eq!(scratch.run("--demo doctor --json").exits(1).column("kind"), ["store"]);
}

#[test]
#[ignore = "needs valkey-server"]
fn real_valkey_is_missed_where_imported_files_are_used_without_it() {
    let (valkey, scratch) = (Valkey::start(), Scratch::new());
    let with_store = |line: &str| Ran::of(scratch.command(line).env(VARIABLE, valkey.url()));
    scratch.run(CREATE).exits(0).never_shows(VARIABLE);
    with_store("store import").exits(0);
    scratch.run("token revoke ci").exits(0).says(&valkey.address()).says(VARIABLE);
    assert_eq!(scratch.run("--demo doctor --json").exits(1).column("kind"), ["store"]);
    with_store("token revoke ci").exits(0).says("revoked ci in the store at").never_shows(VARIABLE);
}

#[test]
fn the_stored_sample_of_an_import_opens() {
    let scratch = Scratch::new();
    let record = format!("home/state/imported/{}", RecordKey::new("imported", [""]).id());
    scratch.write(&record, include_str!("../../stored/1/imported.json"));
    scratch.run("token list").exits(0).says("the store at valkey.example.com:6379");
}

fn copy_home(from: impl AsRef<std::path::Path>, to: &Scratch) {
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(from.as_ref())
            .arg(to.path(""))
            .status()
            .unwrap()
            .success()
    );
}

#[test]
#[ignore = "needs valkey-server"]
fn real_valkey_imports_released_records_whole_and_once() {
    let valkey = Valkey::start();
    let machines = [(); 3].map(|()| on(&valkey));
    for machine in &machines {
        copy_home(format!("{SAMPLES}/1/home"), machine);
        machine.write(&format!("home/state/trust/{}", RecordKey::new("trust", [""]).id()), "{}");
    }
    let reports = std::thread::scope(|scope| {
        let import = |machine: &Scratch| machine.run("store import --json").exits(0).json();
        machines.each_ref().map(|it| scope.spawn(move || import(it))).map(|it| it.join().unwrap())
    });
    let mut copied = reports.map(|report| report["copied"].to_string());
    copied.sort();
    assert_eq!(copied, [r#"{"key":1,"pending":1,"token":1}"#, "{}", "{}"]);
    for kind in ["key", "pending", "token"] {
        let folder = machines[0].path("home/state").join(kind);
        let file = std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
        let stored = valkey.command(&format!("HVALS pegboard:records:{kind}"));
        assert!(stored.ends_with(&std::fs::read_to_string(file).unwrap()), "{stored}");
    }

    let name = machines[0].token_names().remove(0);
    machines[0].run(&format!("token revoke {}", name.as_str().unwrap())).exits(0);
    for machine in &machines {
        let report = machine.run("store import --json").exits(0).json();
        assert_eq!((&report["removed"], &report["present"]), (&json!(1), &json!(2)));
        assert!(machine.token_names().is_empty());
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn real_valkey_keeps_its_own_token_and_key_in_an_import() {
    let valkey = Valkey::start();
    let (team, newcomer) = (on(&valkey), Scratch::new());
    let [theirs, ours] = [&team, &newcomer].map(|machine| machine.run(CREATE).exits(0).stdout);
    drop(Serving::start(&mut newcomer.command("--demo serve")));
    let gateway = Serving::start(&mut team.command("--demo serve"));
    let key = valkey.command("HVALS pegboard:records:key");
    newcomer.use_store(&valkey.url());
    newcomer.run("store import").exits(0).says("`ci` is skipped").says("another signing key");
    assert_eq!([status(&gateway, &theirs), status(&gateway, &ours)], ["200", "401"]);
    assert_eq!(valkey.command("HVALS pegboard:records:key"), key);

    team.run("token revoke ci").exits(0);
    newcomer.run("store import").exits(0);
    assert!(team.token_names().is_empty());
}

#[test]
#[ignore = "needs valkey-server"]
fn real_valkey_opens_in_its_first_layout() {
    let valkey = Valkey::start();
    for line in std::fs::read_to_string(format!("{SAMPLES}/2/valkey.txt")).unwrap().lines() {
        valkey.command(line);
    }
    let scratch = on(&valkey);
    assert_eq!(scratch.token_names(), ["sample"]);
    copy_home(format!("{SAMPLES}/1/home"), &scratch);
    assert_eq!(scratch.run("store import --json").json()["copied"], json!({ "key": 1 }));
}

#[test]
#[cfg(target_os = "linux")]
fn a_sign_in_whose_refresh_never_ended_still_opens() {
    let (scratch, (address, heard)) = (Scratch::new(), crate::clients::listener());
    let url = format!("http://{address}/mcp");
    scratch.run(&format!("add docs {url}")).exits(0);
    let sample = std::fs::read_to_string(format!("{SAMPLES}/2/oauth-refreshing.json")).unwrap();
    let file = format!("home/state/oauth/{}", RecordKey::new("oauth", ["docs", &url, ""]).id());
    scratch.write(&file, sample.replace("ADDRESS", &address));
    scratch.run("servers");
    assert_eq!(heard.try_recv().unwrap().as_deref(), Some("Bearer sample-token"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_is_told_to_pass_on_the_stores_variables() {
    let scratch = Scratch::new();
    scratch.use_store("redis://:${WORD}@127.0.0.1");
    Ran::of(scratch.command("install codex").env(VARIABLE, "redis://:SECRET@127.0.0.1")).exits(0);
    let codex = scratch.read(".codex/config.toml");
    assert!(codex.contains(r#""PEGBOARD_STORE_URL", "WORD"]"#) && !codex.contains("SECRET"));
}
