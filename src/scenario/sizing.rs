//! What a scenario may leave to be worked out: slots, warm-up, duration and trials.

use std::sync::Arc;

use super::fields::Fields;
use super::workload::MAX_TURNS;
use super::{Breakpoint, Changes, Config, KeyStrategy, Load, Start, Workload, rate, steady};
use crate::document::within;
use crate::result::RuleOfThumb;
use crate::units::{Auto, Limit, Slots, Time};
use crate::{Error, Result, memory};

/// Left out, `trials` spends about this many requests on a cell.
const CELL_BUDGET: f64 = 2e6;
/// The most requests in one trial.
const MAX_TRIAL_REQUESTS: f64 = 5e9;
/// What a trial takes at its peak, in bytes, with the slack of growing tables: for a request in the routing
/// window, a route, an open conversation, a cache entry and a machine.
const REQUEST_BYTES: f64 = 40.0;
const ROUTE_BYTES: f64 = 300.0;
const CONVERSATION_BYTES: f64 = 350.0;
const ENTRY_BYTES: f64 = 350.0;
const MACHINE_BYTES: f64 = 200.0;
/// The share of its slots that a `"tight"` machine uses at most.
const TIGHT: f64 = 0.95;

pub(super) fn complete(config: &mut Config, fields: &Fields) -> Result<()> {
    for index in 0..config.loads.len() {
        let load = &config.loads[index];
        let sharers =
            config.loads.iter().filter(|other| std::ptr::eq(load, *other) || load.shares_keys_with(other));
        let sharers: Vec<&Load> = sharers.collect();
        let (mean, peak) = (sharers.iter().map(|load| load.rpm()).sum(), rate::peak_rpm(&sharers));
        let load = &mut config.loads[index];
        (load.prefix_rpm, load.peak_prefix_rpm, load.mean_turns) =
            (mean, peak, reached(&load.workload).sum());
        load.overflow_rpm = config.fleet.overflow_rpm.get().copied();
    }
    config.slots = match config.fleet.slots {
        Slots::Is(slots) => slots,
        Slots::Tight => tight_slots(config),
    };

    config.settle();
    let warmup = fields.warmup.unwrap_or_default();
    let duration = fields.duration.unwrap_or_else(|| natural_end(config, warmup));
    within("duration", duration, Time(1)..=Time::DAY * 3660)?;
    if warmup >= duration {
        return Err(Error::field(
            "warmup",
            format!("`warmup` ({warmup}) is not shorter than `duration` ({duration})"),
        )
        .help("`duration` includes the warm-up: lengthen it, or shorten the warm-up"));
    }
    (config.warmup, config.duration) = (warmup, duration);
    for (index, Load { workload, .. }) in config.loads.iter().enumerate() {
        let times = [
            ("start", Some(workload.start)),
            ("rollout", workload.rollout.get().copied()),
            ("spike.at", workload.spike.get().map(|spike| spike.at)),
        ];
        if let Some((field, Some(time))) =
            times.into_iter().find(|(_, time)| time.is_some_and(|time| time >= duration))
        {
            let message = format!("`{field}` ({time}) is not within `duration` ({duration})");
            return Err(Error::field(format!("workload.{index}.{field}"), message).help("lengthen the run"));
        }
    }

    let requests = config.requests_per_trial();
    if requests > MAX_TRIAL_REQUESTS {
        let message =
            format!("one trial would be {requests:.1e} requests, over the limit of {MAX_TRIAL_REQUESTS:.0e}");
        return Err(Error::field("duration", message).help("shorten `duration`, or lower `rpm`"));
    }
    memory::check(config.bytes_of_traces() + config.bytes_per_trial(), "one trial").map_err(|error| {
        let (field, help) = match config.loads[0].trace {
            Some(_) => ("workload.0.copies", "take fewer copies, or a shorter log"),
            None => (
                "workload.0.rpm",
                "simulate a part of the traffic: lower `rpm`, and the keys and machines with it",
            ),
        };
        Error::field(field, error.message).help(help)
    })?;
    // A tail that rare events make takes many more trials to settle.
    let has_rare_events = config.fleet.slots == Slots::Tight || !config.fleet.congestion.is_empty();
    let most = if has_rare_events { 1000.0 } else { 200.0 };
    // The history is only estimated here, so that cells with the same traffic get the same trials.
    let recorded: f64 = config.loads.iter().map(|load| load.requests_between(Time::ZERO, duration)).sum();
    let rarest = config.loads.iter().filter(|load| load.has_past()).map(Load::population).sum::<f64>();
    let cost =
        recorded + if config.start == Start::Steady { (recorded / 4.0).max(4.0 * rarest) } else { 0.0 };
    config.trials = fields.trials.unwrap_or((CELL_BUDGET / cost).clamp(4.0, most) as u32);
    within("trials", config.trials, 1..=10_000_000)
}

impl Config {
    /// Works out the history again, after a change to the fleet or the cache rules.
    pub(crate) fn settle(&mut self) {
        self.settle_within(steady::MOST_REQUESTS);
    }

    /// The same for a rough run, with about so many requests at most. Its start is then less exact.
    pub(crate) fn settle_within(&mut self, requests: f64) {
        if self.start == Start::Steady {
            steady::settle(self, requests);
        }
    }

    /// About how many requests one trial simulates, with its pings, warm-up and history.
    pub fn requests_per_trial(&self) -> f64 {
        let requests = |load: &Load| {
            let workload = &load.workload;
            let real =
                load.requests_between(Time::ZERO - self.history, self.duration).max(workload.fan_out.into());
            let whole = self.history + self.duration;
            let pings = workload.keep_alive.get().map_or(0.0, |pings| {
                let each = |span: Time| span.min(whole).secs() / pings.every.secs();
                (real / load.mean_turns * each(pings.patience)).min(load.combos() * each(whole))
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
            workload.warmup == Time::ZERO && volatile_period(workload).is_none()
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

    /// Bucket counts for the busiest shared prefix, at its peak.
    pub fn rule_of_thumb(&self) -> RuleOfThumb {
        let busiest = |load: &Load| load.peak_prefix_rpm * load.prefix_share(0);
        let peak_rpm = self.loads.iter().map(busiest).fold(0.0, f64::max);
        RuleOfThumb::for_rate(peak_rpm, self.fleet.overflow_rpm.get().copied())
    }

    /// The times at which something is scheduled to change.
    fn events(&self) -> impl Iterator<Item = Time> {
        let of_workloads = self.loads.iter().flat_map(|load| load.workload.events());
        let episodes =
            self.fleet.congestion.iter().filter_map(|episode| Some((episode.start?, episode.lasts.mean())));
        let of_fleet = episodes.flat_map(|(start, lasts)| [start, start + Time::from_secs(lasts)]);
        of_workloads.chain(of_fleet).filter(|&time| time > Time::ZERO && time < Time::NEVER)
    }
}

impl Load {
    /// Its mean rate while active.
    pub fn rpm(&self) -> f64 {
        let traced = |trace: &crate::trace::Trace| {
            trace.requests.len() as f64 / self.trace_end().max(Time::MINUTE).minutes()
        };
        self.trace.as_deref().map_or(self.workload.rpm, traced)
    }

    /// The share of its conversations that use the prefix variant of `rank`, from 0.
    pub fn prefix_share(&self, rank: u32) -> f64 {
        zipf_share(rank, self.workload.prefixes, self.workload.prefix_skew)
    }

    /// The share of its conversations that belong to the tenant of `rank`, from 0.
    pub fn tenant_share(&self, rank: u32) -> f64 {
        zipf_share(rank, self.workload.tenants, self.workload.tenant_skew)
    }

    /// The buckets for a prefix, or a tenant's use of it, that has `share` of the traffic.
    #[inline]
    pub fn buckets(&self, share: impl FnOnce() -> f64) -> u32 {
        match self.workload.buckets {
            None => 1,
            Some(Auto::Is(buckets)) => buckets,
            Some(Auto::Auto) => {
                RuleOfThumb::for_rate(self.peak_prefix_rpm * share(), self.overflow_rpm).recommended_buckets
            }
        }
    }

    /// Whether its requests write a breakpoint at the end of the text that they share.
    pub(crate) fn writes_prefix(&self) -> bool {
        let marks = |breakpoint| self.workload.breakpoints.contains(&breakpoint);
        marks(Breakpoint::Prefix) || (marks(Breakpoint::Last) && self.rules.reuse_unmarked_prefix)
    }

    /// Whether both send the same prefix under the same keys, at the same time.
    fn shares_keys_with(&self, other: &Self) -> bool {
        let (mine, theirs) = (&self.workload, &other.workload);
        let is_over_before = |first: &Workload, second: &Workload| {
            first.every == Limit::None && first.end.or_never() <= second.start
        };
        mine.prefix.is_some()
            && (&mine.prefix, self.key_group) == (&theirs.prefix, other.key_group)
            && !(is_over_before(mine, theirs) || is_over_before(theirs, mine))
    }

    /// Just after the trace's last request; zero without a trace.
    fn trace_end(&self) -> Time {
        let last = self.trace.as_ref().and_then(|trace| trace.requests.last());
        last.map_or(Time::ZERO, |request| request.arrival + Time(1))
    }

    /// About how much memory its routes, open conversations and cache entries take at once.
    fn live_bytes(&self, config: &Config) -> f64 {
        let (workload, whole) = (&self.workload, config.history + config.duration);
        let peak_rpm = self.rpm() * (self.peak_prefix_rpm / self.prefix_rpm.max(1e-9));
        let sent_in = |span: Time| {
            (peak_rpm * span.minutes())
                .min(self.requests_between(Time::ZERO - config.history, config.duration))
        };
        let has_own_keys =
            matches!(workload.key(), KeyStrategy::Conversation | KeyStrategy::Request | KeyStrategy::Logged);
        let routes =
            sent_in(Time::MINUTE).min(if has_own_keys { f64::INFINITY } else { self.shared_combos() });
        let lifetime = self.rules.idle_cap.or_never().min(self.rules.max_age.or_never()).min(whole);
        let (open, entries) = match &self.trace {
            Some(trace) => (
                0.0,
                sent_in(lifetime) * (trace.nodes.len() as f64 / trace.requests.len().max(1) as f64).min(1.0)
                    / 4.0,
            ),
            None => {
                let thinking = Time::from_secs(workload.think_time.mean());
                let open = peak_rpm
                    * if config.start == Start::Steady { thinking } else { thinking.min(whole) }.minutes()
                    * (1.0 - 1.0 / self.mean_turns);
                let shared = sent_in(lifetime).min(self.shared_combos() * f64::from(config.fleet.replicas));
                let parts = 1.0 + f64::from(workload.tenant_tokens > 0);
                (
                    open,
                    parts * shared
                        + open.min(sent_in(lifetime)) * if has_own_keys { 1.0 + parts } else { 1.0 },
                )
            }
        };
        sent_in(Time::MINUTE) * REQUEST_BYTES
            + routes * ROUTE_BYTES
            + open * CONVERSATION_BYTES
            + entries * ENTRY_BYTES
    }

    /// How many things pings could keep warm.
    fn combos(&self) -> f64 {
        let workload = &self.workload;
        if workload.has_turns()
            || self.trace.is_some()
            || workload.key() == KeyStrategy::Conversation
            || workload.volatile != Limit::None
        {
            return f64::INFINITY;
        }
        self.shared_combos()
    }

    /// How many shared texts it has.
    fn population(&self) -> f64 {
        f64::from(self.workload.prefixes) * f64::from(self.workload.tenants)
    }

    /// The most pairs of a shared text and a key that it can send.
    fn shared_combos(&self) -> f64 {
        self.population() * f64::from(self.buckets(|| 1.0))
    }

    /// The mean gap, in minutes, between uses of its rarest shared text under one key.
    pub(crate) fn rarest_gap(&self) -> f64 {
        let workload = &self.workload;
        let mut share = self.prefix_share(workload.prefixes - 1);
        if workload.tenant_tokens > 0 || workload.key() == KeyStrategy::Tenant {
            share *= self.tenant_share(workload.tenants - 1);
        }
        let buckets = match workload.key() {
            KeyStrategy::Conversation | KeyStrategy::Request if !self.rules.share_across_keys => return 0.0,
            KeyStrategy::Bucket | KeyStrategy::Tenant => self.buckets(|| share),
            _ => 1,
        };
        f64::from(buckets) * self.mean_turns * f64::from(workload.fan_out) / (self.prefix_rpm * share)
    }
}

fn zipf_share(rank: u32, count: u32, skew: f64) -> f64 {
    // Past the first thousand ranks the sum is as good as its integral.
    let summed = count.min(1000);
    let head: f64 = (1..=summed).map(|rank| f64::from(rank).powf(-skew)).sum();
    let area = |rank: u32| match f64::from(rank) + 0.5 {
        edge if (skew - 1.0).abs() < 1e-9 => edge.ln(),
        edge => edge.powf(1.0 - skew) / (1.0 - skew),
    };
    f64::from(rank + 1).powf(-skew) / (head + area(count) - area(summed))
}

/// The probability that a conversation sets out to reach each turn, while that is worth counting.
fn reached(workload: &Workload) -> impl Iterator<Item = f64> {
    let later = (2..=MAX_TURNS).map(|turn| workload.turns.share_from(f64::from(turn) - 0.5));
    std::iter::once(1.0).chain(later.take_while(|&share| share > 1e-7))
}

/// The seconds of slot that a load's average request takes, uncached.
fn mean_service(load: &Load, config: &Config) -> f64 {
    let (workload, fleet) = (&load.workload, &config.fleet);
    let service = |input: f64, output: f64| {
        input * fleet.prefill_tps.seconds_per_token() + output * fleet.decode_tps.seconds_per_token()
    };
    if let Some(trace) = &load.trace {
        let each = trace
            .requests
            .iter()
            .map(|request| service(request.input_tokens.into(), request.output_tokens.into()));
        return each.sum::<f64>() / trace.requests.len().max(1) as f64;
    }
    let output =
        workload.output_tokens.mean().min(workload.max_tokens.get().map_or(f64::MAX, |&cap| cap.into()));
    let (shared, suffix) = (f64::from(workload.shared_tokens()), workload.suffix_tokens.mean());
    let (mut input, mut inputs, mut requests) = (shared + workload.document_tokens.mean() + suffix, 0.0, 0.0);
    for share in reached(workload) {
        (inputs, requests) = (inputs + share * input, requests + share);
        input += output * (1.0 - workload.reasoning_share) + suffix;
        match workload.compact.get() {
            Some(compact) if input > compact.at.into() => input = shared + f64::from(compact.to) + suffix,
            _ if input > config.context_tokens.into() => break,
            _ => {}
        }
    }
    service(inputs / requests, output)
}

fn tight_slots(config: &Config) -> u32 {
    let work: f64 = config.loads.iter().map(|load| load.rpm() * mean_service(load, config)).sum();
    let service = work / total_rpm(config);
    let busy = f64::from(config.fleet.overflow_rpm.get().copied().unwrap_or(0)) / 60.0 * service;
    ((busy / TIGHT) as u32).saturating_add(1)
}

fn total_rpm(config: &Config) -> f64 {
    config.loads.iter().map(Load::rpm).sum::<f64>().max(1e-9)
}

/// The minutes in which the scenario sends `requests`, as a time.
fn time_for(requests: f64, config: &Config) -> Time {
    whole_minutes(requests / total_rpm(config))
}

fn whole_minutes(minutes: f64) -> Time {
    Time::from_secs(minutes.ceil() * 60.0)
}

/// The end of the traces, or else a fair span after the warm-up: whole periods, and all events.
fn natural_end(config: &Config, warmup: Time) -> Time {
    if let Some(end) = config.loads.iter().map(Load::trace_end).max().filter(|&end| end > Time::ZERO) {
        return end;
    }
    let workloads = config.loads.iter().map(|load| &load.workload);
    let period = workloads.filter_map(|workload| workload.period().max(volatile_period(workload))).max();
    let hour = Time::HOUR.min(time_for(250_000.0, config).max(Time::MINUTE * 5));
    let span = warmup.min(time_for(250_000.0, config)).max(hour);
    let span = if config.varies() { span } else { span.max(time_for(100.0, config).min(Time::DAY * 30)) };
    match period {
        Some(period) => {
            let end = config.events().fold(warmup + span, Time::max);
            warmup + period * (((end - warmup).0 - 1) / period.0 + 1)
        }
        None => config.events().map(|event| event + hour).fold(warmup + span, Time::max),
    }
}

fn volatile_period(workload: &Workload) -> Option<Time> {
    match workload.volatile.get()?.changes {
        Changes::Every(period) => Some(period),
        Changes::Request | Changes::Conversation => None,
    }
}
