//! A result of any command, with its report.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use prefixsim::report::{Chart, Explained, Report, flat_row};
use prefixsim::result::Cell;
use prefixsim::{Error, Result, RunResult};
use pyo3::prelude::*;
use serde::Serialize;

use crate::call::{call, raise};

type LazyReport = LazyLock<Report, Box<dyn FnOnce() -> Report + Send>>;

/// What is kept of a result beside its report.
pub(crate) struct Summary {
    /// Of the folder that the command line would write to.
    name: String,
    /// What `--json` prints.
    json: String,
    cells: Vec<Cell>,
    notes: Vec<String>,
    /// The files that were read, which writing the report must not replace.
    inputs: Vec<PathBuf>,
}

impl Summary {
    pub(crate) fn new(
        name: String,
        result: &impl Serialize,
        cells: &[Cell],
        notes: &[String],
        inputs: Vec<PathBuf>,
    ) -> Result<Self> {
        let json = serde_json::to_string(result).map_err(Error::new)?;
        Ok(Self { name, json, cells: cells.to_vec(), notes: notes.to_vec(), inputs })
    }
}

#[pyclass(frozen, module = "prefixsim._native")]
pub(crate) struct Outcome {
    summary: Summary,
    report: Arc<LazyReport>,
}

impl Outcome {
    /// The report is made only if it is asked for.
    pub(crate) fn new(summary: Summary, report: impl FnOnce() -> Report + Send + 'static) -> Self {
        Self { summary, report: Arc::new(LazyLock::new(Box::new(report))) }
    }

    pub(crate) fn of_run(result: RunResult, inputs: Vec<PathBuf>) -> Result<Self> {
        let name = result.name().to_owned();
        let summary = Summary::new(name, &Explained::new(&result), &result.cells, &result.notes, inputs)?;
        Ok(Self::new(summary, move || Report::of_run(&result)))
    }

    fn chart(&self, index: usize) -> &Chart {
        &self.report.charts[index]
    }
}

#[pymethods]
impl Outcome {
    #[getter]
    fn json(&self) -> &str {
        &self.summary.json
    }

    #[getter]
    fn notes(&self) -> Vec<String> {
        self.summary.notes.clone()
    }

    /// The rows of `results.csv`, as JSON.
    fn rows(&self, py: Python<'_>) -> PyResult<String> {
        let rows = || serde_json::to_string(&self.summary.cells.iter().map(flat_row).collect::<Vec<_>>());
        py.detach(rows).map_err(|cause| raise(Error::new(cause)))
    }

    fn text(&self, py: Python<'_>) -> String {
        py.detach(|| self.report.terminal())
    }

    fn html(&self, py: Python<'_>) -> String {
        py.detach(|| self.report.html())
    }

    fn chart_names(&self, py: Python<'_>) -> Vec<String> {
        py.detach(|| self.report.charts.iter().map(|chart| chart.name.clone()).collect())
    }

    fn svg(&self, py: Python<'_>, index: usize) -> String {
        py.detach(|| self.chart(index).svg())
    }

    fn png(&self, py: Python<'_>, index: usize) -> Vec<u8> {
        py.detach(|| self.chart(index).png())
    }

    fn write(&self, py: Python<'_>, folder: Option<PathBuf>) -> PyResult<Vec<PathBuf>> {
        let (report, name, inputs) =
            (self.report.clone(), self.summary.name.clone(), self.summary.inputs.clone());
        call(py, None, move |_| {
            let folder = folder.unwrap_or_else(|| report.free_dir(&name, &inputs));
            report.write_keeping(&folder, &inputs)
        })
    }
}
