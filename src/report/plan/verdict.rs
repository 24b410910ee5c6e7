//! The answer, in a sentence or two.

use super::words::{against, gauge_unit, has_growth, keeps_today, setting, target, todays_setting, usd};
use super::{assumptions, fleets, shape};
use crate::compare::{Agreement, Observation};
use crate::plan::Plan;
use crate::report::format::{Unit, count, list};
use crate::result::Cell;

pub(super) fn of(plan: &Plan) -> String {
    let chosen = plan.chosen();
    let (setting, bill) = (setting(&chosen.settings), chosen.usd_per_month.value);
    let cost = format!("{} a month", usd(plan, bill));
    let missed_log =
        plan.observed.filter(|log| log.misses_hit_ratio() || (log.misses() && plan.nearest.is_some()));
    if let Some(log) = missed_log {
        let conclusion = match plan.recommendation {
            Some(_) => "Change nothing on this evidence",
            None => "No target can be called met",
        };
        return format!(
            "{conclusion}, because the simulation misses the log: {}.",
            list(&disagreements(&log))
        );
    }
    let answer = match &plan.recommendation {
        Some(_) if keeps_today(plan) => format!(
            "Change nothing. Today's setting ({setting}) costs {cost}{}, and no {} setting that was tried is \
             measurably cheaper.",
            if has_growth(plan) { " at that traffic" } else { "" },
            if shape::bars_ptus(plan) { "pay-as-you-go" } else { "allowed" },
        ),
        Some(_) => format!(
            "Use {setting}. That is {cost}, {} {}{}.",
            against(plan, bill, plan.today.usd_per_month.value),
            todays_setting(plan),
            if plan.targets.shortfall(&plan.today).estimate > 0.0 {
                ", which misses the targets"
            } else {
                ""
            },
        ),
        None => format!(
            "Nothing meets the targets. The nearest choice is {setting}, at {cost}. What stands in the way: {}.",
            list(&obstacles(plan))
        ),
    };
    let present = plan.present_usd_per_month.filter(|_| has_growth(plan));
    let present = present.map(|bill| format!("At today's traffic, the bill is {} a month.", usd(plan, bill)));
    let shape = plan.unknown_shape.map(|shape| format!("This assumes that {}.", shape::assumed(shape)));
    [Some(answer), risk(plan), present, shape].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Where the saving turns into a loss.
fn risk(plan: &Plan) -> Option<String> {
    plan.recommendation.as_ref()?;
    let cases: Vec<String> = fleets::losses(plan).into_iter().chain(assumptions::losses(plan)).collect();
    (!cases.is_empty()).then(|| format!("The saving is not certain: it turns into a loss {}.", list(&cases)))
}

/// Each figure that a log has, with its name and unit.
pub(super) fn observations(log: &Agreement) -> impl Iterator<Item = (&'static str, Unit, Observation)> {
    let figures = [
        ("hit ratio", Unit::Share, log.hit_ratio),
        ("TTFT p50", Unit::Seconds, log.ttft_p50_s),
        ("TTFT p95", Unit::Seconds, log.ttft_p95_s),
        ("total latency p95", Unit::Seconds, log.total_p95_s),
    ];
    figures.into_iter().filter_map(|(name, unit, figure)| Some((name, unit, figure?)))
}

pub(super) fn disagreements(log: &Agreement) -> Vec<String> {
    let wording = |(name, unit, figure): (&str, Unit, Observation)| {
        format!(
            "{name} is {} in the log against {} simulated",
            unit.format(figure.observed),
            unit.format(figure.simulated)
        )
    };
    observations(log).filter(|(_, _, figure)| !figure.agrees).map(wording).collect()
}

/// The targets that `cell` misses, each with what it gives.
pub(super) fn missed_targets(plan: &Plan, cell: &Cell) -> Vec<String> {
    let limits =
        plan.targets.limits().into_iter().filter(|(gauge, _)| !cell.saturated || !gauge.is_latency());
    let missed = limits.filter_map(|(gauge, limit)| {
        let (shortfall, figure, unit) = (gauge.shortfall(cell, limit), gauge.of(cell), gauge_unit(gauge));
        let gives = match shortfall.estimate > 0.0 {
            true => format!("it gives {}", unit.format(figure.value)),
            false => format!(
                "its interval of {} is not wholly within; more `--trials` may settle it",
                unit.interval(figure)
            ),
        };
        (shortfall.at_worst > 0.0).then(|| format!("{} ({gives})", target((gauge, limit))))
    });
    missed.collect()
}

fn obstacles(plan: &Plan) -> Vec<String> {
    let mut obstacles = missed_targets(plan, plan.chosen());
    obstacles.extend(plan.chosen().fleet_needed.map(|needed| {
        let (machines, slots) = (count(needed.machines, "machine"), count(needed.slots, "request"));
        format!("the fleet, which is overloaded (it would take {machines}, or {slots} at once on each)")
    }));
    if obstacles.is_empty() {
        obstacles.push("the residency requirement".to_owned());
    }
    obstacles
}
