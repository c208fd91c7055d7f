//! Real children: finding their program, and ending all that they started.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pegboard::adapters::{AsyncStdRuntime, TokioRuntime};
use pegboard::ports::Launcher;
use pegboard::{Command, ServerSpec};

use crate::stack::Stack;

const SERVER: &str = env!("CARGO_BIN_EXE_rmcp-server");

#[test]
fn a_grandchild_that_ignores_eof_and_term_is_killed() {
    Stack::each(async |stack| {
        let folder = tempfile::tempdir().unwrap();
        // The helper holds the pipe `alive` open until it dies. It gives up by itself after a minute.
        let helper = "trap 'echo TERM >> log' TERM; echo ready > ready; for i in $(seq 600); do sleep 0.1; done";
        let script =
            r#"mkfifo ready; sh -c "$1" 3> alive > /dev/null 2>&1 & read line < ready; exec "$0""#;
        std::process::Command::new("mkfifo").arg(folder.path().join("alive")).status().unwrap();
        let alive = folder.path().join("alive");
        let helper_ended = std::thread::spawn(move || fs::read(alive).unwrap());
        let command = Command::new("sh")
            .args(["-c", script, SERVER, &format!("{helper}; echo survived >&3")])
            .cwd(folder.path());
        let toolkit = stack.toolkit(ServerSpec::stdio("s", command), None);
        assert_eq!(toolkit.servers().await[0].tools, 3);
        toolkit.shutdown().await;
        assert_eq!(helper_ended.join().unwrap(), b"");
        assert_eq!(fs::read_to_string(folder.path().join("log")).unwrap(), "TERM\n");
    });
}

#[test]
fn a_program_is_found_as_a_shell_would_find_it() {
    Stack::each(async |stack| {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("my tools");
        let program = folder.join("my server");
        fs::create_dir(&folder).unwrap();
        std::os::unix::fs::symlink(SERVER, &program).unwrap();
        fs::write(folder.join("notes"), "").unwrap();
        fs::set_permissions(folder.join("notes"), fs::Permissions::from_mode(0o644)).unwrap();
        for (command, error) in [
            (Command::new(program.to_str().unwrap()), None),
            (Command::new("my server").env("PATH", folder.to_str().unwrap()), None),
            (Command::new("./my server").cwd(&folder), None),
            (Command::new("./notes").cwd(&folder), Some("no executable file")),
            (Command::new("npx -y some-server"), Some("its arguments go in `args`")),
            (Command::new(SERVER).cwd(folder.join("missing")), Some("is no folder")),
        ] {
            let toolkit = stack.toolkit(ServerSpec::stdio("s", command), None);
            match (toolkit.servers().await.remove(0).error, error) {
                (Some(actual), Some(expected)) => {
                    assert!(actual.to_string().contains(expected), "{actual}")
                }
                (actual, expected) => {
                    assert!(
                        actual.is_none() && expected.is_none(),
                        "{actual:?} is not {expected:?}"
                    )
                }
            }
            toolkit.shutdown().await;
        }
    });
}

/// In our session it would share our terminal, whose job control could stop it.
#[test]
#[cfg(target_os = "linux")]
fn a_child_leads_a_session_of_its_own() {
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let launchers: [&dyn Launcher; 2] =
        [&TokioRuntime::new(tokio.handle().clone()), &AsyncStdRuntime::new()];
    for launcher in launchers {
        let child = launcher.launch(&Command::new("cat")).unwrap();
        let id = child.process.id().unwrap().to_string();
        let status = fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
        let group_and_session: Vec<_> = status.split(' ').skip(4).take(2).collect();
        assert_eq!(group_and_session, [&id, &id]);
    }
}

/// The test runs itself again, as the program that is killed.
#[test]
fn a_busy_tree_ends_when_its_launcher_is_killed_and_not_when_a_thread_ends() {
    const NAME: &str =
        "process_tree::a_busy_tree_ends_when_its_launcher_is_killed_and_not_when_a_thread_ends";
    if let Ok(runtime) = std::env::var("LAUNCH_WITH") {
        return launch_and_linger(&runtime);
    }
    for runtime in ["tokio", "async-std"] {
        let folder = tempfile::tempdir().unwrap();
        let alive = folder.path().join("alive");
        std::process::Command::new("mkfifo").arg(&alive).status().unwrap();
        let mut program = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", NAME])
            .env("LAUNCH_WITH", runtime)
            .current_dir(folder.path())
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let alive = fs::File::open(alive).unwrap();
        program.kill().unwrap();
        program.wait().unwrap();
        assert_eq!(std::io::read_to_string(alive).unwrap(), "", "{runtime}");
    }
}

fn launch_and_linger(runtime: &str) {
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let launcher: Box<dyn Launcher> = match runtime {
        "tokio" => Box::new(TokioRuntime::new(tokio.handle().clone())),
        _ => Box::new(AsyncStdRuntime::new()),
    };
    // The grandchild holds the pipe `alive` open until it dies.
    let script = "read _; (trap '' TERM; exec 3> alive; sleep 30; echo survived >&3); exit";
    let command = Command::new("sh").args(["-c", script]);
    let launch = || launcher.launch(&command).unwrap();
    let mut child = std::thread::scope(|scope| scope.spawn(launch).join().unwrap());
    tokio.block_on(futures::AsyncWriteExt::write_all(&mut child.stdin, b"\n")).unwrap();
    std::io::read_to_string(std::io::stdin()).unwrap();
}
