//! Folders that are old, read-only or full.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::Scratch;
use crate::gateway::Serving;
use crate::live_host::LiveHost;
use crate::scripted::with_server;
use crate::session_faults::wait_until;

fn set_age(path: &Path, days: u64) {
    let time = SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60);
    File::open(path).unwrap().set_modified(time).unwrap();
}

/// Makes a file in `home` that last changed `days` ago.
fn plant(scratch: &Scratch, name: &str, days: u64) -> PathBuf {
    let name = format!("home/{name}");
    scratch.write(&name, "x");
    set_age(&scratch.path(&name), days);
    scratch.path(&name)
}

fn plant_record(scratch: &Scratch, kind: &str, days: u64) -> PathBuf {
    plant(scratch, &format!("state/{kind}/{days:064}"), days)
}

fn files_in(scratch: &Scratch, folder: &str) -> Vec<PathBuf> {
    fs::read_dir(scratch.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn only_what_is_old_and_can_be_made_again_is_pruned() {
    let scratch = with_server("");
    let mut pruned = Vec::new();
    let mut kept = Vec::new();
    for folder in
        ["state/catalogue", "state/oauth", "cache/memos", "cache/models/all-MiniLM-L6-v2/onnx"]
    {
        pruned.push(plant(&scratch, &format!("{folder}/.tmpAAAAAA"), 2));
        kept.push(plant(&scratch, &format!("{folder}/.tmpBBBBBB"), 0));
    }
    pruned.push(plant(&scratch, ".pegboard-tmpAAAAAA", 2));
    for kind in ["catalogue", "vectors", "skill-file", "itself"] {
        pruned.push(plant_record(&scratch, kind, 91));
        kept.push(plant_record(&scratch, kind, 89));
    }
    for kind in ["oauth", "token", "trust", "key", "moved", "pending", "approval", "copies"] {
        kept.push(plant_record(&scratch, kind, 900));
    }
    for name in [
        ".tmpAAAAAA",
        "state/catalogue/notes.txt",
        "cache/results/result-AAAAAA.png",
        "cache/models/all-MiniLM-L6-v2/vocab.txt",
        "data/skills/s/.pegboard/pdf.json",
        "data/skills/s/pdf/.tmpAAAAAA",
    ] {
        kept.push(plant(&scratch, name, 900));
    }
    pruned.push(plant(&scratch, "cache/tantivy-1/meta.json", 91));
    set_age(&scratch.path("home/cache/tantivy-1"), 91);
    plant(&scratch, "cache/tantivy-1.lock", 91);

    scratch.run("--config mcp.json tools").exits(0);
    pruned.retain(|path| path.exists());
    kept.retain(|path| !path.exists());
    assert_eq!((pruned, kept), (vec![], vec![]), "these should have gone, and these stayed");
}

#[test]
fn what_is_read_counts_as_used_and_a_pass_is_made_once_a_day() {
    let scratch = with_server("");
    let search = || {
        let mut command = scratch.command("--config mcp.json search work --ranker tantivy");
        crate::Ran::of(command.env_remove("PEGBOARD_SESSION")).exits(0)
    };
    search();
    let used = [files_in(&scratch, "home/state/catalogue"), files_in(&scratch, "home/cache")];
    used.iter().flatten().for_each(|path| set_age(path, 100));
    let unused = plant_record(&scratch, "catalogue", 100);
    scratch.run("--demo tools").exits(0);
    assert!(unused.exists());

    plant(&scratch, "state/pruned", 2);
    search();
    assert!(!unused.exists());
    assert!(used.iter().flatten().all(|path| path.exists()), "{used:?}");
    assert_eq!(scratch.read("log").matches("start").count(), 1);
}

#[test]
fn a_gateway_prunes_while_it_runs() {
    let scratch = with_server("");
    let unused = plant_record(&scratch, "vectors", 91);
    let _host = LiveHost::start(&mut scratch.command("--config mcp.json serve"));
    wait_until(|| !unused.exists());
}

#[test]
fn a_gateway_that_has_its_key_needs_no_lock() {
    let scratch = Scratch::new();
    let serve = || Serving::start(&mut scratch.command("--demo serve --no-auth"));
    drop(serve());
    let mut files = files_in(&scratch, "home/state/key").into_iter();
    let lock = files.find(|path| path.extension().is_some()).unwrap();
    // Not even root can write a folder as a file.
    fs::remove_file(&lock).and_then(|()| fs::create_dir(&lock)).unwrap();
    let gateway = serve();
    scratch.run(&format!("--via {} call demo/add a=1 b=2", gateway.url)).exits(0);
}

/// Runs `script` where only it sees what it mounts.
#[cfg(target_os = "linux")]
fn with_own_mounts(scratch: &Scratch, script: &str) -> std::process::Command {
    let mut command = super::beside_pegboard(scratch, "", "unshare");
    command.env_remove("PEGBOARD_SESSION");
    command.args(["--map-root-user", "--mount", "sh", "-ec", script, "sh"]);
    command
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs `unshare`, and permission to use it"]
fn real_mounts_that_are_read_only_can_be_served_from() {
    let scratch = Scratch::new();
    let token = scratch.run("token create ci --grant tools/*").exits(0).stdout;
    drop(Serving::start(&mut scratch.command("--demo serve")));
    let read_only = |command: &str| {
        with_own_mounts(&scratch, &format!("mount --bind -o ro home home; exec pegboard {command}"))
    };
    let gateway = Serving::start(&mut read_only(r#"--demo serve "$@""#));
    let mut call = scratch.command(&format!("--via {} call demo/add a=1 b=2", gateway.url));
    crate::Ran::of(call.env("PEGBOARD_TOKEN", token)).exits(0);
    crate::Ran::of(&mut read_only("--demo pending")).exits(0);
    crate::Ran::of(&mut read_only("token revoke ci")).exits(2).says("Read-only");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs `unshare`, and permission to use it"]
fn real_mounts_that_are_full_let_a_token_be_revoked() {
    let script = "mkdir home; mount -t tmpfs -o size=64k,nr_inodes=32 tmpfs home
        pegboard token create ci --grant 'tools/*' > token
        cat /dev/zero > home/filler || true
        n=0; while touch home/$n; do n=$((n + 1)); done
        pegboard token revoke ci
        pegboard token list --json";
    crate::Ran::of(&mut with_own_mounts(&Scratch::new(), script)).exits(0).prints("[]\n");
}

#[test]
fn pegboards_own_log_is_rotated_at_16_mib() {
    const LOG: &str = "home/state/logs/pegboard.log";
    let scratch = with_server("reply '{}'");
    scratch.write("logs.toml", "diagnostics.enabled = true");
    // A catalogue that can't be saved is a warning.
    scratch.write("home/state/catalogue", "");
    for (size, is_rotated) in [(15 << 20, false), (16 << 20, true)] {
        scratch.write(LOG, "\n".repeat(size));
        scratch.run("--config mcp.json --config logs.toml tools").exits(0);
        assert!(scratch.read(LOG).contains("catalogue"));
        assert_eq!(scratch.path(&format!("{LOG}.1")).exists(), is_rotated, "at {size} bytes");
    }
}
