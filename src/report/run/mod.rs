//! The report of a run: only the findings, columns and charts that its scenario makes meaningful.

mod breakdowns;
mod caveats;
mod charts;
mod findings;
mod measured;
mod metric;
mod sweep;
mod tables;
mod timeline;

use serde::Serialize;

pub use self::findings::{Evidence, Finding, FindingKind};
use self::sweep::Sweep;
use super::{Input, Report, csv};
use crate::result::RunResult;

/// A run's result with its findings: what `--json` prints and `results.json` holds.
#[derive(Debug, Clone, Serialize)]
pub struct Explained<'a> {
    /// The result.
    #[serde(flatten)]
    pub result: &'a RunResult,
    /// What it showed. Those that answer its question come first.
    pub findings: Vec<Finding>,
}

impl<'a> Explained<'a> {
    /// Works out the findings.
    pub fn new(result: &'a RunResult) -> Self {
        Self { result, findings: findings::of(result, &Sweep::new(result)) }
    }
}

impl Report {
    /// What a run shows, with `results.json` and `results.csv` as its files.
    pub fn of_run(result: &RunResult) -> Self {
        let sweep = Sweep::new(result);
        let explained = Explained { result, findings: findings::of(result, &sweep) };
        let json = serde_json::to_string_pretty(&explained).expect("a result has only text as keys");
        let messages = |answers: bool| -> Vec<String> {
            let findings = explained.findings.iter().filter(|finding| finding.answers == answers);
            findings.map(|finding| finding.message.clone()).collect()
        };
        let mut charts = charts::of(&sweep, &explained.findings);
        charts.extend(timeline::chart(&sweep));
        charts.extend(breakdowns::of(&sweep));
        let mut report = Self {
            title: result.name().to_owned(),
            subtitle: format!("Simulated with {}.", sweep.trials()),
            question: result.question().map(str::to_owned),
            verdict: Some(messages(true).join(" ")).filter(|answer| !answer.is_empty()),
            inputs: Input::of_scenario(&result.scenario, &result.cells),
            sentences: messages(false),
            tables: tables::of(result, &sweep),
            charts,
            caveats: caveats::of(&sweep),
            notes: result.notes.clone(),
            assumptions: result.assumptions.clone(),
            files: vec![
                ("results.json".into(), json + "\n"),
                ("results.csv".into(), csv::of_cells(&result.cells)),
            ],
            ..Self::default()
        };
        let found = report.sentences.len();
        measured::add(&mut report, result, &sweep);
        // Where there are measurements, how near the simulation comes to them is the answer.
        if report.sentences.len() > found {
            let nearness = report.sentences.remove(0);
            let place = report.sentences.len() - found;
            report.sentences.splice(place..place, messages(true));
            report.verdict = Some(nearness);
        }
        report
    }
}
