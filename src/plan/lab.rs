//! Runs choices side by side: on one horizon and the same traffic, within a budget of requests.

use rayon::prelude::*;

use super::choice::{Choice, Space, has_sequels};
use super::targets::{Shortfall, Targets};
use super::today::Today;
use crate::result::Cell;
use crate::scenario::{Config, Table, Value};
use crate::stats::{BATCHES, Tally};
use crate::sweep::{self, Progress};
use crate::units::{Limit, Time};
use crate::{Result, Scenario, document};

/// What one look at a choice may cost, in single-turn requests: this many for each RPM, within bounds.
const LOOK: (f64, [f64; 2]) = (400.0, [220_000.0, 800_000.0]);
/// The same for a glance at another assumption. A plan takes some 25 looks and 70 glances.
const GLANCE: (f64, [f64; 2]) = (100.0, [120_000.0, 200_000.0]);
/// What a request costs to simulate when it carries a conversation's history.
const TURN_WEIGHT: f64 = 2.0;
/// Moves the search's seed away from the scenario's own, which is kept fresh for confirming.
const SEARCH_SEED: u64 = 0x706c_616e;

/// A trial's warm-up and whole length.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Horizon {
    pub warmup: Time,
    pub duration: Time,
}

#[derive(Clone)]
pub(super) struct Lab<'a> {
    pub space: Space<'a>,
    pub targets: Targets,
    /// Long enough for every retention to settle.
    pub full: Horizon,
    /// For a look: the same, unless that is too dear.
    pub short: Horizon,
    /// For a glance.
    pub shortest: Horizon,
    /// How many glances a batch on the full horizon costs.
    pub batch_glances: f64,
    pub stated_trials: Option<u32>,
    batch_trials: u32,
    scenario: &'a Scenario,
    progress: &'a Progress,
}

/// A choice, and the batches of trials that it has had so far.
#[derive(Clone)]
pub(super) struct Run {
    pub choice: Choice,
    pub config: Config,
    pub cell: Cell,
    pub shortfall: Shortfall,
    /// Its [`cost`] in each batch.
    pub costs: Vec<f64>,
    tallies: Vec<Tally>,
}

/// What the search minimises: the bill, or the load on provisioned capacity that has no size yet.
pub(super) fn cost(run: &Run) -> f64 {
    cost_of(&run.choice, &run.cell)
}

fn cost_of(choice: &Choice, cell: &Cell) -> f64 {
    match (cell.ptu_needed.filter(|_| choice.kind.is_provisioned()), choice.ptu) {
        (Some(needed), Limit::None) => needed.value,
        (Some(_), Limit::Is(_)) => cell.usd_per_month.value,
        (None, _) => cell.figures.usd_per_1k_requests.value,
    }
}

impl<'a> Lab<'a> {
    pub(super) fn new(today: &'a Today, targets: &Targets, progress: &'a Progress) -> Result<Self> {
        let (config, scenario) = (today.config(), &today.scenario);
        let own = Horizon { warmup: config.warmup, duration: config.duration };
        let mut lab = Self {
            space: Space {
                today: config,
                residency: today.residency,
                allow_overflow: targets.allow_overflow,
            },
            targets: targets.completed(config)?,
            full: own,
            short: own,
            shortest: own,
            batch_glances: 1.0,
            stated_trials: scenario.to_table().contains_key("trials").then_some(config.trials.max(2)),
            batch_trials: 1,
            scenario,
            progress,
        };
        let start = |name: &String| lab.resolve(&lab.space.start(name, config.deployment.kind()), &[], 1.0);
        let starts = config.model.retentions.iter().map(start).collect::<Result<Vec<_>>>()?;
        let longest = starts.iter().max_by_key(|start| start.duration).unwrap_or(config);
        lab.full = Horizon { warmup: longest.warmup, duration: longest.duration };

        let rpm: f64 = config.loads.iter().map(|load| load.rpm()).sum();
        let weight = if config.loads.iter().any(has_sequels) { TURN_WEIGHT } else { 1.0 };
        let [looks, glances] = [LOOK, GLANCE]
            .map(|(each, [least, most])| weight * longest.work_per_trial() / (each * rpm).clamp(least, most));
        // Where something changes with the clock, a part of the run says nothing of the rest.
        [lab.short, lab.shortest] = [looks, glances]
            .map(|factor| if config.varies() { lab.full } else { lab.full.shortened(factor) });
        lab.batch_trials =
            lab.stated_trials.map_or(((0.5 / glances) as u32).max(1), |all| all.div_ceil(BATCHES));
        lab.batch_glances = glances * f64::from(lab.batch_trials);
        Ok(lab)
    }

    /// The same lab, with looks that are only glances.
    pub(super) fn glancing(&self) -> Self {
        Self { short: self.shortest, ..self.clone() }
    }

    /// The scenario under `choice`, after `edits` and with `growth` times the traffic.
    pub(super) fn scenario(&self, choice: &Choice, edits: &[(&str, Value)], growth: f64) -> Result<Scenario> {
        let mut scenario = self.scenario.clone();
        let written = scenario.to_table().remove("workload");
        let mut workloads: Vec<Table> = written.and_then(|list| list.try_into().ok()).unwrap_or_default();
        for ((table, part), load) in workloads.iter_mut().zip(&choice.parts).zip(&self.space.today.loads) {
            table.extend(document::write(part));
            match load.trace {
                Some(_) => {
                    table.insert("copies".into(), (load.workload.copies * growth as u32).min(1000).into())
                }
                None => table.insert("rpm".into(), (load.workload.rpm * growth).min(1e7).into()),
            };
        }
        scenario.set("workload", workloads)?;
        scenario.set("deployment.type", choice.kind.name())?;
        scenario.set("deployment.ptu", choice.ptu.get().map_or("none".into(), |&ptu| Value::from(ptu)))?;
        edits.iter().try_for_each(|(path, value)| scenario.set(path, value.clone()))?;
        Ok(scenario)
    }

    pub(super) fn resolve(&self, choice: &Choice, edits: &[(&str, Value)], growth: f64) -> Result<Config> {
        let config = self.scenario(choice, edits, growth)?.cell(0)?;
        Ok(Config { settings: self.space.settings(choice), ..config })
    }

    /// One batch of a choice on the short horizon.
    pub(super) fn look(&self, choice: &Choice) -> Result<Run> {
        self.start(choice, self.resolve(choice, &[], 1.0)?, self.short)
    }

    pub(super) fn look_at_all(&self, choices: &[Choice]) -> Result<Vec<Run>> {
        choices.par_iter().with_max_len(1).map(|choice| self.look(choice)).collect()
    }

    /// The first batch of `config`, on the search's seed.
    pub(super) fn start(&self, choice: &Choice, config: Config, horizon: Horizon) -> Result<Run> {
        let config = horizon.of(config, self.space.today.seed ^ SEARCH_SEED, self.batch_trials * BATCHES);
        let (cell, costs, tallies) = Default::default();
        let mut run = Run {
            choice: choice.clone(),
            config,
            shortfall: self.targets.shortfall(&cell),
            cell,
            costs,
            tallies,
        };
        self.extend(&mut run, 1).map(|()| run)
    }

    /// The most batches that so many glances pay for, and that the stated trials allow.
    pub(super) fn affordable(&self, glances: f64) -> u32 {
        ((glances / self.batch_glances) as u32).min(self.stated_trials.unwrap_or(u32::MAX))
    }

    /// Brings a run up to so many batches.
    pub(super) fn extend(&self, run: &mut Run, batches: u32) -> Result<()> {
        let more = (run.tallies.len() as u32..batches).into_par_iter().with_max_len(1);
        let more = more.map(|batch| sweep::run_batch(&run.config, batch, self.progress));
        let more = more.collect::<Result<Vec<_>>>()?;
        let merge = |tallies: &[Tally]| {
            let trials = self.batch_trials * tallies.len() as u32;
            sweep::merge_batches(&Config { trials, ..run.config.clone() }, tallies)
        };
        run.costs.extend(more.chunks(1).map(|batch| cost_of(&run.choice, &merge(batch))));
        run.tallies.extend(more);
        run.cell = merge(&run.tallies);
        run.shortfall = self.targets.shortfall(&run.cell);
        Ok(())
    }

    /// The trials that confirm a choice, unless its interval then straddles a target.
    pub(super) fn confirming_trials(&self) -> u32 {
        // A wide interval on the throttled share would be paid for in PTUs.
        let glances = if self.space.today.deployment.kind().is_provisioned() { 24.0 } else { 10.0 };
        self.stated_trials.unwrap_or(self.batch_trials * self.affordable(glances).clamp(3, BATCHES))
    }

    /// A choice on the scenario's own seed, as `run` would simulate it.
    pub(super) fn confirm(&self, choice: &Choice, trials: u32) -> Result<Cell> {
        let config = self.full.of(self.resolve(choice, &[], 1.0)?, self.space.today.seed, trials);
        sweep::run_cell(&config, self.progress)
    }
}

impl Horizon {
    /// About `factor` times shorter, if that is shorter at all. The recorded span gives way first.
    fn shortened(self, factor: f64) -> Self {
        let whole = |minutes: f64| Time::MINUTE * (minutes.round() as i64).max(1);
        let duration = whole((self.duration.minutes() / factor).max(3.0));
        let warmup = self.warmup.min(duration - whole(duration.minutes() / 5.0));
        if duration < self.duration { Self { warmup, duration } } else { self }
    }

    fn of(self, config: Config, seed: u64, trials: u32) -> Config {
        Config { warmup: self.warmup, duration: self.duration, seed, trials, ..config }
    }
}
