//! `model pull`.

use pegboard::adapters::minilm::HUB;
use pegboard::adapters::{MiniLm, TokioRuntime};
use pegboard::text::printable;
use serde_json::json;

use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::wiring;

pub(crate) async fn pull(context: &Context<'_>) -> Result<Exit, CliError> {
    // Hugging Face's own tools take a mirror from this variable.
    let hub = std::env::var("HF_ENDPOINT")
        .ok()
        .filter(|hub| !hub.is_empty())
        .unwrap_or_else(|| HUB.to_owned());
    let (model, http, runtime) = (
        MiniLm::new(&context.model),
        wiring::http_client(None),
        TokioRuntime::new(tokio::runtime::Handle::current()),
    );
    let count = context.output.spinner.counter("kB");
    let download =
        model.download(&hub, &http, &runtime, |done, total| count(done / 1000, total / 1000));
    let downloaded = context.wait("downloading all-MiniLM-L6-v2", download).await?;
    let path = context.model.display().to_string();
    if context.output.json {
        context.output.print_json(&json!({ "path": path, "downloaded": downloaded }))?;
    } else {
        context.output.note(if downloaded {
            "the model is downloaded and checked"
        } else {
            "the model is there already, and checked"
        });
        context.output.print(&printable(&path))?;
    }
    Ok(Exit::Done)
}
