//! Sentences about the run as a whole: overload, causes, cost and capacity.

use super::metric::{CAUSES, HIT, Metric, P95, PEAK_PTU, PER_1K, SLOWEST_P95, THROTTLED, WORST_HIT};
use super::sweep::{Spot, Sweep};
use super::{capitalised, highest};
use crate::report::format::{Unit, count, list};
use crate::result::{TenantFigures, TimePoint};

pub(super) fn of(sweep: &Sweep) -> Vec<String> {
    let findings =
        [unserved, overloaded, one_run, worst_moment, throttling, tenants, ptus, cause, cost, rule_of_thumb];
    findings.iter().filter_map(|finding| finding(sweep)).map(|text| capitalised(&text)).collect()
}

/// `, as in 3 other settings`.
pub(super) fn others(count_of_all: usize) -> String {
    match count_of_all {
        0 | 1 => String::new(),
        all => format!(", as in {}", count(all as u64 - 1, "other setting")),
    }
}

fn unserved(sweep: &Sweep) -> Option<String> {
    let empty: Vec<&Spot> = sweep.spots.iter().filter(|spot| spot.requests == 0).collect();
    let spot = empty.first()?;
    let remedy = match spot.failed_share.value > 0.0 {
        true => "Every one was refused: raise the deployment's capacity, or lower `max_tokens`.",
        false => "Raise `rpm`, `duration` or `trials`.",
    };
    let clause = format!("no request was served after the warm-up{}. {remedy}", others(empty.len()));
    Some(sweep.with(spot, None, &clause))
}

fn overloaded(sweep: &Sweep) -> Option<String> {
    let saturated = || sweep.spots.iter().filter(|spot| spot.cell.saturated);
    let spot = highest(saturated(), |spot| spot.cell.fleet_needed.map_or(0.0, |needed| needed.slots as f64))?;
    let setup = &spot.cell.setup;
    let mut clause = format!(
        "the `{}` fleet is overloaded{}: queues keep growing, so latency is not shown.",
        setup.fleet,
        others(saturated().count())
    );
    if let Some(needed) = spot.cell.fleet_needed {
        let slots =
            format!("{} on the busiest machine (it has {})", count(needed.slots, "slot"), setup.slots);
        let machines = count(needed.machines, "machine");
        clause += &match needed.machines > u64::from(setup.machines) {
            true => format!(" It would take {machines} (it has {}), or {slots}.", setup.machines),
            false => {
                format!(" It would take {slots}, or keys that spread the load over at least {machines}.")
            }
        };
    }
    Some(sweep.with(spot, None, &clause))
}

/// Whether single runs differ enough to reverse a comparison.
pub(super) fn one_run_misleads(spot: &Spot) -> bool {
    spot.is_timed() && spot.cell.trials >= 10 && spot.ttft_s.p95.trial_high > 1.5 * spot.ttft_s.p95.trial_low
}

fn one_run(sweep: &Sweep) -> Option<String> {
    let wide = sweep.spots.iter().filter(|spot| one_run_misleads(spot));
    let spot = highest(wide, |spot| spot.ttft_s.p95.trial_high / spot.ttft_s.p95.trial_low)?;
    let clause = format!(
        "TTFT p95 is {} over all trials, but nine single runs of {} in ten show anything from {} to {}",
        P95.text(spot),
        Unit::Duration.format(spot.cell.setup.duration_s - spot.cell.setup.warmup_s),
        Unit::Seconds.format(spot.ttft_s.p95.trial_low),
        Unit::Seconds.format(spot.ttft_s.p95.trial_high),
    );
    Some(format!("One benchmark run can mislead. {}.", capitalised(&sweep.with(spot, None, &clause))))
}

fn worst_moment(sweep: &Sweep) -> Option<String> {
    let moments = sweep.served().map(|spot| {
        // A step has no interval, so only one of many requests is believed. Every trial starts cold.
        let is_sure = |step: &&TimePoint| {
            step.rpm * (step.end_s - step.start_s) / 60.0 * f64::from(spot.cell.trials) >= 200.0
                && step.start_s >= 300.0
        };
        let peak = |read: fn(&TimePoint) -> Option<f64>| {
            let values = spot
                .cell
                .timeline
                .iter()
                .filter(is_sure)
                .filter_map(|step| Some((read(step)?, step.start_s)));
            highest(values, |value| value.0).map(|(value, at)| (value.abs(), Unit::Duration.format(at)))
        };
        let dip = peak(|step| step.hit_ratio.map(|hits| -hits)).map(|(low, at)| {
            (
                3.0 * (spot.hit_ratio.value - low),
                format!("the hit ratio dips to {} at {at}", Unit::Share.format(low)),
            )
        });
        let tail = peak(|step| step.ttft_p95_s).filter(|_| spot.is_timed()).map(|(high, at)| {
            (
                (high / P95.figure(spot).value).ln(),
                format!("TTFT p95 reaches {} at {at}", Unit::Seconds.format(high)),
            )
        });
        let refused = peak(|step| Some(step.throttled_share)).map(|(high, at)| {
            (
                6.0 * (high - spot.throttled_share.value),
                format!("{} of requests are throttled at {at}", Unit::Share.format(high)),
            )
        });
        let (sizes, texts): (Vec<f64>, Vec<String>) =
            [dip, tail, refused].into_iter().flatten().filter(|swing| swing.0 >= 0.3).unzip();
        (spot, sizes.iter().sum::<f64>(), texts)
    });
    let (spot, _, texts) = highest(moments.filter(|moment| moment.1 > 0.0), |moment| moment.1)?;
    Some(format!(
        "The averages hide the worst moment. {}.",
        capitalised(&sweep.with(spot, None, &list(&texts)))
    ))
}

fn throttling(sweep: &Sweep) -> Option<String> {
    let spot = THROTTLED.extremes(sweep.served()).filter(|_| THROTTLED.shows_in(sweep))?[1];
    let fates =
        [(spot.spilled_share, "spill over to token prices"), (spot.failed_share, "fail after their retries")];
    let fates = fates.iter().filter(|fate| fate.0.value > 0.0);
    let mut parts = vec![format!("{} of requests are refused at least once", THROTTLED.text(spot))];
    parts.extend(fates.map(|(share, fate)| format!("{} {fate}", Unit::Share.format(share.value))));
    (parts.len() > 1 || sweep.axes.is_empty()).then(|| sweep.with(spot, None, &list(&parts)) + ".")
}

fn tenants(sweep: &Sweep) -> Option<String> {
    let name = |tenant: &TenantFigures| match tenant.tenant == tenant.last_tenant {
        true => format!("the tenant ranked {} by traffic", tenant.tenant),
        false => format!("the tenants ranked {} to {} by traffic", tenant.tenant, tenant.last_tenant),
    };
    let below = |spot: &&Spot| spot.hit_ratio.bounds().0 - WORST_HIT.figure(spot).bounds().1;
    let above = |spot: &&Spot| (SLOWEST_P95.figure(spot).bounds().0 / P95.figure(spot).bounds().1).ln();
    let coldest = highest(sweep.served().filter(|spot| below(spot) >= 0.05), below).and_then(|spot| {
        let tenant = name(spot.cell.worst_tenant.as_ref()?);
        let clause =
            format!("the hit ratio is {} overall but {} for {tenant}", HIT.text(spot), WORST_HIT.text(spot));
        Some(sweep.with(spot, None, &clause))
    });
    let slowest = highest(sweep.served().filter(|spot| above(spot) >= 0.2), above).and_then(|spot| {
        let tenant = name(spot.cell.slowest_tenant.as_ref()?);
        let clause =
            format!("TTFT p95 is {} overall but {} for {tenant}", P95.text(spot), SLOWEST_P95.text(spot));
        Some(sweep.with(spot, None, &clause))
    });
    let parts: Vec<String> =
        coldest.iter().chain(&slowest).map(|part| format!(" {}.", capitalised(part))).collect();
    (!parts.is_empty()).then(|| format!("The total hides the worst tenant.{}", parts.concat()))
}

fn ptus(sweep: &Sweep) -> Option<String> {
    let spot = PEAK_PTU.extremes(sweep.served())?[1];
    let (buy, paid) = (spot.cell.ptu_to_buy?, spot.cell.setup.ptu?);
    let [mean, peak, cold, paid] =
        [buy.mean, buy.peak, buy.cold_cache, paid].map(|ptu| Unit::Number.format(ptu as f64));
    let sizes =
        format!("{mean} PTUs for the mean load, {peak} for the peak and {cold} for the peak on a cold cache");
    Some(match sweep.spots.len() {
        1 => format!("It takes {sizes}; {paid} are paid for."),
        _ if PEAK_PTU.varies_in(sweep) => sweep.with(spot, None, &format!("it takes {sizes}.")),
        _ => format!("This traffic takes about {sizes}."),
    })
}

fn cause(sweep: &Sweep) -> Option<String> {
    let spot = HIT.extremes(sweep.served())?[0];
    let uncached = spot.tokens.input.checked_sub(spot.tokens.cached).filter(|&tokens| tokens > 0)?;
    let causes = spot.uncached_tokens.zip(CAUSES, |tokens, (_, story)| (tokens, story)).named();
    let (_, (tokens, story)) = highest(causes, |(_, (tokens, _))| *tokens as f64)?;
    let clause =
        format!("{} of the uncached tokens {story}.", Unit::Share.format(tokens as f64 / uncached as f64));
    Some(sweep.with(spot, None, &clause))
}

fn cost(sweep: &Sweep) -> Option<String> {
    let metric = Metric::cost(sweep);
    // A setting that drops requests, or cannot keep up, is no bargain.
    let sound = || sweep.served().filter(|spot| !spot.cell.saturated && spot.failed_share.value < 0.01);
    let [cheapest, dearest] = metric.extremes(sound())?;
    let per = if metric == PER_1K { "for 1,000 requests" } else { "a month" };
    let saving = |spot: &Spot| 1.0 - spot.cell.usd_per_month.value / spot.cell.usd_per_month_no_cache.value;
    let against = |spot: &Spot| match saving(spot) * 100.0 {
        saved if !saved.is_finite() => String::new(),
        saved if saved >= 0.5 => format!(", {saved:.0}% less than with no cache"),
        saved if saved <= -0.5 => format!(", {:.0}% more than with no cache", -saved),
        _ => ", the same as with no cache".into(),
    };
    let bill = |spot: &Spot| format!("{} {per}{}", metric.text(spot), against(spot));
    if sound().count() == 1 {
        return Some(sweep.with(cheapest, None, &format!("the bill is {}.", bill(cheapest))));
    }
    if !metric.differs(cheapest, dearest) {
        return Some(format!("The bill does not clearly move: it is about {}.", bill(cheapest)));
    }
    if !sweep.is_like_for_like {
        let [most, least] = [1.0, -1.0].map(|sign| highest(sound(), |spot| sign * saving(spot)));
        let [most, least] =
            [most?, least?].map(|spot| format!("with {} ({})", sweep.phrase(spot, None), bill(spot)));
        return Some(format!("The cache does most for the bill {most}, and least {least}."));
    }
    let end = |word: &str, spot: &Spot| {
        let level: Vec<&Spot> = sound().filter(|other| !metric.differs(other, spot)).collect();
        match metric.extremes(level.iter().copied()).filter(|_| level.len() > 1) {
            None => format!("the {word} is {}, at {}.", sweep.phrase(spot, None), bill(spot)),
            Some(ends) => {
                let [low, high] = ends.map(|spot| metric.figure(spot).value);
                let bills = metric.unit.range(low, high);
                format!(
                    "the {} {word} are level, at {bills} {per}{}.",
                    level.len(),
                    against(spot).replacen(", ", ", about ", 1)
                )
            }
        }
    };
    let scope =
        if sound().count() < sweep.served().count() { "Of the settings that serve their load, " } else { "" };
    Some(format!("{scope}{} {}", end("cheapest", cheapest), capitalised(&end("dearest", dearest))))
}

fn rule_of_thumb(sweep: &Sweep) -> Option<String> {
    let rules =
        || sweep.spots.iter().map(|spot| spot.cell.rule_of_thumb).filter(|rule| rule.prefix_rpm > 0.0);
    let rule = highest(rules(), |rule| rule.prefix_rpm)?;
    let varies = rules().any(|other| other.recommended_buckets != rule.recommended_buckets);
    let mut text = format!(
        "Rule of thumb for a shared prefix at {}{} RPM: {}{}.",
        if varies { "up to " } else { "" },
        Unit::Number.format(rule.prefix_rpm),
        count(rule.minimum_buckets.into(), "bucket"),
        if rule.recommended_buckets > rule.minimum_buckets {
            format!(" at least, {} recommended", rule.recommended_buckets)
        } else {
            String::new()
        },
    );
    // Where the sweep tries the recommended count, say whether it was enough.
    if let Some(main) = sweep.main().filter(|main| main.is("buckets") && main.is_curve() && !varies)
        && let Some(line) = sweep.lines(main).first()
        && let Some(tried) = line.iter().find(|spot| main.number(spot) == f64::from(rule.recommended_buckets))
        && let Some([best, _]) = P95.extremes(line.iter().copied())
        && let Some(enough) = line.iter().find(|spot| spot.is_timed() && P95.gap(spot, best) < 0.25)
        && main.number(enough) > main.number(tried)
        && P95.differs(tried, enough)
    {
        let [tried, enough] =
            [tried, enough].map(|spot| format!("{} with {}", P95.text(spot), main.phrase(spot)));
        text += &format!(" On this fleet more do better: TTFT p95 is {tried} and {enough}.");
    }
    Some(text)
}
