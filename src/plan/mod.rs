//! From a workload and its targets to the keys, retention and capacity to use.
//!
//! ```
//! use prefixsim::plan::{self, Flags, Targets};
//!
//! let (model, rpm, prefix_tokens) = (Some("gpt-4o".into()), Some(84.0), Some(6000));
//! let mut scenario = Flags { model, rpm, prefix_tokens, ..Flags::default() }.scenario()?;
//! scenario.set("trials", 4)?;
//! let targets = Targets { hit_ratio: Some(0.9), ..Targets::default() };
//! let plan = plan::run(&scenario, &targets, &Default::default())?;
//! assert_eq!(plan.rule_of_thumb.minimum_buckets, 6);
//! assert_eq!(plan.recommendation.unwrap().settings["retention"], "in_memory");
//! # Ok::<(), prefixsim::Error>(())
//! ```

mod alternatives;
mod baseline;
mod flags;
mod logged;
mod options;
mod purchase;
mod recipe;
mod result;
mod sensitivity;
mod shape;
mod today;

pub use flags::Flags;
pub use options::Options;
pub use result::{
    Alternative, Capacity, Growth, LongerPrefix, Offer, OtherAnswer, Outlook, Plan, PurchasePoint, Recipe,
    RuledOut, UnknownShape, Variation,
};

pub use crate::compare::{Gauge, Targets};

use self::baseline::Baseline;
use self::logged::LoggedTraffic;
use self::sensitivity::Sensitivity;
use self::today::Today;
use crate::compare::{Candidates, Cost, Decision, Purpose, Run, Runner};
use crate::logs::{Log, ReadOptions};
use crate::result::{Assumption, Basis, FORMAT};
use crate::sweep::Progress;
use crate::{Result, Scenario};

/// Plans for a scenario, whose own keys, retention and capacity are taken as today's. Its `trials`,
/// if it states them, confirm the choice, and the search runs no more than that.
pub fn run(scenario: &Scenario, targets: &Targets, progress: &Progress) -> Result<Plan> {
    run_with(scenario, targets, &Options::default(), progress)
}

/// The same, with growth, limits on what may be bought, or other models to compare.
pub fn run_with(
    scenario: &Scenario,
    targets: &Targets,
    options: &Options,
    progress: &Progress,
) -> Result<Plan> {
    plan(scenario, None, targets, options, progress)
}

/// Plans for a log that was read with `reading`. `adjust` changes its scenario, as `--set` does.
/// Unless a fleet is named, one is fitted to the log first.
pub fn run_on_log(
    (log, reading): (&Log, &ReadOptions),
    flags: &Flags,
    adjust: impl Fn(&mut Scenario) -> Result<()>,
    targets: &Targets,
    options: &Options,
    progress: &Progress,
) -> Result<Plan> {
    let traffic = LoggedTraffic::new(log, reading, flags, adjust, progress)?;
    plan(&traffic.scenario, Some(&traffic), targets, options, progress)
}

fn plan(
    scenario: &Scenario,
    log: Option<&LoggedTraffic>,
    targets: &Targets,
    asked: &Options,
    progress: &Progress,
) -> Result<Plan> {
    let today = &Today::of(scenario, asked.growth)?;
    let unknown_shape = shape::unknown(today.config(), log.map(|log| log.requests));
    let options =
        &Options { only_price_ptus: asked.only_price_ptus || unknown_shape.is_some(), ..asked.clone() };
    // Reading the other models first makes a misspelt name fail at once.
    let others = options.compare.iter().map(|name| today.on_model(name)).collect::<Result<Vec<_>>>()?;
    let mut decision = today.decide(targets, options, progress)?;
    let before = decision.confirm_today()?;
    let observed = log.map(|log| log.agreement(&before, progress)).transpose()?;
    let has_targets = !targets.limits().is_empty();
    // A saving means nothing where the simulation cannot reproduce the log's hits.
    if decision.keeps_today(&before) || observed.is_some_and(|log| log.misses_hit_ratio()) {
        decision.chosen = before.clone();
    }
    let Decision { runner, chosen, findings, .. } = &decision;
    let is_met = decision.is_met() && !(has_targets && observed.is_some_and(|log| log.misses()));

    let assumptions = assumptions(&decision, today)?;
    let sensitivity = Sensitivity::new(&decision, &before)?;
    let (variations, growth) = rayon::join(
        || sensitivity.variations(&assumptions),
        || is_met.then(|| sensitivity.growth(today)).transpose(),
    );
    let (purchase, capacity) = purchase::of(&decision, &before);
    let frontier = frontier(&decision, purchase[0].usd_per_month)?;
    let (fleet_range, today_fleet_range) = sensitivity.fleet_ranges()?;
    let can_refuse =
        |run: &Run| run.config.deployment.is_limited() || run.setting.purchase.kind.is_provisioned();
    let is_fitted = |known: &Assumption| known.name == "fleet.overhead" && known.basis == Basis::Measured;
    let others_of = |cell: &&Run| cell.setting != chosen.setting;
    let searched = findings.runs().find(|run| run.setting == chosen.setting);
    Ok(Plan {
        format: FORMAT,
        scenario: today.written(),
        targets: targets.completed(can_refuse(&before) || can_refuse(chosen))?,
        options: asked.clone(),
        unknown_shape,
        present_usd_per_month: asked.growth.map(|_| present_bill(scenario, targets, progress)).transpose()?,
        rule_of_thumb: today.config().rule_of_thumb(),
        buckets_help: runner.candidates.any_buckets_help(),
        recommendation: is_met.then(|| chosen.cell.clone()),
        nearest: (!is_met).then(|| chosen.cell.clone()),
        today_overflows: runner.candidates.overflows(&before.setting),
        with_todays_keys: alternatives::with_todays_keys(&decision, &before)?,
        saving_usd_per_month: Some(before.cell.usd_per_month.minus(&chosen.cell.usd_per_month)),
        observed,
        purchase,
        capacity,
        cells: searched
            .into_iter()
            .chain(findings.runs().filter(others_of))
            .map(|run| run.cell.clone())
            .collect(),
        frontier,
        alternatives: alternatives::all(&decision, today, &others, targets, options)?,
        longer_prefix: alternatives::longer_prefix(&decision, today, targets, options)?,
        ruled_out: alternatives::ruled_out(&decision)?,
        sensitivity: variations?,
        fleet_range,
        today_fleet_range,
        growth: growth?,
        recipe: is_met
            .then(|| Recipe::of(&chosen.config))
            .transpose()?
            .filter(|code| !code.python.is_empty()),
        timings_fitted: assumptions.iter().any(is_fitted),
        assumptions,
        notes: notes(&decision, today),
        today: before.cell.clone(),
    })
}

/// What today's setting costs before any growth.
fn present_bill(scenario: &Scenario, targets: &Targets, progress: &Progress) -> Result<f64> {
    let present = Today::of(scenario, None)?;
    let candidates = Candidates::new(present.config(), present.residency, targets.allow_overflow);
    let runner = Runner::new(&present.scenario, candidates, targets.clone(), progress)?;
    Ok(runner.confirm(&runner.candidates.today, runner.confirming_effort())?.bill())
}

/// Every allowed setting that was tried, best first, with figures that can be compared with the choice's.
fn frontier(decision: &Decision, pay_as_you_go_bill: f64) -> Result<Vec<Outlook>> {
    let Decision { runner, findings, chosen, .. } = decision;
    let mut outlooks = Vec::new();
    // Where PTUs are chosen, the best pay-as-you-go setting had a longer run beside them. The rest move with it.
    let curve = findings.curve.as_ref().filter(|_| chosen.setting.purchase.kind.is_provisioned());
    let is_anchor = |run: &&&Run| curve.is_some_and(|curve| curve.pay_as_you_go.setting == run.setting);
    let screened = runner.ranked(&findings.screened, Cost::Bill);
    let sized = findings.runs().filter(|run| run.setting.purchase.kind.is_provisioned()).collect();
    let efforts = [runner.effort(Purpose::Screening), runner.effort_with_capacity(Purpose::Sizing)];
    for (runs, effort) in [screened, sized].into_iter().zip(efforts).filter(|(runs, _)| !runs.is_empty()) {
        let baseline = Baseline::among(decision, &runs, effort)?;
        let anchor = runs.iter().find(is_anchor).map(|run| baseline.usd_per_month(run));
        let factor = anchor.filter(|&bill| bill > 0.0).map_or(1.0, |bill| pay_as_you_go_bill / bill);
        outlooks.extend(runs.iter().map(|run| Outlook {
            usd_per_month: factor * baseline.usd_per_month(run),
            ..baseline.outlook(run)
        }));
    }
    outlooks.sort_by(|a, b| b.holds().cmp(&a.holds()).then(a.usd_per_month.total_cmp(&b.usd_per_month)));
    Ok(outlooks)
}

/// The values that the choice and today's setting use, and the prices of the PTUs that were weighed.
fn assumptions(decision: &Decision, today: &Today) -> Result<Vec<Assumption>> {
    let runner = &decision.runner;
    let used_by = |run: &Run| Ok(runner.written(runner.scenario, &run.setting)?.resolve()?.assumptions);
    let mut assumptions: Vec<Assumption> = used_by(&decision.chosen)?;
    let priced = decision.findings.curve.iter().find_map(|curve| curve.sizes.all().next());
    let mut of_ptus: Vec<Assumption> = priced.map_or(Ok(Vec::new()), used_by)?;
    of_ptus.retain(|assumption| assumption.name.starts_with("ptu."));
    for assumption in today.study.assumptions.iter().cloned().chain(of_ptus) {
        if !assumptions.contains(&assumption) {
            assumptions.push(assumption);
        }
    }
    Ok(assumptions)
}

fn notes(decision: &Decision, today: &Today) -> Vec<String> {
    let (runner, mut notes) = (&decision.runner, today.study.notes.clone());
    if let Some(span) = runner.effort(Purpose::Screening).span.filter(|_| runner.plays_log()) {
        notes.push(format!(
            "To save time, settings were screened on the first {} of the log, and assumptions on less. \
             The choice and today's setting played all of it.",
            crate::units::format::Unit::Duration.format(span.secs())
        ));
    }
    notes
}
