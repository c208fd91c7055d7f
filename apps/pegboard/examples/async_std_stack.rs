//! async-std, surf and tantivy, with no tokio in the build.
//!
//! ```sh
//! cargo run -p pegboard --no-default-features --features async-std,surf,tantivy,config \
//!     --example async_std_stack -- CONFIG QUERY ARGUMENTS
//! ```

use pegboard::adapters::{AsyncStdRuntime, SurfClient, Tantivy};
use pegboard::config::Config;
use pegboard::{Arguments, Toolkit};

type Error = Box<dyn std::error::Error>;

fn main() -> Result<(), Error> {
    let [_, config, query, arguments] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: CONFIG QUERY ARGUMENTS".into());
    };
    // With only these features on they are the defaults. Naming them works whatever else is on.
    let toolkit = pegboard::builder()
        .runtime(AsyncStdRuntime::new())
        .launcher(AsyncStdRuntime::new())
        .http(SurfClient::new())
        .ranker(Tantivy::in_memory())
        .config(Config::from_file(config)?)
        .build()?;
    async_std::task::block_on(async {
        let outcome = call_the_best(&toolkit, query, arguments).await;
        toolkit.shutdown().await;
        outcome
    })
}

async fn call_the_best(toolkit: &Toolkit, query: &str, arguments: &str) -> Result<(), Error> {
    let best = toolkit.search(query).await?.first().ok_or("no tool matches")?.tool.full_name();
    println!("{best}: {}", toolkit.call(&best, Arguments::from_json(arguments)?).await?.text());
    Ok(())
}
