//! The choice beside today's setting on each measured fleet.

use super::words::{against, claims_saving, today_label, todays_setting, usd};
use crate::plan::Plan;
use crate::report::format::Unit;
use crate::report::reuse::{range_sentence, range_table};
use crate::report::{Column, Table};
use crate::result::OnFleet;

/// A loss of less than this share of the bill is within the error of a short run.
const LITTLE: f64 = 0.01;

/// The choice on each fleet with the bill of today's setting there, a gateway's last.
fn pairs(plan: &Plan) -> Vec<(&OnFleet, f64)> {
    let ranges = plan.fleet_range.iter().zip(&plan.today_fleet_range);
    let pairs = ranges.flat_map(|(chosen, today)| chosen.fleets.iter().zip(&today.fleets));
    let mut pairs: Vec<_> = pairs.map(|(chosen, today)| (chosen, today.usd_per_month.value)).collect();
    pairs.sort_by_key(|(chosen, _)| chosen.gateway);
    pairs
}

/// Where a saving turns into a loss, as a phrase: `on 2 of the 5 measured fleets`.
pub(super) fn losses(plan: &Plan) -> Option<String> {
    let pairs = pairs(plan);
    let direct = || pairs.iter().filter(|(chosen, _)| !chosen.gateway);
    let losses =
        direct().filter(|(chosen, today)| *today < chosen.usd_per_month.value * (1.0 - LITTLE)).count();
    (losses > 0 && claims_saving(plan))
        .then(|| format!("on {losses} of the {} measured fleets", direct().count()))
}

pub(super) fn sentence(plan: &Plan) -> Option<String> {
    let mut text = range_sentence(plan.fleet_range.as_ref()?);
    let pairs = pairs(plan);
    let extra = |(chosen, today): &&(&OnFleet, f64)| chosen.usd_per_month.value - today;
    let worst =
        pairs.iter().filter(|(chosen, _)| !chosen.gateway).max_by(|a, b| extra(a).total_cmp(&extra(b)));
    let span = plan.today_fleet_range.as_ref().and_then(|range| range.span(|on| on.usd_per_month.value));
    if let Some(((chosen, today), (low, high))) = worst.zip(span) {
        text += &format!(
            " On the measured fleets {} costs {}, and at worst the choice costs {} that setting.",
            todays_setting(plan),
            Unit::Usd.range(low, high),
            against(plan, chosen.usd_per_month.value, *today),
        );
    }
    for (chosen, today) in pairs.iter().filter(|(chosen, _)| chosen.gateway) {
        text += &format!(" Behind `{}`, {} costs {}.", chosen.fleet, todays_setting(plan), usd(plan, *today));
    }
    // Without spillover the bill is fixed, so it hides what a worse fleet does.
    let chosen = plan.chosen();
    if chosen.setup.ptu.is_some()
        && chosen.settings.get("deployment.spillover").is_none_or(|spills| spills != true)
    {
        text += " Without spillover, a lower hit ratio does not raise the bill, but can cause 429s.";
    }
    Some(text)
}

pub(super) fn table(plan: &Plan) -> Option<Table> {
    let mut table = Table { page_only: true, ..range_table(plan.fleet_range.as_ref()?) };
    let pairs = pairs(plan);
    if !pairs.is_empty() {
        table.title = "The choice on each measured fleet".into();
        table.columns.push(Column::figures(format!("{}, a month", today_label(plan))));
        for (row, (_, today)) in table.rows.iter_mut().zip(pairs) {
            row.push(Unit::Usd.format(today).into());
        }
    }
    Some(table)
}
