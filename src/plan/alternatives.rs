//! What the plan would be on another model, under an unknown's other answer, with a longer prefix,
//! or without the residency rule.

use serde_json::json;

use super::baseline::Baseline;
use super::options::{Options, is_sold};
use super::result::{Alternative, LongerPrefix, OtherAnswer, Outlook, RuledOut};
use super::today::Today;
use crate::compare::{Cost, Decision, Purchase, Purpose, Run, Setting, Targets};
use crate::sweep::Progress;
use crate::{Error, Result};

/// The best setting on each of `others`, and wherever an unknown decides the PTUs, under its other answer.
pub(super) fn all(
    decision: &Decision,
    today: &Today,
    others: &[Today],
    targets: &Targets,
    options: &Options,
) -> Result<Vec<Alternative>> {
    let progress = decision.runner.progress;
    let mut alternatives = other_answers(decision, today, targets, options, progress)?;
    for other in others {
        // A type that this provider lacks gives way to those that it sells.
        let mut options = options.clone();
        options.allow_deployment.retain(|kind| is_sold(other.config(), *kind));
        let decision = other.decide(targets, &options, progress)?;
        alternatives.push(alternative(&decision, None));
        alternatives.extend(other_answers(&decision, other, targets, &options, progress)?);
    }
    Ok(alternatives)
}

fn alternative(decision: &Decision, assuming: Option<OtherAnswer>) -> Alternative {
    Alternative {
        assuming,
        meets_targets: decision.is_met(),
        ptu_without_spillover: decision.ptu_without_spillover(),
        cell: decision.chosen.cell.clone(),
    }
}

/// An unknown about PTUs changes the count, so each of its answers needs a search of its own. The
/// other unknowns are among the variations.
fn other_answers(
    decision: &Decision,
    today: &Today,
    targets: &Targets,
    options: &Options,
    progress: &Progress,
) -> Result<Vec<Alternative>> {
    let searched = decision.findings.curve.as_ref().filter(|curve| curve.is_searched);
    let Some(Run { config, .. }) = searched.and_then(|curve| curve.sizes.all().next()) else {
        return Ok(Vec::new());
    };
    let mut alternatives = Vec::new();
    for question in config.open_questions().into_iter().filter(|question| question.path.starts_with("ptu.")) {
        let changed = today.with(question.path, question.other.clone())?;
        let [usual, other] = question.answers.map(str::to_owned);
        let assuming =
            Some(OtherAnswer { path: question.path.to_owned(), value: json!(question.other), usual, other });
        alternatives.push(alternative(&changed.decide(targets, options, progress)?, assuming));
    }
    Ok(alternatives)
}

/// The plan with each shared prefix that is too short to be cached made just long enough. Where most
/// of the input is cached already, there is too little to gain.
pub(super) fn longer_prefix(
    decision: &Decision,
    today: &Today,
    targets: &Targets,
    options: &Options,
) -> Result<Option<LongerPrefix>> {
    if decision.chosen.cell.figures.hit_ceiling.value > 0.9 {
        return Ok(None);
    }
    let Some((longer, minimum)) = today.with_cacheable_prefixes()? else { return Ok(None) };
    let cell = longer.decide(targets, options, decision.runner.progress)?.chosen.cell;
    Ok(Some(LongerPrefix { tokens: minimum, cell }))
}

/// The choice with today's keys, where those overflow and the choice has others.
pub(super) fn with_todays_keys(decision: &Decision, today: &Run) -> Result<Option<Outlook>> {
    let Decision { runner, chosen, .. } = decision;
    let mut setting = chosen.setting.clone();
    for (caching, today) in setting.workloads.iter_mut().zip(&today.setting.workloads) {
        *caching = caching.with_key(today.key, today.buckets);
    }
    if setting == chosen.setting || !runner.candidates.overflows(&setting) {
        return Ok(None);
    }
    if setting == today.setting {
        return Ok(Some(Baseline::exact(decision).outlook(today)));
    }
    let effort = runner.effort_for(&setting, Purpose::Screening);
    Ok(Some(Baseline::among(decision, &[], effort)?.outlook(&runner.run(&setting, effort)?)))
}

/// Prices the best setting that the residency rule forbids: where it is, and where it is allowed.
pub(super) fn ruled_out(decision: &Decision) -> Result<Option<RuledOut>> {
    let Decision { runner, chosen, allowed, .. } = decision;
    let (candidates, residency) = (&runner.candidates, runner.candidates.residency);
    let own_kind = candidates.today.purchase.kind;
    let mut retentions = candidates.config.retentions();
    retentions.retain(|name| !candidates.allows_retention(name, own_kind));
    let is_provisioned = chosen.setting.purchase.kind.is_provisioned();
    let here = crate::compare::billed_like(own_kind, is_provisioned);
    let allowed_by = here.giving(residency);
    if retentions.is_empty() || !candidates.config.deployment_types().contains(&allowed_by) {
        return Ok(None);
    }

    let unlimited = chosen.setting.purchase.unlimited(here);
    let screened = runner.screen(&retentions, unlimited)?;
    let best = runner.ranked(&screened, if is_provisioned { Cost::PtuLoad } else { Cost::Bill })[0];
    let effort = runner.effort_with_capacity(Purpose::Sizing);
    let baseline = Baseline::among(decision, &[], effort)?;
    let on = |kind| {
        let purchase = Purchase { kind, ..unlimited };
        let setting: Setting = best.setting.with_purchase(purchase);
        let run = runner.run(&setting, effort)?;
        if !is_provisioned {
            return Ok(baseline.outlook(&run));
        }
        let sizes = runner.size(&[&run], purchase, allowed.spillover)?;
        Ok::<_, Error>(baseline.outlook(runner.ranked(sizes.all(), Cost::Bill)[0]))
    };
    Ok(Some(RuledOut {
        retentions: retentions.into_iter().map(str::to_owned).collect(),
        residency,
        allowed_by,
        here: on(here)?,
        moved: on(allowed_by)?,
    }))
}
