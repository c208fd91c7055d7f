//! The tasks of 2025-11-25, on the official server that has everything.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::Scratch;
use crate::real_servers::installed;

const EVERYTHING: &str = "node_modules/.bin/mcp-server-everything";
const RESEARCH: &str = "s/simulate-research-query topic=python";

fn exercise(entry: &str) {
    let scratch = Scratch::new();
    // Each of its tasks takes four seconds, and it is polled once a second.
    scratch.write("home/pegboard.toml", format!("[servers.s]\nidle_timeout = 500\n{entry}"));
    let plain = scratch.start(RESEARCH);
    let asking = scratch.start(&format!("{RESEARCH} ambiguous=true"));
    let cancelled = scratch.start(RESEARCH);
    scratch.run(&format!("cancel {cancelled}")).exits(0);
    scratch.run(&format!("wait {cancelled}")).exits(5);

    let called =
        scratch.run(&format!("call {RESEARCH} --json")).exits(0).never_shows("related-task");
    assert!(called.stdout.contains("# Research Report: python"), "{called:?}");
    scratch.run(&format!("wait {plain} --json")).exits(0).prints(&called.stdout);

    let resume = |id: &str| {
        let resumed = scratch.run(&format!("resume {id} interpretation=snake")).exits(0);
        assert!(resumed.stdout.contains("python (snake)"), "{resumed:?}");
    };
    scratch.run(&format!("wait {asking}")).exits(4).says("interpretation");
    resume(&asking);

    // A task that a command polls through its session keeps the server from being stopped as idle.
    scratch.run("start").exits(0);
    scratch.run(&format!("call {RESEARCH} --json")).exits(0).prints(&called.stdout);
    let pending = scratch.run(&format!("call {RESEARCH} ambiguous=true --json")).exits(4).json();
    resume(pending["pending"]["id"].as_str().unwrap());
}

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn tasks_in_a_session_on_stdio() {
    exercise(&format!("command = '{}'", installed(EVERYTHING).display()));
}

/// Runs the server's HTTP transport on a loopback port, which it prints. It has no setting for that.
const ON_LOOPBACK: &str = "
const { prototype } = require('node:net').Server;
const listen = prototype.listen;
prototype.listen = function () {
  return listen.call(this, 0, '127.0.0.1', () => process.stdout.write(`${this.address().port}\n`));
};
console.log = () => {};
setTimeout(process.exit, 120_000);
import(process.argv[1]);
";

struct Listening(Child);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn tasks_in_a_session_over_http() {
    let transport = installed(
        "node_modules/@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js",
    );
    let mut node = Command::new("node");
    node.args(["-e", ON_LOOPBACK]).arg(transport).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Listening(node.spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    exercise(&format!("url = 'http://127.0.0.1:{port}/mcp'"));
}
