//! What a provider caches, and for how long.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use crate::Result;
use crate::document::{self, within};
use crate::units::{Limit, Quantity, Time};

/// What is cached, and for how long.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CacheRules {
    /// The shortest prompt that is stored, and the shortest match that counts.
    pub min_tokens: u32,
    /// A match is rounded down to a multiple of this.
    pub step_tokens: u32,
    /// Cached lengths lie this far above a multiple of the step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step_offset: u32,
    /// The share of requests that read their whole match, and not only up to the grid.
    #[serde(default, skip_serializing_if = "is_default")]
    pub off_grid_share: f64,
    /// The most breakpoints that one request writes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_breakpoints: Limit<u32>,
    /// How many blocks before a breakpoint are searched for an earlier write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub look_back: Limit<u32>,
    /// With a breakpoint at the prompt's end, the opening shared block is written as if it were marked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reuse_unmarked_prefix: bool,
    /// How long an entry lasts after a use.
    #[serde(default)]
    pub idle: Limit<Quantity<Time>>,
    /// The probability that it lasts longer instead, up to `idle_cap`.
    #[serde(default)]
    pub linger: f64,
    /// Nothing lasts longer than this after its last use.
    #[serde(default)]
    pub idle_cap: Limit<Time>,
    /// Nothing lasts longer than this after it was written.
    #[serde(default)]
    pub max_age: Limit<Time>,
    /// A use never brings an entry's expiry forward.
    #[serde(default)]
    pub keep_later_expiry: bool,
    /// Entries written under one key match under another.
    #[serde(default)]
    pub share_across_keys: bool,
    /// Other customers keep this many leading tokens of a shared prefix warm, on every machine and under any key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warm_tokens: u32,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl CacheRules {
    pub(super) fn read(table: Table) -> Result<Self> {
        let mut rules: Self = document::read(table, "cache")?;
        within("cache.step_tokens", rules.step_tokens, 1..=u32::MAX)?;
        // The grid is the same, and a scenario can then change the step under a fleet that has an offset.
        rules.step_offset %= rules.step_tokens;
        within("cache.off_grid_share", rules.off_grid_share, 0.0..=1.0)?;
        within("cache.linger", rules.linger, 0.0..=1.0)?;
        Ok(rules)
    }
}
