//! Work off the server's thread: bounded, cancelled when the page hangs up, and remembered.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;

use super::view::View;
use crate::report::format::Unit;
use crate::scenario::{Config, Study};
use crate::sweep::{self, Progress};
use crate::{Error, Result, RunResult};

/// Limits in requests. A trial's memory grows at worst with its length, so this bounds that too.
const LONGEST_TRIAL: f64 = 1e6;
const LARGEST_RUN: f64 = 25e6;
const FIRST_ANSWER: f64 = 120e3;
/// Each answer has this many times the trials of the one before.
const GROWTH: u32 = 5;
const JOBS_IN_A_LANE: usize = 3;
const MOST_THREADS: usize = 8;
const REMEMBERED: usize = 64;

pub(super) fn check_trial(config: &Config) -> Result<()> {
    within("one trial", config.work_per_trial(), LONGEST_TRIAL)
}

/// The study's own trials, or as many as the page's budget pays for.
pub(super) fn affordable_trials(study: &Study) -> Result<u32> {
    study.cells.iter().try_for_each(check_trial)?;
    within("one trial of each point", round(study), LARGEST_RUN)?;
    let own = study.cells.iter().map(|cell| cell.trials).max().unwrap_or(1);
    Ok(own.min((LARGEST_RUN / round(study)) as u32))
}

/// The work in one trial of every cell.
fn round(study: &Study) -> f64 {
    study.cells.iter().map(Config::work_per_trial).sum()
}

fn within(what: &str, work: f64, limit: f64) -> Result<()> {
    if work <= limit {
        return Ok(());
    }
    let [work, limit] = [work, limit].map(|count| Unit::Number.format(count));
    Err(Error::new(format!(
        "too large for the page: {what} would be {work} requests, over its limit of {limit}"
    ))
    .help("lower the rate, or use `prefixsim run`, which takes far larger runs"))
}

/// First answers have a lane of their own, so that they never wait for long runs.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Quick,
    Long,
}

pub(super) struct Jobs {
    lanes: [Arc<Semaphore>; 2],
    /// The most exact result of each recent view, oldest first.
    results: Mutex<VecDeque<(String, Arc<RunResult>)>>,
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

    /// A result with more than `seen` trials, or with all of them. Each is a whole run of its own,
    /// so the command line can repeat any of them exactly.
    pub(super) fn refine(&self, view: &View, seen: u32, progress: &Progress) -> Result<Arc<RunResult>> {
        let (identity, all) = (view.identity(), view.all_trials);
        let lock = || self.results.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().iter().find(|known| known.0 == identity).map(|known| known.1.clone());
        if let Some(known) = known.filter(|known| trials(known) > seen.min(all - 1)) {
            return Ok(known);
        }
        let first = ((FIRST_ANSWER / round(&view.study)) as u32).max(1);
        let next = if seen.saturating_mul(2 * GROWTH) > all { all } else { first.max(seen * GROWTH) };
        let result = Arc::new(run_on_own_threads(&view.scenario(next.min(all))?.resolve()?, progress)?);
        let mut results = lock();
        results.retain(|known| known.0 != identity || trials(&known.1) > trials(&result));
        results.push_back((identity, result.clone()));
        if results.len() > REMEMBERED {
            results.pop_front();
        }
        Ok(result)
    }
}

pub(super) fn trials(result: &RunResult) -> u32 {
    result.cells[0].trials
}

/// In a shared pool, a new job would wait until the earlier ones had no work left.
fn run_on_own_threads(study: &Study, progress: &Progress) -> Result<RunResult> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::new)?;
    pool.install(|| sweep::run(study, progress))
}
