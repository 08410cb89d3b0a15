//! Counts and times of requests, in the text format of Prometheus. No label holds a caller's text.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use parking_lot::Mutex;

use super::observe::Request;

/// The upper bounds of the histogram, in seconds.
const BUCKETS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0];

#[derive(Default)]
pub(super) struct Metrics(Mutex<Series>);

#[derive(Default)]
struct Series {
    /// By method, route and status.
    requests: BTreeMap<(&'static str, &'static str, u16), u64>,
    /// By method and route.
    durations: BTreeMap<(&'static str, &'static str), Histogram>,
    /// By tool, and whether it failed.
    tool_calls: BTreeMap<(&'static str, bool), u64>,
}

#[derive(Default)]
struct Histogram {
    /// How many took no longer than each bound.
    within: [u64; BUCKETS.len()],
    count: u64,
    seconds: f64,
}

/// The text of a scrape.
#[derive(Default)]
pub(super) struct Exposition(pub(super) String);

impl Exposition {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        let _ = writeln!(self.0, "# HELP hotmem_{name} {help}\n# TYPE hotmem_{name} {kind}");
    }

    fn sample(&mut self, name: &str, labels: &str, value: impl Display) {
        let labels = if labels.is_empty() { String::new() } else { format!("{{{labels}}}") };
        let _ = writeln!(self.0, "hotmem_{name}{labels} {value}");
    }

    /// A family with one sample.
    pub(super) fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help);
        self.sample(name, "", value);
    }
}

impl Metrics {
    pub(super) fn note(&self, request: &Request) {
        let (series, seconds) = (&mut *self.0.lock(), request.ms / 1000.0);
        *series.requests.entry((request.method, request.route, request.status)).or_default() += 1;
        if let Some(tool) = request.outcome.tool {
            *series.tool_calls.entry((tool, request.outcome.error.is_some())).or_default() += 1;
        }
        let histogram = series.durations.entry((request.method, request.route)).or_default();
        histogram.within.iter_mut().zip(BUCKETS).for_each(|(count, bound)| *count += u64::from(seconds <= bound));
        (histogram.count, histogram.seconds) = (histogram.count + 1, histogram.seconds + seconds);
    }

    pub(super) fn expose(&self) -> Exposition {
        let (series, mut text) = (self.0.lock(), Exposition::default());
        text.family("build_info", "gauge", "The version of the server.");
        text.sample("build_info", &format!(r#"version="{}""#, crate::VERSION), 1);
        text.family("http_requests_total", "counter", "Requests that were answered.");
        for ((method, route, status), count) in &series.requests {
            text.sample(
                "http_requests_total",
                &format!(r#"method="{method}",route="{route}",status="{status}""#),
                count,
            );
        }
        text.family("http_request_duration_seconds", "histogram", "From a request's head to its reply.");
        for ((method, route), Histogram { within, count, seconds }) in &series.durations {
            let labels = format!(r#"method="{method}",route="{route}""#);
            let bounds = BUCKETS.iter().map(f64::to_string).chain(["+Inf".into()]);
            for (bound, count) in bounds.zip(within.iter().chain([count])) {
                text.sample("http_request_duration_seconds_bucket", &format!(r#"{labels},le="{bound}""#), count);
            }
            text.sample("http_request_duration_seconds_sum", &labels, seconds);
            text.sample("http_request_duration_seconds_count", &labels, count);
        }
        text.family("mcp_tool_calls_total", "counter", "Calls of MCP tools over HTTP.");
        for ((tool, has_failed), count) in &series.tool_calls {
            let outcome = if *has_failed { "error" } else { "ok" };
            text.sample("mcp_tool_calls_total", &format!(r#"tool="{tool}",outcome="{outcome}""#), count);
        }
        text
    }
}
