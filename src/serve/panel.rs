//! A scenario's controls, set as a query string says.
//!
//! The scenario stays as it is written but for the controls that the query names. Each control then shows
//! what the resolved cell has, so that it cannot say one thing while another is simulated.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use toml::Value;

use super::changes::{self, Changes};
use super::controls::{CASE, Control, split_id};
use super::library::Experiment;
use super::settings::Settings;
use super::stand_ins::{self, StandIn};
use super::standard;
use super::stop::{Scale, Stop};
use crate::catalog::Kind;
use crate::report::format::Unit;
use crate::scenario::Config;
use crate::{Error, Result};

/// A trial's memory grows at worst with its requests, so this bounds that too.
const LONGEST_TRIAL: f64 = 2e6;
const WORKLOAD: &str = "workload";

pub(super) struct Panel {
    pub changes: Changes,
    /// The cell that the controls point at.
    pub config: Config,
    /// The scenario's cases and axes come first.
    pub controls: Vec<Control>,
    /// The chosen workload, unless the page is about all of them.
    pub workload: Option<String>,
    /// Where the controls do not do quite what they seem to.
    pub notes: Vec<String>,
    /// The scenario's cases and axes, in its own order, at their chosen values.
    axes: Vec<Control>,
    /// What replaces the settings that the chosen model lacks.
    stand_ins: Vec<StandIn>,
    /// The cell before any control was moved.
    start: Config,
    start_changes: Changes,
}

impl Panel {
    pub(super) fn new(experiment: Arc<Experiment>, mut settings: Settings) -> Result<Self> {
        let mut axes = axes_of(&experiment);
        if let Some(case) = axes.iter_mut().find(|axis| axis.is_case()) {
            settings.take(CASE).map_or(Ok(()), |name| case.set(&name))?;
        }
        let mut changes = Changes::new(experiment);
        axes.iter().for_each(|axis| changes.assign(axis, &axis.value));
        let config = changes.config()?;
        let mut panel = Self {
            start: config.clone(),
            start_changes: changes.clone(),
            changes,
            config,
            controls: Vec::new(),
            workload: None,
            notes: Vec::new(),
            axes,
            stand_ins: Vec::new(),
        };

        let chooser = panel.choose_workload(settings.take(WORKLOAD))?;
        let ids = panel.ids();
        let moved: Vec<(String, String)> =
            ids.iter().filter_map(|id| Some((id.clone(), settings.take(id)?))).collect();
        settings.finish(&ids)?;
        for rank in 0..=2 {
            let together = moved.iter().filter(|(id, _)| rank_of(split_id(id).0) == rank);
            panel.apply(&together.cloned().collect::<Vec<_>>())?;
        }
        panel.check_size(&panel.config)?;
        panel.notes.extend(panel.stand_ins.iter().filter_map(|stand_in| stand_in.note.clone()));
        panel.notes.dedup();

        let own = panel.axes.iter().map(|axis| axis.id.clone());
        let shown: Vec<String> = standard::kinds().map(|kind| panel.id_on_show(kind)).collect();
        let ids = own.filter(|id| !shown.contains(id)).chain(shown.clone());
        panel.controls = chooser.into_iter().chain(ids.filter_map(|id| panel.control(&id))).collect();
        Ok(panel)
    }

    /// Every id that a query may set. Those for all workloads come before those for one, which override them.
    fn ids(&self) -> Vec<String> {
        let mut ids: Vec<String> = self.axes.iter().map(|axis| axis.id.clone()).collect();
        ids.extend(standard::kinds().map(str::to_owned));
        for load in &self.config.loads {
            let kinds = standard::kinds().filter(|kind| standard::is_per_workload(kind));
            ids.extend(kinds.map(|kind| format!("{kind}@{}", load.workload.name)));
        }
        let mut seen = FxHashSet::default();
        ids.retain(|id| seen.insert(id.clone()));
        ids.sort_by_key(|id| split_id(id).1.is_some());
        ids
    }

    /// The id of the scenario's longest axis, which its question is taken to be about.
    pub(super) fn main_axis(&self) -> Option<&str> {
        self.axes.iter().max_by_key(|axis| axis.swept.len()).map(|axis| axis.id.as_str())
    }

    /// The id of a standard control for the chosen workload.
    pub(super) fn id_on_show(&self, kind: &str) -> String {
        let workload = self.workload.as_ref().filter(|_| standard::is_per_workload(kind));
        workload.map_or(kind.to_owned(), |name| format!("{kind}@{name}"))
    }

    /// The control that chooses a workload, if there are several.
    fn choose_workload(&mut self, name: Option<String>) -> Result<Option<Control>> {
        let mut stops = Stop::all(self.config.loads.iter().map(|load| load.workload.name.as_str()));
        stops.insert(0, Stop { label: "all".into(), ..Stop::mixed() });
        let hint = "Whose figures are shown, and which workloads the other controls change.";
        let mut chooser = Control::new(WORKLOAD, "Workload", hint, Scale::Names, stops);
        name.map_or(Ok(()), |name| chooser.set(&name))?;
        let has_several = self.config.loads.len() > 1;
        self.workload = Some(chooser.value.id.clone()).filter(|name| has_several && !name.is_empty());
        Ok(has_several.then_some(chooser))
    }

    /// The control with this id, as the present cell has it.
    pub(super) fn control(&self, id: &str) -> Option<Control> {
        let axis = self.axes.iter().find(|axis| axis.id == id);
        let Some(mut control) = standard::control(id, &self.config, |path| self.changes.written(path)) else {
            let mut axis = axis.filter(|axis| standard::id_of(&axis.paths[0]).is_none())?.clone();
            if axis.is_case() {
                for stop in axis.stops.iter_mut().chain(&mut axis.swept).chain([&mut axis.value]) {
                    stop.label = Stop::new(self.changes.case_label(&stop.id)).label;
                }
            }
            return Some(axis);
        };
        let as_written = standard::control(id, &self.start, |path| self.start_changes.written(path));
        if let Some(axis) = axis {
            // The resolved cell may spell the axis's value in another way, such as `5m` for `300s`.
            let is_overridden =
                self.changes.moves.iter().any(|moved| split_id(&moved.control).0 == control.kind());
            if !is_overridden {
                control.stops.retain(|stop| stop.value.is_some());
                control.value = axis.value.clone();
            }
            control.sweep(axis);
        } else if let Some(as_written) = as_written.filter(|_| !["retention", "provider"].contains(&id)) {
            control.offer(as_written.value);
        }
        if control.kind() == "retention" {
            control.stops.retain(|stop| stop.id == control.value.id || self.offers_retention(&stop.id));
            // The scenario's axis is for its own model, so another model's policies take its place.
            if control.swept.iter().any(|stop| !self.offers_retention(&stop.id)) {
                control.swept = control.stops.iter().filter(|stop| stop.value.is_some()).cloned().collect();
            }
        }
        match split_id(id).1 {
            workload
                if workload == self.workload.as_deref() || !standard::is_per_workload(control.kind()) => {}
            Some(workload) => control.label += &format!(" of {workload}"),
            None => control.label += " of all",
        }
        Some(control)
    }

    /// Its controls that stand elsewhere than in `other`, in words, for whichever workloads they were moved.
    pub(super) fn settings_unlike(&self, other: &Self) -> Vec<String> {
        let is_moved = |id: &String| {
            [self, other].iter().any(|panel| panel.changes.moves.iter().any(|moved| moved.control == *id))
        };
        let mut ids = self.ids();
        ids.retain(|id| {
            split_id(id).1.is_none() || is_moved(id) || self.axes.iter().any(|axis| axis.id == *id)
        });
        let words = |id: &String| {
            let control = self.control(id).filter(|control| control.needs.is_none())?;
            let differs = other.control(id).is_none_or(|theirs| theirs.value.id != control.value.id);
            let is_told_by_workload = ids.iter().any(|narrower| narrower.starts_with(&format!("{id}@")));
            let of = split_id(id).1.filter(|name| self.workload.as_deref() == Some(name));
            let of = of.map_or(String::new(), |workload| format!(" of {workload}"));
            let is_worth_saying = differs && !(control.value.value.is_none() && is_told_by_workload);
            is_worth_saying.then(|| format!("{}{of} {}", control.label, control.value.label))
        };
        ids.iter().filter_map(words).collect()
    }

    fn offers_retention(&self, name: &str) -> bool {
        self.config.model.retention(name).is_some()
    }

    /// Moves some controls, and resolves the cell again. One that has no effect here is left alone.
    fn apply(&mut self, moved: &[(String, String)]) -> Result<()> {
        let mut labels = Vec::new();
        for (id, text) in moved.iter().filter(|(id, text)| !text.is_empty() && id != "provider") {
            let Some(mut control) = self.control(id).filter(|control| control.needs.is_none()) else {
                continue;
            };
            // It may have been chosen for another model.
            let is_for_a_model = control.kind() == "retention"
                || (id == "fleet" && Kind::Fleet.built_in().iter().any(|fleet| fleet.name == *text));
            if is_for_a_model && control.stops.iter().all(|stop| stop.id != *text) {
                self.notes.push(format!("{} does not offer `{text}`.", self.config.model.name()));
                continue;
            }
            control.set(text)?;
            self.changes.assign(&control, &control.value);
            if let Some(axis) = self.axes.iter_mut().find(|axis| axis.id == control.id) {
                axis.select(control.value.clone());
            }
            if control.swept.is_empty() && self.changes.is_set_by_a_case(&control.paths) {
                self.notes.push(format!("{} is now {} in every case.", control.label, control.value.label));
            }
            labels.extend(control.paths.iter().map(|path| (format!("--set {path}="), control.label.clone())));
        }
        let text_of = |wanted: &str| moved.iter().find(|(id, _)| id == wanted).map(|(_, text)| text.as_str());
        if text_of("model").or(text_of("provider")).is_some() {
            self.stand_ins = stand_ins::add(&mut self.changes, text_of("provider"))?;
            self.follow_the_case();
        } else if labels.is_empty() {
            return Ok(());
        }
        self.stand_ins.retain(|stand_in| self.changes.moves.contains(&stand_in.assignment));

        self.config = self.changes.config().map_err(|error| {
            // The place is a flag that nobody typed, so the control's label stands in for it.
            let place = error.place.as_deref().unwrap_or_default();
            match labels.iter().find(|(flag, _)| place.starts_with(flag)) {
                Some((_, label)) => Error { place: Some(label.clone()), field: None, ..error },
                None if place.starts_with("--set") => Error { place: None, ..error },
                None => error,
            }
        })?;
        Ok(())
    }

    /// Moves the case's control to the case that has taken the place of the chosen one, if any has.
    fn follow_the_case(&mut self) {
        let control = self.axes.iter_mut().find(|axis| axis.is_case());
        let Some((control, case)) = control.zip(self.changes.case.as_deref()) else { return };
        if control.value.id != case {
            let asked = &control.value.label;
            self.notes.push(format!("The case `{asked}` sets what this model lacks, so `{case}` is shown."));
            control.select(Stop::new(case));
        }
    }

    /// Whether the cell would run with `control` at `stop`.
    pub(super) fn can_move(&self, control: &Control, stop: &Stop) -> bool {
        let mut changes = self.changes.clone();
        changes.assign(control, stop);
        stop.id == control.value.id || changes.config().and_then(|config| self.check_size(&config)).is_ok()
    }

    /// The assignments that run the chosen cell among the scenario's other cells, as `run` has it, and the
    /// slots that it has there. None if it is not one of them.
    pub(super) fn in_scenario(&self) -> Option<(Vec<String>, u32)> {
        let usable = |axis: &Control| -> Vec<Stop> {
            axis.swept.iter().filter(|stop| self.can_move(axis, stop)).cloned().collect()
        };
        let stops: Vec<Vec<Stop>> = self.axes.iter().map(usable).collect();
        let sweeps: Vec<_> = self.axes.iter().zip(stops.iter().map(Vec::as_slice)).collect();
        let index = sweeps.iter().try_fold(0, |index, (axis, stops)| {
            Some(index * stops.len() + stops.iter().position(|stop| stop.id == axis.value.id)?)
        })?;
        let sets = self.changes.sets(&sweeps).ok()?;
        let slots = self.changes.experiment.with(&sets).ok()?.resolve().ok()?.cells.get(index)?.slots;
        Some((sets, slots))
    }

    /// Refuses a cell that is far larger than the scenario's own.
    fn check_size(&self, config: &Config) -> Result<()> {
        let (work, limit) =
            (config.work_per_trial(), LONGEST_TRIAL.max(2.0 * self.changes.experiment.longest_trial));
        if work <= limit {
            return Ok(());
        }
        let [work, limit] = [work, limit].map(|count| Unit::Number.format(count));
        let message =
            format!("too large for the page: one trial would be {work} requests, over its limit of {limit}");
        Err(Error::new(message).help("`prefixsim run` takes far larger runs"))
    }
}

/// A control for the scenario's cases and for each of its axes, at their first values.
fn axes_of(experiment: &Experiment) -> Vec<Control> {
    let table = experiment.scenario.to_table();
    let names = Stop::all(changes::cases(&table).into_iter().map(|case| case["name"].clone()));
    let case = (!names.is_empty()).then(|| Control::of_axis(CASE, names));
    let axes = table.get("sweep").and_then(Value::as_table).into_iter().flatten().map(|(path, values)| {
        let axis = Control::of_axis(path, Stop::all(values.as_array().cloned().unwrap_or_default()));
        Control { id: standard::id_of(path).unwrap_or(axis.id.clone()), ..axis }
    });
    case.into_iter().chain(axes).collect()
}

/// The order in which controls are applied. What one offers, and to which workloads, depends on those before.
fn rank_of(kind: &str) -> u8 {
    match kind {
        "key" | "fleet" => 1,
        "retention" | "buckets" | "breakpoints" | "idle" => 2,
        _ => 0,
    }
}
