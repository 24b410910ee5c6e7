//! The counts that trials add up to.

use serde::{Deserialize, Serialize};

use super::bill::Bills;
use super::demand::DemandTally;
use super::rare::RareEvents;
use super::{Histogram, Merge, ReuseTally, merge_by_field, ratio};
use crate::result::{Causes, KeyRate, Tokens};

/// The percentiles that results report.
pub(super) const PERCENTILES: [f64; 3] = [0.5, 0.95, 0.99];

/// What some trials of one cell add up to. It can be sent between processes as JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub(super) workloads: Vec<Group>,
    /// For each workload and, if there are several, then for all together.
    pub(super) single_trials: Vec<TrialPercentiles>,
    /// For each workload, its pools of tenants by rank.
    pub(super) tenants: Vec<Vec<Sample>>,
    pub(super) timeline: Vec<Step>,
    pub(super) whole: Whole,
    /// From the first few trials.
    pub(super) demand: DemandTally,
    pub(super) reuse: ReuseTally,
    /// From the first trial alone.
    pub(super) key_rates: FirstTrial,
}

/// The requests of one workload.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Group {
    pub trials: u32,
    pub bills: Bills,
    pub ceiling_tokens: u64,
    pub hits: u64,
    pub overflowed: u64,
    pub throttled: u64,
    pub failed: u64,
    /// Requests that were served in the workload's own warm-up. They are in no figure but its volume.
    pub left_out: u64,
    pub latencies: Latencies<Histogram>,
}

/// Something for each latency, which is in seconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Latencies<T> {
    pub ttft: T,
    pub total: T,
    pub wait: T,
}

/// For each latency and each of [`PERCENTILES`], its values in single trials.
pub(super) type TrialPercentiles = Latencies<[Histogram; PERCENTILES.len()]>;

/// The requests of a tenant, or of a span of time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sample {
    pub input: u64,
    pub cached: u64,
    pub ttft: Histogram,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    pub served: Sample,
    pub failed: u64,
    pub throttled: u64,
    pub capacity_used: f64,
}

/// What is only counted over all workloads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Whole {
    pub trials: u32,
    /// Weighted tokens that were asked for, whether or not they were served.
    pub ptu_load: f64,
    pub capacity_used: f64,
    /// The first half of the recorded span, and all of it.
    pub progress: [Progress; 2],
    pub overloaded_trials: u32,
    /// Slots in use on all machines, and on the busiest, summed over trials.
    pub busy_slots: f64,
    pub slots_of_busiest: f64,
    pub shared_machines: RareEvents,
    pub congestion: RareEvents,
}

/// Running totals, to tell whether a run has settled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    pub requests: f64,
    pub input: f64,
    pub cached: f64,
    pub ttft: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct FirstTrial(pub Vec<KeyRate>);

impl Merge for FirstTrial {
    fn merge(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }
}

merge_by_field! {
    Tally { workloads, single_trials, tenants, timeline, whole, demand, reuse, key_rates }
    Group { trials, bills, ceiling_tokens, hits, overflowed, throttled, failed, left_out, latencies }
    Latencies<Histogram> { ttft, total, wait }
    TrialPercentiles { ttft, total, wait }
    Sample { input, cached, ttft }
    Step { served, failed, throttled, capacity_used }
    Whole { trials, ptu_load, capacity_used, progress, overloaded_trials, busy_slots, slots_of_busiest, shared_machines, congestion }
    Progress { requests, input, cached, ttft }
    Tokens { input, cached, written, output }
    Causes<u64> { new, unaligned, elsewhere, expired, evicted, not_ready }
}

impl Group {
    /// What its counts are multiplied by to stand for all its requests, those left out too.
    pub(super) fn volume_factor(&self) -> f64 {
        1.0 + ratio(self.left_out as f64, self.bills.real().requests as f64)
    }
}

impl Sample {
    pub(super) fn hit_ratio(&self) -> f64 {
        ratio(self.cached as f64, self.input as f64)
    }
}

/// Tenants up to this rank stand alone. Beyond it, each doubling of rank has eight pools.
const ALONE: u32 = 64;

/// The pool of the tenant of `rank`, from 0.
pub(super) fn tenant_pool(rank: u32) -> usize {
    if rank < ALONE {
        return rank as usize;
    }
    let doublings = rank.ilog2() - ALONE.ilog2();
    (ALONE + 8 * doublings + (rank >> (rank.ilog2() - 3)) - 8) as usize
}

/// The first rank, from 0, in a pool.
pub(super) fn first_in_pool(pool: usize) -> u32 {
    let Some(beyond) = (pool as u32).checked_sub(ALONE) else { return pool as u32 };
    (8 + beyond % 8) << (ALONE.ilog2() - 3 + beyond / 8)
}

#[test]
fn every_tenant_is_in_the_pool_that_names_it() {
    for rank in (0..5000).chain([999_999, 9_999_999]) {
        let pool = tenant_pool(rank);
        assert!((first_in_pool(pool)..first_in_pool(pool + 1)).contains(&rank), "{rank}");
    }
}
