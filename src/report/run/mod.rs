//! The report of a run: only the sentences, columns and charts that its scenario makes meaningful.

mod breakdowns;
mod caveats;
mod charts;
mod effects;
mod findings;
mod lessons;
mod measured;
mod metric;
mod sweep;
mod tables;

use self::sweep::Sweep;
pub(super) use super::format::capitalised;
use super::format::distinct;
use super::{Input, Report, csv};
use crate::result::RunResult;

impl Report {
    /// What a run shows, with `results.json` and `results.csv` as its files.
    pub fn of_run(result: &RunResult) -> Self {
        let sweep = Sweep::new(result);
        let json = serde_json::to_string_pretty(result).expect("a result has only text as keys");
        let mut sentences = effects::of(&sweep);
        sentences.extend(findings::of(&sweep));
        let mut charts = charts::of(&sweep);
        charts.extend(breakdowns::of(&sweep));
        let mut report = Self {
            title: result.name().to_owned(),
            subtitle: sweep.setup(),
            question: result.question().map(str::to_owned),
            inputs: Input::of_scenario(&result.scenario, &result.cells),
            sentences,
            tables: tables::of(&sweep),
            charts,
            caveats: caveats::of(&sweep, result.on_calm_fleet.as_ref()),
            notes: result.notes.clone(),
            assumptions: result.assumptions.clone(),
            files: vec![
                ("results.json".into(), json + "\n"),
                ("results.csv".into(), csv::of_cells(&result.cells)),
            ],
            ..Self::default()
        };
        measured::add(&mut report, result, &sweep);
        report
    }
}

/// The item with the highest score; the first of equals.
fn highest<T>(items: impl IntoIterator<Item = T>, score: impl Fn(&T) -> f64) -> Option<T> {
    items.into_iter().min_by(|a, b| score(b).total_cmp(&score(a)))
}

/// At most `most` items, evenly spaced from the first to the last.
fn spread<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    let count = items.len().min(most);
    (0..count).map(|n| items[n * (items.len() - 1) / (count - 1).max(1)].clone()).collect()
}
