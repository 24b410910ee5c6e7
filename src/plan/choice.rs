//! The choices that a team has, and which of them are allowed and preferred.

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::catalog::{DeploymentType, Residency};
use crate::result::RuleOfThumb;
use crate::scenario::{Breakpoint, BucketBy, Config, Curve, KeepAlive, KeyStrategy, Load};
use crate::units::{Auto, Limit, Time};

/// The documented rate above which a prefix and key overflows.
const OVERFLOW_RPM: f64 = 15.0;
/// From the least to the most that a request has to mark. With none, nothing is cached.
const MARKINGS: [&[Breakpoint]; 4] =
    [&[Breakpoint::Last], &[Breakpoint::Prefix], &[Breakpoint::Prefix, Breakpoint::Last], &[]];

/// One setting of everything that is searched.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Choice {
    /// One for each workload.
    pub parts: Vec<Part>,
    pub kind: DeploymentType,
    /// Provisioned capacity refuses nothing until it has a size.
    pub ptu: Limit<u32>,
}

/// A workload's fields, under their names in a scenario.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Part {
    pub key: KeyStrategy,
    pub buckets: Auto<u32>,
    pub bucket_by: BucketBy,
    pub retention: String,
    pub breakpoints: Vec<Breakpoint>,
    pub keep_alive: Limit<KeepAlive>,
}

impl Part {
    pub(super) fn has_buckets(&self) -> bool {
        matches!(self.key, KeyStrategy::Bucket | KeyStrategy::Tenant)
    }

    fn keyed(&self, key: KeyStrategy, buckets: Auto<u32>) -> Self {
        Self { key, buckets, ..self.clone() }
    }
}

impl Choice {
    pub(super) fn of(config: &Config) -> Self {
        let part = |load @ Load { workload, retention, .. }: &Load| Part {
            key: match workload.key() {
                KeyStrategy::Logged if logged_keys(load).is_none() => KeyStrategy::None,
                key => key,
            },
            buckets: workload.buckets.unwrap_or(Auto::Is(1)),
            bucket_by: workload.bucket_by,
            retention: retention.clone(),
            breakpoints: workload.breakpoints.clone(),
            keep_alive: workload.keep_alive,
        };
        let parts = config.loads.iter().map(part).collect();
        Self { parts, kind: config.deployment.kind(), ptu: config.deployment.ptu }
    }

    pub(super) fn with_part(&self, index: usize, part: Part) -> Self {
        let mut choice = self.clone();
        choice.parts[index] = part;
        choice
    }

    pub(super) fn with_ptu(&self, ptu: Limit<u32>) -> Self {
        Self { ptu, ..self.clone() }
    }

    /// With `factor` times the buckets, wherever they have a count.
    pub(super) fn with_more_buckets(&self, factor: u32) -> Self {
        let mut choice = self.clone();
        for part in choice.parts.iter_mut().filter(|part| part.has_buckets()) {
            part.buckets = part.buckets.get().map_or(Auto::Auto, |count| Auto::Is(count * factor));
        }
        choice
    }
}

/// The ways in which one workload's part can change. Each is scanned whole, with the others held.
#[derive(Clone, Copy)]
pub(super) enum Line {
    Breakpoints,
    Keys,
    KeepAlive,
    Retention,
}

/// All choices for one scenario.
#[derive(Clone)]
pub(super) struct Space<'a> {
    pub today: &'a Config,
    pub residency: Residency,
    pub allow_overflow: bool,
}

impl Space<'_> {
    /// The rule of thumb's choice under one retention.
    pub(super) fn start(&self, retention: &str, kind: DeploymentType) -> Choice {
        let part = |load: &Load| Part {
            key: KeyStrategy::Bucket,
            buckets: Auto::Is(counts(load, KeyStrategy::Bucket).1),
            bucket_by: BucketBy::Random,
            retention: retention.to_owned(),
            breakpoints: MARKINGS[if self.can_mark() { 2 } else { 0 }].to_vec(),
            keep_alive: Limit::None,
        };
        Choice { parts: self.today.loads.iter().map(part).collect(), kind, ptu: Limit::None }
    }

    pub(super) fn allows_retention(&self, retention: &str, kind: DeploymentType) -> bool {
        self.today.model.policy(Some(retention), kind, self.residency).is_ok()
    }

    pub(super) fn allows(&self, choice: &Choice) -> bool {
        choice.parts.iter().all(|part| self.allows_retention(&part.retention, choice.kind))
    }

    fn can_mark(&self) -> bool {
        self.today.model.takes_breakpoints(self.today.deployment.kind())
    }

    /// The choices along `line` for workload `index` of `choice`, which resolves to `config`.
    pub(super) fn along(&self, line: Line, index: usize, choice: &Choice, config: &Config) -> Vec<Choice> {
        let (part, load) = (&choice.parts[index], &config.loads[index]);
        let parts: Vec<Part> = match line {
            Line::Breakpoints if self.can_mark() => {
                MARKINGS.iter().map(|marks| Part { breakpoints: marks.to_vec(), ..part.clone() }).collect()
            }
            Line::Keys => self.keys(&self.today.loads[index], part),
            Line::KeepAlive => {
                pings(load).into_iter().map(|keep_alive| Part { keep_alive, ..part.clone() }).collect()
            }
            Line::Retention if choice.parts.len() > 1 => {
                let names =
                    config.model.retentions.iter().filter(|name| self.allows_retention(name, choice.kind));
                names.map(|name| Part { retention: name.clone(), ..part.clone() }).collect()
            }
            Line::Breakpoints | Line::Retention => Vec::new(),
        };
        parts.into_iter().map(|part| choice.with_part(index, part)).collect()
    }

    fn keys(&self, load: &Load, part: &Part) -> Vec<Part> {
        let workload = &load.workload;
        let mut keys = Vec::new();
        for key in [KeyStrategy::Bucket, KeyStrategy::Tenant] {
            if key == KeyStrategy::Tenant && workload.tenants == 1 {
                continue;
            }
            let (least, rule) = counts(load, key);
            let mut ladder = vec![least, rule, rule * 2, rule * 4];
            ladder.extend([1, least / 4, least / 2].into_iter().filter(|_| self.allow_overflow));
            // Once the search has left the rule of thumb, it looks further that way, and closer by.
            if let Some(&count) = part.buckets.get().filter(|&&count| part.key == key && count != rule) {
                let step = count.div_ceil(6);
                ladder.extend([count - step, count + step, count * 2, count * 3 / 4]);
            }
            ladder.extend(
                workload.buckets.and_then(|count| count.get().copied()).filter(|_| workload.key() == key),
            );
            ladder.retain(|&count| {
                count >= if self.allow_overflow { 1 } else { least } && count <= 100_000_000
            });
            keys.extend(ladder.into_iter().map(|count| part.keyed(key, Auto::Is(count))));
            let is_uneven =
                workload.prefix_skew > 0.0 || (key == KeyStrategy::Tenant && workload.tenant_skew > 0.0);
            let fits_the_peak = peak_factor(load) <= 1.5 || self.allow_overflow;
            keys.extend((is_uneven && rule > 1 && fits_the_peak).then(|| part.keyed(key, Auto::Auto)));
        }
        if has_sequels(load) {
            keys.push(part.keyed(KeyStrategy::Conversation, Auto::Is(1)));
        }
        if let Some((uses, rpm)) = logged_keys(load)
            && uses >= 2.0
            && (rpm <= OVERFLOW_RPM || self.allow_overflow)
        {
            keys.push(part.keyed(KeyStrategy::Logged, Auto::Is(1)));
        }
        keys
    }

    /// By what factor traffic can grow before a bucket passes the overflow rate.
    pub(super) fn headroom(&self, choice: &Choice) -> f64 {
        let busiest_bucket = |(part, load): (&Part, &Load)| match (part.key, part.buckets) {
            (KeyStrategy::Conversation | KeyStrategy::Request, _) => 0.0,
            (KeyStrategy::Logged, _) => logged_keys(load).map_or(0.0, |(_, rpm)| rpm),
            (KeyStrategy::None, _) => busiest_rpm(load, part.key) * peak_factor(load),
            (key, Auto::Is(count)) => busiest_rpm(load, key) * peak_factor(load) / f64::from(count),
            (key, Auto::Auto) => busiest_rpm(load, key).min(10.0) * peak_factor(load),
        };
        OVERFLOW_RPM / choice.parts.iter().zip(&self.today.loads).map(busiest_bucket).fold(0.0, f64::max)
    }

    /// Orders the choices that cannot be told apart, lowest first: no pings, the nearest to the rule
    /// of thumb, the shorter retention, the fewer marks.
    pub(super) fn preference(&self, choice: &Choice) -> [i64; 4] {
        let mut sums = [0; 4];
        for (part, load) in choice.parts.iter().zip(&self.today.loads) {
            let (count, rule) = (part.buckets.get().copied(), counts(load, part.key).1);
            let distance = count
                .filter(|_| part.has_buckets())
                .map_or(0.5, |count| (f64::from(count) / f64::from(rule)).ln().abs());
            let ranks = [
                part.keep_alive.get().map_or(0, |pings| pings.patience.0),
                ((distance + f64::from(part.key != KeyStrategy::Bucket)) * 1e3) as i64,
                self.today.model.retentions.iter().take_while(|name| **name != part.retention).count() as i64,
                MARKINGS.iter().take_while(|marks| **marks != part.breakpoints).count() as i64,
            ];
            sums.iter_mut().zip(ranks).for_each(|(sum, rank)| *sum += rank);
        }
        sums
    }

    /// A choice as `--set` would spell it, without what neither it nor today's setting uses.
    pub(super) fn settings(&self, choice: &Choice) -> Map<String, Value> {
        let (today, mut settings) = (Choice::of(self.today), Map::new());
        let is_shared = choice.parts.iter().all(|part| part.retention == choice.parts[0].retention)
            && self.today.loads.iter().all(|load| load.workload.retention.is_none());
        for ((part, was), load) in choice.parts.iter().zip(&today.parts).zip(&self.today.loads) {
            let name = if today.parts.len() > 1 { format!("{}.", load.workload.name) } else { String::new() };
            let fields = [
                ("key", true),
                ("buckets", part.has_buckets()),
                ("bucket_by", part.has_buckets() && was.bucket_by != BucketBy::Random),
                ("retention", !is_shared),
                ("breakpoints", self.can_mark()),
                ("keep_alive", part.keep_alive != Limit::None || was.keep_alive != Limit::None),
            ];
            for (field, _) in fields.into_iter().filter(|field| field.1) {
                settings.insert(format!("workload.{name}{field}"), json!(part)[field].take());
            }
        }
        settings.extend(is_shared.then(|| ("retention".into(), json!(choice.parts[0].retention))));
        settings.extend((choice.kind != today.kind).then(|| ("deployment.type".into(), json!(choice.kind))));
        settings.extend(choice.kind.is_provisioned().then(|| ("deployment.ptu".into(), json!(choice.ptu))));
        settings
    }
}

/// The mean rate of the busiest traffic that one set of buckets has to spread.
fn busiest_rpm(load: &Load, key: KeyStrategy) -> f64 {
    let tenant = if key == KeyStrategy::Tenant { load.tenant_share(0) } else { 1.0 };
    load.prefix_rpm * load.prefix_share(0) * tenant
}

/// The prefix's rate at the top of this load's curve, or in its log's busiest hour, over its mean rate.
fn peak_factor(load: &Load) -> f64 {
    let top = match (&load.trace, load.workload.curve.get()) {
        (Some(trace), _) => {
            let before =
                |hour: i64| trace.requests.partition_point(|request| request.arrival < Time::HOUR * hour);
            let hours = (0..).take_while(|&hour| before(hour) < trace.requests.len());
            hours.map(|hour| (before(hour + 1) - before(hour)) as f64 / 60.0).fold(0.0, f64::max)
        }
        (None, Some(Curve { levels, .. })) => {
            load.rpm() * levels.iter().copied().fold(0.0, f64::max) * levels.len() as f64
                / levels.iter().sum::<f64>()
        }
        (None, None) => 0.0,
    };
    1.0 + (top - load.rpm()).max(0.0) / load.prefix_rpm.max(f64::MIN_POSITIVE)
}

/// The fewest buckets that stay within the overflow rate at the peak, and the rule of thumb's count.
fn counts(load: &Load, key: KeyStrategy) -> (u32, u32) {
    let rpm = busiest_rpm(load, key);
    let least = RuleOfThumb::for_rate(rpm * peak_factor(load), load.overflow_rpm).minimum_buckets;
    (least, RuleOfThumb::for_rate(rpm, load.overflow_rpm).recommended_buckets.max(least))
}

/// Whether conversations have more than one request often enough that a key for each is not, in
/// effect, a key for each request.
pub(super) fn has_sequels(load: &Load) -> bool {
    let requests_each =
        load.trace.as_ref().map_or(load.mean_turns * f64::from(load.workload.fan_out), |trace| {
            let conversations: rustc_hash::FxHashSet<u32> =
                trace.requests.iter().map(|r| r.conversation).collect();
            trace.requests.len() as f64 / conversations.len() as f64
        });
    requests_each > 1.1
}

/// Where a log has keys: how often each is used on average, and the rate of the busiest.
fn logged_keys(load: &Load) -> Option<(f64, f64)> {
    let requests = &load.trace.as_ref()?.requests;
    let mut uses = FxHashMap::<u32, f64>::default();
    requests.iter().for_each(|request| *uses.entry(request.key).or_default() += 1.0);
    let top_share = uses.values().copied().fold(0.0, f64::max) / requests.len() as f64;
    let each = requests.len() as f64 / uses.len() as f64;
    uses.keys().any(|key| *key != 0).then(|| (each, load.rpm() * top_share))
}

/// Pings as far apart as nearly all entries survive, for a few lengths of patience, where a prompt can
/// be idle that long at all.
pub(super) fn pings(load: &Load) -> Vec<Limit<KeepAlive>> {
    let survives = |minutes: &i64| {
        load.rules.idle.get().is_none_or(|idle| idle.share_from(*minutes as f64 * 60.0 + 1.0) > 0.95)
    };
    let every = Time::MINUTE * (1..=60).take_while(survives).last().unwrap_or(60);
    let goes_idle = has_sequels(load) || load.trace.is_some() || load.rarest_gap() * 10.0 > every.minutes();
    let patience = [1, 2, 4, 8, 24].into_iter().filter(|_| every < Time::HOUR && goes_idle);
    let pinged = patience.map(|pings| Limit::Is(KeepAlive { every, patience: every * pings }));
    [Limit::None].into_iter().chain(pinged).collect()
}
