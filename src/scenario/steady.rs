//! How much history a trial needs in order to start in the steady state.
//!
//! A trial simulates `history` before time zero. At its beginning, conversations are already under way
//! and caches hold what their long-run chances say. Those chances are approximate, so the history is
//! made long enough for nearly all shared text that could still be cached to have been sent again.

use serde::{Deserialize, Serialize};

use super::{Changes, Config, KeyStrategy, Load, Start};
use crate::units::{Limit, Slots, Time};

/// The share of requests that may still find the cache as the long-run chances left it.
const UNSETTLED: f64 = 0.01;
/// What such a request counts for where those chances are exact: one machine for a key, at a steady rate.
const DOUBT_IF_EXACT: f64 = 0.02;
const TURNS_TO_SPREAD: i64 = 3;
/// A history has at most about this many requests. Past that, the long-run chances stand alone.
const MOST_REQUESTS: f64 = 2e6;
/// Lifetimes are taken to end here, if they have no end of their own.
const LONGEST: Time = Time(Time::DAY.0 * 32);

/// How long text that is not used again stays on a machine before newer text pushes it out.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Turnover {
    /// In its memory.
    pub memory: Time,
    /// In its memory and then its storage.
    pub with_storage: Time,
}

/// Shares of one key's requests.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Spread {
    /// Those that find its first machine within the overflow rate.
    pub first: f64,
    /// Those that go to any one other machine, by overflow or as a replica.
    pub further: f64,
    /// Those that go to all the others together.
    pub away: f64,
}

/// Shared texts, each under one key, that are about equally popular.
struct Texts {
    count: f64,
    tokens: f64,
    /// How many conversations a minute open with each.
    per_minute: f64,
    spread: Spread,
    /// Its part in the workload's prompts.
    weight: f64,
}

impl Load {
    /// Whether it was already running before time zero, as all is but a log and traffic that starts later.
    pub(crate) fn has_past(&self) -> bool {
        let workload = &self.workload;
        let repeats = workload.every.get().is_some_and(|&every| workload.start < every);
        self.trace.is_none() && (repeats || (workload.start == Time::ZERO && workload.end == Limit::None))
    }

    /// How many conversations it starts in a minute, in the long run.
    pub(crate) fn starts_per_minute(&self) -> f64 {
        self.workload.rpm * self.workload.duty() / self.requests_per_start()
    }

    /// The requests that a conversation sets out to have, over all its turns and branches.
    pub(crate) fn requests_per_start(&self) -> f64 {
        self.mean_turns * f64::from(self.workload.fan_out)
    }

    /// How long after its last use one of its entries is evicted.
    pub(crate) fn evicted_after(&self, turnover: Turnover) -> Time {
        if self.policy.extended { turnover.with_storage } else { turnover.memory }
    }

    /// The longest that an entry is likely to outlast its last use.
    fn lifetime(&self, turnover: Turnover) -> Time {
        let changes = match self.workload.volatile.get() {
            Some(volatile) if volatile.at < self.rules.min_tokens => match volatile.changes {
                Changes::Every(period) => period,
                Changes::Request | Changes::Conversation => Time::ZERO,
            },
            _ => Time::NEVER,
        };
        let limits = [
            self.evicted_after(turnover),
            changes,
            self.rules.idle_cap.or_never(),
            self.rules.max_age.or_never(),
        ];
        limits.into_iter().fold(LONGEST, Time::min)
    }

    /// Its prefixes and its tenants' texts, under each of their keys.
    fn texts(&self, config: &Config) -> Vec<Texts> {
        let (workload, key) = (&self.workload, self.workload.key());
        if matches!(key, KeyStrategy::Conversation | KeyStrategy::Request) {
            return Vec::new();
        }
        let starts = self.starts_per_minute() / f64::from(config.gateway.deployments);
        let (prefix, own) =
            (f64::from(workload.prefix_tokens.unwrap_or(0)), f64::from(workload.tenant_tokens));
        let tenants = ranks(workload.tenants, self.tenant_share(0), workload.tenant_skew);
        let mut texts = Vec::new();
        for (prefixes, of_prefix) in ranks(workload.prefixes, self.prefix_share(0), workload.prefix_skew) {
            let mut add = |count: f64, share: f64, key_share: f64, tokens: f64| {
                let buckets = if key == KeyStrategy::None { 1.0 } else { self.buckets(|| key_share).into() };
                let key_rpm = self.prefix_rpm * key_share / buckets;
                let spread = config.spread(self, key_rpm);
                let weight = count * share * tokens / (prefix + own).max(1.0);
                let per_minute = starts * share / buckets;
                texts.push(Texts { count: count * buckets, tokens, per_minute, spread, weight });
            };
            if key != KeyStrategy::Tenant {
                add(prefixes, of_prefix, of_prefix, prefix);
            }
            for &(count, of_tenant) in &tenants {
                let share = of_prefix * of_tenant;
                match key {
                    KeyStrategy::Tenant => add(prefixes * count, share, share, prefix + own),
                    _ => add(prefixes * count, share, of_prefix, own),
                }
            }
        }
        texts
    }

    /// The tokens that it stores in a minute and that no other conversation sends.
    fn own_tokens_per_minute(&self) -> f64 {
        let workload = &self.workload;
        let carried = workload.output_tokens.mean() * (1.0 - workload.reasoning_share);
        let each_turn = workload.suffix_tokens.mean() + carried * (1.0 - 1.0 / self.mean_turns);
        let unshared = match workload.key() {
            KeyStrategy::Request => self.requests_per_start(),
            KeyStrategy::Conversation => 1.0,
            _ => 0.0,
        };
        let opening = workload.document_tokens.mean() + unshared * f64::from(workload.shared_tokens());
        self.starts_per_minute() * (opening + each_turn * self.requests_per_start())
    }
}

impl Config {
    /// Works out the history again, after a change to the fleet or the cache rules.
    pub(crate) fn settle(&mut self) {
        self.settle_within(MOST_REQUESTS);
    }

    /// The same for a rough run, with about so many requests at most. Its start is then less exact.
    pub(crate) fn settle_within(&mut self, requests: f64) {
        if self.start == Start::Steady {
            settle(self, requests);
        }
    }

    /// How the requests of a key that runs at `key_rpm` spread over machines.
    pub(crate) fn spread(&self, load: &Load, key_rpm: f64) -> Spread {
        let fleet = &self.fleet;
        let fullness = fleet.overflow_rpm.get().map_or(0.0, |&limit| key_rpm / f64::from(limit));
        // A key below the limit still overflows in bursts, the more the nearer it is.
        let overflowed = if fullness > 1.25 { 1.0 - 1.0 / fullness } else { (fullness / 1.25).powi(4) / 5.0 };
        let others = f64::from(fleet.replicas.min(fleet.machines) - 1);
        let lost = fleet
            .move_tokens
            .get()
            .map_or(0.0, |&scale| f64::from(load.workload.shared_tokens()) / f64::from(scale));
        let moved = if others > 0.0 { fleet.move_chance * (-lost).exp() } else { 0.0 };
        let first = 1.0 - overflowed;
        let further = if others > 0.0 { first * moved / others } else { first.min(overflowed) };
        Spread { first, further, away: 1.0 - first * (1.0 - moved) }
    }
}

/// A population in groups of neighbouring ranks: how many each has, and the share of one of them.
fn ranks(count: u32, top_share: f64, skew: f64) -> Vec<(f64, f64)> {
    let next = |first: &u32| {
        (*first <= count).then(|| if skew > 0.0 { first * 2 } else { count + 1 }.min(count + 1))
    };
    let firsts: Vec<f64> = std::iter::successors(Some(1), next).map(f64::from).collect();
    let group = |ends: &[f64]| (ends[1] - ends[0], top_share * (ends[0] * (ends[1] - 1.0)).powf(-skew / 2.0));
    firsts.windows(2).map(group).collect()
}

/// The chance of at least one event, where so many are expected.
fn any(expected: f64) -> f64 {
    -(-expected).exp_m1()
}

/// The time in which the traffic sends a fleet's worth of distinct text: Che's approximation to LRU.
fn turnover(config: &Config, loads: &[(&Load, Vec<Texts>)]) -> Turnover {
    let distinct_tokens = |minutes: f64| {
        let shared = loads.iter().flat_map(|(_, texts)| texts).map(|texts| {
            let (Spread { first, further, away }, uses) = (texts.spread, texts.per_minute * minutes);
            let elsewhere = if further > 0.0 { away / further * any(uses * further) } else { 0.0 };
            texts.count * texts.tokens * (any(uses * first) + elsewhere)
        });
        shared.sum::<f64>()
            + loads.iter().map(|(load, _)| load.own_tokens_per_minute() * minutes).sum::<f64>()
    };
    let to_fill = |each_machine: f64| {
        let capacity = each_machine * f64::from(config.fleet.machines * config.gateway.deployments);
        let (mut low, mut high) = (0.01, LONGEST.minutes());
        for _ in 0..12 {
            let middle = (low * high).sqrt();
            *(if distinct_tokens(middle) < capacity { &mut low } else { &mut high }) = middle;
        }
        Time::from_secs(high * 60.0)
    };
    let [memory, storage] = [config.fleet.memory_tokens, config.fleet.storage_tokens]
        .map(|tokens| tokens.get().map_or(f64::INFINITY, |&tokens| tokens as f64));
    Turnover { memory: to_fill(memory), with_storage: to_fill(memory + storage) }
}

/// The share of a load's shared tokens that could be found from before `history`, not having been sent to
/// their machine in it. Those whose long-run chance is exact count for less.
fn unsettled(config: &Config, load: &Load, texts: &[Texts], turnover: Turnover, history: Time) -> f64 {
    let (lifetime, rules) = (load.lifetime(turnover), &load.rules);
    let (minutes, left) = (history.minutes(), (lifetime - history).minutes().max(0.0));
    let from_before = |per_minute: f64| (1.0 - any(per_minute * minutes)) * any(per_minute * left);
    let is_plain = !load.workload.has_turns()
        && load.workload.period().is_none()
        && lifetime < load.evicted_after(turnover)
        && !config.deployment.spillover;
    let of_texts = |Texts { per_minute, spread, weight, .. }: &Texts| {
        let doubt = if is_plain { spread.away.max(DOUBT_IF_EXACT) } else { 1.0 };
        weight
            * (doubt * from_before(per_minute * spread.first)
                + spread.away * from_before(per_minute * spread.further))
    };
    let outlasts = rules.idle.get().map_or(1.0, |idle| idle.share_from(history.secs()).max(rules.linger));
    // A resumed conversation starts with one copy of its text, and takes a few turns to spread them.
    let pause = history.secs() / TURNS_TO_SPREAD as f64;
    let outlasts_pause = rules.idle.get().map_or(1.0, |idle| idle.share_from(pause));
    let slow_turns =
        (1.0 - 1.0 / load.mean_turns) * load.workload.think_time.share_from(pause) * outlasts_pause;
    let moves = config.spread(load, 0.0).away + f64::from(config.gateway.deployments > 1);
    outlasts * texts.iter().map(of_texts).sum::<f64>() + slow_turns * moves.min(1.0)
}

/// Gives a cell that starts in the steady state its history, and what that history starts from.
fn settle(config: &mut Config, most_requests: f64) {
    let loads = config.loads.iter().filter(|load| load.has_past());
    let loads: Vec<_> = loads.map(|load| (load, load.texts(config))).collect();
    if loads.is_empty() {
        return;
    }
    let rpm: f64 = loads.iter().map(|(load, _)| load.workload.rpm * load.workload.duty()).sum();
    let time_for = |requests: f64| Time::from_secs(requests / rpm.max(1e-9) * 60.0);
    let turnover = turnover(config, &loads);

    // Queues, rate windows and conversations' copies settle in minutes; a nearly full queue takes longest.
    let queues = Time::MINUTE * if config.fleet.slots == Slots::Tight { 32 } else { 16 };
    let pings =
        loads.iter().filter_map(|(load, _)| load.workload.keep_alive.get()).map(|pings| pings.patience);
    let least = queues.min(time_for(20_000.0)).max(Time::MINUTE * 2) + pings.max().unwrap_or_default();

    let is_settled = |history| {
        loads.iter().all(|(load, texts)| unsettled(config, load, texts, turnover, history) < UNSETTLED)
    };
    // Doubling keeps the histories of similar cells equal, so that they can share their traffic.
    let most =
        time_for(most_requests).max(least.min(time_for(MOST_REQUESTS))).clamp(Time::MINUTE * 2, LONGEST);
    let mut lengths = std::iter::successors(Some(Time::MINUTE * 2), |&length| Some(length * 2));
    let enough = lengths.find(|&length| length >= most || (length >= least && is_settled(length)));
    let remembers =
        |load: &Load| load.lifetime(turnover) * if load.workload.has_turns() { TURNS_TO_SPREAD } else { 1 };
    let longest_lifetime = loads.iter().map(|(load, _)| remembers(load)).fold(least, Time::max);
    (config.history, config.turnover) = (enough.unwrap_or(most).min(most).min(longest_lifetime), turnover);
}
