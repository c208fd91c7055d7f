//! Each port's contract, on each of its adapters. The stdio and HTTP transports are in `interop`,
//! `Auth` is in `oauth`, and the terminal is among the command line's own tests.

use std::collections::HashMap;
use std::io;
use std::net::TcpListener;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use futures::future::{self, BoxFuture, FutureExt};
use pegboard::adapters::*;
use pegboard::gateway::Tokens;
use pegboard::ports::{Authenticator, HttpClient, Interaction, RecordKey, RecordStore, Runtime};
use pegboard::server::Caller;
use pegboard::testing::contract;
use pegboard::{Answer, Question, QuestionKind, ServerSpec};

use crate::stack::Stack;

async fn check_http(client: &dyn HttpClient, runtime: &dyn Runtime) {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    contract::http_client(client, runtime, &url, move || Ok(socket.accept()?.0)).await;
}

#[tokio::test]
async fn tokio_and_reqwest() {
    let runtime = TokioRuntime::current().unwrap();
    contract::runtime(&runtime).await;
    check_http(&ReqwestClient::new(), &runtime).await;
    #[cfg(unix)]
    contract::launcher(&runtime, &runtime).await;
}

#[test]
fn async_std_and_surf() {
    async_std::task::block_on(async {
        let runtime = AsyncStdRuntime::new();
        contract::runtime(&runtime).await;
        check_http(&SurfClient::new(), &runtime).await;
        #[cfg(unix)]
        contract::launcher(&runtime, &runtime).await;
    });
}

#[test]
fn rankers() {
    contract::ranker(&Bm25::new());
    contract::ranker(&Bm25f::new());
    contract::ranker(&Tantivy::in_memory());
    contract::ranker(&Tantivy::in_folder(tempfile::tempdir().unwrap().path()));
}

#[test]
fn record_stores() {
    let (memory, folder) = (MemoryStore::new(), tempfile::tempdir().unwrap());
    contract::record_store(|| memory.clone());
    contract::record_store(|| FsStore::new(folder.path().join("new")));
}

#[test]
fn a_count_in_a_file_leaves_nothing_behind_once_it_has_ended() {
    let folder = tempfile::tempdir().unwrap();
    let store = FsStore::new(folder.path());
    let minute = Duration::from_secs(60);
    let now = SystemTime::now();
    let current = RecordKey::new("count", ["current"]);
    store.increment(&current, minute, now).unwrap();
    store.increment(&RecordKey::new("count", ["ended"]), minute, now - minute).unwrap();
    store.prune();
    assert_eq!(std::fs::read_dir(folder.path().join("count")).unwrap().count(), 1);
    assert_eq!(store.increment(&current, minute, now).unwrap().total, 2);
}

#[test]
fn the_in_process_transport() {
    Stack::each(async |stack| {
        contract::transport(
            &stack.toolkit(ServerSpec::in_process("s", contract::transport_server()), None),
        )
        .await;
    });
}

#[test]
fn skill_stores_and_sources() {
    let (store, source) = (MemorySkills::new(), MemorySkills::new());
    contract::skill_store(&store, |folder, path, bytes| store.write(folder, path, bytes));
    contract::skill_source(&source, |folder, path, bytes| source.write(folder, path, bytes));

    let write_in = |root: std::path::PathBuf| {
        move |folder: &str, path: &str, bytes: &[u8]| {
            let path = root.join(folder).join(path);
            std::fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| std::fs::write(path, bytes))
                .unwrap();
        }
    };
    let scratch = tempfile::tempdir().unwrap();
    let [store, source] = ["store", "source"].map(|name| scratch.path().join(name));
    contract::skill_store(&FsSkillStore::new(&store), write_in(store));
    contract::skill_source(&SkillFolders::new([&source]), write_in(source));
}

/// Checks what `wrap` makes of a gateway's stored tokens.
async fn check_tokens<A: Authenticator>(wrap: impl Fn(Tokens) -> A) {
    let (runtime, folder) = (TokioRuntime::current().unwrap(), tempfile::tempdir().unwrap());
    let open = || Tokens::new(FsStore::new(folder.path()), runtime.clone());
    let mut issued = Vec::new();
    for caller in [Caller::new("ci", ["tools/files/*"]), Caller::new("admin", ["*"])] {
        issued.push((open().create(caller.name(), &caller.grants(), None).await.unwrap(), caller));
    }
    let revoke = async |token: &str| {
        let (_, caller) = issued.iter().find(|(secret, _)| secret == token).unwrap();
        open().revoke(caller.name()).await.unwrap();
    };
    contract::authenticator(&runtime, &wrap(open()), &issued, None, revoke).await;
}

#[tokio::test]
async fn authenticators() {
    check_tokens(|tokens| tokens).await;

    let (runtime, fixed) = (TokioRuntime::current().unwrap(), Caller::new("ci", ["tools/*"]));
    let issued = [("any token".to_owned(), fixed.clone())];
    contract::authenticator(&runtime, &fixed, &issued, Some(&fixed), async |_| {}).await;
}

#[tokio::test]
#[should_panic(expected = "a revoked token is refused at once")]
async fn an_authenticator_that_remembers_tokens_breaks_the_contract() {
    struct Cached(Tokens, Mutex<HashMap<Option<String>, Option<Caller>>>);

    impl Authenticator for Cached {
        fn authenticate<'a>(
            &'a self,
            token: Option<&'a str>,
        ) -> BoxFuture<'a, io::Result<Option<Caller>>> {
            let first_answer = move |caller| {
                self.1.lock().unwrap().entry(token.map(str::to_owned)).or_insert(caller).clone()
            };
            self.0.authenticate(token).map(move |caller| caller.map(first_answer)).boxed()
        }
    }

    check_tokens(|tokens| Cached(tokens, Mutex::default())).await;
}

#[tokio::test]
#[should_panic(expected = "only the person says yes")]
async fn an_interaction_that_approves_unasked_breaks_the_contract() {
    struct Hasty;

    impl Interaction for Hasty {
        fn can_answer(&self, kind: QuestionKind) -> bool {
            kind == QuestionKind::Approval
        }

        fn ask(&self, _: &Question) -> BoxFuture<'_, Answer> {
            future::ready(Answer::accept(())).boxed()
        }
    }

    contract::interaction(&TokioRuntime::current().unwrap(), &Hasty, |_, _| {}).await;
}
