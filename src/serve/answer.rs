//! What the page is sent: the result, and all that has to be said about it.

use serde::Serialize;

use super::controls::{Control, Stop};
use super::course::{self, Taught};
use super::jobs::trials;
use super::library::Library;
use super::reading::{self, Reading};
use super::view::View;
use crate::report::{Report, Table};
use crate::{Result, RunResult};

#[derive(Serialize)]
pub(super) struct Answer<'a> {
    experiment: &'a str,
    experiments: Vec<&'a str>,
    question: Option<&'a str>,
    /// What was run, in a line.
    setup: String,
    controls: &'a [Control],
    across: &'a str,
    /// One for each cell of the result, like `readings`.
    points: &'a [Stop],
    current: usize,
    trials: u32,
    all_trials: u32,
    /// As `prefixsim run --json` prints it.
    result: &'a RunResult,
    readings: Vec<Reading>,
    sentences: Vec<String>,
    caveats: Vec<String>,
    notes: Vec<&'a String>,
    /// The report's table, its headings first.
    assumptions: Vec<Vec<String>>,
    charts: Vec<Heading>,
    command: String,
    toml: String,
    course: Vec<Heading>,
    lesson: Option<Taught>,
}

#[derive(Serialize)]
struct Heading {
    id: String,
    label: String,
}

impl<'a> Answer<'a> {
    pub(super) fn new(library: &'a Library, view: &'a View, result: &'a RunResult) -> Result<Self> {
        let Report { subtitle, sentences, caveats, charts, .. } = Report::of_run(result);
        let heading = |id: &str, label: &str| Heading { id: id.into(), label: label.replace('`', "") };
        let Table { columns, rows, .. } = Table::of_assumptions(&result.assumptions);
        let titles = columns.into_iter().map(|column| column.title).collect();
        let rows = rows.into_iter().map(|row| row.into_iter().map(|entry| entry.text).collect());
        Ok(Self {
            experiment: &view.experiment.name,
            experiments: library.0.iter().map(|experiment| experiment.name.as_str()).collect(),
            question: result.question().filter(|_| view.is_on_topic),
            setup: subtitle,
            controls: &view.panel.controls,
            across: &view.across,
            points: &view.points,
            current: view.current,
            trials: trials(result),
            all_trials: view.all_trials,
            result,
            readings: result.cells.iter().map(reading::of).collect(),
            sentences,
            caveats,
            notes: view.panel.notes.iter().chain(&result.notes).collect(),
            assumptions: [titles].into_iter().chain(rows).collect(),
            charts: charts.iter().map(|chart| heading(&chart.name, &chart.title)).collect(),
            command: view.command(trials(result)),
            toml: view.toml(trials(result))?,
            course: course::LESSONS.iter().map(|lesson| heading(&lesson.id, &lesson.title)).collect(),
            lesson: view.lesson.map(|lesson| lesson.teach(view, result)),
        })
    }
}
