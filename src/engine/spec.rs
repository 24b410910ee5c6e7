//! All that the provider's side of a trial depends on, as plain typed values.

use crate::catalog::{CacheRules, Deployment, Fleet, Ptu, RateLimits};
use crate::scenario::{Config, Gateway};
use crate::units::{Limit, Time};

pub(super) struct Spec<'a> {
    pub fleet: &'a Fleet,
    /// The requests that a machine serves at once.
    pub slots: u32,
    pub gateway: Gateway,
    pub deployment: &'a Deployment,
    pub limits: RateLimits,
    pub ptu: Option<&'a Ptu>,
    /// Entries are written and read only at breakpoints.
    pub at_breakpoints: bool,
    pub workloads: Vec<WorkloadSpec>,
}

/// How one workload's requests are cached and charged.
pub(super) struct WorkloadSpec {
    pub rules: CacheRules,
    /// Its entries move to storage when memory is full.
    pub extended: bool,
    pub bills_writes: bool,
    pub max_tokens: Limit<u32>,
    /// How long after its last use an entry from before the trial leaves memory, and the machine.
    pub leaves_memory_after: Time,
    pub evicted_after: Time,
}

impl<'a> Spec<'a> {
    pub(super) fn of(config: &'a Config) -> Self {
        let workloads = config.loads.iter().map(|load| WorkloadSpec {
            rules: load.rules.clone(),
            extended: load.policy.extended,
            bills_writes: load.policy.write_price.is_some(),
            max_tokens: load.workload.max_tokens,
            leaves_memory_after: config.turnover.memory,
            evicted_after: load.evicted_after(config.turnover),
        });
        Self {
            fleet: &config.fleet,
            slots: config.slots,
            gateway: config.gateway,
            deployment: &config.deployment,
            limits: config.model.limits,
            ptu: config.model.ptu.as_ref(),
            at_breakpoints: config.model.breakpoints,
            workloads: workloads.collect(),
        }
    }
}
