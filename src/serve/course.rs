//! The guided course. A step moves one control of a built-in experiment, and the simulation decides
//! which prediction was right.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::reading::Reading;
use super::stop::Stop;
use crate::result::Cell;
use crate::{Error, Result};

/// The step after the last lesson.
pub(super) const RECAP: &str = "recap";

const TESTED: &str = "a test takes every step of the course";

pub(super) static LESSONS: LazyLock<Vec<Lesson>> = LazyLock::new(|| {
    let mut file: BTreeMap<String, Vec<Lesson>> = toml::from_str(include_str!("course.toml")).expect(TESTED);
    file.remove("step").unwrap_or_default()
});

/// A `[[step]]` of `course.toml`, which describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Lesson {
    pub id: String,
    pub title: String,
    pub control: String,
    pub recap: String,
    experiment: String,
    #[serde(default)]
    set: BTreeMap<String, String>,
    from: String,
    to: String,
    story: String,
    question: String,
    measure: Measure,
    choices: Vec<Choice>,
    facts: String,
    speed: Option<u32>,
    picture: Option<String>,
    #[serde(default)]
    miss_line: bool,
    observed: Option<Observed>,
}

/// A table of what real services did. Its first row is the headings, and its second the simulation's.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Observed {
    rows: Vec<Vec<String>>,
    source: String,
}

/// What a prediction is about.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Measure {
    /// The hit ratio after the move.
    Hit,
    /// The hit ratio after, less before.
    HitChange,
    /// The share of follow-ups that keep their history after the move.
    Kept,
    /// TTFT p95 after, over before.
    TailRatio,
    /// The p95 of an unlucky single run after, over that of a lucky one before.
    LuckRatio,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    text: String,
    below: Option<f64>,
    because: Option<String>,
}

/// A step with the figures filled in.
#[derive(Serialize)]
pub(super) struct Taught {
    id: &'static str,
    title: &'static str,
    story: String,
    question: String,
    choices: Vec<&'static str>,
    /// The cells before and after the move.
    pub from: usize,
    to: usize,
    /// The choice that the figures bear out; none while they are too rough to tell.
    outcome: Option<usize>,
    facts: String,
    because: Option<String>,
    /// The query string that shows the same with every control.
    settings: Vec<(String, String)>,
    speed: Option<u32>,
    picture: Option<&'static str>,
    observed: Option<Observed>,
    /// The first cell in which over 5% of requests miss.
    miss_line: Option<usize>,
    /// The prediction is about the range of single runs.
    single_runs: bool,
}

pub(super) fn find(id: &str) -> Result<&'static Lesson> {
    LESSONS.iter().find(|lesson| lesson.id == id).ok_or_else(|| {
        Error::new(format!("the course has no step `{id}`"))
            .suggest(id, LESSONS.iter().map(|lesson| &lesson.id))
    })
}

impl Lesson {
    /// Its settings, with its control where it was `moved` to or else where it starts.
    pub(super) fn settings(&self, moved: Option<String>) -> Vec<(String, String)> {
        let own = [
            ("experiment".into(), self.experiment.clone()),
            ("across".into(), self.control.clone()),
            (self.control.clone(), moved.unwrap_or(self.from.clone())),
        ];
        own.into_iter().chain(self.set.clone()).collect()
    }

    /// Fills in the figures of `cells`, one for each of the chart's `points`.
    pub(super) fn teach(&'static self, points: &[Stop], current: usize, cells: &[Cell]) -> Taught {
        let cell = |id: &String| points.iter().position(|point| point.id == *id).expect(TESTED);
        let (from, to) = (cell(&self.from), cell(&self.to));
        let (before, after) = (&cells[from], &cells[to]);
        let readings = [("before", before), ("after", after), ("now", &cells[current])]
            .map(|(side, cell)| (side, Reading::of(cell, None).words));
        let fill = |template: &str| {
            let mut text = template.split_whitespace().collect::<Vec<_>>().join(" ");
            for (side, reading) in &readings {
                for (name, words) in reading {
                    text = text.replace(&format!("{{{side}.{name}}}"), words);
                }
            }
            text
        };
        let outcome = self.measure.of(before, after).and_then(|measured| {
            self.choices.iter().position(|choice| choice.below.is_none_or(|limit| measured < limit))
        });
        let because = outcome.and_then(|index| self.choices[index].because.as_deref());
        Taught {
            id: &self.id,
            title: &self.title,
            story: fill(&self.story),
            question: fill(&self.question),
            choices: self.choices.iter().map(|choice| choice.text.as_str()).collect(),
            from,
            to,
            outcome,
            facts: fill(&self.facts),
            because: because.map(fill),
            settings: self.settings(Some(points[current].id.clone())),
            speed: self.speed,
            picture: self.picture.as_deref(),
            observed: self.observed.as_ref().map(|Observed { rows, source }| Observed {
                rows: rows.iter().map(|row| row.iter().map(|text| fill(text)).collect()).collect(),
                source: fill(source),
            }),
            miss_line: cells
                .iter()
                .position(|cell| self.miss_line && cell.figures.request_hit_ratio.value < 0.95),
            single_runs: matches!(self.measure, Measure::LuckRatio),
        }
    }
}

impl Measure {
    fn of(self, before: &Cell, after: &Cell) -> Option<f64> {
        let [was, is] = [before, after].map(|cell| &cell.figures);
        let timed = !before.saturated && !after.saturated;
        let measured = match self {
            Self::Hit => Some(is.hit_ratio.value),
            Self::HitChange => Some(is.hit_ratio.value - was.hit_ratio.value),
            Self::Kept => after.reuse.follow_ups.as_ref().map(|turns| turns.kept),
            Self::TailRatio => timed.then(|| is.ttft_s.p95.figure.value / was.ttft_s.p95.figure.value),
            Self::LuckRatio => timed.then(|| is.ttft_s.p95.trial_high / was.ttft_s.p95.trial_low),
        };
        measured.filter(|_| was.requests > 0 && is.requests > 0 && after.trials > 1)
    }
}
