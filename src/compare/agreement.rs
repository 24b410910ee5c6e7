//! A simulation against the log that it stands for.

use serde::{Deserialize, Serialize};

use super::effort::Effort;
use crate::Result;
use crate::logs::{ModelLog, Request};
use crate::result::{Cell, Percentile};
use crate::scenario::Config;
use crate::stats::Histogram;
use crate::sweep::{self, Progress};

/// A simulation misses its log if the hit ratio is further off than this.
const HIT_RATIO_LIMIT: f64 = 0.05;
/// The same for a latency, as a factor either way.
const LATENCY_LIMIT: f64 = 1.35;
/// Enough simulated requests for chance to be small beside those limits.
const REQUESTS: f64 = 100e3;

/// One figure, as the log shows it and as the logged setting simulates.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// In the log.
    pub observed: f64,
    /// In the simulation.
    pub simulated: f64,
    /// They are close enough for the simulation to stand for the log.
    pub agrees: bool,
}

/// Each figure that the log has, beside the simulation's. Latencies are in seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Agreement {
    /// Cached tokens over input tokens.
    pub hit_ratio: Option<Observation>,
    /// The median time to first token.
    pub ttft_p50_s: Option<Observation>,
    /// Its 95th percentile.
    pub ttft_p95_s: Option<Observation>,
    /// The 95th percentile of the time to the last token.
    pub total_p95_s: Option<Observation>,
}

impl Agreement {
    /// `cell` is the log's own setting, at the log's own rate.
    pub fn of(log: &ModelLog, cell: &Cell) -> Self {
        let (mut cached, mut input) = (0.0, 0.0);
        for request in &log.requests {
            if let Some(tokens) = request.cached_tokens() {
                (cached, input) = (cached + f64::from(tokens), input + f64::from(request.input_tokens));
            }
        }
        let hit_ratio = (input > 0.0).then(|| {
            let (observed, simulated) = (cached / input, cell.figures.hit_ratio.value);
            Observation { observed, simulated, agrees: (observed - simulated).abs() <= HIT_RATIO_LIMIT }
        });

        let histogram = |latency: fn(&Request) -> Option<f64>| {
            let mut histogram = Histogram::default();
            log.requests.iter().filter_map(latency).for_each(|seconds| histogram.record(seconds));
            histogram
        };
        let latency = |logged: &Histogram, share: f64, simulated: &Percentile| {
            (logged.count() > 0).then(|| {
                let (observed, simulated) = (logged.quantile(share), simulated.figure.value);
                let is_near = observed.max(simulated) <= LATENCY_LIMIT * observed.min(simulated);
                Observation { observed, simulated, agrees: is_near && !cell.saturated }
            })
        };
        let (ttft, total) = (histogram(Request::ttft_s), histogram(Request::total_s));
        Self {
            hit_ratio,
            ttft_p50_s: latency(&ttft, 0.5, &cell.figures.ttft_s.p50),
            ttft_p95_s: latency(&ttft, 0.95, &cell.figures.ttft_s.p95),
            total_p95_s: latency(&total, 0.95, &cell.figures.total_s.p95),
        }
    }

    /// The same, after simulating `config` for as long as the comparison needs.
    pub(crate) fn simulated(log: &ModelLog, config: &Config, progress: &Progress) -> Result<Self> {
        let config = Effort::whole(config, REQUESTS, 1..=config.trials).apply(config.clone());
        Ok(Self::of(log, &sweep::run_cell(&config, progress)?))
    }

    /// The simulated hit ratio is too far from the log's for any saving to be trusted.
    pub fn misses_hit_ratio(&self) -> bool {
        self.hit_ratio.is_some_and(|figure| !figure.agrees)
    }

    /// Some figure is too far from the log's.
    pub fn misses(&self) -> bool {
        let figures = [self.hit_ratio, self.ttft_p50_s, self.ttft_p95_s, self.total_p95_s];
        figures.into_iter().flatten().any(|figure| !figure.agrees)
    }
}
