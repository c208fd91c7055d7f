//! The rmcp test server on stdio. With the argument `Legacy` it speaks only 2025-11-25.

use pegboard_tests::{Era, RmcpServer};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let era = if std::env::args().any(|argument| argument == "Legacy") {
        Era::Legacy
    } else {
        Era::Modern
    };
    RmcpServer::new(era).serve_stdio().await;
}
