//! The choice under other assumptions, and under more traffic.

use rayon::prelude::*;
use serde_json::json;

use super::baseline::Baseline;
use super::result::{Growth, Outlook, Variation};
use super::today::Today;
use crate::catalog::{Fleet, Overflow};
use crate::compare::{Cost, Decision, Effort, Gauge, Purpose, Run, Runner, SAME_COST, Setting};
use crate::result::{Assumption, Figure, FleetRange, OnFleet};
use crate::scenario::{Config, Load, Value};
use crate::units::{Limit, Slots};
use crate::{Error, Result};

/// A rival has to be this much cheaper to overturn the choice.
const OVERTURNS: f64 = 0.01;
/// A rival that costs this much more is tried only where the choice misses a target.
const FAR_DEARER: f64 = 0.05;
/// How many of the changes that matter most are run again for longer.
const RUN_LONGER: usize = 3;
/// Traffic is tried up to this many times today's.
const MOST_GROWTH: f64 = 4.0;
/// A log is not overlaid past this many requests.
const LONGEST_GROWN_LOG: f64 = 500e3;

pub(super) struct Sensitivity<'a> {
    decision: &'a Decision<'a>,
    runner: &'a Runner<'a>,
    /// Today's setting, as confirmed.
    today: &'a Run,
    effort: Effort,
    baseline: Baseline<'a>,
    /// The same for today's setting, unless that is the choice.
    todays_baseline: Option<Baseline<'a>>,
}

/// Another value for one path, under one retention if it belongs to one.
struct Supposition {
    path: String,
    value: serde_json::Value,
    retention: Option<String>,
    is_range_end: bool,
    /// The value is a number, and above the assumed one.
    is_higher: bool,
}

impl<'a> Sensitivity<'a> {
    pub(super) fn new(decision: &'a Decision<'a>, today: &'a Run) -> Result<Self> {
        let runner = &decision.runner;
        let effort = match [today, &decision.chosen].iter().any(|run| run.config.deployment.is_limited()) {
            true => runner.effort_with_capacity(Purpose::Variation),
            false => runner.effort(Purpose::Variation),
        };
        Self::with_effort(decision, today, effort)
    }

    fn with_effort(decision: &'a Decision<'a>, today: &'a Run, effort: Effort) -> Result<Self> {
        Ok(Self {
            decision,
            runner: &decision.runner,
            today,
            effort,
            baseline: Baseline::among(decision, &[], effort)?,
            todays_baseline: (today.setting != decision.chosen.setting)
                .then(|| Baseline::of(&decision.runner, today, effort))
                .transpose()?,
        })
    }

    /// The choice and today's setting on each of the provider's measured fleets, unless they run on the user's own.
    pub(super) fn fleet_ranges(&self) -> Result<(Option<FleetRange>, Option<FleetRange>)> {
        let chosen = self.fleet_range(&self.baseline)?;
        let today = self.todays_baseline.as_ref().filter(|_| chosen.is_some());
        Ok((chosen, today.map_or(Ok(None), |today| self.fleet_range(today))?))
    }

    fn fleet_range(&self, baseline: &Baseline) -> Result<Option<FleetRange>> {
        let (runner, setting) = (self.runner, &baseline.short.setting);
        let config = runner.resolve(setting)?;
        let on_fleet = |fleet: String, gateway: bool| {
            let run = runner.run_config(setting, config.on_fleet(&fleet)?, self.effort)?;
            let figure = |gauge| Figure::new(baseline.expected(gauge, &run), None, None);
            Ok(OnFleet {
                hit_ratio: figure(Gauge::HitRatio),
                ttft_p95_s: figure(Gauge::P95),
                usd_per_month: Figure::new(baseline.usd_per_month(&run), None, None),
                ptu_needed: baseline.ptu_needed(&run).map(|ptus| Figure::new(ptus, None, None)),
                fleet,
                gateway,
            })
        };
        let is_explicit = config.loads.iter().any(|load| load.policy.explicit);
        let mut fleets = config.model.measured_fleets();
        fleets.retain(|_| !is_explicit && Fleet::load(&config.fleet_name).is_ok());
        let fleets = fleets
            .into_par_iter()
            .map(|fleet| on_fleet(fleet.name, fleet.is_gateway))
            .collect::<Result<Vec<_>>>()?;
        Ok((!fleets.is_empty()).then_some(FleetRange { cell: 0, fleets }))
    }

    /// Tries the choice, today's setting and the nearest rivals under each change of an assumption.
    pub(super) fn variations(&self, assumptions: &[Assumption]) -> Result<Vec<Variation>> {
        let suppositions = suppositions(assumptions, &self.today.config, &self.decision.chosen.config)?;
        let rivals = self.rivals();
        let mut variations = self.under(&Vec::from_iter(&suppositions), &rivals)?;

        // A day played very fast exaggerates what depends on idle time, so the few that matter run longer.
        let longer = self.runner.effort_with_capacity(Purpose::Sizing);
        if longer.speedup < self.effort.speedup {
            let bill = self.decision.chosen.bill();
            let effect = |place: &usize| {
                let Variation { outlook, better, .. } = &variations[*place];
                (outlook.usd_per_month / bill - 1.0).abs() + f64::from(better.is_some())
            };
            let mut places: Vec<usize> =
                (0..variations.len()).filter(|place| effect(place) > FAR_DEARER / 2.0).collect();
            places.sort_by(|a, b| effect(b).total_cmp(&effect(a)));
            places.truncate(RUN_LONGER);
            let won = |rival: &Setting| {
                let mut winners = places.iter().filter_map(|&place| variations[place].better.as_ref());
                winners.any(|better| better.settings == self.runner.candidates.paths(rival))
            };
            let rivals: Vec<Setting> = rivals.into_iter().filter(won).collect();
            if !places.is_empty() {
                let chosen: Vec<&Supposition> = places.iter().map(|&place| &suppositions[place]).collect();
                let again = Self::with_effort(self.decision, self.today, longer)?.under(&chosen, &rivals)?;
                places.into_iter().zip(again).for_each(|(place, variation)| variations[place] = variation);
            }
        }
        Ok(variations)
    }

    fn under(&self, suppositions: &[&Supposition], rivals: &[Setting]) -> Result<Vec<Variation>> {
        let (runner, baseline, chosen) = (self.runner, &self.baseline, &self.baseline.short);
        let mut rivals = runner.run_all(rivals, self.effort)?;
        // One that looks better already has lost on more trials, and would overturn it everywhere.
        rivals.retain(|rival| !self.beats(rival, chosen));
        let (today_is_rival, confirmed_saving) =
            (self.today_is_rival(), self.today.bill() - self.decision.chosen.bill());

        let vary = |supposition: &&Supposition| {
            let after = self.rerun(chosen, supposition)?;
            let outlook = baseline.outlook(&after);
            let today =
                self.todays_baseline.as_ref().filter(|_| !supposition.is_about_timing() || !outlook.holds());
            let today = today
                .map(|today| self.rerun(&today.short, supposition).map(|run| today.outlook(&run)))
                .transpose()?;
            let saved =
                today.as_ref().map_or(confirmed_saving, |today| today.usd_per_month - outlook.usd_per_month);
            let rival = self.better_than(&after, &rivals, supposition)?.map(|run| baseline.outlook(&run));
            let better =
                today.filter(|today| today_is_rival && beats(today, &outlook)).into_iter().chain(rival);
            Ok(Variation {
                name: supposition.path.clone(),
                value: supposition.value.clone(),
                retention: supposition.retention.clone(),
                is_range_end: supposition.is_range_end,
                saving_usd_per_month: saved,
                better: better.min_by(|a, b| a.usd_per_month.total_cmp(&b.usd_per_month)),
                outlook,
            })
        };
        suppositions.par_iter().with_max_len(1).map(vary).collect()
    }

    /// The cheapest of `rivals`, or of the choice with more buckets, that beats the choice `after` a change.
    fn better_than(&self, after: &Run, rivals: &[Run], supposition: &Supposition) -> Result<Option<Run>> {
        let (baseline, chosen) = (&self.baseline, &self.baseline.short);
        let outlook = baseline.outlook(after);
        // A change to the fleet that leaves the choice's bill as it was is taken to do so for close rivals.
        let moves_bills =
            supposition.path.starts_with("cache.") || (after.bill() / chosen.bill() - 1.0).abs() > SAME_COST;
        let is_worth_trying = |rival: &&Run| {
            !outlook.holds() || (moves_bills && rival.bill() <= chosen.bill() * (1.0 + FAR_DEARER))
        };
        let others = rivals.iter().filter(is_worth_trying).map(|rival| self.rerun(rival, supposition));
        let mut others = others.collect::<Result<Vec<_>>>()?;
        for remedy in [2, 4].map(|factor| chosen.setting.with_more_buckets(factor)) {
            let is_solved = outlook.holds() || others.iter().any(|run| baseline.outlook(run).holds());
            if !is_solved && !outlook.saturated && remedy != chosen.setting {
                others.push(self.runner.run_config(
                    &remedy,
                    supposition.config(self.runner, &remedy)?,
                    self.effort,
                )?);
            }
        }
        others.retain(|rival| self.beats(rival, after));
        Ok(others.into_iter().min_by(|a, b| a.bill().total_cmp(&b.bill())))
    }

    fn rerun(&self, run: &Run, supposition: &Supposition) -> Result<Run> {
        if !supposition.could_change(run) {
            return Ok(run.clone());
        }
        self.runner.run_config(&run.setting, supposition.config(self.runner, &run.setting)?, self.effort)
    }

    fn beats(&self, rival: &Run, chosen: &Run) -> bool {
        beats(&self.baseline.outlook(rival), &self.baseline.outlook(chosen))
    }

    /// False where today's setting breaks the residency rule, or was passed over although it is better.
    fn today_is_rival(&self) -> bool {
        let (exact, Setting { workloads, purchase }) = (Baseline::exact(self.decision), &self.today.setting);
        workloads
            .iter()
            .all(|caching| self.runner.candidates.allows_retention(&caching.retention, purchase.kind))
            && !beats(&exact.outlook(self.today), &exact.outlook(&self.decision.chosen))
    }

    /// The best setting with another retention, with another kind of key, and with another kind of purchase.
    fn rivals(&self) -> Vec<Setting> {
        let (findings, chosen) = (&self.decision.findings, &self.decision.chosen.setting);
        let mut ranked: Vec<&Run> = findings.runs().collect();
        ranked.extend(self.runner.ranked(&findings.screened, Cost::Bill));
        let pairs = |run: &'a Run| run.setting.workloads.iter().zip(&chosen.workloads);
        let firsts = [
            ranked.iter().find(|run| pairs(run).any(|(a, b)| a.retention != b.retention)),
            ranked.iter().find(|run| pairs(run).any(|(a, b)| a.key != b.key)),
            ranked.iter().find(|run| run.setting.purchase.kind != chosen.purchase.kind),
        ];
        let mut rivals: Vec<Setting> = Vec::new();
        for run in firsts.into_iter().flatten() {
            // Today's setting has a baseline of its own.
            let is_new = !rivals.contains(&run.setting) && run.setting != self.today.setting;
            rivals.extend(is_new.then(|| run.setting.clone()));
        }
        rivals
    }

    /// How far traffic can grow before a target is missed or a key overflows.
    pub(super) fn growth(&self, today: &Today) -> Result<Growth> {
        let (runner, chosen) = (self.runner, &self.decision.chosen);
        let headroom = runner.candidates.headroom(&chosen.setting);
        let overflows_at = Some(headroom).filter(|factor| (1.0..=MOST_GROWTH).contains(factor));
        let most = overflows_at.unwrap_or(MOST_GROWTH);
        let mut factors = match chosen.config.deployment.is_limited() && !chosen.setting.purchase.spillover {
            true => vec![1.05, 1.1, 1.25, 1.5, 2.0, most],
            false => vec![2.0, most],
        };
        let logged =
            chosen.config.loads.iter().flat_map(|load| &load.trace).map(|trace| trace.requests.len());
        let logged = logged.sum::<usize>() as f64;
        factors.retain(|&factor| factor <= most && factor * logged <= LONGEST_GROWN_LOG);
        factors.dedup();

        let mut growth = Growth { holds_to: 1.0, overflows_at, fails_at: None };
        for factor in factors {
            // Traffic past the simulator's own limits has no answer.
            let Ok(config) = today.grown(factor).and_then(|grown| runner.resolve_in(&grown, &chosen.setting))
            else {
                break;
            };
            let outlook = self.baseline.outlook(&runner.run_config(&chosen.setting, config, self.effort)?);
            if !outlook.holds() {
                growth.fails_at = Some((factor, outlook));
                break;
            }
            growth.holds_to = factor;
        }
        Ok(growth)
    }
}

fn beats(rival: &Outlook, chosen: &Outlook) -> bool {
    rival.holds() && (rival.usd_per_month < chosen.usd_per_month * (1.0 - OVERTURNS) || !chosen.holds())
}

/// Both ends of each range, then the mechanisms that may work another way.
fn suppositions(assumptions: &[Assumption], today: &Config, chosen: &Config) -> Result<Vec<Supposition>> {
    let mut all: Vec<Supposition> = Vec::new();
    for Assumption { name, of, value, range, .. } in assumptions {
        let can_be_set = ["fleet.", "cache.", "deployment."].iter().any(|section| name.starts_with(section));
        let retention = today.model.retentions.iter().find(|retention| *retention == of);
        for end in range.iter().flatten().filter(|end| can_be_set && *end != value) {
            let is_higher = end.as_f64().zip(value.as_f64()).is_some_and(|(end, assumed)| end > assumed);
            all.push(Supposition {
                is_range_end: true,
                is_higher,
                ..Supposition::new(name, end.clone(), retention)
            });
        }
    }
    let mut suppose = |applies: bool, path: &str, value, retention: Option<&String>| {
        let is_new = all.iter().all(|known| known.path != path || known.value != value);
        all.extend((applies && is_new).then(|| Supposition::new(path, value, retention)));
    };
    let (fleet, is_busy) = (&today.fleet, today.fleet.slots == Slots::Tight);
    let overflows = fleet.overflow_rpm != Limit::None;
    suppose(!is_busy && overflows, "fleet.slots", json!(Slots::<u32>::Tight), None);
    suppose(is_busy, "fleet.slots", json!(Fleet::load("calm")?.slots), None);
    let other_way = if fleet.overflow == Overflow::Ordered { Overflow::Scatter } else { Overflow::Ordered };
    suppose(overflows, "fleet.overflow", json!(other_way), None);
    suppose(
        today.takes_key(),
        "cache.share_across_keys",
        json!(!today.loads[0].rules.share_across_keys),
        None,
    );
    let mut loads = chosen.loads.iter().chain(&today.loads);
    let best_case = loads.find(|load| load.policy.extended && load.rules.idle == Limit::None);
    suppose(best_case.is_some(), "cache.idle", json!("30m"), best_case.map(|load| &load.retention));
    Ok(all)
}

impl Supposition {
    fn new(path: &str, value: serde_json::Value, retention: Option<&String>) -> Self {
        Self {
            path: path.to_owned(),
            value,
            retention: retention.cloned(),
            is_range_end: false,
            is_higher: false,
        }
    }

    fn config(&self, runner: &Runner, setting: &Setting) -> Result<Config> {
        let mut scenario = runner.scenario.clone();
        scenario.set(&self.path, Value::try_from(&self.value).map_err(Error::new)?)?;
        let mut config = runner.resolve_in(&scenario, setting)?;
        if let Some(retention) = &self.retention {
            let loads = config.loads.iter_mut().zip(runner.resolve(setting)?.loads);
            loads.filter(|(load, _)| load.retention != *retention).for_each(|(load, plain)| *load = plain);
        }
        Ok(config)
    }

    /// It changes how long a request takes, and not what is cached.
    fn is_about_timing(&self) -> bool {
        self.path == "fleet.overhead" || self.path.ends_with("_tps")
    }

    /// False where `run` shows that the change would make no difference to it.
    fn could_change(&self, run: &Run) -> bool {
        let (figures, deployment) = (&run.cell.figures, &run.config.deployment);
        let any_load = |test: &dyn Fn(&Load) -> bool| run.config.loads.iter().any(test);
        let (queues, evicts) = (figures.wait_s.mean.value > 0.0, figures.uncached_tokens.evicted > 0);
        let uses_storage = any_load(&|load| load.policy.extended);
        match (self.path.as_str(), &self.retention) {
            (_, Some(retention)) => any_load(&|load| load.retention == *retention),
            ("fleet.max_wait", _) => queues,
            ("fleet.slots", _) => queues || !self.is_higher,
            ("fleet.memory_tokens", _) => evicts || uses_storage || !self.is_higher,
            ("fleet.storage_tokens", _) => uses_storage && (evicts || !self.is_higher),
            ("fleet.storage_tps", _) => uses_storage,
            ("fleet.overflow", _) => figures.overflow_share.value > 0.0,
            (path, _) if path.starts_with("deployment.") => deployment.is_limited(),
            _ => true,
        }
    }
}
