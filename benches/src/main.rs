//! Criterion benches. They make their own data, so `cargo bench` needs nothing else.

#![expect(clippy::unwrap_used, reason = "a bench that can't run should stop")]

mod catalogue;

use std::hint::black_box;
use std::time::Duration;

use catalogue::{Catalogue, HashedWords};
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use pegboard::adapters::{Bm25, Bm25f, MiniLm, Tantivy};
use pegboard::config::Folders;
use pegboard::ports::{Embedder, Ranker};
use pegboard::search::{Hybrid, tokens, words};
use pegboard::{json, wire};

type NewRanker = fn() -> Box<dyn Ranker>;

/// `hybrid` has a stand-in embedder here, so that this measures Pegboard's part. `model` has the rest.
const RANKERS: [(&str, NewRanker); 4] = [
    ("bm25", || Box::new(Bm25::new())),
    ("bm25f", || Box::new(Bm25f::new())),
    ("tantivy", || Box::new(Tantivy::in_memory())),
    ("hybrid", || Box::new(Hybrid::new(Bm25f::new(), HashedWords))),
];

fn main() {
    let criterion = Criterion::default()
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3));
    let mut criterion = criterion.configure_from_args();
    for bench in [rankers, model, text, event_stream, call] {
        bench(&mut criterion);
    }
    criterion.final_summary();
}

fn rankers(criterion: &mut Criterion) {
    for size in [100, 10_000, 100_000] {
        let catalogue = Catalogue::new(size);
        let documents = catalogue.documents();
        for (name, ranker) in RANKERS {
            let mut build = criterion.benchmark_group("build");
            build
                .sample_size(10)
                .sampling_mode(SamplingMode::Flat)
                .throughput(Throughput::Elements(size as u64));
            // A new ranker each time, since `hybrid` remembers its vectors.
            build.bench_function(BenchmarkId::new(name, size), |bencher| {
                bencher.iter(|| ranker().index(&documents).unwrap())
            });
            build.finish();

            let (mut index, mut queries) = (None, catalogue.queries.iter().cycle());
            criterion.benchmark_group("query").bench_function(
                BenchmarkId::new(name, size),
                |bencher| {
                    let index = index.get_or_insert_with(|| ranker().index(&documents).unwrap());
                    bencher.iter(|| index.search(queries.next().unwrap(), 5, &|_| true).unwrap());
                },
            );
        }
    }
}

/// Runs only where `pegboard model pull` has.
fn model(criterion: &mut Criterion) {
    let Some(model) = Folders::locate()
        .ok()
        .map(|folders| MiniLm::new(folders.model()))
        .filter(MiniLm::is_present)
    else {
        return;
    };
    criterion.bench_function("model/query", |bencher| {
        bencher.iter(|| model.embed_query(black_box("make a folder for my notes")).unwrap())
    });
}

fn text(criterion: &mut Criterion) {
    let text = "getUserByID reads one user's profile from the HTTPServer, with größe and 天气. "
        .repeat(100);
    let mut group = criterion.benchmark_group("text");
    group.throughput(Throughput::Bytes(text.len() as u64));
    group.bench_function("tokens", |bencher| bencher.iter(|| tokens(black_box(&text)).count()));
    group.bench_function("words", |bencher| {
        bencher.iter(|| words(black_box(&text), |word| _ = black_box(word)))
    });
}

fn event_stream(criterion: &mut Criterion) {
    let progress = json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": { "progressToken": 1, "progress": 1 } });
    let result = json!({ "jsonrpc": "2.0", "id": 1, "result": { "content": [{ "type": "text", "text": "x".repeat(10_000) }] } });
    let body = format!("event: message\r\ndata: {progress}\r\n\r\n").repeat(100)
        + &format!("data: {result}\n\n");
    let mut group = criterion.benchmark_group("sse");
    group.throughput(Throughput::Bytes(body.len() as u64));
    group.bench_function("parse", |bencher| {
        bencher.iter(|| wire::parse_body(black_box(body.as_bytes())).unwrap())
    });
}

fn call(criterion: &mut Criterion) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let toolkit = runtime
        .block_on(async { pegboard::builder().server(pegboard::demo::server()).build().unwrap() });
    criterion.bench_function("call/in-process", |bencher| {
        bencher.iter(|| {
            runtime
                .block_on(toolkit.call("demo/add", json!({ "a": 1, "b": 2 })).into_future())
                .unwrap()
        });
    });
}
