//! Each port's contract, on each of its adapters. The stdio and HTTP transports are in `interop`.

use std::net::TcpListener;

use pegboard::ServerSpec;
use pegboard::adapters::*;
use pegboard::ports::{HttpClient, Runtime};
use pegboard::testing::contract;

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
