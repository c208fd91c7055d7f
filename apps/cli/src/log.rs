//! The library's log, on stderr, in the same form as our own messages.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use console::style;
use pegboard::diagnostics::{self, Diagnostics};
use tokio::sync::broadcast;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::spinner::Spinner;

pub(crate) fn start(verbose: bool, stderr: Spinner) {
    // Other crates' logs hold whole URLs and headers.
    let ours =
        Targets::new().with_target("pegboard", if verbose { Level::DEBUG } else { Level::WARN });
    let log =
        tracing_subscriber::fmt::layer().event_format(Labelled).with_writer(move || stderr.clone());
    tracing_subscriber::registry()
        .with(log.with_filter(ours))
        .with(Kept.with_filter(Targets::new().with_target("pegboard", Level::WARN)))
        .try_init()
        .ok();
}

/// Where warnings are also kept, once diagnostics are on.
pub(crate) static DIAGNOSTICS: OnceLock<Diagnostics> = OnceLock::new();

static WARNINGS: LazyLock<broadcast::Sender<String>> = LazyLock::new(|| broadcast::Sender::new(16));

/// Runs `work`, and also gives the last warnings that were logged meanwhile.
pub(crate) async fn with_warnings<F: Future>(work: F) -> (F::Output, Vec<String>) {
    let mut logged = WARNINGS.subscribe();
    let output = work.await;
    (output, (0..logged.len()).filter_map(|_| logged.try_recv().ok()).collect())
}

struct Kept;

impl<S: Subscriber> Layer<S> for Kept {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        if DefaultFields::new().format_fields(Writer::new(&mut message), event).is_err() {
            return;
        }
        if let Some(diagnostics) = DIAGNOSTICS.get() {
            diagnostics.log(diagnostics::Level::Warn, &message);
        }
        WARNINGS.send(message).ok();
    }
}

struct Labelled;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Labelled
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let label = if *event.metadata().level() <= Level::WARN {
            style("warning:").yellow()
        } else {
            style("debug:").dim()
        };
        write!(line, "{} ", label.for_stderr())?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
