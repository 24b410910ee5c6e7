//! From the page's query string to a scenario: one experiment, swept across one control.
//!
//! The scenario is made by applying `--set` assignments, so the command that lists them runs the same.

use toml::Value;

use super::controls::{Control, Stop};
use super::course::{self, Lesson};
use super::jobs::{affordable_trials, check_trial};
use super::library::{Experiment, Library};
use super::panel::Panel;
use super::settings::Settings;
use crate::scenario::Study;
use crate::{Error, Result, Scenario};

const MOST_POINTS: usize = 64;

/// What the page is looking at.
pub(super) struct View<'a> {
    pub experiment: &'a Experiment,
    pub lesson: Option<&'static Lesson>,
    pub panel: Panel,
    /// The id of the control that the charts run across.
    pub across: String,
    /// That is the experiment's own choice, or a lesson's, so the charts answer its question.
    pub is_on_topic: bool,
    /// Its value in each cell.
    pub points: Vec<Stop>,
    /// The cell that the controls point at.
    pub current: usize,
    /// The trials of the last, most exact answer.
    pub all_trials: u32,
    pub study: Study,
    sets: Vec<String>,
}

impl<'a> View<'a> {
    pub(super) fn new(library: &'a Library, mut settings: Settings) -> Result<Self> {
        let lesson = settings.take("step").map(|id| course::find(&id)).transpose()?;
        if let Some(lesson) = lesson {
            // A lesson's words hold for its own settings, so only its control may move.
            let moved = settings.take(&lesson.control);
            settings.finish([&lesson.control])?;
            settings = Settings::new(lesson.settings(moved))?;
        }
        let experiment = library.find(settings.take("experiment").as_deref())?;
        let asked = settings.take("across");
        let panel = Panel::new(experiment, settings)?;
        let across = panel.across(asked.as_deref())?;
        let (points, sets) = sweep(experiment, &panel, across)?;
        let study = experiment.with(&sets)?.resolve()?;
        Ok(Self {
            experiment,
            lesson,
            across: across.id.clone(),
            is_on_topic: lesson.is_some()
                || (!across.swept.is_empty() && panel.across(None)?.id == across.id),
            current: points.iter().position(|point| point.id == across.value.id).unwrap_or_default(),
            points,
            all_trials: affordable_trials(&study)?,
            study,
            panel,
            sets,
        })
    }

    /// The same for all views that give the same results.
    pub(super) fn identity(&self) -> String {
        self.command(self.all_trials)
    }

    pub(super) fn scenario(&self, trials: u32) -> Result<Scenario> {
        let mut scenario = self.experiment.with(&self.sets)?;
        scenario.set("trials", trials)?;
        Ok(scenario)
    }

    /// A file that runs the same from any folder.
    pub(super) fn toml(&self, trials: u32) -> Result<String> {
        let mut table = self.scenario(trials)?.to_table();
        table.extend(self.experiment.folder.clone().map(|folder| ("folder".to_owned(), folder.into())));
        toml::to_string(&table).map_err(Error::new)
    }

    /// For a POSIX shell.
    pub(super) fn command(&self, trials: u32) -> String {
        let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.=/".contains(c));
        let quoted = |word: &str| match is_plain(word) {
            true => word.to_owned(),
            false => format!("'{}'", word.replace('\'', r"'\''")),
        };
        let sets: String = self.sets.iter().map(|set| format!(" --set {}", quoted(set))).collect();
        format!("prefixsim run {}{sets} --trials {trials}", quoted(&self.experiment.name))
    }
}

/// The values to chart, and the assignments that make the experiment into that sweep.
fn sweep(experiment: &Experiment, panel: &Panel, across: &Control) -> Result<(Vec<Stop>, Vec<String>)> {
    let others = panel.controls.iter().filter(|control| control.stated && control.id != across.id);
    let mut sets: Vec<String> = others.map(|control| control.assignment(&control.value)).collect();
    let try_cell = |stop: &Stop| {
        // A case comes first, since a later assignment overrides it.
        let mut sets = sets.clone();
        sets.insert(if across.is_case() { 0 } else { sets.len() }, across.assignment(stop));
        check_trial(&experiment.one_cell(&sets)?.cells[0])
    };
    try_cell(&across.value).map_err(|error| panel.blame(error))?;

    let mut points = across.with_value(if across.swept.is_empty() { &across.stops } else { &across.swept });
    if points.len() > MOST_POINTS {
        let message = format!("has {} values, and the page charts at most {MOST_POINTS}", points.len());
        return Err(Error::new(message).at(&across.label).help("use `prefixsim run`"));
    }
    if across.swept.is_empty() {
        // The page's own stops may not suit this scenario, as with a prompt too long for its model.
        points.retain(|stop| try_cell(stop).is_ok());
    }
    let values = Value::from(points.iter().map(|stop| stop.value.clone()).collect::<Vec<_>>());
    let table = experiment.with(&sets)?.to_table();
    if !across.is_case() && table.get("sweep").and_then(|sweep| sweep.get(&across.path)) != Some(&values) {
        sets.push(format!("sweep.{}={values}", across.path));
    }
    Ok((points, sets))
}
