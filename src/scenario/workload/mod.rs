//! The fields of a `[[workload]]`.

mod reading;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::{Auto, Limit, Quantity, Time, choice};

pub(crate) const MAX_TURNS: u32 = 10_000;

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
    /// The rate at the highest level of its `curve`, in place of `rpm`.
    pub peak_rpm: Option<f64>,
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
    /// The blocks that a turn adds: messages, tool calls and their results. Past `cache.look_back` of
    /// them, the previous turn is not found.
    #[serde(default = "answer_and_message")]
    pub blocks_per_turn: u32,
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
    /// Overlays this many copies of the log, each with conversations of its own. A fraction of a copy
    /// is that share of its conversations.
    #[serde(rename = "copies", default = "whole_log")]
    pub scale: f64,
}

fn one() -> u32 {
    1
}

fn whole_log() -> f64 {
    1.0
}

fn constant<const VALUE: u8>() -> Quantity<f64> {
    Quantity::constant(VALUE.into())
}

fn answer_and_message() -> u32 {
    2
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
}
