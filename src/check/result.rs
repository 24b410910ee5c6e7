//! What a check reports.

use serde::{Deserialize, Serialize};

use super::finding::{Finding, Severity};

/// The result of a check.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    /// See [`crate::result::FORMAT`].
    pub format: u32,
    /// What was checked: `a key`, `16 cells of a scenario`, `200 requests`.
    pub checked: String,
    /// Errors first.
    pub findings: Vec<Finding>,
    /// What could not be checked, in sentences.
    pub notes: Vec<String>,
    /// What request bodies would get from one perfect cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub figures: Option<CacheFigures>,
    /// How that differs from the baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

/// What requests get, in order, from one cache that starts empty and forgets nothing. Costs are of
/// input alone, in US dollars.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CacheFigures {
    /// How many requests were played.
    pub requests: usize,
    /// All their input.
    pub input_tokens: u64,
    /// The part that is read from the cache.
    pub cached_tokens: u64,
    /// The part that is billed as written to it.
    pub written_tokens: u64,
    /// What a new conversation typically shares with an earlier one.
    pub shared_prefix_tokens: u32,
    /// Cached tokens over input tokens.
    pub hit_ratio: f64,
    /// The cost of 1,000 requests like these, with as many cold starts.
    pub usd_per_1k_requests: f64,
    /// The hit ratio once each key holds its shared prefix.
    pub warm_hit_ratio: f64,
    /// The cost of 1,000 requests by then.
    pub warm_usd_per_1k_requests: f64,
    /// The cost of 1,000 requests with no cache.
    pub uncached_usd_per_1k_requests: f64,
    /// The rate that was given, or the scenario's.
    pub rpm: Option<f64>,
    /// The cost of a month at that rate, once warm.
    pub usd_per_month: Option<f64>,
    /// The extra cost, paid once, of the first request of each key and prompt.
    pub cold_start_usd: f64,
    /// A model's tokenizer is not public, so its counts are approximate.
    pub approximate: bool,
    /// Requests refer to context that the provider stores, which every figure leaves out.
    #[serde(default)]
    pub partial: bool,
}

/// How requests differ from a baseline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The baseline's own figures.
    pub baseline: CacheFigures,
    /// The rise in the warm cost of a request, as a share of the baseline's; negative for a fall.
    pub cost_increase: f64,
    /// If false, the true change may be far from these figures, and a `cost_unknown` finding says why.
    #[serde(default)]
    pub comparable: bool,
    /// The rise in the cost of a month, where the rate is known.
    pub usd_per_month: Option<f64>,
    /// The extra cost, paid once, of what the baseline has not left in the cache.
    pub cold_start_usd: f64,
}

impl CheckResult {
    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// Whether no finding is an error.
    pub fn passed(&self) -> bool {
        self.count(Severity::Error) == 0
    }
}
