//! The Valkey adapter, against a real server that is killed, frozen and cut off.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pegboard::adapters::ValkeyStore;
use pegboard::config::{Config, Folders};
use pegboard::ports::{RecordKey, RecordStore};
use pegboard::store::ConfiguredStore;
use pegboard::testing::contract;
use pegboard_tests::{Era, Listener, RmcpServer, TestCa, Valkey};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

fn open(url: &str) -> ValkeyStore {
    ValkeyStore::new(url).unwrap()
}

fn key(name: &str) -> RecordKey {
    RecordKey::new("note", [name])
}

fn read(store: &ValkeyStore, name: &str) -> Option<String> {
    store.get(&key(name)).unwrap().map(|bytes| String::from_utf8(bytes).unwrap())
}

#[track_caller]
fn eventually(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed().as_secs() < 60);
        thread::sleep(Duration::from_millis(20));
    }
}

/// Passes connections on to a server, and can lose a reply.
struct Relay {
    listener: Listener,
    faults: Arc<Faults>,
}

#[derive(Default)]
struct Faults {
    /// The next reply that has these bytes ends its connection instead, after this has run.
    lose: Mutex<Option<(&'static [u8], OnLoss)>>,
    is_cut: AtomicBool,
}

type OnLoss = Box<dyn FnOnce(&Faults) + Send>;

impl Relay {
    fn to(valkey: &Valkey) -> Self {
        let faults = Arc::new(Faults::default());
        let (shared, address) = (Arc::clone(&faults), valkey.address());
        let listener = Listener::start(async move |socket| {
            while let Ok((client, _)) = socket.accept().await {
                let Ok(server) = TcpStream::connect(&address).await else { continue };
                tokio::spawn(relay(client, server, Arc::clone(&shared)));
            }
        });
        Self { listener, faults }
    }

    fn store(&self) -> ValkeyStore {
        open(&format!("redis://{}", self.listener.address()))
    }

    fn lose(&self, reply: &'static [u8], then: impl FnOnce(&Faults) + Send + 'static) {
        *self.faults.lose.lock().unwrap() = Some((reply, Box::new(then)));
    }

    fn set_cut(&self, is_cut: bool) {
        self.faults.is_cut.store(is_cut, Ordering::SeqCst);
    }
}

/// Each command and each reply of these tests fits in one read.
async fn relay(mut client: TcpStream, mut server: TcpStream, faults: Arc<Faults>) -> Option<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = client.read(&mut buffer).await.ok()?;
        if length == 0 || faults.is_cut.load(Ordering::SeqCst) {
            return None;
        }
        server.write_all(&buffer[..length]).await.ok()?;
        let length = server.read(&mut buffer).await.ok()?;
        let reply = &buffer[..length];
        let lost = faults.lose.lock().unwrap().take_if(|(bytes, _)| reply.ends_with(bytes));
        if let Some((_, then)) = lost {
            then(&faults);
            return None;
        }
        client.write_all(reply).await.ok()?;
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn the_contract_holds_and_other_data_is_left_alone() {
    let valkey = Valkey::start();
    valkey.command("SET contract theirs");
    contract::record_store(|| open(&valkey.url()));
    let keys = valkey.command("KEYS *");
    let others = keys.lines().filter(|line| !line.starts_with(['*', '$']));
    let others: Vec<_> = others.filter(|key| !key.starts_with("pegboard:")).collect();
    assert_eq!(others, ["contract"]);
    assert!(!valkey.command("INFO commandstats").contains("cmdstat_scan"));
}

#[test]
#[ignore = "needs valkey-server"]
fn a_restart_loses_no_record_and_fails_no_request() {
    let mut valkey = Valkey::start();
    let store = open(&valkey.url());
    store.put(&key("a"), b"kept").unwrap();
    valkey.restart();
    assert_eq!(read(&store, "a").unwrap(), "kept");

    valkey.kill();
    let error = store.get(&key("a")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotConnected);
    assert!(error.to_string().contains(&valkey.address()), "{error}");
    valkey.restart();
    eventually(|| store.get(&key("a")).is_ok());
}

#[test]
#[ignore = "needs valkey-server"]
fn a_frozen_server_fails_every_waiter_over_few_connections_and_is_used_again() {
    let mut valkey = Valkey::start();
    let store = open(&valkey.url());
    let held = store.lock(&key("a")).unwrap();
    valkey.freeze();
    thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| {
                assert_eq!(store.get(&key("a")).unwrap_err().kind(), ErrorKind::NotConnected)
            });
            scope.spawn(|| store.lock(&key("a")).unwrap_err());
        }
    });
    // Each of these would take two seconds, if it asked.
    for _ in 0..1000 {
        assert!(store.list("note").unwrap_err().to_string().contains("no answer"));
    }
    valkey.thaw();
    eventually(|| store.get(&key("a")).is_ok());
    drop(held);
    let stats = valkey.command("INFO stats");
    let made = stats.lines().find_map(|line| line.strip_prefix("total_connections_received:"));
    assert!(made.unwrap().parse::<u32>().unwrap() < 40, "{stats}");
}

#[test]
#[ignore = "needs valkey-server"]
fn passwords_users_databases_and_sockets() {
    let valkey = Valkey::with_password("p@ss/w:rd#?% é");
    let address = valkey.address();
    valkey.command("ACL SETUSER ann on >s/cret ~pegboard:* +@read +@write +eval +@connection");
    open(&format!("{}/3", valkey.url())).put(&key("a"), b"in three").unwrap();
    assert_eq!(read(&open(&valkey.url()), "a"), None);
    for url in [
        format!("valkey://ann:s%2Fcret@{address}/3"),
        format!("unix://{}?user=ann&pass=s/cret&db=3", valkey.socket().display()),
    ] {
        let store = open(&url);
        assert_eq!(read(&store, "a").unwrap(), "in three");
        let _held = store.lock(&key("b")).unwrap();
        store.put(&key("b"), b"").unwrap();
        assert_eq!(store.take(&key("b")).unwrap(), Some(Vec::new()));
        assert_eq!(store.check().unwrap(), [""; 0]);
        assert!(!format!("{store:?}").contains("cret"));
    }
    for (user, reason) in [("", "needs a password"), (":SECRET@", "refused the user or the")] {
        let error = open(&format!("redis://{user}{address}")).get(&key("a")).unwrap_err();
        let said = error.to_string();
        assert!(said.contains(reason) && said.contains(&address) && !said.contains("SECRET"));
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn tls_needs_a_trusted_authority() {
    let authority = TestCa::new();
    let valkey = Valkey::with_tls(&authority);
    let error = open(&valkey.url()).get(&key("a")).unwrap_err();
    assert!(error.to_string().contains("private authority"), "{error}");
    let store = open(&valkey.url()).trust(authority.pem.as_bytes()).unwrap();
    let large = vec![7; 3 << 20];
    store.put(&key("a"), &large).unwrap();
    assert!(store.take(&key("a")).unwrap() == Some(large));
}

#[test]
#[ignore = "needs valkey-server"]
fn a_lease_is_renewed_until_its_holder_is_cut_off_and_then_its_writes_are_refused() {
    let valkey = Valkey::start();
    let (relay, other) = (Relay::to(&valkey), open(&valkey.url()));
    let stalled = relay.store();
    let lapsed = stalled.lock(&key("all")).unwrap();
    let lock = format!("pegboard:lock:note:{}", key("all").id());
    let first_end = valkey.command(&format!("PEXPIRETIME {lock}"));
    eventually(|| valkey.command(&format!("PEXPIRETIME {lock}")) > first_end);

    relay.set_cut(true);
    let _held = other.lock(&key("all")).unwrap();
    other.put(&key("a"), b"newer").unwrap();
    relay.set_cut(false);
    eventually(|| stalled.get(&key("a")).is_ok());
    assert!(stalled.put(&key("a"), b"older").unwrap_err().to_string().contains("ran out"));
    stalled.take(&key("a")).unwrap_err();
    drop(lapsed);
    assert_eq!(read(&stalled, "a").unwrap(), "newer");
    assert_eq!(valkey.command(&format!("EXISTS {lock}")), ":1");
}

#[test]
#[ignore = "needs valkey-server"]
fn a_write_whose_reply_is_lost_happens_once() {
    let valkey = Valkey::start();
    let (relay, other) = (Relay::to(&valkey), open(&valkey.url()));
    let store = relay.store();
    store.put(&key("a"), b"approved").unwrap();
    relay.lose(b"approved\r\n", |_| {});
    assert_eq!(store.take(&key("a")).unwrap().unwrap(), b"approved");
    assert!(relay.faults.lose.lock().unwrap().is_none());
    assert_eq!(read(&store, "a"), None);

    relay.lose(b":1\r\n", move |_| assert!(other.take(&key("a")).unwrap().is_some()));
    store.put(&key("a"), b"spent meanwhile").unwrap();
    assert_eq!(read(&store, "a"), None);
}

#[test]
#[ignore = "needs valkey-server"]
fn a_take_that_fails_is_undone_once_the_server_is_in_reach() {
    let mut valkey = Valkey::start();
    let relay = Relay::to(&valkey);
    let (store, other) = (relay.store(), open(&valkey.url()));
    other.put(&key("a"), b"approved").unwrap();
    relay.lose(b"approved\r\n", |faults| faults.is_cut.store(true, Ordering::SeqCst));
    store.take(&key("a")).unwrap_err();
    valkey.restart();
    assert_eq!(read(&other, "a"), None);

    relay.set_cut(false);
    eventually(|| read(&other, "a").is_some());
    assert_eq!(other.take(&key("a")).unwrap().unwrap(), b"approved");
    assert_eq!(read(&store, "a"), None);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn the_builder_uses_its_configs_store_and_keeps_local_kinds_in_files() {
    let (valkey, home) = (Valkey::start(), tempfile::tempdir().unwrap());
    let folders = Folders::under(home.path());
    let file = format!("store.url = '{}'", valkey.url());
    std::fs::write(folders.user_file(), file).unwrap();
    let config = Config::from_file(folders.user_file()).unwrap();
    assert!(!format!("{config:?}").contains("redis"));
    let store = ConfiguredStore::open(&config.store, &folders).unwrap();
    store.put(&RecordKey::new("trust", ["a"]), b"").unwrap();

    let server = RmcpServer::new(Era::Modern).listen();
    let builder = pegboard::builder().config(config).folders(&folders);
    let toolkit = builder.server(crate::http(&server)).build().unwrap();
    toolkit.search("anything").await.unwrap();
    toolkit.shutdown().await;
    assert!(valkey.command("KEYS pegboard:records:*").ends_with("\npegboard:records:catalogue"));
    let kinds = std::fs::read_dir(&folders.state).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(kinds.collect::<Vec<_>>(), ["trust"]);
}
