//! The search: look along each line of choices, size the capacity, race those that are close, and
//! confirm the winner.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::choice::{Choice, Line};
use super::lab::{Lab, Run, cost};
use super::targets::Shortfall;
use crate::Result;
use crate::result::{Cell, CostByCause};
use crate::stats::scatter;
use crate::units::Limit;

/// Costs that differ by less than this share cannot be told apart.
const SAME: f64 = 0.005;
/// After one look, a choice this near the best is still in the race.
const CLOSE: f64 = 0.03;
/// What the race may spend, and what one size of provisioned capacity may.
const RACE_GLANCES: f64 = 24.0;
const PROBE_GLANCES: f64 = 6.0;
const MOST_PASSES: usize = 5;
const MOST_CONFIRMATIONS: i32 = 5;

impl Lab<'_> {
    /// Of the runs that meet the targets, or else come nearest: the cheapest, and the most preferred
    /// that costs at most `tolerance` more.
    fn leaders(&self, runs: &[&Run], tolerance: f64) -> (usize, usize) {
        let least = runs.iter().map(|run| run.shortfall.estimate).fold(f64::MAX, f64::min);
        let near = if least > 0.0 { least + 2.0 * tolerance * (1.0 + least) } else { 0.0 };
        let fit = || (0..runs.len()).filter(|&index| runs[index].shortfall.estimate <= near);
        let cheapest = fit().min_by(|&a, &b| cost(runs[a]).total_cmp(&cost(runs[b]))).unwrap_or(0);
        let alike = fit().filter(|&index| cost(runs[index]) <= cost(runs[cheapest]) * (1.0 + tolerance));
        (cheapest, alike.min_by_key(|&index| self.space.preference(&runs[index].choice)).unwrap_or(0))
    }

    /// The runs from best to worst.
    pub(super) fn ranked<'r>(&self, runs: impl IntoIterator<Item = &'r Run>) -> Vec<&'r Run> {
        let mut left: Vec<&Run> = runs.into_iter().collect();
        (0..left.len()).map(|_| left.remove(self.leaders(&left, SAME).1)).collect()
    }

    /// Every choice that was looked at on the way down from each of `starts`.
    pub(super) fn explore(&self, starts: &[Choice]) -> Result<Vec<Run>> {
        let descents = starts.par_iter().map(|start| self.descend(start)).collect::<Result<Vec<_>>>()?;
        let mut runs: Vec<Run> = Vec::new();
        for run in descents.into_iter().flatten() {
            runs.extend(runs.iter().all(|known| known.choice != run.choice).then_some(run));
        }
        Ok(runs)
    }

    fn descend(&self, start: &Choice) -> Result<Vec<Run>> {
        let (mut runs, mut at) = (vec![self.look(start)?], 0);
        // Small gains add up, over lines and workloads, so it moves for less than can be told apart.
        let tolerance = SAME / 3.0 / start.parts.len() as f64;
        // A look that is cut short sees what pings save, but not those sent after it ends.
        let sees_all_pings = |choice: &Choice| {
            let mut pings = choice.parts.iter().filter_map(|part| part.keep_alive.get());
            self.short == self.full || pings.all(|pings| pings.patience <= self.short.warmup)
        };
        for _ in 0..MOST_PASSES {
            let from = at;
            for index in 0..start.parts.len() {
                for line in [Line::Breakpoints, Line::Keys, Line::KeepAlive, Line::Retention] {
                    let mut new = Vec::new();
                    for choice in self.space.along(line, index, &runs[at].choice, &runs[at].config) {
                        let is_known = new.contains(&choice) || runs.iter().any(|run| run.choice == choice);
                        new.extend((!is_known && sees_all_pings(&choice)).then_some(choice));
                    }
                    // Pings go by growing patience, and are slow to simulate.
                    for step in new.chunks(if matches!(line, Line::KeepAlive) { 1 } else { usize::MAX }) {
                        runs.extend(self.look_at_all(step)?);
                        if runs.last().is_some_and(|pinged| pings_cannot_pay(&runs[at], pinged)) {
                            break;
                        }
                    }
                    at = self.leaders(&runs.iter().collect::<Vec<_>>(), tolerance).1;
                }
            }
            if at == from {
                break;
            }
        }
        Ok(runs)
    }

    /// The next size of provisioned capacity that can be bought, from `ptus` up.
    fn buyable(&self, choice: &Choice, ptus: f64) -> u32 {
        let terms = self.space.today.model.ptu.as_ref();
        terms.map_or(0, |terms| terms.round_up(ptus.min(5e6), choice.kind)) as u32
    }

    /// Looks for the fewest PTUs that meet the targets: for the choices that put the least load on
    /// them, and for the most preferred, which may well fit in as few.
    pub(super) fn size(&self, unsized_runs: &[&Run]) -> Result<Vec<Run>> {
        let fit = unsized_runs.iter().filter(|run| run.shortfall.estimate <= 0.0);
        let preferred = fit.min_by_key(|run| self.space.preference(&run.choice));
        let mut rivals: Vec<&Run> = unsized_runs.iter().take(3).copied().collect();
        rivals.extend(preferred.filter(|run| rivals.iter().all(|rival| rival.choice != run.choice)));
        let (first, mut runs) = (rivals[0], Vec::new());
        // Where no size can meet the targets, it is sized so as not to make the shortfall worse.
        let allowed = if first.shortfall.estimate > 0.0 { first.shortfall.estimate + CLOSE } else { 0.0 };
        let mut suffices = |choice: &Choice, ptu: u32| -> Result<bool> {
            let mut run = self.look(&choice.with_ptu(Limit::Is(ptu)))?;
            // Throttling comes in bursts, so a size that is anywhere near gets more trials.
            for batches in [4, 8, 16].into_iter().filter(|&batches| batches <= self.affordable(PROBE_GLANCES))
            {
                let Shortfall { at_best, estimate, at_worst } = run.shortfall;
                let is_open =
                    if batches == 4 { estimate.abs() < 1.0 } else { (at_best..at_worst).contains(&allowed) };
                if is_open {
                    self.extend(&mut run, batches)?;
                }
            }
            let suffices = run.shortfall.estimate <= allowed;
            runs.push(run);
            Ok(suffices)
        };
        let peak = first.cell.ptu_to_buy.map_or(0, |ptus| ptus.peak) as f64;
        let mut enough = self.buyable(&first.choice, peak / f64::from(self.space.today.gateway.deployments));
        for _ in 0..8 {
            if suffices(&first.choice, enough)? {
                break;
            }
            enough = self.buyable(&first.choice, f64::from(enough) * 2.0);
        }
        for (place, Run { choice, .. }) in rivals.iter().enumerate() {
            if place > 0 && !suffices(choice, enough)? {
                continue;
            }
            // A later rival is seldom better by much, so its first probe is close by.
            let part = if place == 0 { 0.5 } else { 0.02 };
            enough = self.fewest(choice, (0, enough), part, |ptu| suffices(choice, ptu))?;
        }
        Ok(runs)
    }

    /// Narrows down the PTUs between too few and enough. The first probe takes `part` off the gap.
    fn fewest(
        &self,
        choice: &Choice,
        (mut too_few, mut enough): (u32, u32),
        mut part: f64,
        mut suffices: impl FnMut(u32) -> Result<bool>,
    ) -> Result<u32> {
        loop {
            let (top, gap) = (f64::from(enough), f64::from(enough.saturating_sub(too_few)));
            // Sizes come in steps, so a small part of the gap may hold none.
            let parts = std::iter::successors(Some(part), |part| (*part < 1.0).then_some(part * 1.5));
            let mut probes =
                parts.map(|part| self.buyable(choice, (top - gap * part).max(f64::from(too_few + 1))));
            let Some(probe) = probes.find(|&probe| probe < enough).filter(|_| gap > SAME * top) else {
                return Ok(enough);
            };
            match suffices(probe)? {
                true => (enough, part) = (probe, (part * 2.0).min(0.5)),
                false => (too_few, part) = (probe, 0.5),
            }
        }
    }

    /// Gives more trials, on the full horizon, to the choices that could still be the best. Returns
    /// all of `ranked`, best first.
    pub(super) fn race(&self, ranked: &[&Run]) -> Result<Vec<Run>> {
        let (mut live, mut out) = (self.shortlist(ranked), Vec::new());
        let mut budget = (RACE_GLANCES / self.batch_glances).clamp(3.0, 80.0) as usize;
        let mut had = usize::from(self.short == self.full);
        let most = self.stated_trials.unwrap_or(u32::MAX) as usize;
        for batches in [1, 2, 4, 8, 16].into_iter().skip(had).take_while(|&batches| batches <= most) {
            let affordable = (budget / (batches - had)).min(live.len());
            if affordable < 2 {
                break;
            }
            out.splice(..0, live.split_off(affordable));
            live.par_iter_mut().with_max_len(1).try_for_each(|run| match had {
                0 => self.start(&run.choice, run.config.clone(), self.full).map(|full| *run = full),
                _ => self.extend(run, batches as u32),
            })?;
            (budget, had) = (budget - affordable * (batches - had), batches);

            let order = self.ranked(&live);
            let (best, cheapest) = (order[0], order[self.leaders(&order, SAME).0]);
            let open: Vec<bool> = order.iter().map(|run| self.could_win(run, best, cheapest)).collect();
            let is_settled = !open[1..].contains(&true);
            // The cheapest stays as the yardstick, even when it cannot win.
            let stays = |(run, open): &(Run, bool)| {
                *open || run.choice == best.choice || run.choice == cheapest.choice
            };
            let (still, dropped): (Vec<_>, Vec<_>) =
                order.iter().copied().cloned().zip(open).partition(stays);
            out.splice(..0, dropped.into_iter().map(|(run, _)| run));
            live = still.into_iter().map(|(run, _)| run).collect();
            if is_settled {
                break;
            }
        }
        let mut all: Vec<Run> = self.ranked(&live).into_iter().cloned().chain(out).collect();
        let rest = ranked.iter().filter(|run| all.iter().all(|raced| raced.choice != run.choice));
        all.extend(rest.map(|&run| run.clone()).collect::<Vec<_>>());
        Ok(all)
    }

    /// The best, the cheapest, the best under each other retention, and all that are close.
    fn shortlist(&self, ranked: &[&Run]) -> Vec<Run> {
        let (best, cheapest) = (ranked[0], ranked[self.leaders(ranked, SAME).0]);
        let under = |name: &String| ranked.iter().find(|run| run.choice.parts[0].retention == *name);
        let is_close = |run: &&&Run| {
            cost(run) <= cost(best) * (1.0 + CLOSE)
                && run.shortfall.estimate <= best.shortfall.estimate.max(0.0) + CLOSE
        };
        let others = self.space.today.model.retentions.iter().filter_map(under);
        let mut list: Vec<Run> = Vec::new();
        for &run in [&best, &cheapest].into_iter().chain(others).chain(ranked.iter().filter(is_close)) {
            if list.len() < 8 && list.iter().all(|listed| listed.choice != run.choice) {
                list.push(run.clone());
            }
        }
        list
    }

    /// Whether more trials might put `run` in the place of `best`.
    fn could_win(&self, run: &Run, best: &Run, cheapest: &Run) -> bool {
        if run.shortfall.at_best > 0.0 || best.shortfall.at_worst > 0.0 {
            return run.shortfall.at_best <= 0.0;
        }
        match self.space.preference(&run.choice) < self.space.preference(&best.choice) {
            true => dearer_by(run, cheapest).0 <= SAME,
            false => dearer_by(best, run).1 > SAME,
        }
    }

    /// The first of `ranked` whose whole intervals meet the targets on fresh seeds; failing that, the
    /// one that came nearest.
    pub(super) fn winner(&self, ranked: &[Run]) -> Result<(Choice, Cell)> {
        let mut run = &ranked[0];
        if let Limit::Is(ptu) = run.choice.ptu {
            return self.winning_size(&run.choice, ptu);
        }
        let mut nearest: Option<(f64, &Choice, Cell)> = None;
        for attempt in 0..MOST_CONFIRMATIONS {
            let mut cell = self.confirm(&run.choice, self.confirming_trials())?;
            let mut shortfall = self.targets.shortfall(&cell);
            if shortfall.estimate <= 0.0 && shortfall.at_worst > 0.0 && self.stated_trials.is_none() {
                cell = self.confirm(&run.choice, 3 * cell.trials)?;
                shortfall = self.targets.shortfall(&cell);
            }
            if shortfall.at_worst <= 0.0 {
                return Ok((run.choice.clone(), cell));
            }
            if nearest.as_ref().is_none_or(|nearest| shortfall.at_worst < nearest.0 - SAME) {
                nearest = Some((shortfall.at_worst, &run.choice, cell));
            }
            // Each miss asks the next choice for more room to spare.
            let most = run.shortfall.estimate.min(0.0) - SAME * 3f64.powi(attempt);
            let Some(roomier) = ranked.iter().find(|next| next.shortfall.estimate <= most) else { break };
            run = roomier;
        }
        let (_, choice, cell) = nearest.expect("one choice at least was confirmed");
        Ok((choice.clone(), cell))
    }

    /// The search sizes capacity by estimates. Whole intervals may take a little more, or less.
    fn winning_size(&self, choice: &Choice, ptu: u32) -> Result<(Choice, Cell)> {
        let mut cells = BTreeMap::new();
        let mut suffices = |ptu: u32| -> Result<bool> {
            let cell = self.confirm(&choice.with_ptu(Limit::Is(ptu)), self.confirming_trials())?;
            Ok(self.targets.shortfall(cells.entry(ptu).or_insert(cell)).at_worst <= 0.0)
        };
        let (mut too_few, mut enough, mut winner) = (0, ptu, ptu);
        for attempt in 0..MOST_CONFIRMATIONS {
            if suffices(enough)? {
                let part = if too_few > 0 { 0.5 } else { SAME };
                winner = self.fewest(choice, (too_few, enough), part, &mut suffices)?;
                break;
            }
            (too_few, enough) =
                (enough, self.buyable(choice, f64::from(enough) * (1.0 + 0.02 * 2f64.powi(attempt))));
        }
        Ok((choice.with_ptu(Limit::Is(winner)), cells[&winner].clone()))
    }
}

/// Whether the pings that were added cost more than every miss that they could prevent, at token
/// prices, and no target calls for them.
fn pings_cannot_pay(before: &Run, after: &Run) -> bool {
    let CostByCause { uncached, write_premium, pings, .. } = before.cell.usd_by_cause;
    let misses =
        uncached.expired + uncached.evicted + uncached.elsewhere + uncached.not_ready + write_premium;
    let is_settled = before.shortfall.estimate <= 0.0 && !before.choice.kind.is_provisioned();
    is_settled && after.cell.usd_by_cause.pings - pings > misses
}

/// The least and the most by which `run` may cost more than `other`, as a share. Batch by batch they
/// saw the same traffic, so this is far tighter than their own intervals.
fn dearer_by(run: &Run, other: &Run) -> (f64, f64) {
    let whole = cost(other).max(f64::MIN_POSITIVE);
    let gaps: Vec<f64> =
        run.costs.iter().zip(&other.costs).map(|(own, theirs)| (own - theirs) / whole).collect();
    let (count, mean) = (gaps.len() as f64, gaps.iter().sum::<f64>() / gaps.len() as f64);
    let margin = if count < 2.0 { CLOSE } else { 3.0 * (scatter(&gaps) / (count - 1.0) / count).sqrt() };
    (mean - margin, mean + margin)
}
