//! Pegboard as the client of rmcp, in both eras and on both transports.

use futures::StreamExt;
use futures::channel::mpsc;
use futures::future::{Either, join_all, select};
use pegboard::{Arguments, Command, ServerSpec, json};
use pegboard_tests::{Era, RmcpServer};

async fn exercise(server: ServerSpec, era: Era) {
    let toolkit = pegboard::builder().server(server).build().unwrap();
    let report = toolkit.servers().await.remove(0);
    assert_eq!(
        (report.protocol.map(|version| version.is_modern()), report.tools),
        (Some(era == Era::Modern), 3),
        "{report:?}"
    );
    assert_eq!(toolkit.search("integers").await.unwrap()[0].tool.full_name(), "s/add");

    let typed = Arguments::new().text("a", "9007199254740993").text("b", "2");
    assert_eq!(toolkit.call("s/add", typed).await.unwrap().text(), "9007199254740995");
    let sums =
        join_all((0..20).map(|n| toolkit.call("s/add", json!({ "a": n, "b": n })).into_future()))
            .await;
    assert!(
        sums.into_iter().map(|sum| sum.unwrap().text()).eq((0..20).map(|n| (2 * n).to_string()))
    );

    let (report, mut reports) = mpsc::unbounded();
    let waiting = toolkit
        .call("s/wait", ())
        .on_progress(move |progress| report.unbounded_send(progress.progress).unwrap());
    let Either::Right((Some(1.0), waiting)) = select(waiting.into_future(), reports.next()).await
    else {
        panic!("no progress")
    };
    drop(waiting);
    assert_eq!(toolkit.call("s/await_cancellation", ()).await.unwrap().text(), "cancelled");

    toolkit.shutdown().await;
    assert_eq!(toolkit.call("s/add", json!({ "a": 1, "b": 1 })).await.unwrap().text(), "2");
    toolkit.shutdown().await;
}

#[tokio::test]
async fn rmcp_on_stdio() {
    for era in [Era::Modern, Era::Legacy] {
        let command = Command::new(env!("CARGO_BIN_EXE_rmcp-server")).args([format!("{era:?}")]);
        exercise(ServerSpec::stdio("s", command), era).await;
    }
}

#[tokio::test]
async fn rmcp_on_http() {
    for era in [Era::Modern, Era::Legacy] {
        let listener = RmcpServer::new(era).listen();
        exercise(crate::http(&listener.url()), era).await;
    }
}
