//! What a set of requests experienced.

use serde::{Deserialize, Serialize};

use super::figure::Figure;

/// What a set of requests experienced. Counts are sums over trials and leave out pings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// Requests served.
    pub requests: u64,
    /// Keep-alive pings served.
    pub pings: u64,
    /// The rate achieved, in requests a minute.
    pub rpm: Figure,
    /// Cached tokens over input tokens, as the bill has it.
    pub hit_ratio: Figure,
    /// The share of requests with any cached token.
    pub request_hit_ratio: Figure,
    /// The hit ratio of one instant machine that ignores keys and forgets nothing.
    pub hit_ceiling: Figure,
    /// The share of requests sent past their first machine.
    pub overflow_share: Figure,
    /// The share of requests that got a 429 at least once. A spilled request gets none.
    pub throttled_share: Figure,
    /// The share of requests whose client gave up. They have no latency and no tokens.
    pub failed_share: Figure,
    /// The share of requests served by the spillover deployment.
    pub spilled_share: Figure,
    /// The bill, pings included, over the requests served.
    pub usd_per_1k_requests: Figure,
    /// Time to first token, from the first attempt.
    pub ttft_s: Latency,
    /// Time to the last token, from the first attempt.
    pub total_s: Latency,
    /// Time in a machine's queue.
    pub wait_s: Latency,
    /// Tokens by how they are billed.
    pub tokens: Tokens,
    /// Uncached input tokens by cause.
    pub uncached_tokens: Causes<u64>,
}

/// A percentile of all trials' requests pooled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Percentile {
    /// The estimate and its interval.
    #[serde(flatten)]
    pub figure: Figure,
    /// One benchmark run in twenty would show less than this.
    pub trial_low: f64,
    /// One benchmark run in twenty would show more than this.
    pub trial_high: f64,
}

/// A latency distribution, in seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    /// The mean.
    pub mean: Figure,
    /// The median.
    pub p50: Percentile,
    /// The 95th percentile.
    pub p95: Percentile,
    /// The 99th percentile.
    pub p99: Percentile,
}

/// Token counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// All input, cached or not.
    pub input: u64,
    /// Input read from the cache.
    pub cached: u64,
    /// Input billed as cache writes.
    pub written: u64,
    /// Output, reasoning included.
    pub output: u64,
}

/// A value for each reason that an input token can go uncached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Causes<T> {
    /// No earlier request sent it.
    pub new: T,
    /// It matched, but was lost to the minimum, the step or a breakpoint.
    pub unaligned: T,
    /// It was written on another machine or under another key.
    pub elsewhere: T,
    /// It had expired on this machine.
    pub expired: T,
    /// It had been evicted from this machine.
    pub evicted: T,
    /// It was still being written.
    pub not_ready: T,
}

impl<T: Copy> Causes<T> {
    /// Each cause's name and value.
    pub fn named(&self) -> [(&'static str, T); 6] {
        [
            ("new", self.new),
            ("unaligned", self.unaligned),
            ("elsewhere", self.elsewhere),
            ("expired", self.expired),
            ("evicted", self.evicted),
            ("not_ready", self.not_ready),
        ]
    }

    /// Combines two sets of values, cause by cause.
    #[inline]
    pub fn zip<U, V>(self, other: Causes<U>, combine: impl Fn(T, U) -> V) -> Causes<V> {
        Causes {
            new: combine(self.new, other.new),
            unaligned: combine(self.unaligned, other.unaligned),
            elsewhere: combine(self.elsewhere, other.elsewhere),
            expired: combine(self.expired, other.expired),
            evicted: combine(self.evicted, other.evicted),
            not_ready: combine(self.not_ready, other.not_ready),
        }
    }
}
