//! A scenario's cases and sweep, expanded into cells.

use std::path::Path;

use toml::{Table, Value};

use super::config::{self, Faults, Resolved};
use super::paths::{Edit, Origin};
use super::{Config, KeyStrategy, Load, OpenQuestion, Scenario};
use crate::result::Assumption;
use crate::units::Slots;
use crate::{Error, Result};

const MAX_CELLS: usize = 20_000;
/// How many cells are run again for one open question.
const MOST_ANSWERED: usize = 4;
/// Some hours' work for a laptop.
const MAX_REQUESTS: f64 = 1e11;

/// A scenario that is ready to run.
#[derive(Debug, Clone)]
pub struct Study {
    /// One for each combination of case and axes; the last axis varies fastest.
    pub cells: Vec<Config>,
    /// For the first few cells with each open question: the cell's index, and the cell with the other answer.
    pub other_answers: Vec<(usize, OpenQuestion, Config)>,
    /// The scenario with the defaults that all cells share.
    pub scenario: serde_json::Value,
    /// The catalogue values that the cells use.
    pub assumptions: Vec<Assumption>,
    /// What was skipped, inferred or ignored.
    pub notes: Vec<String>,
}

impl Study {
    /// About how much work it is, in requests.
    pub fn work(&self) -> f64 {
        self.cells.iter().map(|cell| f64::from(cell.trials) * cell.work_per_trial()).sum()
    }
}

impl Scenario {
    /// How many cells its cases and sweep make.
    pub(crate) fn cell_count(&self) -> usize {
        self.axes.iter().fold(self.cases.len().max(1), |count, axis| count.saturating_mul(axis.values.len()))
    }

    /// Checks one cell alone: `resolve()?.cells[index]`, but with `"tight"` slots sized for itself.
    pub(crate) fn cell(&self, index: usize) -> Result<Config> {
        self.check_size()?;
        crate::document::within("cell", index, 0..=self.cell_count() - 1)?;
        self.resolve_cell(index).map(|resolved| resolved.config)
    }

    /// Checks every cell and reads the files that they name.
    pub fn resolve(&self) -> Result<Study> {
        self.check_size()?;

        let mut study = Study {
            cells: vec![],
            other_answers: vec![],
            scenario: ().into(),
            assumptions: vec![],
            notes: vec![],
        };
        let (mut common, mut folder): (Option<Table>, _) = (None, None);
        for index in 0..self.cell_count() {
            let Resolved { config, filled, assumptions, reads_from, .. } = self.resolve_cell(index)?;
            folder = folder.or(reads_from);
            match &mut common {
                Some(common) => keep_common(common, &filled),
                None => common = Some(filled),
            }
            // What the sweep sets is in each cell's settings already.
            let swept = |assumption: &Assumption| config.settings.contains_key(&assumption.name);
            add_new(&mut study.assumptions, assumptions.into_iter().filter(|assumption| !swept(assumption)));
            add_new(&mut study.notes, config.loads.iter().flat_map(|load| notes(load, &config)));
            add_new(&mut study.notes, config.notes().into_iter());
            for question in config.open_questions() {
                if study.other_answers.iter().filter(|known| known.1.path == question.path).count()
                    < MOST_ANSWERED
                {
                    let other = Edit {
                        path: question.path.into(),
                        value: question.other.clone(),
                        origin: Origin::Flag(question.path.into()),
                    };
                    study.other_answers.push((index, question, self.read_cell(index, Some(other))?.0.config));
                }
            }
            study.cells.push(config);
        }
        // A sweep keeps one fleet, so `"tight"` is what its heaviest cell needs.
        let is_tight = |cell: &&mut Config| cell.fleet.slots == Slots::Tight;
        let slots = study.cells.iter_mut().filter(is_tight).map(|cell| cell.slots).max().unwrap_or(1);
        study.cells.iter_mut().filter(is_tight).for_each(|cell| cell.slots = slots);
        let loads = || study.cells.iter().flat_map(|cell| &cell.loads).map(|load| &load.workload);
        if loads().any(|workload| workload.buckets.is_some())
            && !loads().any(|workload| matches!(workload.key(), KeyStrategy::Bucket | KeyStrategy::Tenant))
        {
            study
                .notes
                .push("`buckets` has no effect, because `key` is neither \"bucket\" nor \"tenant\".".into());
        }
        if study.work() > MAX_REQUESTS {
            let message = format!(
                "the run would be {:.1e} requests, over the limit of {MAX_REQUESTS:.0e}",
                study.work()
            );
            let error = Error::field("trials", message)
                .help("lower `trials`, shorten `duration`, or sweep fewer cells");
            return Err(self.locate(error, &self.base, &[]));
        }

        let mut scenario = self.to_table();
        let name = Path::new(&self.document.name).file_stem().unwrap_or_default().to_string_lossy();
        scenario.entry("name").or_insert(name.as_ref().into());
        scenario.extend(folder.map(|folder| ("folder".to_owned(), folder.into())));
        fill_in(&mut scenario, common.unwrap_or_default());
        let remarks = scenario.get("remarks").and_then(Value::as_array).into_iter().flatten();
        study.notes.splice(..0, remarks.filter_map(Value::as_str).map(str::to_owned));
        study.scenario = serde_json::to_value(scenario).unwrap_or_default();
        self.add_stored_defaults(&mut study.scenario, &study.assumptions);
        Ok(study)
    }

    /// Shows `visit` each cell, its retention faults, and a way to find the place of its fields.
    pub(crate) fn survey(
        &self,
        mut visit: impl FnMut(&Config, Faults, &dyn Fn(Error) -> Error),
    ) -> Result<()> {
        self.check_size()?;
        (0..self.cell_count()).try_for_each(|index| {
            let (resolved, locate) = self.read_cell(index, None)?;
            visit(&resolved.config, resolved.faults, &locate);
            Ok(())
        })
    }

    fn resolve_cell(&self, index: usize) -> Result<Resolved> {
        let (resolved, locate) = self.read_cell(index, None)?;
        match resolved.faults.first() {
            Some((_, error)) => Err(locate(error.clone())),
            None => Ok(resolved),
        }
    }

    /// A cell's place in the cases and the sweep, and the edits that make it out of the base.
    pub(super) fn cell_edits(&self, index: usize) -> (Table, Vec<Edit>) {
        let mut settings = Table::new();
        let mut edits = Vec::new();
        let mut stride = self.cell_count() / self.cases.len().max(1);
        if let Some(case) = self.cases.get(index / stride) {
            settings.insert("case".into(), case.name.clone().into());
            edits.extend(case.edits.iter().cloned());
        }
        for axis in &self.axes {
            let size = axis.values.len();
            stride /= size;
            let value = axis.values[index / stride % size].clone();
            settings.insert(axis.path.clone(), value.clone());
            edits.push(Edit { path: axis.path.clone(), value, origin: axis.origin.clone() });
        }
        (settings, edits)
    }

    fn read_cell(&self, index: usize, last: Option<Edit>) -> Result<(Resolved, impl Fn(Error) -> Error)> {
        let (settings, mut edits) = self.cell_edits(index);
        edits.extend(last);
        let mut table = self.base.clone();
        let applied = edits.iter().try_for_each(|edit| edit.apply(&mut table));
        let resolved = applied.and_then(|()| config::resolve(table.clone(), &self.files, &self.stored));
        let locate = move |error: Error| {
            if error.place.is_some() { error } else { self.locate(error, &table, &edits) }
        };
        let mut resolved = resolved.map_err(&locate)?;
        let json = |(path, value)| (path, serde_json::to_value(value).unwrap_or_default());
        resolved.config.settings = settings.into_iter().map(json).collect();
        Ok((resolved, locate))
    }

    fn check_size(&self) -> Result<()> {
        let count = self.cell_count();
        if count <= MAX_CELLS {
            return Ok(());
        }
        let error = Error::new(format!("the sweep has {count} cells, over the limit of {MAX_CELLS}"))
            .help("take fewer values or axes, or split the study");
        Err(match self.axes.iter().max_by_key(|axis| axis.values.len()).map(|axis| &axis.origin) {
            Some(Origin::Flag(flag)) => error.at(flag.chars().take(80).collect::<String>()),
            _ => error.at(self.document.locate(&["sweep".to_owned()]).0),
        })
    }
}

fn notes(load: &Load, config: &Config) -> Vec<String> {
    let Some(trace) = &load.trace else { return vec![] };
    let mut notes = trace.notes.clone();
    let late =
        trace.requests.len() - trace.requests.partition_point(|request| request.arrival < config.duration);
    if late > 0 {
        notes.push(format!("{late} requests of the trace arrive after `duration`, and are left out."));
    }
    notes
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, items: impl Iterator<Item = T>) {
    for item in items {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

/// Drops from each section the fields in which `other` differs.
fn keep_common(common: &mut Table, other: &Table) {
    fn keep_equal(section: &mut Value, other: &Value) {
        if let Value::Table(section) = section {
            section.retain(|field, value| other.get(field) == Some(value));
        }
    }
    common.retain(|field, value| match (value, other.get(field)) {
        (Value::Array(workloads), Some(Value::Array(others))) => {
            workloads.iter_mut().zip(others).for_each(|(workload, other)| keep_equal(workload, other));
            workloads.len() == others.len()
        }
        (section @ Value::Table(_), Some(other)) => {
            keep_equal(section, other);
            true
        }
        (value, other) => other == Some(value),
    });
}

/// Adds to each section the `defaults` that it lacks.
fn fill_in(scenario: &mut Table, defaults: Table) {
    fn add_missing(section: &mut Value, defaults: Value) {
        match (section, defaults) {
            (Value::Table(section), Value::Table(defaults)) => {
                for (field, value) in defaults {
                    section.entry(field).or_insert(value);
                }
            }
            (Value::Array(workloads), Value::Array(defaults)) if workloads.len() == defaults.len() => {
                workloads
                    .iter_mut()
                    .zip(defaults)
                    .for_each(|(workload, defaults)| add_missing(workload, defaults));
            }
            _ => {}
        }
    }
    for (field, value) in defaults {
        add_missing(scenario.entry(field).or_insert_with(|| value.clone()), value);
    }
}
