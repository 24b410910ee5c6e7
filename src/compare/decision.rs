//! The best setting over all that may be bought, confirmed on fresh seeds and held against today's.

use super::capacity::Sizes;
use super::effort::Effort;
use super::ranking::{Cost, SAME_COST};
use super::runner::{Purpose, Run, Runner};
use super::search::cost_on;
use super::setting::{Purchase, Setting};
use crate::catalog::{Billing, DeploymentType};
use crate::units::Limit;
use crate::{Error, Result};

/// A purchase that the search put this near the best is confirmed too.
const CLOSE: f64 = 0.015;
const MOST_CONFIRMATIONS: i32 = 4;
/// PTUs that cannot pay are still priced, for the chart, unless one run takes more requests than this.
const AFFORDABLE_CURVE: f64 = 150e3;

/// What the user may buy.
#[derive(Debug, Clone)]
pub(crate) struct Allowed {
    pub kinds: Vec<DeploymentType>,
    /// The longest commitment for PTUs.
    pub commitment: Billing,
    pub spillover: bool,
    /// PTUs are priced, and chosen only if nothing else may be bought.
    pub only_prices_ptus: bool,
}

impl Allowed {
    fn may_choose_ptus(&self) -> bool {
        !self.only_prices_ptus || self.kinds.iter().all(|kind| kind.is_provisioned())
    }

    fn has(&self, purchase: Purchase) -> bool {
        let is_committed = purchase.kind.is_provisioned() && purchase.ptu_billing == Billing::Monthly;
        self.kinds.contains(&purchase.kind) && (!is_committed || self.commitment == Billing::Monthly)
    }
}

/// PTU counts on one deployment type, beside pay-as-you-go with the same effort.
pub(crate) struct Curve {
    pub sizes: Sizes,
    pub pay_as_you_go: Run,
    /// PTUs could have been chosen, and were not only priced.
    pub is_searched: bool,
}

/// What a search found, on its own seeds.
#[derive(Default)]
pub(crate) struct Findings {
    /// For each deployment type that is allowed, and with or without spillover: its runs, best first.
    /// The best group is first.
    groups: Vec<Group>,
    /// The allowed pay-as-you-go settings, as screened.
    pub screened: Vec<Run>,
    /// Of the provisioned type with the best purchase.
    pub curve: Option<Curve>,
}

struct Group {
    /// Its best setting, with the same effort as the other groups'.
    leader: Run,
    runs: Vec<Run>,
}

impl Findings {
    /// Every run that was ranked, best first.
    pub(crate) fn runs(&self) -> impl Iterator<Item = &Run> {
        self.groups.iter().flat_map(|group| &group.runs)
    }

    /// The best setting of each kind of purchase, best first.
    pub(crate) fn leaders(&self) -> impl Iterator<Item = &Run> {
        self.groups.iter().map(|group| &group.leader)
    }
}

/// The outcome of a search.
pub(crate) struct Decision<'a> {
    pub runner: Runner<'a>,
    pub allowed: Allowed,
    pub findings: Findings,
    /// The best setting on fresh seeds, or the nearest if none meets the targets.
    pub chosen: Run,
    /// The residency rule leaves no retention on any allowed type, so the choice is on another.
    must_move: bool,
}

impl<'a> Decision<'a> {
    pub(crate) fn make(runner: Runner<'a>, allowed: Allowed) -> Result<Self> {
        let has_retention = |kind: &DeploymentType| runner.candidates.retentions(*kind).next().is_some();
        let mut kinds: Vec<DeploymentType> = allowed.kinds.iter().copied().filter(has_retention).collect();
        let (must_move, residency) = (kinds.is_empty(), runner.candidates.residency);
        if must_move {
            let moved = allowed.kinds.iter().map(|kind| kind.giving(residency));
            kinds = moved.filter(|kind| runner.candidates.config.deployment_types().contains(kind)).collect();
        }
        if kinds.is_empty() {
            let config = runner.candidates.config;
            let message =
                format!("{} sells no deployment that keeps cached data in the {residency}", config.provider);
            return Err(
                Error::field("deployment.cache_residency", message).help("choose another provider or model")
            );
        }
        let findings = runner.search(&Allowed { kinds, ..allowed.clone() })?;
        let chosen = runner.confirm_best(&findings)?;
        Ok(Self { runner, allowed, findings, chosen, must_move })
    }

    /// Whether the choice meets the targets with its whole intervals.
    pub(crate) fn is_met(&self) -> bool {
        !self.must_move && self.runner.meets_targets(&self.chosen)
    }

    /// The fewest PTUs for each deployment that meet the targets with no spillover, where PTUs could be chosen.
    pub(crate) fn ptu_without_spillover(&self) -> Option<u32> {
        let (curve, purchase) =
            (self.findings.curve.as_ref().filter(|curve| curve.is_searched)?, self.chosen.setting.purchase);
        if purchase.ptu != Limit::None && !purchase.spillover {
            return Some(purchase.ptu_count());
        }
        curve.sizes.fewest.as_ref().map(|run| run.setting.purchase.ptu_count()).or(curve.sizes.for_peak)
    }

    /// Today's setting, on the same traffic as the choice.
    pub(crate) fn confirm_today(&self) -> Result<Run> {
        let Self { runner, chosen, .. } = self;
        if chosen.setting == runner.candidates.today {
            return Ok(chosen.clone());
        }
        runner.confirm(
            &runner.candidates.today,
            Effort { trials: chosen.cell.trials, ..runner.confirming_effort() },
        )
    }

    /// Whether to change nothing: today's setting is allowed, meets the targets, and is as good as the choice.
    pub(crate) fn keeps_today(&self, today: &Run) -> bool {
        let (Self { runner, chosen, allowed, .. }, purchase) = (self, today.setting.purchase);
        let is_unsized = purchase.kind.is_provisioned() && purchase.ptu == Limit::None;
        runner.candidates.allows(&today.setting)
            && allowed.has(purchase)
            && !is_unsized
            && runner.meets_targets(today)
            && (!runner.meets_targets(chosen)
                || today.bill() <= chosen.bill()
                || runner.ranked([today, chosen], Cost::Bill)[0].setting == today.setting)
    }
}

impl Runner<'_> {
    /// Searches each allowed deployment type. Each must allow some retention.
    fn search(&self, allowed: &Allowed) -> Result<Findings> {
        let mut findings = Findings::default();
        let mut standard_kinds: Vec<DeploymentType> = Vec::new();
        for kind in allowed.kinds.iter().map(|&kind| billed_like(kind, false)) {
            standard_kinds.extend((!standard_kinds.contains(&kind)).then_some(kind));
        }
        let mut curves = Vec::new();
        for standard in standard_kinds {
            curves.extend(self.search_residency(standard, allowed, &mut findings)?);
        }

        let order = self.ranked(findings.leaders(), Cost::Bill);
        let order: Vec<Setting> = order.into_iter().map(|run| run.setting.clone()).collect();
        findings
            .groups
            .sort_by_key(|group| order.iter().position(|setting| *setting == group.leader.setting));
        let lowest_bill = |curve: &Curve| curve.sizes.all().map(Run::bill).fold(f64::MAX, f64::min);
        findings.curve = curves.into_iter().min_by(|a, b| lowest_bill(a).total_cmp(&lowest_bill(b)));
        Ok(findings)
    }

    /// Searches a pay-as-you-go type and the provisioned type with the same residency.
    fn search_residency(
        &self,
        standard: DeploymentType,
        allowed: &Allowed,
        findings: &mut Findings,
    ) -> Result<Option<Curve>> {
        let (config, today) = (self.candidates.config, self.candidates.today.purchase);
        let retentions: Vec<&str> = self.candidates.retentions(standard).collect();
        let screened = self.screen(&retentions, today.unlimited(standard))?;
        if screened.iter().all(|run| run.cell.figures.requests == 0) {
            return Err(Error::new(
                "no request was served after the warm-up, so there is nothing to plan for",
            )
            .help("raise `rpm`, or lengthen `duration`"));
        }
        let best = self.ranked(&screened, Cost::Bill)[0];
        let is_allowed = allowed.kinds.contains(&standard);
        let provisioned = Some(billed_like(standard, true)).filter(|kind| allowed.kinds.contains(kind));
        let purchase = provisioned.map(|kind| self.cheapest_billing(kind, allowed.commitment));
        let must_size = purchase.is_some_and(|purchase| {
            !is_allowed || today.kind.is_provisioned() || self.ptus_could_win(best, purchase)
        });
        let may_choose = must_size && allowed.may_choose_ptus();

        let mut curve = None;
        if let Some(purchase) = purchase.filter(|_| must_size || self.can_afford_curve(best)) {
            // On a model with breakpoints, PTUs match by other rules, and a quota hides load. Both need a search of their own.
            let own_search;
            let unlimited = if self.candidates.has_breakpoints()
                || (config.deployment.is_limited() && !today.kind.is_provisioned())
            {
                own_search = match must_size {
                    true => self.screen(&retentions, purchase)?,
                    false => {
                        let start = self.candidates.start(&best.setting.workloads[0].retention, purchase);
                        vec![self.run(&start, self.effort(Purpose::Screening))?]
                    }
                };
                &own_search
            } else {
                &screened
            };
            // A little less load may save a whole step of PTUs, so no two loads count as equal.
            let unlimited = self.ranked_within(unlimited, cost_on(purchase), 0.0);
            let effort =
                self.effort_with_capacity(if must_size { Purpose::Sizing } else { Purpose::Variation });
            let sizes = match must_size {
                true => self.size(&unlimited, purchase, allowed.spillover)?,
                false => Sizes {
                    spilling: self.spilling_curve(unlimited[0], purchase, effort)?,
                    ..Sizes::default()
                },
            };
            for spillover in [true, false].into_iter().filter(|_| may_choose) {
                let runs = sizes.all().filter(|run| run.setting.purchase.spillover == spillover);
                let runs: Vec<Run> = self.ranked(runs, Cost::Bill).into_iter().cloned().collect();
                findings.groups.extend(runs.first().cloned().map(|leader| Group { leader, runs }));
            }
            curve = Some(Curve {
                sizes,
                is_searched: may_choose,
                pay_as_you_go: self.run(&best.setting, effort)?,
            });
        }

        if is_allowed {
            // Where PTUs are clearly cheaper, it does not matter which pay-as-you-go setting is best.
            let is_beaten = curve.as_ref().filter(|_| may_choose).is_some_and(|curve| {
                let wins = |run: &Run| {
                    run.bill() < 0.96 * curve.pay_as_you_go.bill() && self.shortfall(run).estimate <= 0.0
                };
                curve.sizes.all().any(wins)
            });
            let runs = match is_beaten {
                true => self.ranked(&screened, Cost::Bill).into_iter().cloned().collect(),
                false => self.settle(&screened)?,
            };
            let leader = match curve.as_ref().filter(|_| must_size) {
                Some(curve) if curve.pay_as_you_go.setting == runs[0].setting => curve.pay_as_you_go.clone(),
                None if allowed.kinds.iter().all(|&kind| billed_like(kind, false) == standard) => {
                    runs[0].clone()
                }
                _ => self.run(&runs[0].setting, self.effort_with_capacity(Purpose::Sizing))?,
            };
            findings.groups.push(Group { leader, runs });
            findings.screened.extend(screened);
        }
        Ok(curve)
    }

    /// Billing changes the price of a PTU and nothing else, so it needs no simulation.
    fn cheapest_billing(&self, kind: DeploymentType, commitment: Billing) -> Purchase {
        let is_cheaper = self.ptu_price(kind, commitment) < self.ptu_price(kind, Billing::Hourly);
        let ptu_billing = if is_cheaper { commitment } else { Billing::Hourly };
        Purchase { kind, ptu: Limit::None, spillover: false, ptu_billing }
    }

    /// What one PTU costs for a month.
    pub(crate) fn ptu_price(&self, kind: DeploymentType, billing: Billing) -> f64 {
        self.candidates
            .config
            .model
            .ptu
            .as_ref()
            .map_or(f64::INFINITY, |terms| terms.usd_per_month(kind, billing))
    }

    /// False where even PTUs that are always full would cost clearly more than paying by the token,
    /// and no quota stands in the way of that.
    fn ptus_could_win(&self, pay_as_you_go: &Run, purchase: Purchase) -> bool {
        let needed = pay_as_you_go.cell.ptu_needed.as_ref().map_or(0.0, |needed| needed.value);
        let is_throttled =
            pay_as_you_go.cell.figures.throttled_share.value > self.targets.throttled.unwrap_or(1.0);
        is_throttled
            || needed * self.ptu_price(purchase.kind, purchase.ptu_billing) < 1.05 * pay_as_you_go.bill()
    }

    fn can_afford_curve(&self, run: &Run) -> bool {
        !self.plays_log()
            || self.resolve(&run.setting).is_ok_and(|whole| whole.work_per_trial() <= AFFORDABLE_CURVE)
    }

    /// The best finding whose whole intervals meet the targets on fresh seeds, or else the nearest.
    fn confirm_best(&self, findings: &Findings) -> Result<Run> {
        let mut confirmed: Vec<Run> = Vec::new();
        let mut bill_to_beat = f64::INFINITY;
        for group in &findings.groups {
            let is_hopeless = !confirmed.is_empty() && self.shortfall(&group.leader).at_best > 0.0;
            if is_hopeless || group.leader.bill() > bill_to_beat {
                continue;
            }
            let run = self.confirm_group(&group.runs)?;
            if self.meets_targets(&run) {
                bill_to_beat = bill_to_beat.min(group.leader.bill() * (1.0 + CLOSE));
            }
            confirmed.push(run);
        }
        let any_meets = confirmed.iter().any(|run| self.meets_targets(run));
        confirmed.retain(|run| !any_meets || self.meets_targets(run));
        Ok(self.ranked(&confirmed, Cost::Bill)[0].clone())
    }

    fn meets_targets(&self, run: &Run) -> bool {
        self.shortfall(run).at_worst <= 0.0
    }

    fn confirm_group(&self, ranked: &[Run]) -> Result<Run> {
        let (mut next, effort) = (&ranked[0], self.confirming_effort());
        let purchase = next.setting.purchase;
        if purchase.ptu != Limit::None && !purchase.spillover && self.shortfall(next).estimate <= 0.0 {
            return self.confirm_fewest(ranked, effort);
        }
        let mut nearest: Option<Run> = None;
        for attempt in 0..MOST_CONFIRMATIONS {
            let run = self.confirm_closely(&next.setting, effort)?;
            let shortfall = self.shortfall(&run).at_worst;
            if shortfall <= 0.0 {
                return Ok(run);
            }
            if nearest.as_ref().is_none_or(|nearest| shortfall < self.shortfall(nearest).at_worst - SAME_COST)
            {
                nearest = Some(run);
            }
            // Each miss asks the next setting for more room to spare.
            let most = self.shortfall(next).estimate.min(0.0) - 0.01 * 3f64.powi(attempt);
            let Some(roomier) = ranked.iter().find(|run| self.shortfall(run).estimate <= most) else { break };
            next = roomier;
        }
        Ok(nearest.expect("the first attempt either returns or is the nearest"))
    }

    /// The search sizes capacity by estimates, and whole intervals may take a little more, or less. The
    /// lightest setting finds the count, and the preferred one is taken if it fits in as few.
    fn confirm_fewest(&self, ranked: &[Run], effort: Effort) -> Result<Run> {
        let lightest = self.ranked_within(ranked, Cost::PtuLoad, 0.0)[0];
        let confirm = |setting: &Setting| self.confirm(setting, effort);
        let steps = (3.0 * SAME_COST, 2.0 * SAME_COST);
        let fewest = self.fewest(&lightest.setting, steps, confirm, |run| self.meets_targets(run))?;
        let preferred = ranked[0].setting.with_purchase(fewest.setting.purchase);
        let preferred = (preferred != fewest.setting).then(|| confirm(&preferred)).transpose()?;
        Ok(preferred.filter(|run| self.meets_targets(run)).unwrap_or(fewest))
    }

    /// Confirms `setting`, with more trials if its interval straddles a target.
    fn confirm_closely(&self, setting: &Setting, effort: Effort) -> Result<Run> {
        let run = self.confirm(setting, effort)?;
        let straddles = self.shortfall(&run).estimate <= 0.0 && !self.meets_targets(&run);
        self.more_than(effort).filter(|_| straddles).map_or(Ok(run), |more| self.confirm(setting, more))
    }
}

/// The deployment type with the residency of `kind` that is, or is not, provisioned.
pub(crate) fn billed_like(kind: DeploymentType, provisioned: bool) -> DeploymentType {
    let fits = |other: &&DeploymentType| {
        other.is_provisioned() == provisioned && other.residency() == kind.residency()
    };
    DeploymentType::ALL.iter().find(fits).copied().unwrap_or(kind)
}
