//! The chosen setting on other fleets than the assumed one, and under more traffic.

use rayon::prelude::*;
use serde_json::json;

use super::choice::Choice;
use super::lab::{Lab, Run, cost};
use super::result::{Growth, Outlook, Variation};
use super::targets::Gauge;
use crate::Result;
use crate::catalog::{Fleet, Overflow};
use crate::result::{Assumption, Cell};
use crate::scenario::{Config, Load, Value};
use crate::units::{Limit, Slots};

/// A rival has to be this much cheaper to overturn the choice.
const OVERTURNS: f64 = 0.01;
/// Traffic is tried up to this many times today's.
const MOST_GROWTH: f64 = 4.0;

/// The chosen setting, both as confirmed and at one look.
pub(super) struct Chosen<'a> {
    pub lab: &'a Lab<'a>,
    pub confirmed: &'a Cell,
    pub look: Run,
}

/// Another value for one path, under one retention if it belongs to one.
struct Change {
    path: String,
    value: serde_json::Value,
    retention: Option<String>,
    is_range_end: bool,
}

impl<'a> Chosen<'a> {
    pub(super) fn new(lab: &'a Lab, choice: &Choice, confirmed: &'a Cell) -> Result<Self> {
        Ok(Self { lab, confirmed, look: lab.look(choice)? })
    }

    /// A look is short, but all looks see the same traffic. So what a look would show when confirmed
    /// is the confirmed figure, moved as far as the look lies from the chosen setting's.
    fn expected(&self, gauge: Gauge, cell: &Cell) -> f64 {
        let [confirmed, from, to] = [self.confirmed, &self.look.cell, cell].map(|cell| gauge.of(cell).value);
        if gauge.is_latency() { to * ratio(confirmed, from) } else { (confirmed + to - from).clamp(0.0, 1.0) }
    }

    fn usd_per_month(&self, cell: &Cell) -> f64 {
        cell.usd_per_month.value
            * ratio(self.confirmed.usd_per_month.value, self.look.cell.usd_per_month.value)
    }

    pub(super) fn outlook(&self, cell: &Cell) -> Outlook {
        let mut missed = self.lab.targets.limits();
        missed.retain(|&(gauge, limit)| gauge.excess(self.expected(gauge, cell), limit) > 0.0);
        Outlook {
            settings: cell.settings.clone(),
            usd_per_month: self.usd_per_month(cell),
            tail_s: self.expected(self.lab.targets.tail(), cell),
            hit_ratio: self.expected(Gauge::HitRatio, cell),
            throttled_share: self.expected(Gauge::Throttled, cell),
            saturated: cell.saturated,
            missed: missed.into_iter().map(|(gauge, _)| gauge).collect(),
        }
    }

    /// Tries the choice, today's setting and the nearest rivals under each change of an assumption.
    pub(super) fn vary(
        &self,
        assumptions: &[Assumption],
        today: &Cell,
        ranked: &[&Run],
    ) -> Result<Vec<Variation>> {
        let (lab, choice) = (self.lab, &self.look.choice);
        let before = lab.look(&Choice::of(lab.space.today))?;
        let mut rivals = lab.look_at_all(&self.rivals(ranked))?;
        // One that looks better already has lost on more trials, and would overturn it everywhere.
        rivals.retain(|rival| !self.beats(rival, &self.look));
        let saving = |before: &Cell, after: &Cell| self.usd_per_month(before) - self.usd_per_month(after);
        let offset = today.usd_per_month.value
            - self.confirmed.usd_per_month.value
            - saving(&before.cell, &self.look.cell);

        let vary = |change: &Change| {
            let after = change.look(lab, &self.look)?;
            let outlook = self.outlook(&after.cell);
            let mut others =
                rivals.iter().map(|rival| change.look(lab, rival)).collect::<Result<Vec<_>>>()?;
            for factor in [2, 4] {
                let remedy = choice.with_more_buckets(factor);
                let is_solved = outlook.holds() || others.iter().any(|run| self.outlook(&run.cell).holds());
                if !is_solved && !outlook.saturated && remedy != *choice {
                    others.push(lab.start(&remedy, change.config(lab, &remedy)?, lab.short)?);
                }
            }
            others.retain(|rival| self.beats(rival, &after));
            let before = if before.choice == *choice { after.clone() } else { change.look(lab, &before)? };
            Ok(Variation {
                name: change.path.clone(),
                value: change.value.clone(),
                retention: change.retention.clone(),
                is_range_end: change.is_range_end,
                saving_usd_per_month: saving(&before.cell, &after.cell) + offset,
                better: others
                    .iter()
                    .min_by(|a, b| cost(a).total_cmp(&cost(b)))
                    .map(|run| self.outlook(&run.cell)),
                outlook,
            })
        };
        changes(assumptions, lab.space.today, &self.look.config)?
            .par_iter()
            .with_max_len(1)
            .map(vary)
            .collect()
    }

    fn beats(&self, rival: &Run, chosen: &Run) -> bool {
        let is_cheaper = cost(rival) < cost(chosen) * (1.0 - OVERTURNS);
        self.outlook(&rival.cell).holds() && (is_cheaper || !self.outlook(&chosen.cell).holds())
    }

    /// The best choice with another retention, and the best with another kind of key.
    fn rivals(&self, ranked: &[&Run]) -> Vec<Choice> {
        let differs = |run: &Run| {
            let pairs = || run.choice.parts.iter().zip(&self.look.choice.parts);
            [pairs().any(|(a, b)| a.retention != b.retention), pairs().any(|(a, b)| a.key != b.key)]
        };
        let first = |way: usize| ranked.iter().find(|run| differs(run)[way]).map(|run| run.choice.clone());
        let mut rivals: Vec<Choice> = [0, 1].into_iter().filter_map(first).collect();
        rivals.dedup();
        rivals
    }

    /// How far traffic can grow before a target is missed or a bucket overflows.
    pub(super) fn growth(&self) -> Result<Growth> {
        let (lab, choice) = (self.lab, &self.look.choice);
        let headroom =
            Some(lab.space.headroom(choice)).filter(|factor| (1.0 - 1e-9..=MOST_GROWTH).contains(factor));
        let most = headroom.unwrap_or(MOST_GROWTH);
        // A log grows by whole copies.
        let mut factors = match lab.space.today.loads.iter().any(|load| load.trace.is_some()) {
            true => vec![2.0, MOST_GROWTH],
            false if choice.ptu == Limit::None => vec![1.25, 2.0, most],
            false => vec![1.05, 1.1, 1.25, 1.5, 2.0, most],
        };
        factors.retain(|&factor| factor <= most);
        factors.dedup();
        let rpm = |config: &Config| config.loads.iter().map(Load::rpm).sum::<f64>();
        let mut growth = Growth { holds_to: 1.0, overflows_at: headroom, fails_at: None };
        for factor in factors {
            let config = lab.resolve(choice, &[], factor)?;
            // A log that came from a stream cannot be read again to be overlaid.
            if rpm(&config) <= rpm(lab.space.today) {
                break;
            }
            let outlook = self.outlook(&lab.start(choice, config, lab.short)?.cell);
            if !outlook.holds() {
                growth.fails_at = Some((factor, outlook));
                break;
            }
            growth.holds_to = factor;
        }
        Ok(growth)
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 1.0 }
}

/// Both ends of each range, then the mechanisms that may work another way.
fn changes(assumptions: &[Assumption], today: &Config, chosen: &Config) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for Assumption { name, of, value, range, .. } in assumptions {
        let can_be_set = ["fleet.", "cache.", "deployment."].iter().any(|section| name.starts_with(section));
        let retention = today.model.retentions.iter().find(|retention| *retention == of);
        let ends = range.iter().flatten().filter(|end| can_be_set && *end != value);
        changes.extend(ends.map(|end| Change::new(name, end.clone(), retention, true)));
    }
    let mut suppose = |applies: bool, path: &str, value, retention: Option<&String>| {
        changes.extend(applies.then(|| Change::new(path, value, retention, false)));
    };
    let (fleet, is_busy) = (&today.fleet, today.fleet.slots == Slots::Tight);
    suppose(!is_busy && fleet.overflow_rpm != Limit::None, "fleet.slots", json!(Slots::<u32>::Tight), None);
    suppose(is_busy, "fleet.slots", json!(Fleet::load("calm")?.slots), None);
    let other_way = if fleet.overflow == Overflow::Ordered { Overflow::Scatter } else { Overflow::Ordered };
    suppose(true, "fleet.overflow", json!(other_way), None);
    suppose(true, "cache.share_across_keys", json!(!today.loads[0].rules.share_across_keys), None);
    let mut loads = chosen.loads.iter().chain(&today.loads);
    let best_case = loads.find(|load| load.policy.extended && load.rules.idle == Limit::None);
    suppose(best_case.is_some(), "cache.idle", json!("30m"), best_case.map(|load| &load.retention));
    Ok(changes)
}

impl Change {
    fn new(path: &str, value: serde_json::Value, retention: Option<&String>, is_range_end: bool) -> Self {
        Self { path: path.to_owned(), value, retention: retention.cloned(), is_range_end }
    }

    fn config(&self, lab: &Lab, choice: &Choice) -> Result<Config> {
        let value = Value::try_from(&self.value).map_err(crate::Error::new)?;
        let mut config = lab.resolve(choice, &[(&self.path, value)], 1.0)?;
        if let Some(retention) = &self.retention {
            let loads = config.loads.iter_mut().zip(lab.resolve(choice, &[], 1.0)?.loads);
            loads.filter(|(load, _)| load.retention != *retention).for_each(|(load, plain)| *load = plain);
        }
        Ok(config)
    }

    /// A run again under this change, unless the change is to something that it does not use.
    fn look(&self, lab: &Lab, run: &Run) -> Result<Run> {
        let is_touched = |load: &Load| match &self.retention {
            Some(retention) => load.retention == *retention,
            None => load.policy.extended || !self.path.starts_with("fleet.storage"),
        };
        match run.config.loads.iter().any(is_touched) {
            true => lab.start(&run.choice, self.config(lab, &run.choice)?, lab.short),
            false => Ok(run.clone()),
        }
    }
}
