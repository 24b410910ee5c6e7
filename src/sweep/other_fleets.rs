//! Cells run again on other fleets, to show how much of an answer is the fleet's.

use toml::Table;

use super::{Progress, batches, run_cell, run_cells};
use crate::Result;
use crate::catalog::{Fleet, MeasuredFleet, Model, Profile};
use crate::document::{read, write};
use crate::result::{CalmCheck, Cell, FleetRange, OnFleet, RunResult};
use crate::scenario::{Config, Study};
use crate::units::{Slots, Time};

/// Services differ by far more than a short run's error, so each fleet gets about this much work.
const REQUESTS_ON_EACH: f64 = 60_000.0;
/// A trial of more requests than this, which cannot be shortened, gets its range only on request.
const MOST_UNASKED: f64 = 500_000.0;

impl Model {
    /// The fleets that were measured on its provider. One that hosts several vendors' models has
    /// other fleets for each, which are told apart by the model's usual provider.
    pub fn measured_fleets(&self) -> Vec<MeasuredFleet> {
        let of_vendor = Fleet::measured_on(self.providers.first().unwrap_or(&self.provider).name());
        let mut fleets = Fleet::measured_on(self.provider.name());
        fleets.retain(|fleet| of_vendor.contains(fleet));
        fleets
    }
}

/// With slots to spare no rare event makes the tail, so a few trials tell it.
const TRIALS_WITHOUT_TIGHT_SLOTS: u32 = 8;

impl Config {
    /// This cell on another built-in fleet. What the scenario set in place of its own fleet's
    /// values stays as it is. Fails if its own fleet is a user's file.
    pub fn on_fleet(&self, name: &str) -> Result<Self> {
        let (own, other) = (Profile::open(&self.fleet_name)?, Profile::open(name)?);
        let mut config = Self { fleet_name: other.file.name.clone(), ..self.clone() };
        let fleet_of = |profile: &Profile| {
            read::<Fleet>(self.model.fleet_file(profile).values(&Table::new()), "fleet")
                .map(|fleet| write(&fleet))
        };
        config.fleet = read(swap(&write(&self.fleet), &fleet_of(&own)?, fleet_of(&other)?), "fleet")?;
        config.slots = config.fleet.slots.get().copied().unwrap_or(self.slots);
        for load in &mut config.loads {
            let rules_on = |profile: &Profile| {
                let measured = self.model.measured_rules(profile, &load.retention).values(&Table::new());
                self.model.rules(&load.policy, &measured).map(|rules| write(&rules))
            };
            load.rules = read(swap(&write(&load.rules), &rules_on(&own)?, rules_on(&other)?), "cache")?;
        }
        config.settle();
        Ok(config)
    }
}

/// The values of `other`, but for those that `used` has in place of `own`'s.
fn swap(used: &Table, own: &Table, mut other: Table) -> Table {
    for field in used.keys().chain(own.keys()).filter(|field| used.get(*field) != own.get(*field)) {
        other.remove(field);
        other.extend(used.get(field).map(|value| (field.clone(), value.clone())));
    }
    other
}

/// Runs a cell on each of its provider's measured fleets. `None` if there is none, or if the cell
/// runs on a user's own fleet, which says more about their service than any public log does.
pub fn fleet_range(config: &Config, progress: &Progress) -> Result<Option<FleetRange>> {
    let fleets = config.model.measured_fleets();
    // An explicit cache is named by its requests, so no routing can miss it.
    let is_explicit = config.loads.iter().any(|load| load.policy.explicit);
    if fleets.is_empty() || is_explicit || Fleet::load(&config.fleet_name).is_err() {
        return Ok(None);
    }
    let short = shortened(config);
    let on_each = fleets.iter().map(|fleet| short.on_fleet(&fleet.name));
    let cells = run_cells(&on_each.collect::<Result<Vec<_>>>()?, progress)?;
    let figures =
        fleets.into_iter().zip(&cells).map(|(fleet, cell)| on_fleet(fleet.name, fleet.is_gateway, cell));
    Ok(Some(FleetRange { cell: 0, fleets: figures.collect() }))
}

/// The cell with fewer trials and, where its traffic is steady, shorter ones.
fn shortened(config: &Config) -> Config {
    let share = REQUESTS_ON_EACH / config.requests_per_trial();
    let mut short = Config { trials: (share as u32).clamp(1, config.trials), ..config.clone() };
    if share < 1.0 && !config.varies() && config.loads.iter().all(|load| load.trace.is_none()) {
        let span = config.duration - config.warmup;
        short.duration = config.warmup + Time::from_secs(span.secs() * share).max(Time::MINUTE * 5).min(span);
    }
    short
}

/// Whether a cell's range costs little enough to come with every run of it.
pub(super) fn is_range_cheap(config: &Config) -> bool {
    shortened(config).requests_per_trial() <= MOST_UNASKED
}

fn on_fleet(fleet: String, gateway: bool, cell: &Cell) -> OnFleet {
    OnFleet {
        fleet,
        gateway,
        hit_ratio: cell.figures.hit_ratio,
        ttft_p95_s: cell.figures.ttft_s.p95.figure,
        usd_per_month: cell.usd_per_month,
        ptu_needed: cell.ptu_needed,
    }
}

/// Gives every cell of a result its range over the provider's measured fleets.
pub fn add_fleet_ranges(study: &Study, result: &mut RunResult, progress: &Progress) -> Result<()> {
    result.fleet_ranges.clear();
    for (index, (config, cell)) in study.cells.iter().zip(&result.cells).enumerate() {
        let Some(mut range) = fleet_range(config, progress)? else { continue };
        // The cell's own fleet has had the full run, and must not show a second figure.
        for own in range.fleets.iter_mut().filter(|on| on.fleet == config.fleet_name) {
            *own = on_fleet(config.fleet_name.clone(), own.gateway, cell);
        }
        result.fleet_ranges.push(FleetRange { cell: index, ..range });
    }
    Ok(())
}

/// A tail on `"tight"` slots rests on a hypothesis, so the worst is tried without it.
pub(super) fn try_without_tight_slots(
    study: &Study,
    result: &mut RunResult,
    progress: &Progress,
) -> Result<()> {
    let tail = |index: &usize| result.cells[*index].figures.ttft_s.p95.figure.value;
    let tight = (0..result.cells.len()).rev().filter(|&index| result.cells[index].setup.tight);
    let Some(cell) = tight.max_by(|a, b| tail(a).total_cmp(&tail(b))) else { return Ok(()) };
    let mut calm = study.cells[cell].clone();
    calm.slots = calm.slots.max(Fleet::load("calm")?.slots.get().copied().unwrap_or_default());
    (calm.fleet.slots, calm.trials) = (Slots::Is(calm.slots), batches(&calm).min(TRIALS_WITHOUT_TIGHT_SLOTS));
    let run = |config: &Config| {
        let figures = run_cell(config, progress)?.figures;
        Ok(CalmCheck { cell, ttft_s: figures.ttft_s, hit_ratio: Some(figures.hit_ratio) })
    };
    result.on_calm_fleet = Some(run(&calm)?);
    let is_its_providers = calm.model.measured_fleets().iter().any(|fleet| fleet.name == "measured");
    let measured = calm.on_fleet("measured").ok().filter(|_| is_its_providers);
    result.on_measured_fleet = measured.as_ref().map(run).transpose()?;
    Ok(())
}
