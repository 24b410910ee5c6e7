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

mod choice;
mod flags;
mod lab;
mod recipe;
mod result;
mod search;
mod stress;
mod targets;
mod today;

pub use flags::Flags;
pub use result::{Growth, Outlook, Plan, Recipe, RuledOut, Variation};
pub use targets::{Gauge, Targets};

use self::choice::Choice;
use self::lab::{Lab, Run};
use self::stress::Chosen;
use self::today::Today;
use crate::result::{Assumption, Basis, FORMAT};
use crate::sweep::Progress;
use crate::{Error, Result, Scenario};

/// Plans for a scenario, whose own keys, retention and capacity are taken as today's. Its `trials`,
/// if it states them, confirm the choice, and the search takes its steps in twentieths of them.
pub fn run(scenario: &Scenario, targets: &Targets, progress: &Progress) -> Result<Plan> {
    let today = Today::of(scenario)?;
    let lab = &Lab::new(&today, targets, progress)?;
    let (space, config) = (&lab.space, today.config());

    // Where the rule leaves no retention at all, the nearest choice is on another deployment type.
    let (own_kind, retentions) = (config.deployment.kind(), &config.model.retentions);
    let can_stay = retentions.iter().any(|name| space.allows_retention(name, own_kind));
    let kind = if can_stay { own_kind } else { own_kind.giving(today.residency) };
    let explored = lab.explore(&retentions.iter().map(|name| space.start(name, kind)).collect::<Vec<_>>())?;
    if explored[0].cell.figures.requests == 0 {
        return Err(Error::new("no request was served after the warm-up, so there is nothing to plan for")
            .help("raise `rpm`, or lengthen `duration`"));
    }
    let (allowed, barred): (Vec<&Run>, Vec<&Run>) =
        explored.iter().partition(|run| space.allows(&run.choice));
    let sized = if kind.is_provisioned() { Some(lab.size(&lab.ranked(allowed.clone()))?) } else { None };
    let looks = sized.as_ref().map_or_else(|| lab.ranked(allowed), |sized| lab.ranked(sized));
    let raced = lab.race(&looks)?;
    let (choice, confirmed) = lab.winner(&raced)?;
    let is_met = can_stay && lab.targets.shortfall(&confirmed).at_worst <= 0.0;

    let before = Choice::of(config);
    let today_cell =
        if before == choice { confirmed.clone() } else { lab.confirm(&before, confirmed.trials)? };
    let glancing = &lab.glancing();
    let (chosen, stressed) =
        rayon::join(|| Chosen::new(lab, &choice, &confirmed), || Chosen::new(glancing, &choice, &confirmed));
    let (chosen, stressed) = (chosen?, stressed?);
    // What is ruled out is sized by the search alone, so it is set against the size that the search found.
    let like_for_like =
        Chosen { look: if sized.is_some() { looks[0] } else { &chosen.look }.clone(), ..chosen };
    let assumptions = assumptions(lab, &choice, &today)?;
    let (sensitivity, growth) = rayon::join(
        || stressed.vary(&assumptions, &today_cell, &looks),
        || is_met.then(|| stressed.growth()).transpose(),
    );
    let mut notes = today.study.notes.clone();
    if lab.shortest.duration * 5 < lab.full.duration {
        notes.push(format!(
            "To save time, choices were first compared on trials of {} and assumptions on trials of {}, \
             which see no longer idle gap. The finalists ran for the full {}.",
            lab.short.duration, lab.shortest.duration, lab.full.duration
        ));
    }
    let is_fitted = |known: &Assumption| known.name == "fleet.overhead" && known.basis == Basis::Measured;
    Ok(Plan {
        format: FORMAT,
        scenario: today.written(),
        targets: lab.targets.clone(),
        rule_of_thumb: config.rule_of_thumb(),
        today: today_cell,
        today_overflows: space.headroom(&before) < 1.0 - 1e-9,
        frontier: looks.iter().map(|run| chosen.outlook(&run.cell)).collect(),
        ruled_out: ruled_out(&like_for_like, lab.ranked(barred).first().copied())?,
        cells: raced.into_iter().map(|run| run.cell).collect(),
        sensitivity: sensitivity?,
        growth: growth?,
        recipe: is_met.then(|| Recipe::of(&lab.resolve(&choice, &[], 1.0)?)).transpose()?,
        timings_fitted: assumptions.iter().any(is_fitted),
        assumptions,
        notes,
        recommendation: is_met.then(|| confirmed.clone()),
        nearest: (!is_met).then(|| confirmed.clone()),
    })
}

fn assumptions(lab: &Lab, choice: &Choice, today: &Today) -> Result<Vec<Assumption>> {
    let mut assumptions = lab.scenario(choice, &[], 1.0)?.resolve()?.assumptions;
    let of_today = today.study.assumptions.iter().filter(|assumption| !assumptions.contains(assumption));
    assumptions.extend(of_today.cloned().collect::<Vec<_>>());
    Ok(assumptions)
}

/// Prices the best choice that the residency rule forbids: where it is, and where it is allowed.
fn ruled_out(chosen: &Chosen, best_barred: Option<&Run>) -> Result<Option<RuledOut>> {
    let (lab, space) = (chosen.lab, &chosen.lab.space);
    let (kind, residency) = (space.today.deployment.kind(), space.residency);
    let mut retentions = space.today.model.retentions.clone();
    retentions.retain(|name| !space.allows_retention(name, kind));
    if retentions.is_empty() {
        return Ok(None);
    }
    let (best, allowed_by) = (best_barred.unwrap_or(&chosen.look), kind.giving(residency));
    let on = |kind| -> Result<Outlook> {
        let look = lab.look(&Choice { kind, ..best.choice.with_ptu(Default::default()) })?;
        let sized = if kind.is_provisioned() { lab.size(&[&look])? } else { vec![look] };
        Ok(chosen.outlook(&lab.ranked(&sized)[0].cell))
    };
    let (here, moved) = rayon::join(|| on(kind), || on(allowed_by));
    Ok(Some(RuledOut { retentions, residency, allowed_by, here: here?, moved: moved? }))
}
