//! What a choice must achieve, and by how much it falls short.

use serde::{Deserialize, Serialize};

use crate::result::{Cell, Figure};
use crate::scenario::Config;
use crate::units::Time;
use crate::{Error, Result};

/// Without a limit on 429s, the smallest deployment would always be the cheapest.
const DEFAULT_THROTTLED: f64 = 0.01;
/// The shortfall of an overloaded fleet, which is worse than any other.
const OVERLOADED: f64 = 1e9;

/// What the recommendation must meet. With none, it is the cheapest choice.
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
    /// Also consider buckets that run above the documented 15 RPM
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
        }
    }

    /// Whether it is in seconds, and not a share.
    pub fn is_latency(self) -> bool {
        !matches!(self, Self::HitRatio | Self::Throttled)
    }

    /// How far `value` is on the wrong side of `limit`, as a part of what the limit allows.
    pub fn excess(self, value: f64, limit: f64) -> f64 {
        match self {
            Self::HitRatio => (limit - value) / (1.0 - limit).max(0.01),
            _ => (value - limit) / limit.max(0.001),
        }
    }

    /// The excess at the better end of a cell's interval, at its estimate, and at the worse end.
    pub fn excesses(self, cell: &Cell, limit: f64) -> [f64; 3] {
        let figure = self.of(cell);
        let [low, value, high] =
            [figure.bounds().0, figure.value, figure.bounds().1].map(|value| self.excess(value, limit));
        [low.min(high), value, low.max(high)]
    }
}

/// A cell's largest excess over any target. At zero or less, it meets them all.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shortfall {
    pub at_best: f64,
    pub estimate: f64,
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
        ];
        limits.into_iter().filter_map(|(gauge, limit)| Some((gauge, limit?))).collect()
    }

    /// The TTFT percentile to report: the highest with a target, or else the 95th.
    pub fn tail(&self) -> Gauge {
        self.limits().into_iter().map(|limit| limit.0).rfind(|gauge| gauge.is_latency()).unwrap_or(Gauge::P95)
    }

    /// Checks them, and fills in the default for `today`'s deployment.
    pub(super) fn completed(&self, today: &Config) -> Result<Self> {
        for (flag, share) in [("--hit-ratio", self.hit_ratio), ("--throttled", self.throttled)] {
            if let Some(share) = share.filter(|share| !(0.0..=1.0).contains(share)) {
                let error = Error::new(format!("{share} is not a share from 0 to 1"));
                return Err(error.at(flag).help("write it like 0.9 or 90%"));
            }
        }
        let can_refuse = today.deployment.is_limited() || today.deployment.kind().is_provisioned();
        Ok(Self { throttled: self.throttled.or(can_refuse.then_some(DEFAULT_THROTTLED)), ..self.clone() })
    }

    pub(super) fn shortfall(&self, cell: &Cell) -> Shortfall {
        let least = if cell.saturated { OVERLOADED } else { -1.0 };
        let each: Vec<_> = self.limits().iter().map(|(gauge, limit)| gauge.excesses(cell, *limit)).collect();
        let [at_best, estimate, at_worst] =
            [0, 1, 2].map(|end| each.iter().map(|excesses| excesses[end]).fold(least, f64::max));
        Shortfall { at_best, estimate, at_worst }
    }
}
