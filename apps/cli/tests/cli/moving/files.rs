//! How another client's file is written.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use pegboard::ports::RecordKey;

use super::{CLAUDE, CODEX, CURSOR, HOSTS, OWN};
use crate::Scratch;

const PLAIN: &str = r#"{"mcpServers": {"a": {"command": "a", "env": {"K": "literal"}}}}"#;

fn set_mode(scratch: &Scratch, file: &str, mode: u32) {
    fs::set_permissions(scratch.path(file), Permissions::from_mode(mode)).unwrap();
}

fn mode(scratch: &Scratch, file: &str) -> u32 {
    scratch.path(file).metadata().unwrap().mode() & 0o777
}

#[test]
fn a_mark_line_endings_and_an_encoding_are_kept() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (host, file, text) in HOSTS.iter().filter(|(host, ..)| matches!(*host, "codex" | "zed")) {
        let scratch = Scratch::new();
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        scratch.write(file, &windows);
        scratch.run(&format!("install {host} --move")).exits(0);
        let moved = scratch.read(file);
        assert!(moved.starts_with('\u{feff}') && !moved.replace("\r\n", "").contains('\n'));
        scratch.run(&format!("uninstall {host}")).exits(0);

        scratch.write(file, utf16(&windows));
        scratch.run(&format!("install {host} --move")).exits(0);
        assert_eq!(fs::read(scratch.path(file)).unwrap(), utf16(&moved));
    }
}

#[test]
fn a_value_arrives_exactly_in_a_file_with_other_line_endings() {
    let scratch = Scratch::new();
    scratch.write(OWN, "# Mine.\r\n");
    scratch.write(
        CLAUDE,
        r#"{"mcpServers": {"a b": {"command": "a", "args": [1.10, "x\ny\\\u007f"]}}}"#,
    );
    scratch.run("install claude-code --move").exits(0);
    let own = scratch.read(OWN);
    assert!(own.starts_with("# Mine.\r\n") && own.contains(r#"["1.10", "x\ny\\\u007f"]"#), "{own}");
}

#[test]
fn a_link_stays_a_link_and_permissions_stay() {
    let scratch = Scratch::new();
    scratch.write("dotfiles/claude.json", PLAIN);
    set_mode(&scratch, "dotfiles/claude.json", 0o640);
    fs::create_dir(scratch.path("home")).unwrap();
    symlink("dotfiles/claude.json", scratch.path(CLAUDE)).unwrap();
    symlink("../dotfiles/missing.toml", scratch.path(OWN)).unwrap();
    let outcome = scratch.run("install claude-code --move --json").exits(0).json();
    assert!(scratch.read("dotfiles/claude.json").contains("pegboard"));
    assert_eq!((mode(&scratch, CLAUDE), mode(&scratch, OWN)), (0o640, 0o600));
    assert_eq!(mode(&scratch, outcome["files"][1]["copy"].as_str().unwrap()), 0o600);
    assert_eq!(fs::read_dir(scratch.path("dotfiles")).unwrap().count(), 2);

    scratch.run("uninstall claude-code").exits(0);
    assert!(scratch.path(CLAUDE).is_symlink() && scratch.path(OWN).is_symlink());
    assert_eq!(scratch.read(CLAUDE), PLAIN);
}

#[test]
fn a_private_files_entries_make_pegboard_toml_private() {
    let scratch = Scratch::new();
    scratch.write(CLAUDE, r#"{"mcpServers": {"a": {"command": "a", "args": ["SECRET"]}}}"#);
    scratch.write("dotfiles/own.toml", "");
    fs::create_dir(scratch.path("home")).unwrap();
    symlink(scratch.path("dotfiles/own.toml"), scratch.path(OWN)).unwrap();
    set_mode(&scratch, CLAUDE, 0o600);
    set_mode(&scratch, OWN, 0o644);
    for (flag, expected) in [(" --dry-run", 0o644), ("", 0o600)] {
        let ran = scratch.run(&format!("install claude-code --move{flag}")).exits(0);
        ran.says("mode 600").says("dotfiles/own.toml").never_shows("SECRET");
        assert_eq!(mode(&scratch, OWN), expected);
    }
}

#[test]
fn a_broken_file_is_an_error_and_nothing_changes() {
    for (host, file, text, reason) in [
        ("cursor", CURSOR, &b"{\n\"mcpServers\": {"[..], "mcp.json:2:"),
        ("cursor", CURSOR, br#"{"a": 1 "b": 2}"#, "mcp.json:1:"),
        ("cursor", CURSOR, br#"{"mcpServers": []}"#, "must be an object"),
        ("cursor", CURSOR, br#"{"mcpServers": {}, "mcpServers": {}}"#, "written twice"),
        ("cursor", CURSOR, b"{\"a\": \"caf\xe9\"}", "not UTF-8"),
        ("codex", CODEX, b"[mcp_servers", "config.toml:1:"),
        ("codex", CODEX, b"mcp_servers = 1", "must be an object"),
        ("codex", OWN, b"[polcy]", "pegboard.toml:1:"),
    ] {
        let scratch = Scratch::new();
        scratch.write(file, text);
        let ran = scratch.run(&format!("install {host} --move --json")).exits(2).says(reason);
        assert_eq!(ran.json()["error"]["kind"], "config");
        assert_eq!(fs::read(scratch.path(file)).unwrap(), text);
        assert!(!scratch.path("home/state").exists());
    }
}

#[test]
fn a_read_only_file_is_an_error_and_nothing_changes() {
    for file in [CLAUDE, OWN] {
        let scratch = Scratch::new();
        scratch.write(CLAUDE, PLAIN);
        scratch.write(OWN, "# Mine.\n");
        set_mode(&scratch, file, 0o444);
        scratch.run("install claude-code --move").exits(2).says("is read-only");
        assert_eq!([scratch.read(CLAUDE), scratch.read(OWN)], [PLAIN, "# Mine.\n"]);
    }
}

fn record() -> String {
    format!("home/state/moved/{}", RecordKey::new("moved", ["hosts"]).id())
}

#[test]
fn a_record_that_is_lost_or_unreadable_loses_no_server() {
    let scratch = Scratch::new();
    scratch.write(CLAUDE, PLAIN);
    scratch.run("install claude-code --move").exits(0);
    let own = scratch.read(OWN);
    for (text, reason) in [(r#"{"format": 2}"#, "a later version"), ("{", "damaged")] {
        scratch.write(&record(), text);
        scratch.run("uninstall claude-code").exits(2).says(reason);
    }
    fs::remove_file(scratch.path(&record())).unwrap();
    scratch.run("uninstall claude-code").exits(0).says("a stays in pegboard.toml");
    assert_eq!(scratch.read(OWN), own);
}

#[test]
fn a_record_of_format_1_still_opens() {
    let scratch = Scratch::new();
    let sample = include_str!("../../stored/1/moved.json");
    scratch.write(&record(), sample.replace("/home/user/", scratch.path("").to_str().unwrap()));
    let entry = "[servers.a]\ncommand = 'a'\nfrom = ['codex']\n";
    scratch.write(OWN, format!("{entry}[policy]\ndeny = ['a/x']\n"));
    scratch.run("uninstall codex").exits(0);
    assert_eq!(
        scratch.read(CODEX).trim(),
        "[mcp_servers.a]\ncommand = 'a'\ndisabled_tools = ['x']"
    );
    assert_eq!(scratch.read(OWN), "");
}
