//! The provider's machines.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::{CacheRules, Kind, Sourced};
use crate::document::{self, under, within};
use crate::units::{Limit, Quantity, Slots, Speed, Time, choice};
use crate::{Error, Result};

/// A request looks into the cache of each replica, so there cannot be very many.
const MAX_REPLICAS: u32 = 256;

choice! {
    /// Where a request goes when its first machine has had its share.
    Overflow {
        /// To the next machine in an order that is fixed for the prefix and key.
        Ordered = "ordered",
        /// To any machine.
        Scatter = "scatter",
    }
}

/// The machines behind one deployment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fleet {
    /// How many there are.
    pub machines: u32,
    /// Requests that one serves at once; `"tight"` is the fewest that carry one full bucket.
    pub slots: Slots<u32>,
    /// Routing hashes the segments that begin within this many tokens.
    pub hash_tokens: u32,
    /// How many machines serve one prefix and key. A request starts at the one that holds most of it.
    #[serde(default = "one")]
    pub replicas: u32,
    /// The probability that another of them is proposed for a request.
    #[serde(default)]
    pub move_chance: f64,
    /// A move that would lose this many cached tokens is taken 37% of the time (1/e), and a smaller
    /// one more often. With `"none"`, every move is taken.
    #[serde(default)]
    pub move_tokens: Limit<u32>,
    /// What one prefix and key may send in any 60 s before the rest overflows to other machines.
    pub overflow_rpm: Limit<u32>,
    /// Where the rest goes.
    pub overflow: Overflow,
    /// A machine whose queue is longer than this is passed over.
    pub max_wait: Limit<Time>,
    /// The share of requests that go to a random machine.
    pub stray: f64,
    /// Uncached input tokens a second.
    pub prefill_tps: Speed<f64>,
    /// Cached input tokens a second.
    pub cached_tps: Speed<f64>,
    /// Output tokens a second.
    pub decode_tps: Speed<f64>,
    /// Added to every request's latency; it holds no slot.
    pub overhead: Quantity<Time>,
    /// From the end of a prefill until its tokens can be read.
    pub write_delay: Time,
    /// The cache in one machine's memory.
    pub memory_tokens: Limit<u64>,
    /// The cache in its local storage, which only extended retention uses.
    pub storage_tokens: Limit<u64>,
    /// Tokens a second read from that storage.
    pub storage_tps: Speed<f64>,
    /// Fleet-wide slow spells.
    #[serde(default)]
    pub congestion: Vec<Episode>,
}

fn one() -> u32 {
    1
}

/// Congestion: once at `start`, or again and again at random with `mean_gap`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Episode {
    /// When a scheduled episode starts.
    pub start: Option<Time>,
    /// The mean calm spell between random episodes.
    pub mean_gap: Option<Time>,
    /// How long an episode lasts.
    pub lasts: Quantity<Time>,
    /// Added to each request that arrives during it.
    pub delay: Quantity<Time>,
}

/// A built-in fleet that was fitted to a public log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MeasuredFleet {
    /// The name to use it by.
    pub name: String,
    /// The log came through a gateway, whose routing it shows as much as the provider's.
    pub is_gateway: bool,
}

/// A fleet file's `[measured_on]`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MeasuredOn {
    providers: Vec<String>,
    gateway: bool,
}

/// A fleet file. Beside the fleet it may hold cache rules that were measured on it.
#[derive(Debug)]
pub(crate) struct Profile {
    pub fleet: Fleet,
    pub file: Sourced,
    measured_on: MeasuredOn,
    /// Every section of cache rules, under its path in the file.
    rules: Vec<(&'static str, Sourced)>,
}

/// The sections that may hold cache rules: for all, or for one provider, model or retention policy.
const SCOPES: [&str; 4] = ["cache", "provider", "model", "retention"];

impl Profile {
    pub(crate) fn open(name: &str) -> Result<Self> {
        Self::new(Sourced::load(Kind::Fleet, name)?)
    }

    pub(crate) fn new(mut file: Sourced) -> Result<Self> {
        let rules = Vec::from(SCOPES.map(|scope| (scope, file.take(scope))));
        for (scope, section) in &rules {
            check_rules(scope, section.values(&Table::new())).map_err(|error| file.locate(error))?;
        }
        let measured_on = document::read(file.take("measured_on").values(&Table::new()), "measured_on")
            .map_err(|error| file.locate(error))?;
        Ok(Self { fleet: file.read(Fleet::check)?, file, measured_on, rules })
    }

    /// The rules that replace a model's own on a provider, under a retention policy. Those for one
    /// policy win over those for all, and then those for any provider over those for one, so that a
    /// file can replace whatever it extends.
    pub(crate) fn cache_rules_for(&self, provider: &str, model: &str, retention: &str) -> Sourced {
        let paths = [
            ("provider", format!("{provider}.cache")),
            ("provider", format!("{provider}.model.{model}.cache")),
            ("cache", String::new()),
            ("model", format!("{model}.cache")),
            ("provider", format!("{provider}.retention.{retention}.cache")),
            ("retention", format!("{retention}.cache")),
        ];
        let mut rules = self.file.section("cache");
        for (scope, path) in paths {
            for (_, section) in self.rules.iter().filter(|(name, _)| *name == scope) {
                rules.overlay(if path.is_empty() { section.clone() } else { section.section(&path) });
            }
        }
        rules
    }
}

/// Checks each `cache` table in `table`, which stands at `path`, and that it holds nothing else.
fn check_rules(path: &str, table: Table) -> Result<()> {
    if let Some(section) = path.strip_suffix("cache") {
        let mut rules =
            Table::from_iter(["min_tokens", "step_tokens"].map(|required| (required.into(), 1.into())));
        rules.extend(table);
        return CacheRules::read(rules).map(drop).map_err(|error| error.under(section.trim_end_matches('.')));
    }
    table.into_iter().try_for_each(|(key, value)| match value {
        toml::Value::Table(inner) => check_rules(&document::join(path, &key), inner),
        _ => Err(Error::field(path, "a fleet file can only set cache rules here")
            .help(format!("put them under [{path}.cache]"))),
    })
}

impl Fleet {
    /// Loads a built-in fleet by name, or a file by path.
    pub fn load(name: &str) -> Result<Self> {
        Profile::open(name).map(|profile| profile.fleet)
    }

    /// The built-in fleets that were measured on a provider, or on the service that it resells.
    pub fn measured_on(provider: &str) -> Vec<MeasuredFleet> {
        static BUILT_IN: LazyLock<Vec<(String, MeasuredOn)>> = LazyLock::new(|| {
            let names = Kind::Fleet.built_in().into_iter().map(|listing| listing.name);
            names.filter_map(|name| Some((name.clone(), Profile::open(&name).ok()?.measured_on))).collect()
        });
        let own = BUILT_IN.iter().filter(|(_, on)| on.providers.iter().any(|name| name == provider));
        own.map(|(name, on)| MeasuredFleet { name: name.clone(), is_gateway: on.gateway }).collect()
    }

    pub(crate) fn check(&self) -> Result<()> {
        within("machines", self.machines, 1..=100_000)?;
        within("stray", self.stray, 0.0..=1.0)?;
        within("replicas", self.replicas, 1..=MAX_REPLICAS)?;
        within("move_chance", self.move_chance, 0.0..=1.0)?;
        self.move_tokens.get().map_or(Ok(()), |&tokens| within("move_tokens", tokens, 1..=u32::MAX))?;
        within("hash_tokens", self.hash_tokens, 1..=u32::MAX)?;
        for (name, count) in [("slots", self.slots.get()), ("overflow_rpm", self.overflow_rpm.get())] {
            count.map_or(Ok(()), |&count| within(name, count, 1..=u32::MAX))?;
        }
        let speeds = [
            ("prefill_tps", self.prefill_tps),
            ("cached_tps", self.cached_tps),
            ("decode_tps", self.decode_tps),
            ("storage_tps", self.storage_tps),
        ];
        for (name, speed) in speeds {
            speed.get().map_or(Ok(()), |&speed| within(name, speed, 0.01..=1e15))?;
        }
        if self.slots == Slots::Tight && self.overflow_rpm == Limit::None {
            return Err(Error::field(
                "overflow_rpm",
                "is \"none\", but `slots = \"tight\"` is sized from it",
            )
            .help("give `fleet.slots` or `fleet.overflow_rpm` a number"));
        }
        within("congestion", self.congestion.len(), 0..=1000)?;
        let mut episodes = self.congestion.iter().enumerate();
        episodes.try_for_each(|(index, episode)| under(&format!("congestion.{index}"), episode.check()))
    }
}

impl Episode {
    fn check(&self) -> Result<()> {
        match (self.start, self.mean_gap) {
            (Some(_), None) => Ok(()),
            (None, Some(gap)) => within("mean_gap", gap, Time::MINUTE..=Time::DAY * 366),
            _ => Err(Error::new("an episode needs exactly one of `start` and `mean_gap`")
                .help("`start` schedules one episode; `mean_gap` makes them random")),
        }
    }
}
