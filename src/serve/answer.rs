//! What the page is sent: the result, and all that has to be said about it.

use serde::Serialize;

use super::chart;
use super::controls::Control;
use super::course::{LESSONS, Taught};
use super::reading::Reading;
use super::reference::{Reference, Simulated};
use super::stop::Stop;
use crate::Result;
use crate::report::format::count;
use crate::report::{Explained, Report, Table};

#[derive(Serialize)]
pub(super) struct Answer<'a> {
    experiment: &'a str,
    experiments: &'a [String],
    version: &'a str,
    fingerprint: &'a str,
    question: Option<&'a str>,
    /// What was run, in a line.
    setup: String,
    controls: &'a [Control],
    across: &'a str,
    points: &'a [Stop],
    current: usize,
    round: u32,
    /// How far the figures have got; none once they are final.
    progress: Option<String>,
    /// Once final, as the command prints it with `--json`.
    result: Explained<'a>,
    /// The index among its cells of the one that the controls point at.
    cell: usize,
    reading: Reading,
    /// That cell's line comes first.
    lines: Vec<Line>,
    /// Its figures over all workloads, where the lines are those of one.
    all_workloads: Option<Reading>,
    reference: Option<Reference>,
    sentences: Vec<String>,
    caveats: Vec<String>,
    notes: Vec<&'a String>,
    /// The report's table, its headings first.
    assumptions: Vec<Vec<String>>,
    charts: Vec<Heading>,
    command: String,
    toml: String,
    course: Vec<Outline>,
    lesson: Option<Taught>,
}

#[derive(Serialize)]
struct Line {
    label: String,
    /// One for each point; none where it has not been run yet.
    readings: Vec<Option<Reading>>,
}

#[derive(Serialize)]
struct Heading {
    id: String,
    label: String,
}

#[derive(Serialize)]
struct Outline {
    id: &'static str,
    title: &'static str,
    recap: &'static str,
}

impl<'a> Answer<'a> {
    pub(super) fn new(
        experiments: &'a [String],
        shown: Simulated<'a>,
        pin: Option<Simulated>,
    ) -> Result<Self> {
        let (view, result) = (shown.view, &shown.figures.result);
        let experiment = &view.panel.changes.experiment;
        let Report { subtitle, verdict, sentences, mut caveats, charts, .. } = Report::of_run(result);
        let of_pin = pin.into_iter().flat_map(|pin| Report::of_run(&pin.figures.result).caveats);
        let of_pin: Vec<String> = of_pin.filter(|caveat| !caveats.contains(caveat)).collect();
        caveats.extend(of_pin.iter().map(|caveat| format!("Of the pinned result: {caveat}")));

        let Table { columns, rows, .. } = Table::of_assumptions(&result.assumptions);
        let titles = columns.into_iter().map(|column| column.title).collect();
        let rows = rows.into_iter().map(|row| row.into_iter().map(|entry| entry.text).collect());
        let heading = |id: &str, label: &str| Heading { id: id.into(), label: label.replace('`', "") };
        let charts = charts.iter().map(|chart| heading(&chart.name, &chart.title));
        let line = |(line, label)| {
            let reading = |point| Some(Reading::of(shown.cell(point, line)?, shown.workload()));
            Line { label, readings: (0..view.points.len()).map(reading).collect() }
        };
        let lesson = view.lesson.map(|lesson| lesson.teach(&view.points, view.current, &result.cells));
        let before = lesson.as_ref().map(|lesson| lesson.from).filter(|&from| from != view.current);
        let unfinished = [Some(shown), pin].into_iter().flatten().filter(|one| !one.figures.is_final);
        let unfinished = unfinished.min_by_key(|one| one.figures.round);
        let explained = Explained::new(result);
        let sentences = verdict.into_iter().chain(sentences);
        let sentences = sentences.map(|sentence| with_scope(sentence, shown, &explained)).collect();
        Ok(Self {
            experiment: &experiment.name,
            experiments,
            version: &experiment.version,
            fingerprint: &experiment.fingerprint,
            question: result.question().filter(|_| view.is_on_topic),
            setup: setup(shown, &subtitle),
            controls: &view.panel.controls,
            across: &view.across.id,
            points: &view.points,
            current: view.current,
            round: unfinished.unwrap_or(shown).figures.round,
            progress: unfinished.map(|one| {
                let all = count(one.view.study.cells[one.view.current_cell()].trials.into(), "trial");
                format!("Refining: {} of {all}…", one.current().trials)
            }),
            result: explained,
            cell: view.current_cell() - shown.figures.first,
            reading: Reading::of(shown.current(), shown.workload()),
            lines: view.named_lines().into_iter().map(line).collect(),
            all_workloads: shown.workload().map(|_| Reading::of(shown.current(), None)),
            reference: match before {
                Some(from) => Some(Reference::before(&result.cells[from], from)),
                None => pin.map(|pin| Reference::pinned(pin, shown)),
            },
            sentences,
            caveats,
            notes: view.panel.notes.iter().chain(&result.notes).collect(),
            assumptions: [titles].into_iter().chain(rows).collect(),
            charts: [heading(chart::NAME, "The charts on this page")].into_iter().chain(charts).collect(),
            command: view.command(),
            toml: view.toml()?,
            course: LESSONS
                .iter()
                .map(|step| Outline { id: &step.id, title: &step.title, recap: &step.recap })
                .collect(),
            lesson,
        })
    }
}

/// Beside one workload's figures, a sentence about all of them must say so.
fn with_scope(sentence: String, shown: Simulated, explained: &Explained) -> String {
    let findings = explained.findings.iter().filter(|finding| sentence.starts_with(&finding.message));
    let is_of_one = findings.flat_map(|finding| &finding.evidence).any(|figure| figure.workload.is_some());
    if shown.workload().is_none() || is_of_one { sentence } else { format!("All workloads: {sentence}") }
}

/// A line on what was run, with what must not wait for the caveats further down.
fn setup(shown: Simulated, subtitle: &str) -> String {
    let (setup, host) = (&shown.current().setup, &shown.view.panel.config.model.title);
    let parts = [
        shown.workload().map(|name| format!("The figures are those of `{name}`.")),
        Some(format!("{} on {host}, `{}`, the `{}` fleet.", setup.model, setup.retention, setup.fleet)),
        setup.tight.then(|| "The fleet is a hypothesis.".into()),
        setup.retention_is_best_case.then(|| format!("{} is a best case.", setup.retention)),
        Some(subtitle.to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
