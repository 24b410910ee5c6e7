//! Makes the figures of short runs comparable with those that confirmed the choice.

use super::result::Outlook;
use crate::Result;
use crate::compare::{Decision, Effort, Gauge, Run, Runner, Targets};

/// The choice, as confirmed and in a short run.
///
/// Short runs with one effort see the same traffic, so they differ from each other as long runs would.
/// Each is therefore moved by the gap between the choice's short run and its confirming one.
pub(super) struct Baseline<'a> {
    targets: &'a Targets,
    confirmed: &'a Run,
    pub short: Run,
}

impl<'a> Baseline<'a> {
    /// Takes the choice's short run from `runs`, which had `effort`, or else runs it.
    pub(super) fn among(decision: &'a Decision, runs: &[&Run], effort: Effort) -> Result<Self> {
        let Decision { runner, chosen, .. } = decision;
        match runs.iter().find(|run| run.setting == chosen.setting) {
            Some(&run) => Ok(Self { targets: &runner.targets, confirmed: chosen, short: run.clone() }),
            None => Self::of(runner, chosen, effort),
        }
    }

    /// The same for any setting that was confirmed, such as today's.
    pub(super) fn of(runner: &'a Runner, confirmed: &'a Run, effort: Effort) -> Result<Self> {
        Ok(Self { targets: &runner.targets, confirmed, short: runner.run(&confirmed.setting, effort)? })
    }

    /// For runs that were confirmed like the choice, and need no moving.
    pub(super) fn exact(decision: &'a Decision) -> Self {
        Self {
            targets: &decision.runner.targets,
            confirmed: &decision.chosen,
            short: decision.chosen.clone(),
        }
    }

    pub(super) fn expected(&self, gauge: Gauge, run: &Run) -> f64 {
        let [confirmed, from, to] = [self.confirmed, &self.short, run].map(|run| gauge.of(&run.cell).value);
        match gauge {
            _ if gauge.is_latency() => to * ratio(confirmed, from),
            Gauge::Throttled | Gauge::Failed if !run.config.deployment.is_limited() => 0.0,
            _ => (confirmed + to - from).clamp(0.0, 1.0),
        }
    }

    pub(super) fn ptu_needed(&self, run: &Run) -> Option<f64> {
        let [confirmed, from, to] = [self.confirmed, &self.short, run].map(|run| run.cell.ptu_needed);
        Some(to?.value * ratio(confirmed?.value, from?.value))
    }

    /// Rent is exact, so only what is paid by the token is moved.
    pub(super) fn usd_per_month(&self, run: &Run) -> f64 {
        let (factor, spills) = (token_factor(self.confirmed, &self.short), run.setting.purchase.spillover);
        let unexplained = self.confirmed.token_bill() - factor * self.short.token_bill();
        run.rent() + (factor * run.token_bill() + if spills { unexplained } else { 0.0 }).max(0.0)
    }

    pub(super) fn outlook(&self, run: &Run) -> Outlook {
        let mut missed = self.targets.limits();
        missed.retain(|&(gauge, limit)| gauge.excess(self.expected(gauge, run), limit) > 0.0);
        Outlook {
            settings: run.cell.settings.clone(),
            usd_per_month: self.usd_per_month(run),
            tail_s: self.expected(self.targets.tail(), run),
            hit_ratio: self.expected(Gauge::HitRatio, run),
            throttled_share: self.expected(Gauge::Throttled, run),
            saturated: run.cell.saturated,
            missed: missed.into_iter().map(|(gauge, _)| gauge).collect(),
        }
    }
}

/// What takes the token bill of `short` to that of `confirmed`: the ratio of their bills where they
/// are one pay-as-you-go setting, and otherwise that of their traffic.
pub(super) fn token_factor(confirmed: &Run, short: &Run) -> f64 {
    let input_rate = |Run { cell, config, .. }: &Run| {
        let served = 1.0 - cell.figures.failed_share.value;
        cell.figures.tokens.input as f64
            / served
            / f64::from(cell.trials)
            / (config.duration - config.warmup).minutes()
    };
    match confirmed.setting == short.setting && !short.setting.purchase.kind.is_provisioned() {
        true => ratio(confirmed.bill(), short.bill()),
        false => ratio(input_rate(confirmed), input_rate(short)),
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 1.0 }
}
