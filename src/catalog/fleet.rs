//! The provider's machines.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::{CacheRules, Kind, Sourced};
use crate::document::{under, within};
use crate::units::{Limit, Quantity, Slots, Speed, Time, choice};
use crate::{Error, Result};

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
    /// What a machine takes of one prefix and key in any 60 s.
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

/// A fleet file. Beside the fleet it may hold cache rules that were measured on it.
#[derive(Debug)]
pub(crate) struct Profile {
    pub fleet: Fleet,
    pub file: Sourced,
    cache: Sourced,
    retention: Sourced,
}

impl Profile {
    pub(crate) fn open(name: &str) -> Result<Self> {
        let mut file = Sourced::load(Kind::Fleet, name)?;
        let (cache, retention) = (file.take("cache"), file.take("retention"));
        let check = |rules: Sourced, section: &str| {
            let mut table =
                Table::from_iter(["min_tokens", "step_tokens"].map(|required| (required.into(), 1.into())));
            table.extend(rules.values(&Table::new()));
            CacheRules::read(table).map(drop).map_err(|error| file.locate(error.under(section)))
        };
        check(cache.clone(), "")?;
        for (policy, table) in retention.values(&Table::new()) {
            let section = format!("retention.{policy}");
            if table.as_table().is_none_or(|table| table.keys().any(|key| key != "cache")) {
                return Err(file.locate(
                    Error::field(&section, "a fleet file can only set a policy's cache rules")
                        .help(format!("put them under [{section}.cache]")),
                ));
            }
            check(retention.section(&format!("{policy}.cache")), &section)?;
        }
        Ok(Self { fleet: file.read(Fleet::check)?, file, cache, retention })
    }

    /// The rules that replace the model's under a retention policy.
    pub(crate) fn cache_rules(&self, retention: &str) -> Sourced {
        let mut rules = self.cache.clone();
        rules.overlay(self.retention.section(&format!("{retention}.cache")));
        rules
    }
}

impl Fleet {
    /// Loads a built-in fleet by name, or a file by path.
    pub fn load(name: &str) -> Result<Self> {
        Profile::open(name).map(|profile| profile.fleet)
    }

    pub(crate) fn check(&self) -> Result<()> {
        within("machines", self.machines, 1..=100_000)?;
        within("stray", self.stray, 0.0..=1.0)?;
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
