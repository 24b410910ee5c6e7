//! Findings about one cell: in a sweep, the cell in which each is plainest.

use super::finding::{Finding, FindingKind};
use crate::report::chart::exact;
use crate::report::format::{Unit, count, list};
use crate::report::run::metric::{CEILING, HIT, MONTHLY, P95, SLOWEST_P95, THROTTLED, TRACE, WORST_HIT};
use crate::report::run::sweep::{Sweep, SweptCell, highest};
use crate::report::words::CAUSES;
use crate::result::TimePoint;

/// A step of the timeline has no interval, so it is only quoted with this many requests.
const SURE_STEP: f64 = 200.0;

pub(super) fn summary(sweep: &Sweep, swept: &SweptCell) -> Finding {
    let no_cache = swept.cell.usd_per_month_no_cache;
    let against = match (1.0 - swept.cell.usd_per_month.value / no_cache.value) * 100.0 {
        saved if !saved.is_finite() => String::new(),
        saved if saved >= 0.5 => format!(", {saved:.0}% less than with no cache"),
        saved if saved <= -0.5 => format!(", {:.0}% more than with no cache", -saved),
        _ => ", the same as with no cache".into(),
    };
    let latency = match swept.is_timed() {
        true => format!("95% of requests get their first token within {}", P95.text(swept)),
        false => "the fleet is overloaded".into(),
    };
    let message = format!(
        "on {}, {} of input tokens are cached, where a perfect cache would reach {}, and {latency}. The bill is \
         {} a month{against}.",
        sweep.fleet(),
        HIT.text(swept),
        CEILING.text(swept),
        MONTHLY.text(swept),
    );
    let finding = Finding::new(FindingKind::Summary, &[swept], &message);
    finding
        .showing(&[HIT, CEILING, P95, MONTHLY], &[swept])
        .and("usd_per_month_no_cache", [no_cache])
        .answering(true)
}

pub(super) fn overloaded(sweep: &Sweep) -> Option<Finding> {
    let saturated = sweep.swept_cells.iter().filter_map(|swept| Some((swept, swept.cell.fleet_needed?)));
    let (swept, needed) = highest(saturated, |(_, needed)| needed.slots as f64)?;
    let setup = &swept.cell.setup;
    let slots = format!(
        "room for {} at once on the busiest machine (it has {})",
        count(needed.slots, "request"),
        setup.slots
    );
    let machines = count(needed.machines, "machine");
    let remedy = match needed.machines > u64::from(setup.machines) {
        true => format!("{machines} (it has {}), or {slots}", setup.machines),
        false => format!("{slots}, or keys that spread the load over at least {machines}"),
    };
    let clause = format!("the `{}` fleet is overloaded. It would take {remedy}.", setup.fleet);
    let finding = Finding::new(FindingKind::Overloaded, &[swept], &sweep.with(swept, None, &clause));
    let finding = finding.and("fleet_needed.machines", [exact(needed.machines as f64)]);
    Some(finding.and("fleet_needed.slots", [exact(needed.slots as f64)]))
}

/// Single runs differ by enough to reverse a comparison.
pub(super) fn one_run(sweep: &Sweep) -> Option<Finding> {
    let spread = |swept: &&SweptCell| swept.ttft_s.p95.trial_high / swept.ttft_s.p95.trial_low;
    let wide = sweep
        .swept_cells
        .iter()
        .filter(|swept| swept.is_timed() && swept.cell.trials >= 10 && spread(swept) > 2.0);
    let swept = highest(wide, spread)?;
    let (low, high) = (swept.ttft_s.p95.trial_low, swept.ttft_s.p95.trial_high);
    let clause = format!(
        "nine runs of {} in ten show a TTFT p95 of anything from {} to {}, where all trials together give {}",
        Unit::Duration.format(swept.cell.setup.duration_s - swept.cell.setup.warmup_s),
        Unit::Seconds.format(low),
        Unit::Seconds.format(high),
        P95.text(swept),
    );
    let message = format!("one benchmark run can mislead: {}.", sweep.with(swept, None, &clause));
    let finding = Finding::new(FindingKind::OneRun, &[swept], &message).showing(&[P95], &[swept]);
    Some(finding.and("ttft_s.p95.trial_low", [exact(low)]).and("ttft_s.p95.trial_high", [exact(high)]))
}

/// The step of the timeline with the most 429s, the longest tail or the fewest hits, if it stands out.
pub(super) fn worst_moment(sweep: &Sweep) -> Option<Finding> {
    type Excess = fn(&SweptCell, &TimePoint) -> Option<(f64, f64)>;
    // Each figure gives its value in a step, and how many times the least excess worth a word that is.
    let figures: [(_, _, Excess); 3] = [
        (THROTTLED, "throttled_share", |swept, step| {
            Some((step.throttled_share, (step.throttled_share - swept.throttled_share.value) / 0.05))
        }),
        (P95, "ttft_p95_s", |swept, step| {
            Some((step.ttft_p95_s?, (step.ttft_p95_s? / P95.of(swept)?.value).log2()))
        }),
        (HIT, "hit_ratio", |swept, step| {
            Some((step.hit_ratio?, (swept.hit_ratio.value - step.hit_ratio?) / 0.1))
        }),
    ];
    figures.into_iter().find_map(|(metric, field, excess)| {
        let steps =
            sweep.served().flat_map(|swept| swept.cell.timeline.iter().map(move |step| (swept, step)));
        let sure = steps.filter(|(swept, step)| {
            step.rpm * (step.end_s - step.start_s) / 60.0 * f64::from(swept.cell.trials) >= SURE_STEP
                && step.start_s >= swept.cell.setup.warmup_s
        });
        let scored = sure.filter_map(|(swept, step)| Some((swept, step, excess(swept, step)?)));
        let (swept, step, (value, _)) =
            highest(scored.filter(|(.., (_, size))| *size >= 1.0), |(.., (_, size))| *size)?;
        let clause = format!(
            "{} is {} over the whole run, but {} at its worst, {} in.",
            metric.noun,
            metric.text(swept),
            metric.unit.format(value),
            Unit::Duration.format(step.start_s)
        );
        let finding = Finding::new(FindingKind::WorstMoment, &[swept], &sweep.with(swept, None, &clause));
        Some(finding.showing(&[metric], &[swept]).and(&format!("timeline.{field}"), [exact(value)]))
    })
}

pub(super) fn throttled(sweep: &Sweep) -> Option<Finding> {
    let swept = THROTTLED.extremes(&sweep.swept_cells).filter(|_| THROTTLED.shows_in(sweep))?[1];
    let fates = [
        (swept.spilled_share, "are served by spillover, at token prices"),
        (swept.failed_share, "fail after their retries"),
    ];
    let fates = fates.iter().filter(|(share, _)| share.value >= TRACE);
    let mut parts = vec![format!("{} of requests get a 429 at least once", THROTTLED.text(swept))];
    parts.extend(fates.map(|(share, fate)| format!("{} {fate}", Unit::Share.format(share.value))));
    let finding =
        Finding::new(FindingKind::Throttled, &[swept], &(sweep.with(swept, None, &list(&parts)) + "."));
    let finding = finding.showing(&[THROTTLED], &[swept]).and("spilled_share", [swept.spilled_share]);
    (parts.len() > 1 || sweep.axes.is_empty()).then(|| finding.and("failed_share", [swept.failed_share]))
}

pub(super) fn worst_tenant(sweep: &Sweep) -> Option<Finding> {
    let below = |swept: &&SweptCell| (swept.hit_ratio.bounds().0 - WORST_HIT.figure(swept).bounds().1) / 0.05;
    let above =
        |swept: &&SweptCell| (SLOWEST_P95.figure(swept).bounds().0 / P95.figure(swept).bounds().1).ln() / 0.2;
    let coldest = highest(sweep.served().filter(|swept| below(swept) >= 1.0), below);
    let (swept, total, own, tenant) = match coldest {
        Some(swept) => (swept, HIT, WORST_HIT, swept.cell.worst_tenant.as_ref()?),
        None => {
            let swept = highest(sweep.served().filter(|swept| above(swept) >= 1.0), above)?;
            (swept, P95, SLOWEST_P95, swept.cell.slowest_tenant.as_ref()?)
        }
    };
    let whom = match tenant.tenant == tenant.last_tenant {
        true => format!("the tenant ranked {}", tenant.tenant),
        false => format!("the tenants ranked {} to {}", tenant.tenant, tenant.last_tenant),
    };
    let clause = format!(
        "{} is {} overall, but {} for {whom} by traffic.",
        total.noun,
        total.text(swept),
        own.text(swept)
    );
    let finding = Finding::new(FindingKind::WorstTenant, &[swept], &sweep.with(swept, None, &clause));
    Some(finding.showing(&[total, own], &[swept]))
}

pub(super) fn ptus(swept: &SweptCell) -> Option<Finding> {
    let (buy, paid) = (swept.cell.ptu_to_buy?, swept.cell.setup.ptu?);
    let sizes = [buy.mean, buy.peak, buy.cold_cache, paid].map(|ptu| ptu as f64);
    let [mean, peak, cold, paid] = sizes.map(|ptu| Unit::Number.format(ptu));
    let message = format!(
        "{paid} PTUs are paid for. The mean load takes {mean}, the peak {peak}, and the peak with \
         nothing cached {cold}; `prefixsim plan` finds the cheapest purchase."
    );
    let fields = ["ptu_to_buy.mean", "ptu_to_buy.peak", "ptu_to_buy.cold_cache", "setup.ptu"];
    let finding = Finding::new(FindingKind::Ptus, &[swept], &message);
    Some(
        fields.into_iter().zip(sizes).fold(finding, |finding, (field, ptu)| finding.and(field, [exact(ptu)])),
    )
}

/// The main cause in the cell with the fewest hits.
pub(super) fn uncached(sweep: &Sweep) -> Option<Finding> {
    let swept = HIT.extremes(sweep.served())?[0];
    let least = if sweep.axes.is_empty() { TRACE } else { 0.05 };
    let causes = swept.uncached_shares().zip(CAUSES, |share, words| (share, words)).named();
    let (cause, (share, words)) =
        highest(causes, |(_, (share, _))| *share).filter(|(_, (share, _))| *share >= least)?;
    let clause = format!(
        "the largest loss is the {} of input tokens that {}.",
        Unit::Share.format(share),
        words.clause
    );
    let finding = Finding::new(FindingKind::Uncached, &[swept], &sweep.with(swept, None, &clause));
    Some(Finding { causes: vec![cause], ..finding.and(&format!("uncached_share.{cause}"), [exact(share)]) })
}

/// Only where something can be cached, a key can overflow, and the rate calls for more than one.
pub(super) fn rule_of_thumb(sweep: &Sweep) -> Option<Finding> {
    let applies = |swept: &&SweptCell| {
        swept.cell.setup.overflow_rpm.is_some()
            && swept.hit_ceiling.value > 0.0
            && swept.cell.rule_of_thumb.recommended_buckets > 1
    };
    let is_asked = sweep.axes.is_empty()
        || sweep.axes.iter().any(|axis| axis.is_curve() && (axis.is("buckets") || axis.is("rpm")));
    let swept = highest(sweep.served().filter(applies), |swept| swept.cell.rule_of_thumb.prefix_rpm)
        .filter(|_| is_asked)?;
    let rule = swept.cell.rule_of_thumb;
    let is_by_tenant = swept.cell.key_rates.first().is_some_and(|key| key.label.contains("tenant"));
    let (sender, each) = if is_by_tenant { (" by the busiest tenant", " for that tenant") } else { ("", "") };
    let message = format!(
        "for a prefix sent {} times a minute{sender}, the rule of thumb is at least {}{each}, or {} with headroom. \
         It looks only at the rate.",
        Unit::Number.format(rule.prefix_rpm),
        count(rule.minimum_buckets.into(), "bucket"),
        rule.recommended_buckets,
    );
    let finding = Finding::new(FindingKind::RuleOfThumb, &[swept], &message);
    let finding = finding.and("rule_of_thumb.minimum_buckets", [exact(rule.minimum_buckets.into())]);
    Some(finding.and("rule_of_thumb.recommended_buckets", [exact(rule.recommended_buckets.into())]))
}
