//! Records one trial.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::demand::Demand;
use super::overload::MachineLoads;
use super::rare::RareEvents;
use super::tally::{
    FirstTrial, Group, Latencies, PERCENTILES, Progress, Sample, Step, Tally, TrialPercentiles, tenant_pool,
};
use super::{Histogram, Turn, merged};
use crate::engine::{Observer, Outcome};
use crate::result::{KeyRate, Tokens};
use crate::scenario::Config;
use crate::units::{Seed, Time};
use crate::workload::{Key, Request};

/// Hot keys show up early, so the rates of later ones need not be followed.
const FOLLOWED_KEYS: usize = 4096;
const REPORTED_KEYS: usize = 32;
const MOST_STEPS: i64 = 96;

pub(crate) struct Recorder<'a> {
    config: &'a Config,
    cancelled: &'a dyn Fn() -> bool,
    tally: Tally,
    long_over: u32,
    step: Option<Time>,
    halfway: Time,
    machines: MachineLoads,
    demand: Demand<'a>,
    keys: Option<FxHashMap<Seed, KeyUse>>,
}

#[derive(Default)]
struct KeyUse {
    label: String,
    requests: u64,
    window: VecDeque<Time>,
    peak: usize,
}

/// The step of a cell's timeline, if it has one: a round span that gives at most 96 steps.
pub(super) fn timeline_step(config: &Config) -> Option<Time> {
    let span = config.duration - config.warmup;
    let seconds = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200];
    let round =
        seconds.into_iter().map(|seconds| Time::SECOND * seconds).find(|&step| step * MOST_STEPS >= span);
    config.varies().then(|| round.unwrap_or(Time::DAY * (span.0 / (Time::DAY * MOST_STEPS).0 + 1)))
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(config: &'a Config, trial: u32, cancelled: &'a dyn Fn() -> bool) -> Self {
        let (step, span) = (timeline_step(config), config.duration - config.warmup);
        let pools = |tenants: u32| if tenants > 1 { tenant_pool(tenants - 1) + 1 } else { 0 };
        let tally = Tally {
            workloads: vec![Group { trials: 1, ..Group::default() }; config.loads.len()],
            tenants: config
                .loads
                .iter()
                .map(|load| vec![Sample::default(); pools(load.workload.tenants)])
                .collect(),
            timeline: vec![Step::default(); step.map_or(0, |step| (span.0 - 1) / step.0 + 1) as usize],
            ..Tally::default()
        };
        Self {
            config,
            cancelled,
            tally,
            long_over: config.model.price.long.map_or(u32::MAX, |long| long.over_tokens),
            step,
            halfway: config.warmup + Time(span.0 / 2),
            machines: MachineLoads::default(),
            demand: Demand::new(config, trial),
            keys: (trial == 0).then(FxHashMap::default),
        }
    }

    /// Counts a request's demand for capacity at its first attempt, whatever becomes of it.
    #[inline(always)]
    fn asked(&mut self, request: &Request, cached: u32, written: u32, takes: Time) {
        if request.arrival >= self.halfway {
            (self.tally.whole.progress[0], self.halfway) = (self.progress(), Time::NEVER);
        }
        let (input, output) = (request.input_tokens.into(), request.output_tokens.into());
        let max_tokens = self.config.loads[request.workload as usize].workload.max_tokens;
        let tokens = Tokens { input, cached: cached.into(), written: written.into(), output };
        self.demand.add(request.arrival, tokens);
        if let Some(most) = max_tokens.get().filter(|_| !request.ping) {
            self.demand.reserve(most.saturating_sub(request.output_tokens), takes);
        }
    }

    #[cold]
    fn progress(&self) -> Progress {
        let of_group = |group: &Group| {
            let bill = group.bills.real();
            let (input, cached) = (bill.tokens.input as f64, bill.tokens.cached as f64);
            Progress { requests: bill.requests as f64, input, cached, ttft: group.latencies.ttft.sum() }
        };
        merged(&self.tally.workloads.iter().map(of_group).collect::<Vec<_>>())
    }

    #[inline]
    fn step_of(&mut self, time: Time) -> Option<&mut Step> {
        let step = self.step?;
        self.tally.timeline.get_mut(((time - self.config.warmup).0 / step.0) as usize)
    }

    fn follow_key(&mut self, request: &Request, now: Time) {
        let Some(keys) = self.keys.as_mut().filter(|_| !matches!(request.key, Key::Unique(_))) else {
            return;
        };
        let has_room = keys.len() < FOLLOWED_KEYS;
        let key = match keys.entry(request.prefix.with(request.key.number())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) if has_room => {
                new.insert(KeyUse { label: label(self.config, request), ..KeyUse::default() })
            }
            Entry::Vacant(_) => return,
        };
        while key.window.pop_front_if(|at| now - *at >= Time::MINUTE).is_some() {}
        key.window.push_back(now);
        (key.requests, key.peak) = (key.requests + 1, key.peak.max(key.window.len()));
    }

    pub(crate) fn finish(mut self) -> Tally {
        if self.halfway < Time::NEVER {
            self.tally.whole.progress[0] = self.progress();
        }
        self.tally.whole.progress[1] = self.progress();
        let Self { config, mut tally, .. } = self;
        (tally.whole.trials, tally.whole.congestion) = (1, RareEvents::of_congestion(config));
        self.machines.judge(config, &mut tally.whole);
        (tally.whole.ptu_load, tally.demand) = self.demand.finish();

        tally.single_trials = tally.workloads.iter().map(percentiles).collect();
        if tally.workloads.len() > 1 {
            tally.single_trials.push(percentiles(&merged(&tally.workloads)));
        }

        let minutes = (config.duration - config.warmup).minutes();
        let mut keys: Vec<KeyUse> = self.keys.unwrap_or_default().into_values().collect();
        keys.sort_by(|a, b| (b.requests, &a.label, a.peak).cmp(&(a.requests, &b.label, b.peak)));
        let rate = |key: KeyUse| KeyRate {
            label: key.label,
            mean_rpm: key.requests as f64 / minutes,
            peak_rpm: key.peak as u32,
        };
        tally.key_rates = FirstTrial(keys.into_iter().take(REPORTED_KEYS).map(rate).collect());
        tally
    }
}

impl Observer for Recorder<'_> {
    #[inline]
    fn served(&mut self, request: &Request, outcome: &Outcome) {
        if request.arrival < self.config.warmup {
            return;
        }
        if request.refusals == 0 {
            self.asked(request, outcome.reuse.cached, outcome.reuse.written, outcome.total);
        }
        if self.keys.is_some() {
            self.follow_key(request, outcome.admitted);
        }
        self.machines.add(outcome);
        self.tally.whole.capacity_used += outcome.capacity_used;
        if let Some(step) = self.step_of(outcome.admitted) {
            step.capacity_used += outcome.capacity_used;
        }
        let group = &mut self.tally.workloads[request.workload as usize];
        // A workload's own warm-up still takes capacity, and still has to be paid for.
        if !self.config.records(request.workload, request.arrival) {
            group.left_out += u64::from(!request.ping);
            return;
        }
        group.bills.add(request, outcome, self.long_over);
        if request.ping {
            return;
        }

        let (ttft, throttled) = (outcome.ttft.secs(), u64::from(request.refusals > 0));
        group.ceiling_tokens += u64::from(outcome.reuse.ceiling);
        group.hits += u64::from(outcome.reuse.cached > 0);
        group.overflowed += u64::from(outcome.overflowed);
        group.throttled += throttled;
        group.latencies.ttft.record(ttft);
        group.latencies.total.record(outcome.total.secs());
        group.latencies.wait.record(outcome.wait.secs());
        self.tally.reuse.add(Turn {
            earlier_turns: request.turn(),
            previous_tokens: request.previous_tokens,
            input_tokens: request.input_tokens,
            cached_tokens: outcome.reuse.cached,
        });

        let add_to = |sample: &mut Sample| {
            sample.input += u64::from(request.input_tokens);
            sample.cached += u64::from(outcome.reuse.cached);
            sample.ttft.record(ttft);
        };
        self.tally.tenants[request.workload as usize].get_mut(tenant_pool(request.tenant())).map(add_to);
        if let Some(step) = self.step_of(request.arrival) {
            add_to(&mut step.served);
            step.throttled += throttled;
        }
    }

    fn refused(&mut self, request: &Request, _at: Time, ceiling: u32, gave_up: bool) {
        if request.refusals == 0 && request.arrival >= self.config.warmup {
            self.asked(request, ceiling, 0, Time::ZERO);
        }
        if gave_up && !request.ping && self.config.records(request.workload, request.arrival) {
            let group = &mut self.tally.workloads[request.workload as usize];
            (group.failed, group.throttled) = (group.failed + 1, group.throttled + 1);
            if let Some(step) = self.step_of(request.arrival) {
                (step.failed, step.throttled) = (step.failed + 1, step.throttled + 1);
            }
        }
    }

    fn cancelled(&mut self) -> bool {
        (self.cancelled)()
    }
}

fn percentiles(group: &Group) -> TrialPercentiles {
    let of = |latency: &Histogram| {
        PERCENTILES.map(|share| {
            let mut single = Histogram::default();
            if latency.count() > 0 {
                single.record(latency.quantile(share));
            }
            single
        })
    };
    let Latencies { ttft, total, wait } = &group.latencies;
    Latencies { ttft: of(ttft), total: of(total), wait: of(wait) }
}

fn label(config: &Config, request: &Request) -> String {
    let workload = &config.loads[request.workload as usize].workload;
    let parts = [
        (config.loads.len() > 1).then(|| workload.prefix.clone().unwrap_or_else(|| workload.name.clone())),
        (workload.prefixes > 1).then(|| format!("prefix {}", request.variant() + 1)),
        Some(if request.key == Key::None { "no key".to_owned() } else { request.key.to_string() }),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
