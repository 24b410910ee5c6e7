//! The ways to use the cache that a provider offers, and which of them are allowed and preferred.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value};

use super::setting::{Caching, Purchase, Setting};
use crate::catalog::{DeploymentType, Model, Residency};
use crate::result::RuleOfThumb;
use crate::scenario::{Breakpoint, Changes, Config, KeepAlive, KeyStrategy, Load, Table};
use crate::units::{Auto, Limit, Time};

/// From the least to the most that a request has to mark. With none, nothing is cached.
const MARKINGS: [&[Breakpoint]; 4] =
    [&[Breakpoint::Last], &[Breakpoint::Prefix], &[Breakpoint::Prefix, Breakpoint::Last], &[]];
const MOST_BUCKETS: u32 = 100_000_000;

/// The settings that one scenario could have.
pub(crate) struct Candidates<'a> {
    pub config: &'a Config,
    pub today: Setting,
    pub residency: Residency,
    allow_overflow: bool,
    traffic: Vec<TrafficShape>,
    /// The model as its file has it. Today's PTUs or explicit cache may have changed how `config`'s matches.
    model: Model,
}

/// What decides which keys make sense for a workload. A long log takes time to scan, so it is kept.
struct TrafficShape {
    /// Conversations have several requests, so a key for each is not in effect a key for each request.
    has_follow_ups: bool,
    /// Requests open with the same text, so those under one key go to one machine.
    shares_route: bool,
    /// Some prompt repeats enough of an earlier one to be cached.
    is_cacheable: bool,
    logged_keys: Option<LoggedKeys>,
}

struct LoggedKeys {
    count: usize,
    mean_uses: f64,
    busiest_share: f64,
}

impl TrafficShape {
    fn of(load: &Load, config: &Config) -> Self {
        let (workload, least) = (&load.workload, load.rules.min_tokens);
        let Some(trace) = &load.trace else {
            let private = |changes| matches!(changes, Changes::Request | Changes::Conversation);
            let volatile = workload.volatile.get().filter(|volatile| private(volatile.changes));
            let shared = volatile.map_or(workload.shared_tokens(), |volatile| volatile.at);
            let has_follow_ups = load.mean_turns * f64::from(workload.fan_out) > 1.1;
            return Self {
                has_follow_ups,
                shares_route: shared >= config.fleet.hash_tokens,
                is_cacheable: has_follow_ups || shared >= least,
                logged_keys: None,
            };
        };
        let (mut conversations, mut uses) = (FxHashSet::default(), FxHashMap::<u32, f64>::default());
        for request in &trace.requests {
            conversations.insert(request.conversation);
            *uses.entry(request.key).or_default() += 1.0;
        }
        let requests = trace.requests.len() as f64;
        Self {
            has_follow_ups: requests > 1.1 * conversations.len() as f64,
            shares_route: trace.nodes.iter().any(|node| node.shared),
            is_cacheable: trace.requests.iter().any(|request| request.seen_tokens >= least),
            logged_keys: uses.keys().any(|&key| key != 0).then(|| LoggedKeys {
                count: uses.len(),
                mean_uses: requests / uses.len() as f64,
                busiest_share: uses.values().copied().fold(0.0, f64::max) / requests,
            }),
        }
    }
}

impl<'a> Candidates<'a> {
    pub(crate) fn new(config: &'a Config, residency: Residency, allow_overflow: bool) -> Self {
        let traffic = config.loads.iter().map(|load| TrafficShape::of(load, config)).collect();
        let model = config.model.with(Table::new()).unwrap_or_else(|_| Model::clone(&config.model));
        Self { config, model, today: Setting::of(config), residency, allow_overflow, traffic }
    }

    /// Whether the model caches at breakpoints, on pay-as-you-go at least.
    pub(crate) fn has_breakpoints(&self) -> bool {
        self.model.breakpoints
    }

    /// The setting as `--set` would spell it.
    pub(crate) fn paths(&self, setting: &Setting) -> Map<String, Value> {
        setting.paths(&self.today, self.config, self.model.takes_breakpoints(setting.purchase.kind))
    }

    /// The retentions that the model offers and the residency rule allows on `kind`.
    pub(crate) fn retentions(&self, kind: DeploymentType) -> impl Iterator<Item = &'a str> {
        self.config.retentions().into_iter().filter(move |name| self.allows_retention(name, kind))
    }

    pub(crate) fn allows_retention(&self, retention: &str, kind: DeploymentType) -> bool {
        self.config.model.policy(Some(retention), kind, self.residency).is_ok()
    }

    /// Whether its use of the cache keeps to the residency rule and, unless that is waived, to the
    /// overflow rate.
    pub(crate) fn allows(&self, setting: &Setting) -> bool {
        let keeps_residency =
            |caching: &Caching| self.allows_retention(&caching.retention, setting.purchase.kind);
        setting.workloads.iter().all(keeps_residency) && (self.allow_overflow || !self.overflows(setting))
    }

    /// Where a search starts: the rule of thumb's keys and the usual breakpoints, under one retention.
    pub(crate) fn start(&self, retention: &str, purchase: Purchase) -> Setting {
        let caching = |(index, today): (usize, &Caching)| {
            let count = self.rule_of_thumb(index, KeyStrategy::Bucket).recommended_buckets;
            let keyed = if self.buckets_help(index) && count > 1 {
                today.with_key(KeyStrategy::Bucket, Auto::Is(count))
            } else if self.buckets_help(index) || self.is_key_per_request(index, today) {
                today.with_key(KeyStrategy::None, Auto::Is(1))
            } else {
                today.clone()
            };
            Caching {
                retention: retention.to_owned(),
                breakpoints: self.usual_breakpoints(index, purchase.kind).unwrap_or(MARKINGS[0].to_vec()),
                keep_alive: Limit::None,
                ..keyed
            }
        };
        Setting { workloads: self.today.workloads.iter().enumerate().map(caching).collect(), purchase }
    }

    /// The prefix, and the last message where a later request can reuse it. `None` where nothing can be marked.
    pub(crate) fn usual_breakpoints(&self, index: usize, kind: DeploymentType) -> Option<Vec<Breakpoint>> {
        let marks = if self.traffic[index].has_follow_ups { MARKINGS[2] } else { MARKINGS[1] };
        self.model.takes_breakpoints(kind).then(|| marks.to_vec())
    }

    /// `caching` with each way to mark breakpoints.
    pub(crate) fn breakpoints(&self, caching: &Caching, kind: DeploymentType) -> Vec<Caching> {
        let markings = MARKINGS.iter().filter(|_| self.model.takes_breakpoints(kind));
        markings.map(|marks| Caching { breakpoints: marks.to_vec(), ..caching.clone() }).collect()
    }

    /// `caching` with the keys that are worth a first try. A key for each request is never among them.
    pub(crate) fn usual_keys(&self, index: usize, caching: &Caching) -> Vec<Caching> {
        let (load, traffic, today) =
            (&self.config.loads[index], &self.traffic[index], &self.today.workloads[index]);
        let mut keys = Vec::new();
        if today.key != KeyStrategy::Logged || traffic.logged_keys.as_ref().is_some_and(|keys| keys.count > 1)
        {
            keys.push((KeyStrategy::None, Auto::Is(1)));
        }
        let by_tenant = (load.workload.tenants > 1).then_some(KeyStrategy::Tenant);
        for key in [KeyStrategy::Bucket].into_iter().chain(by_tenant).filter(|_| self.buckets_help(index)) {
            let rule = self.rule_of_thumb(index, key);
            let counts = [rule.minimum_buckets, rule.recommended_buckets, 2 * rule.recommended_buckets];
            let counts = counts.into_iter().filter(|&count| count >= fewest_buckets(key));
            keys.extend(counts.map(|count| (key, Auto::Is(count))));
            let is_uneven = load.workload.prefix_skew > 0.0
                || (key == KeyStrategy::Tenant && load.workload.tenant_skew > 0.0);
            keys.extend((is_uneven && rule.recommended_buckets > 1).then_some((key, Auto::Auto)));
        }
        if traffic.has_follow_ups && self.config.takes_key() {
            keys.push((KeyStrategy::Conversation, Auto::Is(1)));
        }
        keys.dedup();
        keys.into_iter().map(|(key, buckets)| caching.with_key(key, buckets)).collect()
    }

    /// The usual keys, today's, and bucket counts around that of `caching`: all that are allowed. A
    /// fan-out gets each with and without one request sent first, since the two pay only together.
    pub(crate) fn keys(&self, index: usize, caching: &Caching) -> Vec<Caching> {
        let today = &self.today.workloads[index];
        let mut keys = self.usual_keys(index, caching);
        keys.extend(
            (!self.is_key_per_request(index, today)).then(|| caching.with_key(today.key, today.buckets)),
        );
        if let Some(&count) =
            caching.buckets.get().filter(|_| caching.has_buckets() && self.buckets_help(index))
        {
            let (rule, step) = (self.rule_of_thumb(index, caching.key), count.div_ceil(6));
            let mut counts = vec![1, rule.minimum_buckets / 4, rule.minimum_buckets / 2];
            // Once the search has left the rule of thumb, it looks further that way, and closer by.
            if count != rule.recommended_buckets {
                counts.extend([count - step, count + step, count * 3 / 4]);
                counts.extend((count > rule.recommended_buckets).then_some(count.saturating_mul(2)));
            }
            counts.retain(|count| (fewest_buckets(caching.key)..=MOST_BUCKETS).contains(count));
            keys.extend(counts.into_iter().map(|count| caching.with_key(caching.key, Auto::Is(count))));
        }
        // Conversations may gain from far more buckets than their rate calls for, short of a key for each.
        // Not so a fan-out, whose bursts would meet in a bucket, far above its mean rate.
        let has_turns = self.traffic[index].has_follow_ups && self.config.loads[index].workload.fan_out == 1;
        if has_turns && self.buckets_help(index) && caching.key == KeyStrategy::Conversation {
            let many = self.rule_of_thumb(index, KeyStrategy::Bucket).recommended_buckets.saturating_mul(8);
            keys.push(caching.with_key(KeyStrategy::Bucket, Auto::Is(many.min(MOST_BUCKETS))));
        }
        keys.retain(|keyed| self.allow_overflow || self.headroom_of(index, keyed) >= 1.0);
        if self.config.loads[index].workload.fan_out > 1 {
            keys.extend(keys.clone().into_iter().map(|keyed| Caching { prime: !keyed.prime, ..keyed }));
        }
        keys
    }

    /// `caching` without pings, then with pings as far apart as nearly all entries survive, for longer and longer. `load`
    /// is its workload, resolved.
    pub(crate) fn pings(&self, index: usize, caching: &Caching, load: &Load) -> Vec<Caching> {
        let survives = |minutes: &i64| {
            load.rules.idle.get().is_none_or(|idle| idle.share_from(*minutes as f64 * 60.0 + 1.0) > 0.95)
        };
        let every = Time::MINUTE * (1..=60).take_while(survives).last().unwrap_or(60);
        let goes_idle = self.traffic[index].has_follow_ups
            || load.trace.is_some()
            || load.rarest_gap() * 10.0 > every.minutes();
        let counts = [0, 1, 2, 4, 8, 24].into_iter().filter(|_| every < Time::HOUR && goes_idle);
        let pinged = |count: i64| match count {
            0 => Limit::None,
            count => Limit::Is(KeepAlive { every, patience: every * count }),
        };
        counts.map(|count| Caching { keep_alive: pinged(count), ..caching.clone() }).collect()
    }

    fn is_key_per_request(&self, index: usize, caching: &Caching) -> bool {
        match caching.key {
            KeyStrategy::Logged => {
                self.traffic[index].logged_keys.as_ref().is_some_and(|keys| keys.mean_uses < 2.0)
            }
            key => key == KeyStrategy::Request,
        }
    }

    /// Such a key does well only on assumptions that no vendor promises, so it is never proposed.
    pub(crate) fn has_key_per_request(&self, setting: &Setting) -> bool {
        setting.workloads.iter().enumerate().any(|(index, caching)| self.is_key_per_request(index, caching))
    }

    fn buckets_help(&self, index: usize) -> bool {
        self.config.buckets_help() && self.traffic[index].shares_route && self.traffic[index].is_cacheable
    }

    /// Whether bucket counts matter to any workload.
    pub(crate) fn any_buckets_help(&self) -> bool {
        (0..self.traffic.len()).any(|index| self.buckets_help(index))
    }

    /// The peak rate of the busiest traffic that one set of buckets has to spread.
    fn busiest_rpm(&self, index: usize, key: KeyStrategy) -> f64 {
        let load = &self.config.loads[index];
        let tenant_share = if key == KeyStrategy::Tenant { load.tenant_share(0) } else { 1.0 };
        load.peak_prefix_rpm * load.prefix_share(0) * tenant_share
    }

    fn rule_of_thumb(&self, index: usize, key: KeyStrategy) -> RuleOfThumb {
        RuleOfThumb::for_rate(self.busiest_rpm(index, key), self.config.fleet.overflow_rpm.get().copied())
    }

    /// By what factor a workload can grow before its busiest key passes the overflow rate.
    fn headroom_of(&self, index: usize, caching: &Caching) -> f64 {
        let limit = self.config.fleet.overflow_rpm.get().filter(|_| self.buckets_help(index));
        let logged_keys = self.traffic[index].logged_keys.as_ref();
        let share = match (caching.key, caching.buckets) {
            (KeyStrategy::Conversation | KeyStrategy::Request, _) => 0.0,
            (KeyStrategy::Logged, _) => logged_keys.map_or(1.0, |keys| keys.busiest_share),
            (_, Auto::Is(count)) => 1.0 / f64::from(count),
            (key, Auto::Auto) => 1.0 / f64::from(self.rule_of_thumb(index, key).recommended_buckets),
        };
        // The allowance keeps a rate that is just at the limit from failing by rounding.
        let rpm = self.busiest_rpm(index, caching.key) * share * (1.0 - 1e-12);
        limit.map_or(f64::INFINITY, |&limit| f64::from(limit) / rpm)
    }

    /// By what factor all traffic can grow before some key passes the overflow rate.
    pub(crate) fn headroom(&self, setting: &Setting) -> f64 {
        let each =
            setting.workloads.iter().enumerate().map(|(index, caching)| self.headroom_of(index, caching));
        each.fold(f64::INFINITY, f64::min)
    }

    pub(crate) fn overflows(&self, setting: &Setting) -> bool {
        self.headroom(setting) < 1.0
    }

    /// Orders the settings that cannot be told apart, lowest first.
    pub(crate) fn preference(&self, setting: &Setting) -> Preference {
        let (purchase, bought) = (setting.purchase, self.today.purchase);
        let mut sum = Preference {
            changes_purchase: purchase != bought,
            changes_deployment: purchase.kind != bought.kind,
            ptu: purchase.ptu_count(),
            ..Preference::default()
        };
        for (index, (caching, today)) in setting.workloads.iter().zip(&self.today.workloads).enumerate() {
            let rule = self.rule_of_thumb(index, caching.key).recommended_buckets;
            let count = caching.buckets.get().copied().filter(|_| caching.has_buckets()).unwrap_or(rule);
            let distance = (f64::from(count) / f64::from(rule)).ln().abs();
            sum.ping_time += caching.keep_alive.get().map_or(0, |pings| pings.patience.0);
            sum.changed_workloads += usize::from(caching != today);
            sum.primed += usize::from(caching.prime);
            if (caching.key, caching.buckets) != (today.key, today.buckets) {
                sum.key_distance +=
                    1 + ((distance + f64::from(caching.key != KeyStrategy::Bucket)) * 1e3) as u64;
            }
            if caching.retention != today.retention {
                let retentions = self.config.model.retentions.iter();
                sum.retention_rank += 1 + retentions.take_while(|name| **name != caching.retention).count();
            }
            sum.marking_rank += MARKINGS.iter().take_while(|marks| **marks != caching.breakpoints).count();
        }
        sum
    }
}

/// One bucket for all does what no key does, so it is not tried as well.
fn fewest_buckets(key: KeyStrategy) -> u32 {
    if key == KeyStrategy::Bucket { 2 } else { 1 }
}

/// How much of a change a setting is. The fields count in this order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Preference {
    changes_deployment: bool,
    changes_purchase: bool,
    changed_workloads: usize,
    ping_time: i64,
    primed: usize,
    /// Nothing for today's keys; otherwise more, the further they are from the rule of thumb.
    key_distance: u64,
    retention_rank: usize,
    marking_rank: usize,
    ptu: u32,
}
