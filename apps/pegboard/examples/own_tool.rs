//! A tool of your own, with state, that is searched and called like any other.
//!
//! `cargo run --example own_tool`

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use pegboard::server::{Server, TypedTool};
use pegboard::{ServerSpec, json};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Reserve {
    /// How many seats to reserve
    seats: u32,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let free = Arc::new(AtomicU32::new(10));
    let reserve =
        TypedTool::new("reserve", "Book seats for tonight", move |Reserve { seats }, _| {
            let taken = free
                .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |free| free.checked_sub(seats));
            async move {
                let before = taken.map_err(|free| format!("Only {free} seats are free"))?;
                Ok(format!("Booked, and {} are left", before - seats))
            }
        });
    let theatre = ServerSpec::in_process("theatre", Server::new().tool(reserve));
    let toolkit = pegboard::builder().server(theatre).build()?;

    let found =
        toolkit.search("book seats").await?.first().ok_or("no tool matches")?.tool.full_name();
    for _ in 0..2 {
        println!("{}", toolkit.call(&found, json!({ "seats": 6 })).await?.text());
    }
    Ok(())
}
