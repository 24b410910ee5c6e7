//! Plain words for the names that scenarios and results use.

use serde_json::Value;

use super::format::{self, Unit};
use crate::catalog::Provider;
use crate::result::{Causes, Setup};

/// Why an input token went uncached, in words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CauseWords {
    /// For a legend or a table.
    pub label: &'static str,
    /// What happened to such tokens: it completes "the tokens ...".
    pub clause: &'static str,
}

/// The words for each cause.
pub const CAUSES: Causes<CauseWords> = Causes {
    new: CauseWords { label: "never sent before", clause: "had never been sent before" },
    unaligned: CauseWords {
        label: "below the minimum or past the last cache point",
        clause: "had been sent before, but fell below the minimum length or after the last point that can be cached",
    },
    elsewhere: CauseWords {
        label: "cached on another machine or key",
        clause: "were cached on another machine or under another key",
    },
    expired: CauseWords { label: "expired", clause: "had expired" },
    evicted: CauseWords { label: "evicted from a full cache", clause: "had been evicted from a full cache" },
    not_ready: CauseWords {
        label: "still being written",
        clause: "were still being written by an earlier request",
    },
};

/// A field's path, what it means, and its unit; `%` and `$` are written with the number.
const FIELDS: &[(&str, &str, &str)] = &[
    ("cache.idle", "time until an unused entry expires", ""),
    ("cache.idle_cap", "longest life of an unused entry", ""),
    ("cache.keep_later_expiry", "a shorter retention never cuts an entry's life", ""),
    ("cache.linger", "share of entries that outlive their idle time", "%"),
    ("cache.max_age", "longest life of an entry in use", ""),
    ("cache.min_tokens", "shortest prefix that is cached", "tokens"),
    ("cache.reuse_unmarked_prefix", "a prefix with no breakpoint can still hit", ""),
    ("cache.share_across_keys", "different keys can read each other's entries", ""),
    ("cache.look_back", "blocks that a breakpoint looks back for a match", "blocks"),
    ("cache.max_breakpoints", "most breakpoints in a request", ""),
    ("cache.step_offset", "length from which the steps of a hit are counted", "tokens"),
    ("cache.step_tokens", "step to which a hit is rounded down", "tokens"),
    ("cache.warm_tokens", "opening text that other customers keep cached", "tokens"),
    ("context_tokens", "longest prompt", "tokens"),
    ("deployment.bucket_depth", "burst that PTUs absorb before they refuse requests", ""),
    ("deployment.peak_percentile", "percentage of requests that the PTUs for the peak let in", ""),
    ("deployment.peak_window", "span within which load is taken as even", ""),
    ("deployment.ptu_billing", "how PTUs are billed", ""),
    ("deployment.retries", "retries after a 429", ""),
    ("deployment.rpm_per_1k_tpm", "request limit for each 1,000 tokens a minute of quota", "RPM"),
    ("deployment.rpm_window", "span over which the request limit is checked", ""),
    ("fleet.cached_tps", "speed of reading cached input", "tokens/s"),
    ("fleet.congestion", "slow spells at the provider", ""),
    ("fleet.decode_tps", "speed of writing output", "tokens/s"),
    ("fleet.hash_tokens", "start of the prompt that routing looks at", "tokens"),
    ("fleet.machines", "machines behind a deployment", "machines"),
    ("fleet.max_wait", "longest queue before a machine is passed over", ""),
    ("fleet.memory_tokens", "cache in one machine's memory", "tokens"),
    ("fleet.move_chance", "chance that a request leaves the machine that holds its prefix", "%"),
    ("fleet.move_tokens", "cached length above which requests seldom change machine", "tokens"),
    ("fleet.overflow", "where requests over a key's rate limit go", ""),
    ("fleet.overflow_rpm", "rate above which a key overflows to other machines", "RPM"),
    ("fleet.overhead", "delay added to every request", ""),
    ("fleet.prefill_tps", "speed of reading uncached input", "tokens/s"),
    ("fleet.replicas", "machines that share one key's requests", "machines"),
    ("fleet.slots", "requests that a machine serves at once", "requests"),
    ("fleet.storage_tokens", "cache in one machine's storage", "tokens"),
    ("fleet.storage_tps", "speed of reading from storage", "tokens/s"),
    ("fleet.stray", "share of requests sent to a random machine", "%"),
    ("fleet.write_delay", "delay until a new entry can be read", ""),
    ("price.cached", "price of a million cached tokens", "$"),
    ("price.data_zone_factor", "price of a Data Zone deployment", "times Global"),
    ("price.input", "price of a million input tokens", "$"),
    ("price.long.input_factor", "input price of a long prompt", "times the usual"),
    ("price.long.output_factor", "output price of a long prompt", "times the usual"),
    ("price.long.over_tokens", "length from which a prompt costs more", "tokens"),
    ("price.output", "price of a million output tokens", "$"),
    ("price.regional_factor", "price of a Regional deployment", "times Global"),
    ("ptu.input_tpm", "input that one PTU carries", "tokens a minute"),
    ("ptu.matches", "what can hit on provisioned capacity", ""),
    ("ptu.minimum", "smallest purchase", "PTUs"),
    ("ptu.output_weight", "PTU load of an output token", "times input"),
    ("ptu.read_weight", "PTU load of a cached token", "times input"),
    ("ptu.step", "step in which PTUs are sold", "PTUs"),
    ("ptu.usd_per_hour", "hourly price of a PTU", "$"),
    ("ptu.usd_per_month", "price of a PTU reserved for a month", "$"),
    ("ptu.write_weight", "PTU load of a written token", "times input"),
    ("retention.write_price", "price of a cache write", "times input"),
    ("workload.output_tokens", "output of a request", "tokens"),
    ("workload.suffix_tokens", "new input in a request", "tokens"),
    ("workload.think_time", "pause between turns", ""),
];

/// The meaning and unit of a path, which may name a workload or a deployment type in its middle.
fn field(path: &str) -> Option<(&'static str, &'static str)> {
    let ends = path.split_once('.').zip(path.rsplit_once('.'));
    let short = ends.map(|((table, _), (_, field))| format!("{table}.{field}"));
    let find = |path: &str| FIELDS.iter().find(|known| known.0 == path);
    find(path).or_else(|| find(&short?)).map(|&(_, meaning, unit)| (meaning, unit))
}

/// What an assumption's path means: `share of requests sent to a random machine` for `fleet.stray`.
pub fn assumption(path: &str) -> String {
    field(path).map_or_else(|| path.replace(['.', '_'], " "), |(meaning, _)| meaning.to_owned())
}

/// An assumption's value with its unit: `1.5%`, `50,000 tokens/s`.
pub fn assumption_value(path: &str, value: &Value) -> String {
    let (text, unit) = (format::value(value), field(path).map_or("", |(_, unit)| unit));
    match (value, unit) {
        (Value::Bool(flag), _) => if *flag { "yes" } else { "no" }.into(),
        (Value::String(word), _) if word == "tight" => "just enough for one busy key".into(),
        _ if path == "fleet.slots" && value.as_u64() >= Some(NO_QUEUE.into()) => "no limit".into(),
        (Value::Number(number), "%") => Unit::Share.format(number.as_f64().unwrap_or_default()),
        (Value::Number(_), "$") => format!("${text}"),
        (Value::Number(_), "machines" | "requests" | "tokens") if text == "1" => {
            format!("1 {}", unit.trim_end_matches('s'))
        }
        (_, "" | "%" | "$") | (Value::String(_) | Value::Null, _) => text,
        _ => format!("{text} {unit}"),
    }
}

/// A cell's model with its provider's own name: `grok-4.7 on xAI`.
pub(super) fn hosted_model(setup: &Setup) -> String {
    let provider = setup.provider.parse().map_or_else(|_| format::provider(&setup.provider), Provider::title);
    format!("{} on {provider}", setup.model)
}

/// A provider that documents no queue has this many slots, which stands for no limit.
const NO_QUEUE: u32 = 1_000_000;

/// `256 machines, each serving 32 requests at once`.
pub(super) fn fleet_size(setup: &Setup) -> String {
    let machines = format::count(setup.machines.into(), "machine");
    match setup.slots {
        NO_QUEUE.. => format!("{machines}, with no queues"),
        slots => format!("{machines}, each serving {} at once", format::count(slots.into(), "request")),
    }
}

/// Each of the cells' models once.
pub(super) fn hosted_models<'a>(setups: impl Iterator<Item = &'a Setup>) -> Vec<String> {
    let mut seen = rustc_hash::FxHashSet::default();
    setups.filter(|setup| seen.insert((&setup.model, &setup.provider))).map(hosted_model).collect()
}
