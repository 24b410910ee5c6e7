//! Arguments, as `prefixsim._input` hands them over.

use std::collections::BTreeMap;
use std::path::Path;

use prefixsim::logs::{Log, ReadOptions};
use prefixsim::scenario::Value;
use prefixsim::{Error, Result, Scenario};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

/// A path or a built-in name, a scenario as JSON, or rows as JSON.
#[derive(FromPyObject)]
pub(crate) enum Source {
    Name(String),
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

/// A log's columns, and the size of its blocks.
#[derive(FromPyObject)]
pub(crate) struct Reading(BTreeMap<String, String>, Option<u32>);

impl Source {
    pub(crate) fn is_scenario(&self) -> bool {
        match self {
            Self::Name(name) => Scenario::is_at(Path::new(name)),
            other => matches!(other, Self::Scenario { .. }),
        }
    }

    pub(crate) fn scenario(&self) -> Result<Scenario> {
        match self {
            Self::Name(name) => Scenario::open(name),
            Self::Scenario { scenario } => Scenario::from_json(&parse(scenario, "scenario")?, "scenario"),
            Self::Rows { .. } => Err(Error::new("expected a scenario, which has a `workload`")),
        }
    }

    pub(crate) fn log(&self, options: &ReadOptions) -> Result<Log> {
        match self {
            Self::Name(name) => Log::read(Path::new(name), options),
            Self::Rows { rows } => Log::from_reader("log", rows.as_bytes(), options),
            Self::Scenario { .. } => Err(Error::new("expected a log, not a scenario").help("use `run`")),
        }
    }
}

impl Reading {
    pub(crate) fn options(self) -> ReadOptions {
        ReadOptions { columns: self.0, block_tokens: self.1.unwrap_or(ReadOptions::default().block_tokens) }
    }
}

pub(crate) fn apply(changes: &Changes, scenario: &mut Scenario) -> Result<()> {
    changes.iter().try_for_each(|(path, value)| scenario.set(path, parse::<Value>(value, path)?))
}

pub(crate) fn parse<T: DeserializeOwned>(json: &str, place: &str) -> Result<T> {
    // By way of a value, so that no message cites a line of text that the user never saw.
    let value: serde_json::Value = serde_json::from_str(json).map_err(|cause| Error::new(cause).at(place))?;
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
        Some(_) => Error::field(error.path(), error.inner()),
        None => Error::new(error.inner()).at(place),
    })
}
