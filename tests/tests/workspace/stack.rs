//! The two sets of adapters that every end-to-end test runs on.

use pegboard::adapters::{AsyncStdRuntime, Bm25, ReqwestClient, SurfClient, Tantivy, TokioRuntime};
use pegboard::{ServerSpec, Toolkit};
use pegboard_tests::TestCa;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Stack {
    Tokio,
    AsyncStd,
}

impl Stack {
    /// Runs `test` on each stack's own executor, in a thread that a panic names.
    pub(crate) fn each(test: impl AsyncFn(Self) + Sync) {
        let run = |stack| match stack {
            Self::Tokio => tokio::runtime::Runtime::new().unwrap().block_on(test(stack)),
            Self::AsyncStd => async_std::task::block_on(test(stack)),
        };
        std::thread::scope(|scope| {
            for stack in [Self::Tokio, Self::AsyncStd] {
                std::thread::Builder::new()
                    .name(format!("{stack:?}"))
                    .spawn_scoped(scope, move || run(stack))
                    .unwrap();
            }
        });
    }

    pub(crate) fn toolkit(self, server: ServerSpec, ca: Option<&TestCa>) -> Toolkit {
        let builder = pegboard::builder().server(server);
        let builder = match self {
            Self::Tokio => {
                let runtime = TokioRuntime::current().unwrap();
                let http = ca.map_or_else(ReqwestClient::new, |ca| {
                    ReqwestClient::new().trust(ca.pem.as_bytes()).unwrap()
                });
                builder.runtime(runtime.clone()).launcher(runtime).http(http).ranker(Bm25::new())
            }
            Self::AsyncStd => {
                let runtime = AsyncStdRuntime::new();
                let http = ca.map_or_else(SurfClient::new, |ca| {
                    SurfClient::new().trust(ca.pem.as_bytes()).unwrap()
                });
                builder
                    .runtime(runtime.clone())
                    .launcher(runtime)
                    .http(http)
                    .ranker(Tantivy::in_memory())
            }
        };
        builder.build().unwrap()
    }
}
