//! `server_stats`, and the counters behind it.

use std::collections::{BTreeMap, VecDeque};

use pegboard_core::ports::CallReport;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::histogram::{Histogram, Timings};
use crate::time::{MINUTE, Millis};
use crate::{Inner, lock};

pub(crate) const DESCRIPTION: &str = "Count this process's tool calls, failures by kind, calls in flight and latency, for each server and tool, and give its memory and CPU use.";
const DAY_MINUTES: i64 = 1440;
/// A server can list any number of tools, so not every one gets counters of its own.
const MOST_TOOLS: usize = 10_000;
const OTHER: &str = CallReport::UNLISTED;
const SHOWN_TOOLS: usize = 100;

#[derive(Default)]
pub(crate) struct Stats {
    /// By server, and then by tool.
    pub(crate) series: BTreeMap<String, BTreeMap<String, Series>>,
    tools: usize,
}

#[derive(Default)]
pub(crate) struct Series {
    pub(crate) in_flight: u64,
    pub(crate) total: Tally,
    minutes: VecDeque<(i64, Tally)>,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) outcomes: BTreeMap<String, u64>,
    pub(crate) latency: Histogram,
}

impl Tally {
    fn add(&mut self, outcome: &str, duration_ms: f64) {
        *slot(&mut self.outcomes, outcome) += 1;
        self.latency.add(duration_ms);
    }

    fn merge(&mut self, other: &Self) {
        for (outcome, count) in &other.outcomes {
            *slot(&mut self.outcomes, outcome) += count;
        }
        self.latency.merge(&other.latency);
    }
}

pub(crate) fn is_failure(outcome: &str) -> bool {
    !matches!(outcome, "ok" | "input-required" | "handed-over") && !outcome.ends_with("-pending")
}

fn slot<'a, T: Default>(map: &'a mut BTreeMap<String, T>, key: &str) -> &'a mut T {
    map.entry(key.to_owned()).or_default()
}

impl Stats {
    pub(crate) fn begin(&mut self, server: &str, tool: &str) {
        self.series(server, tool).in_flight += 1;
    }

    pub(crate) fn end(&mut self, call: &CallReport<'_>, now: Millis, duration_ms: f64) {
        let series = match call.server {
            Some(server) => self.series(server, call.tool),
            None => self.series("", OTHER),
        };
        if call.server.is_some() {
            series.in_flight = series.in_flight.saturating_sub(1);
        }
        let minute = now / MINUTE;
        if series.minutes.back().is_none_or(|(latest, _)| *latest < minute) {
            series.minutes.retain(|(then, _)| *then >= minute - DAY_MINUTES);
            series.minutes.push_back((minute, Tally::default()));
        }
        if let Some((_, latest)) = series.minutes.back_mut() {
            latest.add(call.outcome, duration_ms);
        }
        series.total.add(call.outcome, duration_ms);
    }

    fn series(&mut self, server: &str, tool: &str) -> &mut Series {
        let tools = slot(&mut self.series, server);
        let is_new = !tools.contains_key(tool);
        self.tools += usize::from(is_new);
        slot(tools, if is_new && self.tools > MOST_TOOLS { OTHER } else { tool })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Input {
    /// Count this minute and so many before it, instead of all since the start.
    #[schemars(range(min = 1, max = 1440))]
    last_minutes: Option<u16>,
    /// Count only this server's calls.
    server: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Output {
    uptime_seconds: u64,
    last_minutes: Option<u16>,
    total: Counts,
    servers: Vec<Row>,
    /// The hundred with the most failures, and then the most calls.
    tools: Vec<Row>,
    tools_left_out: usize,
    memory_bytes: Option<usize>,
    cpu_seconds: Option<f64>,
    coverage: Coverage,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Coverage {
    /// False if the process started inside the window. The source `access` goes further back.
    window_covered: bool,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    /// Null for a call that was for no known server.
    server: Option<String>,
    tool: Option<String>,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Counts {
    calls: u64,
    /// From kind to count.
    failures: BTreeMap<String, u64>,
    in_flight: u64,
    latency_ms: Option<Timings>,
}

#[derive(Default)]
struct Sum {
    tally: Tally,
    in_flight: u64,
}

impl Sum {
    fn add(&mut self, series: &Series, since: Option<i64>) {
        match since {
            Some(since) => {
                for (minute, tally) in &series.minutes {
                    if *minute >= since {
                        self.tally.merge(tally);
                    }
                }
            }
            None => self.tally.merge(&series.total),
        }
        self.in_flight += series.in_flight;
    }

    fn counts(self) -> Counts {
        let Self { tally: Tally { mut outcomes, latency }, in_flight } = self;
        let calls = outcomes.values().sum();
        outcomes.retain(|outcome, _| is_failure(outcome));
        Counts { calls, failures: outcomes, in_flight, latency_ms: latency.timings() }
    }
}

pub(crate) fn memory_bytes() -> Option<usize> {
    memory_stats::memory_stats().map(|memory| memory.physical_mem)
}

pub(crate) fn cpu_seconds() -> Option<f64> {
    cpu_time::ProcessTime::try_now().ok().map(|time| time.as_duration().as_millis() as f64 / 1e3)
}

impl Inner {
    pub(crate) fn stats(&self, input: &Input) -> Output {
        let since = input.last_minutes.map(|minutes| self.now() / MINUTE - i64::from(minutes));
        let mut total = Sum::default();
        let mut servers = Vec::new();
        let mut tools = Vec::new();
        for (server, own) in lock(&self.stats)
            .series
            .iter()
            .filter(|(server, _)| input.server.as_ref().is_none_or(|only| only == *server))
        {
            let row = |tool: Option<&String>, sum: Sum| Row {
                server: Some(server.clone()).filter(|server| !server.is_empty()),
                tool: tool.cloned(),
                counts: sum.counts(),
            };
            let mut of_server = Sum::default();
            for (tool, series) in own {
                let mut of_tool = Sum::default();
                of_tool.add(series, since);
                of_server.add(series, since);
                total.add(series, since);
                tools.push(row(Some(tool), of_tool));
            }
            servers.push(row(None, of_server));
        }
        let has_calls = |row: &Row| row.counts.calls + row.counts.in_flight > 0;
        servers.retain(has_calls);
        tools.retain(has_calls);
        tools.sort_by_key(|row| {
            std::cmp::Reverse((row.counts.failures.values().sum::<u64>(), row.counts.calls))
        });
        let tools_left_out = tools.len().saturating_sub(SHOWN_TOOLS);
        tools.truncate(SHOWN_TOOLS);
        let uptime_seconds = self.uptime();
        let last_minutes = input.last_minutes;
        let coverage = Coverage {
            window_covered: last_minutes
                .is_none_or(|minutes| uptime_seconds >= u64::from(minutes) * 60),
        };
        Output {
            uptime_seconds,
            last_minutes,
            total: total.counts(),
            servers,
            tools,
            tools_left_out,
            memory_bytes: memory_bytes(),
            cpu_seconds: cpu_seconds(),
            coverage,
        }
    }
}
