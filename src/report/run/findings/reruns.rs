//! A cell that was run again under other assumptions.

use super::finding::{Finding, FindingKind};
use crate::report::format::{Unit, capitalised, distinct, list};
use crate::report::reuse::range_sentence;
use crate::report::run::metric::{HIT, MONTHLY, P95};
use crate::report::run::sweep::{Sweep, highest};
use crate::result::{Figure, RunResult};

/// The slowest cell on a hypothetical fleet, beside the same on the other fleets.
pub(super) fn without_hypothesis(result: &RunResult, sweep: &Sweep) -> Option<Finding> {
    let checks = [("measured", &result.on_measured_fleet), ("calm", &result.on_calm_fleet)];
    let checks: Vec<_> =
        checks.into_iter().filter_map(|(fleet, check)| Some((fleet, check.as_ref()?))).collect();
    let setting = sweep.settings.get(checks.first()?.1.cell).filter(|setting| setting.requests > 0)?;
    let others = checks.iter().map(|(fleet, check)| {
        format!("{} on the `{fleet}` fleet", Unit::Seconds.format(check.ttft_s.p95.figure.value))
    });
    let here = if setting.is_timed() {
        format!("TTFT p95 is {}", P95.text(setting))
    } else {
        "the queues keep growing".into()
    };
    let clause = format!(
        "{here} on the `{}` fleet, which is a hypothesis. The same setting's TTFT p95 is {}.",
        setting.cell.setup.fleet,
        list(&others.collect::<Vec<_>>())
    );
    let finding = Finding::new(FindingKind::OtherFleets, &[setting], &sweep.with(setting, None, &clause));
    Some(checks.iter().fold(finding.showing(&[P95], &[setting]), |finding, (fleet, check)| {
        finding.and(&format!("on_{fleet}_fleet.ttft_s.p95"), [check.ttft_s.p95.figure])
    }))
}

/// The range over the measured fleets, for the cell that hits best.
pub(super) fn fleet_range(result: &RunResult, sweep: &Sweep) -> Option<Finding> {
    let ranges =
        result.fleet_ranges.iter().filter_map(|range| Some((sweep.settings.get(range.cell)?, range)));
    let (setting, range) = highest(ranges, |(setting, _)| HIT.of(setting).map_or(0.0, |hits| hits.value))?;
    let scope =
        if sweep.axes.is_empty() { String::new() } else { format!("with {}: ", sweep.phrase(setting, None)) };
    let finding = Finding::new(FindingKind::OtherFleets, &[setting], &(scope + &range_sentence(range)));
    let finding = finding.and("fleet_ranges.fleets.hit_ratio", range.fleets.iter().map(|on| on.hit_ratio));
    Some(finding.and("fleet_ranges.fleets.usd_per_month", range.fleets.iter().map(|on| on.usd_per_month)))
}

/// For each undocumented rule, both answers in the cell where they differ most, if they do.
pub(super) fn open_questions(result: &RunResult, sweep: &Sweep) -> Vec<Finding> {
    let finding = |path: String| {
        let answers = result.other_answers.iter().filter(|other| other.path == path);
        let answers = answers.filter_map(|other| {
            let setting = sweep.settings.get(other.cell).filter(|setting| setting.requests > 0)?;
            Some((setting, other, (other.hit_ratio.value - setting.hit_ratio.value).abs()))
        });
        let (setting, other, _) = highest(answers.filter(|(.., gap)| *gap >= 0.005), |(.., gap)| *gap)?;
        let figures = |hits: Figure, bill: Figure, load: Option<Figure>| {
            let load = load.filter(|_| setting.cell.setup.ptu.is_some());
            let parts = [
                Some(format!("the hit ratio is {}", Unit::Share.format(hits.value))),
                load.map(|ptus| format!("the mean load {} PTUs", Unit::Number.format(ptus.value))),
                Some(format!("the bill {} a month", Unit::Usd.format(bill.value))),
            ];
            list(&parts.into_iter().flatten().collect::<Vec<_>>())
        };
        let clause = format!(
            "if {}, as assumed here, {}. If {}, {}.",
            other.answers[0],
            figures(setting.hit_ratio, setting.cell.usd_per_month, setting.cell.ptu_needed),
            other.answers[1],
            figures(other.hit_ratio, other.usd_per_month, other.ptu_needed),
        );
        let message = format!("{} {}", other.question, capitalised(&sweep.with(setting, None, &clause)));
        let finding = Finding::new(FindingKind::OpenQuestion, &[setting], &message)
            .showing(&[HIT, MONTHLY], &[setting]);
        let finding = finding.and("other_answers.hit_ratio", [other.hit_ratio]);
        Some(finding.and("other_answers.usd_per_month", [other.usd_per_month]))
    };
    distinct(result.other_answers.iter().map(|other| other.path.clone()))
        .into_iter()
        .filter_map(finding)
        .collect()
}
