//! The fields of a `[[workload]]`, and what they may not be.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use crate::catalog::defaults;
use crate::document::{self, within};
use crate::units::{Auto, Limit, Quantity, Time, choice};
use crate::{Error, Result};

pub(crate) const MAX_TURNS: u32 = 10_000;
const MAX_TOKENS: u32 = 100_000_000;
const MAX_POPULATION: u32 = 10_000_000;

/// Fields that only a generated workload has, and only a traced one.
const GENERATED: [&str; 24] = [
    "rpm",
    "arrivals",
    "end",
    "every",
    "curve",
    "spike",
    "prefix",
    "prefixes",
    "prefix_skew",
    "tenants",
    "tenant_skew",
    "tenant_tokens",
    "document_tokens",
    "suffix_tokens",
    "output_tokens",
    "reasoning_share",
    "turns",
    "think_time",
    "compact",
    "fan_out",
    "prime",
    "volatile",
    "rollout",
    "start",
];
const TRACED: [&str; 3] = ["block_tokens", "columns", "copies"];

choice! {
    /// How conversations start.
    #[derive(Default)]
    Arrivals {
        /// At random.
        #[default]
        Poisson = "poisson",
        /// At even gaps.
        Paced = "paced",
    }
}

choice! {
    /// What a request sends as `prompt_cache_key`.
    KeyStrategy {
        /// Nothing.
        None = "none",
        /// One of `buckets`, fixed for a conversation.
        Bucket = "bucket",
        /// Its tenant, and one of `buckets` for that tenant.
        Tenant = "tenant",
        /// Its conversation.
        Conversation = "conversation",
        /// A fresh UUID.
        Request = "request",
        /// What the log shows.
        Logged = "logged",
    }
}

choice! {
    /// How a conversation gets its bucket.
    #[derive(Default)]
    BucketBy {
        /// At random, as by a hash of its id.
        #[default]
        Random = "random",
        /// Each in turn.
        RoundRobin = "round_robin",
    }
}

choice! {
    /// Where a request marks a breakpoint.
    Breakpoint {
        /// At the end of the text that requests share.
        Prefix = "prefix",
        /// At the end of the latest message: the implicit mode.
        Last = "last",
    }
}

/// One kind of traffic.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    /// Names it in results and in `workload.NAME.FIELD`.
    pub name: String,
    /// Its own retention, in place of the scenario's.
    pub retention: Option<String>,

    /// Requests a minute while it is active, over all turns and branches.
    #[serde(default)]
    pub rpm: f64,
    /// How conversations start.
    #[serde(default)]
    pub arrivals: Arrivals,
    /// When conversations begin to start.
    #[serde(default)]
    pub start: Time,
    /// When they stop.
    #[serde(default)]
    pub end: Limit<Time>,
    /// Leaves this long after `start` out of the figures, like the scenario's own warm-up.
    #[serde(default)]
    pub warmup: Time,
    /// Repeats `start` to `end` with this period: a batch.
    #[serde(default)]
    pub every: Limit<Time>,
    /// A daily or weekly shape for the rate.
    #[serde(default)]
    pub curve: Limit<Curve>,
    /// A spell at a multiple of the rate.
    #[serde(default)]
    pub spike: Limit<Spike>,

    /// Names the shared prefix, so that other workloads can share it.
    pub prefix: Option<String>,
    /// The length of the shared prefix. For a log: where the log itself cannot tell.
    pub prefix_tokens: Option<u32>,
    /// Variants of the shared prefix.
    #[serde(default = "one")]
    pub prefixes: u32,
    /// The variant of rank n is drawn in proportion to 1 / n^skew.
    #[serde(default)]
    pub prefix_skew: f64,
    /// Customers that the conversations belong to.
    #[serde(default = "one")]
    pub tenants: u32,
    /// The tenant of rank n is drawn in proportion to 1 / n^skew.
    #[serde(default)]
    pub tenant_skew: f64,
    /// Each tenant's own text, after the shared prefix.
    #[serde(default)]
    pub tenant_tokens: u32,
    /// Text in the shared prefix that keeps changing.
    #[serde(default)]
    pub volatile: Limit<Volatile>,
    /// When a new version of the whole prefix goes live.
    #[serde(default)]
    pub rollout: Limit<Time>,

    /// Each conversation's own opening text, which a fan-out's branches share.
    #[serde(default = "constant::<0>")]
    pub document_tokens: Quantity<f64>,
    /// New input in each turn.
    pub suffix_tokens: Quantity<f64>,
    /// Output in each turn, reasoning included.
    pub output_tokens: Quantity<f64>,
    /// The share of the output that is reasoning, which the next prompt does not carry.
    #[serde(default)]
    pub reasoning_share: f64,
    /// Caps the output; admission charges it in full.
    #[serde(default)]
    pub max_tokens: Limit<u32>,
    /// Requests in a conversation.
    #[serde(default = "constant::<1>")]
    pub turns: Quantity<f64>,
    /// From the end of an answer to the next turn.
    pub think_time: Quantity<Time>,
    /// Summarises a conversation that has grown too long.
    #[serde(default)]
    pub compact: Limit<Compact>,
    /// Parallel branches that each conversation starts as.
    #[serde(default = "one")]
    pub fan_out: u32,
    /// The other branches wait for the first one's answer.
    #[serde(default)]
    pub prime: bool,

    /// The cache key; `"bucket"` if `buckets` is given, else what the log shows, else `"none"`.
    pub key: Option<KeyStrategy>,
    /// Buckets for each prefix, or for each tenant.
    pub buckets: Option<Auto<u32>>,
    /// How a conversation gets its bucket.
    #[serde(default)]
    pub bucket_by: BucketBy,
    /// Workloads in different groups send different bucket and tenant keys.
    pub key_group: Option<String>,
    /// Where entries are written, on models that cache at breakpoints.
    #[serde(default = "implicit_mode")]
    pub breakpoints: Vec<Breakpoint>,
    /// Pings that keep an idle prompt cached.
    #[serde(default)]
    pub keep_alive: Limit<KeepAlive>,

    /// What was observed of this traffic, for the report to put beside the simulation.
    pub measured: Option<Measured>,

    /// A log to play, in place of the rate and the lengths.
    pub trace: Option<String>,
    /// The size of the trace's blocks.
    #[serde(default = "mooncake_block")]
    pub block_tokens: u32,
    /// The log's header for each field that is not recognised by name.
    #[serde(default)]
    pub columns: BTreeMap<String, String>,
    /// Overlays this many copies of the log, each with conversations of its own.
    #[serde(default = "one")]
    pub copies: u32,
}

fn one() -> u32 {
    1
}

fn constant<const VALUE: u8>() -> Quantity<f64> {
    Quantity::constant(VALUE.into())
}

fn implicit_mode() -> Vec<Breakpoint> {
    vec![Breakpoint::Last]
}

fn mooncake_block() -> u32 {
    512
}

/// A repeating shape. It is scaled so that `rpm` stays the mean.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Curve {
    /// Such as `"24h"` or `"7d"`.
    pub period: Time,
    /// Relative rates for equal steps of the period.
    pub levels: Vec<f64>,
}

/// A spell at a multiple of the rate.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spike {
    /// When it starts.
    pub at: Time,
    /// How long it lasts.
    pub lasts: Time,
    /// What the rate is multiplied by.
    pub factor: f64,
}

/// Text such as a timestamp or a user's name. Nothing after it matches once it has changed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Volatile {
    /// Its offset in the shared prefix, in tokens.
    pub at: u32,
    /// `"request"`, `"conversation"`, or a period such as `"1h"`.
    #[schemars(with = "String")]
    pub changes: Changes,
}

/// When volatile text changes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "snake_case")]
pub enum Changes {
    /// In every request.
    Request,
    /// In every conversation.
    Conversation,
    /// For everyone at once, with this period.
    #[serde(untagged)]
    Every(Time),
}

impl TryFrom<String> for Changes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.to_lowercase().as_str(), text.parse()) {
            ("request", _) => Ok(Self::Request),
            ("conversation", _) => Ok(Self::Conversation),
            (_, Ok(period)) if period > Time::ZERO => Ok(Self::Every(period)),
            _ => Err(format!("`{text}` is not \"request\", \"conversation\" or a period such as \"1h\"")),
        }
    }
}

/// Replaces a conversation's own text with a summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compact {
    /// The longest prompt that is sent as it is.
    pub at: u32,
    /// The summary's length.
    pub to: u32,
}

/// Sends an idle conversation's last prompt, or an idle key's shared prefix, for one output token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeepAlive {
    /// After this long without a request.
    pub every: Time,
    /// Gives up this long after the last real request.
    #[serde(rename = "for")]
    pub patience: Time,
}

/// Observed figures. They have no effect on the simulation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Measured {
    /// Cached tokens over input tokens.
    pub hit_ratio: Option<f64>,
    /// The median TTFT, in seconds.
    pub ttft_p50_s: Option<f64>,
    /// Its 95th percentile.
    pub ttft_p95_s: Option<f64>,
    /// The median total latency, in seconds.
    pub total_p50_s: Option<f64>,
    /// Its 95th percentile.
    pub total_p95_s: Option<f64>,
    /// Where they come from.
    pub source: Option<String>,
}

impl Workload {
    /// Reads and checks the workload that is number `index` of its scenario.
    pub(super) fn read(written: &Table, index: usize) -> Result<Self> {
        let mut table = defaults().section("workload").values(written);
        table.entry("name").or_insert_with(|| format!("workload-{}", index + 1).into());
        let mut workload: Self = document::read(table, "")?;

        if let Some(field) = workload.foreign_fields().iter().find(|field| written.contains_key(**field)) {
            return Err(match workload.trace {
                Some(_) => {
                    Error::field(field, format!("`{field}` contradicts `trace`, which gives the traffic"))
                        .help("remove one of them; `copies` multiplies a trace's traffic")
                }
                None => Error::field(field, format!("`{field}` needs a `trace`")),
            });
        }
        if let Some(field) = ["rpm", "prefix_tokens"].iter().find(|field| !written.contains_key(**field))
            && workload.trace.is_none()
        {
            return Err(Error::field(field, "is missing")
                .help("a workload needs `rpm` and `prefix_tokens`, or a `trace`"));
        }
        workload.key = Some(workload.key());
        if workload.key() == KeyStrategy::Bucket {
            workload.buckets.get_or_insert(Auto::Auto);
        }
        workload.check_ranges()?;
        workload.check_together()?;
        Ok(workload)
    }

    /// As a scenario would write it, with every default.
    pub(super) fn write(&self) -> Table {
        let mut table = document::write(self);
        table.retain(|field, _| !self.foreign_fields().contains(&field));
        table
    }

    fn foreign_fields(&self) -> &'static [&'static str] {
        if self.trace.is_some() { &GENERATED } else { &TRACED }
    }

    /// The key strategy, stated or implied.
    pub fn key(&self) -> KeyStrategy {
        self.key.unwrap_or(match (self.buckets, &self.trace) {
            (Some(_), _) => KeyStrategy::Bucket,
            (None, Some(_)) => KeyStrategy::Logged,
            (None, None) => KeyStrategy::None,
        })
    }

    /// The text that a prompt shares with other conversations: the prefix and the tenant's.
    pub fn shared_tokens(&self) -> u32 {
        self.prefix_tokens.unwrap_or(0) + self.tenant_tokens
    }

    /// Whether a conversation can have a second turn.
    pub fn has_turns(&self) -> bool {
        self.turns.share_from(1.5) > 0.0
    }

    fn check_ranges(&self) -> Result<()> {
        within("rpm", self.rpm, 0.0..=1e7)?;
        within("prefix_tokens", self.prefix_tokens.unwrap_or(0), 0..=MAX_TOKENS)?;
        within("tenant_tokens", self.tenant_tokens, 0..=MAX_TOKENS)?;
        within("max_tokens", self.max_tokens.get().copied().unwrap_or(1), 1..=MAX_TOKENS)?;
        within("prefixes", self.prefixes, 1..=MAX_POPULATION)?;
        within("tenants", self.tenants, 1..=MAX_POPULATION)?;
        within(
            "buckets",
            self.buckets.and_then(|count| count.get().copied()).unwrap_or(1),
            1..=1_000_000_000,
        )?;
        within("prefix_skew", self.prefix_skew, 0.0..=10.0)?;
        within("tenant_skew", self.tenant_skew, 0.0..=10.0)?;
        within("reasoning_share", self.reasoning_share, 0.0..=1.0)?;
        within("turns", self.turns.mean(), 0.5..=MAX_TURNS.into())?;
        within("fan_out", self.fan_out, 1..=100_000)?;
        within("block_tokens", self.block_tokens, 1..=1_000_000)?;
        within("copies", self.copies, 1..=1000)?;
        if let Some(measured) = &self.measured {
            within("measured.hit_ratio", measured.hit_ratio.unwrap_or(0.0), 0.0..=1.0)?;
            let latencies =
                [measured.ttft_p50_s, measured.ttft_p95_s, measured.total_p50_s, measured.total_p95_s];
            latencies
                .into_iter()
                .flatten()
                .try_for_each(|seconds| within("measured", seconds, 1e-6..=1e6))?;
        }
        let periods = Time::MINUTE..=Time::DAY * 366;
        self.every.get().map_or(Ok(()), |&every| within("every", every, periods.clone()))?;
        self.spike.get().map_or(Ok(()), |spike| within("spike.factor", spike.factor, 0.0..=1e6))?;
        if let Some(keep_alive) = self.keep_alive.get() {
            within("keep_alive.every", keep_alive.every, Time::SECOND..=Time::DAY)?;
            within("keep_alive.for", keep_alive.patience, keep_alive.every..=Time::DAY * 366)?;
        }
        if let Some(Curve { period, levels }) = self.curve.get() {
            within("curve.period", *period, periods)?;
            levels.iter().try_for_each(|&level| within("curve.levels", level, 0.0..=1e9))?;
            if levels.iter().all(|&level| level == 0.0) || levels.len() as f64 > period.secs() {
                return Err(Error::field(
                    "curve.levels",
                    "needs a level above 0, and at most one level a second",
                ));
            }
        }
        Ok(())
    }

    fn check_together(&self) -> Result<()> {
        let refuse = |field: &str, message: String, help: &str| Err(Error::field(field, message).help(help));
        let (key, end, prefix) = (self.key(), self.end.or_never(), self.prefix_tokens.unwrap_or(0));
        if self.name.is_empty() || self.name.contains('.') {
            return refuse(
                "name",
                "must not be empty or hold a dot".into(),
                "paths use it: workload.NAME.FIELD",
            );
        }
        if end <= self.start {
            return refuse(
                "end",
                format!("`end` ({end}) is not after `start` ({})", self.start),
                "move one of them",
            );
        }
        if self.every.get().is_some_and(|&every| end - self.start > every) {
            let message = format!("`every` is shorter than the span from `start` to `end` ({end})");
            return refuse("every", message, "set `end` to when the first batch stops");
        }
        if key == KeyStrategy::Logged && self.trace.is_none() {
            return refuse(
                "key",
                "`key = \"logged\"` needs a `trace`".into(),
                "choose another key, or name a log",
            );
        }
        if key == KeyStrategy::Tenant && self.trace.is_some() {
            return refuse(
                "key",
                "`key = \"tenant\"` contradicts `trace`, which has no tenants".into(),
                "try \"logged\"",
            );
        }
        if key == KeyStrategy::Request && self.keep_alive != Limit::None {
            let message =
                "`keep_alive` contradicts `key = \"request\"`: no request would use the key that it warms";
            return refuse("keep_alive", message.into(), "use a stable key, or no pings");
        }
        if self.prime && self.fan_out == 1 {
            return refuse(
                "prime",
                "`prime` needs a `fan_out` above 1".into(),
                "set `fan_out`, or remove `prime`",
            );
        }
        if let Some(Volatile { at, .. }) = self.volatile.get().filter(|volatile| volatile.at > prefix) {
            let message = format!("`volatile.at` ({at}) lies beyond `prefix_tokens` ({prefix})");
            return refuse("volatile.at", message, "text after the shared prefix is never shared anyway");
        }
        if let Some(Compact { at, to }) = self.compact.get()
            && self.shared_tokens().saturating_add(*to) >= *at
        {
            let message = format!(
                "`compact.to` ({to}) and `prefix_tokens` ({prefix}) already fill `compact.at` ({at})"
            );
            return refuse("compact", message, "shorten the summary, or compact later");
        }
        Ok(())
    }
}
