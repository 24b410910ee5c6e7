//! What a replay produces. A figure that the log does not hold is null, never zero.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::compare::Agreement;
use crate::logs::Skip;
use crate::result::{Assumption, Cell, KeyRate, ReuseShape};
use crate::stats::{Percentiles, Period};

/// What stands for the name of a model that the log does not name.
pub(super) const UNNAMED_MODEL: &str = "unnamed model";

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
    /// What its times can tell.
    #[serde(default)]
    pub clock: Clock,
    /// Where its money goes; null if none of it has a cached count and a price.
    #[serde(default)]
    pub bill: Option<Bill>,
    /// Its faults, costliest first. Each is worth over 5% of its group's bill in its period.
    #[serde(default)]
    pub diagnosis: Vec<Diagnosis>,
    /// Its requests by the columns that were asked for, or else by its app, team or the like.
    #[serde(default)]
    pub groups: Vec<GroupTotals>,
    /// Each model's share, busiest first.
    pub models: Vec<ModelReplay>,
    /// Every setting that was simulated, model by model, the logged one first.
    pub cells: Vec<Cell>,
    /// Every value of the models, the retention policies and the fleet that was used.
    pub assumptions: Vec<Assumption>,
    /// What was skipped, inferred or assumed.
    pub notes: Vec<String>,
}

/// What a log's times can tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    /// They are calendar dates. If not, the log's time zero is written as the start of 1970.
    pub has_dates: bool,
    /// They are rounded too far to give a rate.
    pub is_too_coarse: bool,
    /// Each row sums the calls of a period, as in a usage export.
    pub is_summed: bool,
    /// The export does not say how many, so a count of requests is one of rows.
    #[serde(default)]
    pub lacks_call_counts: bool,
}

/// A log's bill in US dollars, against the best that its requests allow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    /// As billed, for the requests that have a cached count and a price.
    pub usd: f64,
    /// Had each read all that it repeats; null if the price of a cached token is not known.
    pub usd_best_reuse: Option<f64>,
    /// The difference by cause, largest first. Unlike the diagnosis, it has the small causes too.
    pub gap: Vec<CauseCost>,
}

/// One cause's part of the gap.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CauseCost {
    /// The cause.
    pub code: Cause,
    /// Its extra cost within the log.
    pub usd: f64,
}

/// Why requests cost more than they had to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Hits stop short of where they did.
    PrefixChanged,
    /// Prompts grow, and hits stay at the shared prefix.
    HistoryNotReused,
    /// Writes are paid for and never read.
    WritesNotRead,
    /// Misses follow pauses.
    Expired,
    /// Hits end at earlier turns, as behind a gateway without affinity.
    Scattered,
    /// A key runs above the overflow rate, and suffers for it.
    HotKey,
    /// Misses begin at a prompt length.
    LargePrompts,
    /// New conversations find the shared prefix cold. Where that is a fault, it is told as `expired`.
    ColdStart,
    /// Misses show no pattern.
    Unexplained,
}

impl Cause {
    /// Whether it lies in what is sent, where no key or retention reaches.
    pub(super) fn is_in_prompts(self) -> bool {
        matches!(
            self,
            Self::PrefixChanged | Self::HistoryNotReused | Self::WritesNotRead | Self::LargePrompts
        )
    }
}

/// One fault.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Its cause.
    pub code: Cause,
    /// Its extra cost within the log; null for a model with no price.
    pub usd: Option<f64>,
    /// When it began, in RFC 3339; null for the whole log.
    pub start: Option<String>,
    /// When it ended, or when its requests do.
    pub end: Option<String>,
    /// The labels of its requests, such as `support-bot, release v42`; null for all of them.
    pub group: Option<String>,
    /// The models that they went to.
    pub models: Vec<String>,
    /// All of that in words, with the evidence and the next step.
    pub message: String,
}

/// The requests that have one value in a column.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupTotals {
    /// The column.
    pub field: String,
    /// The value; null for the requests that have none.
    pub value: Option<String>,
    /// How many there are.
    pub requests: u64,
    /// The first arrival, on the clock of [`Totals::start_s`].
    #[serde(default)]
    pub first_s: f64,
    /// The last.
    #[serde(default)]
    pub last_s: f64,
    /// Cached tokens over input tokens.
    pub hit_ratio: Option<f64>,
    /// Their part of [`Bill::usd`].
    pub usd: Option<f64>,
    /// Their part of [`Bill::usd_best_reuse`].
    pub usd_best_reuse: Option<f64>,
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
    /// The first arrival, in seconds on the log's clock: since 1970, where it has dates.
    #[serde(default)]
    pub start_s: f64,
    /// From the first arrival to the last.
    pub span_s: f64,
    /// Their tokens.
    pub tokens: TokenSums,
    /// Cached tokens over input tokens.
    pub hit_ratio: Option<f64>,
    /// The share of requests with any cached token; null for a usage export.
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
    /// Input written to the cache; left out where the log counts none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<u64>,
    /// Output, reasoning included.
    pub output: u64,
}

/// The requests to one model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelReplay {
    /// As the log names it; null where it does not.
    pub model: Option<String>,
    /// Their totals.
    pub observed: Totals,
    /// What the faults in their prompts cost, as a share of their bill: the causes `prefix_changed`,
    /// `history_not_reused`, `writes_not_read` and `large_prompts`.
    #[serde(default)]
    pub prompt_fault_share: f64,
    /// Their bill at token prices; null where neither the catalogue nor the log has a price.
    pub cost: Option<Cost>,
    /// Figures over time.
    pub timeline: Vec<Period>,
    /// The same, by calendar days or round hours, with the cost.
    pub periods: Vec<BilledPeriod>,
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
    /// The hit ratio by turn and by length, and what follow-ups kept. Where turns are known only
    /// from hits, it has the lengths alone.
    #[serde(default)]
    pub reuse: ReuseShape,
    /// What the simulation says, if there was one.
    pub comparison: Option<Comparison>,
    /// Otherwise, what it lacked.
    pub not_simulated: Option<String>,
}

impl ModelReplay {
    /// The model's name, or words in its place.
    pub fn name(&self) -> &str {
        self.model.as_deref().unwrap_or(UNNAMED_MODEL)
    }
}

/// A day, some hours or another round stretch of a log. The first and the last end where the log does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BilledPeriod {
    /// Its times, rate, hit ratio and latency.
    #[serde(flatten)]
    pub figures: Period,
    /// Its part of [`Cost::usd`].
    #[serde(default)]
    pub usd: Option<f64>,
}

/// US dollars at token prices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// The model whose prices these are, or `the log` where they are its own costs.
    pub priced_as: String,
    /// For the requests that have a cached count.
    pub usd: Option<f64>,
    /// The same, for a thousand of them.
    pub usd_per_1k_requests: Option<f64>,
    /// For the same requests with no cache, or for all if none has a count. Null where the log's
    /// own costs do not show the price of an uncached token.
    pub usd_no_cache: Option<f64>,
    /// The model charges more for cache writes and the log counts none, so the bill was higher.
    pub lacks_writes: bool,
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
    /// Each observed figure beside the simulated one, and whether they agree.
    #[serde(default)]
    pub agreement: Agreement,
    /// Over 5% of the model's bill is due to a fault that keys and retention do not touch.
    #[serde(default)]
    pub has_unsimulated_fault: bool,
    /// There is such a fault, or some figure does not agree, so the ranking is no advice.
    #[serde(default)]
    pub misses_log: bool,
    /// How the prefix that conversations share is known.
    pub sharing: Sharing,
    /// The traffic that the ranked settings carry, as a multiple of the log's.
    pub copies: f64,
    /// The logged setting among them.
    pub baseline: usize,
    /// Best first. Each is the cheapest of the rest whose TTFT p95 is within 25% of the shortest;
    /// at equal cost, the shorter tail wins, and then the smaller change.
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
