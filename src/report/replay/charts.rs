//! A replay's bar charts. Dollars are for the whole log or for 1,000 requests, as in its tables.

use super::tables::listed;
use super::words::{case_name, cause_name};
use crate::replay::{Comparison, ModelReplay, ReplayResult};
use crate::report::chart::{Axis, Bar, Bars, Colour, LegendKey, Mark, Plot, Row, Spacing, exact};
use crate::report::format::{Unit, count};
use crate::report::{Chart, key_rates};
use crate::result::{Cell, Figure};

const MOST_KEYS: usize = 16;

pub(super) fn observed(model: &ModelReplay) -> impl Iterator<Item = Chart> {
    [key_rates(model), idle_gaps(model)].into_iter().flatten()
}

/// Names the fleet if the chart shows a `simulated` cell.
pub(super) fn footnote(model: &ModelReplay, simulated: Option<&Cell>) -> String {
    let (requests, span) =
        (count(model.observed.requests, "logged request"), Unit::Duration.format(model.observed.span_s));
    let fleet = simulated.map(|cell| format!(" Simulated by prefixsim on the {} fleet.", cell.setup.fleet));
    format!("{requests} over {span}.{}", fleet.unwrap_or_default())
}

fn column(title: &str, unit: Unit) -> (Axis, Vec<Mark>) {
    (Axis::new(title, unit, Spacing::FromZero), Vec::new())
}

/// The best bill, then each cause's part laid after it, up to the bill.
pub(super) fn money(result: &ReplayResult) -> Option<Chart> {
    let bill = result.bill.as_ref().filter(|bill| !bill.gap.is_empty())?;
    let best = bill.usd_best_reuse?;
    let row = |label: &str, key: LegendKey, from: f64, usd: f64| Row {
        group: String::new(),
        label: label.to_owned(),
        bars: vec![Bar {
            spans: vec![(key, from, from + usd)],
            text: Unit::Usd.format(usd),
            ..Bar::default()
        }],
    };
    let mut rows = vec![row("with the best reuse", LegendKey::new("", Colour::BLUE), 0.0, best)];
    let mut so_far = best;
    for part in &bill.gap {
        let key = match result.diagnosis.iter().any(|fault| fault.code == part.code) {
            true => LegendKey::new("includes a fault in the diagnosis", Colour::RED),
            false => LegendKey::new("no fault found", Colour::GREY),
        };
        rows.push(row(cause_name(part.code), key, so_far, part.usd));
        so_far += part.usd;
    }
    rows.push(row("the bill", LegendKey::new("", Colour::BLUE), 0.0, bill.usd));
    let totals = &result.observed.totals;
    Some(Chart {
        name: "cost-by-cause".into(),
        title: "Where the money goes".into(),
        subtitle: "The bill with the best reuse that these requests allow, and what each cause adds to it."
            .into(),
        footnote: format!(
            "{} over {}, at token prices. Nothing here is simulated.",
            count(totals.requests, "logged request"),
            Unit::Duration.format(totals.span_s)
        ),
        plot: Plot::Bars(Bars { columns: vec![column("Cost over the whole log", Unit::Usd)], rows }),
    })
}

pub(super) fn settings(model: &ModelReplay, comparison: &Comparison, cells: &[Cell]) -> Option<Chart> {
    let row = |index: usize| {
        let (cell, figures) = (&cells[index], &cells[index].figures);
        let colour = if index == comparison.baseline { Colour::GREY } else { Colour::BLUE };
        let bar = |figure: Figure, unit| Bar::of(LegendKey::new("", colour), figure, unit);
        let tail = match cell.saturated {
            true => Bar { text: "overloaded".into(), ..Bar::default() },
            false => bar(figures.ttft_s.p95.figure, Unit::Seconds),
        };
        let bars =
            vec![bar(figures.hit_ratio, Unit::Share), tail, bar(figures.usd_per_1k_requests, Unit::Usd)];
        Row { group: String::new(), label: case_name(cell).to_owned(), bars }
    };
    let subtitle = match comparison.misses_log {
        true => "The simulation misses the log, so these are not ranked.",
        false => "Best first. Whiskers are 95% intervals.",
    };
    let columns = vec![
        column("Hit ratio", Unit::Share),
        column("TTFT p95", Unit::Seconds),
        column("Cost of 1,000 requests", Unit::Usd),
    ];
    (comparison.ranking.len() > 1).then(|| Chart {
        name: "hit-and-latency".into(),
        title: "Simulated hit ratio, TTFT p95 and cost, by setting".into(),
        subtitle: subtitle.into(),
        footnote: footnote(model, Some(&cells[comparison.baseline])),
        plot: Plot::Bars(Bars { columns, rows: listed(comparison).into_iter().map(row).collect() }),
    })
}

fn key_rates(model: &ModelReplay) -> Option<Chart> {
    let limit = model.overflow_rpm.filter(|_| !model.key_rates.is_empty())?;
    let shown = match model.keys {
        0 => "The log has no keys, so all its requests count as one.".to_owned(),
        keys if keys as usize > MOST_KEYS => {
            format!("The hottest {MOST_KEYS} of {}.", count(keys.into(), "key"))
        }
        _ => String::new(),
    };
    let keys = model.key_rates.iter().take(MOST_KEYS).map(|key| (String::new(), key));
    Some(key_rates::chart(keys, limit, format!("{} {shown}", footnote(model, None)).trim_end().to_owned()))
}

fn idle_gaps(model: &ModelReplay) -> Option<Chart> {
    model.idle_gaps.iter().find(|gap| gap.from_s.is_some())?;
    let rows = model.idle_gaps.iter().map(|gap| Row {
        group: String::new(),
        label: gap.label.clone(),
        bars: vec![
            Bar::of(LegendKey::new("", Colour::BLUE), exact(gap.hit_ratio), Unit::Share),
            Bar::of(LegendKey::new("", Colour::GREY), exact(gap.requests as f64), Unit::Number),
        ],
    });
    Some(Chart {
        name: "idle-gaps".into(),
        title: "Hit ratio by idle gap".into(),
        subtitle: format!("The gap is the time since the {}'s last request.", model.idle_gaps_by),
        footnote: footnote(model, None),
        plot: Plot::Bars(Bars {
            columns: vec![column("Hit ratio", Unit::Share), column("Requests", Unit::Number)],
            rows: rows.collect(),
        }),
    })
}
