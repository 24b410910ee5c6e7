//! What a setting must achieve, and by how much it falls short.

use serde::{Deserialize, Serialize};

use crate::result::{Cell, Figure};
use crate::units::Time;
use crate::{Error, Result};

/// Without a limit on 429s, the smallest deployment would always be the cheapest.
const DEFAULT_THROTTLED: f64 = 0.01;
/// A request that is never served costs nothing, so no limit on 429s lets more than this share fail.
const MOST_FAILED: f64 = 0.01;
/// The shortfall of an overloaded fleet, which is worse than any other.
const OVERLOADED: f64 = 1e9;

/// What the recommendation must meet. With none, it is the cheapest setting.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct Targets {
    /// The most that the median time to first token may be, such as 2s
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", allow_hyphen_values = true))]
    pub p50: Option<Time>,
    /// The same for its 95th percentile
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", allow_hyphen_values = true))]
    pub p95: Option<Time>,
    /// The same for its 99th percentile
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", allow_hyphen_values = true))]
    pub p99: Option<Time>,
    /// The least share of input tokens that is cached, such as 0.9 or 90%
    #[cfg_attr(feature = "cli", arg(long, value_name = "SHARE", value_parser = share, allow_hyphen_values = true))]
    pub hit_ratio: Option<f64>,
    /// The largest share of requests that get a 429 [default: 1% with PTUs or a quota]
    #[cfg_attr(feature = "cli", arg(long, value_name = "SHARE", value_parser = share, allow_hyphen_values = true))]
    pub throttled: Option<f64>,
    /// Also consider keys that run above the rate at which they overflow
    #[cfg_attr(feature = "cli", arg(long))]
    pub allow_overflow: bool,
}

#[cfg(feature = "cli")]
fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    number.trim().parse::<f64>().map(|number| number / whole).or(Err("write a share like 0.9 or 90%"))
}

/// A figure that can have a target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gauge {
    /// The median TTFT.
    P50,
    /// Its 95th percentile.
    P95,
    /// Its 99th percentile.
    P99,
    /// The hit ratio.
    HitRatio,
    /// The share of requests refused at least once.
    Throttled,
    /// The share of requests that are never served.
    Failed,
}

impl Gauge {
    /// Its value in a cell.
    pub fn of(self, cell: &Cell) -> Figure {
        match self {
            Self::P50 => cell.figures.ttft_s.p50.figure,
            Self::P95 => cell.figures.ttft_s.p95.figure,
            Self::P99 => cell.figures.ttft_s.p99.figure,
            Self::HitRatio => cell.figures.hit_ratio,
            Self::Throttled => cell.figures.throttled_share,
            Self::Failed => cell.figures.failed_share,
        }
    }

    /// Whether it is in seconds, and not a share.
    pub fn is_latency(self) -> bool {
        matches!(self, Self::P50 | Self::P95 | Self::P99)
    }

    /// How far `value` is on the wrong side of `limit`, as a part of what the limit allows.
    pub fn excess(self, value: f64, limit: f64) -> f64 {
        match self {
            Self::HitRatio => (limit - value) / (1.0 - limit).max(0.01),
            _ => (value - limit) / limit.max(0.001),
        }
    }

    /// How far a cell is from `limit`, over the figure's interval.
    pub fn shortfall(self, cell: &Cell, limit: f64) -> Shortfall {
        let figure = self.of(cell);
        let (low, high) = figure.bounds();
        let (low, high) = (self.excess(low, limit), self.excess(high, limit));
        Shortfall {
            at_best: low.min(high),
            estimate: self.excess(figure.value, limit),
            at_worst: low.max(high),
        }
    }
}

/// The excess over a target, or the largest over several. At zero or less, they are met.
#[derive(Debug, Clone, Copy)]
pub struct Shortfall {
    /// At the better end of the interval.
    pub at_best: f64,
    /// At the estimate.
    pub estimate: f64,
    /// At the worse end of the interval.
    pub at_worst: f64,
}

impl Targets {
    /// Each target that is set, with its limit in seconds or as a share.
    pub fn limits(&self) -> Vec<(Gauge, f64)> {
        let limits = [
            (Gauge::P50, self.p50.map(Time::secs)),
            (Gauge::P95, self.p95.map(Time::secs)),
            (Gauge::P99, self.p99.map(Time::secs)),
            (Gauge::HitRatio, self.hit_ratio),
            (Gauge::Throttled, self.throttled),
            (Gauge::Failed, self.throttled.filter(|&share| share > MOST_FAILED).and(Some(MOST_FAILED))),
        ];
        limits.into_iter().filter_map(|(gauge, limit)| Some((gauge, limit?))).collect()
    }

    /// The TTFT percentile to report: the highest with a target, or else the 95th.
    pub fn tail(&self) -> Gauge {
        self.limits().into_iter().map(|limit| limit.0).rfind(|gauge| gauge.is_latency()).unwrap_or(Gauge::P95)
    }

    /// Checks them, and fills in the default limit on 429s where a deployment can refuse requests.
    pub(crate) fn completed(&self, can_refuse: bool) -> Result<Self> {
        for (flag, share) in [("--hit-ratio", self.hit_ratio), ("--throttled", self.throttled)] {
            if let Some(share) = share.filter(|share| !(0.0..=1.0).contains(share)) {
                let error = Error::new(format!("{share} is not a share from 0 to 1"));
                return Err(error.at(flag).help("write it like 0.9 or 90%"));
            }
        }
        Ok(Self { throttled: self.throttled.or(can_refuse.then_some(DEFAULT_THROTTLED)), ..self.clone() })
    }

    /// A cell's largest excess over any target.
    pub fn shortfall(&self, cell: &Cell) -> Shortfall {
        let least = if cell.saturated { OVERLOADED } else { -1.0 };
        let each = self.limits().into_iter().map(|(gauge, limit)| gauge.shortfall(cell, limit));
        each.fold(Shortfall { at_best: least, estimate: least, at_worst: least }, |most, next| Shortfall {
            at_best: most.at_best.max(next.at_best),
            estimate: most.estimate.max(next.estimate),
            at_worst: most.at_worst.max(next.at_worst),
        })
    }
}
