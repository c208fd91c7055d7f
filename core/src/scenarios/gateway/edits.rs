//! Editing the files that a running server's entry names.

use std::path::{Path, PathBuf};

use futures::future::{join, join3};

use super::*;
use crate::ports::{Child, FileStatus, Launcher};

const EDITED: &str =
    "s was restarted (its program or source file changed), so what it kept in memory is gone.";

/// A launcher with files. It logs `search` for each look along `PATH`.
#[derive(Clone)]
struct Disk {
    program: Program,
    files: Arc<Mutex<HashMap<PathBuf, FileStatus>>>,
}

impl Disk {
    /// Its server has `work`, which takes `seconds` and gives the number of its launch, and from the
    /// second launch on `added`. It logs `ended`.
    fn new(world: &World) -> Self {
        let program = Program::new(world, async |pipes| {
            let launch = pipes.log.count("launch");
            let names: &[&str] = if launch == 1 { &["work"] } else { &["work", "added"] };
            while let Some(request) = pipes.read().await {
                if method(&request) == "tools/call" {
                    let seconds = request["params"]["arguments"]["seconds"].as_u64();
                    pipes.world.pass(seconds.unwrap_or_default()).await;
                    pipes.print(text(&request, &launch.to_string()));
                } else if method(&request) == "tools/list" {
                    pipes.print(result(&request, json!({ "tools": tools(names) })));
                } else if let Some(reply) = modern(&request) {
                    pipes.print(reply);
                }
            }
            pipes.log.push("ended");
            0
        });
        let files = [
            ("/bin/uv", true),
            ("/app/server.py", false),
            ("/app/helper", true),
            ("/app/notes.json", true),
            ("/app/data", false),
            ("/app/sub/main.py", false),
        ];
        let files = files.map(|(path, is_executable)| {
            (path.into(), FileStatus { is_executable, ..FileStatus::default() })
        });
        Self { program, files: Arc::new(Mutex::new(files.into())) }
    }

    fn edit(&self, path: &str) {
        self.files.lock().unwrap().get_mut(Path::new(path)).unwrap().size += 1;
    }

    fn install(&self, setup: &mut Setup) {
        let args = ["server.py", "helper", "notes.json", "data", "--directory", "sub", "main.py"];
        setup.servers = vec![ServerSpec::stdio("s", Command::new("uv").args(args).cwd("/app"))];
        setup.launcher = Some(Arc::new(self.clone()));
    }

    /// A host that has made one call.
    async fn host(&self, world: &World) -> Host {
        let host = host(world, &self.program, Mode::Direct, |setup| self.install(setup)).await;
        assert_eq!(work(&host, 0).await, ["1"]);
        host
    }
}

impl Launcher for Disk {
    fn launch(&self, command: &Command) -> io::Result<Child> {
        self.program.launch(command)
    }

    fn find_program(&self, command: &Command) -> Option<PathBuf> {
        self.program.log.push("search");
        Some(Path::new("/bin").join(command.get_program()))
    }

    fn file_status(&self, path: &Path) -> Option<FileStatus> {
        self.files.lock().unwrap().get(path).copied()
    }
}

async fn work(host: &Host, seconds: u64) -> Vec<String> {
    let result = host.call("s_work", json!({ "seconds": seconds })).await;
    texts(&result).into_iter().map(str::to_owned).collect()
}

#[test]
fn the_program_or_a_source_file_restarts_the_server_once() {
    for path in ["/bin/uv", "/app/server.py", "/app/helper", "/app/sub/main.py"] {
        World::run(async |world| {
            let disk = Disk::new(world);
            let host = disk.host(world).await;
            disk.edit(path);
            assert_eq!(work(&host, 0).await, ["2", EDITED], "{path}");
            assert_eq!(work(&host, 0).await, ["2"]);
            assert_eq!(disk.program.log.count("search"), 2);
        });
    }
}

#[test]
fn a_data_file_or_a_source_file_that_is_missing_restarts_nothing() {
    World::run(async |world| {
        let disk = Disk::new(world);
        let host = disk.host(world).await;
        disk.edit("/app/notes.json");
        disk.edit("/app/data");
        disk.files.lock().unwrap().remove(Path::new("/app/server.py"));
        assert_eq!(work(&host, 0).await, ["1"]);
    });
}

#[test]
fn a_tool_that_the_edit_added_can_be_called_and_is_announced() {
    World::run(async |world| {
        let disk = Disk::new(world);
        let host = disk.host(world).await;
        let wanted = json!({ "notifications": { "toolsListChanged": true } });
        let mut heard = host.begin("subscriptions/listen", wanted).await;
        heard.next().await.unwrap();
        disk.edit("/app/server.py");
        assert_eq!(texts(&host.call("s_added", json!({})).await), ["2", EDITED]);
        assert_eq!(heard.next().await.unwrap()["method"], "notifications/tools/list_changed");
        assert_eq!(host.tools().await, ["s_work", "s_added"]);
    });
}

#[test]
fn the_restart_waits_for_a_call_in_flight_and_later_calls_share_it() {
    World::run(async |world| {
        let disk = Disk::new(world);
        let host = disk.host(world).await;
        let edit_and_call = async || {
            world.pass(1).await;
            disk.edit("/app/server.py");
            work(&host, 0).await.remove(0)
        };
        let (slow, one, other) = join3(work(&host, 10), edit_and_call(), edit_and_call()).await;
        assert_eq!([&slow[0], &one, &other], ["1", "2", "2"]);
        let mut lives = disk.program.log.all();
        lives.retain(|entry| entry == "launch" || entry == "ended");
        assert_eq!(lives, ["launch", "ended", "launch"]);
    });
}

#[test]
fn a_very_long_call_finishes_on_the_old_process_beside_the_new() {
    World::run(async |world| {
        let disk = Disk::new(world);
        let host = host(world, &disk.program, Mode::Direct, |setup| {
            disk.install(setup);
            setup.limits.timeout = Duration::from_secs(200);
        })
        .await;
        let edit_and_call = async {
            world.pass(1).await;
            disk.edit("/app/server.py");
            (work(&host, 0).await.remove(0), world.seconds())
        };
        let (slow, later) = join(work(&host, 100), edit_and_call).await;
        assert_eq!((slow[0].as_str(), later), ("1", ("2".to_owned(), 31)));
        world.pass(1).await;
        assert_eq!(disk.program.log.count("ended"), 1);
    });
}

#[test]
fn a_toolkit_keeps_its_process() {
    World::run(async |world| {
        let disk = Disk::new(world);
        let toolkit = world.toolkit(|setup| disk.install(setup));
        toolkit.call("s/work", ()).await.unwrap();
        disk.edit("/app/server.py");
        assert_eq!(toolkit.call("s/work", ()).await.unwrap().text(), "1");
    });
}
