//! A resolved scenario, run here or cut into tasks for other processes.
//!
//! A task holds its cells with every file already read, so a worker opens and resolves nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use prefixsim::result::{Cell, Jackknife};
use prefixsim::scenario::{self, Config};
use prefixsim::stats::Tally;
use prefixsim::trace::Trace;
use prefixsim::{Error, Result, sweep};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use serde::{Deserialize, Serialize};

use crate::call::{Threads, call, call_while, raise};
use crate::input::{Changes, Source, apply};
use crate::outcome::Outcome;

/// A whole cell, or one batch of its trials.
#[derive(Serialize, Deserialize)]
struct Piece {
    config: Config,
    batch: Option<u32>,
    /// For each workload, the number of the trace that it plays.
    traces: Vec<Option<usize>>,
}

/// A whole cell is summarised where it ran, since its tallies are far larger than its figures.
#[derive(Serialize, Deserialize)]
enum Done {
    /// With what pairs each of its figures, which a cell does not store.
    Cell(Box<Cell>, Vec<Jackknife>),
    Batch(Box<Tally>),
}

#[pyclass(frozen, module = "prefixsim._native")]
pub(crate) struct Study {
    study: Arc<scenario::Study>,
    traces: Vec<Arc<Trace>>,
    /// [`Piece::traces`] for each cell.
    played: Vec<Vec<Option<usize>>>,
    threads: Threads,
    /// The files that the scenario read.
    inputs: Vec<PathBuf>,
}

#[pymethods]
impl Study {
    #[new]
    fn new(py: Python<'_>, scenario: Source, changes: Changes, threads: Threads) -> PyResult<Self> {
        let (study, inputs) = call(py, threads, move |_| {
            let mut scenario = scenario.scenario()?;
            apply(&changes, &mut scenario)?;
            Ok((Arc::new(scenario.resolve()?), scenario.files_read()))
        })?;
        let (mut traces, mut numbers) = (Vec::new(), BTreeMap::new());
        let mut number = |trace: &Arc<Trace>| {
            *numbers.entry(Arc::as_ptr(trace)).or_insert_with(|| {
                traces.push(trace.clone());
                traces.len() - 1
            })
        };
        let cells = study.cells.iter();
        let played = cells
            .map(|config| config.loads.iter().map(|load| load.trace.as_ref().map(&mut number)).collect())
            .collect();
        Ok(Self { study, traces, played, threads, inputs })
    }

    fn run(&self, py: Python<'_>) -> PyResult<Outcome> {
        let (study, inputs) = (self.study.clone(), self.inputs.clone());
        call(py, self.threads, move |progress| Outcome::of_run(sweep::run(&study, progress)?, inputs))
    }

    /// Each cell's batches, its work in requests, and the requests in its traces.
    fn sizes(&self) -> Vec<(u32, f64, usize)> {
        let size = |config: &Config| {
            let traced = config.loads.iter().flat_map(|load| &load.trace).map(|trace| trace.requests.len());
            (sweep::batches(config), f64::from(config.trials) * config.work_per_trial(), traced.sum())
        };
        self.study.cells.iter().map(size).collect()
    }

    /// The task for some pieces, each a cell and a batch, and the numbers of the traces that it needs.
    fn task(&self, pieces: Vec<(usize, Option<u32>)>) -> PyResult<(String, Vec<usize>)> {
        let piece = |(cell, batch): (usize, _)| Piece {
            config: self.study.cells[cell].clone(),
            batch,
            traces: self.played[cell].clone(),
        };
        let pieces: Vec<Piece> = pieces.into_iter().map(piece).collect();
        let mut needed: Vec<usize> =
            pieces.iter().flat_map(|piece| &piece.traces).flatten().copied().collect();
        needed.sort_unstable();
        needed.dedup();
        Ok((serde_json::to_string(&pieces).map_err(Error::new).map_err(raise)?, needed))
    }

    fn trace(&self, py: Python<'_>, number: usize) -> PyResult<Vec<u8>> {
        py.detach(|| postcard::to_stdvec(&*self.traces[number])).map_err(Error::new).map_err(raise)
    }

    /// The result, from the answers to tasks that cover every cell and batch in order.
    fn finish(&self, py: Python<'_>, answers: Vec<PyBackedStr>) -> PyResult<Outcome> {
        let (study, inputs) = (self.study.clone(), self.inputs.clone());
        call(py, self.threads, move |progress| {
            let (mut cells, mut batches) = (Vec::new(), Vec::new());
            for answer in answers {
                progress.check()?;
                for done in serde_json::from_str::<Vec<Done>>(&answer).map_err(Error::new)? {
                    let config = &study.cells[cells.len()];
                    match done {
                        Done::Cell(mut cell, jackknives) => {
                            for (figure, jackknife) in cell.figures_mut().into_iter().zip(jackknives) {
                                figure.jackknife = jackknife;
                            }
                            cells.push(*cell);
                        }
                        Done::Batch(tally) => batches.push(*tally),
                    }
                    if batches.len() == sweep::batches(config) as usize {
                        cells.push(sweep::merge_batches(config, &std::mem::take(&mut batches)));
                    }
                }
            }
            Outcome::of_run(sweep::finish(&study, cells, progress)?, inputs)
        })
    }
}

/// Answers a task on one thread, since the executor decides how many run at once. It calls
/// `carry_on` now and then, and gives up if that raises.
#[pyfunction]
pub(crate) fn answer(
    py: Python<'_>,
    task: PyBackedStr,
    traces: BTreeMap<usize, PyBackedBytes>,
    carry_on: Py<PyAny>,
) -> PyResult<String> {
    let carry_on = move |py: Python<'_>| py.check_signals().and_then(|()| carry_on.call0(py).map(drop));
    call_while(py, Threads::from(std::num::NonZeroUsize::MIN), carry_on, move |progress| {
        let unpack = |(&number, bytes): (&usize, &PyBackedBytes)| {
            Ok((number, Arc::new(postcard::from_bytes::<Trace>(bytes).map_err(Error::new)?)))
        };
        let traces = traces.iter().map(unpack).collect::<Result<BTreeMap<_, _>>>()?;
        let mut pieces: Vec<Piece> = serde_json::from_str(&task).map_err(Error::new)?;
        for Piece { config, traces: played, .. } in &mut pieces {
            for (load, number) in config.loads.iter_mut().zip(played) {
                load.trace = number.map(|number| traces[&number].clone());
            }
        }
        let mut done = Vec::new();
        // Neighbouring cells run faster together.
        for alike in pieces.chunk_by(|a, b| a.batch.is_none() && b.batch.is_none()) {
            if let [Piece { config, batch: Some(batch), .. }] = alike {
                done.push(Done::Batch(sweep::run_batch(config, *batch, progress)?.into()));
            } else {
                let configs: Vec<Config> = alike.iter().map(|piece| piece.config.clone()).collect();
                done.extend(sweep::run_cells(&configs, progress)?.into_iter().map(|mut cell| {
                    let jackknives = cell.figures_mut().iter().map(|figure| figure.jackknife).collect();
                    Done::Cell(cell.into(), jackknives)
                }));
            }
        }
        serde_json::to_string(&done).map_err(Error::new)
    })
}
