//! What a replay produces. A figure that the log does not hold is null, never zero.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::logs::Skip;
use crate::result::{Assumption, Cell, KeyRate};

/// The result of replaying a log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReplayResult {
    /// See [`crate::result::FORMAT`].
    pub format: u32,
    /// The log's file name, without its extension.
    pub name: String,
    /// The formats that it was in.
    pub formats: Vec<String>,
    /// What it shows, over all of `models`.
    pub observed: Observed,
    /// Each model's share, busiest first.
    pub models: Vec<ModelReplay>,
    /// Every setting that was simulated, model by model, the logged one first.
    pub cells: Vec<Cell>,
    /// Every value of the models, the retention policies and the fleet that was used.
    pub assumptions: Vec<Assumption>,
    /// What was skipped, inferred or assumed.
    pub notes: Vec<String>,
}

/// The whole log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    /// Its requests.
    #[serde(flatten)]
    pub totals: Totals,
    /// Rows that are not among them.
    pub skipped: u64,
    /// The same, by reason.
    pub skipped_by_reason: BTreeMap<Skip, u64>,
}

/// What a set of logged requests experienced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// How many there are.
    pub requests: u64,
    /// How many of them have no cached count. Hit ratios and cost leave those out.
    pub cached_unknown: u64,
    /// From the first arrival to the last.
    pub span_s: f64,
    /// Their tokens.
    pub tokens: TokenSums,
    /// Cached tokens over input tokens.
    pub hit_ratio: Option<f64>,
    /// The share of requests with any cached token.
    pub request_hit_ratio: Option<f64>,
    /// Time to the first token.
    pub ttft_s: Option<Percentiles>,
    /// Time to the last token.
    pub total_s: Option<Percentiles>,
}

/// Token counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenSums {
    /// All input, cached or not.
    pub input: u64,
    /// Input read from the cache, in the requests that say.
    pub cached: Option<u64>,
    /// Output, reasoning included.
    pub output: u64,
}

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

/// The requests to one model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelReplay {
    /// As the log names it; null where it does not.
    pub model: Option<String>,
    /// Their totals.
    pub observed: Totals,
    /// Their bill at token prices; null for a model that the catalogue lacks.
    pub cost: Option<Cost>,
    /// Figures over time.
    pub timeline: Vec<Step>,
    /// The same, in a few long steps.
    pub periods: Vec<Step>,
    /// The keys with the highest peaks, at most 32, numbered in order of first use.
    pub key_rates: Vec<KeyRate>,
    /// How many keys there are.
    pub keys: u32,
    /// The rate above which one prefix and key overflows; null for no limit.
    pub overflow_rpm: Option<u32>,
    /// The share of requests whose key had already taken that many in the last 60 s.
    pub over_rate_share: f64,
    /// The hit ratio by the time since the request before.
    pub idle_gaps: Vec<IdleGap>,
    /// What that request shares with it: `conversation`, `key` or `model`.
    pub idle_gaps_by: String,
    /// What the simulation says, if there was one.
    pub comparison: Option<Comparison>,
    /// Otherwise, what it lacked.
    pub not_simulated: Option<String>,
}

impl ModelReplay {
    /// The model's name, or words in its place.
    pub fn name(&self) -> &str {
        self.model.as_deref().unwrap_or("unnamed model")
    }
}

/// US dollars at token prices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// The model whose prices these are.
    pub priced_as: String,
    /// For the requests that have a cached count.
    pub usd: Option<f64>,
    /// The same, for a thousand of them.
    pub usd_per_1k_requests: Option<f64>,
    /// For the same requests with no cache, or for all if none has a count.
    pub usd_no_cache: f64,
    /// The model charges more for cache writes and the log counts none, so the bill was higher.
    pub lacks_writes: bool,
}

/// The requests that arrived in one stretch of the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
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

/// The requests that have a cached count and followed an idle gap of about one length.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IdleGap {
    /// Such as `5-10 min`, or `first use` for those with no request before.
    pub label: String,
    /// The shortest gap that counts; null for first uses.
    pub from_s: Option<f64>,
    /// How many there are.
    pub requests: u64,
    /// Cached tokens over input tokens.
    pub hit_ratio: f64,
}

/// One model's simulated settings, as indices into [`ReplayResult::cells`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// The logged setting, at the logged rate.
    pub as_logged: usize,
    /// How far that is from the log.
    pub gap: Gap,
    /// How the prefix that conversations share is known.
    pub sharing: Sharing,
    /// How many copies of the log the ranked settings carry.
    pub copies: u32,
    /// The logged setting among them.
    pub baseline: usize,
    /// Best first. Each is the cheapest of the rest whose TTFT p95 is within 25% of the shortest;
    /// within 1% in cost, the shorter tail wins, and then the smaller change.
    pub ranking: Vec<usize>,
}

/// How the prefix that a log's conversations share is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    /// From block ids or prompt text.
    Logged,
    /// From `prefix_tokens`.
    Given,
    /// From cached counts.
    Inferred,
    /// Nothing shows one, so none is simulated.
    Unknown,
}

/// Simulated less observed, for the logged setting.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is named for the figure that it is the gap in")]
pub struct Gap {
    pub hit_ratio: Option<f64>,
    pub ttft_p50_s: Option<f64>,
    pub ttft_p95_s: Option<f64>,
    pub total_p50_s: Option<f64>,
    pub total_p95_s: Option<f64>,
    pub usd_per_1k_requests: Option<f64>,
}
