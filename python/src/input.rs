//! Arguments, as `prefixsim._input` hands them over.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use prefixsim::check::holds_requests;
use prefixsim::logs::{Log, ReadOptions};
use prefixsim::scenario::Value;
use prefixsim::{Error, Result, Scenario};
use pyo3::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// A path or a built-in name, several paths, a scenario as JSON, or rows as JSON.
#[derive(FromPyObject)]
pub(crate) enum Source {
    Name(String),
    Paths {
        #[pyo3(item)]
        paths: Vec<PathBuf>,
    },
    Scenario {
        #[pyo3(item)]
        scenario: String,
    },
    Rows {
        #[pyo3(item)]
        rows: String,
    },
}

/// Dotted paths, each with its new value as JSON.
pub(crate) type Changes = Vec<(String, String)>;

/// The keywords that say how to read a log.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Reading {
    columns: BTreeMap<String, String>,
    block_tokens: Option<u32>,
    by: Vec<String>,
    since: Option<String>,
    until: Option<String>,
    time_zone: Option<String>,
    skip_broken_rows: bool,
}

impl Source {
    pub(crate) fn is_log(&self) -> bool {
        match self {
            Self::Name(name) => !Scenario::is_at(Path::new(name)) && !holds_requests(Path::new(name)),
            other => !matches!(other, Self::Scenario { .. }),
        }
    }

    pub(crate) fn scenario(&self) -> Result<Scenario> {
        match self {
            Self::Name(name) => Scenario::open(name),
            Self::Scenario { scenario } => Scenario::from_json(&parse(scenario, "scenario")?, "scenario"),
            _ => Err(Error::new("expected a scenario, which has a `workload`")),
        }
    }

    pub(crate) fn log(&self, options: &ReadOptions) -> Result<Log> {
        match self {
            Self::Name(name) => Log::read(Path::new(name), options),
            Self::Paths { paths } => Log::read_all(paths, options),
            Self::Rows { rows } => Log::from_reader("log", rows.as_bytes(), options),
            Self::Scenario { .. } => Err(Error::new("expected a log, not a scenario").help("use `run`")),
        }
    }
}

pub(crate) fn read_options(json: &str) -> Result<ReadOptions> {
    let Reading { columns, block_tokens, by, since, until, time_zone, skip_broken_rows } =
        parse(json, "log")?;
    let block_tokens = block_tokens.unwrap_or(ReadOptions::default().block_tokens);
    Ok(ReadOptions { columns, block_tokens, by, since, until, time_zone, skip_broken_rows })
}

pub(crate) fn apply(changes: &Changes, scenario: &mut Scenario) -> Result<()> {
    changes.iter().try_for_each(|(path, value)| scenario.set(path, parse::<Value>(value, path)?))
}

/// Applies changes to the scenarios that a command makes, and learns which files they read.
pub(crate) struct Adjuster {
    changes: Changes,
    /// A scenario's clones share what it has read.
    last: RefCell<Scenario>,
}

impl Adjuster {
    pub(crate) fn new(changes: Changes) -> Self {
        Self { changes, last: RefCell::default() }
    }

    pub(crate) fn adjust(&self, scenario: &mut Scenario) -> Result<()> {
        apply(&self.changes, scenario).map(|()| drop(self.last.replace(scenario.clone())))
    }

    /// These files, and those that the scenarios read.
    pub(crate) fn inputs(&self, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
        files.extend(self.last.borrow().files_read());
        files
    }
}

pub(crate) fn parse<T: DeserializeOwned>(json: &str, place: &str) -> Result<T> {
    // By way of a value, so that no message cites a line of text that the user never saw.
    let value: serde_json::Value = serde_json::from_str(json).map_err(|cause| Error::new(cause).at(place))?;
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
        Some(_) => Error::field(error.path(), error.inner()),
        None => Error::new(error.inner()).at(place),
    })
}
