//! The search for the PTU count, with and without spillover.
//!
//! Each count is simulated by itself. One pass of the cache cannot serve them all, because a spilled
//! request meets another deployment's cache, and a refused one comes back later.

use super::effort::Effort;
use super::ranking::{Cost, SAME_COST};
use super::runner::{Purpose, Run, Runner};
use super::setting::{Purchase, Setting};
use crate::Result;
use crate::units::Limit;

/// The first counts to try, as shares of the count for the peak.
const FIRST_COUNTS: [f64; 5] = [0.2, 0.4, 0.6, 0.8, 1.0];
/// Counts that differ by less than this share are not told apart.
const NEAR_COUNT: f64 = 0.04;

/// Far more than this share cannot be refused without some requests going unserved.
const MOST_REFUSED: f64 = 0.01;
const MOST_STEPS: usize = 8;

/// One way to use the cache at several PTU counts, all with the same effort.
#[derive(Default)]
pub(crate) struct Sizes {
    /// With spillover, by rising count.
    pub spilling: Vec<Run>,
    /// Without spillover: the fewest PTUs that meet the targets, or that do not add to the shortfall.
    /// It is not looked for where it could not win.
    pub fewest: Option<Run>,
    /// In its place: the count for the peak that `run` gives with no limit on capacity.
    pub for_peak: Option<u32>,
    /// Other ways to use the cache, at the best count.
    pub rivals: Vec<Run>,
}

impl Sizes {
    pub(crate) fn all(&self) -> impl Iterator<Item = &Run> {
        self.spilling.iter().chain(&self.fewest).chain(&self.rivals)
    }
}

impl Runner<'_> {
    /// The next count that can be bought, from `ptus` up.
    fn buyable(&self, purchase: Purchase, ptus: f64) -> u32 {
        let terms = self.candidates.config.model.ptu.as_ref();
        terms.map_or(0, |terms| terms.round_up(ptus.min(5e6), purchase.kind)) as u32
    }

    /// Each deployment's PTUs for the mean load of `run`, and for its peak.
    fn mean_and_peak(&self, run: &Run) -> (f64, f64) {
        let deployments = f64::from(self.candidates.config.gateway.deployments);
        let mean = run.cell.ptu_needed.as_ref().map_or(0.0, |needed| needed.value);
        (mean / deployments, run.cell.ptu_to_buy.map_or(0, |ptus| ptus.peak) as f64 / deployments)
    }

    /// `unlimited`'s use of the cache with spillover, from the smallest deployment up to the peak.
    pub(super) fn spilling_curve(
        &self,
        unlimited: &Run,
        purchase: Purchase,
        effort: Effort,
    ) -> Result<Vec<Run>> {
        let (mean, peak) = self.mean_and_peak(unlimited);
        let today = self.candidates.today.purchase;
        let bought = (today.kind == purchase.kind).then(|| f64::from(today.ptu_count()));
        let counts = FIRST_COUNTS.iter().map(|share| share * peak).chain([0.0, mean]).chain(bought);
        let mut counts: Vec<u32> = counts.map(|ptus| self.buyable(purchase, ptus)).collect();
        counts.sort_unstable();
        counts.dedup();
        self.run_counts(
            &unlimited.setting.with_purchase(Purchase { spillover: true, ..purchase }),
            &counts,
            effort,
        )
    }

    fn run_counts(&self, setting: &Setting, counts: &[u32], effort: Effort) -> Result<Vec<Run>> {
        let with_count = |&count: &u32| setting.with_purchase(setting.purchase.with_ptu(count));
        self.run_all(&counts.iter().map(with_count).collect::<Vec<_>>(), effort)
    }

    /// Sizes the best of `unlimited`, which are screened settings in order of their load on PTUs.
    pub(crate) fn size(&self, unlimited: &[&Run], purchase: Purchase, may_spill: bool) -> Result<Sizes> {
        let (best, effort) = (unlimited[0], self.effort_with_capacity(Purpose::Sizing));
        let mut sizes = Sizes::default();
        if may_spill {
            // The part of a log that was screened may have missed the peak.
            let whole = self.plays_log().then(|| self.run(&best.setting, effort)).transpose()?;
            sizes.spilling = self.spilling_curve(whole.as_ref().unwrap_or(best), purchase, effort)?;
            self.narrow(&mut sizes.spilling, effort)?;
        }
        // A day that is played faster has shorter peaks, so it would give too low a count. It is
        // worth finding only if it could win, in which case it is confirmed on whole days.
        if effort.speedup == 1 || !self.spillover_clearly_wins(&sizes.spilling) {
            sizes.fewest = Some(self.fewest_without_spillover(best, purchase, &sizes.spilling, effort)?);
        } else {
            let whole_day =
                self.run(&best.setting, Effort { trials: 1, span: None, speedup: 1, ..effort })?;
            sizes.for_peak = Some(self.mean_and_peak(&whole_day).1 as u32);
        }

        // Spilled requests meet a colder cache, which may favour other keys or a longer retention.
        let leader = self.ranked(sizes.all(), Cost::Bill)[0].setting.clone();
        let differs = |run: &&&Run| run.setting.workloads[0].retention != leader.workloads[0].retention;
        let today = unlimited.iter().find(|run| run.setting.workloads == self.candidates.today.workloads);
        let mut rivals: Vec<Setting> = Vec::new();
        let preferred = self.ranked(unlimited.iter().copied(), Cost::PtuLoad)[0];
        for run in [&preferred].into_iter().chain(unlimited.iter().find(differs)).chain(today) {
            let rival = run.setting.with_purchase(leader.purchase);
            if rival != leader && !rivals.contains(&rival) {
                rivals.push(rival);
            }
        }
        sizes.rivals = self.run_all(&rivals, effort)?;
        Ok(sizes)
    }

    /// Whether the best count with spillover costs less than even a count that still spills too much
    /// would cost without it.
    fn spillover_clearly_wins(&self, spilling: &[Run]) -> bool {
        let too_few = spilling.iter().rfind(|run| run.cell.figures.spilled_share.value > MOST_REFUSED);
        let best = self.ranked(spilling, Cost::Bill).first().copied();
        best.zip(too_few).is_some_and(|(best, too_few)| {
            self.shortfall(best).estimate <= 0.0 && best.bill() < too_few.rent()
        })
    }

    /// Adds counts on both sides of the best, until its neighbours are next to it or cost the same.
    fn narrow(&self, curve: &mut Vec<Run>, effort: Effort) -> Result<()> {
        let count = |run: &Run| run.setting.purchase.ptu_count();
        for _ in 0..MOST_STEPS {
            let best = self.ranked_within(&*curve, Cost::Bill, 0.0)[0];
            let (setting, at) = (best.setting.clone(), count(best));
            let below = curve.iter().rfind(|run| count(run) < at);
            let above = curve.iter().find(|run| count(run) > at);
            let is_same = |other: &Run| (other.bill() / best.bill() - 1.0).abs() <= SAME_COST;
            if below.is_some_and(is_same)
                && above.is_some_and(is_same)
                && self.shortfall(best).estimate < -NEAR_COUNT
            {
                break;
            }
            let halfway = |other: &Run| {
                let is_near = f64::from(count(other).abs_diff(at)) <= NEAR_COUNT * f64::from(at);

                let middle = f64::from(count(other) + at) / 2.0;
                (!is_near || (!is_same(other) && self.shortfall(other).estimate > 0.0)).then_some(middle)
            };
            let beyond =
                (above.is_none() && best.token_bill() > SAME_COST * best.bill()).then(|| 1.3 * f64::from(at));
            let counts = below.into_iter().chain(above).filter_map(halfway).chain(beyond);
            let counts = counts.map(|ptus| self.buyable(setting.purchase, ptus.floor()));
            let counts: Vec<u32> = counts.filter(|&new| curve.iter().all(|run| count(run) != new)).collect();
            if counts.is_empty() {
                break;
            }
            curve.extend(self.run_counts(&setting, &counts, effort)?);
            curve.sort_by_key(count);
        }
        Ok(())
    }

    fn fewest_without_spillover(
        &self,
        unlimited: &Run,
        purchase: Purchase,
        spilling: &[Run],
        effort: Effort,
    ) -> Result<Run> {
        // What spills at a count would be refused at it, so the curve gives a first guess.
        let most_refused = self.targets.throttled.unwrap_or(0.0).min(MOST_REFUSED);
        let enough = spilling.iter().position(|run| run.cell.figures.spilled_share.value <= most_refused);
        let count = |place: usize| f64::from(spilling[place].setting.purchase.ptu_count());
        let (mean, peak) = self.mean_and_peak(unlimited);
        let (ptus, step) = match enough {
            Some(place) => ((count(place.saturating_sub(1)) + count(place)) / 2.0, 0.05),
            None => ((mean + peak) / 2.0, 0.15),
        };
        let guess = unlimited
            .setting
            .with_purchase(Purchase { spillover: false, ..purchase }.with_ptu(self.buyable(purchase, ptus)));

        // A target that unlimited capacity misses cannot be met by any count, so it does not size one.
        let mut targets = self.targets.clone();
        if self.shortfall(unlimited).estimate > 0.0 {
            targets = super::Targets { throttled: targets.throttled, ..Default::default() };
        }
        let suffices = |run: &Run| run.cell.saturated || targets.shortfall(&run.cell).estimate <= 0.0;
        self.fewest(&guess, (step, NEAR_COUNT / 2.0), |setting| self.run(setting, effort), suffices)
    }

    /// The run with the fewest PTUs that `suffices`, or the first if no count does. It goes out from
    /// `guess` in growing steps, the first of which is the share `step`, and then halves the gap down to
    /// the share `precision`.
    pub(super) fn fewest(
        &self,
        guess: &Setting,
        (mut step, precision): (f64, f64),
        run: impl Fn(&Setting) -> Result<Run>,
        suffices: impl Fn(&Run) -> bool,
    ) -> Result<Run> {
        let purchase = guess.purchase;
        let first = run(guess)?;
        let (mut too_few, mut enough) = match suffices(&first) {
            true => (None, Some(first.clone())),
            false => (Some(purchase.ptu_count()), None),
        };
        for steps in 0.. {
            let top = enough.as_ref().map(|run| run.setting.purchase.ptu_count());
            let next = match (too_few, top) {
                (Some(low), None) if steps < MOST_STEPS => {
                    self.buyable(purchase, f64::from(low) * (1.0 + step))
                }
                (None, Some(top)) => self.buyable_below(purchase, top, f64::from(top) / (1.0 + step)),
                (Some(low), Some(top)) if f64::from(top - low) > precision * f64::from(top) => {
                    self.buyable_below(purchase, top, f64::from(low + top) / 2.0)
                }
                _ => break,
            };
            if top == Some(next) || too_few.is_some_and(|low| next <= low) {
                break;
            }
            let tried = run(&guess.with_purchase(Purchase { ptu: Limit::Is(next), ..purchase }))?;
            if suffices(&tried) {
                enough = Some(tried);
            } else {
                too_few = Some(next);
            }
            step *= 2.0;
        }
        Ok(enough.unwrap_or(first))
    }

    /// A count that can be bought, near `ptus` and below `top`; or `top` if it is the smallest.
    fn buyable_below(&self, purchase: Purchase, top: u32, ptus: f64) -> u32 {
        let counts = (0..=ptus as u32).rev().map(|ptus| self.buyable(purchase, ptus.into()));
        counts.into_iter().find(|&count| count < top).unwrap_or(top)
    }
}
