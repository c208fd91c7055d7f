//! Pegboard as the client of rmcp: both stacks, both eras, and stdio, HTTP and HTTPS.

use pegboard::testing::contract;
use pegboard::{Command, Remote, ServerSpec, Toolkit, json};
use pegboard_tests::{Era, RmcpServer, TestCa};

use crate::stack::Stack;

const ERAS: [Era; 2] = [Era::Modern, Era::Legacy];

async fn exercise(toolkit: Toolkit, era: Era) {
    let report = toolkit.servers().await.remove(0);
    assert_eq!(
        report.protocol.map(|version| version.is_modern()),
        Some(era == Era::Modern),
        "{report:?}"
    );
    assert_eq!(toolkit.search("integers").await.unwrap()[0].tool.full_name(), "s/add");
    contract::transport(&toolkit).await;
    assert_eq!(
        toolkit.call("s/add", json!({ "a": 1, "b": 1 })).await.unwrap().text(),
        "2",
        "it starts again after a shutdown"
    );
    toolkit.shutdown().await;
}

#[test]
fn rmcp_on_stdio() {
    Stack::each(async |stack| {
        for era in ERAS {
            let command =
                Command::new(env!("CARGO_BIN_EXE_rmcp-server")).args([format!("{era:?}")]);
            exercise(stack.toolkit(ServerSpec::stdio("s", command), None), era).await;
        }
    });
}

#[test]
fn rmcp_on_http_and_https() {
    Stack::each(async |stack| {
        for era in ERAS {
            let (plain, ca) = (RmcpServer::new(era).listen(), TestCa::new());
            exercise(stack.toolkit(crate::http(&plain), None), era).await;
            let secure = ca.front(&plain);
            exercise(stack.toolkit(crate::http(&secure), Some(&ca)), era).await;
        }
    });
}

#[test]
fn a_certificate_from_a_stranger_or_for_another_name_is_refused() {
    Stack::each(async |stack| {
        let (plain, ca) = (RmcpServer::new(Era::Modern).listen(), TestCa::new());
        let secure = ca.front(&plain);
        let by_another_name = Remote::new(&secure.url().replace("127.0.0.1", "localhost")).unwrap();
        for (server, trusted) in
            [(crate::http(&secure), &TestCa::new()), (ServerSpec::http("s", by_another_name), &ca)]
        {
            let error = stack.toolkit(server, Some(trusted)).call("s/add", ()).await.unwrap_err();
            assert!(error.to_string().contains("certificate") && !error.may_have_run(), "{error}");
        }
    });
}

#[test]
fn a_handle_works_from_any_thread_and_executor() {
    fn shared<T: Clone + Send + Sync + 'static>(handle: &T) -> T {
        handle.clone()
    }
    let listener = RmcpServer::new(Era::Modern).listen();
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let build = || pegboard::builder().server(crate::http(&listener)).build().unwrap();
    for toolkit in [build(), tokio.block_on(async { build() })] {
        let call = shared(&toolkit).run_model_call("s_add", json!({ "a": 2, "b": 3 }));
        assert_eq!(async_std::task::block_on(async_std::task::spawn(call)).text, "5");
    }
}
