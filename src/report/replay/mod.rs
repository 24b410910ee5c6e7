//! The report of a replay: where the money goes, what happened, and what other settings would have done.

mod charts;
mod findings;
mod tables;
mod timeline;
mod words;

use super::format::{Unit, count, distinct, list};
use super::{Input, Report, Table, caveats, csv, reuse};
use crate::replay::calendar::Calendar;
use crate::replay::{ModelReplay, ReplayResult};

/// Only the busiest models get charts, and tables of what the charts show.
const DETAILED_MODELS: usize = 3;

impl Report {
    /// What a replay shows, with `results.json` and, if anything was simulated, `results.csv`.
    pub fn of_replay(result: &ReplayResult) -> Self {
        let calendar = Calendar::new(result.clock, &result.observed.totals);
        let mut report = Self {
            title: result.name.clone(),
            subtitle: subtitle(result, calendar),
            verdict: Some(findings::verdict(result)),
            inputs: inputs(result),
            sentences: findings::diagnosis(result),
            tables: result.bill.iter().filter_map(tables::money).collect(),
            charts: charts::money(result).into_iter().collect(),
            caveats: caveats::of_cells(&result.cells),
            notes: result.notes.clone(),
            assumptions: result.assumptions.clone(),
            ..Self::default()
        };
        report.sentences.extend(findings::new_groups(result, calendar));
        report.tables.extend(tables::groups(&result.groups, result.clock));
        report.tables.push(tables::observed(result));
        for (index, model) in result.models.iter().enumerate() {
            let mut part = of_model(result, model, calendar, index < DETAILED_MODELS);
            if result.models.len() > 1 {
                let texts =
                    part.sentences.iter_mut().chain(part.tables.iter_mut().map(|table| &mut table.title));
                for text in texts.chain(part.charts.iter_mut().map(|chart| &mut chart.title)) {
                    *text = format!("{}: {text}", model.name());
                }
                for chart in &mut part.charts {
                    chart.name = format!("model-{}-{}", index + 1, chart.name);
                }
            }
            report.sentences.extend(part.sentences);
            // The terminal has room for the tables of the busiest model.
            report.tables.extend(
                part.tables
                    .into_iter()
                    .map(|table| Table { page_only: table.page_only || index > 0, ..table }),
            );
            report.charts.extend(part.charts);
        }
        let comparisons = result.models.iter().flat_map(|model| &model.comparison);
        report.caveats.extend(distinct(comparisons.flat_map(findings::caveats)));
        let json = serde_json::to_string_pretty(result).expect("a result has only text as keys");
        report.files.push(("results.json".into(), json + "\n"));
        report
            .files
            .extend((!result.cells.is_empty()).then(|| ("results.csv".into(), csv::of_cells(&result.cells))));
        report
    }
}

fn subtitle(result: &ReplayResult, calendar: Calendar) -> String {
    let observed = &result.observed;
    let from = calendar.first_day().map(|day| format!(" from {day}"));
    let skipped = (observed.skipped > 0).then(|| format!("; {} skipped", count(observed.skipped, "row")));
    format!(
        "{} over {}{}, read as {}{}",
        count(observed.totals.requests, words::counted(result.clock)),
        Unit::Duration.format(observed.totals.span_s),
        from.unwrap_or_default(),
        list(&result.formats),
        skipped.unwrap_or_default()
    )
}

fn inputs(result: &ReplayResult) -> Vec<Input> {
    let priced_as = result.models.iter().flat_map(|model| &model.cost).map(|cost| cost.priced_as.clone());
    let fleets = result.cells.iter().map(|cell| format!("`{}`", cell.setup.fleet));
    let lines = [("Prices", "those of", distinct(priced_as)), ("Fleet", "simulated on", distinct(fleets))];
    let known = lines.into_iter().filter(|(.., names)| !names.is_empty());
    known.map(|(name, words, names)| Input::new(name, format!("{words} {}", list(&names)))).collect()
}

fn of_model(result: &ReplayResult, model: &ModelReplay, calendar: Calendar, is_detailed: bool) -> Report {
    let cells = &result.cells;
    let as_logged = model.comparison.as_ref().map(|comparison| &cells[comparison.as_logged]);
    let mut report = Report { sentences: findings::observed(model, calendar), ..Report::default() };
    if is_detailed {
        let simulated = as_logged.map(|cell| ("simulated", &cell.reuse));
        let observed = model.observed.hit_ratio.map(|_| ("observed", &model.reuse));
        let shapes: Vec<reuse::Named> = observed.into_iter().chain(simulated).collect();
        report.tables = tables::details(model, calendar, result.clock);
        report.tables.extend(reuse::tables(&shapes));
        report.charts.extend(timeline::chart(result, model, as_logged));
        report.charts.extend(charts::observed(model));
        for mut chart in reuse::charts(&shapes) {
            chart.footnote = charts::footnote(model, as_logged);
            report.charts.push(chart);
        }
    }
    if let Some(comparison) = &model.comparison {
        report.tables.extend(tables::against_the_log(comparison, cells));
        report.tables.push(tables::ranking(comparison, cells));
        report.sentences.extend(findings::simulated(model, comparison, cells));
        report.charts.extend(charts::settings(model, comparison, cells).filter(|_| is_detailed));
    }
    report
}
