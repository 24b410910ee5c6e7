//! What follows from a whole cell: what it records, and how it changes with the clock.

use std::sync::Arc;

use super::{Config, KeyStrategy, Load, Workload};
use crate::result::RuleOfThumb;
use crate::units::{Limit, Time};

impl Config {
    /// Whether a request counts in the figures, which those of a warm-up do not.
    #[inline]
    pub fn records(&self, workload: u32, arrival: Time) -> bool {
        let workload = &self.loads[workload as usize].workload;
        arrival >= self.warmup.max(workload.start + workload.warmup)
    }

    /// The requests a minute that its workloads set out to send, on average while figures are recorded.
    pub fn offered_rpm(&self) -> f64 {
        let requests = self.loads.iter().map(|load| load.requests_between(self.warmup, self.duration));
        requests.sum::<f64>() / (self.duration - self.warmup).minutes()
    }

    /// How many times its mean rate the busiest prefix reaches.
    pub(crate) fn peak_factor(&self) -> f64 {
        let busiest = self.loads.iter().max_by(|a, b| a.peak_prefix_rpm.total_cmp(&b.peak_prefix_rpm));
        busiest.map_or(1.0, |load| {
            (load.peak_prefix_rpm / (load.prefix_rpm * load.workload.duty()).max(1e-9)).max(1.0)
        })
    }

    /// Whether anything in the scenario changes with the clock.
    pub fn varies(&self) -> bool {
        let varies = |Load { workload, trace, .. }: &Load| {
            trace.is_some() || workload.curve != Limit::None || workload.every != Limit::None
        };
        self.loads.iter().any(varies) || self.events().next().is_some()
    }

    /// Whether the two halves of a trial should show the same figures.
    pub(crate) fn should_be_level(&self) -> bool {
        let is_level = |Load { workload, .. }: &Load| {
            workload.warmup == Time::ZERO && workload.volatile_period().is_none()
        };
        !self.varies() && self.loads.iter().all(is_level)
    }

    /// Whether both cells get the same requests but for their keys, whatever the answers are, and draw
    /// the same overhead and idle time for each.
    pub(crate) fn shares_traffic_with(&self, other: &Self) -> bool {
        let traffic = |config: &Self| {
            let of_load = |Load { workload, trace, rules, .. }: &Load| {
                let answers_matter =
                    workload.has_turns() || workload.prime || workload.keep_alive != Limit::None;
                let unkeyed = Workload {
                    key: None,
                    buckets: None,
                    bucket_by: Default::default(),
                    key_group: None,
                    retention: None,
                    ..workload.clone()
                };
                (!answers_matter).then(|| (unkeyed, trace.as_ref().map(Arc::as_ptr), rules.clone()))
            };
            let loads: Vec<_> = config.loads.iter().map(of_load).collect::<Option<_>>()?;
            let run = (
                config.seed,
                config.trials,
                config.history,
                config.duration,
                config.context_tokens,
                config.fleet.overhead,
            );
            (!config.deployment.is_limited()).then_some((run, loads))
        };
        traffic(self).is_some_and(|mine| Some(mine) == traffic(other))
    }

    /// Bucket counts for the busiest shared prefix, at its peak. Under tenant keys each tenant has
    /// buckets of its own, so only the busiest tenant's rate counts.
    pub fn rule_of_thumb(&self) -> RuleOfThumb {
        let busiest = |load: &Load| {
            let tenant_share =
                if load.workload.key() == KeyStrategy::Tenant { load.tenant_share(0) } else { 1.0 };
            load.peak_prefix_rpm * load.prefix_share(0) * tenant_share
        };
        let peak_rpm = self.loads.iter().map(busiest).fold(0.0, f64::max);
        RuleOfThumb::for_rate(peak_rpm, self.fleet.overflow_rpm.get().copied())
    }

    /// The times at which something is scheduled to change.
    pub(super) fn events(&self) -> impl Iterator<Item = Time> {
        let of_workloads = self.loads.iter().flat_map(|load| load.workload.events());
        let episodes =
            self.fleet.congestion.iter().filter_map(|episode| Some((episode.start?, episode.lasts.mean())));
        let of_fleet = episodes.flat_map(|(start, lasts)| [start, start + Time::from_secs(lasts)]);
        of_workloads.chain(of_fleet).filter(|&time| time > Time::ZERO && time < Time::NEVER)
    }
}
