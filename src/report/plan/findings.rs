//! The sentences that defend the answer, and those that limit it.

use super::verdict::{disagreements, missed_targets};
use super::words::{against, failure, keeps_today, model, offered_rpm, usd};
use super::{assumptions, fleets, purchase, shape};
use crate::compare::SAME_COST;
use crate::plan::{Alternative, Gauge, Plan};
use crate::report::format::{self, Unit, count, list};
use crate::result::{Caveat, CaveatKind};

pub(super) fn of(plan: &Plan) -> Vec<String> {
    let mut sentences: Vec<String> =
        [today, ceiling, longer_prefix, shape::sentence].iter().filter_map(|find| find(plan)).collect();
    if !plan.observed.is_some_and(|log| log.misses_hit_ratio()) {
        sentences.extend(purchase::sentences(plan));
    }
    sentences.extend(other_models(plan));
    sentences.extend(governance(plan));
    sentences.extend(assumptions::sentences(plan));
    sentences.extend(fleets::sentence(plan));
    sentences.extend([growth, rule_of_thumb].iter().filter_map(|find| find(plan)));
    sentences
}

/// Why today's setting will not do, where that is not its cost.
fn today(plan: &Plan) -> Option<String> {
    let (today, missed) = (&plan.today, missed_targets(plan, &plan.today));
    if keeps_today(plan) {
        return None;
    }
    let mut reasons = Vec::new();
    if !missed.is_empty() && plan.recommendation.is_some() {
        reasons.push(format!("Today's setting misses the target of {}.", list(&missed)));
    }
    if plan.today_overflows && !plan.targets.allow_overflow {
        let (limit, bill) = (today.setup.overflow_rpm.unwrap_or_default(), plan.chosen().usd_per_month.value);
        let consequence = match missed.is_empty() && !today.saturated {
            true => ", so today's setting meets the targets only with `--allow-overflow`",
            false => "",
        };
        reasons.push(format!(
            "Today's busiest prefix and key run above the {limit} RPM at which requests overflow to other \
             machines{consequence}."
        ));
        reasons.extend(plan.with_todays_keys.as_ref().map(|kept| match kept.usd_per_month - bill {
            _ if !kept.holds() => format!("With today's keys left in place, {}.", failure(plan, kept)),
            gap if gap.abs() <= SAME_COST * bill => {
                "Moving off that key costs nothing measurable.".to_owned()
            }
            gap if gap < 0.0 => format!(
"Moving off that key costs {} a month: with today's keys left in place, this choice would be {}.", usd(plan, -gap), usd(plan, kept.usd_per_month)),
            gap => format!("Leaving today's keys in place would cost {} a month more.", usd(plan, gap)),
        }));
    }
    (!reasons.is_empty()).then(|| reasons.join(" "))
}

/// What no setting can change.
fn ceiling(plan: &Plan) -> Option<String> {
    let (chosen, tail) = (plan.chosen(), plan.targets.tail());
    let ceiling = plan.cells.iter().map(|cell| cell.figures.hit_ceiling.value).fold(0.0, f64::max);
    let misses = |wanted: Gauge, cell| {
        let mut limits = plan.targets.limits().into_iter();
        limits.any(|(gauge, limit)| gauge == wanted && gauge.shortfall(cell, limit).estimate > 0.0)
    };
    let never_waits =
        chosen.figures.wait_s.p99.figure.value == 0.0 && chosen.figures.throttled_share.value == 0.0;
    if ceiling == 0.0 {
        Some("Nothing can be cached: no two prompts share enough of their opening to reach the model's minimum.".into())
    } else if plan.targets.hit_ratio.is_some_and(|target| target > ceiling) {
        Some(format!(
            "Even a perfect cache would hit only {} of these prompts' tokens.",
            Unit::Share.format(ceiling)
        ))
    } else if misses(Gauge::Throttled, &plan.today) && plan.today.setup.ptu.is_none() {
        Some("Today's 429s come from the quota. Asking the provider to raise it (`deployment.tpm`) would end them.".into())
    } else if misses(tail, chosen) && never_waits {
        Some("Requests hardly ever queue: the tail is the provider's overhead and the time to read the prompt.".into())
    } else {
        None
    }
}

fn longer_prefix(plan: &Plan) -> Option<String> {
    let longer = plan.longer_prefix.as_ref()?;
    let (bill, now) = (longer.cell.usd_per_month.value, plan.chosen().usd_per_month.value);
    Some(format!(
        "A longer prefix would {}: padded to the minimum of {} tokens, the bill is at best {} a month, {} now.",
        if bill < now * (1.0 - SAME_COST) { "pay" } else { "not pay" },
        Unit::Number.format(longer.tokens.into()),
        usd(plan, bill),
        against(plan, bill, now),
    ))
}

fn other_models(plan: &Plan) -> Vec<String> {
    let sentence = |other: &Alternative| {
        let (bill, own) = (other.cell.usd_per_month.value, plan.chosen().usd_per_month.value);
        let best = if other.meets_targets {
            "the best choice"
        } else {
            "nothing meets the targets; the nearest choice"
        };
        let mut text = format!(
            "With {}, {best} costs {} a month, {} {}.",
            model(&other.cell),
            usd(plan, bill),
            against(plan, bill, own),
            model(plan.chosen()),
        );
        text.extend(
            purchase::other_answers(plan, &other.cell, other.ptu_without_spillover)
                .map(|more| format!(" {more}")),
        );
        text
    };
    plan.alternatives.iter().filter(|other| other.assuming.is_none()).map(sentence).collect()
}

fn governance(plan: &Plan) -> Option<String> {
    let (ruled, chosen) = (plan.ruled_out.as_ref()?, plan.chosen());
    let names: Vec<String> = ruled.retentions.iter().map(|name| format!("`{name}`")).collect();
    let uses_one =
        |retention: &str| retention.split(" + ").any(|used| ruled.retentions.iter().any(|name| name == used));
    let rule = format!(
        "Keeping cached data in the {} rules out {} on this deployment{}",
        ruled.residency,
        list(&names),
        if uses_one(&plan.today.setup.retention) { ", which today's setting breaks" } else { "" }
    );
    let (bill, kind) = (chosen.usd_per_month.value, format::deployment_type(ruled.allowed_by.name()));
    let forgone = bill - ruled.here.usd_per_month;
    if uses_one(&chosen.setup.retention) && plan.nearest.is_some() {
        let extra = usd(plan, forgone.max(0.0));
        return Some(format!(
            "{rule}, and the model offers nothing else. {kind} would allow it, for {extra} a month more."
        ));
    }
    let cost = match forgone > SAME_COST * bill {
        true => format!("{} a month", usd(plan, forgone)),
        false => "nothing measurable".into(),
    };
    let meets =
        if plan.nearest.is_some() && ruled.moved.holds() { ", and would meet the targets" } else { "" };
    let moved = against(plan, ruled.moved.usd_per_month, bill);
    Some(format!("{rule}. That costs {cost}. {kind} would allow it, for {moved} this choice{meets}."))
}

fn growth(plan: &Plan) -> Option<String> {
    let growth = plan.growth.as_ref()?;
    let at = |factor: f64| {
        let rpm = Unit::Number.format(factor * offered_rpm(plan));
        format!("{} times this traffic ({rpm} requests a minute)", Unit::Number.format(factor))
    };
    match (&growth.fails_at, growth.overflows_at) {
        (Some((factor, outlook)), _) => {
            let when = if growth.holds_to > 1.0 {
                format!("beyond {}", at(growth.holds_to))
            } else {
                "before traffic grows".into()
            };
            Some(format!(
                "Plan again {when}: at {} times, {}.",
                Unit::Number.format(*factor),
                failure(plan, outlook)
            ))
        }
        (None, Some(factor)) => {
            let limit = plan.chosen().setup.overflow_rpm.unwrap_or_default();
            Some(format!("Plan again at {}, when the busiest key reaches {limit} RPM.", at(factor)))
        }
        (None, None) => (growth.holds_to > 1.0 && !plan.targets.limits().is_empty()).then(|| {
            format!("It still meets the targets at {}, the most that was tried.", at(growth.holds_to))
        }),
    }
}

fn rule_of_thumb(plan: &Plan) -> Option<String> {
    let rule = plan.rule_of_thumb;
    let has_buckets = plan.chosen().settings.values().any(|value| value == "bucket");
    (plan.buckets_help && has_buckets).then(|| {
        format!(
            "A bucket is one of several cache keys that share a prefix's traffic. For a peak of {} requests a \
             minute on one prefix, the rule of thumb is {} at least, {} recommended.",
            Unit::Number.format(rule.prefix_rpm),
            count(rule.minimum_buckets.into(), "bucket"),
            Unit::Number.format(rule.recommended_buckets.into()),
        )
    })
}

pub(super) fn caveats(plan: &Plan) -> Vec<String> {
    let cells = [plan.chosen(), &plan.today];
    let mut caveats: Vec<String> = Vec::new();
    let missed =
        plan.observed.filter(|log| log.misses() && !log.misses_hit_ratio() && plan.recommendation.is_some());
    caveats.extend(missed.map(|log| {
        format!(
            "The simulated latencies miss the log, so do not rely on them: {}.",
            list(&disagreements(&log))
        )
    }));
    for (caveat, of) in Caveat::gather(cells) {
        // The sentences on the purchase say this, with the prices.
        if caveat.kind == CaveatKind::AssumedPrice && plan.capacity.is_some() {
            continue;
        }
        let whose = if of == [1] { "Of today's setting: " } else { "" };
        caveats.push(format!("{whose}{}", caveat.message));
    }
    let has_latency_target = plan.targets.limits().iter().any(|(gauge, _)| gauge.is_latency());
    if has_latency_target && !plan.timings_fitted {
        caveats.push(
            "Latency rests on timings that are not your deployment's own: `prefixsim fit` measures yours."
                .into(),
        );
    }
    if plan.alternatives.iter().any(|other| other.assuming.is_none()) {
        caveats.push(
            "Other models get the same token counts, though their tokenizers and answers differ.".into(),
        );
    }
    caveats
}
