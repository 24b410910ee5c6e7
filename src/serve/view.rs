//! What the page is looking at: the cell that the controls point at, in a sweep across one of them.

use super::controls::{Control, split_id};
use super::course::{self, LESSONS, Lesson, RECAP};
use super::library::Library;
use super::panel::Panel;
use super::settings::Settings;
use super::stop::Stop;
use super::{range, standard};
use crate::report::format::{count, list};
use crate::scenario::Study;
use crate::units::Slots;
use crate::{Error, Result};

const MOST_POINTS: usize = 64;
const MOST_LINES: usize = 4;

pub(super) struct View {
    pub lesson: Option<&'static Lesson>,
    pub panel: Panel,
    /// The control that the charts run across.
    pub across: Control,
    /// That is the scenario's own choice, or a lesson's, so the charts answer its question.
    pub is_on_topic: bool,
    /// Its value in each column of the charts.
    pub points: Vec<Stop>,
    /// The column that the controls point at.
    pub current: usize,
    pub lines: Option<Lines>,
    pub study: Study,
    /// The assignments that make the scenario into the study.
    sets: Vec<String>,
    /// Those that give the chosen point, where no command gives the whole study.
    sets_of_point: Option<Vec<String>>,
}

/// Another of the scenario's axes, which gets a line for each value. A question often compares them.
pub(super) struct Lines {
    pub control: Control,
    pub stops: Vec<Stop>,
    /// The line that the controls point at.
    pub current: usize,
}

/// The lesson that a query string names, if any, and the controls as it sets them.
pub(super) struct Address {
    pub lesson: Option<&'static Lesson>,
    pub across: Option<String>,
    pub panel: Panel,
}

impl Address {
    pub(super) fn read(library: &Library, mut settings: Settings) -> Result<Self> {
        let lesson = match settings.take("step").as_deref() {
            Some(RECAP) => {
                settings = Settings::new(LESSONS[LESSONS.len() - 1].settings(None))?;
                None
            }
            id => id.map(course::find).transpose()?,
        };
        if let Some(lesson) = lesson {
            // A lesson's words hold for its own settings, so only its control may move.
            let moved = settings.take(&lesson.control);
            settings.finish([&lesson.control])?;
            settings = Settings::new(lesson.settings(moved))?;
        }
        let experiment = library.find(settings.take("experiment").as_deref())?;
        let across = settings.take("across");
        let panel = Panel::new(experiment.clone(), settings.clone())
            .map_err(|error| range::explain(error, &experiment, &settings))?;
        Ok(Self { lesson, across, panel })
    }
}

impl View {
    pub(super) fn new(library: &Library, settings: Settings) -> Result<Self> {
        let Address { lesson, across, mut panel } = Address::read(library, settings)?;
        let across = choose_across(&panel, across.as_deref())?.clone();
        let is_own = !across.swept.is_empty();
        let mut points = usable_points(&mut panel, &across);
        let mut current = position(&points, &across);
        if points.len() > MOST_POINTS {
            let first = current.saturating_sub(MOST_POINTS / 2).min(points.len() - MOST_POINTS);
            panel.notes.push(format!("The charts show {MOST_POINTS} of the {} values.", points.len()));
            (points, current) = (points.drain(first..first + MOST_POINTS).collect(), current - first);
        }

        let has_lines = is_own && lesson.is_none() && is_axis(&across, &points);
        let mut lines = has_lines.then(|| choose_lines(&mut panel, &across, points.len())).flatten();
        let resolve = |lines: &Option<Lines>| -> Result<_> {
            let mut sweeps = vec![(&across, &points[..])];
            sweeps.extend(lines.as_ref().map(|lines| (&lines.control, &lines.stops[..])));
            let sets = match is_axis(&across, &points) {
                true => panel.changes.sets(&sweeps)?,
                false => panel.changes.sets_by_case(&across, &points)?,
            };
            Ok((panel.changes.experiment.with(&sets)?.resolve()?, sets))
        };
        // Two values that each suit the chosen cell may not suit each other.
        let (study, sets) = resolve(&lines).or_else(|_| {
            lines = None;
            resolve(&None)
        })?;
        let is_on_topic = lesson.is_some() || panel.main_axis() == Some(&across.id);
        let mut view = Self {
            lesson,
            panel,
            across,
            is_on_topic,
            points,
            current,
            lines,
            study,
            sets,
            sets_of_point: None,
        };
        view.keep_the_fleet()?;
        Ok(view)
    }

    /// A sweep sizes one `"tight"` fleet for all its cells. The chart's sweep is not the scenario's, so its
    /// cells get the size that the chosen one has in the scenario. No `--set` can do that: a number for
    /// `fleet.slots` also changes the history, the default trials and the caveats.
    fn keep_the_fleet(&mut self) -> Result<()> {
        if self.panel.config.fleet.slots != Slots::Tight {
            return Ok(());
        }
        let (sets, slots) = match self.panel.in_scenario() {
            Some(among_others) => among_others,
            None => (self.panel.changes.sets(&[])?, self.panel.config.slots),
        };
        if self.study.cells[self.current_cell()].slots != slots {
            let tight = self.study.cells.iter_mut().filter(|cell| cell.fleet.slots == Slots::Tight);
            tight.for_each(|cell| cell.slots = slots);
            self.sets_of_point = Some(sets);
            self.panel.notes.push(format!(
                "The fleet is sized for the chosen point: {} on each machine, across the whole chart. \
                 Command and TOML give that point, and not the rest of this chart.",
                count(slots.into(), "slot")
            ));
        }
        Ok(())
    }

    /// The index in the study of a column's cell on a line, which is the chosen one if left out.
    pub(super) fn cell(&self, point: usize, line: Option<usize>) -> usize {
        let Some(lines) = &self.lines else { return point };
        let line = line.unwrap_or(lines.current);
        let mut paths = self.study.cells[0].settings.keys();
        let slowest =
            paths.find(|path| self.across.paths.contains(path) || lines.control.paths.contains(path));
        match slowest == self.across.paths.first() {
            true => point * lines.stops.len() + line,
            false => line * self.points.len() + point,
        }
    }

    pub(super) fn current_cell(&self) -> usize {
        self.cell(self.current, None)
    }

    /// The chosen line first and then the others, each with its name. A line alone has none.
    pub(super) fn named_lines(&self) -> Vec<(Option<usize>, String)> {
        let Some(Lines { control, stops, current }) = &self.lines else { return vec![(None, String::new())] };
        let name = |stop: &Stop| match stop.value.as_ref().is_some_and(toml::Value::is_str) {
            true => stop.label.clone(),
            false => format!("{} {}", control.label.to_lowercase(), stop.label),
        };
        let mut lines: Vec<_> = stops.iter().enumerate().map(|(at, stop)| (Some(at), name(stop))).collect();
        lines.sort_by_key(|(at, _)| *at != Some(*current));
        lines
    }

    /// The same for all views that give the same results.
    pub(super) fn identity(&self) -> String {
        format!("{} {} {:?}", self.panel.changes.experiment.version, self.command(), self.sets)
    }

    fn sets_to_share(&self) -> &[String] {
        self.sets_of_point.as_ref().unwrap_or(&self.sets)
    }

    pub(super) fn command(&self) -> String {
        self.panel.changes.experiment.command("run", self.sets_to_share())
    }

    /// A file that runs the same from any folder.
    pub(super) fn toml(&self) -> Result<String> {
        let experiment = &self.panel.changes.experiment;
        let mut table = experiment.with(self.sets_to_share())?.to_table();
        table.extend(experiment.folder.clone().map(|folder| ("folder".to_owned(), folder.into())));
        toml::to_string(&table).map_err(Error::new)
    }
}

/// The control asked for, or the scenario's longest axis, or the first that has an effect.
fn choose_across<'a>(panel: &'a Panel, asked: Option<&str>) -> Result<&'a Control> {
    let chartable = || panel.controls.iter().filter(|control| control.chartable);
    let find = |id: &str| chartable().find(|control| control.id == id);
    let of_kind = |kind: &str| find(&panel.id_on_show(kind));
    if let Some(asked) = asked {
        let kind = split_id(asked).0;
        if let Some(control) = find(asked).or(of_kind(kind)) {
            return Ok(control);
        }
        if standard::kinds().all(|known| known != kind) {
            return Err(Error::new(format!("the charts cannot run across `{asked}`"))
                .suggest(asked, chartable().map(|control| &control.id)));
        }
    }
    let axes = chartable().filter(|control| control.swept.len() > 1);
    let own = panel.main_axis().and_then(find).filter(|axis| axis.swept.len() > 1);
    let own = own.or(axes.max_by_key(|axis| axis.swept.len()));
    own.or_else(|| ["buckets", "key", "retention", "rate", "fleet"].into_iter().find_map(of_kind))
        .ok_or_else(|| Error::new("no control changes this scenario").help("use `prefixsim run`"))
}

fn choose_lines(panel: &mut Panel, across: &Control, points: usize) -> Option<Lines> {
    let fits = |control: &&Control| {
        let count = control.points().len();
        let is_other_axis = control.id != across.id && control.chartable && !control.swept.is_empty();
        is_other_axis && (2..=MOST_LINES).contains(&count) && count * points <= MOST_POINTS
    };
    let control = panel.controls.iter().find(fits)?.clone();
    let stops = usable_points(panel, &control);
    let current = position(&stops, &control);
    (stops.len() > 1 && is_axis(&control, &stops)).then_some(Lines { control, stops, current })
}

/// Whether one axis of a sweep can give a control these values.
fn is_axis(control: &Control, stops: &[Stop]) -> bool {
    control.paths.len() == 1 && stops.iter().all(|stop| stop.value.is_some())
}

fn position(stops: &[Stop], control: &Control) -> usize {
    stops.iter().position(|stop| stop.id == control.value.id).unwrap_or_default()
}

/// A control's points, without those that do not suit the other controls, such as too long a prompt.
fn usable_points(panel: &mut Panel, control: &Control) -> Vec<Stop> {
    let is_usable = |stop: &Stop| panel.can_move(control, stop);
    let (usable, unusable): (Vec<Stop>, Vec<Stop>) = control.points().into_iter().partition(is_usable);
    if !control.swept.is_empty() && !unusable.is_empty() {
        let names: Vec<String> = unusable.iter().map(|stop| format!("`{}`", stop.label)).collect();
        panel
            .notes
            .push(format!("The charts leave out {}, which cannot run with these settings.", list(&names)));
    }
    usable
}
