//! Runs settings of one scenario on common traffic, each within a budget of requests.

use std::ops::RangeInclusive;

use super::candidates::Candidates;
use super::effort::Effort;
use super::ranking::{Cost, Ranker, SAME_COST};
use super::setting::Setting;
use super::targets::{Shortfall, Targets};
use crate::result::Cell;
use crate::scenario::Config;
use crate::sweep::{self, Progress};
use crate::{Result, Scenario};

/// Moves the search's seed away from the scenario's own, which is kept fresh for confirming.
const SEARCH_SEED: u64 = 0x706c_616e;
/// How many times longer a request takes to simulate when it carries a conversation's history.
const TURN_WEIGHT: f64 = 2.0;
/// The requests that confirm a setting, and the most trials that they are split into.
const CONFIRMING_REQUESTS: f64 = 520e3;
const MOST_TRIALS: u32 = 200;

/// What a run is for, which decides how much is simulated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To see which way one assumption moves the figures.
    Variation,
    /// To drop the settings that are clearly worse.
    Screening,
    /// To find a PTU count.
    Sizing,
    /// To tell close settings apart.
    Close,
    /// The same, for those that are still too close.
    Closest,
}

impl Purpose {
    /// In single-turn requests, with the fewest trials.
    fn budget(self) -> (f64, u32) {
        match self {
            Self::Variation => (36e3, 1),
            Self::Screening => (70e3, 1),
            Self::Sizing => (280e3, 1),
            Self::Close => (180e3, 3),
            Self::Closest => (480e3, 4),
        }
    }
}

/// A setting and its figures.
#[derive(Debug, Clone)]
pub(crate) struct Run {
    pub setting: Setting,
    /// As it was simulated.
    pub config: Config,
    pub cell: Cell,
}

impl Run {
    pub(crate) fn bill(&self) -> f64 {
        self.cell.usd_per_month.value
    }

    /// The part of the bill that pays for PTUs.
    pub(crate) fn rent(&self) -> f64 {
        self.cell.usd_reserved.unwrap_or(0.0)
    }

    /// The part of the bill that pays for tokens.
    pub(crate) fn token_bill(&self) -> f64 {
        (self.bill() - self.rent()).max(0.0)
    }
}

pub(crate) struct Runner<'a> {
    pub candidates: Candidates<'a>,
    pub targets: Targets,
    pub scenario: &'a Scenario,
    pub progress: &'a Progress,
    /// Today's setting under the retention with the longest trials. All settings are sized by it.
    longest: Config,
    stated_trials: Option<u32>,
    has_stated_duration: bool,
}

impl<'a> Runner<'a> {
    /// `candidates` are those of `scenario`, which has one cell.
    pub(crate) fn new(
        scenario: &'a Scenario,
        candidates: Candidates<'a>,
        targets: Targets,
        progress: &'a Progress,
    ) -> Result<Self> {
        let (written, config) = (scenario.to_table(), candidates.config);
        let mut runner = Self {
            longest: config.clone(),
            stated_trials: written.contains_key("trials").then_some(config.trials.max(2)),
            has_stated_duration: written.contains_key("duration"),
            candidates,
            targets,
            scenario,
            progress,
        };
        for retention in config.retentions() {
            let mut setting = runner.candidates.today.clone();
            setting.workloads.iter_mut().for_each(|caching| caching.retention = retention.to_owned());
            let other = runner.resolve(&setting)?;
            if other.work_per_trial() > runner.longest.work_per_trial() {
                runner.longest = other;
            }
        }
        Ok(runner)
    }

    fn weighted(&self, requests: f64) -> f64 {
        let has_turns =
            self.longest.loads.iter().any(|load| load.trace.is_some() || load.workload.has_turns());
        if has_turns { requests / TURN_WEIGHT } else { requests }
    }

    /// A search never runs more trials than the scenario states.
    fn trials(&self, fewest: u32) -> RangeInclusive<u32> {
        let most = self.stated_trials.unwrap_or(MOST_TRIALS);
        fewest.min(most)..=most
    }

    pub(crate) fn effort(&self, purpose: Purpose) -> Effort {
        let (requests, fewest) = purpose.budget();
        // More trials of the same few requests of a log say less than one trial of more of it.
        let fewest = if self.plays_log() { 1 } else { fewest };
        Effort::brief(&self.longest, self.weighted(requests), self.trials(fewest))
    }

    /// The same where capacity is limited, for which a part of a log cannot stand: it may miss the peak.
    pub(crate) fn effort_with_capacity(&self, purpose: Purpose) -> Effort {
        let effort = self.effort(purpose);
        if self.plays_log() { Effort { span: None, ..effort } } else { effort }
    }

    /// Whichever of the two suits `setting`.
    pub(crate) fn effort_for(&self, setting: &Setting, purpose: Purpose) -> Effort {
        if setting.purchase.kind.is_provisioned() {
            self.effort_with_capacity(purpose)
        } else {
            self.effort(purpose)
        }
    }

    pub(crate) fn plays_log(&self) -> bool {
        self.longest.loads.iter().any(|load| load.trace.is_some())
    }

    /// The effort for a final answer, which sees the whole of a log or a curve at its own speed.
    pub(crate) fn confirming_effort(&self) -> Effort {
        let (config, requests) = (&self.longest, self.weighted(CONFIRMING_REQUESTS));
        match self.stated_trials {
            Some(trials) => Effort::whole(config, requests, trials..=trials),
            None if self.plays_log() && config.work_per_trial() > requests => {
                Effort::whole(config, requests, 2..=2)
            }
            None if config.varies() || self.has_stated_duration => {
                Effort::whole(config, requests, self.trials(3))
            }
            None => {
                // Each trial pays for its history, so where that is long there are fewer of them.
                let history = config.work_per_trial() - config.offered_rpm() * config.duration.minutes();
                let fewest = ((requests / 2.0 / history.max(1.0)) as u32).clamp(3, 8);
                Effort::within(config, requests, self.trials(fewest))
            }
        }
    }

    /// More trials for an interval that straddles a target, unless the scenario states their number.
    pub(crate) fn more_than(&self, effort: Effort) -> Option<Effort> {
        self.stated_trials.is_none().then_some(Effort { trials: 4 * effort.trials, ..effort })
    }

    /// `scenario`, which is this one or a changed copy of it, under `setting`.
    pub(crate) fn written(&self, scenario: &Scenario, setting: &Setting) -> Result<Scenario> {
        let mut scenario = scenario.clone();
        setting.write_into(&mut scenario, &self.candidates.today, self.candidates.config).map(|()| scenario)
    }

    pub(crate) fn resolve_in(&self, scenario: &Scenario, setting: &Setting) -> Result<Config> {
        let settings = self.candidates.paths(setting);
        Ok(Config { settings, ..self.written(scenario, setting)?.cell(0)? })
    }

    pub(crate) fn resolve(&self, setting: &Setting) -> Result<Config> {
        self.resolve_in(self.scenario, setting)
    }

    /// `config` as the search runs it: sized by `effort`, on the search's seed.
    pub(crate) fn for_search(&self, config: Config, effort: Effort) -> Config {
        effort.apply(Config { seed: config.seed ^ SEARCH_SEED, ..config })
    }

    /// Runs `setting`, which resolves to `config`, on the search's seed.
    pub(crate) fn run_config(&self, setting: &Setting, config: Config, effort: Effort) -> Result<Run> {
        let config = self.for_search(config, effort);
        Ok(Run { setting: setting.clone(), cell: sweep::run_cell(&config, self.progress)?, config })
    }

    pub(crate) fn run(&self, setting: &Setting, effort: Effort) -> Result<Run> {
        self.run_config(setting, self.resolve(setting)?, effort)
    }

    pub(crate) fn run_all(&self, settings: &[Setting], effort: Effort) -> Result<Vec<Run>> {
        let configs = settings.iter().map(|setting| Ok(self.for_search(self.resolve(setting)?, effort)));
        let configs = configs.collect::<Result<Vec<_>>>()?;
        let cells = sweep::run_cells(&configs, self.progress)?;
        let runs = settings.iter().cloned().zip(configs).zip(cells);
        Ok(runs.map(|((setting, config), cell)| Run { setting, config, cell }).collect())
    }

    /// Runs `setting` on the scenario's own seed, as `run` would.
    pub(crate) fn confirm(&self, setting: &Setting, effort: Effort) -> Result<Run> {
        let config = effort.apply(self.resolve(setting)?);
        Ok(Run { setting: setting.clone(), cell: sweep::run_cell(&config, self.progress)?, config })
    }

    pub(crate) fn shortfall(&self, run: &Run) -> Shortfall {
        self.targets.shortfall(&run.cell)
    }

    /// Runs with the same effort and seed, from best to worst.
    pub(crate) fn ranked<'r>(&self, runs: impl IntoIterator<Item = &'r Run>, cost: Cost) -> Vec<&'r Run> {
        self.ranked_within(runs, cost, SAME_COST)
    }

    /// The same, where costs within `tolerance` count as equal.
    pub(crate) fn ranked_within<'r>(
        &self,
        runs: impl IntoIterator<Item = &'r Run>,
        cost: Cost,
        tolerance: f64,
    ) -> Vec<&'r Run> {
        let mut runs = Vec::from_iter(runs);
        runs.sort_by_cached_key(|run| self.candidates.preference(&run.setting));
        let cells: Vec<&Cell> = runs.iter().map(|run| &run.cell).collect();
        let order = Ranker { targets: &self.targets, cost, tolerance }.order(&cells);
        order.into_iter().map(|place| runs[place]).collect()
    }
}
