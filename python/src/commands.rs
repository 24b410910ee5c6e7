//! `plan`, `check` and `replay`, as the command line calls them.

use std::path::Path;

use prefixsim::Error;
use prefixsim::check::Subject;
use prefixsim::logs::ReadOptions;
use prefixsim::plan::Flags;
use prefixsim::replay::ReplayOptions;
use prefixsim::report::Report;
use pyo3::prelude::*;

use crate::call::{Threads, call};
use crate::input::{Changes, Reading, Source, apply, parse};
use crate::outcome::Outcome;

#[pyfunction]
pub(crate) fn plan(
    py: Python<'_>,
    source: Option<Source>,
    flags: String,
    targets: String,
    reading: Reading,
    changes: Changes,
    threads: Threads,
) -> PyResult<Outcome> {
    call(py, threads, move |progress| {
        let (flags, reading): (Flags, _) = (parse(&flags, "plan")?, reading.options());
        let mut scenario = match &source {
            Some(log) if !log.is_scenario() => flags.scenario_of_log(&log.log(&reading)?, &reading)?,
            _ if reading != ReadOptions::default() => {
                return Err(Error::new("`columns` and `block_tokens` are for a log")
                    .help("a scenario's workload has fields of those names"));
            }
            Some(source) => source.scenario().and_then(|mut read| flags.apply(&mut read).map(|()| read))?,
            None => flags.scenario()?,
        };
        apply(&changes, &mut scenario)?;
        let plan = prefixsim::plan::run(&scenario, &parse(&targets, "plan")?, progress)?;
        let prefix = if source.is_some() { "plan-" } else { "" };
        Outcome::new(
            plan,
            |plan| (format!("{prefix}{}", plan.name()), &plan.cells, &plan.notes),
            Report::of_plan,
        )
    })
}

/// The result as JSON, and as text. `key` is read only where there is no `source`.
#[pyfunction]
pub(crate) fn check(
    py: Python<'_>,
    source: Option<Source>,
    key: String,
    options: String,
) -> PyResult<(String, String)> {
    call(py, None, move |_| {
        let subject = match &source {
            None => Subject::Key(&key),
            Some(Source::Name(name)) => Subject::Path(Path::new(name)),
            Some(Source::Rows { rows }) => Subject::Requests(rows),
            Some(scenario) => Subject::Scenario(&scenario.scenario()?),
        };
        let result = prefixsim::check::check(subject, &parse(&options, "check")?)?;
        Ok((serde_json::to_string(&result).map_err(Error::new)?, result.to_string()))
    })
}

/// `options` are the model, `observed_only` and `show_keys`.
#[pyfunction]
pub(crate) fn replay(
    py: Python<'_>,
    log: Source,
    options: (Option<String>, bool, bool),
    reading: Reading,
    changes: Changes,
    threads: Threads,
) -> PyResult<Outcome> {
    call(py, threads, move |progress| {
        let (log, (model, observed_only, show_keys)) = (log.log(&reading.options())?, options);
        let options = ReplayOptions { model, observed_only, show_keys };
        let result =
            prefixsim::replay::replay(&log, &options, |scenario| apply(&changes, scenario), progress)?;
        Outcome::new(
            result,
            |log| (format!("replay-{}", log.name), &log.cells, &log.notes),
            Report::of_replay,
        )
    })
}
