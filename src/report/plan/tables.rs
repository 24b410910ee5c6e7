//! Today beside the choice, and the log beside its simulation.

use super::fleets;
use super::verdict::observations;
use super::words::{gauge_name, gauge_unit, keeps_today, model, plain_setting, today_label, usd};
use crate::plan::{Gauge, Plan};
use crate::report::format::Unit;
use crate::report::{Column, Table, TableEntry};
use crate::result::{Cell, Figure};

pub(super) fn of(plan: &Plan) -> Vec<Table> {
    [Some(comparison(plan)), observed(plan), fleets::table(plan)].into_iter().flatten().collect()
}

/// With its interval, unless that reads the same.
fn entry(figure: Figure, unit: Unit) -> TableEntry {
    let entry = TableEntry::figure(figure, unit);
    if entry.detail == entry.text { entry.text.into() } else { entry }
}

fn comparison(plan: &Plan) -> Table {
    let mut gauges = vec![Gauge::HitRatio, plan.targets.tail()];
    for (gauge, _) in plan.targets.limits() {
        gauges.extend((!gauges.contains(&gauge)).then_some(gauge));
    }
    let row = |name: String, cell: &Cell| {
        let figures = gauges.iter().map(|&gauge| match cell.saturated && gauge.is_latency() {
            true => "overloaded".into(),
            false => entry(gauge.of(cell), gauge_unit(gauge)),
        });
        let first = [name.into(), plain_setting(&cell.settings).into(), entry(cell.usd_per_month, Unit::Usd)];
        first.into_iter().chain(figures).collect()
    };
    let role = if plan.recommendation.is_some() { "recommended" } else { "nearest" };
    let mut rows = match keeps_today(plan) {
        true => vec![row(format!("{}, and {role}", today_label(plan)), &plan.today)],
        false => vec![row(today_label(plan).into(), &plan.today), row(role.into(), plan.chosen())],
    };
    let other_models = plan.alternatives.iter().filter(|other| other.assuming.is_none());
    rows.extend(other_models.map(|other| row(model(&other.cell), &other.cell)));

    let saving = plan
        .saving_usd_per_month
        .filter(|_| !keeps_today(plan))
        .and_then(|saving| saving.low.zip(saving.high));
    let saving = saving.map(|(low, high)| {
        let (name, from, to) = match [low, high].map(|end| usd(plan, end.abs())) {
            [least, most] if low >= 0.0 => ("saving", least, most),
            [most, least] if high <= 0.0 => ("extra cost", least, most),
            [more, less] => ("difference", format!("{more} more"), format!("{less} less")),
        };
        format!(" The 95% interval of the {name} is {from} to {to} a month.")
    });
    let figures = ["cost a month"]
        .into_iter()
        .chain(gauges.iter().map(|&gauge| gauge_name(gauge)))
        .map(Column::figures);
    Table {
        columns: ["", "setting"].map(Column::text).into_iter().chain(figures).collect(),
        rows,
        note: format!(
            "The hit ratio is the share of input tokens read from the cache; TTFT is the time to the first token.{}",
            saving.unwrap_or_default()
        ),
        ..Table::default()
    }
}

fn observed(plan: &Plan) -> Option<Table> {
    let rows = observations(plan.observed.as_ref()?).map(|(name, unit, figure)| {
        let verdict = if figure.agrees { "close enough" } else { "too far apart" };
        vec![
            name.into(),
            unit.format(figure.observed).into(),
            unit.format(figure.simulated).into(),
            verdict.into(),
        ]
    });
    let table = Table {
        title: "The log beside the simulation of its own setting".into(),
        columns: vec![
            Column::text(""),
            Column::figures("observed"),
            Column::figures("simulated"),
            Column::text(""),
        ],
        rows: rows.collect(),
        ..Table::default()
    };
    (!table.rows.is_empty()).then_some(table)
}
