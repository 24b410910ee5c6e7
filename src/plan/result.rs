//! What `plan` produces.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Gauge, Targets};
use crate::catalog::{DeploymentType, Residency};
use crate::result::{Assumption, Cell, RuleOfThumb};

/// A decision, and what it rests on. Each cell's `settings` are paths that `--set` takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// See [`crate::result::FORMAT`].
    pub format: u32,
    /// Today's scenario as it was given: with the same targets, enough to repeat the plan.
    pub scenario: Value,
    /// What was asked, with defaults.
    pub targets: Targets,
    /// Bucket counts for the busiest shared prefix.
    pub rule_of_thumb: RuleOfThumb,
    /// The choice, on seeds that the search did not use; null if none meets the targets.
    pub recommendation: Option<Cell>,
    /// Without a recommendation: the choice that came nearest, on the same fresh seeds.
    pub nearest: Option<Cell>,
    /// Today's setting, on the same traffic.
    pub today: Cell,
    /// Today's setting runs a key above the documented overflow rate.
    pub today_overflows: bool,
    /// Every choice that the search ranked, best first, on the search's seeds.
    pub cells: Vec<Cell>,
    /// The same choices on one footing, to compare.
    pub frontier: Vec<Outlook>,
    /// What the residency requirement forbids, if anything.
    pub ruled_out: Option<RuledOut>,
    /// The choice under each other assumption.
    pub sensitivity: Vec<Variation>,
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
    /// A rival that meets the targets where the choice does not, or for over 1% less.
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
    /// Where a bucket reaches the documented overflow rate, if that is within four times.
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
