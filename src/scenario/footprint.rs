//! What a trial will take, in work and in memory, before it is run.

use super::{Config, KeyStrategy, Load, Start};
use crate::units::{Limit, Time};
use crate::{Error, Result, memory};

/// What a trial takes at its peak, in bytes, with the slack of growing tables: for a request in the routing
/// window, a route, an open conversation, a cache entry and a machine.
const REQUEST_BYTES: f64 = 40.0;
const ROUTE_BYTES: f64 = 300.0;
const CONVERSATION_BYTES: f64 = 350.0;
const ENTRY_BYTES: f64 = 350.0;
const MACHINE_BYTES: f64 = 200.0;

impl Config {
    /// About how many requests one trial simulates, with its pings, warm-up and history.
    pub fn requests_per_trial(&self) -> f64 {
        let requests = |load: &Load| {
            let workload = &load.workload;
            let real =
                load.requests_between(Time::ZERO - self.history, self.duration).max(workload.fan_out.into());
            let whole = self.history + self.duration;
            let pings = workload.keep_alive.get().map_or(0.0, |pings| {
                let each = |span: Time| span.min(whole).secs() / pings.every.secs();
                (real / load.mean_turns * each(pings.patience)).min(load.pinged_prompts() * each(whole))
            });
            real + pings
        };
        self.loads.iter().map(requests).sum()
    }

    /// The same, plus what it costs to set a trial up, in requests.
    pub fn work_per_trial(&self) -> f64 {
        self.requests_per_trial() + 100.0 + f64::from(self.fleet.machines * self.gateway.deployments) / 4.0
    }

    /// About how much memory one trial takes at its peak.
    pub(crate) fn bytes_per_trial(&self) -> f64 {
        let machines = f64::from(self.fleet.machines) * f64::from(self.gateway.deployments + 1);
        machines * MACHINE_BYTES + self.loads.iter().map(|load| load.live_bytes(self)).sum::<f64>()
    }

    /// The memory that its logs take, which all trials share.
    pub(crate) fn bytes_of_traces(&self) -> f64 {
        self.loads.iter().flat_map(|load| &load.trace).map(|trace| trace.bytes()).sum()
    }

    /// Refuses a cell of which not even one trial fits in memory.
    pub(super) fn check_memory(&self) -> Result<()> {
        memory::check(self.bytes_of_traces() + self.bytes_per_trial(), "one trial").map_err(|error| {
            let (field, help) = match self.loads[0].trace {
                Some(_) => ("workload.0.copies", "take fewer copies, or a shorter log"),
                None => (
                    "workload.0.rpm",
                    "simulate a part of the traffic: lower `rpm`, and the keys and machines with it",
                ),
            };
            Error::field(field, error.message).help(help)
        })
    }
}

impl Load {
    /// About how much memory its routes, open conversations and cache entries take at once.
    fn live_bytes(&self, config: &Config) -> f64 {
        let (workload, whole) = (&self.workload, config.history + config.duration);
        let peak_rpm = self.rpm() * self.peak_prefix_rpm / self.prefix_rpm.max(1e-9);
        let all = self.requests_between(Time::ZERO - config.history, config.duration);
        let sent_in = |span: Time| all.min(peak_rpm * span.minutes());
        let (in_window, in_lifetime) = (
            sent_in(Time::MINUTE),
            sent_in(self.rules.idle_cap.or_never().min(self.rules.max_age.or_never())),
        );
        if let Some(trace) = &self.trace {
            // Most of a log's text is never sent again, and is kept only as a count.
            let entries = in_lifetime.min(trace.nodes.len() as f64) / 4.0;
            return in_window * (REQUEST_BYTES + ROUTE_BYTES) + entries * ENTRY_BYTES;
        }
        let has_own_keys = matches!(workload.key(), KeyStrategy::Conversation | KeyStrategy::Request);
        let routes = if has_own_keys { in_window } else { in_window.min(self.keyed_texts()) };
        let pause = Time::from_secs(workload.think_time.mean());
        let pause = if config.start == Start::Steady { pause } else { pause.min(whole) };
        let open = peak_rpm * pause.minutes() * (1.0 - 1.0 / self.mean_turns);
        let shared_parts = 1.0 + f64::from(workload.tenant_tokens > 0);
        let shared = in_lifetime.min(self.keyed_texts() * f64::from(config.fleet.replicas)) * shared_parts;
        let own = open.min(in_lifetime) * if has_own_keys { 1.0 + shared_parts } else { 1.0 };
        in_window * REQUEST_BYTES
            + routes * ROUTE_BYTES
            + open * CONVERSATION_BYTES
            + (shared + own) * ENTRY_BYTES
    }

    /// How many prompts pings could keep warm.
    fn pinged_prompts(&self) -> f64 {
        let workload = &self.workload;
        if workload.has_turns()
            || self.trace.is_some()
            || workload.key() == KeyStrategy::Conversation
            || workload.volatile != Limit::None
        {
            return f64::INFINITY;
        }
        self.keyed_texts()
    }
}
