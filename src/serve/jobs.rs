//! Work off the server's thread: bounded, cancelled when the page hangs up, and remembered.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;

use super::view::View;
use crate::result::Cell;
use crate::scenario::{Config, Study};
use crate::sweep::Progress;
use crate::{Error, Result, RunResult, compare};

const JOBS_IN_A_LANE: usize = 3;
const MOST_THREADS: usize = 8;
const REMEMBERED: usize = 64;
/// Where a trial of every cell has more requests than this, the first answer leaves most of the chart out.
const LARGE_CHART: f64 = 1e6;
/// The round whose figures are those of `prefixsim run`, whatever the size of the study.
pub(super) const LAST_ROUND: u32 = u32::MAX;

/// A view's figures after some rounds, each more exact than the one before.
pub(super) struct Refinement {
    pub result: RunResult,
    pub round: u32,
    /// The result is exactly that of `prefixsim run`.
    pub is_final: bool,
    /// The index in the study of the result's first cell.
    pub first: usize,
}

impl Refinement {
    /// The study's cell with this index, if it has been run.
    pub(super) fn cell(&self, index: usize) -> Option<&Cell> {
        self.result.cells.get(index.checked_sub(self.first)?)
    }
}

/// First answers have a lane of their own, so that they never wait for long runs.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Quick,
    Long,
}

pub(super) struct Jobs {
    lanes: [Arc<Semaphore>; 2],
    /// The most exact figures of each recent view, oldest first.
    results: Mutex<VecDeque<(String, Arc<Refinement>)>>,
}

/// The server drops a request's future when its connection closes.
struct CancelOnDrop(Arc<Progress>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Jobs {
    pub(super) fn new() -> Self {
        Self {
            lanes: std::array::from_fn(|_| Arc::new(Semaphore::new(JOBS_IN_A_LANE))),
            results: Mutex::default(),
        }
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        job: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.lanes[lane as usize].clone().acquire_owned().await.map_err(Error::new)?;
        let progress = Arc::new(Progress::default());
        let _guard = CancelOnDrop(progress.clone());
        let work = move || {
            let _permit = permit;
            job(&progress)
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::new)?
    }

    /// The figures of this round, or of a later one if they are known.
    pub(super) fn refine(&self, view: &View, round: u32, progress: &Progress) -> Result<Arc<Refinement>> {
        let identity = view.identity();
        let lock = || self.results.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().iter().find(|known| known.0 == identity).map(|known| known.1.clone());
        if let Some(known) = known.filter(|known| known.is_final || known.round >= round) {
            return Ok(known);
        }
        let cells = &view.study.cells;
        if round == 0
            && view.lesson.is_none()
            && cells.iter().map(Config::work_per_trial).sum::<f64>() > LARGE_CHART
        {
            // With a neighbour, because a run of one cell also tries every measured fleet.
            let first = view.current_cell().saturating_sub(1);
            let part =
                Study { cells: cells[first..].iter().take(2).cloned().collect(), ..view.study.clone() };
            let (result, _) = on_own_threads(|| compare::refine(&part, 0, progress))?;
            return Ok(Arc::new(Refinement { result, round, is_final: false, first }));
        }
        let (result, is_final) = on_own_threads(|| compare::refine(&view.study, round, progress))?;
        let refinement = Arc::new(Refinement { result, round, is_final, first: 0 });
        let mut results = lock();
        results.retain(|known| known.0 != identity || known.1.round > round);
        results.push_back((identity, refinement.clone()));
        if results.len() > REMEMBERED {
            results.pop_front();
        }
        Ok(refinement)
    }
}

/// In a shared pool, a new job would wait until the earlier ones had no work left.
pub(super) fn on_own_threads<T: Send>(job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::new)?.install(job)
}
