//! The counters in Prometheus's text format.

use crate::stats::{cpu_seconds, memory_bytes};
use crate::{Inner, lock};

fn label(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}

fn family(
    name: &str,
    kind: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, f64)>,
) -> String {
    let samples: String = samples
        .into_iter()
        .map(|(after_name, value)| format!("{name}{after_name} {value}\n"))
        .collect();
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{samples}")
}

impl Inner {
    pub(crate) fn metrics(&self) -> String {
        let mut calls = Vec::new();
        let mut in_flight = Vec::new();
        let mut durations = Vec::new();
        for (server, tools) in &lock(&self.stats).series {
            for (tool, series) in tools {
                let labels = format!(r#"server="{}",tool="{}""#, label(server), label(tool));
                let latency = &series.total.latency;
                calls.extend(series.total.outcomes.iter().map(|(outcome, count)| {
                    (format!(r#"{{{labels},outcome="{outcome}"}}"#), *count as f64)
                }));
                in_flight.push((format!("{{{labels}}}"), series.in_flight as f64));
                if let Some(timings) = latency.timings() {
                    let quantiles = [(0.5, timings.p50), (0.95, timings.p95), (0.99, timings.p99)];
                    for (quantile, millis) in quantiles {
                        let labels = format!(r#"{{{labels},quantile="{quantile}"}}"#);
                        durations.push((labels, millis / 1e3));
                    }
                }
                durations.extend([
                    (format!("_sum{{{labels}}}"), latency.sum_ms / 1e3),
                    (format!("_count{{{labels}}}"), latency.count as f64),
                ]);
            }
        }
        let alone = |value: Option<f64>| value.map(|value| (String::new(), value));
        [
            family("pegboard_calls_total", "counter", "Tool calls that have ended.", calls),
            family("pegboard_calls_in_flight", "gauge", "Tool calls that have not.", in_flight),
            family(
                "pegboard_call_duration_seconds",
                "summary",
                "How long calls took, since the start.",
                durations,
            ),
            family(
                "pegboard_uptime_seconds",
                "gauge",
                "Time since the start.",
                alone(Some(self.uptime() as f64)),
            ),
            family(
                "process_resident_memory_bytes",
                "gauge",
                "Memory in use.",
                alone(memory_bytes().map(|bytes| bytes as f64)),
            ),
            family("process_cpu_seconds_total", "counter", "CPU time used.", alone(cpu_seconds())),
        ]
        .concat()
    }
}
