//! What `plan` produces.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::options::Options;
use crate::catalog::{Billing, DeploymentType, Residency};
use crate::compare::{Agreement, Gauge, Targets};
use crate::result::{Assumption, Cell, Difference, FleetRange, RuleOfThumb};

/// A decision, and what it rests on. Each cell's `settings` are paths that `--set` takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// See [`crate::result::FORMAT`].
    pub format: u32,
    /// Today's scenario as it was given, after any growth: with the same targets, enough to repeat the plan.
    pub scenario: Value,
    /// What was asked, with defaults.
    pub targets: Targets,
    /// The growth, the limits on what may be bought, and the models to compare.
    #[serde(default)]
    pub options: Options,
    /// Bucket counts for the busiest shared prefix.
    pub rule_of_thumb: RuleOfThumb,
    /// False where the count makes no difference: keys do not route, or nothing shared can be cached.
    #[serde(default = "yes")]
    pub buckets_help: bool,
    /// The choice, on seeds that the search did not use; null if none meets the targets.
    pub recommendation: Option<Cell>,
    /// Without a recommendation: the choice that came nearest, on the same fresh seeds.
    pub nearest: Option<Cell>,
    /// Today's setting, on the same traffic.
    pub today: Cell,
    /// With growth: the bill of today's setting before it.
    #[serde(default)]
    pub present_usd_per_month: Option<f64>,
    /// Why the traffic's daily shape is unknown, if it is. No move to PTUs is then advised.
    #[serde(default)]
    pub unknown_shape: Option<UnknownShape>,
    /// Today's setting runs a key above the overflow rate.
    pub today_overflows: bool,
    /// Where such a key is not allowed: the choice with today's keys left in place.
    #[serde(default)]
    pub with_todays_keys: Option<Outlook>,
    /// Today's bill less the choice's, with the interval of their paired difference.
    #[serde(default)]
    pub saving_usd_per_month: Option<Difference>,
    /// For a log: what it shows, beside the simulation of its own setting.
    #[serde(default)]
    pub observed: Option<Agreement>,
    /// The bill at each PTU count that was tried, by rising count. 0 is pay-as-you-go.
    #[serde(default)]
    pub purchase: Vec<PurchasePoint>,
    /// The terms of those PTUs; null where none were priced.
    #[serde(default)]
    pub capacity: Option<Capacity>,
    /// The best choice on each other model, and under an unknown's other answer.
    #[serde(default)]
    pub alternatives: Vec<Alternative>,
    /// Where a shared prefix is too short to be cached: the best choice with it made long enough.
    #[serde(default)]
    pub longer_prefix: Option<LongerPrefix>,
    /// Every choice that the search ranked, best first, on the search's seeds.
    pub cells: Vec<Cell>,
    /// The same choices, with figures that can be compared with each other and with the choice's.
    pub frontier: Vec<Outlook>,
    /// What the residency requirement forbids, if anything.
    pub ruled_out: Option<RuledOut>,
    /// The choice under each other assumption.
    pub sensitivity: Vec<Variation>,
    /// The choice on each of the provider's measured fleets; null on a fleet of the user's own.
    #[serde(default)]
    pub fleet_range: Option<FleetRange>,
    /// Today's setting on the same fleets, unless it is the choice.
    #[serde(default)]
    pub today_fleet_range: Option<FleetRange>,
    /// The recommendation under more traffic.
    pub growth: Option<Growth>,
    /// The recommendation as code.
    pub recipe: Option<Recipe>,
    /// The fleet's timings were measured, by `fit`.
    pub timings_fitted: bool,
    /// Every value that the choice and today's setting used.
    pub assumptions: Vec<Assumption>,
    /// What was skipped, inferred or cut short.
    pub notes: Vec<String>,
}

fn yes() -> bool {
    true
}

impl Plan {
    /// The scenario's name.
    pub fn name(&self) -> &str {
        self.scenario["name"].as_str().unwrap_or_default()
    }

    /// The recommendation, or else the nearest choice.
    pub fn chosen(&self) -> &Cell {
        self.recommendation.as_ref().or(self.nearest.as_ref()).unwrap_or(&self.today)
    }
}

/// Why a plan cannot tell how the traffic rises and falls over a day.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum UnknownShape {
    /// A workload has a peak rate and no curve.
    PeakOnly,
    /// The log covers less than a day.
    ShortLog {
        /// Its length.
        span_s: f64,
    },
    /// A usage export sums more than an hour in each row.
    NoHours,
}

/// The bill with some number of PTUs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PurchasePoint {
    /// The PTUs of each deployment; 0 for pay-as-you-go.
    pub ptu: u32,
    /// The whole bill for a month.
    pub usd_per_month: f64,
    /// The part of it that pays for the PTUs.
    pub reserved_usd_per_month: f64,
    /// What the PTUs refuse is served at token prices.
    pub spillover: bool,
    /// It meets the targets.
    pub meets_targets: bool,
}

impl PurchasePoint {
    /// The part of the bill that is paid by the token.
    pub fn spilled_usd_per_month(&self) -> f64 {
        self.usd_per_month - self.reserved_usd_per_month
    }
}

/// The provisioned capacity that was weighed against pay-as-you-go.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    /// Where the PTUs are.
    pub deployment_type: DeploymentType,
    /// The billing in [`Plan::purchase`]: the cheapest that is allowed.
    pub billing: Billing,
    /// The price of a PTU is an assumption, and not the user's own.
    pub price_is_assumed: bool,
    /// The fewest PTUs that meet the targets with no spillover; null where PTUs could not pay.
    pub ptu_without_spillover: Option<u32>,
    /// The best count under each billing.
    pub offers: Vec<Offer>,
}

/// The best PTU count under one billing.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// Hourly, or a monthly reservation.
    pub billing: Billing,
    /// The user allows this commitment.
    pub is_allowed: bool,
    /// What one PTU costs for a month.
    pub usd_per_ptu_month: f64,
    /// The count.
    pub ptu: u32,
    /// The whole bill with it.
    pub usd_per_month: f64,
    /// The multiple of the planned traffic above which that count beats pay-as-you-go; null if none is.
    pub break_even: Option<f64>,
}

/// The best choice where the model, the provider or an unknown is different.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alternative {
    /// Null for another model under the usual assumptions.
    pub assuming: Option<OtherAnswer>,
    /// The choice meets the targets; otherwise it is the nearest.
    pub meets_targets: bool,
    /// As in [`Capacity`].
    pub ptu_without_spillover: Option<u32>,
    /// The choice, on fresh seeds. Its `setup` names the model and the provider.
    pub cell: Cell,
}

/// The other answer to something that the provider does not document.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OtherAnswer {
    /// The path that sets the answer.
    pub path: String,
    /// Its value for the other answer.
    pub value: Value,
    /// The answer that the plan assumes, as a clause to follow "if".
    pub usual: String,
    /// The other answer, likewise.
    pub other: String,
}

/// The best choice with a prefix that is padded until it can be cached.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LongerPrefix {
    /// The model's minimum.
    pub tokens: u32,
    /// The choice, on fresh seeds.
    pub cell: Cell,
}

/// The figures of a short run, moved by the gap between the chosen setting's short and confirming runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    /// The choice.
    pub settings: Map<String, Value>,
    /// The bill for a month.
    pub usd_per_month: f64,
    /// The TTFT percentile of [`Targets::tail`].
    pub tail_s: f64,
    /// Cached tokens over input tokens.
    pub hit_ratio: f64,
    /// The share of requests refused at least once.
    pub throttled_share: f64,
    /// The fleet cannot absorb the load, so latency means nothing.
    pub saturated: bool,
    /// The targets that it misses.
    pub missed: Vec<Gauge>,
}

impl Outlook {
    /// Whether it meets the targets.
    pub fn holds(&self) -> bool {
        !self.saturated && self.missed.is_empty()
    }
}

/// The choice with one assumption changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Variation {
    /// The assumption's path.
    pub name: String,
    /// Its other value.
    pub value: Value,
    /// The retention that it belongs to, if any.
    pub retention: Option<String>,
    /// The value is an end of the assumption's range, and not another mechanism.
    pub is_range_end: bool,
    /// How the choice fares.
    #[serde(flatten)]
    pub outlook: Outlook,
    /// Against today's setting under the same change.
    pub saving_usd_per_month: f64,
    /// A rival, which may be today's setting, that meets the targets where the choice does not, or for over 1% less.
    pub better: Option<Outlook>,
}

/// Retention that the model offers and the residency requirement forbids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuledOut {
    /// The policies.
    pub retentions: Vec<String>,
    /// The requirement.
    pub residency: Residency,
    /// The deployment type that would allow them.
    pub allowed_by: DeploymentType,
    /// The best choice with one of them, were it allowed on today's deployment type.
    pub here: Outlook,
    /// The same on the type that allows it, at that type's prices.
    pub moved: Outlook,
}

/// Multiples of today's traffic.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    /// The largest that was simulated and met the targets.
    pub holds_to: f64,
    /// Where a key reaches the overflow rate, if that is within four times.
    pub overflows_at: Option<f64>,
    /// The first that missed a target, and how.
    pub fails_at: Option<(f64, Outlook)>,
}

/// The key recipe and the request fields, for the official SDKs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// A Python module.
    pub python: String,
    /// A TypeScript module that derives the same keys.
    pub typescript: String,
}
