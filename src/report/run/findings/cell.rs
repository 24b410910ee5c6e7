//! Findings about one cell: in a sweep, the cell in which each is plainest.

use super::finding::{Finding, FindingKind};
use crate::report::chart::exact;
use crate::report::format::{Unit, count, list};
use crate::report::run::metric::{CEILING, HIT, MONTHLY, P95, SLOWEST_P95, THROTTLED, TRACE, WORST_HIT};
use crate::report::run::sweep::{Setting, Sweep, highest};
use crate::report::words::CAUSES;
use crate::result::TimePoint;

/// A step of the timeline has no interval, so it is only quoted with this many requests.
const SURE_STEP: f64 = 200.0;

pub(super) fn summary(sweep: &Sweep, setting: &Setting) -> Finding {
    let no_cache = setting.cell.usd_per_month_no_cache;
    let against = match (1.0 - setting.cell.usd_per_month.value / no_cache.value) * 100.0 {
        saved if !saved.is_finite() => String::new(),
        saved if saved >= 0.5 => format!(", {saved:.0}% less than with no cache"),
        saved if saved <= -0.5 => format!(", {:.0}% more than with no cache", -saved),
        _ => ", the same as with no cache".into(),
    };
    let latency = match setting.is_timed() {
        true => format!("95% of requests get their first token within {}", P95.text(setting)),
        false => "the fleet is overloaded".into(),
    };
    let message = format!(
        "on {}, {} of input tokens are cached, where a perfect cache would reach {}, and {latency}. The bill is \
         {} a month{against}.",
        sweep.fleet(),
        HIT.text(setting),
        CEILING.text(setting),
        MONTHLY.text(setting),
    );
    let finding = Finding::new(FindingKind::Summary, &[setting], &message);
    finding
        .showing(&[HIT, CEILING, P95, MONTHLY], &[setting])
        .and("usd_per_month_no_cache", [no_cache])
        .answering(true)
}

pub(super) fn overloaded(sweep: &Sweep) -> Option<Finding> {
    let saturated = sweep.settings.iter().filter_map(|setting| Some((setting, setting.cell.fleet_needed?)));
    let (setting, needed) = highest(saturated, |(_, needed)| needed.slots as f64)?;
    let setup = &setting.cell.setup;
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
    let finding = Finding::new(FindingKind::Overloaded, &[setting], &sweep.with(setting, None, &clause));
    let finding = finding.and("fleet_needed.machines", [exact(needed.machines as f64)]);
    Some(finding.and("fleet_needed.slots", [exact(needed.slots as f64)]))
}

/// Single runs differ by enough to reverse a comparison.
pub(super) fn one_run(sweep: &Sweep) -> Option<Finding> {
    let spread = |setting: &&Setting| setting.ttft_s.p95.trial_high / setting.ttft_s.p95.trial_low;
    let wide = sweep
        .settings
        .iter()
        .filter(|setting| setting.is_timed() && setting.cell.trials >= 10 && spread(setting) > 2.0);
    let setting = highest(wide, spread)?;
    let (low, high) = (setting.ttft_s.p95.trial_low, setting.ttft_s.p95.trial_high);
    let clause = format!(
        "nine runs of {} in ten show a TTFT p95 of anything from {} to {}, where all trials together give {}",
        Unit::Duration.format(setting.cell.setup.duration_s - setting.cell.setup.warmup_s),
        Unit::Seconds.format(low),
        Unit::Seconds.format(high),
        P95.text(setting),
    );
    let message = format!("one benchmark run can mislead: {}.", sweep.with(setting, None, &clause));
    let finding = Finding::new(FindingKind::OneRun, &[setting], &message).showing(&[P95], &[setting]);
    Some(finding.and("ttft_s.p95.trial_low", [exact(low)]).and("ttft_s.p95.trial_high", [exact(high)]))
}

/// The step of the timeline with the most 429s, the longest tail or the fewest hits, if it stands out.
pub(super) fn worst_moment(sweep: &Sweep) -> Option<Finding> {
    type Excess = fn(&Setting, &TimePoint) -> Option<(f64, f64)>;
    // Each figure gives its value in a step, and how many times the least excess worth a word that is.
    let figures: [(_, _, Excess); 3] = [
        (THROTTLED, "throttled_share", |setting, step| {
            Some((step.throttled_share, (step.throttled_share - setting.throttled_share.value) / 0.05))
        }),
        (P95, "ttft_p95_s", |setting, step| {
            Some((step.ttft_p95_s?, (step.ttft_p95_s? / P95.of(setting)?.value).log2()))
        }),
        (HIT, "hit_ratio", |setting, step| {
            Some((step.hit_ratio?, (setting.hit_ratio.value - step.hit_ratio?) / 0.1))
        }),
    ];
    figures.into_iter().find_map(|(metric, field, excess)| {
        let steps =
            sweep.served().flat_map(|setting| setting.cell.timeline.iter().map(move |step| (setting, step)));
        let sure = steps.filter(|(setting, step)| {
            step.rpm * (step.end_s - step.start_s) / 60.0 * f64::from(setting.cell.trials) >= SURE_STEP
                && step.start_s >= setting.cell.setup.warmup_s
        });
        let scored = sure.filter_map(|(setting, step)| Some((setting, step, excess(setting, step)?)));
        let (setting, step, (value, _)) =
            highest(scored.filter(|(.., (_, size))| *size >= 1.0), |(.., (_, size))| *size)?;
        let clause = format!(
            "{} is {} over the whole run, but {} at its worst, {} in.",
            metric.noun,
            metric.text(setting),
            metric.unit.format(value),
            Unit::Duration.format(step.start_s)
        );
        let finding = Finding::new(FindingKind::WorstMoment, &[setting], &sweep.with(setting, None, &clause));
        Some(finding.showing(&[metric], &[setting]).and(&format!("timeline.{field}"), [exact(value)]))
    })
}

pub(super) fn throttled(sweep: &Sweep) -> Option<Finding> {
    let setting = THROTTLED.extremes(&sweep.settings).filter(|_| THROTTLED.shows_in(sweep))?[1];
    let fates = [
        (setting.spilled_share, "are served by spillover, at token prices"),
        (setting.failed_share, "fail after their retries"),
    ];
    let fates = fates.iter().filter(|(share, _)| share.value >= TRACE);
    let mut parts = vec![format!("{} of requests get a 429 at least once", THROTTLED.text(setting))];
    parts.extend(fates.map(|(share, fate)| format!("{} {fate}", Unit::Share.format(share.value))));
    let finding =
        Finding::new(FindingKind::Throttled, &[setting], &(sweep.with(setting, None, &list(&parts)) + "."));
    let finding = finding.showing(&[THROTTLED], &[setting]).and("spilled_share", [setting.spilled_share]);
    (parts.len() > 1 || sweep.axes.is_empty()).then(|| finding.and("failed_share", [setting.failed_share]))
}

pub(super) fn worst_tenant(sweep: &Sweep) -> Option<Finding> {
    let below =
        |setting: &&Setting| (setting.hit_ratio.bounds().0 - WORST_HIT.figure(setting).bounds().1) / 0.05;
    let above = |setting: &&Setting| {
        (SLOWEST_P95.figure(setting).bounds().0 / P95.figure(setting).bounds().1).ln() / 0.2
    };
    let coldest = highest(sweep.served().filter(|setting| below(setting) >= 1.0), below);
    let (setting, total, own, tenant) = match coldest {
        Some(setting) => (setting, HIT, WORST_HIT, setting.cell.worst_tenant.as_ref()?),
        None => {
            let setting = highest(sweep.served().filter(|setting| above(setting) >= 1.0), above)?;
            (setting, P95, SLOWEST_P95, setting.cell.slowest_tenant.as_ref()?)
        }
    };
    let whom = match tenant.tenant == tenant.last_tenant {
        true => format!("the tenant ranked {}", tenant.tenant),
        false => format!("the tenants ranked {} to {}", tenant.tenant, tenant.last_tenant),
    };
    let clause = format!(
        "{} is {} overall, but {} for {whom} by traffic.",
        total.noun,
        total.text(setting),
        own.text(setting)
    );
    let finding = Finding::new(FindingKind::WorstTenant, &[setting], &sweep.with(setting, None, &clause));
    Some(finding.showing(&[total, own], &[setting]))
}

pub(super) fn ptus(setting: &Setting) -> Option<Finding> {
    let (buy, paid) = (setting.cell.ptu_to_buy?, setting.cell.setup.ptu?);
    let sizes = [buy.mean, buy.peak, buy.cold_cache, paid].map(|ptu| ptu as f64);
    let [mean, peak, cold, paid] = sizes.map(|ptu| Unit::Number.format(ptu));
    let message = format!(
        "{paid} PTUs are paid for. The mean load takes {mean}, the peak {peak}, and the peak with \
         nothing cached {cold}; `prefixsim plan` finds the cheapest purchase."
    );
    let fields = ["ptu_to_buy.mean", "ptu_to_buy.peak", "ptu_to_buy.cold_cache", "setup.ptu"];
    let finding = Finding::new(FindingKind::Ptus, &[setting], &message);
    Some(
        fields.into_iter().zip(sizes).fold(finding, |finding, (field, ptu)| finding.and(field, [exact(ptu)])),
    )
}

/// The main cause in the cell with the fewest hits.
pub(super) fn uncached(sweep: &Sweep) -> Option<Finding> {
    let setting = HIT.extremes(sweep.served())?[0];
    let least = if sweep.axes.is_empty() { TRACE } else { 0.05 };
    let causes = setting.uncached_shares().zip(CAUSES, |share, words| (share, words)).named();
    let (cause, (share, words)) =
        highest(causes, |(_, (share, _))| *share).filter(|(_, (share, _))| *share >= least)?;
    let clause = format!(
        "the largest loss is the {} of input tokens that {}.",
        Unit::Share.format(share),
        words.clause
    );
    let finding = Finding::new(FindingKind::Uncached, &[setting], &sweep.with(setting, None, &clause));
    Some(Finding { causes: vec![cause], ..finding.and(&format!("uncached_share.{cause}"), [exact(share)]) })
}

/// Only where something can be cached, a key can overflow, and the rate calls for more than one.
pub(super) fn rule_of_thumb(sweep: &Sweep) -> Option<Finding> {
    let applies = |setting: &&Setting| {
        setting.cell.setup.overflow_rpm.is_some()
            && setting.hit_ceiling.value > 0.0
            && setting.cell.rule_of_thumb.recommended_buckets > 1
    };
    let is_asked = sweep.axes.is_empty()
        || sweep.axes.iter().any(|axis| axis.is_curve() && (axis.is("buckets") || axis.is("rpm")));
    let setting = highest(sweep.served().filter(applies), |setting| setting.cell.rule_of_thumb.prefix_rpm)
        .filter(|_| is_asked)?;
    let rule = setting.cell.rule_of_thumb;
    let is_by_tenant = setting.cell.key_rates.first().is_some_and(|key| key.label.contains("tenant"));
    let (sender, each) = if is_by_tenant { (" by the busiest tenant", " for that tenant") } else { ("", "") };
    let message = format!(
        "for a prefix sent {} times a minute{sender}, the rule of thumb is at least {}{each}, or {} with headroom. \
         It looks only at the rate.",
        Unit::Number.format(rule.prefix_rpm),
        count(rule.minimum_buckets.into(), "bucket"),
        rule.recommended_buckets,
    );
    let finding = Finding::new(FindingKind::RuleOfThumb, &[setting], &message);
    let finding = finding.and("rule_of_thumb.minimum_buckets", [exact(rule.minimum_buckets.into())]);
    Some(finding.and("rule_of_thumb.recommended_buckets", [exact(rule.recommended_buckets.into())]))
}
