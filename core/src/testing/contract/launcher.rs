//! The promises of [`Launcher`].

use std::io::ErrorKind;

use futures::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::eventually;
use crate::ports::{Child, Command, Exit, Launcher, Runtime};

/// Checks a [`Launcher`]. It needs a POSIX `sh` on `PATH`. Run it with some `PEGBOARD_*` variable
/// set, to check that children don't get those.
pub async fn launcher(launcher: &dyn Launcher, runtime: &dyn Runtime) {
    let shell = |script: &str| Command::new("sh").args(["-c", script, "name"]);
    let launch = |command: Command| launcher.launch(&command).expect("sh starts");
    let rest = async |promise, stream: &mut (dyn AsyncRead + Send + Unpin)| {
        let mut text = String::new();
        eventually(runtime, promise, stream.read_to_string(&mut text)).await.unwrap();
        text
    };

    let command = shell(r#"cat; printf '%s|' "$1" "$OWN" "$(pwd)" >&2; exit 3"#)
        .args(["$a 'b"])
        .env("OWN", "x y")
        .cwd("/");
    let Child { mut stdin, mut stdout, mut stderr, mut process } = launch(command);
    assert!(process.is_alive(), "a child that waits for input is alive");
    stdin.write_all(b"hello").await.unwrap();
    stdin.flush().await.unwrap();
    drop(stdin);
    assert_eq!(rest("dropping stdin closes it", &mut stdout).await, "hello");
    assert_eq!(
        rest("stderr ends", &mut stderr).await,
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

    let Child { mut stdout, process: _process, .. } = launch(shell("env"));
    let variables = rest("the child ends", &mut stdout).await;
    let has = |start| variables.lines().any(|line| line.starts_with(start));
    assert!(has("PATH=") && !has("PEGBOARD_"), "the child gets `Command::environment`");

    let refusal =
        |command: Command| launcher.launch(&command).map(drop).map_err(|error| error.kind());
    assert_eq!(refusal(Command::new("no-such-program")), Err(ErrorKind::NotFound));
    assert_eq!(
        refusal(shell("").env("PATH", "/no-such-folder")),
        Err(ErrorKind::NotFound),
        "the child's own PATH is searched"
    );
    assert_eq!(refusal(shell("").cwd("/no-such-folder")), Err(ErrorKind::NotADirectory));

    // The first process exits at once. The grandchild holds stdout open until it dies.
    let orphan = "(trap 'printf T' TERM; printf R; for i in 1 2 3 4 5 6 7 8 9; do sleep 5 & wait; done; printf survived) &";
    for is_dropped in [false, true] {
        let Child { mut stdout, mut process, .. } = launch(shell(orphan));
        let mut expect = async |promise, letter: &[u8; 1]| {
            let mut read = [0];
            eventually(runtime, promise, stdout.read_exact(&mut read)).await.expect(promise);
            assert_eq!(&read, letter, "{promise}");
        };
        expect("the grandchild starts", b"R").await;
        assert_eq!(
            eventually(runtime, "`wait` is for the first process only", process.wait())
                .await
                .unwrap(),
            Exit::Code(0)
        );
        assert!(process.is_alive(), "a tree is alive while any of it is");
        process.terminate();
        expect("`terminate` reaches a grandchild", b"T").await;
        let _kept = (!is_dropped).then(|| {
            process.kill();
            process
        });
        assert_eq!(
            rest("the tree ends", &mut stdout).await,
            "",
            "`kill` and dropping each end a grandchild"
        );
    }
}
