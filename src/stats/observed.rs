//! A log's own figures over time, to set beside simulated ones.

use serde::{Deserialize, Serialize};

use crate::logs::{ModelLog, Request};
use crate::units::Time;

const MOST_STEPS: usize = 60;
/// A period holds about this many requests at least, so that it has a tail.
const PERIOD_REQUESTS: u64 = 20;

/// A logged latency in seconds, by nearest rank.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    /// How many requests have it.
    pub requests: u64,
    /// The median.
    pub p50: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The 99th percentile.
    pub p99: f64,
}

/// The requests that arrived in one stretch of the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Period {
    /// When it starts, since the model's first request.
    pub start_s: f64,
    /// When it ends.
    pub end_s: f64,
    /// Requests a minute.
    pub rpm: f64,
    /// Cached tokens over input tokens.
    pub hit_ratio: Option<f64>,
    /// Time to the first token.
    pub ttft_s: Option<Percentiles>,
    /// Time to the last token.
    pub total_s: Option<Percentiles>,
}

/// Sums over the requests that have a cached count.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Hits {
    pub requests: u64,
    /// The rows with any cached token.
    pub hits: u64,
    pub input: u64,
    pub cached: u64,
}

impl Hits {
    pub(crate) fn of<'a>(requests: impl IntoIterator<Item = &'a Request>) -> Self {
        requests.into_iter().fold(Self::default(), Self::with)
    }

    pub(crate) fn with(self, request: &Request) -> Self {
        request.cached_tokens().map_or(self, |cached| Self {
            requests: self.requests + u64::from(request.calls),
            hits: self.hits + u64::from(cached > 0),
            input: self.input + u64::from(request.input_tokens),
            cached: self.cached + u64::from(cached),
        })
    }

    pub(crate) fn ratio(self) -> Option<f64> {
        (self.requests > 0).then(|| self.cached as f64 / self.input.max(1) as f64)
    }
}

pub(crate) fn percentiles(seconds: impl Iterator<Item = f64>) -> Option<Percentiles> {
    let mut seconds: Vec<f32> = seconds.map(|seconds| seconds as f32).collect();
    let count = seconds.len();
    let mut at = |percent: usize| {
        let (_, value, _) =
            seconds.select_nth_unstable_by((count * percent).div_ceil(100) - 1, f32::total_cmp);
        // By way of its shortest spelling, so that 0.8 does not become 0.800000011920929.
        value.to_string().parse().unwrap_or(f64::from(*value))
    };
    (count > 0).then(|| Percentiles { requests: count as u64, p50: at(50), p95: at(95), p99: at(99) })
}

/// The log in periods that are short enough for a chart.
pub(crate) fn timeline(log: &ModelLog) -> Vec<Period> {
    periods(log, MOST_STEPS)
}

/// The log in at most so many periods. There are none where its times are too coarse for a rate.
pub(crate) fn periods(log: &ModelLog, most: usize) -> Vec<Period> {
    if !log.clock.gives_rates() {
        return Vec::new();
    }
    let count = (log.calls() / PERIOD_REQUESTS).clamp(1, most as u64) as i64;
    let (span, tick) = (log.span(), log.clock.tick.max(Time::SECOND));
    // A row of a usage export must fall into one period whole.
    let (length, last) = match log.clock.is_summed {
        true => (tick * ((span.0 / tick.0 + count - 1) / count).max(1), span - Time(1)),
        false => (Time(span.0 / count + 1).max(Time::SECOND), span),
    };
    let mut rest = &log.requests[..];
    let period = |index: i64| {
        let (start, mut end) = (length * index, length * (index + 1));
        let requests =
            rest.split_off(..rest.partition_point(|request| request.arrival < end)).unwrap_or_default();
        if log.clock.is_summed {
            end = end.min(span).max(start + tick);
        }
        Period {
            start_s: start.secs(),
            end_s: end.secs(),
            rpm: requests.iter().map(|request| u64::from(request.calls)).sum::<u64>() as f64
                / (end - start).minutes(),
            hit_ratio: Hits::of(requests).ratio(),
            ttft_s: percentiles(requests.iter().filter_map(Request::ttft_s)),
            total_s: percentiles(requests.iter().filter_map(Request::total_s)),
        }
    };
    (0..=last.0 / length.0).map(period).collect()
}
