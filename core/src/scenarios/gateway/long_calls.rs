//! Keeping a host waiting while a tool runs.

use super::*;

/// Reports the progress 0 after 25 seconds and 1 after 26, and ends after 50.
async fn before_a_slow_tool(world: &World) -> Host {
    let program = Program::new(world, async |pipes| {
        let call = pipes.serve_until("tools/call", modern).await;
        for (pause, message) in
            [(25, progress(&call, 0)), (1, progress(&call, 1)), (24, text(&call, "done"))]
        {
            pipes.world.pass(pause).await;
            pipes.print(message);
        }
        pipes.serve(modern).await
    });
    host(world, &program, Mode::Direct, |_| {}).await
}

#[test]
fn progress_comes_every_ten_seconds_and_always_grows() {
    for is_legacy in [false, true] {
        World::run(async |world| {
            let host = before_a_slow_tool(world).await.in_era(is_legacy).await;
            let mut heard = host.begin("tools/call", json!({ "name": "s_work" })).await;
            let mut reports = Vec::new();
            while let Some(progress) = heard.next().await.unwrap()["params"]["progress"].as_f64() {
                reports.push((world.seconds(), progress));
            }
            let times: Vec<_> = reports.iter().map(|(time, _)| *time).collect();
            assert_eq!(times, [10, 20, 25, 26, 36, 46]);
            assert!(reports.is_sorted_by(|a, b| a.1 < b.1) && reports[3].1 == 1.0, "{reports:?}");
        });
    }
}

#[test]
fn a_host_that_wants_no_progress_still_gets_a_live_stream() {
    World::run(async |world| {
        let host = before_a_slow_tool(world).await;
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "s_work", "_meta": meta } });
        let headers = [
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", "tools/call"),
            ("mcp-name", "s_work"),
        ];
        let response = host.endpoint.handle(host.post(&headers, call.to_string())).await;
        assert_eq!(world.seconds(), 10);
        let ResponseBody::Stream(chunks) = response.into_body() else { panic!("it is no stream") };
        let chunks: Vec<_> = chunks.collect().await;
        let (last, comments) = chunks.split_last().unwrap();
        assert!(comments.len() >= 3 && comments.iter().all(|chunk| chunk == ":\n\n"));
        assert!(String::from_utf8_lossy(last).contains("done"));
    });
}
