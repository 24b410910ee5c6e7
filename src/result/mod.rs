//! What a run produces. The terminal, the reports, the explorer and Python all show this type.

mod assumption;
mod caveat;
mod figure;
mod range;
mod requests;
mod reuse;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use assumption::{Assumption, Basis};
pub use caveat::{Caveat, CaveatKind};
pub(crate) use figure::scatter;
pub use figure::{BATCHES, Difference, Figure, Jackknife};
pub use range::{FleetRange, OnFleet};
pub use requests::{Causes, Figures, Latency, Percentile, Tokens};
pub use reuse::{FollowUps, ReuseBand, ReuseShape};

/// The version of the JSON form of every result.
pub const FORMAT: u32 = 1;

/// The result of running a scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    /// See [`FORMAT`].
    pub format: u32,
    /// The input with its defaults filled in, enough to repeat the run. A default that differs
    /// between cells stays out, and shows in each cell's `setup`.
    pub scenario: Value,
    /// One for each combination of the sweep; the last axis varies fastest.
    pub cells: Vec<Cell>,
    /// Where slots are `"tight"`: the slowest such cell again, with a calm fleet's slots.
    pub on_calm_fleet: Option<CalmCheck>,
    /// Cells again, with the other answer to something that the provider does not document.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_answers: Vec<OtherAnswer>,
    /// The same cell on the `measured` fleet.
    #[serde(default)]
    pub on_measured_fleet: Option<CalmCheck>,
    /// Cells on each of the provider's measured fleets: the only cell of a run on a built-in fleet,
    /// or every cell of a sweep on request.
    #[serde(default)]
    pub fleet_ranges: Vec<FleetRange>,
    /// Every value of the model, the retention policy and the fleet that the run used.
    pub assumptions: Vec<Assumption>,
    /// What was skipped, inferred or ignored in the input.
    pub notes: Vec<String>,
}

impl RunResult {
    /// The scenario's name.
    pub fn name(&self) -> &str {
        self.scenario["name"].as_str().unwrap_or_default()
    }

    /// The question that the scenario asks, if it states one.
    pub fn question(&self) -> Option<&str> {
        self.scenario["question"].as_str()
    }
}

/// One combination of settings, over all its trials.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// The value of each axis, in the sweep's order. A `[[case]]` is the first axis, `case`.
    pub settings: Map<String, Value>,
    /// Independent runs behind the figures.
    pub trials: u32,
    /// Queues keep growing, so latency measures only the length of the run.
    pub saturated: bool,
    /// When saturated: the fleet that the load would take.
    pub fleet_needed: Option<FleetNeeded>,
    /// Steady traffic, yet the two halves of the run differ: the warm-up was too short.
    pub drifting: bool,
    /// What to know before relying on the figures. Every command and page shows them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<Caveat>,
    /// The requests a minute that were asked for, served or not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offered_rpm: Option<f64>,
    /// The figures over all workloads.
    #[serde(flatten)]
    pub figures: Figures,
    /// The bill for 730 hours of this traffic: tokens, or PTUs and spillover.
    pub usd_per_month: Figure,
    /// The part of that bill that pays for PTUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd_reserved: Option<f64>,
    /// The same with no cache: every token at the input price, or the PTUs for a cold cache.
    pub usd_per_month_no_cache: Figure,
    /// A month at token prices, by what the money buys.
    pub usd_by_cause: CostByCause,
    /// PTUs for the mean load, before rounding up. Null for a model or provider without PTUs.
    pub ptu_needed: Option<Figure>,
    /// PTUs rounded up to what can be bought, over all deployments.
    pub ptu_to_buy: Option<PtuToBuy>,
    /// The mean share of `ptu` or `tpm` in use. Null without either.
    pub utilisation: Option<Figure>,
    /// Bucket counts by the rule of thumb, for the busiest shared prefix.
    pub rule_of_thumb: RuleOfThumb,
    /// What this cell ran on.
    pub setup: Setup,
    /// The figures of each workload; empty when there is only one.
    pub workloads: Vec<WorkloadFigures>,
    /// The tenant with the lowest hit ratio.
    pub worst_tenant: Option<TenantFigures>,
    /// The tenant with the highest TTFT p95.
    pub slowest_tenant: Option<TenantFigures>,
    /// Figures over time; empty when nothing in the scenario changes with the clock.
    pub timeline: Vec<TimePoint>,
    /// Hit ratio by turn and by prompt length, and what follow-ups kept of their history.
    #[serde(default)]
    pub reuse: ReuseShape,
    /// The busiest pairs of prefix and key in the first trial, busiest first, at most 32. Empty
    /// for conversation and request keys.
    pub key_rates: Vec<KeyRate>,
}

impl Cell {
    /// Each figure that can be paired with another cell's, in a fixed order.
    pub fn figures_mut(&mut self) -> Vec<&mut Figure> {
        let mut all = vec![&mut self.usd_per_month, &mut self.usd_per_month_no_cache];
        all.extend(self.ptu_needed.iter_mut().chain(&mut self.utilisation));
        for part in self.workloads.iter_mut().map(|workload| &mut workload.figures).chain([&mut self.figures])
        {
            all.extend([
                &mut part.rpm,
                &mut part.hit_ratio,
                &mut part.request_hit_ratio,
                &mut part.hit_ceiling,
            ]);
            all.extend([&mut part.overflow_share, &mut part.throttled_share, &mut part.failed_share]);
            all.extend([&mut part.spilled_share, &mut part.usd_per_1k_requests]);
            for Latency { mean, p50, p95, p99 } in [&mut part.ttft_s, &mut part.total_s, &mut part.wait_s] {
                all.extend([mean, &mut p50.figure, &mut p95.figure, &mut p99.figure]);
            }
        }
        all
    }
}

/// US dollars a month at token prices. The parts add up to the whole bill.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct CostByCause {
    /// Reads from the cache.
    pub cached: f64,
    /// Uncached input at the plain input price.
    pub uncached: Causes<f64>,
    /// What cache writes cost above the plain input price.
    pub write_premium: f64,
    /// Output.
    pub output: f64,
    /// Keep-alive pings, whole.
    pub pings: f64,
}

/// The smallest fleet that keeps machines under 95% busy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FleetNeeded {
    /// Machines at the present slots, if the load were spread evenly.
    pub machines: u64,
    /// Slots on the busiest machine, with the load routed as it is.
    pub slots: u64,
}

/// Provisioned capacity in sizes that can be bought.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PtuToBuy {
    /// For the mean load.
    pub mean: u64,
    /// The fewest that let `peak_percentile` percent of requests in with no 429, however many were bought.
    pub peak: u64,
    /// The same with nothing cached, as after a rollout.
    pub cold_cache: u64,
}

/// Bucket counts that keep a prefix under the overflow rate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleOfThumb {
    /// The rate of the shared prefix at its peak.
    pub prefix_rpm: f64,
    /// That rate over the overflow rate, rounded up.
    pub minimum_buckets: u32,
    /// That rate over two thirds of the overflow rate, rounded up.
    pub recommended_buckets: u32,
}

impl RuleOfThumb {
    /// The counts for a prefix that is sent `prefix_rpm` times a minute at its peak, on a fleet that
    /// overflows above `overflow_rpm`. Where nothing overflows, one bucket is enough.
    pub fn for_rate(prefix_rpm: f64, overflow_rpm: Option<u32>) -> Self {
        let limit = overflow_rpm.map_or(f64::INFINITY, f64::from);
        // The allowance keeps a rate such as 90 * (1 / 3) from rounding up a whole bucket.
        let buckets = |rpm_each: f64| ((prefix_rpm / rpm_each - 1e-9).ceil() as u32).max(1);
        Self { prefix_rpm, minimum_buckets: buckets(limit), recommended_buckets: buckets(limit * Self::LOAD) }
    }

    /// The share of the overflow rate at which a recommended bucket runs, which leaves room for bursts.
    pub const LOAD: f64 = 2.0 / 3.0;
}

/// What a cell ran on, after defaults.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The model's name.
    pub model: String,
    /// `azure` or `openai`.
    pub provider: String,
    /// The retention policies in use, joined by ` + ` when workloads differ.
    pub retention: String,
    /// A policy in use has no idle limit, so it gets all of a lifetime that is only a ceiling.
    pub retention_is_best_case: bool,
    /// The fleet profile's name.
    pub fleet: String,
    /// Machines in each deployment.
    pub machines: u32,
    /// Requests that a machine serves at once.
    pub slots: u32,
    /// The slots are `"tight"`: the hypothesis of the `busy` fleet.
    pub tight: bool,
    /// The rate above which one prefix and key overflows; null for no limit.
    pub overflow_rpm: Option<u32>,
    /// PTUs paid for over all deployments; null when tokens are billed.
    pub ptu: Option<u64>,
    /// The start of each trial that is not recorded.
    pub warmup_s: f64,
    /// The length of each trial, warm-up included.
    pub duration_s: f64,
}

/// One workload's share of a cell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkloadFigures {
    /// The workload's name.
    pub name: String,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
}

/// One tenant's experience. Beyond rank 64, neighbours in rank are pooled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TenantFigures {
    /// The workload's name.
    pub workload: String,
    /// The tenant's rank in popularity, from 1; the first of a pool.
    pub tenant: u32,
    /// The last rank of the pool; equal to `tenant` when it stands alone.
    pub last_tenant: u32,
    /// Requests served, over all trials.
    pub requests: u64,
    /// Cached tokens over input tokens.
    pub hit_ratio: Figure,
    /// The 95th percentile of TTFT.
    pub ttft_p95_s: Figure,
}

/// The requests that arrived in one step of the run, over all trials.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TimePoint {
    /// When the step starts, since the start of the trial.
    pub start_s: f64,
    /// When it ends.
    pub end_s: f64,
    /// Requests a minute, refused ones included.
    pub rpm: f64,
    /// Null in a step with no request served, like the latencies.
    pub hit_ratio: Option<f64>,
    /// The median TTFT.
    pub ttft_p50_s: Option<f64>,
    /// The 95th percentile of TTFT.
    pub ttft_p95_s: Option<f64>,
    /// The 99th percentile of TTFT.
    pub ttft_p99_s: Option<f64>,
    /// The share of requests refused at least once.
    pub throttled_share: f64,
    /// The share of `ptu` or `tpm` in use. Null without either.
    pub utilisation: Option<f64>,
}

/// How hard one prefix and key is driven.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyRate {
    /// Such as `bucket 3` or `tenant 2, bucket 1`; never a logged key's text.
    pub label: String,
    /// Requests a minute, pings included.
    pub mean_rpm: f64,
    /// The most requests in any 60 s.
    pub peak_rpm: u32,
}

/// A cell run again without the `busy` hypothesis.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CalmCheck {
    /// The index of the cell.
    pub cell: usize,
    /// Its TTFT there.
    pub ttft_s: Latency,
    /// Its hit ratio there.
    #[serde(default)]
    pub hit_ratio: Option<Figure>,
}

/// A cell run again with the other answer to an open question.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OtherAnswer {
    /// The index of the cell.
    pub cell: usize,
    /// The scenario path that sets the answer.
    pub path: String,
    /// What is unknown, as a sentence.
    pub question: String,
    /// The cell's own answer and the other one, as clauses to follow "if".
    pub answers: [String; 2],
    /// The hit ratio under the other answer.
    pub hit_ratio: Figure,
    /// The bill under it.
    pub usd_per_month: Figure,
    /// The PTUs for the mean load under it.
    pub ptu_needed: Option<Figure>,
}
