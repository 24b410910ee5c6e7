//! An experiment's controls, set as a query string says.

use toml::{Table, Value};

use super::controls::{Control, Stop};
use super::library::Experiment;
use super::settings::Settings;
use super::standard;
use crate::catalog::{Model, Provider};
use crate::{Error, Result};

pub(super) struct Panel {
    /// Those that only this experiment has come first, and its cases first of all.
    pub controls: Vec<Control>,
    /// Where the controls do not do quite what they seem to.
    pub notes: Vec<String>,
}

impl Panel {
    pub(super) fn new(experiment: &Experiment, mut settings: Settings) -> Result<Self> {
        let mut own = own_controls(&experiment.scenario.to_table());
        own.iter_mut().for_each(|control| control.find_files(experiment.folder.as_deref()));
        if let Some(case) = own.iter_mut().find(|control| control.is_case()) {
            settings.take("case").map_or(Ok(()), |name| case.set(&name))?;
        }
        let first: Vec<String> = own.iter().map(|control| control.assignment(&control.value)).collect();
        let start = experiment.one_cell(&first)?;

        let mut controls = standard::controls(&start);
        controls.iter_mut().for_each(|control| control.find_files(experiment.folder.as_deref()));
        for axis in own.into_iter().rev() {
            match controls.iter_mut().find(|control| control.path == axis.path) {
                Some(control) => control.sweep(axis.swept),
                None => controls.insert(0, axis),
            }
        }
        let mut panel = Self { controls, notes: Vec::new() };
        if let Some(name) = settings.take("model") {
            panel.set_model(&name, start.cells[0].provider, settings.take("retention"))?;
        }
        for control in &mut panel.controls {
            settings.take(&control.id).map_or(Ok(()), |text| control.set(&text))?;
        }
        settings.finish(panel.controls.iter().map(|control| &control.id))?;
        panel.connect();
        if let [first, _, ..] = start.cells[0].loads.as_slice() {
            let name = &first.workload.name;
            panel
                .notes
                .push(format!("The controls show `{name}`, and one that is moved sets every workload."));
        }
        Ok(panel)
    }

    fn control(&mut self, id: &str) -> &mut Control {
        self.controls.iter_mut().find(|control| control.id == id).expect("every scenario has this control")
    }

    /// Offers the model's retention policies, and says so if the one in use is not among them.
    fn set_model(&mut self, name: &str, provider: Provider, retention: Option<String>) -> Result<()> {
        self.control("model").set(name)?;
        let model = Model::load(self.control("model").value.value.as_str().unwrap_or_default(), provider)?;
        let mut policy = retention.unwrap_or(self.control("retention").value.id.clone());
        if !model.retentions.contains(&policy) {
            let instead = &model.default_retention;
            self.notes.push(format!("{} does not offer `{policy}`, so this is `{instead}`.", model.name()));
            policy.clone_from(instead);
        }
        let control = self.control("retention");
        control.stops = model.retentions.iter().cloned().map(Stop::new).collect();
        control.swept.clear();
        control.set(&policy)
    }

    /// What one control means for another.
    fn connect(&mut self) {
        if !["bucket", "tenant"].contains(&self.control("key").value.id.as_str()) {
            self.control("buckets").needs = Some("needs bucket keys");
        }
        // Left unsaid, `none` would turn into `bucket` as soon as a bucket count is given.
        if self.control("key").value.id == "none" && self.control("buckets").stated {
            self.control("key").stated = true;
        }
        if self.controls.iter().any(|control| control.id == "turns" && control.value.label == "1") {
            self.control("idle").needs = Some("needs turns");
        }
        // Models differ in the retention that they offer, so only an experiment can line them up.
        let model = self.control("model");
        model.chartable = !model.swept.is_empty();
    }

    /// The control asked for, or the experiment's longest axis; if that has no effect, what it needs.
    pub(super) fn across(&self, asked: Option<&str>) -> Result<&Control> {
        let chartable = || self.controls.iter().filter(|control| control.chartable);
        let find = |id: &str| {
            chartable().find(|control| control.id == id).ok_or_else(|| {
                Error::new(format!("the charts cannot run across `{id}`"))
                    .suggest(id, chartable().map(|control| &control.id))
            })
        };
        let own = self.controls.iter().filter(|control| !control.swept.is_empty());
        let longest = own.max_by_key(|control| control.swept.len()).map_or("buckets", |control| &control.id);
        match find(asked.unwrap_or(longest))? {
            control if control.needs.is_none() => Ok(control),
            control => find(if control.id == "buckets" { "key" } else { "turns" }),
        }
    }

    /// Points an error at the control, and not at a flag that nobody typed.
    pub(super) fn blame(&self, error: Error) -> Error {
        let place = error.place.as_deref().unwrap_or_default();
        match self.controls.iter().find(|control| place.starts_with(&format!("--set {}=", control.path))) {
            Some(control) => Error { place: Some(control.label.clone()), field: None, ..error },
            None => error,
        }
    }
}

/// A control for the experiment's cases and for each of its axes, at their first values.
fn own_controls(experiment: &Table) -> Vec<Control> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter();
    let case = |case: Value| Stop { value: case.clone(), ..Stop::new(case["name"].clone()) };
    let cases = experiment.get("case").map(|cases| ("case", items(cases).map(case).collect::<Vec<_>>()));
    let axes = experiment.get("sweep").and_then(Value::as_table).into_iter().flatten();
    let axes = axes.map(|(path, values)| (path.as_str(), items(values).map(Stop::new).collect()));
    cases.into_iter().chain(axes).map(|(path, stops)| Control::of_axis(path, stops)).collect()
}
