//! A result of any command, with its report.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use prefixsim::report::{Chart, Report, default_dir, flat_row};
use prefixsim::result::Cell;
use prefixsim::{Error, Result, RunResult};
use pyo3::prelude::*;
use serde::Serialize;

use crate::call::{call, raise};

type LazyReport = LazyLock<Report, Box<dyn FnOnce() -> Report + Send>>;

#[pyclass(frozen, module = "prefixsim._native")]
pub(crate) struct Outcome {
    /// What `--json` prints.
    #[pyo3(get)]
    json: String,
    /// The folder that the command line would write to.
    #[pyo3(get)]
    folder: PathBuf,
    #[pyo3(get)]
    notes: Vec<String>,
    cells: Vec<Cell>,
    report: Arc<LazyReport>,
}

impl Outcome {
    /// `parts` gives the result's name, cells and notes.
    pub(crate) fn new<T: Serialize + Send + 'static>(
        result: T,
        parts: impl FnOnce(&T) -> (String, &[Cell], &[String]),
        report: fn(&T) -> Report,
    ) -> Result<Self> {
        let (name, cells, notes) = parts(&result);
        Ok(Self {
            json: serde_json::to_string(&result).map_err(Error::new)?,
            folder: default_dir(&name),
            notes: notes.to_vec(),
            cells: cells.to_vec(),
            report: Arc::new(LazyLock::new(Box::new(move || report(&result)))),
        })
    }

    pub(crate) fn of_run(result: RunResult) -> Result<Self> {
        Self::new(result, |run| (run.name().to_owned(), &run.cells, &run.notes), Report::of_run)
    }

    fn chart(&self, index: usize) -> &Chart {
        &self.report.charts[index]
    }
}

#[pymethods]
impl Outcome {
    /// The rows of `results.csv`, as JSON.
    fn rows(&self, py: Python<'_>) -> PyResult<String> {
        let rows = || serde_json::to_string(&self.cells.iter().map(flat_row).collect::<Vec<_>>());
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

    fn write(&self, py: Python<'_>, folder: PathBuf) -> PyResult<Vec<PathBuf>> {
        let report = self.report.clone();
        call(py, None, move |_| report.write(&folder))
    }
}
