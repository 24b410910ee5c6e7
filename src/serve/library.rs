//! The scenarios that a request can choose among. A request cannot add to them.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use rustc_hash::FxBuildHasher;

use crate::scenario::{Config, DEFAULT_EXPERIMENT, Study};
use crate::{Error, Result, Scenario};

/// A built-in experiment, or the file that the command line named.
pub(super) struct Experiment {
    /// As `prefixsim run` takes it.
    pub name: String,
    pub scenario: Scenario,
    /// What its model, fleet and trace files are relative to, if it names any.
    pub folder: Option<String>,
    /// Differs each time that a file is read, since it may have changed.
    pub version: String,
    /// Differs only once a file says something else, so a pin can tell whether it still holds.
    pub fingerprint: String,
    /// The requests in one trial of its largest cell, if it is the user's.
    pub longest_trial: f64,
    modified: Option<SystemTime>,
}

impl Experiment {
    fn open(name: &str) -> Result<Self> {
        let (modified, scenario) = (modified(name), Scenario::open(name)?);
        let study = scenario.resolve()?;
        let folder = study.scenario["folder"].as_str().map(str::to_owned);
        let longest_trial = study.cells.iter().map(Config::work_per_trial).fold(0.0, f64::max);
        let version = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().to_string();
        let fingerprint = fingerprint(&study);
        Ok(Self { name: name.into(), scenario, folder, version, fingerprint, longest_trial, modified })
    }

    fn built_in(name: String) -> Result<Self> {
        let text = Scenario::built_in_text(&name).unwrap_or_default();
        let mut scenario = Scenario::parse(text, &format!("experiments/{name}.toml"))?;
        scenario.forbid_files();
        let (version, fingerprint) = Default::default();
        Ok(Self { name, scenario, folder: None, version, fingerprint, longest_trial: 0.0, modified: None })
    }

    /// Its scenario after some `--set` assignments.
    pub(super) fn with(&self, sets: &[String]) -> Result<Scenario> {
        let mut scenario = self.scenario.clone();
        sets.iter().try_for_each(|set| scenario.set_flag(set))?;
        Ok(scenario)
    }

    /// The command that does `verb` to it after those assignments, for a POSIX shell.
    pub(super) fn command(&self, verb: &str, sets: &[String]) -> String {
        let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.=/".contains(c));
        let quoted = |word: &str| match is_plain(word) {
            true => word.to_owned(),
            false => format!("'{}'", word.replace('\'', r"'\''")),
        };
        let sets: String = sets.iter().map(|set| format!(" --set {}", quoted(set))).collect();
        format!("prefixsim {verb} {}{sets}", quoted(&self.name))
    }
}

/// A hash of the scenario, of what it takes from model and fleet files, and of a sample of its logs.
fn fingerprint(study: &Study) -> String {
    let traces = study.cells.iter().flat_map(|cell| &cell.loads).filter_map(|load| load.trace.as_ref());
    let logs = traces.map(|trace| {
        let sample = trace.requests.iter().step_by(trace.requests.len() / 1000 + 1);
        let sample = sample.map(|request| (request.arrival.0, request.input_tokens, request.output_tokens));
        FxBuildHasher.hash_one((trace.requests.len(), sample.collect::<Vec<_>>()))
    });
    let values = serde_json::json!([study.scenario, study.assumptions]).to_string();
    format!("{:x}", FxBuildHasher.hash_one((values, logs.collect::<Vec<_>>())))
}

fn modified(path: &str) -> Option<SystemTime> {
    std::fs::metadata(path).and_then(|file| file.modified()).ok()
}

pub(super) struct Library {
    /// The first is the one that the page starts from.
    pub names: Vec<String>,
    built_in: Vec<Arc<Experiment>>,
    /// The scenario that the command line named, as it was last read.
    own: Mutex<Option<Arc<Experiment>>>,
}

impl Library {
    pub(super) fn new(start: Option<&str>) -> Result<Self> {
        let mut names: Vec<String> = Scenario::built_in().into_iter().map(|listing| listing.name).collect();
        names.retain(|name| Some(name.as_str()) != start);
        names.sort_by_key(|name| name != DEFAULT_EXPERIMENT);
        let built_in = names.iter().map(|name| Experiment::built_in(name.clone()).map(Arc::new));
        let built_in = built_in.collect::<Result<_>>()?;
        names.splice(..0, start.map(str::to_owned));
        let own = start.map(Experiment::open).transpose()?.map(Arc::new);
        Ok(Self { names, built_in, own: Mutex::new(own) })
    }

    /// Has the user's scenario read again when it is next needed, with every file that it names.
    pub(super) fn reload(&self) {
        self.keep(None);
    }

    fn keep(&self, own: Option<Arc<Experiment>>) {
        *self.own.lock().unwrap_or_else(PoisonError::into_inner) = own;
    }

    pub(super) fn find(&self, name: Option<&str>) -> Result<Arc<Experiment>> {
        let name = name.unwrap_or(&self.names[0]);
        if let Some(experiment) = self.built_in.iter().find(|experiment| experiment.name == name) {
            return Ok(experiment.clone());
        }
        if name != self.names[0] {
            return Err(Error::new(format!("there is no experiment `{name}`")).suggest(name, &self.names));
        }
        let known = self.own.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(known) = known.filter(|known| known.modified == modified(name)) {
            return Ok(known);
        }
        let own = Arc::new(Experiment::open(name)?);
        self.keep(Some(own.clone()));
        Ok(own)
    }
}
