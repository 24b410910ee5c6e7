//! The search for the best way to use the cache: screen many settings briefly, then spend trials
//! only on those that are close.

use rayon::prelude::*;

use super::ranking::{Contrast, Cost, SAME_COST};
use super::runner::{Purpose, Run, Runner};
use super::setting::{Caching, Purchase, Setting};
use crate::Result;
use crate::result::CostByCause;

/// After screening, a setting this near the best may still be the best.
const CLOSE: f64 = 0.02;
/// How many settings get more trials, at most, in each of the two rounds.
const ROUNDS: [(Purpose, usize); 2] = [(Purpose::Close, 4), (Purpose::Closest, 3)];
const MOST_PASSES: usize = 5;

/// What can change in one workload's use of the cache.
#[derive(Clone, Copy)]
enum Aspect {
    Breakpoints,
    Keys,
    Pings,
}

/// What a search on `purchase` minimises.
pub(super) fn cost_on(purchase: Purchase) -> Cost {
    if purchase.kind.is_provisioned() { Cost::PtuLoad } else { Cost::Bill }
}

impl Runner<'_> {
    /// Every setting that was screened on the way down from the rule of thumb under each of `retentions`.
    pub(crate) fn screen(&self, retentions: &[&str], purchase: Purchase) -> Result<Vec<Run>> {
        let descents = retentions.par_iter().map(|retention| self.descend(retention, purchase));
        let descents = descents.collect::<Result<Vec<_>>>()?;
        let bests: Vec<Setting> =
            descents.iter().map(|runs| self.best_so_far(runs).setting.clone()).collect();
        let mut runs: Vec<Run> = descents.into_iter().flatten().collect();

        // Each workload may do best under another retention, with what suited it there.
        for index in 0..self.candidates.today.workloads.len() {
            let best = &self.best_so_far(&runs).setting;
            let mixes = bests.iter().map(|other| best.with_workload(index, other.workloads[index].clone()));
            // Some retentions cannot be used side by side.
            let mixes =
                mixes.filter(|mix| runs.iter().all(|run| run.setting != *mix) && self.resolve(mix).is_ok());
            runs.extend(self.run_all(&mixes.collect::<Vec<_>>(), self.effort(Purpose::Screening))?);
        }
        Ok(runs)
    }

    /// Small gains add up over aspects and workloads, so the search moves for less than counts as a saving.
    fn best_so_far<'r>(&self, runs: &'r [Run]) -> &'r Run {
        let Setting { workloads, purchase } = &runs[0].setting;
        self.ranked_within(runs, cost_on(*purchase), SAME_COST / 3.0 / workloads.len() as f64)[0]
    }

    /// Changes one aspect of one workload at a time, until nothing helps.
    fn descend(&self, retention: &str, purchase: Purchase) -> Result<Vec<Run>> {
        let (candidates, effort) = (&self.candidates, self.effort(Purpose::Screening));
        let mut starts = vec![candidates.start(retention, purchase)];
        let mut today = candidates.today.with_purchase(purchase);
        today.workloads.iter_mut().for_each(|caching| caching.retention = retention.to_owned());
        // Today's breakpoints may be ones that this deployment type does not take.
        let can_start_today = candidates.allows(&today)
            && !candidates.has_key_per_request(&today)
            && self.resolve(&today).is_ok();
        starts.extend((can_start_today && today != starts[0]).then_some(today));
        let mut runs = self.run_all(&starts, effort)?;
        let mut best = self.best_so_far(&runs).clone();
        for _ in 0..MOST_PASSES {
            let before = best.setting.clone();
            for index in 0..before.workloads.len() {
                for aspect in [Aspect::Breakpoints, Aspect::Keys, Aspect::Pings] {
                    let mut new: Vec<Setting> = Vec::new();
                    for caching in self.changes(aspect, index, &best) {
                        let setting = best.setting.with_workload(index, caching);
                        if !new.contains(&setting) && runs.iter().all(|run| run.setting != setting) {
                            new.push(setting);
                        }
                    }
                    if let Aspect::Pings = aspect {
                        self.try_pings(&new, &best, &mut runs)?;
                    } else {
                        runs.extend(self.run_all(&new, effort)?);
                    }
                    best = self.best_so_far(&runs).clone();
                }
            }
            if best.setting == before {
                break;
            }
        }
        Ok(runs)
    }

    fn changes(&self, aspect: Aspect, index: usize, from: &Run) -> Vec<Caching> {
        let (candidates, kind) = (&self.candidates, from.setting.purchase.kind);
        let caching = &from.setting.workloads[index];
        match aspect {
            Aspect::Breakpoints => candidates.breakpoints(caching, kind),
            Aspect::Keys => candidates.keys(index, caching),
            Aspect::Pings => candidates.pings(index, caching, &from.config.loads[index]),
        }
    }

    /// Pings are slow to simulate, so longer ones are tried only while they could pay for themselves.
    fn try_pings(&self, settings: &[Setting], best: &Run, runs: &mut Vec<Run>) -> Result<()> {
        let CostByCause { uncached, write_premium, pings, .. } = best.cell.usd_by_cause;
        let all_misses: f64 = uncached.named().iter().map(|(_, usd)| usd).sum();
        let with_writes = 1.0 + write_premium / all_misses.max(f64::MIN_POSITIVE);
        let avoidable = (uncached.expired + uncached.evicted + uncached.elsewhere) * with_writes;
        let expires = (uncached.expired + uncached.evicted) * with_writes > SAME_COST * best.bill();
        let is_for_a_target = self.shortfall(best).estimate > 0.0 && uncached.expired > 0.0;
        for setting in settings.iter().filter(|_| expires || is_for_a_target || pings > 0.0) {
            let pinged = self.run(setting, self.effort(Purpose::Screening))?;
            // On PTUs the cached tokens of a ping may be free, so token prices do not bound its cost.
            let cannot_pay = match cost_on(setting.purchase) {
                Cost::Bill => pinged.cell.usd_by_cause.pings - pings > avoidable,
                cost => cost.of(&pinged.cell).value > cost.of(&best.cell).value * (1.0 + CLOSE),
            };
            runs.push(pinged);
            if cannot_pay && !is_for_a_target {
                break;
            }
        }
        Ok(())
    }

    /// Runs the screened settings that could be the best again, with more trials while they stay
    /// close. Returns all of them, best first, each with its latest run.
    pub(super) fn settle(&self, screened: &[Run]) -> Result<Vec<Run>> {
        let ranked = self.ranked(screened, Cost::Bill);
        let mut open: Vec<Setting> = self.contenders(&ranked).map(|run| run.setting.clone()).collect();
        let mut order: Vec<Run> = ranked.into_iter().cloned().collect();
        let mut last_effort = self.effort(Purpose::Screening);
        for (purpose, most) in ROUNDS {
            let effort = self.effort(purpose);
            open.truncate(most);
            if open.len() < 2 || effort == last_effort {
                break;
            }
            let runs = self.run_all(&open, effort)?;
            let ranked = self.ranked(&runs, Cost::Bill);
            order.retain(|run| !open.contains(&run.setting));
            order.splice(..0, ranked.iter().copied().cloned());
            let still_open = ranked.iter().filter(|run| self.could_replace(run, ranked[0]));
            (open, last_effort) = (still_open.map(|run| run.setting.clone()).collect(), effort);
        }
        Ok(order)
    }

    /// Of `ranked`, those near the best. The cheapest and the best under each retention come first.
    fn contenders<'r>(&self, ranked: &[&'r Run]) -> impl Iterator<Item = &'r Run> {
        let (best, cost) = (ranked[0], |run: &Run| Cost::Bill.of(&run.cell).value);
        let is_close = |run: &&Run| {
            cost(run) <= cost(best) * (1.0 + CLOSE)
                && self.shortfall(run).estimate <= self.shortfall(best).estimate.max(0.0) + CLOSE
        };
        let close: Vec<&Run> = ranked.iter().copied().filter(is_close).collect();
        let cheapest = close.iter().min_by(|a, b| cost(a).total_cmp(&cost(b)));
        let under = |name: &str| close.iter().find(|run| run.setting.workloads[0].retention == name);
        let by_retention = self.candidates.config.retentions().into_iter().filter_map(under);
        let mut contenders = vec![best];
        for &run in cheapest.into_iter().chain(by_retention).chain(&close) {
            if contenders.iter().all(|listed| listed.setting != run.setting) {
                contenders.push(run);
            }
        }
        contenders.into_iter()
    }

    /// Whether more trials might show that `run` is better than `best`, by enough to matter.
    fn could_replace(&self, run: &Run, best: &Run) -> bool {
        if self.shortfall(run).at_best > 0.0 || self.shortfall(best).at_worst > 0.0 {
            return self.shortfall(run).at_best <= 0.0;
        }
        let (cost, best_cost) = (Cost::Bill.of(&run.cell), Cost::Bill.of(&best.cell));
        let could_be_cheaper = cost.minus(best_cost).bounds().0 < -SAME_COST * best_cost.value;
        run.setting == best.setting
            || (could_be_cheaper && Contrast::between(cost, best_cost, SAME_COST) == Contrast::Unclear)
    }
}
