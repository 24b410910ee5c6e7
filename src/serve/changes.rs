//! What the controls do to a scenario, as `--set` assignments. The command that lists them runs the same.

use std::path::Path;
use std::sync::Arc;

use toml::{Table, Value};

use super::controls::{CASE, Control};
use super::library::Experiment;
use super::stop::Stop;
use crate::Result;
use crate::catalog::is_path;
use crate::scenario::Config;

/// A value at a path, and the id of the control that put it there.
#[derive(Clone, PartialEq)]
pub(super) struct Assignment {
    pub control: String,
    pub path: String,
    pub value: Value,
    /// It replaces what the model lacks in the scenario, and leaves a case the value that it sets itself.
    pub is_stand_in: bool,
}

/// One cell of a scenario, with some fields changed.
#[derive(Clone)]
pub(super) struct Changes {
    pub experiment: Arc<Experiment>,
    /// The name of the chosen case.
    pub case: Option<String>,
    /// The chosen value of each of the scenario's axes.
    pub picks: Vec<Assignment>,
    /// What has been moved since. A later one overrides an earlier one.
    pub moves: Vec<Assignment>,
    /// A case whose own values give way to stand-ins too, because no case could run otherwise.
    pub adapted_case: Option<String>,
}

impl Changes {
    pub(super) fn new(experiment: Arc<Experiment>) -> Self {
        Self { experiment, case: None, picks: Vec::new(), moves: Vec::new(), adapted_case: None }
    }

    /// Moves `control` to `stop`, in place of wherever it had been moved to.
    pub(super) fn assign(&mut self, control: &Control, stop: &Stop) {
        if control.is_case() {
            self.case = Some(stop.id.clone());
            return;
        }
        let assignments = self.assignments(control, stop);
        let is_earlier = |earlier: &Assignment| control.paths.contains(&earlier.path);
        if control.swept.is_empty() {
            self.moves.retain(|earlier| earlier.control != control.id);
        } else {
            self.moves.retain(|earlier| !is_earlier(earlier));
            self.picks.retain(|earlier| !is_earlier(earlier));
            self.picks.extend(assignments.clone());
        }
        // The pick of an axis is made again after any move that would override it.
        let is_overridden = self.moves.iter().any(|moved| is_within(&control.paths[0], &moved.path));
        if control.swept.is_empty() || is_overridden {
            self.moves.extend(assignments);
        }
    }

    pub(super) fn is_set_by_a_case(&self, paths: &[String]) -> bool {
        let cases = cases(&self.experiment.scenario.to_table());
        cases.iter().flat_map(Table::keys).any(|own| paths.iter().any(|path| is_within(own, path)))
    }

    fn assignments(&self, control: &Control, stop: &Stop) -> Vec<Assignment> {
        let assignment = |path: &String| {
            let value = self.locate_file(path, stop.value.clone()?);
            Some(Assignment { control: control.id.clone(), path: path.clone(), value, is_stand_in: false })
        };
        control.paths.iter().filter_map(assignment).collect()
    }

    /// A scenario's files are relative to its folder, but those in a `--set` are not.
    pub(super) fn locate_file(&self, path: &str, value: Value) -> Value {
        let field = path.rsplit('.').next().unwrap_or_default();
        let is_file = |name: &&str| {
            field == "trace" || (["model", "profile", "provider"].contains(&field) && is_path(name))
        };
        match (value.as_str().filter(is_file), &self.experiment.folder) {
            (Some(name), Some(folder)) => Path::new(folder).join(name).display().to_string().into(),
            _ => value,
        }
    }

    /// The value that the chosen cell was given at `path`, if any, with its files as the scenario names them.
    pub(super) fn written(&self, path: &str) -> Option<Value> {
        if let Some(last) = self.picks.iter().chain(&self.moves).rfind(|assignment| assignment.path == path) {
            let folder = self.experiment.folder.as_deref();
            let relative = |name| Path::new(name).strip_prefix(folder?).ok()?.to_str().map(Value::from);
            return last.value.as_str().and_then(relative).or(Some(last.value.clone()));
        }
        let table = self.experiment.scenario.to_table();
        let of_case = cases(&table).into_iter().find(|case| self.is_chosen(case));
        of_case.and_then(|mut case| case.remove(path)).or_else(|| {
            path.split('.').try_fold(&Value::Table(table), |value, part| value.get(part)).cloned()
        })
    }

    fn is_chosen(&self, case: &Table) -> bool {
        case["name"].as_str() == self.case.as_deref()
    }

    pub(super) fn case_names(&self) -> Vec<String> {
        cases(&self.experiment.scenario.to_table()).iter().map(|case| name_of(case).to_owned()).collect()
    }

    fn spares(&self, case: &str, assignment: &Assignment) -> bool {
        assignment.is_stand_in && self.adapted_case.as_deref() != Some(case)
    }

    /// What to call a case. Where cases differ in retention they are often named for it, so one that runs on
    /// another says so.
    pub(super) fn case_label(&self, name: &str) -> String {
        let table = self.experiment.scenario.to_table();
        let (all, paths) = (cases(&table), ["workload.retention", "retention"]);
        let retention = |case: &Table| paths.iter().find_map(|path| case.get(*path)).cloned();
        let own = all.iter().find(|case| name_of(case) == name).and_then(retention);
        let applies = |one: &&Assignment| {
            paths.contains(&one.path.as_str()) && !(own.is_some() && self.spares(name, one))
        };
        let moved =
            self.moves.iter().rfind(applies).filter(|_| all.iter().any(|case| retention(case).is_some()));
        match moved.filter(|moved| own.as_ref().or(table.get("retention")) != Some(&moved.value)) {
            Some(moved) => format!("{name} (run on {})", Stop::new(moved.value.clone()).label),
            None if self.adapted_case.as_deref() == Some(name) => format!("{name} (adapted to the model)"),
            None => name.to_owned(),
        }
    }

    /// The chosen cell.
    pub(super) fn config(&self) -> Result<Config> {
        self.experiment.with(&self.sets(&[])?)?.cell(0)
    }

    /// The assignments that leave the chosen cell, but for a sweep of some controls over some stops.
    pub(super) fn sets(&self, sweeps: &[(&Control, &[Stop])]) -> Result<Vec<String>> {
        let is_swept = |assignment: &&Assignment| {
            let mut paths = sweeps.iter().flat_map(|(control, _)| &control.paths);
            paths.any(|path| *path == assignment.path || *path == without_workload(&assignment.path))
        };
        let fixed: Vec<_> = self.picks.iter().chain(&self.moves).filter(|one| !is_swept(one)).collect();
        let mut sets: Vec<String> = fixed.iter().map(|one| set(&one.path, &one.value)).collect();
        let table = self.experiment.with(&sets)?.to_table();

        let mut kept = cases(&table);
        match sweeps.iter().find(|(control, _)| control.is_case()) {
            Some((_, stops)) => {
                kept.retain(|case| stops.iter().any(|stop| case["name"].as_str() == Some(&stop.id)));
            }
            None => kept.retain(|case| self.is_chosen(case)),
        }
        let as_written = cases(&self.experiment.scenario.to_table());
        for case in &mut kept {
            let name = name_of(case).to_owned();
            let (spared, binding): (Vec<&Assignment>, Vec<&Assignment>) =
                fixed.iter().partition(|one| self.spares(&name, one));
            // `--set` takes a case's edit away, so one that only a stand-in replaced is put back.
            for (path, value) in as_written.iter().filter(|own| name_of(own) == name).flatten() {
                let replaces = |one: &&Assignment| is_within(path, &one.path);
                if spared.iter().any(replaces) && !binding.iter().any(replaces) {
                    case.insert(path.clone(), value.clone());
                }
            }
            // `--set` leaves a case's wider edit in force, such as that of every workload's buckets.
            for one in binding {
                if case.keys().any(|path| is_within(&one.path, path)) {
                    case.insert(one.path.clone(), one.value.clone());
                }
            }
            if sweeps.iter().all(|(control, _)| control.kind() != "retention") {
                case.insert("name".into(), self.case_label(&name).into());
            }
        }
        if kept != cases(&table) {
            sets.push(set(CASE, &kept.into()));
        }

        for (control, stops) in sweeps.iter().filter(|(control, _)| !control.is_case()) {
            let (path, assigned) =
                (&control.paths[0], stops.iter().flat_map(|stop| self.assignments(control, stop)));
            let values = Value::Array(assigned.map(|assignment| assignment.value).collect());
            let own = table.get("sweep").and_then(|sweep| sweep.get(path)?.as_array());
            let is_own = own.is_some_and(|own| {
                own.iter()
                    .map(|value| Stop::new(value.clone()).id)
                    .eq(stops.iter().map(|stop| stop.id.clone()))
            });
            if !is_own {
                sets.push(set(&format!("sweep.{path}"), &values));
            }
        }
        Ok(sets)
    }

    /// The same for a control that no axis can sweep, because it has several paths or its workloads differ:
    /// each stop becomes a case.
    pub(super) fn sets_by_case(&self, control: &Control, stops: &[Stop]) -> Result<Vec<String>> {
        let mut unmoved = self.clone();
        if control.value.value.is_some() {
            unmoved.moves.retain(|assignment| assignment.control != control.id);
        }
        let mut sets = unmoved.sets(&[])?;
        let chosen = cases(&self.experiment.with(&sets)?.to_table()).pop().unwrap_or_default();
        let case = |stop: &Stop| {
            let mut case = chosen.clone();
            case.insert("name".into(), format!("{} {}", control.label.to_lowercase(), stop.label).into());
            for Assignment { path, value, .. } in self.assignments(control, stop) {
                // Of a case's edits, the last counts.
                case.remove(&path);
                case.insert(path, value);
            }
            case
        };
        sets.retain(|set| !set.starts_with("case="));
        sets.push(set(CASE, &stops.iter().map(case).collect::<Vec<_>>().into()));
        Ok(sets)
    }
}

/// The `[[case]]` tables of a scenario, each with its name and its edits by path.
pub(super) fn cases(scenario: &Table) -> Vec<Table> {
    scenario.get(CASE).and_then(|cases| cases.clone().try_into().ok()).unwrap_or_default()
}

fn name_of(case: &Table) -> &str {
    case["name"].as_str().unwrap_or_default()
}

/// `workload.chat.rpm` as `workload.rpm`.
fn without_workload(path: &str) -> String {
    match path.splitn(3, '.').collect::<Vec<_>>()[..] {
        ["workload", _, field] => format!("workload.{field}"),
        _ => path.to_owned(),
    }
}

/// Whether setting `wider` sets `path` too.
fn is_within(path: &str, wider: &str) -> bool {
    [path, &without_workload(path)].iter().any(|path| format!("{path}.").starts_with(&format!("{wider}.")))
}

fn set(path: &str, value: &Value) -> String {
    let is_bare =
        |word: &str| word.parse::<Value>().is_err() && !word.starts_with(['[', '{']) && word.trim() == word;
    match value {
        Value::String(word) if is_bare(word) => format!("{path}={word}"),
        value => format!("{path}={value}"),
    }
}
