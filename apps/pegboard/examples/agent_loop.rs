//! Pegboard's side of an agent loop. The two tool calls are written out, where a model would make them.
//!
//! `cargo run --example agent_loop --features demo`

use pegboard::{Mode, Provider, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let toolkit = pegboard::builder().server(pegboard::demo::server()).build()?;

    let tools = toolkit.declarations(Provider::Anthropic, Mode::Search).await?;
    println!("In each request: {}", json!({ "tools": tools }));

    for (name, input) in [
        ("search_tools", json!({ "query": "prime factors", "limit": 1 })),
        (
            "call_tool",
            json!({ "name": "factorize", "server": "demo", "arguments": { "number": 2026 } }),
        ),
    ] {
        let reply = toolkit.run_model_call(name, input).await;
        println!(
            "After {name}: {}",
            json!({ "type": "tool_result", "content": reply.text, "is_error": reply.is_error })
        );
    }
    Ok(())
}
