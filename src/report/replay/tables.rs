//! The tables of a replay.

use super::words::{case_name, cause_name, period, signed, tail_in};
use crate::replay::calendar::Calendar;
use crate::replay::{Bill, Clock, Comparison, GroupTotals, ModelReplay, Percentiles, ReplayResult, Totals};
use crate::report::format::{Unit, count};
use crate::report::{Column, Table, TableEntry};
use crate::result::{Cell, Figure};

const UNKNOWN: &str = "unknown";
const MOST_KEYS: usize = 5;
const MOST_GROUPS: usize = 30;

/// Leaves out the columns in which nothing is known.
fn table(title: impl Into<String>, words: &str, figures: &[&str], mut rows: Vec<Vec<TableEntry>>) -> Table {
    let mut columns = vec![Column::text(words)];
    columns.extend(figures.iter().copied().map(Column::figures));
    for column in (1..columns.len()).rev() {
        if rows.iter().all(|row| row[column].text == UNKNOWN) {
            columns.remove(column);
            rows.iter_mut().for_each(|row| drop(row.remove(column)));
        }
    }
    Table { title: title.into(), columns, rows, ..Table::default() }
}

fn known(value: impl Into<Option<f64>>, unit: Unit) -> TableEntry {
    value.into().map_or(UNKNOWN.to_owned(), |value| unit.format(value)).into()
}

/// A count or a rate of calls, which some exports do not give.
fn of_calls(value: f64, clock: Clock) -> TableEntry {
    known(Some(value).filter(|_| !clock.lacks_call_counts), Unit::Number)
}

fn percentiles(latency: Option<Percentiles>) -> [TableEntry; 3] {
    latency
        .map_or([None; 3], |at| [at.p50, at.p95, at.p99].map(Some))
        .map(|seconds| known(seconds, Unit::Seconds))
}

/// The headings of a rate, a hit ratio and [`percentiles`].
fn headings(observed: &Totals) -> [&'static str; 5] {
    ["RPM", "hit ratio", if observed.ttft_s.is_some() { "TTFT p50" } else { "total p50" }, "p95", "p99"]
}

pub(super) fn money(bill: &Bill) -> Option<Table> {
    let best = bill.usd_best_reuse.filter(|_| !bill.gap.is_empty())?;
    let row =
        |name: &str, usd: f64| vec![name.into(), known(usd, Unit::Usd), known(usd / bill.usd, Unit::Share)];
    let mut rows = vec![row("the bill", bill.usd), row("with the best reuse", best)];
    rows.extend(bill.gap.iter().map(|part| row(&format!("+ {}", cause_name(part.code)), part.usd)));
    Some(Table {
        note: "The best reuse reads all that each request repeats, at today's prices. No service reaches it."
            .into(),
        ..table("Where the money goes, over the whole log", "", &["cost", "of the bill"], rows)
    })
}

/// One for each column that divides the bill.
pub(super) fn groups(groups: &[GroupTotals], clock: Clock) -> Vec<Table> {
    let row = |group: &GroupTotals| {
        vec![
            group.value.as_deref().unwrap_or("(none)").into(),
            of_calls(group.requests as f64, clock),
            known(group.hit_ratio, Unit::Share),
            known(group.usd, Unit::Usd),
            known(group.usd_best_reuse, Unit::Usd),
        ]
    };
    let of_field = |groups: &[GroupTotals]| {
        let (field, rows) = (&groups[0].field, groups.iter().take(MOST_GROUPS).map(row).collect());
        let figures = ["requests", "hit ratio", "cost", "with the best reuse"];
        let mut table = table(format!("By {field}"), field, &figures, rows);
        if groups.len() > MOST_GROUPS {
            table.note = format!("The costliest {MOST_GROUPS} of {}; `--json` has them all.", groups.len());
        }
        table
    };
    groups.chunk_by(|a, b| a.field == b.field).map(of_field).collect()
}

pub(super) fn observed(result: &ReplayResult) -> Table {
    let all = &result.observed.totals;
    let row = |model: &ModelReplay| {
        let (observed, cost) = (&model.observed, model.cost.as_ref());
        let rpm = observed.requests as f64 / (observed.span_s / 60.0).max(1.0);
        let mut row = vec![
            model.name().into(),
            of_calls(observed.requests as f64, result.clock),
            known(
                Some(rpm).filter(|_| !result.clock.is_too_coarse && !result.clock.lacks_call_counts),
                Unit::Number,
            ),
            known(observed.hit_ratio, Unit::Share),
        ];
        row.extend(percentiles(if all.ttft_s.is_some() { observed.ttft_s } else { observed.total_s }));
        row.push(known(cost.and_then(|cost| cost.usd), Unit::Usd));
        row.push(known(cost.and_then(|cost| cost.usd_no_cache), Unit::Usd));
        row
    };
    let figures = [&["requests"], &headings(all)[..], &["cost", "cost with no cache"]].concat();
    let mut notes = Vec::new();
    if (1..all.requests).contains(&all.cached_unknown) {
        let unknown = count(all.cached_unknown, "request");
        notes.push(format!("Hit ratio and cost leave out the {unknown} with no cached count."));
    }
    if result.models.iter().flat_map(|model| &model.cost).any(|cost| cost.lacks_writes) {
        notes.push("The log counts no cache writes, so its cost leaves out their premium.".to_owned());
    }
    if result.clock.is_too_coarse {
        notes.push("The times are too coarse for a rate, so these are totals only.".to_owned());
    }
    let rows = result.models.iter().map(row).collect();
    Table { note: notes.join(" "), ..table("What the log shows", "model", &figures, rows) }
}

/// What the first three charts show, for where there are no charts.
pub(super) fn details(model: &ModelReplay, calendar: Calendar, clock: Clock) -> Vec<Table> {
    [over_time(model, calendar, clock), key_rates(model), idle_gaps(model)].into_iter().flatten().collect()
}

fn over_time(model: &ModelReplay, calendar: Calendar, clock: Clock) -> Option<Table> {
    let rows = model.periods.iter().map(|billed| {
        let step = &billed.figures;
        let mut row = vec![
            period(step, model, calendar).into(),
            of_calls(step.rpm, clock),
            known(step.hit_ratio, Unit::Share),
        ];
        row.extend(percentiles(tail_in(step, model)));
        row.push(known(billed.usd, Unit::Usd));
        row
    });
    let heading = if calendar.first_day().is_some() { "period, UTC" } else { "period" };
    let figures = [&headings(&model.observed)[..], &["cost"]].concat();
    (model.periods.len() > 1).then(|| table("Over time", heading, &figures, rows.collect()))
}

fn key_rates(model: &ModelReplay) -> Option<Table> {
    let limit = model.overflow_rpm.filter(|_| model.keys > 0 && !model.key_rates.is_empty())?;
    let rows = model.key_rates.iter().take(MOST_KEYS).map(|key| {
        let peak = f64::from(key.peak_rpm);
        vec![key.label.as_str().into(), known(key.mean_rpm, Unit::Number), known(peak, Unit::Number)]
    });
    let title = match model.keys as usize {
        ..=MOST_KEYS => format!("Rate per key, against overflow at {limit} RPM"),
        _ => format!("The hottest of {}, against overflow at {limit} RPM", count(model.keys.into(), "key")),
    };
    Some(table(title, "key", &["mean RPM", "busiest 60 s"], rows.collect()))
}

fn idle_gaps(model: &ModelReplay) -> Option<Table> {
    let rows = model.idle_gaps.iter().map(|gap| {
        vec![
            gap.label.as_str().into(),
            known(gap.requests as f64, Unit::Number),
            known(gap.hit_ratio, Unit::Share),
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
        Some(vec![name.into(), observed.into(), TableEntry::figure(figure, unit), signed(gap?, unit).into()])
    };
    let rows: Vec<_> = figures.into_iter().filter_map(row).collect();
    let title =
        format!("The logged setting, simulated as {} on the `{}` fleet", cell.setup.model, cell.setup.fleet);
    (!rows.is_empty()).then(|| table(title, "figure", &["observed", "simulated", "gap"], rows))
}

/// The settings as they are listed: best first or, where the simulation misses the log, as they were run.
pub(super) fn listed(comparison: &Comparison) -> Vec<usize> {
    let mut cells = comparison.ranking.clone();
    if comparison.misses_log {
        cells.sort_unstable();
    }
    cells
}

pub(super) fn ranking(comparison: &Comparison, cells: &[Cell]) -> Table {
    let today = cells[comparison.baseline].figures.usd_per_1k_requests.value;
    let row = |(rank, &index): (usize, &usize)| {
        let (cell, figures) = (&cells[index], &cells[index].figures);
        let mut row = vec![
            match comparison.misses_log {
                true => case_name(cell).into(),
                false => format!("{}. {}", rank + 1, case_name(cell)).into(),
            },
            TableEntry::figure(figures.hit_ratio, Unit::Share),
        ];
        row.extend([figures.ttft_s.p50, figures.ttft_s.p95, figures.ttft_s.p99].map(|percentile| {
            match cell.saturated {
                true => "overloaded".into(),
                false => TableEntry::figure(percentile.figure, Unit::Seconds),
            }
        }));
        let change = figures.usd_per_1k_requests.value / today - 1.0;
        let is_change = index != comparison.baseline && change.is_finite();
        row.push(TableEntry::figure(figures.usd_per_1k_requests, Unit::Usd));
        row.push(if is_change { signed(change * 100.0, Unit::Number) + "%" } else { String::new() }.into());
        row
    };
    let traffic = match comparison.copies {
        1.0 => "The same requests".to_owned(),
        copies => format!("{copies} times the traffic"),
    };
    let figures = ["hit ratio", "TTFT p50", "p95", "p99", "per 1,000 requests", "change"];
    let rows = listed(comparison).iter().enumerate().map(row).collect();
    let note = match comparison.misses_log {
        true => "These are not ranked, because the simulation misses the log.",
        false => {
            "Cheapest first, unless its p95 is over 25% above the shortest. At equal cost, the smaller change wins."
        }
    };
    Table {
        note: note.into(),
        ..table(format!("{traffic} under other keys and retention, simulated"), "setting", &figures, rows)
    }
}
