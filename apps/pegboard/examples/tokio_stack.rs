//! tokio, reqwest and BM25: the default features.
//!
//! `cargo run --example tokio_stack -- CONFIG QUERY ARGUMENTS` calls the tool that best fits QUERY.

use pegboard::Arguments;
use pegboard::config::Config;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, config, query, arguments] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: CONFIG QUERY ARGUMENTS".into());
    };
    let toolkit = pegboard::builder().config(Config::from_file(config)?).build()?;
    let hits = toolkit.search(query).await?;
    hits.problems().iter().for_each(|problem| eprintln!("{problem}"));
    let best = hits.first().ok_or("no tool matches")?.tool.full_name();
    let result = toolkit.call(&best, Arguments::from_json(arguments)?).await;
    toolkit.shutdown().await;
    println!("{best}: {}", result?.text());
    Ok(())
}
