//! What each format version stored still opens. The samples in `tests/stored` never change: a new
//! version adds a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use pegboard::ports::RecordKey;

use crate::clients::listener;
use crate::gateway::Serving;
use crate::{Ran, Scratch};

const TOKEN: &str = "pgb_3e48c04b1f552bf03b12269c560e596898b3ce508d10ff7668e5513d06fd5014";
const PENDING: &str = "694e900da7beab3855e455efcbbf82f9";
const KEY: &str = "home/state/key/b6cf2b133f06e4785a83d9951dc6726e404e77df0c583135ffbf6b9ef652c8da";

fn place(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/1").join(name)
}

fn sample(name: &str) -> String {
    fs::read_to_string(place(name)).unwrap()
}

fn put(scratch: &Scratch, key: &RecordKey, contents: &str) {
    scratch.write(&format!("home/state/{}/{}", key.kind(), key.id()), contents);
}

#[test]
fn a_token_a_key_a_pending_call_and_a_pulled_skill() {
    let scratch = Scratch::new();
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(place("home"))
            .arg(scratch.path(""))
            .status()
            .unwrap()
            .success()
    );
    let gateway = Serving::start(&mut scratch.command("--demo serve"));
    Ran::of(
        scratch
            .command(&format!("--via {} call demo/add a=1 b=2", gateway.url))
            .env("PEGBOARD_TOKEN", TOKEN),
    )
    .exits(0);
    assert_eq!(scratch.read(KEY), sample(KEY));
    scratch.run(&format!("--demo resume {PENDING}")).exits(5).says("still pending");
    assert_eq!(
        scratch.run("--demo skills remove reduce-fraction --json").exits(0).json()["server"],
        "demo"
    );
}

#[test]
fn trust_and_a_catalogue() {
    let scratch = Scratch::new();
    scratch.write(".mcp.json", sample("trusted.mcp.json"));
    put(
        &scratch,
        &RecordKey::new("trust", [scratch.path(".mcp.json").to_str().unwrap()]),
        &sample("trust.json"),
    );
    let bin = Path::new(env!("CARGO_BIN_EXE_pegboard")).parent().unwrap();
    assert_eq!(
        Ran::of(scratch.command("servers --json").env("PATH", bin)).column("status"),
        ["ready"]
    );

    // A catalogue's name depends on where its config is, so the sample takes the place of a new one.
    for record in fs::read_dir(scratch.path("home/state/catalogue")).unwrap() {
        fs::write(
            record.unwrap().path(),
            sample("catalogue.json").replace("demo_add", "saved_add"),
        )
        .unwrap();
    }
    assert_eq!(
        Ran::of(scratch.command("search saved_add --json").env("PATH", "")).column("name")[0],
        "saved_add"
    );
}

#[test]
fn a_sign_in() {
    let (scratch, (address, heard)) = (Scratch::new(), listener());
    let url = format!("http://{address}/mcp");
    scratch.run(&format!("add docs {url}")).exits(0);
    put(
        &scratch,
        &RecordKey::new("oauth", ["docs", &url, ""]),
        &sample("oauth.json").replace("ADDRESS", &address),
    );
    scratch.run("servers");
    assert_eq!(heard.try_recv().unwrap().as_deref(), Some("Bearer sample-token"));
}

#[test]
fn the_access_log() {
    let (scratch, line) = (Scratch::new(), sample("access.log"));
    let time: serde_json::Value = serde_json::from_str(&line).unwrap();
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    scratch.write("home/state/logs/access.log", line.replace(time["time"].as_str().unwrap(), &now));
    scratch.write("home/pegboard.toml", "diagnostics.enabled = true");
    let summary =
        scratch.run("call diagnostics/access_summary source=access --json").exits(0).json();
    assert_eq!(summary["structuredContent"]["topFailing"][0]["name"], "notes/save");
}
