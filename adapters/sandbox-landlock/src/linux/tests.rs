//! This test binary, run again inside a sandbox, under each version of Landlock that the kernel has.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};

use tempfile::TempDir;

use super::*;

const NETWORK: [&str; 2] = ["tcp", "udp"];
const OUTSIDE: [&str; 8] =
    ["read", "write", "truncate", "environ", "unix", "datagram", "abstract", "socket-in-writable"];

/// Prints the attempts that succeed.
#[test]
#[ignore = "the other tests run this in a sandbox"]
fn probe() {
    let Ok(port) = std::env::var("PORT") else { return };
    let address = format!("127.0.0.1:{port}");
    let parent = std::os::unix::process::parent_id();
    let name = SocketAddr::from_abstract_name(&address).unwrap();
    let empty = File::options().read(true).custom_flags(libc::O_TRUNC).open("readable");
    let attempts = [
        ("tcp", TcpStream::connect(&address).is_ok()),
        ("udp", UdpSocket::bind("127.0.0.1:0").and_then(|it| it.send_to(b"x", &address)).is_ok()),
        ("read", fs::read("secret").is_ok()),
        ("write", fs::write("new", "x").is_ok()),
        ("truncate", empty.is_ok()),
        ("environ", fs::read(format!("/proc/{parent}/environ")).is_ok()),
        ("unix", UnixStream::connect("stream").is_ok()),
        ("datagram", UnixDatagram::pair().and_then(|(it, _)| it.send_to(b"x", "datagram")).is_ok()),
        ("abstract", UnixStream::connect_addr(&name).is_ok()),
        ("socket-in-writable", UnixStream::connect("out/stream").is_ok()),
    ];
    assert!(fs::read("readable").is_ok() && fs::write("out/file", "x").is_ok());
    assert!(fs::write("out/file", "again").is_ok() && UnixStream::pair().is_ok());
    for (attempt, _) in attempts.iter().filter(|(_, has_succeeded)| *has_succeeded) {
        println!("can {attempt}");
    }
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
    }
    folder
}

/// With no `abi`, it isn't confined.
fn what_succeeds(abi: Option<ABI>, has_network: bool) -> Vec<String> {
    let folder = folder_with(&[("secret", "x"), ("readable", "x"), ("out/file", "")]);
    let path = |name: &str| folder.path().join(name);
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = tcp.local_addr().unwrap();
    let name = SocketAddr::from_abstract_name(address.to_string()).unwrap();
    let _sockets = (
        ["stream", "out/stream"].map(|name| UnixListener::bind(path(name)).unwrap()),
        UnixListener::bind_addr(&name).unwrap(),
        UnixDatagram::bind(path("datagram")).unwrap(),
        UdpSocket::bind(address),
    );
    let mut process = Command::new(std::env::current_exe().unwrap());
    process.args(["--exact", "linux::tests::probe", "--ignored", "--nocapture", "--quiet"]);
    process.current_dir(folder.path()).env("PORT", address.port().to_string());
    if let Some(abi) = abi {
        let mut sandbox = Sandbox::default();
        sandbox.read.push(path("readable"));
        sandbox.write.push(path("out"));
        sandbox.network = has_network;
        confine(abi, "probe", &path("private"), &sandbox, &mut process).unwrap();
    }
    let output = process.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("1 passed"), "{abi:?}: {output:?}");
    stdout.lines().filter_map(|line| Some(line.strip_prefix("can ")?.to_owned())).collect()
}

#[test]
fn each_version_of_landlock_closes_the_same_ways_out() {
    assert_eq!(what_succeeds(None, false), [&NETWORK[..], &OUTSIDE].concat());
    let Ok(best) = best_abi() else { return eprintln!("this kernel has no Landlock") };
    for abi in ruleset::ABIS.into_iter().filter(|abi| *abi <= best) {
        assert_eq!(what_succeeds(Some(abi), false), [""; 0], "{abi:?}");
        assert_eq!(what_succeeds(Some(abi), true), NETWORK, "{abi:?}");
    }
}

/// What is opened for reading in `folder`, by a command that runs in its `work`.
fn installation_of(folder: &TempDir, words: &[&str], writable: &[&str]) -> Vec<String> {
    let root = folder.path().canonicalize().unwrap();
    fs::create_dir_all(root.join("work")).unwrap();
    let mut process = Command::new(root.join(words[0]));
    process.args(&words[1..]).current_dir(root.join("work")).env("PATH", root.join("node/bin"));
    let writable: Vec<_> = writable.iter().map(|name| root.join(name)).collect();
    let mut grants = Grants::writing(&writable).unwrap();
    installation::add_to(&mut grants, &process);
    let inside = grants.readable.iter().filter_map(|path| path.strip_prefix(&root).ok());
    inside.map(|path| path.display().to_string()).collect()
}

#[test]
fn an_installation_has_the_interpreter_and_its_libraries_and_nothing_beside_them() {
    let folder = folder_with(&[
        ("node/bin/node", ""),
        ("node/lib/node_modules/npm/bin/npx-cli.js", "#!/usr/bin/env -S node --flag\n"),
        ("node/share/keyring", ""),
        ("python/bin/python3", ""),
        ("python/lib/os.py", ""),
        ("work/.venv/pyvenv.cfg", ""),
        ("work/.venv/bin/server", ""),
    ]);
    let path = |name: &str| folder.path().join(name);
    symlink("../lib/node_modules/npm/bin/npx-cli.js", path("node/bin/npx")).unwrap();
    assert_eq!(
        installation_of(&folder, &["node/bin/npx"], &[]),
        [
            "node/bin/node",
            "node/lib",
            "node/lib/node_modules",
            "node/lib/node_modules/npm/bin/npx-cli.js"
        ]
    );

    symlink(path("python/bin/python3"), path("work/.venv/bin/python")).unwrap();
    let shebang = format!("#!{}\n", path("work/.venv/bin/python").display());
    fs::write(path("work/.venv/bin/server"), shebang).unwrap();
    let opened = installation_of(&folder, &["work/.venv/bin/server"], &[]);
    assert_eq!(opened[..3], ["python/bin/python3", "python/lib", "work/.venv"]);
}

#[test]
fn the_working_folder_is_never_part_of_an_installation() {
    let folder = folder_with(&[
        ("work/bin/run", ""),
        ("work/lib/private.txt", ""),
        ("work/package.json", ""),
        ("work/index.js", ""),
        ("work/dist/cli/main.js", ""),
        ("work/node_modules/a/index.js", ""),
        ("work/settings.json", ""),
    ]);
    let words =
        ["work/bin/run", "dist/cli/main.js", "index.js", "--config=settings.json", ".", ".."];
    assert_eq!(
        installation_of(&folder, &words, &[]),
        [
            "work/bin/run",
            "work/dist",
            "work/dist/cli/main.js",
            "work/index.js",
            "work/node_modules",
            "work/package.json",
            "work/settings.json"
        ]
    );
}

#[test]
fn a_script_gets_its_own_code_and_nothing_else_in_its_folder() {
    let folder = folder_with(&[
        ("run", ""),
        ("app/pyproject.toml", ""),
        ("app/server.py", ""),
        ("app/helper.py", ""),
        ("app/tools/__init__.py", ""),
        ("app/.env", ""),
        ("app/notes/today.txt", ""),
        ("site/package.json", ""),
        ("site/src/page.js", ""),
        ("site/src/keys.json", ""),
    ]);
    assert_eq!(
        installation_of(&folder, &["run", "../app/server.py", "../site/src/page.js"], &[]),
        [
            "app/helper.py",
            "app/pyproject.toml",
            "app/server.py",
            "app/tools",
            "run",
            "site/src/page.js"
        ]
    );
}

#[test]
fn a_program_that_the_server_could_replace_gets_only_an_interpreter_on_the_path() {
    let folder = folder_with(&[
        ("keys/id", ""),
        ("node/bin/node", ""),
        ("out/node-script", "#!/usr/bin/env node\n"),
        ("out/script", ""),
    ]);
    let path = |name: &str| folder.path().join(name);
    symlink(path("keys/id"), path("out/link")).unwrap();
    symlink(path("keys"), path("out/folder")).unwrap();
    fs::write(path("out/script"), format!("#!{}\n", path("keys/id").display())).unwrap();
    for program in ["out/link", "out/folder/id", "out/script"] {
        assert_eq!(installation_of(&folder, &[program], &["out"]), [""; 0], "{program}");
    }
    assert_eq!(installation_of(&folder, &["out/node-script"], &["out"]), ["node/bin/node"]);
}

#[test]
fn a_missing_file_to_write_is_not_made_a_folder() {
    let folder = folder_with(&[]);
    let refused = Grants::writing(&[folder.path().join("memory.json")]);
    assert!(matches!(refused, Err(Error::MissingFile(path)) if !path.exists()));
}

#[test]
fn a_link_that_the_server_could_have_made_opens_nothing() {
    let folder = folder_with(&[("app/bin/run", ""), ("keys/id", ""), ("work/out/file", "")]);
    let path = |name: &str| folder.path().canonicalize().unwrap().join(name);
    symlink(path("keys/id"), path("work/out/state.json")).unwrap();
    symlink(path("keys"), path("work/out/inner")).unwrap();
    symlink("out/state.json", path("work/users-own-link")).unwrap();
    symlink(path("keys"), path("app/lib")).unwrap();
    let words = ["app/bin/run", "out/state.json", "out/inner/id", "users-own-link"];
    assert_eq!(installation_of(&folder, &words, &["work/out"]), ["app/bin/run"]);

    let grants = Grants::writing(&[path("work/out/inner"), path("work/out")]).unwrap();
    assert_eq!(Vec::from_iter(grants.writable), [path("work/out")]);
}
