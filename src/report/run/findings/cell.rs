//! Findings about one cell: in a sweep, the cell in which each is plainest.

use super::finding::{Finding, FindingKind};
use crate::report::chart::exact;
use crate::report::format::{Unit, count, list};
use crate::report::run::metric::{CEILING, HIT, MONTHLY, P95, SLOWEST_P95, THROTTLED, TRACE, WORST_HIT};
use crate::report::run::sweep::{Spot, Sweep, highest};
use crate::report::words::CAUSES;
use crate::result::TimePoint;

/// A step of the timeline has no interval, so it is only quoted with this many requests.
const SURE_STEP: f64 = 200.0;

pub(super) fn summary(sweep: &Sweep, spot: &Spot) -> Finding {
    let no_cache = spot.cell.usd_per_month_no_cache;
    let against = match (1.0 - spot.cell.usd_per_month.value / no_cache.value) * 100.0 {
        saved if !saved.is_finite() => String::new(),
        saved if saved >= 0.5 => format!(", {saved:.0}% less than with no cache"),
        saved if saved <= -0.5 => format!(", {:.0}% more than with no cache", -saved),
        _ => ", the same as with no cache".into(),
    };
    let latency = match spot.is_timed() {
        true => format!("95% of requests get their first token within {}", P95.text(spot)),
        false => "the fleet is overloaded".into(),
    };
    let message = format!(
        "on {}, {} of input tokens are cached, where a perfect cache would reach {}, and {latency}. The bill is \
         {} a month{against}.",
        sweep.fleet(),
        HIT.text(spot),
        CEILING.text(spot),
        MONTHLY.text(spot),
    );
    let finding = Finding::new(FindingKind::Summary, &[spot], &message);
    finding
        .showing(&[HIT, CEILING, P95, MONTHLY], &[spot])
        .and("usd_per_month_no_cache", [no_cache])
        .answering(true)
}

pub(super) fn overloaded(sweep: &Sweep) -> Option<Finding> {
    let saturated = sweep.spots.iter().filter_map(|spot| Some((spot, spot.cell.fleet_needed?)));
    let (spot, needed) = highest(saturated, |(_, needed)| needed.slots as f64)?;
    let setup = &spot.cell.setup;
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
    let finding = Finding::new(FindingKind::Overloaded, &[spot], &sweep.with(spot, None, &clause));
    let finding = finding.and("fleet_needed.machines", [exact(needed.machines as f64)]);
    Some(finding.and("fleet_needed.slots", [exact(needed.slots as f64)]))
}

/// Single runs differ by enough to reverse a comparison.
pub(super) fn one_run(sweep: &Sweep) -> Option<Finding> {
    let spread = |spot: &&Spot| spot.ttft_s.p95.trial_high / spot.ttft_s.p95.trial_low;
    let wide =
        sweep.spots.iter().filter(|spot| spot.is_timed() && spot.cell.trials >= 10 && spread(spot) > 2.0);
    let spot = highest(wide, spread)?;
    let (low, high) = (spot.ttft_s.p95.trial_low, spot.ttft_s.p95.trial_high);
    let clause = format!(
        "nine runs of {} in ten show a TTFT p95 of anything from {} to {}, where all trials together give {}",
        Unit::Duration.format(spot.cell.setup.duration_s - spot.cell.setup.warmup_s),
        Unit::Seconds.format(low),
        Unit::Seconds.format(high),
        P95.text(spot),
    );
    let message = format!("one benchmark run can mislead: {}.", sweep.with(spot, None, &clause));
    let finding = Finding::new(FindingKind::OneRun, &[spot], &message).showing(&[P95], &[spot]);
    Some(finding.and("ttft_s.p95.trial_low", [exact(low)]).and("ttft_s.p95.trial_high", [exact(high)]))
}

/// The step of the timeline with the most 429s, the longest tail or the fewest hits, if it stands out.
pub(super) fn worst_moment(sweep: &Sweep) -> Option<Finding> {
    type Excess = fn(&Spot, &TimePoint) -> Option<(f64, f64)>;
    // Each figure gives its value in a step, and how many times the least excess worth a word that is.
    let figures: [(_, _, Excess); 3] = [
        (THROTTLED, "throttled_share", |spot, step| {
            Some((step.throttled_share, (step.throttled_share - spot.throttled_share.value) / 0.05))
        }),
        (P95, "ttft_p95_s", |spot, step| {
            Some((step.ttft_p95_s?, (step.ttft_p95_s? / P95.of(spot)?.value).log2()))
        }),
        (HIT, "hit_ratio", |spot, step| {
            Some((step.hit_ratio?, (spot.hit_ratio.value - step.hit_ratio?) / 0.1))
        }),
    ];
    figures.into_iter().find_map(|(metric, field, excess)| {
        let steps = sweep.served().flat_map(|spot| spot.cell.timeline.iter().map(move |step| (spot, step)));
        let sure = steps.filter(|(spot, step)| {
            step.rpm * (step.end_s - step.start_s) / 60.0 * f64::from(spot.cell.trials) >= SURE_STEP
                && step.start_s >= spot.cell.setup.warmup_s
        });
        let scored = sure.filter_map(|(spot, step)| Some((spot, step, excess(spot, step)?)));
        let (spot, step, (value, _)) =
            highest(scored.filter(|(.., (_, size))| *size >= 1.0), |(.., (_, size))| *size)?;
        let clause = format!(
            "{} is {} over the whole run, but {} at its worst, {} in.",
            metric.noun,
            metric.text(spot),
            metric.unit.format(value),
            Unit::Duration.format(step.start_s)
        );
        let finding = Finding::new(FindingKind::WorstMoment, &[spot], &sweep.with(spot, None, &clause));
        Some(finding.showing(&[metric], &[spot]).and(&format!("timeline.{field}"), [exact(value)]))
    })
}

pub(super) fn throttled(sweep: &Sweep) -> Option<Finding> {
    let spot = THROTTLED.extremes(&sweep.spots).filter(|_| THROTTLED.shows_in(sweep))?[1];
    let fates = [
        (spot.spilled_share, "are served by spillover, at token prices"),
        (spot.failed_share, "fail after their retries"),
    ];
    let fates = fates.iter().filter(|(share, _)| share.value >= TRACE);
    let mut parts = vec![format!("{} of requests get a 429 at least once", THROTTLED.text(spot))];
    parts.extend(fates.map(|(share, fate)| format!("{} {fate}", Unit::Share.format(share.value))));
    let finding =
        Finding::new(FindingKind::Throttled, &[spot], &(sweep.with(spot, None, &list(&parts)) + "."));
    let finding = finding.showing(&[THROTTLED], &[spot]).and("spilled_share", [spot.spilled_share]);
    (parts.len() > 1 || sweep.axes.is_empty()).then(|| finding.and("failed_share", [spot.failed_share]))
}

pub(super) fn worst_tenant(sweep: &Sweep) -> Option<Finding> {
    let below = |spot: &&Spot| (spot.hit_ratio.bounds().0 - WORST_HIT.figure(spot).bounds().1) / 0.05;
    let above = |spot: &&Spot| (SLOWEST_P95.figure(spot).bounds().0 / P95.figure(spot).bounds().1).ln() / 0.2;
    let coldest = highest(sweep.served().filter(|spot| below(spot) >= 1.0), below);
    let (spot, total, own, tenant) = match coldest {
        Some(spot) => (spot, HIT, WORST_HIT, spot.cell.worst_tenant.as_ref()?),
        None => {
            let spot = highest(sweep.served().filter(|spot| above(spot) >= 1.0), above)?;
            (spot, P95, SLOWEST_P95, spot.cell.slowest_tenant.as_ref()?)
        }
    };
    let whom = match tenant.tenant == tenant.last_tenant {
        true => format!("the tenant ranked {}", tenant.tenant),
        false => format!("the tenants ranked {} to {}", tenant.tenant, tenant.last_tenant),
    };
    let clause = format!(
        "{} is {} overall, but {} for {whom} by traffic.",
        total.noun,
        total.text(spot),
        own.text(spot)
    );
    let finding = Finding::new(FindingKind::WorstTenant, &[spot], &sweep.with(spot, None, &clause));
    Some(finding.showing(&[total, own], &[spot]))
}

pub(super) fn ptus(spot: &Spot) -> Option<Finding> {
    let (buy, paid) = (spot.cell.ptu_to_buy?, spot.cell.setup.ptu?);
    let sizes = [buy.mean, buy.peak, buy.cold_cache, paid].map(|ptu| ptu as f64);
    let [mean, peak, cold, paid] = sizes.map(|ptu| Unit::Number.format(ptu));
    let message = format!(
        "{paid} PTUs are paid for. The mean load takes {mean}, the peak {peak}, and the peak with \
         nothing cached {cold}; `prefixsim plan` finds the cheapest purchase."
    );
    let fields = ["ptu_to_buy.mean", "ptu_to_buy.peak", "ptu_to_buy.cold_cache", "setup.ptu"];
    let finding = Finding::new(FindingKind::Ptus, &[spot], &message);
    Some(
        fields.into_iter().zip(sizes).fold(finding, |finding, (field, ptu)| finding.and(field, [exact(ptu)])),
    )
}

/// The main cause in the cell with the fewest hits.
pub(super) fn uncached(sweep: &Sweep) -> Option<Finding> {
    let spot = HIT.extremes(sweep.served())?[0];
    let least = if sweep.axes.is_empty() { TRACE } else { 0.05 };
    let causes = spot.uncached_shares().zip(CAUSES, |share, words| (share, words)).named();
    let (cause, (share, words)) =
        highest(causes, |(_, (share, _))| *share).filter(|(_, (share, _))| *share >= least)?;
    let clause = format!(
        "the largest loss is the {} of input tokens that {}.",
        Unit::Share.format(share),
        words.clause
    );
    let finding = Finding::new(FindingKind::Uncached, &[spot], &sweep.with(spot, None, &clause));
    Some(Finding { causes: vec![cause], ..finding.and(&format!("uncached_share.{cause}"), [exact(share)]) })
}

/// Only where something can be cached, a key can overflow, and the rate calls for more than one.
pub(super) fn rule_of_thumb(sweep: &Sweep) -> Option<Finding> {
    let applies = |spot: &&Spot| {
        spot.cell.setup.overflow_rpm.is_some()
            && spot.hit_ceiling.value > 0.0
            && spot.cell.rule_of_thumb.recommended_buckets > 1
    };
    let is_asked = sweep.axes.is_empty()
        || sweep.axes.iter().any(|axis| axis.is_curve() && (axis.is("buckets") || axis.is("rpm")));
    let spot = highest(sweep.served().filter(applies), |spot| spot.cell.rule_of_thumb.prefix_rpm)
        .filter(|_| is_asked)?;
    let rule = spot.cell.rule_of_thumb;
    let is_by_tenant = spot.cell.key_rates.first().is_some_and(|key| key.label.contains("tenant"));
    let (sender, each) = if is_by_tenant { (" by the busiest tenant", " for that tenant") } else { ("", "") };
    let message = format!(
        "for a prefix sent {} times a minute{sender}, the rule of thumb is at least {}{each}, or {} with headroom. \
         It looks only at the rate.",
        Unit::Number.format(rule.prefix_rpm),
        count(rule.minimum_buckets.into(), "bucket"),
        rule.recommended_buckets,
    );
    let finding = Finding::new(FindingKind::RuleOfThumb, &[spot], &message);
    let finding = finding.and("rule_of_thumb.minimum_buckets", [exact(rule.minimum_buckets.into())]);
    Some(finding.and("rule_of_thumb.recommended_buckets", [exact(rule.recommended_buckets.into())]))
}
