//! How far a run's figures can be trusted.

use super::capitalised;
use super::findings::others;
use super::metric::{HIT, P95};
use super::sweep::{Spot, Sweep};
use crate::report::format::{Unit, count};
use crate::result::CalmCheck;

pub(super) fn of(sweep: &Sweep, on_calm_fleet: Option<&CalmCheck>) -> Vec<String> {
    if sweep.served().next().is_none() {
        return Vec::new();
    }
    let caveats = [
        hypothesis(sweep, on_calm_fleet),
        best_case(sweep),
        drift(sweep),
        unsteady(sweep),
        Some(sampling(sweep)),
    ];
    caveats.into_iter().flatten().collect()
}

fn hypothesis(sweep: &Sweep, on_calm_fleet: Option<&CalmCheck>) -> Option<String> {
    let checked = on_calm_fleet.and_then(|calm| Some((sweep.spots.get(calm.cell)?, calm.ttft_s.p95.figure)));
    let spot = checked.map(|checked| checked.0).or(sweep.spots.iter().find(|spot| spot.cell.setup.tight))?;
    let setup = &spot.cell.setup;
    let mut text = format!(
        "The `{}` fleet is a hypothesis, not a measurement: that other tenants leave only {} free on each machine.",
        setup.fleet,
        count(setup.slots.into(), "slot")
    );
    if let Some((_, calm)) = checked.filter(|_| spot.requests > 0) {
        let is_better = calm.bounds().1 * 1.2 < spot.ttft_s.p95.figure.bounds().0;
        let verdict = if is_better { "shows no such tail" } else { "does not clearly do better" };
        let here =
            if spot.cell.saturated { String::new() } else { format!(", against {} here", P95.text(spot)) };
        let clause = format!("its TTFT p95 is {}{here}", Unit::Seconds.format(calm.value));
        text += &format!(" A `calm` fleet {verdict}: {}.", sweep.with(spot, None, &clause));
    }
    Some(text)
}

/// Left unsaid only where every such cell has a rival on the retention axis that does as well.
fn best_case(sweep: &Sweep) -> Option<String> {
    let is_best_case = |spot: &Spot| spot.cell.setup.retention_is_best_case;
    let spot = sweep.served().find(|spot| is_best_case(spot))?;
    let gains_nothing = sweep.axes.iter().filter(|axis| axis.is("retention")).any(|axis| {
        sweep.lines(axis).iter().all(|line| {
            let matched = |best: &Spot| {
                line.iter().any(|rival| {
                    !is_best_case(rival) && !HIT.differs(best, rival) && !P95.differs(best, rival)
                })
            };
            line.iter().filter(|spot| is_best_case(spot)).all(|best| matched(best))
        })
    });
    (!gains_nothing).then(|| {
        format!(
            "`{}` is a best case: every entry gets the full lifetime, which the provider states only as a ceiling. \
             OpenAI says that its 24h entries typically last about 30 minutes.",
            spot.best_case_policy()
        )
    })
}

fn drift(sweep: &Sweep) -> Option<String> {
    let drifting: Vec<&Spot> =
        sweep.served().filter(|spot| spot.cell.drifting && !spot.cell.saturated).collect();
    let spot = drifting.first()?;
    let clause = format!(
        "the figures still drift after the warm-up of {}{}. Raise `warmup` and `duration`.",
        Unit::Duration.format(spot.cell.setup.warmup_s),
        others(drifting.len())
    );
    Some(capitalised(&sweep.with(spot, None, &clause)))
}

fn unsteady(sweep: &Sweep) -> Option<String> {
    let is_wide = |spot: &&Spot| {
        let (low, high) = spot.ttft_s.p99.figure.bounds();
        !spot.cell.saturated && high > 3.0 * low
    };
    let wide: Vec<&Spot> = sweep.served().filter(is_wide).collect();
    let spot = wide.first()?;
    let clause = format!(
        "TTFT p99 is only known to be {}{}. Trials differ widely, as when two busy keys happen to share a \
         machine: raise `trials`.",
        Unit::Seconds.interval(spot.ttft_s.p99.figure),
        others(wide.len())
    );
    Some(capitalised(&sweep.with(spot, None, &clause)))
}

fn sampling(sweep: &Sweep) -> String {
    let fleet =
        format!("The figures hold for {} as it is described in the report's assumptions", sweep.fleet());
    if sweep.served().any(|spot| spot.cell.trials < 2) {
        format!("One trial gives no intervals, so a difference may be chance: raise `trials`. {fleet}.")
    } else {
        format!("{fleet}. Their 95% intervals cover sampling error, not those assumptions.")
    }
}
