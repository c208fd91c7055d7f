//! The index that one search saves for the next never changes an answer.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::{Ran, Scratch, binary};

const SERVER: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) reply '{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}' ;;
    *tools/list*) reply "$(cat tools.json)" ;;
  esac
done
"#;
const SEARCH: &str = "--no-session --config my.toml --json search --ranker bm25f";
const ENTRY: &str = "[servers.shop]\ncommand = 'sh'\nargs = ['server.sh']\n";

fn shop() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("server.sh", SERVER);
    scratch.write("my.toml", ENTRY);
    list(&scratch, json!({"name": "last", "description": "Peels an apple"}));
    scratch
}

/// Has the server list enough tools for their index to be saved, and then `last`.
fn list(scratch: &Scratch, last: Value) {
    let filler = |number| json!({"name": format!("t{number}"), "description": "Counts stock"});
    let tools: Vec<_> = (0..250).map(filler).chain([last]).collect();
    scratch.write("tools.json", json!({ "tools": tools }).to_string());
}

fn search(scratch: &Scratch, words: &str) -> Ran {
    scratch.run(&format!("{SEARCH} {words}")).exits(0)
}

fn saved(scratch: &Scratch) -> PathBuf {
    let records: Vec<_> = fs::read_dir(scratch.path("home/state/index")).unwrap().collect();
    assert_eq!(records.len(), 1);
    records[0].as_ref().unwrap().path()
}

/// Each write makes a new file, while the old one still has its number.
fn inode(scratch: &Scratch) -> u64 {
    saved(scratch).metadata().unwrap().ino()
}

#[test]
fn a_saved_index_answers_as_a_new_one_does() {
    let scratch = shop();
    for query in ["peeling apples", "count the stock", "t17", "lsat", "nothing"] {
        fs::remove_dir_all(scratch.path("home/state/index")).ok();
        let built = search(&scratch, query);
        let written = inode(&scratch);
        assert_eq!(search(&scratch, query).stdout, built.stdout);
        assert_eq!(inode(&scratch), written);
    }
}

#[test]
fn each_change_to_a_tool_shows_at_once() {
    let scratch = shop();
    assert_eq!(search(&scratch, "apple").column("name"), ["last"]);
    for (last, word) in [
        (json!({"name": "last", "description": "Peels an onion"}), "onion"),
        (json!({"name": "last_leek", "description": "Peels an onion"}), "leek"),
        (json!({"name": "last", "inputSchema": {"properties": {"pear": {}}}}), "pear"),
        (json!({"name": "last", "inputSchema": {"properties": {"plum": {}}}}), "plum"),
    ] {
        list(&scratch, last.clone());
        scratch.run("--no-session --config my.toml tools --refresh").exits(0);
        assert_eq!(search(&scratch, word).json()[0]["name"], last["name"], "{word}");
        search(&scratch, "apple").prints("[]\n");
    }
    assert!(saved(&scratch).is_file());
}

#[test]
fn each_change_to_the_config_shows_at_once() {
    let scratch = shop();
    for (config, word, first) in [
        (format!("{ENTRY}description = 'Groceries'"), "groceries", "t0"),
        (format!("{ENTRY}keywords = {{ last = ['cider'] }}"), "cider", "last"),
        (format!("{ENTRY}keywords = {{ t7 = ['cider'] }}"), "cider", "t7"),
        (ENTRY.replace("shop", "market"), "market", "t0"),
    ] {
        scratch.write("my.toml", ENTRY);
        search(&scratch, word).prints("[]\n");
        scratch.write("my.toml", &config);
        assert_eq!(search(&scratch, word).column("name")[0], first, "{config}");
    }
    // Hiding a tool moves all those after it.
    scratch.write("my.toml", format!("{ENTRY}[policy]\ndeny = ['shop/t0']"));
    assert_eq!(search(&scratch, "apple").column("name"), ["last"]);
    assert_eq!(search(&scratch, "stock").column("name")[0], "t1");
}

#[test]
fn a_damaged_index_or_another_builds_is_replaced() {
    let scratch = shop();
    let expected = search(&scratch, "apple stock").stdout;
    let sound = fs::read(saved(&scratch)).unwrap();
    let mut records = vec![Vec::new(), include_bytes!("../stored/2/index").to_vec()];
    for at in [0, sound.len() / 2, sound.len() - 85, sound.len() - 30, sound.len() - 2] {
        let mut flipped = sound.clone();
        flipped[at] ^= 1;
        records.extend([flipped, sound[..at].to_vec(), sound[at + 1..].to_vec()]);
    }
    for record in records {
        fs::write(saved(&scratch), &record).unwrap();
        assert_eq!(search(&scratch, "apple stock").prints(&expected).stderr, "");
        assert_ne!(fs::read(saved(&scratch)).unwrap(), record);
    }

    let written = inode(&scratch);
    // `cp` closes the copy before any thread here can fork with it open.
    let mut copy = std::process::Command::new("cp");
    Ran::of(copy.arg(binary()).arg(scratch.path("other"))).exits(0);
    let ours = scratch.command(&format!("{SEARCH} apple stock"));
    let mut other = std::process::Command::new(scratch.path("other"));
    other.args(ours.get_args()).current_dir(scratch.path("")).env_clear();
    other.envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Ran::of(&mut other).prints(&expected);
    assert_ne!(inode(&scratch), written);
}

#[test]
fn searches_work_at_the_same_time_and_where_nothing_can_be_saved() {
    let scratch = shop();
    let expected = search(&scratch, "apple").stdout;
    fs::remove_file(saved(&scratch)).unwrap();
    let start = |_| {
        let mut command = scratch.command(&format!("{SEARCH} apple"));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    for child in (0..4).map(start).collect::<Vec<_>>() {
        Ran::from(child.wait_with_output().unwrap()).exits(0).prints(&expected);
    }
    fs::remove_file(saved(&scratch)).unwrap();

    fs::remove_dir(scratch.path("home/state/index")).unwrap();
    scratch.write("home/state/index", "not a folder");
    assert_eq!(search(&scratch, "apple").prints(&expected).stderr, "");
}
