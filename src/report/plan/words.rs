//! Settings, targets and assumptions in a few plain words.

use serde_json::{Map, Value};

use crate::plan::{Gauge, Outlook, Plan, UnknownShape, Variation};
use crate::report::format::{self, Unit, count};
use crate::report::words::{assumption, assumption_value, hosted_model};
use crate::result::Cell;

/// The characters that fit beside a bar.
const LONGEST_LABEL: usize = 80;

pub(super) fn gauge_name(gauge: Gauge) -> &'static str {
    match gauge {
        Gauge::P50 => "TTFT p50",
        Gauge::P95 => "TTFT p95",
        Gauge::P99 => "TTFT p99",
        Gauge::HitRatio => "hit ratio",
        Gauge::Throttled => "429s",
        Gauge::Failed => "unserved requests",
    }
}

pub(super) fn gauge_unit(gauge: Gauge) -> Unit {
    if gauge.is_latency() { Unit::Seconds } else { Unit::Share }
}

/// An amount in dollars, with no more decimals than the bill that it is a part of can support.
pub(super) fn usd(plan: &Plan, amount: f64) -> String {
    let step = 10f64.powf(plan.chosen().usd_per_month.value.max(1e-3).log10().floor() - 4.0).min(1.0);
    Unit::Usd.format((amount / step).round() * step + 0.0).trim_end_matches(".00").to_owned()
}

/// `$120 less than`, `$80 more than` or `about the same as`, for `bill` against `other`.
pub(super) fn against(plan: &Plan, bill: f64, other: f64) -> String {
    match bill - other {
        gap if gap.abs() <= 1e-3 * other => "about the same as".to_owned(),
        gap => format!("{} {} than", usd(plan, gap.abs()), if gap < 0.0 { "less" } else { "more" }),
    }
}

pub(super) fn saving(plan: &Plan) -> f64 {
    plan.today.usd_per_month.value - plan.chosen().usd_per_month.value
}

pub(super) fn keeps_today(plan: &Plan) -> bool {
    plan.chosen().settings == plan.today.settings
}

/// The rate that was asked for. A plan stored before that was recorded has only the rate served.
pub(super) fn offered_rpm(plan: &Plan) -> f64 {
    plan.today.offered_rpm.unwrap_or(plan.today.figures.rpm.value)
}

/// `132 requests a minute on average`.
pub(super) fn rate(plan: &Plan) -> String {
    let which = match plan.unknown_shape {
        _ if rate_varies(plan) => " on average",
        Some(UnknownShape::PeakOnly) => ", the peak",
        _ => "",
    };
    format!("{} requests a minute{which}", Unit::Number.format(offered_rpm(plan)))
}

/// Whether some workload has a curve, runs in batches or plays a log.
pub(super) fn rate_varies(plan: &Plan) -> bool {
    let mut workloads = plan.scenario["workload"].as_array().into_iter().flatten();
    workloads.any(|workload| {
        ["curve", "every", "trace"]
            .iter()
            .any(|field| workload.get(field).is_some_and(|value| !value.is_null() && value != "none"))
    })
}

pub(super) fn has_growth(plan: &Plan) -> bool {
    plan.options.growth.is_some_and(|factor| factor != 1.0)
}

/// What the choice is set beside. With growth, its bill is not the one that is paid today.
pub(super) fn todays_setting(plan: &Plan) -> &'static str {
    if has_growth(plan) { "today's setting at that traffic" } else { "today's setting" }
}

/// The same as the name of a row or a point.
pub(super) fn today_label(plan: &Plan) -> &'static str {
    if has_growth(plan) { todays_setting(plan) } else { "today" }
}

/// Whether the choice was made to save money, and not because today's setting will not do.
pub(super) fn claims_saving(plan: &Plan) -> bool {
    saving(plan) > 0.0 && plan.targets.shortfall(&plan.today).estimate <= 0.0
}

/// `gpt-5.2 on Azure`.
pub(super) fn model(cell: &Cell) -> String {
    hosted_model(&cell.setup)
}

/// `TTFT p95 at most 5.00 s`.
pub(super) fn target((gauge, limit): (Gauge, f64)) -> String {
    let side = if gauge == Gauge::HitRatio { "least" } else { "most" };
    format!("{} at {side} {}", gauge_name(gauge), gauge_unit(gauge).format(limit))
}

/// ``9 buckets, `24h` retention``, after what is bought; with several workloads, each after its name.
pub(super) fn setting(settings: &Map<String, Value>) -> String {
    let mut workloads: Vec<(&str, Vec<String>)> = Vec::new();
    for (path, value) in settings {
        let Some((parent, field)) = path.rsplit_once('.').filter(|_| path.starts_with("workload.")) else {
            continue;
        };
        let name = parent.strip_prefix("workload.").unwrap_or_default();
        if workloads.last().is_none_or(|(last, _)| *last != name) {
            workloads.push((name, Vec::new()));
        }
        let buckets = settings.get(&format!("{parent}.buckets"));
        workloads
            .last_mut()
            .into_iter()
            .for_each(|(_, phrases)| phrases.extend(phrase(field, value, buckets)));
    }
    let is_named = workloads.iter().any(|(name, _)| !name.is_empty());
    let of_workload = |(name, phrases): &(&str, Vec<String>)| match is_named {
        true => format!("{}: {}", format::one_line(name), phrases.join(", ")),
        false => phrases.join(", "),
    };
    let mut parts = Vec::from_iter(purchase(settings));
    parts.extend(workloads.iter().filter(|(_, phrases)| !phrases.is_empty()).map(of_workload));
    parts.extend(settings.get("retention").and_then(|name| phrase("retention", name, None)));
    parts.join(if is_named { "; " } else { ", " })
}

/// The same for a table or a chart, which have no code style.
pub(super) fn plain_setting(settings: &Map<String, Value>) -> String {
    setting(settings).replace('`', "")
}

/// The same in fewer words, to fit beside a bar.
pub(super) fn brief_setting(settings: &Map<String, Value>) -> String {
    let shorter = [
        (" PTUs reserved monthly", " monthly PTUs"),
        (" PTUs by the hour", " hourly PTUs"),
        ("buckets sized to each tenant's rate", "auto buckets by tenant"),
        ("buckets sized to each prefix's rate", "auto buckets"),
        ("the prefix and the last message marked", "prefix and end marked"),
        ("only the last message marked", "end marked"),
        (" retention", ""),
    ];
    let mut words = plain_setting(settings);
    if let Some(kind) = settings.get("deployment.type").and_then(Value::as_str) {
        words = words.replace(&format!(" on {}", format::deployment_type(kind)), "");
    }

    let is_long = words.chars().count() > LONGEST_LABEL;
    shorter.iter().filter(|_| is_long).fold(words, |words, (long, short)| words.replace(long, short))
}

fn phrase(field: &str, value: &Value, buckets: Option<&Value>) -> Option<String> {
    let buckets = buckets.and_then(Value::as_u64);
    Some(match (field, format::value(value).as_str(), buckets) {
        ("key", "none", _) => "no key".into(),
        ("key", "logged", _) => "the logged keys".into(),
        ("key", "bucket", Some(buckets)) => count(buckets, "bucket"),
        ("key", "bucket", None) => "buckets sized to each prefix's rate".into(),
        ("key", "tenant", Some(1)) => "a key for each tenant".into(),
        ("key", "tenant", Some(buckets)) => format!("{} for each tenant", count(buckets, "bucket")),
        ("key", "tenant", None) => "buckets sized to each tenant's rate".into(),
        ("key", each, _) => format!("a key for each {each}"),
        ("retention", name, _) => format!("`{name}` retention"),
        ("breakpoints", "none", _) => "caching off".into(),
        ("breakpoints", "last", _) => "only the last message marked".into(),
        ("breakpoints", "prefix", _) => "only the prefix marked".into(),
        ("breakpoints", ..) => "the prefix and the last message marked".into(),
        ("keep_alive", pings, _) if pings != "none" => format!("pings {}", pings.replace(',', "")),
        ("prime", "true", _) => "one request sent ahead of the rest".into(),
        _ => return None,
    })
}

/// What is bought, unless it is today's pay-as-you-go.
fn purchase(settings: &Map<String, Value>) -> Option<String> {
    let field = |name: &str| settings.get(&format!("deployment.{name}"));
    let kind = field("type").and_then(Value::as_str);
    let on = kind.map(|kind| format!(" on {}", format::deployment_type(kind))).unwrap_or_default();
    let is_provisioned = kind.map_or(field("ptu").is_some(), |kind| kind.ends_with("provisioned"));
    if !is_provisioned {
        return kind.map(|_| format!("pay-as-you-go{on}"));
    }
    let ptus =
        field("ptu").and_then(Value::as_u64).map_or("PTUs for the peak".into(), |ptus| count(ptus, "PTU"));
    let billing = match field("ptu_billing").and_then(Value::as_str) {
        Some("monthly") => " reserved monthly",
        Some(_) => " by the hour",
        None => "",
    };
    let spillover = if field("spillover") == Some(&Value::Bool(true)) { " with spillover" } else { "" };
    Some(format!("{ptus}{billing}{on}{spillover}"))
}

/// What a variation changes: `share of requests sent to a random machine`.
pub(super) fn subject(variation: &Variation) -> String {
    let under = variation.retention.as_ref().map(|name| format!(" under {name}")).unwrap_or_default();
    format!("{}{under}", assumption(&variation.name))
}

pub(super) fn supposed_value(variation: &Variation) -> String {
    assumption_value(&variation.name, &variation.value)
}

/// A clause to follow "if": `the share of requests sent to a random machine is 5.0%`.
pub(super) fn supposition(variation: &Variation) -> String {
    let clause = match (variation.name.as_str(), format::value(&variation.value).as_str()) {
        ("fleet.slots", "tight") => "machines have no room to spare (the `busy` hypothesis)",
        ("fleet.machines", _) => return format!("a deployment has {} behind it", supposed_value(variation)),
        ("fleet.overflow", "scatter") => "a busy key overflows to random machines",
        ("fleet.overflow", _) => "a busy key always overflows to the same machines",
        ("cache.idle", idle) if !variation.is_range_end => {
            let retention = variation.retention.as_deref().unwrap_or_default();
            return format!("an unused `{retention}` entry lasts only {idle}");
        }
        ("cache.share_across_keys", "true") => "keys can read each other's entries",
        ("cache.share_across_keys", _) => "keys cannot read each other's entries",
        ("cache.reuse_unmarked_prefix", "true") => "an unmarked prefix is reused",
        ("cache.reuse_unmarked_prefix", _) => "an unmarked prefix is not reused",
        _ => return format!("the assumed {} is {}", subject(variation), supposed_value(variation)),
    };
    clause.to_owned()
}

/// How an outlook misses the targets.
pub(super) fn failure(plan: &Plan, outlook: &Outlook) -> String {
    let share = |value| Unit::Share.format(value);
    match outlook.missed.first() {
        _ if outlook.saturated => "the fleet is overloaded".to_owned(),
        Some(Gauge::HitRatio) => format!("the hit ratio is {}", share(outlook.hit_ratio)),
        Some(Gauge::Throttled) => format!("{} of requests get a 429", share(outlook.throttled_share)),
        Some(Gauge::Failed) => "too many requests go unserved".to_owned(),
        Some(&gauge) if gauge == plan.targets.tail() => {
            format!("{} is {}", gauge_name(gauge), Unit::Seconds.format(outlook.tail_s))
        }
        Some(&gauge) => format!("{} is too long", gauge_name(gauge)),
        None => "it meets the targets".to_owned(),
    }
}
