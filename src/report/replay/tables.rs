//! The tables of a replay.

use super::case_name;
use crate::replay::{Comparison, ModelReplay, Percentiles, ReplayResult};
use crate::report::format::{Unit, count};
use crate::report::{Column, Entry, Table};
use crate::result::{Cell, Figure};

fn table(title: impl Into<String>, words: &str, figures: &[&str], rows: Vec<Vec<Entry>>) -> Table {
    let columns = [Column::text(words)].into_iter().chain(figures.iter().copied().map(Column::figures));
    Table { title: title.into(), columns: columns.collect(), rows, ..Table::default() }
}

fn known(value: Option<f64>, unit: Unit) -> Entry {
    value.map_or("unknown".to_owned(), |value| unit.format(value)).into()
}

/// The latency that says most: TTFT where the log has it.
pub(super) fn tail(model: &ModelReplay) -> Option<(&'static str, Percentiles)> {
    let observed = &model.observed;
    observed.ttft_s.map(|ttft| ("TTFT", ttft)).or(observed.total_s.map(|total| ("total latency", total)))
}

pub(super) fn observed(result: &ReplayResult) -> Table {
    let all = &result.observed.totals;
    let by_ttft = all.ttft_s.is_some() || all.total_s.is_none();
    let row = |model: &ModelReplay| {
        let (observed, cost) = (&model.observed, model.cost.as_ref());
        let latency = if by_ttft { observed.ttft_s } else { observed.total_s };
        let mut row = vec![
            model.name().into(),
            known(Some(observed.requests as f64), Unit::Number),
            known(Some(observed.requests as f64 / (observed.span_s / 60.0).max(1.0)), Unit::Number),
            known(observed.hit_ratio, Unit::Share),
        ];
        let percentiles = latency.map(|at| [at.p50, at.p95, at.p99]);
        row.extend((0..3).map(|index| known(percentiles.map(|at| at[index]), Unit::Seconds)));
        row.push(known(cost.and_then(|cost| cost.usd), Unit::Usd));
        row.push(known(cost.map(|cost| cost.usd_no_cache), Unit::Usd));
        row
    };
    let p50 = if by_ttft { "TTFT p50" } else { "total p50" };
    let figures = ["requests", "RPM", "hit ratio", p50, "p95", "p99", "cost", "with no cache"];
    let note = match all.cached_unknown {
        unknown if unknown == 0 || unknown == all.requests => String::new(),
        unknown => {
            format!("Hit ratio and cost leave out the {} with no cached count.", count(unknown, "request"))
        }
    };
    Table { note, ..table("What the log shows", "model", &figures, result.models.iter().map(row).collect()) }
}

pub(super) fn idle_gaps(model: &ModelReplay) -> Option<Table> {
    let rows = model.idle_gaps.iter().map(|gap| {
        vec![
            gap.label.as_str().into(),
            Unit::Number.format(gap.requests as f64).into(),
            Unit::Share.format(gap.hit_ratio).into(),
        ]
    });
    let title = format!("Hit ratio by the time since the {}'s last request", model.idle_gaps_by);
    let has_gaps = model.idle_gaps.iter().any(|gap| gap.from_s.is_some());
    has_gaps.then(|| table(title, "idle gap", &["requests", "hit ratio"], rows.collect()))
}

pub(super) fn against_the_log(comparison: &Comparison, cells: &[Cell]) -> Option<Table> {
    let (cell, gap) = (&cells[comparison.as_logged], comparison.gap);
    let simulated = &cell.figures;
    let figures = [
        ("hit ratio", simulated.hit_ratio, gap.hit_ratio, Unit::Share),
        ("TTFT p50", simulated.ttft_s.p50.figure, gap.ttft_p50_s, Unit::Seconds),
        ("TTFT p95", simulated.ttft_s.p95.figure, gap.ttft_p95_s, Unit::Seconds),
        ("total latency p50", simulated.total_s.p50.figure, gap.total_p50_s, Unit::Seconds),
        ("total latency p95", simulated.total_s.p95.figure, gap.total_p95_s, Unit::Seconds),
        ("cost per 1,000 requests", simulated.usd_per_1k_requests, gap.usd_per_1k_requests, Unit::Usd),
    ];
    let row = |(name, figure, gap, unit): (&str, Figure, Option<f64>, Unit)| {
        let observed = unit.format((figure.value - gap?).max(0.0));
        Some(vec![name.into(), observed.into(), Entry::figure(figure, unit), signed(gap?, unit).into()])
    };
    let rows: Vec<_> = figures.into_iter().filter_map(row).collect();
    let title =
        format!("The logged setting, simulated as {} on the `{}` fleet", cell.setup.model, cell.setup.fleet);
    (!rows.is_empty()).then(|| table(title, "figure", &["observed", "simulated", "gap"], rows))
}

/// A difference: `+1.2 points`, `-0.30 s`.
pub(super) fn signed(difference: f64, unit: Unit) -> String {
    let sign = if difference < 0.0 { "-" } else { "+" };
    match unit {
        Unit::Share => format!("{sign}{:.1} points", difference.abs() * 100.0),
        _ => format!("{sign}{}", unit.format((difference.abs() * 1000.0).round() / 1000.0)),
    }
}

pub(super) fn ranking(comparison: &Comparison, cells: &[Cell]) -> Table {
    let today = cells[comparison.baseline].figures.usd_per_1k_requests.value;
    let row = |(rank, &index): (usize, &usize)| {
        let (cell, figures) = (&cells[index], &cells[index].figures);
        let mut row = vec![
            format!("{}. {}", rank + 1, case_name(cell)).into(),
            Entry::figure(figures.hit_ratio, Unit::Share),
        ];
        row.extend([figures.ttft_s.p50, figures.ttft_s.p95, figures.ttft_s.p99].map(|percentile| {
            match cell.saturated {
                true => "overloaded".into(),
                false => Entry::figure(percentile.figure, Unit::Seconds),
            }
        }));
        let change = figures.usd_per_1k_requests.value / today - 1.0;
        let is_change = index != comparison.baseline && change.is_finite();
        row.push(Entry::figure(figures.usd_per_1k_requests, Unit::Usd));
        row.push(if is_change { format!("{:+.1}%", change * 100.0) } else { String::new() }.into());
        row
    };
    let traffic = match comparison.copies {
        1 => "The same requests".to_owned(),
        copies => format!("{copies} times the traffic"),
    };
    let figures = ["hit ratio", "TTFT p50", "p95", "p99", "per 1,000", "against logged"];
    let rows = comparison.ranking.iter().enumerate().map(row).collect();
    Table {
        note: "Cheapest first. Where costs cannot be told apart, the shorter tail goes first, and then the smaller change.".into(),
        ..table(format!("{traffic} under other keys and retention, simulated"), "setting", &figures, rows)
    }
}
