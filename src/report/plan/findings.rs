//! The decision, and the sentences that defend it.

use super::words::{choice, gauge_name, gauge_unit, supposition, target, usd};
use crate::plan::{Gauge, Outlook, Plan, Variation};
use crate::report::format::{Unit, count, list};

/// A smaller share of the bill is no saving worth a word.
const SAME_COST: f64 = 0.005;
/// How many assumptions a sentence names.
const NAMED: usize = 3;

pub(super) fn verdict(plan: &Plan) -> String {
    let (chosen, limits) = (plan.chosen(), plan.targets.limits());
    let retention = format!("`{}`", chosen.setup.retention);
    let setting = choice(&chosen.settings).replace(&retention, &format!("{retention} retention"));
    if plan.recommendation.is_some() {
        let verb = if chosen.settings == plan.today.settings { "Keep" } else { "Use" };
        let why = if limits.is_empty() { "" } else { " that meets the targets" };
        return format!("{verb} {setting}. No allowed choice{why} is measurably cheaper.");
    }
    let missed = limits.iter().filter(|(gauge, limit)| gauge.excesses(chosen, *limit)[2] > 0.0);
    let missed = missed.filter(|_| !chosen.saturated).map(|&(gauge, limit)| {
        let (figure, unit) = (gauge.of(chosen), gauge_unit(gauge));
        match gauge.excess(figure.value, limit) > 0.0 {
            true => format!("{} (it gives {})", target((gauge, limit)), unit.format(figure.value)),
            false => format!(
                "{} (its interval of {} is not wholly within; more `--trials` may settle it)",
                target((gauge, limit)),
                unit.interval(figure)
            ),
        }
    });
    let mut binds: Vec<String> = missed.collect();
    binds.extend(chosen.fleet_needed.map(|needed| {
        format!(
            "the fleet, which is overloaded (it would take {} or {})",
            count(needed.machines, "machine"),
            count(needed.slots, "slot")
        )
    }));
    binds.extend(
        chosen.settings.contains_key("deployment.type").then(|| "the residency requirement".to_owned()),
    );
    format!("Nothing meets the targets. The nearest choice is {setting}. What binds: {}.", list(&binds))
}

pub(super) fn of(plan: &Plan) -> Vec<String> {
    let sentences = [rule_of_thumb, ceiling, saving, governance, robustness, growth, timings];
    sentences.into_iter().filter_map(|sentence: fn(&Plan) -> Option<String>| sentence(plan)).collect()
}

fn rule_of_thumb(plan: &Plan) -> Option<String> {
    let rule = plan.rule_of_thumb;
    Some(format!(
        "The rule of thumb for {} RPM on one prefix is {} at least, {} recommended. The search compared {} and ran \
         its pick on {} of fresh traffic.",
        Unit::Number.format(rule.prefix_rpm),
        count(rule.minimum_buckets.into(), "bucket"),
        Unit::Number.format(rule.recommended_buckets.into()),
        count(plan.cells.len() as u64, "choice"),
        count(plan.chosen().trials.into(), "trial"),
    ))
}

/// What no setting can change.
fn ceiling(plan: &Plan) -> Option<String> {
    let (chosen, tail) = (plan.chosen(), plan.targets.tail());
    let ceiling = plan.cells.iter().map(|cell| cell.figures.hit_ceiling.value).fold(0.0, f64::max);
    let misses = |wanted: Gauge| {
        plan.targets
            .limits()
            .iter()
            .any(|&(gauge, limit)| gauge == wanted && gauge.excesses(chosen, limit)[1] > 0.0)
    };
    if ceiling == 0.0 {
        Some("Nothing can be cached: no two prompts share enough of their opening to reach the model's minimum.".into())
    } else if plan.targets.hit_ratio.is_some_and(|target| target > ceiling) {
        Some(format!(
            "Even a perfect cache would hit only {} of these prompts' tokens.",
            Unit::Share.format(ceiling)
        ))
    } else if misses(Gauge::Throttled) && chosen.setup.ptu.is_none() {
        Some("Quota counts cached tokens too, so no key can help: raise `deployment.tpm`.".into())
    } else if misses(tail)
        && chosen.figures.wait_s.p99.figure.value == 0.0
        && chosen.figures.throttled_share.value == 0.0
    {
        Some("Requests hardly ever queue: the tail is the provider's overhead and the time to read the prompt.".into())
    } else {
        None
    }
}

/// The lowest and the highest of a figure, over the confirmed value and each fleet that copes.
pub(super) fn band(variations: &[Variation], confirmed: f64, of: impl Fn(&Variation) -> f64) -> (f64, f64) {
    let values = variations.iter().filter(|variation| !variation.outlook.saturated).map(of);
    values.fold((confirmed, confirmed), |(low, high), value| (low.min(value), high.max(value)))
}

pub(super) fn saving_usd(plan: &Plan) -> f64 {
    plan.today.usd_per_month.value - plan.chosen().usd_per_month.value
}

fn saving(plan: &Plan) -> Option<String> {
    let (chosen, tail, saving) = (plan.chosen(), plan.targets.tail(), saving_usd(plan));
    let (least, most) = band(&plan.sensitivity, saving, |variation| variation.saving_usd_per_month);
    let (fastest, slowest) =
        band(&plan.sensitivity, tail.of(chosen).value, |variation| variation.outlook.tail_s);
    let latency = format!("{} is {}", gauge_name(tail), Unit::Seconds.range(fastest, slowest));
    let overloads = plan.sensitivity.iter().any(|variation| variation.outlook.saturated);
    let over =
        format!("Over the assumptions{}", if overloads { " that do not overload the fleet" } else { "" });
    let change = match usd(plan, saving.abs()) {
        amount if amount == "$0" => "costs the same as".to_owned(),
        amount if saving < 0.0 => format!("costs {amount} a month more than"),
        amount => format!("saves {amount} a month against"),
    };
    let mut text = match (usd(plan, least), usd(plan, most)) {
        _ if chosen.saturated => return None,
        (least, most) if least == most => format!("It {change} today. {over}, that holds and {latency}."),
        (least, most) => format!("It {change} today. {over}, the saving is {least} to {most} and {latency}."),
    };
    if plan.today_overflows && !plan.targets.allow_overflow && saving < SAME_COST * chosen.usd_per_month.value
    {
        text += " Today's key runs above the documented 15 RPM, which only `--allow-overflow` considers.";
    }
    Some(text)
}

fn governance(plan: &Plan) -> Option<String> {
    let (ruled, chosen) = (plan.ruled_out.as_ref()?, plan.chosen());
    let names: Vec<String> = ruled.retentions.iter().map(|name| format!("`{name}`")).collect();
    let in_use =
        ruled.retentions.iter().any(|name| plan.today.setup.retention.split(" + ").any(|used| used == name));
    let rule = format!(
        "Keeping cached data in the {} rules out {} on this deployment{}",
        ruled.residency,
        list(&names),
        if in_use { ", which today's setting breaks" } else { "" }
    );
    let bill = chosen.usd_per_month.value;
    let against = |outlook: &Outlook| match outlook.usd_per_month - bill {
        gap if gap.abs() <= SAME_COST * bill => "about the same".to_owned(),
        gap => format!("{} a month {}", usd(plan, gap.abs()), if gap < 0.0 { "less" } else { "more" }),
    };
    let (kind, forgone) = (ruled.allowed_by, bill - ruled.here.usd_per_month);
    if chosen.settings.contains_key("deployment.type") {
        let extra = usd(plan, forgone.max(0.0));
        return Some(format!(
            "{rule}, and the model offers nothing else. `{kind}` would allow it, for {extra} a month more."
        ));
    }
    let cost = if forgone > SAME_COST * bill {
        format!("{} a month", usd(plan, forgone))
    } else {
        "nothing measurable".into()
    };
    let meets = if plan.recommendation.is_none() && ruled.moved.holds() {
        ", and would meet the targets"
    } else {
        ""
    };
    Some(format!("{rule}. That costs {cost}. `{kind}` would allow it, for {}{meets}.", against(&ruled.moved)))
}

/// How an outlook misses the targets.
fn failure(plan: &Plan, outlook: &Outlook) -> String {
    match outlook.missed.last() {
        Some(Gauge::HitRatio) if !outlook.saturated => {
            format!("hit ratio {}", Unit::Share.format(outlook.hit_ratio))
        }
        Some(Gauge::Throttled) if !outlook.saturated => {
            format!("{} throttled", Unit::Share.format(outlook.throttled_share))
        }
        Some(&gauge) if !outlook.saturated && gauge == plan.targets.tail() => {
            format!("{} {}", gauge_name(gauge), Unit::Seconds.format(outlook.tail_s))
        }
        Some(&gauge) if !outlook.saturated => format!("{} too high", gauge_name(gauge)),
        _ => "overloaded".to_owned(),
    }
}

fn some_of(mut items: Vec<String>) -> String {
    let more = if items.len() > NAMED + 1 { items.len() - NAMED } else { 0 };
    items.truncate(items.len() - more);
    items.extend((more > 0).then(|| format!("{more} more")));
    list(&items)
}

fn robustness(plan: &Plan) -> Option<String> {
    let all = &plan.sensitivity;
    if plan.recommendation.is_none() {
        let helps = |variation: &&Variation| variation.outlook.holds() || variation.better.is_some();
        let helpful: Vec<String> = all.iter().filter(helps).map(supposition).collect();
        return match helpful.len() {
            _ if plan.chosen().settings.contains_key("deployment.type") => None,
            0 => Some(format!("None of {} other assumptions would meet the targets either.", all.len())),
            _ => {
                Some(format!("The targets would be met with {}.", some_of(helpful).replace(" and ", " or ")))
            }
        };
    }
    let mut against: Vec<&Variation> =
        all.iter().filter(|v| !v.outlook.holds() || v.better.is_some()).collect();
    against.sort_by_key(|variation| (variation.outlook.holds(), variation.outlook.saturated));
    let reason = |variation: &&Variation| {
        let (outlook, better) = (&variation.outlook, variation.better.as_ref());
        let why = match better
            .map(|better| (choice(&better.settings), outlook.usd_per_month - better.usd_per_month))
        {
            Some((better, gain)) if outlook.holds() => {
                format!("{better} is {} a month cheaper", usd(plan, gain))
            }
            Some((better, _)) => format!("{}; {better} would do", failure(plan, outlook)),
            None => failure(plan, outlook),
        };
        format!("{} ({why})", supposition(variation))
    };
    Some(match against.len() {
        0 => format!("The choice holds under all {} other assumptions.", all.len()),
        overturning => format!(
            "The choice holds under {} of {} other assumptions. It is overturned by {}.",
            all.len() - overturning,
            all.len(),
            some_of(against.iter().map(reason).collect())
        ),
    })
}

fn growth(plan: &Plan) -> Option<String> {
    let growth = plan.growth.as_ref()?;
    let at = |factor: f64| {
        let rpm = Unit::Number.format(factor * plan.chosen().figures.rpm.value);
        format!("{} times this traffic ({rpm} RPM)", Unit::Number.format(factor))
    };
    Some(match (&growth.fails_at, growth.overflows_at) {
        (Some((factor, outlook)), _) => {
            let holds = if growth.holds_to > 1.0 {
                format!("beyond {}", at(growth.holds_to))
            } else {
                "before traffic grows".into()
            };
            format!(
                "Revisit it {holds}: at {} times it fails ({}).",
                Unit::Number.format(*factor),
                failure(plan, outlook)
            )
        }
        (None, Some(factor)) => format!("Revisit it at {}, when a bucket reaches 15 RPM.", at(factor)),
        (None, None) if growth.holds_to > 1.0 => {
            format!("It still holds at {}, the most that was tried.", at(growth.holds_to))
        }
        (None, None) => "Growth was not simulated: give the log as a file, or try `--copies`.".into(),
    })
}

fn timings(plan: &Plan) -> Option<String> {
    let has_target = plan.targets.limits().iter().any(|(gauge, _)| gauge.is_latency());
    let claim = match (has_target, plan.recommendation.is_some()) {
        (true, true) => "The latency target is met on assumed timings only",
        _ => "Latency rests on assumed timings",
    };
    let timings = (!plan.timings_fitted).then(|| format!("{claim}: `prefixsim fit` measures yours."));
    let best_case =
        plan.chosen().setup.retention_is_best_case.then(|| "`24h` is taken at its best case.".to_owned());
    timings.into_iter().chain(best_case).reduce(|first, second| format!("{first} {second}"))
}
