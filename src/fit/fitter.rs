//! The log beside the engine: plays its requests on a trial fleet, and finds the values of a field
//! at which the simulation and the log agree.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Field;
use crate::engine::{Outcome, simulate};
use crate::logs::Request;
use crate::result::Figure;
use crate::scenario::Config;
use crate::stats::scatter;
use crate::sweep::Progress;
use crate::trace::Trace;

/// Neighbouring requests are not independent, so intervals come from this many blocks of them...
pub(super) const BLOCKS: usize = 20;
/// ...with Student's t for 95%.
pub(super) const T: f64 = 2.093;
/// The fleet sizes that are allowed for while the size is unknown: the range of the `calm` fleet.
const SIZES: [f64; 4] = [16.0, 32.0, 64.0, 1024.0];

/// Each block is ten runs of requests, spread through the log.
pub(super) fn block(index: usize, count: usize) -> usize {
    index / (count / (10 * BLOCKS)).max(1) % BLOCKS
}

/// What came of one request, in the log or in a simulation. An unknown time is NaN.
#[derive(Debug, Clone, Copy)]
pub(super) struct Served {
    pub machine: u32,
    pub cached: Option<u32>,
    pub wait: f32,
    pub ttft: f32,
    pub total: f32,
}

impl Served {
    pub(super) fn logged(request: &Request) -> Self {
        let [wait, ttft, total] = [request.wait_s(), request.ttft_s(), request.total_s()]
            .map(|seconds| seconds.unwrap_or(f64::NAN) as f32);
        Self { machine: request.machine, cached: request.cached_tokens(), wait, ttft, total }
    }
}

/// What comes of each of the trace's requests up to `config.duration`, in order.
pub(super) fn play(config: &Config, trial: u32) -> Vec<Served> {
    let mut served = Vec::new();
    simulate(config, trial, &mut |_: &_, outcome: &Outcome| {
        let [wait, ttft, total] = [outcome.wait, outcome.ttft, outcome.total].map(|time| time.secs() as f32);
        served.push(Served {
            machine: outcome.machine,
            cached: Some(outcome.reuse.cached),
            wait,
            ttft,
            total,
        });
    });
    served
}

/// For each request, whether it shows some sign; `None` if it cannot tell.
pub(super) type Marks = Vec<Option<bool>>;

/// A search along one field, for the value that gives as many marks as the log has.
pub(super) struct Search<'s> {
    /// The values to try, in order, and the one to start from.
    pub grid: &'s [f64],
    pub start: f64,
    pub set: &'s (dyn Fn(&mut Config, f64) + Sync),
    /// The marks must grow more common along the grid.
    pub marks: &'s (dyn Fn(&[Served]) -> Marks + Sync),
}

/// The earlier part of a log, and the fleet as far as it is fitted.
pub(super) struct Fitter<'a> {
    pub requests: &'a [Request],
    pub logged: Vec<Served>,
    pub trace: &'a Trace,
    /// The logged setting before the fit, and now.
    pub base: &'a Config,
    pub config: Config,
    pub fitted: BTreeMap<Field, Figure>,
    pub evidence: BTreeMap<Field, String>,
    /// The user has stated `fleet.machines`.
    pub is_size_given: bool,
    pub progress: &'a Progress,
}

impl Fitter<'_> {
    /// Takes an estimate if it is worth having. `evidence` is what it was made from.
    pub(super) fn offer(&mut self, field: Field, estimate: Figure, evidence: &str) {
        if field.is_told_by(estimate, field.get(self.base)) {
            self.accept(field, estimate, evidence);
        } else {
            self.give_up(field, &format!("too wide a range of values fits {evidence}"));
        }
    }

    pub(super) fn accept(&mut self, field: Field, estimate: Figure, evidence: &str) {
        self.fitted.insert(field, field.rounded(estimate));
        self.evidence.insert(field, evidence.to_owned());
        field.set(&mut self.config, self.fitted[&field].value);
    }

    pub(super) fn give_up(&mut self, field: Field, why: &str) {
        self.evidence.insert(field, why.to_owned());
        self.fitted.remove(&field);
        let idle = self.config.loads[0].rules.idle;
        self.config = Config { duration: self.config.duration, ..self.base.clone() };
        if self.fitted.contains_key(&Field::Idle) {
            self.config.loads[0].rules.idle = idle;
        }
        self.fitted.iter().for_each(|(field, estimate)| field.set(&mut self.config, estimate.value));
    }

    pub(super) fn names_machines(&self) -> bool {
        self.logged.iter().all(|served| served.machine != 0)
    }

    /// The fleet sizes that the log leaves possible, smallest first.
    pub(super) fn sizes(&self) -> Vec<f64> {
        match self.fitted.get(&Field::Machines) {
            Some(size) => vec![size.bounds().0, size.bounds().1],
            None if self.is_size_given => vec![self.base.fleet.machines.into()],
            None => SIZES.into(),
        }
    }

    /// The marks on the log's requests, and their mean on simulations of it.
    pub(super) fn compare(&self, config: &Config, marks: &(dyn Fn(&[Served]) -> Marks + Sync)) -> Counts {
        let logged = marks(&self.logged);
        let by_block = |marks: &Marks| {
            let mut counts = [0.0; BLOCKS];
            for (index, _) in marks.iter().enumerate().filter(|(_, mark)| **mark == Some(true)) {
                counts[block(index, logged.len())] += f64::from(logged[index].is_some());
            }
            counts
        };
        let trials = (40_000 / logged.len()).clamp(2, 8) as u32;
        let run =
            |trial| self.progress.check().map_or([0.0; BLOCKS], |()| by_block(&marks(&play(config, trial))));
        let runs: Vec<_> = (0..trials).into_par_iter().map(run).collect();
        let (trials, observed) = (f64::from(trials), by_block(&logged));
        let gaps: [f64; BLOCKS] =
            std::array::from_fn(|at| runs.iter().map(|run| run[at]).sum::<f64>() / trials - observed[at]);
        let totals: Vec<f64> = runs.iter().map(|run| run.iter().sum()).collect();
        let (cases, simulated) =
            (logged.iter().flatten().count() as f64, totals.iter().sum::<f64>() / trials);
        // Blocks miss what lasts a whole run, such as two keys on one machine, and say little of rare marks.
        let binomial = simulated * (1.0 - simulated / cases.max(1.0));
        let of_one_run = binomial.max(scatter(&totals) / (trials - 1.0)).max(1.0);
        let variance =
            (scatter(&gaps) * BLOCKS as f64 / (BLOCKS - 1) as f64).max(of_one_run * (1.0 + 1.0 / trials));
        Counts { cases, logged: observed.iter().sum(), simulated, margin: T * variance.sqrt() }
    }

    /// The value at which the counts agree, and all at which they differ by no more than chance. An
    /// interval that runs off the grid is open at that end.
    pub(super) fn solve(&self, config: &Config, search: &Search) -> Figure {
        let (grid, last) = (search.grid, search.grid.len() - 1);
        let mut tried = vec![None; grid.len()];
        let mut counts = |at: usize| -> Counts {
            *tried[at].get_or_insert_with(|| {
                let mut config = config.clone();
                (search.set)(&mut config, grid[at]);
                self.compare(&config, search.marks)
            })
        };
        let mut at = grid.partition_point(|value| *value < search.start).min(last);
        // Where the surplus of simulated marks reaches `margins` times the margin, above `floor`.
        let mut crossing = |margins: f64, floor: f64| {
            let mut surplus = |at: usize| {
                let counts = counts(at);
                counts.simulated - counts.logged - margins * counts.margin - floor
            };
            while surplus(at) < 0.0 && at < last {
                at += 1;
            }
            while at > 0 && surplus(at - 1) >= 0.0 {
                at -= 1;
            }
            match surplus(at) {
                here if here < 0.0 => Err((grid[last], here)),
                here if at == 0 => Err((grid[0], here)),
                here => Ok(grid[at] - (grid[at] - grid[at - 1]) * here / (here - surplus(at - 1))),
            }
        };
        // Where no value gives the count, the interval is measured from the end that comes nearest.
        let (value, floor) = crossing(0.0, 0.0).map_or_else(|end| end, |value| (value, 0.0));
        let low = crossing(-1.0, floor.min(0.0)).map_or_else(|(end, _)| (end > grid[0]).then_some(end), Some);
        Figure::new(value, low, crossing(1.0, floor.max(0.0)).ok())
    }

    /// Widens a search's result, so that its interval holds for any fleet size that can explain the log.
    pub(super) fn for_any_size(&self, estimate: Figure, search: &Search) -> Figure {
        let at_size = |&size: &f64| {
            let mut config = self.config.clone();
            Field::Machines.set(&mut config, size);
            let other = self.solve(&config, &Search { start: estimate.value, ..*search });
            (Some(&other.value) != search.grid.last()).then_some(other)
        };
        let sizes = self.sizes();
        let others = [sizes.iter().find_map(at_size), sizes.last().and_then(at_size)];
        others.into_iter().flatten().fold(estimate, |all, other| {
            Figure::new(
                all.value,
                all.low.zip(other.low).map(|(a, b)| a.min(b)),
                all.high.zip(other.high).map(|(a, b)| a.max(b)),
            )
        })
    }
}

/// How many requests bear a mark.
#[derive(Debug, Clone, Copy)]
pub(super) struct Counts {
    /// How many could have borne it.
    pub cases: f64,
    pub logged: f64,
    pub simulated: f64,
    /// How far apart chance alone would put the two, 19 times in 20.
    pub margin: f64,
}

impl Counts {
    /// Whether the log has more marks than chance and a small flaw in the model would give.
    pub(super) fn is_unexplained(&self) -> bool {
        self.logged > 1.25 * self.simulated + self.margin + 0.01 * self.cases
    }
}
