//! `plan`, `check`, `replay` and `fit`, as the command line calls them.

use std::path::{Path, PathBuf};

use prefixsim::check::Subject;
use prefixsim::logs::ReadOptions;
use prefixsim::plan::{Flags, run_on_log, run_with};
use prefixsim::replay::ReplayOptions;
use prefixsim::report::Report;
use prefixsim::{Error, Result, Scenario};
use pyo3::prelude::*;

use crate::call::{Threads, call};
use crate::input::{Adjuster, Changes, Source, parse, read_options};
use crate::outcome::{Outcome, Summary};

/// The keywords of `plan`, each group as JSON.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct PlanKeywords {
    flags: String,
    targets: String,
    options: String,
    reading: String,
}

#[pyfunction]
pub(crate) fn plan(
    py: Python<'_>,
    source: Option<Source>,
    keywords: PlanKeywords,
    changes: Changes,
    threads: Threads,
) -> PyResult<Outcome> {
    call(py, threads, move |progress| {
        let (flags, reading): (Flags, _) =
            (parse(&keywords.flags, "plan")?, read_options(&keywords.reading)?);
        let (targets, options) = (parse(&keywords.targets, "plan")?, parse(&keywords.options, "plan")?);
        let adjuster = Adjuster::new(changes);
        let (plan, files) = match &source {
            Some(log) if log.is_log() => {
                let log = log.log(&reading)?;
                let adjust = |scenario: &mut Scenario| adjuster.adjust(scenario);
                (run_on_log((&log, &reading), &flags, adjust, &targets, &options, progress)?, log.files)
            }
            _ if reading != ReadOptions::default() => {
                return Err(Error::new(
                    "`columns`, `block_tokens` and the other reading keywords are for a log",
                )
                .help("a scenario's workload has `columns` and `block_tokens`"));
            }
            _ => {
                let (mut scenario, files) = scenario_to_plan(source.as_ref(), &flags)?;
                adjuster.adjust(&mut scenario)?;
                (run_with(&scenario, &targets, &options, progress)?, files)
            }
        };
        let name = format!("{}{}", if source.is_some() { "plan-" } else { "" }, plan.name());
        let summary = Summary::new(name, &plan, &plan.cells, &plan.notes, adjuster.inputs(files))?;
        Ok(Outcome::new(summary, move || Report::of_plan(&plan)))
    })
}

/// The scenario, and the file of requests that it was made from, if it was.
fn scenario_to_plan(source: Option<&Source>, flags: &Flags) -> Result<(Scenario, Vec<PathBuf>)> {
    match source {
        None => Ok((flags.scenario()?, Vec::new())),
        Some(Source::Name(name)) if !Scenario::is_at(Path::new(name)) => {
            Ok((flags.scenario_of_requests(Path::new(name))?, vec![name.into()]))
        }
        Some(source) => {
            let mut scenario = source.scenario()?;
            flags.apply(&mut scenario).map(|()| (scenario, Vec::new()))
        }
    }
}

/// The result as JSON, as text and as Markdown. `key` is read only where there is no `source`.
#[pyfunction]
pub(crate) fn check(
    py: Python<'_>,
    source: Option<Source>,
    key: String,
    options: String,
) -> PyResult<(String, String, String)> {
    call(py, None, move |_| {
        let subject = match &source {
            None => Subject::Key(&key),
            Some(Source::Name(name)) => Subject::Path(Path::new(name)),
            Some(Source::Rows { rows }) => Subject::Requests(rows),
            Some(scenario) => Subject::Scenario(&scenario.scenario()?),
        };
        let result = prefixsim::check::check(subject, &parse(&options, "check")?)?;
        Ok((serde_json::to_string(&result).map_err(Error::new)?, result.to_string(), result.markdown()))
    })
}

/// `options` are the model, `observed_only` and `show_keys`.
#[pyfunction]
pub(crate) fn replay(
    py: Python<'_>,
    log: Source,
    options: (Option<String>, bool, bool),
    reading: String,
    changes: Changes,
    threads: Threads,
) -> PyResult<Outcome> {
    call(py, threads, move |progress| {
        let (log, (model, observed_only, show_keys)) = (log.log(&read_options(&reading)?)?, options);
        let (options, adjuster) = (ReplayOptions { model, observed_only, show_keys }, Adjuster::new(changes));
        let result =
            prefixsim::replay::replay(&log, &options, |scenario| adjuster.adjust(scenario), progress)?;
        let name = format!("replay-{}", result.name);
        let summary = Summary::new(name, &result, &result.cells, &result.notes, adjuster.inputs(log.files))?;
        Ok(Outcome::new(summary, move || Report::of_replay(&result)))
    })
}

#[pyfunction]
pub(crate) fn fit(
    py: Python<'_>,
    log: Source,
    model: Option<String>,
    reading: String,
    changes: Changes,
    threads: Threads,
) -> PyResult<Outcome> {
    call(py, threads, move |progress| {
        let (log, adjuster) = (log.log(&read_options(&reading)?)?, Adjuster::new(changes));
        let result =
            prefixsim::fit::fit(&log, model.as_deref(), |scenario| adjuster.adjust(scenario), progress)?;
        let name = format!("fit-{}", result.name);
        let summary = Summary::new(name, &result, &[], &result.notes, adjuster.inputs(log.files))?;
        Ok(Outcome::new(summary, move || Report::of_fit(&result)))
    })
}
