//! `bench`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use pegboard::bench::{BadLine, Dataset, Quality, Report, cold_ranker};
use pegboard::config::read_text_file;
use pegboard::{BuildError, Error, RANKERS};
use serde::Serialize;

use crate::args;
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::table::{Cell, Table};

const HEADING: &[&str] = &["RANKER", "HIT@1", "HIT@5", "NDCG@10", "BUILD MS", "P50 µS", "P99 µS"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    ranker: &'a str,
    hit1: Option<f64>,
    hit5: Option<f64>,
    ndcg10: Option<f64>,
    build_ms: f64,
    p50_us: f64,
    p99_us: f64,
}

#[derive(Serialize)]
struct Hits<'a> {
    ranker: &'a str,
    query: &'a str,
    hits: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    weak: bool,
}

pub(crate) async fn bench(context: &Context<'_>, args: args::Bench) -> Result<Exit, CliError> {
    let dataset = Arc::new(dataset(context, &args).await?);
    let mut rankers = Vec::new();
    for name in if args.ranker.is_empty() {
        RANKERS.to_vec()
    } else {
        args.ranker.iter().map(String::as_str).collect()
    } {
        match cold_ranker(name, &context.model, context.output.spinner.counter("tools embedded")) {
            Err(error @ BuildError::NoModel(_)) if args.ranker.is_empty() => {
                context.output.note(format_args!("skipping: {error}"))
            }
            ranker => rankers.push((name, ranker?)),
        }
    }
    let unwritable = |path: &Path, error: io::Error| {
        CliError::Usage(format!("can't write {}: {error}", path.display()))
    };
    // Opened first, so that a bad path is told before minutes of work.
    let hits_file = args.hits.as_deref().map(|path| {
        open_hits(path, &args).map(|file| (path, file)).map_err(|error| unwritable(path, error))
    });
    let hits_file = hits_file.transpose()?;

    let mut reports = Vec::new();
    for (name, ranker) in rankers {
        let dataset = Arc::clone(&dataset);
        let measured = tokio::task::spawn_blocking(move || dataset.measure(&*ranker));
        let measured = async {
            measured
                .await
                .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
                .map_err(Error::from)
        };
        reports.push((name, context.wait(name, measured).await?));
    }
    if let Some((path, file)) = hits_file {
        write_hits(file, &reports).map_err(|error| unwritable(path, error))?;
    }
    let rows: Vec<Row<'_>> = reports.iter().map(|(name, report)| Row::new(name, report)).collect();
    if context.output.json {
        context.output.print_json(&rows)?;
    } else {
        context
            .output
            .print_table(&rows.iter().map(Row::cells).collect::<Table>().with_heading(HEADING))?;
    }
    Ok(Exit::Done)
}

async fn dataset(context: &Context<'_>, args: &args::Bench) -> Result<Dataset, CliError> {
    let read = |path: &Path| {
        read_text_file(path, context.limits.list_bytes)
            .map_err(|error| CliError::Usage(format!("can't read {}: {error}", path.display())))
    };
    let in_file = |path: &Path, bad: BadLine| CliError::Usage(format!("{}, {bad}", path.display()));
    let dataset = match &args.tools {
        Some(path) => Dataset::from_jsonl(&read(path)?).map_err(|bad| in_file(path, bad))?,
        None => {
            let tools = context.wait("listing tools", context.toolkit.tools()).await?;
            context.output.check(&tools)?;
            Dataset::from_toolkit(&context.toolkit, &tools)
        }
    };
    match &args.queries {
        _ if dataset.documents().is_empty() => Err(CliError::Usage(
            "there are no tools to search. Give a file of them with --tools.".to_owned(),
        )),
        Some(path) => dataset.with_queries(&read(path)?).map_err(|bad| in_file(path, bad)),
        None => Ok(dataset),
    }
}

/// What the file holds stays until there are hits to replace it.
fn open_hits(path: &Path, args: &args::Bench) -> io::Result<File> {
    let real = path.canonicalize().ok();
    if args
        .tools
        .iter()
        .chain(&args.queries)
        .any(|input| real.is_some() && input.canonicalize().ok() == real)
    {
        return Err(io::Error::other("--hits would overwrite an input"));
    }
    File::options().append(true).create(true).open(path)
}

fn write_hits(file: File, reports: &[(&str, Report)]) -> io::Result<()> {
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    let mut file = BufWriter::new(file);
    for (ranker, report) in reports {
        for (query, hits) in &report.hits {
            let weak = report.weak.contains(query);
            serde_json::to_writer(&mut file, &Hits { ranker, query, hits, weak })?;
            writeln!(file)?;
        }
    }
    file.flush()
}

impl<'a> Row<'a> {
    fn new(ranker: &'a str, report: &Report) -> Self {
        let rounded = |value: f64| (value * 1000.0).round() / 1000.0;
        let score = |pick: fn(Quality) -> f64| report.quality.map(pick).map(rounded);
        Self {
            ranker,
            hit1: score(|quality| quality.hit1),
            hit5: score(|quality| quality.hit5),
            ndcg10: score(|quality| quality.ndcg10),
            build_ms: rounded(report.build.as_secs_f64() * 1e3),
            p50_us: rounded(report.p50.as_secs_f64() * 1e6),
            p99_us: rounded(report.p99.as_secs_f64() * 1e6),
        }
    }

    fn cells(&self) -> [Cell; 7] {
        let cell = |value: Option<f64>| {
            Cell::plain(&value.map_or("-".to_owned(), |value| format!("{value:.1}")))
        };
        let [build, p50, p99] = [self.build_ms, self.p50_us, self.p99_us].map(Some).map(cell);
        [
            Cell::name(self.ranker),
            cell(self.hit1),
            cell(self.hit5),
            cell(self.ndcg10),
            build,
            p50,
            p99,
        ]
    }
}
