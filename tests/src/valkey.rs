//! A real `valkey-server`, from `PATH`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;

use crate::TestCa;

/// Sends the server each signal that it reads, and kills it when its input ends. That happens even
/// if the test's own process is killed.
const SUPERVISOR: &str = r#"
valkey-server "$@" >log 2>&1 </dev/null &
while read -r signal; do kill "-$signal" $!; echo sent; done
kill -KILL $!; wait"#;

/// A server on loopback that syncs every write to a folder of its own. Dropping it ends it.
#[derive(Debug)]
pub struct Valkey {
    folder: TempDir,
    port: u16,
    scheme: &'static str,
    password: Option<String>,
    settings: Vec<String>,
    supervisor: Option<Child>,
}

impl Valkey {
    /// One that anyone may use.
    pub fn start() -> Self {
        Self::new().started()
    }

    /// One that wants this password.
    pub fn with_password(password: &str) -> Self {
        let mut valkey = Self::new();
        valkey.settings.extend(["--requirepass".to_owned(), password.to_owned()]);
        valkey.password = Some(password.to_owned());
        valkey.started()
    }

    /// One that speaks only TLS, with the certificate that `authority` signed.
    pub fn with_tls(authority: &TestCa) -> Self {
        let mut valkey = Self::new();
        fs::write(valkey.folder.path().join("server.pem"), &authority.server_pem).unwrap();
        let files = "--tls-cert-file server.pem --tls-key-file server.pem";
        valkey.set(&format!("--port 0 --tls-port {} {files} --tls-auth-clients no", valkey.port));
        valkey.scheme = "rediss";
        valkey.started()
    }

    fn new() -> Self {
        let mut valkey = Self {
            folder: tempfile::tempdir().unwrap(),
            port: free_port(),
            scheme: "redis",
            password: None,
            settings: Vec::new(),
            supervisor: None,
        };
        valkey.set(&format!("--bind 127.0.0.1 --port {} --unixsocket socket", valkey.port));
        valkey.set("--appendonly yes --appendfsync always");
        valkey
    }

    fn set(&mut self, settings: &str) {
        self.settings.extend(settings.split(' ').map(str::to_owned));
    }

    fn started(mut self) -> Self {
        self.restart();
        self
    }

    /// Its URL, with any password.
    pub fn url(&self) -> String {
        let mut url = format!("{}://", self.scheme);
        if let Some(password) = &self.password {
            let encoded: String = password.bytes().map(|byte| format!("%{byte:02X}")).collect();
            url += &format!(":{encoded}@");
        }
        url + &self.address()
    }

    /// Its host and port.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The Unix socket at which it listens too.
    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// Ends it with SIGKILL, and waits for that.
    pub fn kill(&mut self) {
        if let Some(mut supervisor) = self.supervisor.take() {
            supervisor.wait().unwrap();
        }
    }

    /// Kills it if it is running, and starts it on the same port and folder.
    pub fn restart(&mut self) {
        self.kill();
        let log = self.folder.path().join("log");
        fs::write(&log, "").unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISOR, "sh"]).args(&self.settings).current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        self.supervisor = Some(command.spawn().unwrap());
        let start = Instant::now();
        loop {
            let log = fs::read_to_string(&log).unwrap();
            if log.contains("Ready to accept connections") {
                return;
            }
            let may_start = start.elapsed().as_secs() < 60 && !log.contains("server: not found");
            assert!(may_start, "valkey-server did not start: {log}");
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Stops it with SIGSTOP, so that it accepts connections and never answers.
    pub fn freeze(&mut self) {
        self.signal("STOP");
    }

    /// Lets it go on after [`freeze`](Self::freeze).
    pub fn thaw(&mut self) {
        self.signal("CONT");
    }

    fn signal(&mut self, name: &str) {
        let supervisor = self.supervisor.as_mut().unwrap();
        writeln!(supervisor.stdin.as_mut().unwrap(), "{name}").unwrap();
        BufReader::new(supervisor.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    }

    /// Runs one command, written as for `valkey-cli`, and gives the reply as it was sent.
    pub fn command(&self, line: &str) -> String {
        let mut socket = UnixStream::connect(self.socket()).unwrap();
        if let Some(password) = &self.password {
            write!(socket, "*2\r\n$4\r\nAUTH\r\n${}\r\n{password}\r\n", password.len()).unwrap();
            socket.read_exact(&mut [0; b"+OK\r\n".len()]).unwrap();
        }
        write!(socket, "{line}\r\nQUIT\r\n").unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).unwrap();
        reply.strip_suffix("\r\n+OK\r\n").unwrap().to_owned()
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        self.kill();
    }
}

/// One below those that the system hands out, so that no connection takes it during a restart.
fn free_port() -> u16 {
    loop {
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        let port = 10_000 + u16::try_from(random % 20_000).unwrap();
        if TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
            return port;
        }
    }
}
