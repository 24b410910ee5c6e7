//! Monte Carlo: every trial of every cell, on all threads.
//!
//! The unit of work is a batch: every twentieth trial of one cell, in order. Batches may run anywhere
//! and in any order, even in other processes, and still give the same result to the last bit.

mod other_fleets;
mod reruns;

use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rayon::prelude::*;

pub use self::other_fleets::{add_fleet_ranges, fleet_range};
use crate::engine::{CHECK_EVERY, simulate_together};
use crate::result::{Cell, FORMAT, RunResult};
use crate::scenario::{Config, Study};
use crate::stats::{BATCHES, Merge, Recorder, Tally, summarise};
use crate::{Error, Result, memory};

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

/// The most cells that run together. Each holds a fleet's state while they do.
const MOST_TOGETHER: usize = 10;
/// Fewer do where their trials would hold more requests than this.
const MOST_REQUESTS_TOGETHER: f64 = 4e6;

/// Runs every cell, on rayon's current thread pool.
pub fn run(study: &Study, progress: &Progress) -> Result<RunResult> {
    finish(study, run_cells(&study.cells, progress)?, progress)
}

/// Runs every trial of some cells. Neighbours that share their traffic have it drawn once.
pub fn run_cells(configs: &[Config], progress: &Progress) -> Result<Vec<Cell>> {
    // Few trials of many cells must still keep every thread busy.
    let all_batches: u32 = configs.iter().map(batches).sum();
    let most = MOST_TOGETHER.min(all_batches as usize / (4 * rayon::current_num_threads()));
    let groups = configs.chunk_by(Config::shares_traffic_with).flat_map(|alike| {
        let fit = (MOST_REQUESTS_TOGETHER / alike[0].requests_per_trial()) as usize;
        let fit_in_memory = (memory::available() / 4.0 / alike[0].bytes_per_trial()) as usize;
        alike.chunks(most.min(fit).min(fit_in_memory).max(1))
    });
    let groups: Vec<_> = groups.collect();
    let cells = groups.par_iter().with_max_len(1).map(|group| run_together(group, progress));
    Ok(cells.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Runs every trial of one cell.
pub fn run_cell(config: &Config, progress: &Progress) -> Result<Cell> {
    Ok(run_together(slice::from_ref(config), progress)?.remove(0))
}

fn run_together(group: &[Config], progress: &Progress) -> Result<Vec<Cell>> {
    let each = (0..batches(&group[0])).into_par_iter().with_max_len(1);
    let mut by_cell = vec![Vec::new(); group.len()];
    for tallies in each.map(|batch| run_batch_together(group, batch, progress)).collect::<Result<Vec<_>>>()? {
        by_cell.iter_mut().zip(tallies).for_each(|(batches, tally)| batches.push(tally));
    }
    Ok(group.par_iter().zip(by_cell).map(|(config, batches)| merge_batches(config, &batches)).collect())
}

/// How many batches a cell has.
pub fn batches(config: &Config) -> u32 {
    config.trials.min(BATCHES)
}

/// Runs one of a cell's batches.
pub fn run_batch(config: &Config, batch: u32, progress: &Progress) -> Result<Tally> {
    Ok(run_batch_together(slice::from_ref(config), batch, progress)?.remove(0))
}

fn run_batch_together(group: &[Config], batch: u32, progress: &Progress) -> Result<Vec<Tally>> {
    let bytes = group.iter().map(Config::bytes_per_trial).sum();
    let _memory = memory::reserve(bytes, memory::available() - group[0].bytes_of_traces());
    let mut tallies = vec![Tally::default(); group.len()];
    let (work, reported) =
        (group.iter().map(Config::work_per_trial).sum::<f64>() as u64, std::cell::Cell::new(0));
    let report = |done: u64| progress.done.fetch_add(done - reported.replace(done), Relaxed);
    let cancelled = || {
        report(work.min(reported.get() + u64::from(CHECK_EVERY)));
        progress.check().is_err()
    };
    for trial in (batch..group[0].trials).step_by(BATCHES as usize) {
        progress.check()?;
        reported.set(0);
        let mut recorders: Vec<_> =
            group.iter().map(|config| Recorder::new(config, trial, &cancelled)).collect();
        simulate_together(group, trial, &mut recorders);
        tallies.iter_mut().zip(recorders).for_each(|(tally, recorder)| tally.merge(&recorder.finish()));
        report(work);
    }
    progress.check().map(|()| tallies)
}

/// A cell's figures, from all its batches in order.
pub fn merge_batches(config: &Config, batches: &[Tally]) -> Cell {
    summarise(config, batches)
}

/// The result, from all the study's cells in order.
pub fn finish(study: &Study, mut cells: Vec<Cell>, progress: &Progress) -> Result<RunResult> {
    reruns::size_without_limit(study, &mut cells, progress)?;
    let mut result = RunResult {
        format: FORMAT,
        scenario: study.scenario.clone(),
        cells,
        on_calm_fleet: None,
        on_measured_fleet: None,
        other_answers: reruns::other_answers(study, progress)?,
        fleet_ranges: Vec::new(),
        assumptions: study.assumptions.clone(),
        notes: study.notes.clone(),
    };
    other_fleets::try_without_tight_slots(study, &mut result, progress)?;
    if study.cells.len() == 1 && other_fleets::is_range_cheap(&study.cells[0]) {
        add_fleet_ranges(study, &mut result, progress)?;
    }
    Ok(result)
}
