//! The promises of [`Launcher`].

use std::io::ErrorKind;

use futures::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::eventually;
use crate::ports::{Child, Command, Exit, Launcher, Runtime, UnstartedProcess};

/// Checks a [`Launcher`]. It needs a POSIX `sh` on `PATH`. Run it with some `PEGBOARD_*` variable
/// set, to check that children don't get those.
pub async fn launcher(launcher: &dyn Launcher, runtime: &dyn Runtime) {
    a_child_runs_as_given(launcher, runtime).await;
    a_child_inherits_all_but_our_settings(launcher, runtime).await;
    a_failed_launch_says_why(launcher);
    a_process_is_prepared_or_not_started(launcher, runtime).await;
    a_program_that_is_found_is_a_file(launcher);
    the_whole_tree_ends(launcher, runtime, Ending::Kill).await;
    the_whole_tree_ends(launcher, runtime, Ending::Drop).await;
}

/// The two ways to end a process tree at once.
enum Ending {
    Kill,
    Drop,
}

fn shell(script: &str) -> Command {
    Command::new("sh").args(["-c", script, "name"])
}

async fn read_to_end(
    runtime: &dyn Runtime,
    promise: &str,
    stream: &mut (dyn AsyncRead + Send + Unpin),
) -> String {
    let mut text = String::new();
    eventually(runtime, promise, stream.read_to_string(&mut text)).await.unwrap();
    text
}

/// A launcher need not report on files at all.
fn a_program_that_is_found_is_a_file(launcher: &dyn Launcher) {
    let Some(program) = launcher.find_program(&shell("")) else { return };
    let status = launcher.file_status(&program);
    assert!(status.is_some_and(|status| status.size > 0), "a program has a status");
    assert_eq!(launcher.file_status(&program), status, "a status changes only with its file");
    let folder = program.parent().and_then(|folder| launcher.file_status(folder));
    assert_eq!(folder, None, "a folder has no status");
}

async fn a_child_runs_as_given(launcher: &dyn Launcher, runtime: &dyn Runtime) {
    let command = shell(r#"cat; printf '%s|' "$1" "$OWN" "$(pwd)" >&2; exit 3"#)
        .args(["$a 'b"])
        .env("OWN", "x y")
        .cwd("/");
    let Child { mut stdin, mut stdout, mut stderr, mut process } =
        launcher.launch(&command).expect("sh starts");
    assert!(process.is_alive(), "a child that waits for input is alive");
    stdin.write_all(b"hello").await.unwrap();
    stdin.flush().await.unwrap();
    drop(stdin);
    assert_eq!(read_to_end(runtime, "dropping stdin closes it", &mut stdout).await, "hello");
    assert_eq!(
        read_to_end(runtime, "stderr ends", &mut stderr).await,
        "$a 'b|x y|/|",
        "arguments, variables and folder arrive as given"
    );
    for _ in 0..2 {
        assert_eq!(
            eventually(runtime, "the child ends", process.wait()).await.unwrap(),
            Exit::Code(3)
        );
    }
    assert!(!process.is_alive(), "a child that has ended is not alive");
}

async fn a_child_inherits_all_but_our_settings(launcher: &dyn Launcher, runtime: &dyn Runtime) {
    let Child { mut stdout, process: _process, .. } =
        launcher.launch(&shell("env")).expect("sh starts");
    let variables = read_to_end(runtime, "the child ends", &mut stdout).await;
    let has = |start| variables.lines().any(|line| line.starts_with(start));
    assert!(has("PATH=") && !has("PEGBOARD_"), "the child gets `Command::environment`");
}

async fn a_process_is_prepared_or_not_started(launcher: &dyn Launcher, runtime: &dyn Runtime) {
    let refused = launcher.launch_with(&shell(""), &|_| Err(ErrorKind::Unsupported.into()));
    assert!(refused.is_err(), "nothing starts unless `prepare` succeeds");
    let prepare = |process: &mut UnstartedProcess| {
        assert!(std::path::Path::new(process.get_program()).is_absolute(), "its path is whole");
        assert!(process.get_current_dir().is_some(), "its folder is set");
        assert!(process.get_envs().any(|(name, _)| name == "PATH"), "its variables are set");
        process.env("PREPARED", "yes");
        Ok(())
    };
    match launcher.launch_with(&shell("printf $PREPARED"), &prepare) {
        Ok(Child { mut stdout, process: _process, .. }) => {
            assert_eq!(read_to_end(runtime, "the child ends", &mut stdout).await, "yes");
        }
        Err(error) => assert_eq!(error.kind(), ErrorKind::Unsupported, "it may only refuse"),
    }
}

fn a_failed_launch_says_why(launcher: &dyn Launcher) {
    let refusal =
        |command: Command| launcher.launch(&command).map(drop).map_err(|error| error.kind());
    assert_eq!(refusal(Command::new("no-such-program")), Err(ErrorKind::NotFound));
    assert_eq!(
        refusal(shell("").env("PATH", "/no-such-folder")),
        Err(ErrorKind::NotFound),
        "the child's own PATH is searched"
    );
    assert_eq!(refusal(shell("").cwd("/no-such-folder")), Err(ErrorKind::NotADirectory));
}

async fn the_whole_tree_ends(launcher: &dyn Launcher, runtime: &dyn Runtime, ending: Ending) {
    // The first process exits at once. The grandchild holds stdout open until it dies.
    let orphan = "(trap 'printf T' TERM; printf R; for i in 1 2 3 4 5 6 7 8 9; do sleep 5 & wait; done; printf survived) &";
    let Child { mut stdout, mut process, .. } = launcher.launch(&shell(orphan)).expect("sh starts");
    let mut expect = async |promise, letter: &[u8; 1]| {
        let mut read = [0];
        eventually(runtime, promise, stdout.read_exact(&mut read)).await.expect(promise);
        assert_eq!(&read, letter, "{promise}");
    };
    expect("the grandchild starts", b"R").await;
    assert_eq!(
        eventually(runtime, "`wait` is for the first process only", process.wait()).await.unwrap(),
        Exit::Code(0)
    );
    assert!(process.is_alive(), "a tree is alive while any of it is");
    process.terminate();
    expect("`terminate` reaches a grandchild", b"T").await;
    match ending {
        Ending::Kill => process.kill(),
        Ending::Drop => drop(process),
    }
    let rest = read_to_end(runtime, "the tree ends", &mut stdout).await;
    assert_eq!(rest, "", "`kill` and dropping each end a grandchild");
}
