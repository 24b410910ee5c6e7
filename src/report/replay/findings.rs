//! What a replay's figures mean, in sentences.

use super::case_name;
use super::tables::{signed, tail};
use crate::replay::{Comparison, IdleGap, ModelReplay};
use crate::report::format::{Unit, count};
use crate::result::Cell;

/// A simulation this far from the log, in hit ratio or as a share of its tail, does not describe it.
const FAR_HIT_RATIO: f64 = 0.05;
const FAR_TAIL: f64 = 0.3;
/// Fewer requests than this show no pattern.
const FEW: u64 = 20;

pub(super) fn observed(model: &ModelReplay) -> Vec<String> {
    let unknown = model
        .observed
        .hit_ratio
        .is_none()
        .then(|| "The log has no cached counts, so its own hit ratio is unknown.".to_owned());
    let unsimulated = model.not_simulated.as_ref().map(|why| format!("Nothing was simulated: {why}."));
    [unknown, hot_keys(model), cooling(model), unsimulated].into_iter().flatten().collect()
}

fn hot_keys(model: &ModelReplay) -> Option<String> {
    let (hottest, limit) = (model.key_rates.first()?, model.overflow_rpm?);
    let (peak, share) =
        (count(hottest.peak_rpm.into(), "request"), Unit::Share.format(model.over_rate_share));
    let requests = model.observed.requests;
    Some(match model.keys {
        keys if requests >= FEW && u64::from(keys) * 10 >= requests * 9 => format!(
            "{} have {}. A key that is new each time keeps a request from what the others cached.",
            count(requests, "request"),
            count(keys.into(), "different key")
        ),
        _ if hottest.peak_rpm <= limit => return None,
        0 => format!(
            "The log has no keys, and peaks at {peak} in 60 s. If none were sent, a shared prefix overflows above {limit}."
        ),
        _ => format!(
            "The hottest key peaks at {peak} in 60 s, and {share} of requests found their key at the {limit} that a machine takes."
        ),
    })
}

/// The first band past five idle minutes in which hits have clearly fallen off.
fn cooling(model: &ModelReplay) -> Option<String> {
    let mut gaps = model.idle_gaps.iter().filter(|gap| gap.from_s.is_some() && gap.requests >= FEW);
    let warm = gaps.next().filter(|gap| gap.from_s < Some(300.0))?;
    let cold: &IdleGap =
        gaps.find(|gap| gap.from_s >= Some(300.0) && gap.hit_ratio < warm.hit_ratio - 0.2)?;
    let [before, after] = [warm, cold]
        .map(|gap| format!("{} after an idle gap of {}", Unit::Share.format(gap.hit_ratio), gap.label));
    Some(format!("The cache goes cold: the hit ratio is {before}, and {after}."))
}

pub(super) fn simulated(model: &ModelReplay, comparison: &Comparison, cells: &[Cell]) -> Vec<String> {
    let (today, best) = (&cells[comparison.baseline], &cells[comparison.ranking[0]]);
    let at = if comparison.copies > 1 {
        format!("At {} times the traffic, the", comparison.copies)
    } else {
        "The".to_owned()
    };
    let choice = if comparison.ranking[0] == comparison.baseline {
        format!("{at} logged setting does as well as any that was tried.")
    } else {
        let change = |figure: fn(&Cell) -> String| format!("from {} to {}", figure(today), figure(best));
        format!(
            "{at} best setting tried is {}: in simulation, the hit ratio goes {}, TTFT p95 {}, and the cost of 1,000 requests {}.",
            case_name(best),
            change(|cell| Unit::Share.format(cell.figures.hit_ratio.value)),
            change(|cell| if cell.saturated {
                "overloaded".into()
            } else {
                Unit::Seconds.format(cell.figures.ttft_s.p95.figure.value)
            }),
            change(|cell| Unit::Usd.format(cell.figures.usd_per_1k_requests.value)),
        )
    };
    vec![choice, fit(model, comparison, &cells[comparison.as_logged])]
}

/// How far the ranking can be trusted, going by the one setting that can be checked.
fn fit(model: &ModelReplay, comparison: &Comparison, cell: &Cell) -> String {
    let gap = comparison.gap;
    let tail = tail(model).zip(gap.ttft_p95_s.or(gap.total_p95_s));
    let hit_ratio = gap
        .hit_ratio
        .map(|gap| (format!("{} in hit ratio", signed(gap, Unit::Share)), gap.abs() > FAR_HIT_RATIO));
    let tail = tail.map(|((name, at), gap)| {
        (format!("{} in {name} p95", signed(gap, Unit::Seconds)), gap.abs() > FAR_TAIL * at.p95)
    });
    let (gaps, are_far): (Vec<String>, Vec<bool>) = hit_ratio.into_iter().chain(tail).unzip();
    let (gaps, refit) =
        (gaps.join(" and "), "`prefixsim fit` estimates a fleet from this log, which `--fleet` takes.");
    if cell.saturated {
        format!(
            "The `{}` fleet cannot carry the traffic that the log shows was served. {refit}",
            cell.setup.fleet
        )
    } else if gaps.is_empty() {
        "The log has no hit ratio or latency to check the simulation against.".to_owned()
    } else if are_far.contains(&true) {
        format!(
            "The simulation misses the log by {gaps}, so read the ranking as a direction and not as a forecast. {refit}"
        )
    } else {
        format!("The simulation is near the log: {gaps}.")
    }
}
