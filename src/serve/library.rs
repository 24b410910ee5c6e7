//! The scenarios that a request can choose among. A request cannot add to them.

use crate::scenario::{DEFAULT_EXPERIMENT, Study};
use crate::{Error, Result, Scenario};

/// A built-in experiment, or the file that the command line named.
pub(super) struct Experiment {
    /// As `prefixsim run` takes it.
    pub name: String,
    pub scenario: Scenario,
    /// What its model, fleet and trace files are relative to, if it names any.
    pub folder: Option<String>,
}

impl Experiment {
    fn open(name: &str) -> Result<Self> {
        let scenario = Scenario::open(name)?;
        let study = scenario.resolve()?;
        if study.cells[0].settings.contains_key("trials") {
            let error = Error::new("the page chooses the trials itself, so they cannot be swept");
            return Err(error.at(name).help("take `trials` out of [sweep]"));
        }
        Ok(Self { name: name.into(), scenario, folder: study.scenario["folder"].as_str().map(str::to_owned) })
    }

    fn built_in(name: String) -> Result<Self> {
        let text = Scenario::built_in_text(&name).unwrap_or_default();
        let mut scenario = Scenario::parse(text, &format!("experiments/{name}.toml"))?;
        scenario.forbid_files();
        Ok(Self { name, scenario, folder: None })
    }

    /// Its scenario after some `--set` assignments.
    pub(super) fn with(&self, sets: &[String]) -> Result<Scenario> {
        let mut scenario = self.scenario.clone();
        sets.iter().try_for_each(|set| scenario.set_flag(set))?;
        Ok(scenario)
    }

    /// `sets` must leave nothing swept. One trial keeps the command line's own limit on work out of it.
    pub(super) fn one_cell(&self, sets: &[String]) -> Result<Study> {
        let mut scenario = self.with(sets)?;
        scenario.set("trials", 1)?;
        scenario.resolve()
    }
}

/// The first is the one that the page starts from.
pub(super) struct Library(pub Vec<Experiment>);

impl Library {
    pub(super) fn new(start: Option<&str>) -> Result<Self> {
        let mut names: Vec<String> = Scenario::built_in().into_iter().map(|listing| listing.name).collect();
        names.retain(|name| Some(name.as_str()) != start);
        names.sort_by_key(|name| name != DEFAULT_EXPERIMENT);
        let all = start.map(Experiment::open).into_iter().chain(names.into_iter().map(Experiment::built_in));
        all.collect::<Result<_>>().map(Self)
    }

    pub(super) fn find(&self, name: Option<&str>) -> Result<&Experiment> {
        let Some(name) = name else { return Ok(&self.0[0]) };
        self.0.iter().find(|experiment| experiment.name == name).ok_or_else(|| {
            Error::new(format!("there is no experiment `{name}`"))
                .suggest(name, self.0.iter().map(|experiment| &experiment.name))
        })
    }
}
