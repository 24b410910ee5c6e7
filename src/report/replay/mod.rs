//! The report of a replay: what happened, how near the simulation comes, and what else would have.

mod charts;
mod findings;
mod tables;

use super::format::{Unit, count, list};
use super::{Report, csv};
use crate::replay::{Comparison, ModelReplay, ReplayResult};
use crate::result::{Cell, RunResult};

/// Only the busiest models get charts, and tables of what the charts show.
const DETAILED_MODELS: usize = 3;

impl Report {
    /// What a replay shows, with `results.json` and, if anything was simulated, `results.csv`.
    pub fn of_replay(result: &ReplayResult) -> Self {
        let (observed, several) = (&result.observed, result.models.len() > 1);
        let mut report = Self {
            title: result.name.clone(),
            subtitle: format!(
                "{} over {}, read as {}{}",
                count(observed.totals.requests, "request"),
                Unit::Duration.format(observed.totals.span_s),
                list(&result.formats),
                if observed.skipped > 0 {
                    format!("; {} skipped", count(observed.skipped, "row"))
                } else {
                    String::new()
                }
            ),
            tables: vec![tables::observed(result)],
            notes: result.notes.clone(),
            assumptions: result.assumptions.clone(),
            ..Self::default()
        };
        for (index, model) in result.models.iter().enumerate() {
            let mut part = of_model(model, &result.cells, index < DETAILED_MODELS);
            if several {
                let name = model.name();
                let texts =
                    part.sentences.iter_mut().chain(part.tables.iter_mut().map(|table| &mut table.title));
                texts
                    .chain(part.charts.iter_mut().map(|chart| &mut chart.title))
                    .for_each(|text| *text = format!("{name}: {text}"));
                part.charts
                    .iter_mut()
                    .for_each(|chart| chart.name = format!("model-{}-{}", index + 1, chart.name));
            }
            report.sentences.extend(part.sentences);
            report.tables.extend(part.tables);
            report.charts.extend(part.charts.into_iter().filter(|_| index < DETAILED_MODELS));
            part.caveats.retain(|caveat| !report.caveats.contains(caveat));
            report.caveats.extend(part.caveats);
        }
        let json = serde_json::to_string_pretty(result).expect("a result has only text as keys");
        report.files.push(("results.json".into(), json + "\n"));
        report
            .files
            .extend((!result.cells.is_empty()).then(|| ("results.csv".into(), csv::of_cells(&result.cells))));
        report
    }
}

fn of_model(model: &ModelReplay, cells: &[Cell], is_detailed: bool) -> Report {
    let as_logged = model.comparison.as_ref().map(|comparison| &cells[comparison.as_logged]);
    let mut report = Report {
        sentences: findings::observed(model),
        tables: if is_detailed { tables::details(model) } else { Vec::new() },
        charts: charts::observed(model, as_logged),
        ..Report::default()
    };
    if let Some(comparison) = &model.comparison {
        report.tables.extend(tables::against_the_log(comparison, cells));
        report.tables.push(tables::ranking(comparison, cells));
        report.sentences.extend(findings::simulated(model, comparison, cells));
        let run = Report::of_run(&as_run(comparison, cells));
        let compares = |name: &str| ["hit-and-latency", "uncached-tokens", "cost-by-cause"].contains(&name);
        report.charts.extend(run.charts.into_iter().filter(|chart| compares(&chart.name)));
        report.caveats = findings::caveat(comparison).into_iter().chain(run.caveats).collect();
    }
    report
}

/// The ranked settings as the cases of a run, to be charted and qualified as any run's are.
fn as_run(comparison: &Comparison, cells: &[Cell]) -> RunResult {
    let case = |&index: &usize| {
        let mut cell = cells[index].clone();
        cell.settings.retain(|path, _| path == "case");
        cell
    };
    RunResult {
        format: crate::result::FORMAT,
        scenario: ().into(),
        cells: comparison.ranking.iter().map(case).collect(),
        on_calm_fleet: None,
        assumptions: Vec::new(),
        notes: Vec::new(),
    }
}

fn case_name(cell: &Cell) -> &str {
    cell.settings.get("case").and_then(|name| name.as_str()).unwrap_or_default()
}
