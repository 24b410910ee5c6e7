//! The fields that a fit estimates, each as one number of a [`Config`].

use serde::{Deserialize, Serialize};

use crate::result::Figure;
use crate::scenario::Config;
use crate::units::{Limit, Quantity, Slots, Speed, Time};

/// Something that a log may tell about a fleet. Times are in seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    /// The median of `fleet.overhead`.
    Overhead,
    /// Its 95th percentile.
    OverheadP95,
    /// `fleet.prefill_tps`.
    PrefillTps,
    /// `fleet.cached_tps`.
    CachedTps,
    /// `fleet.decode_tps`.
    DecodeTps,
    /// `fleet.stray`.
    Stray,
    /// The median of `cache.idle`.
    Idle,
    /// `fleet.machines`.
    Machines,
    /// `fleet.slots`.
    Slots,
    /// `fleet.memory_tokens`.
    MemoryTokens,
    /// `cache.share_across_keys`: 1 for yes, 0 for no.
    ShareAcrossKeys,
    /// `fleet.replicas`.
    Replicas,
    /// `fleet.move_chance`.
    MoveChance,
    /// `fleet.move_tokens`.
    MoveTokens,
    /// `cache.min_tokens`.
    MinTokens,
    /// `cache.step_tokens`.
    StepTokens,
    /// `cache.step_offset`.
    StepOffset,
    /// `cache.off_grid_share`.
    OffGridShare,
    /// `cache.warm_tokens`.
    WarmTokens,
}

impl Field {
    /// Its name in a result.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }

    /// Whether it decides how long requests take, and not what they find cached.
    pub(super) fn is_of_latency(self) -> bool {
        use Field::{CachedTps, DecodeTps, Overhead, OverheadP95, PrefillTps, Slots};
        matches!(self, Overhead | OverheadP95 | PrefillTps | CachedTps | DecodeTps | Slots)
    }

    /// Infinite for no limit.
    pub(super) fn get(self, config: &Config) -> f64 {
        let (fleet, rules) = (&config.fleet, &config.loads[0].rules);
        match self {
            Self::Overhead => percentile(&fleet.overhead, 0.5),
            Self::OverheadP95 => percentile(&fleet.overhead, 0.95),
            Self::PrefillTps => fleet.prefill_tps.get().map_or(f64::INFINITY, |speed| *speed),
            Self::CachedTps => fleet.cached_tps.get().map_or(f64::INFINITY, |speed| *speed),
            Self::DecodeTps => fleet.decode_tps.get().map_or(f64::INFINITY, |speed| *speed),
            Self::Stray => fleet.stray,
            Self::Idle => rules.idle.get().map_or(f64::INFINITY, |idle| percentile(idle, 0.5)),
            Self::Machines => fleet.machines.into(),
            Self::Slots => config.slots.into(),
            Self::MemoryTokens => fleet.memory_tokens.get().map_or(f64::INFINITY, |tokens| *tokens as f64),
            Self::ShareAcrossKeys => rules.share_across_keys.into(),
            Self::Replicas => fleet.replicas.into(),
            Self::MoveChance => fleet.move_chance,
            Self::MoveTokens => fleet.move_tokens.get().map_or(f64::INFINITY, |tokens| f64::from(*tokens)),
            Self::MinTokens => rules.min_tokens.into(),
            Self::StepTokens => rules.step_tokens.into(),
            Self::StepOffset => rules.step_offset.into(),
            Self::OffGridShare => rules.off_grid_share,
            Self::WarmTokens => rules.warm_tokens.into(),
        }
    }

    /// A new median keeps the spread that the quantity had.
    pub(super) fn set(self, config: &mut Config, value: f64) {
        let (fleet, rules) = (&mut config.fleet, &mut config.loads[0].rules);
        let speed = Speed::Is(value.clamp(0.01, 1e15));
        match self {
            Self::Overhead => fleet.overhead = log_normal(value, spread(&fleet.overhead)),
            Self::OverheadP95 => {
                let median = percentile(&fleet.overhead, 0.5);
                fleet.overhead = log_normal(median, value / median);
            }
            Self::PrefillTps => fleet.prefill_tps = speed,
            Self::CachedTps => fleet.cached_tps = speed,
            Self::DecodeTps => fleet.decode_tps = speed,
            Self::Stray => fleet.stray = value,
            Self::Idle => rules.idle = Limit::Is(log_normal(value, rules.idle.get().map_or(1.0, spread))),
            Self::Machines => fleet.machines = value as u32,
            Self::Slots => (fleet.slots, config.slots) = (Slots::Is(value as u32), value as u32),
            Self::MemoryTokens => fleet.memory_tokens = Limit::Is(value as u64),
            Self::ShareAcrossKeys => rules.share_across_keys = value > 0.0,
            Self::Replicas => fleet.replicas = value as u32,
            Self::MoveChance => fleet.move_chance = value,
            Self::MoveTokens => fleet.move_tokens = Limit::Is(value as u32),
            Self::MinTokens => rules.min_tokens = value as u32,
            Self::StepTokens => rules.step_tokens = value as u32,
            Self::StepOffset => rules.step_offset = value as u32,
            Self::OffGridShare => rules.off_grid_share = value,
            Self::WarmTokens => rules.warm_tokens = value as u32,
        }
    }

    /// Whether an estimate is worth having: its interval is narrow, or far from the default.
    pub(super) fn is_told_by(self, estimate: Figure, default: f64) -> bool {
        let (low, high) = (estimate.low.unwrap_or(0.0), estimate.high.unwrap_or(f64::INFINITY));
        let negligible = match self {
            Self::Stray => 0.02,
            Self::Overhead | Self::OverheadP95 => 0.1,
            _ => 0.0,
        };
        high <= 3.0 * low || high - low <= negligible || !(low / 2.0..=high * 2.0).contains(&default)
    }

    /// To three digits, with the interval rounded outwards; counts to whole numbers.
    pub(super) fn rounded(self, estimate: Figure) -> Figure {
        let round = |number: f64, direction: fn(f64) -> f64| match self {
            Self::Machines | Self::Slots | Self::Replicas => number.round().max(1.0),
            Self::MinTokens | Self::StepTokens | Self::StepOffset | Self::WarmTokens => number.round(),
            _ => to_three_digits(number, direction),
        };
        Figure::new(
            round(estimate.value, f64::round),
            estimate.low.map(|low| round(low, f64::floor)),
            estimate.high.map(|high| round(high, f64::ceil)),
        )
    }
}

fn to_three_digits(number: f64, direction: fn(f64) -> f64) -> f64 {
    let decimals = (2.0 - number.log10().floor()).min(4.0) as i32;
    let scale = 10_f64.powi(decimals.abs());
    if decimals < 0 { direction(number / scale) * scale } else { direction(number * scale) / scale }
}

/// A time with this median, whose 95th percentile is `spread` times as long.
pub(super) fn log_normal(median: f64, spread: f64) -> Quantity<Time> {
    let median = median.clamp(1e-4, 1e6);
    let p95 = median * spread.clamp(1.0, 300.0);
    let [median, p95] = [median, p95].map(|seconds| to_three_digits(seconds, f64::round));
    serde_json::from_value(serde_json::json!({ "median": median, "p95": p95 })).expect("both are in range")
}

fn spread(time: &Quantity<Time>) -> f64 {
    percentile(time, 0.95).max(1e-4) / percentile(time, 0.5).max(1e-4)
}

/// In seconds, by bisection.
pub(super) fn percentile(time: &Quantity<Time>, share: f64) -> f64 {
    let (mut low, mut high) = (0.0, 1e9);
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        *(if time.share_from(middle) > 1.0 - share { &mut low } else { &mut high }) = middle;
    }
    Time::from_secs(high).secs()
}
