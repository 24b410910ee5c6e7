//! What a replay's figures mean, in sentences.

use super::case_name;
use super::tables::{period, signed, tail, tail_in};
use crate::replay::{Comparison, IdleGap, ModelReplay, Sharing, Step};
use crate::report::format::{Unit, count};
use crate::result::Cell;

/// A simulation this far from the log, in hit ratio or as a share of its tail, does not describe it.
const FAR_HIT_RATIO: f64 = 0.05;
const FAR_TAIL: f64 = 0.3;
/// A tail that grows by this factor, while the hit ratio falls by no more than this, has another cause.
const LONGER_TAIL: f64 = 1.5;
const SAME_HIT_RATIO: f64 = 0.025;
/// A setting at this share of the best one's cost is worth naming, though its tail is longer.
const CLEARLY_CHEAPER: f64 = 0.95;
/// Fewer requests than this show no pattern.
const FEW: u64 = 20;

pub(super) fn observed(model: &ModelReplay) -> Vec<String> {
    let unknown = model
        .observed
        .hit_ratio
        .is_none()
        .then(|| "The log has no cached counts, so its own hit ratio is unknown.".to_owned());
    let unsimulated = model.not_simulated.as_ref().map(|why| format!("Nothing was simulated: {why}."));
    [unknown, moving_tail(model), hot_keys(model), cooling(model), unsimulated]
        .into_iter()
        .flatten()
        .collect()
}

fn moving_tail(model: &ModelReplay) -> Option<String> {
    let figures =
        |step: &Step| Some((tail_in(step, model).filter(|at| at.requests >= FEW)?.p95, step.hit_ratio?));
    let mut periods: Vec<_> =
        model.periods.iter().filter_map(|step| Some((figures(step)?, period(step, model)))).collect();
    periods.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
    let [((fast, fast_hits), fast_period), .., ((slow, slow_hits), slow_period)] = &periods[..] else {
        return None;
    };
    let (name, _) =
        tail(model).filter(|_| *slow > LONGER_TAIL * fast && slow_hits + SAME_HIT_RATIO >= *fast_hits)?;
    let [fast, slow] = [fast, slow].map(|seconds| Unit::Seconds.format(*seconds));
    let [fast_hits, slow_hits] = [fast_hits, slow_hits].map(|share| Unit::Share.format(*share));
    Some(format!(
        "The hit ratio hides a bad tail: {name} p95 is {slow} at {slow_period}, with {slow_hits} of input \
         cached, against {fast} at {fast_period}, with {fast_hits}."
    ))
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
        let change = |figure: fn(&Cell) -> String| match (figure(today), figure(best)) {
            (before, after) if before == after => format!("stays at {after}"),
            (before, after) => format!("goes from {before} to {after}"),
        };
        format!(
            "{at} best setting tried is \"{}\": in simulation, the hit ratio {}, TTFT p95 {}, and the cost of 1,000 requests {}.",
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
    let usd = |cell: &Cell| cell.figures.usd_per_1k_requests.value;
    let mut served = comparison.ranking.iter().map(|&cell| &cells[cell]).filter(|cell| !cell.saturated);
    let cheaper = served.find(|cell| usd(cell) < CLEARLY_CHEAPER * usd(best)).map(|cell| {
        format!(
            "If a TTFT p95 of {} will do, \"{}\" costs only {}.",
            Unit::Seconds.format(cell.figures.ttft_s.p95.figure.value),
            case_name(cell),
            Unit::Usd.format(usd(cell))
        )
    });
    let unshared = (comparison.sharing == Sharing::Unknown).then(|| {
        "The log shows no prefix that its conversations share, so no setting gains from one. If they open \
         with the same text, give its length: `--prefix-tokens N`."
            .to_owned()
    });
    let fit = fit(model, comparison, &cells[comparison.as_logged]);
    [Some(choice), cheaper, Some(fit), unshared].into_iter().flatten().collect()
}

pub(super) fn caveat(comparison: &Comparison) -> Option<String> {
    (comparison.sharing == Sharing::Inferred).then(|| {
        "Prompts that found as many tokens cached are taken to open with the same text. If they differ, \
         by tenant say, fewer keys gain less than is shown."
            .to_owned()
    })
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
        let advice = match gap.hit_ratio.filter(|gap| gap.abs() > FAR_HIT_RATIO) {
            Some(..0.0) if model.keys == 0 => {
                "If keys were sent but not logged, say which: `--set workload.key=conversation` or \
                 `--set workload.buckets=N`. "
            }
            Some(0.0..) if comparison.sharing == Sharing::Inferred => {
                "The log may have more different prompts than its cached counts tell apart. "
            }
            _ => "",
        };
        format!(
            "The simulation misses the log by {gaps}, so read the ranking as a direction and not as a \
             forecast. {advice}{refit}"
        )
    } else {
        format!("The simulation is near the log: {gaps}.")
    }
}
