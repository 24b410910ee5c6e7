//! Monte Carlo: every trial of every cell, on all threads.
//!
//! The unit of work is a batch: every twentieth trial of one cell, in order. Batches may run anywhere
//! and in any order, even in other processes, and still give the same result to the last bit.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rayon::prelude::*;

use crate::catalog::Fleet;
use crate::engine::{CHECK_EVERY, simulate};
use crate::result::{CalmCheck, Cell, FORMAT, RunResult};
use crate::scenario::{Config, Study};
use crate::stats::{BATCHES, Merge, Recorder, Tally, summarise};
use crate::units::Slots;
use crate::{Error, Result};

/// Lets another thread follow a run, or stop it.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// About how much is done, in the units of [`Study::work`].
    pub fn done(&self) -> u64 {
        self.done.load(Relaxed)
    }

    /// Makes the run return an error within a millisecond or so.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// An error once the run has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::new("the run was cancelled")) } else { Ok(()) }
    }
}

/// Runs every cell, on rayon's current thread pool.
pub fn run(study: &Study, progress: &Progress) -> Result<RunResult> {
    let cells = study
        .cells
        .par_iter()
        .with_max_len(1)
        .map(|config| run_cell(config, progress))
        .collect::<Result<_>>()?;
    finish(study, cells, progress)
}

/// Runs every trial of one cell.
pub fn run_cell(config: &Config, progress: &Progress) -> Result<Cell> {
    let each =
        (0..batches(config)).into_par_iter().with_max_len(1).map(|batch| run_batch(config, batch, progress));
    Ok(merge_batches(config, &each.collect::<Result<Vec<_>>>()?))
}

/// How many batches a cell has.
pub fn batches(config: &Config) -> u32 {
    config.trials.min(BATCHES)
}

/// Runs one of a cell's batches.
pub fn run_batch(config: &Config, batch: u32, progress: &Progress) -> Result<Tally> {
    let mut tally = Tally::default();
    let (work, reported) = (config.work_per_trial() as u64, std::cell::Cell::new(0));
    let report = |done: u64| progress.done.fetch_add(done - reported.replace(done), Relaxed);
    let cancelled = || {
        report(work.min(reported.get() + u64::from(CHECK_EVERY)));
        progress.check().is_err()
    };
    for trial in (batch..config.trials).step_by(BATCHES as usize) {
        progress.check()?;
        reported.set(0);
        let mut recorder = Recorder::new(config, trial, &cancelled);
        simulate(config, trial, &mut recorder);
        tally.merge(&recorder.finish());
        report(work);
    }
    progress.check().map(|()| tally)
}

/// A cell's figures, from all its batches in order.
pub fn merge_batches(config: &Config, batches: &[Tally]) -> Cell {
    summarise(config, batches)
}

/// The result, from all the study's cells in order.
pub fn finish(study: &Study, cells: Vec<Cell>, progress: &Progress) -> Result<RunResult> {
    Ok(RunResult {
        format: FORMAT,
        scenario: study.scenario.clone(),
        on_calm_fleet: on_calm_fleet(study, &cells, progress)?,
        cells,
        assumptions: study.assumptions.clone(),
        notes: study.notes.clone(),
    })
}

/// A tail on `"tight"` slots rests on a hypothesis, so the worst is tried without it.
fn on_calm_fleet(study: &Study, cells: &[Cell], progress: &Progress) -> Result<Option<CalmCheck>> {
    let tail = |index: &usize| cells[*index].figures.ttft_s.p95.figure.value;
    let tight = (0..cells.len()).rev().filter(|&index| cells[index].setup.tight);
    let Some(cell) = tight.max_by(|a, b| tail(a).total_cmp(&tail(b))) else { return Ok(None) };
    let mut config = study.cells[cell].clone();
    config.slots = config.slots.max(Fleet::load("calm")?.slots.get().copied().unwrap_or_default());
    (config.fleet.slots, config.trials) = (Slots::Is(config.slots), batches(&config));
    Ok(Some(CalmCheck { cell, ttft_s: run_cell(&config, progress)?.figures.ttft_s }))
}
