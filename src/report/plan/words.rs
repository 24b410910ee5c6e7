//! Choices, targets and assumptions in a few words.

use serde_json::{Map, Value};

use crate::plan::{Gauge, Plan, Variation};
use crate::report::format::{self, Unit, count};

pub(super) fn gauge_name(gauge: Gauge) -> &'static str {
    match gauge {
        Gauge::P50 => "TTFT p50",
        Gauge::P95 => "TTFT p95",
        Gauge::P99 => "TTFT p99",
        Gauge::HitRatio => "hit ratio",
        Gauge::Throttled => "throttled",
    }
}

pub(super) fn gauge_unit(gauge: Gauge) -> Unit {
    if gauge.is_latency() { Unit::Seconds } else { Unit::Share }
}

/// A difference in dollars, to the fifth digit of the bill that it is a part of.
pub(super) fn usd(plan: &Plan, amount: f64) -> String {
    let step = 10f64.powf(plan.chosen().usd_per_month.value.max(1e-3).log10().floor() - 4.0);
    Unit::Usd.format((amount / step).round() * step + 0.0).trim_end_matches(".00").to_owned()
}

/// `TTFT p95 at most 5.00 s`.
pub(super) fn target((gauge, limit): (Gauge, f64)) -> String {
    let side = if gauge == Gauge::HitRatio { "least" } else { "most" };
    format!("{} at {side} {}", gauge_name(gauge), gauge_unit(gauge).format(limit))
}

/// ``9 buckets, `24h` ``; with several workloads, each after its name.
pub(super) fn choice(settings: &Map<String, Value>) -> String {
    let mut text = String::new();
    for (path, value) in settings {
        let (parent, field) = path.rsplit_once('.').unwrap_or(("", path));
        let (word, buckets) = (format::value(value), settings.get(&format!("{parent}.buckets")));
        let buckets = buckets.and_then(Value::as_u64).map(|buckets| count(buckets, "bucket"));
        let phrase = match (field, word.as_str()) {
            ("key", "none") => "no key".to_owned(),
            ("key", "logged") => "the logged keys".to_owned(),
            ("key", "bucket") => buckets.unwrap_or_else(|| "a bucket for each 10 RPM".to_owned()),
            ("key", "tenant") => {
                format!("{} per tenant", buckets.as_deref().unwrap_or("a bucket for each 10 RPM"))
            }
            ("key", each) => format!("a key per {each}"),
            ("retention" | "type", name) => format!("`{name}`"),
            ("breakpoints", "none") => "caching off".to_owned(),
            ("breakpoints", "last") => "implicit breakpoint".to_owned(),
            ("breakpoints", "prefix") => "only the prefix marked".to_owned(),
            ("breakpoints", _) => "prefix marked".to_owned(),
            ("keep_alive" | "ptu", "none") => continue,
            ("keep_alive", pings) => format!("pings {}", pings.replace(',', "")),
            ("ptu", ptus) => format!("{ptus} PTUs"),
            _ => continue,
        };
        let is_several = settings.keys().any(|path| path.matches('.').count() > 1);
        text += match is_several && (field == "key" || !parent.starts_with("workload")) {
            _ if text.is_empty() => "",
            true => "; ",
            false => ", ",
        };
        text.extend(
            parent.strip_prefix("workload.").filter(|_| field == "key").map(|name| format!("{name}: ")),
        );
        text += &phrase;
    }
    text
}

/// An assumption's name without its section.
pub(super) fn assumption(variation: &Variation) -> &str {
    variation.name.rsplit('.').next().unwrap_or_default()
}

/// ``a `busy` fleet``, or `` `machines` at 16``.
pub(super) fn supposition(variation: &Variation) -> String {
    let value = format::value(&variation.value);
    match (assumption(variation), value.as_str()) {
        (name, _) if variation.is_range_end => {
            format!("`{name}` at {}", value.replace(',', if variation.value.is_object() { "" } else { "," }))
        }
        ("slots", "tight") => "a `busy` fleet".into(),
        ("slots", _) => "a `calm` fleet".into(),
        ("overflow", "scatter") => "scattered overflow".into(),
        ("overflow", _) => "ordered overflow".into(),
        ("share_across_keys", "true") => "the cache shared across keys".into(),
        ("share_across_keys", _) => "no sharing across keys".into(),
        _ => format!("`{}` lasting 30 idle minutes", variation.retention.as_deref().unwrap_or_default()),
    }
}
