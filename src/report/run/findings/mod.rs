//! What a run showed, as a few findings that carry their evidence.

mod answer;
mod cell;
mod change;
mod finding;
mod reruns;

pub use finding::{Evidence, Finding, FindingKind};

use super::sweep::Sweep;
use crate::result::RunResult;

/// The answer comes first.
pub(super) fn of(result: &RunResult, sweep: &Sweep) -> Vec<Finding> {
    let mut findings = answer::of(sweep);
    if let ([], Some(only)) = (&sweep.axes[..], sweep.served().next()) {
        findings.push(cell::summary(sweep, only));
        findings.extend(cell::ptus(only));
    }
    let has = |findings: &[Finding], kind| findings.iter().any(|finding| finding.kind == kind);
    // A sweep whose settings change nothing is answered by how much single runs differ.
    let is_level = findings
        .first()
        .is_some_and(|first| [FindingKind::NoDifference, FindingKind::TooFewTrials].contains(&first.kind));
    let is_about_misses = findings.first().is_some_and(|first| first.causes.contains(&"misses"));
    findings.splice(..0, cell::one_run(sweep).filter(|_| is_level).map(|finding| finding.answering(true)));
    // Where misses drive the tail, the point at which they start to is the answer.
    if let Some(jump) = change::tail_jump(sweep) {
        findings.iter_mut().filter(|_| is_about_misses).for_each(|finding| finding.answers = false);
        findings.push(jump.answering(is_about_misses));
    }
    findings.extend(reruns::open_questions(result, sweep));
    let more = [
        reruns::without_hypothesis(result, sweep),
        reruns::fleet_range(result, sweep),
        cell::overloaded(sweep),
        cell::one_run(sweep).filter(|_| sweep.axes.is_empty()),
        cell::worst_moment(sweep),
        cell::throttled(sweep),
        cell::worst_tenant(sweep).filter(|_| !has(&findings, FindingKind::WorstTenant)),
        cell::uncached(sweep).filter(|_| findings.iter().all(|finding| finding.causes.is_empty())),
        cell::rule_of_thumb(sweep),
    ];
    findings.extend(more.into_iter().flatten());
    // What the answer would be under other assumptions stands next to it.
    findings.sort_by_key(|finding| {
        (!finding.answers, ![FindingKind::OtherFleets, FindingKind::OpenQuestion].contains(&finding.kind))
    });
    findings
}
