//! What only a plan shows: a stop between two writes, and another writer among them.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use pegboard_core::ports::{RecordKey, RecordLock};
use tempfile::TempDir;

use super::*;

const CODEX: &str = ".codex/config.toml";
const OWN: &str = "own/pegboard.toml";
const FILES: &[(&str, &str)] = &[
    (
        CODEX,
        "[mcp_servers.a]\ncommand = 'a'\ndisabled_tools = ['x']\n[mcp_servers.b]\nurl = 'http://127.0.0.1:1'\n",
    ),
    (".config/opencode/opencode.json", r#"{"mcp": {"a": {"type": "local", "command": ["a"]}}}"#),
    (".config/opencode/opencode.jsonc", r#"{"mcp": {"b": {"type": "local", "command": ["b"]}}}"#),
    (OWN, "# Mine.\n[servers.a]\nshare = true\n"),
];

/// A home, which also stores the one record.
struct Home {
    root: TempDir,
    folders: Folders,
}

impl RecordStore for Home {
    fn get(&self, _: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        Ok(fs::read(self.path("record")).ok())
    }

    fn put(&self, _: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        fs::write(self.path("record"), bytes)
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        let taken = self.get(key);
        fs::remove_file(self.path("record")).and(taken)
    }

    fn list(&self, _: &str) -> io::Result<Vec<RecordKey>> {
        Ok(Vec::new())
    }

    fn lock(&self, _: &RecordKey) -> io::Result<RecordLock> {
        Ok(RecordLock::new(()))
    }
}

impl Home {
    /// With only the files of `host`.
    fn of(host: Host) -> Self {
        let root = tempfile::tempdir().unwrap();
        let own = Folders::under(root.path().join("own"));
        let home = Self { folders: Folders { home: Some(root.path().to_owned()), ..own }, root };
        for (name, text) in FILES.iter().filter(|(it, _)| it.contains(host.as_str()) || *it == OWN)
        {
            fs::create_dir_all(home.path(name).parent().unwrap()).unwrap();
            fs::write(home.path(name), text).unwrap();
        }
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn installer(&self) -> Installer<'_> {
        Installer::new(&self.folders, self)
    }

    fn texts(&self) -> BTreeMap<&str, String> {
        let read = |name| Some((name, fs::read_to_string(self.path(name)).ok()?));
        FILES.iter().filter_map(|(name, _)| read(*name)).collect()
    }

    /// Each server is the host's own, or else Pegboard's while the host has the gateway.
    #[track_caller]
    fn assert_reaches_both(&self, host: Host) {
        let files = host_file::HostFile::all_of(&self.folders, host).unwrap();
        let own = own_file::OwnFile::read(&self.folders).unwrap();
        let has = |name| files.iter().any(|file| file.entry(name).is_some());
        for name in ["a", "b"] {
            assert!(
                has(name) || (has("pegboard") && own_file::is_whole(own.entry(name))),
                "{name}"
            );
        }
    }

    /// Gives whether that was all of the plan.
    fn stop_after(&self, count: usize, plan: &Plan) -> bool {
        for write in plan.writes.iter().take(count) {
            write.make(self).unwrap();
        }
        count >= plan.writes.len()
    }

    fn plan_to_move(&self, host: Host) -> Plan {
        install::plan(&self.installer(), host, &program(), true).unwrap()
    }
}

fn program() -> PathBuf {
    std::path::absolute(Path::new("/bin/pegboard")).unwrap()
}

#[test]
fn a_move_that_stops_after_any_write_loses_nothing_and_can_be_finished_or_undone() {
    for (host, finishes) in [(Host::Codex, true), (Host::Opencode, true), (Host::Codex, false)] {
        let whole = Home::of(host);
        let before = whole.texts();
        let unmoved: Vec<_> = before.into_values().collect();
        whole.installer().move_in(host, &program()).unwrap();
        for count in 0.. {
            let home = Home::of(host);
            let is_done = home.stop_after(count, &home.plan_to_move(host));
            home.assert_reaches_both(host);
            if finishes {
                home.installer().move_in(host, &program()).unwrap();
                assert_eq!(home.texts(), whole.texts(), "{host} after {count}");
            }
            home.installer().uninstall(host).unwrap();
            assert_eq!(
                home.texts().into_values().collect::<Vec<_>>(),
                unmoved,
                "{host} after {count}"
            );
            if is_done {
                assert!(count >= 5);
                break;
            }
        }
    }
}

#[test]
fn an_uninstall_that_stops_after_any_write_loses_nothing_and_can_be_finished() {
    for host in [Host::Codex, Host::Opencode] {
        for count in 0.. {
            let home = Home::of(host);
            let before = home.texts();
            home.installer().move_in(host, &program()).unwrap();
            let is_done =
                home.stop_after(count, &uninstall::plan(&home.installer(), host).unwrap());
            home.assert_reaches_both(host);
            home.installer().uninstall(host).unwrap();
            assert_eq!(home.texts(), before, "{host} after {count}");
            assert!(!home.path("record").exists());
            if is_done {
                break;
            }
        }
    }
}

#[test]
fn a_file_that_another_program_changes_meanwhile_stays_as_that_left_it() {
    let home = Home::of(Host::Codex);
    let plan = home.plan_to_move(Host::Codex);
    let theirs = format!("model = 'new'\n{}", home.texts()[CODEX]);
    fs::write(home.path(CODEX), &theirs).unwrap();
    let written = plan.writes.iter().try_for_each(|write| write.make(&home));
    assert!(matches!(written, Err(InstallError::Changed { .. })));
    assert_eq!(home.texts()[CODEX], theirs);

    home.installer().move_in(Host::Codex, &program()).unwrap();
    home.installer().uninstall(Host::Codex).unwrap();
    assert_eq!(home.texts()[CODEX], theirs);
}
