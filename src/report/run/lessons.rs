//! The patterns that the simulator exists to show, each stated only where the figures bear it out.

use super::metric::{HIT, P95};
use super::sweep::{Line, Spot, Sweep, SweepAxis};
use super::{capitalised, distinct, highest};
use crate::report::format::{Unit, count, list};

/// Hit ratios this close count as flat.
const FLAT: f64 = 0.025;

fn p95(spot: &Spot) -> f64 {
    spot.ttft_s.p95.figure.value
}

fn hit_gap(a: &Spot, b: &Spot) -> f64 {
    (a.hit_ratio.value - b.hit_ratio.value).abs()
}

/// Whether queues account for most of what makes `slow` slower.
fn is_queueing(fast: &Spot, slow: &Spot) -> bool {
    slow.wait_s.p95.figure.value - fast.wait_s.p95.figure.value > 0.5 * (p95(slow) - p95(fast))
}

/// The first of the candidates that come near the strongest, so that noise does not pick the line.
fn strongest<T>(candidates: Vec<(f64, T)>) -> Option<T> {
    let most = candidates.iter().map(|candidate| candidate.0).fold(0.0, f64::max);
    candidates.into_iter().find(|candidate| candidate.0 >= 0.8 * most).map(|candidate| candidate.1)
}

/// The hit ratio stays flat while the tail moves.
pub(super) fn split(sweep: &Sweep, axis: &SweepAxis) -> Option<String> {
    let candidates = sweep.lines(axis).into_iter().filter_map(|line| {
        let slow = P95.extremes(line.iter().copied())?[1];
        let is_flat = |spot: &&Spot| spot.is_timed() && hit_gap(spot, slow) <= FLAT;
        let flat: Line = match axis.numbers {
            Some(_) => line
                .split(|spot| !is_flat(spot))
                .find(|run| run.iter().any(|spot| spot.at == slow.at))?
                .into(),
            None => line.iter().copied().filter(is_flat).collect(),
        };
        let fast = P95.extremes(flat.iter().copied())?[0];
        let gap = P95.gap(fast, slow);
        (gap >= 1.5f64.ln() && slow.hit_ratio.value >= 0.5).then_some((gap, (flat, fast, slow)))
    });
    let (flat, fast, slow) = strongest(candidates.collect())?;
    let [least, most] = HIT.extremes(flat.iter().copied())?.map(|spot| spot.hit_ratio.value);
    let span = match flat[..] {
        [first, _, .., last] if axis.numbers.is_some() => {
            format!(" from {} to {}", axis.phrase(first), axis.phrase(last))
        }
        _ => String::new(),
    };
    let clause = format!(
        "the hit ratio stays at {}{span}, yet TTFT p95 is {} with {} and {} with {}",
        Unit::Share.range(least, most),
        P95.text(slow),
        axis.phrase(slow),
        P95.text(fast),
        axis.phrase(fast),
    );
    let cause = if is_queueing(fast, slow)
        && !axis.is("rpm")
        && slow.overflow_share.value > fast.overflow_share.value + 0.01
    {
        " A hot key's requests still hit, but they queue on the few machines that hold its prefix."
    } else if is_queueing(fast, slow) {
        " The difference is time spent in a machine's queue."
    } else if slow.throttled_share.value > 0.05 {
        " The difference is time spent waiting to retry refused requests."
    } else {
        ""
    };
    let finding = capitalised(&sweep.with(slow, Some(axis), &clause));
    Some(format!(
        "A good hit ratio hides a bad tail on the `{}` fleet. {finding}.{cause}",
        slow.cell.setup.fleet
    ))
}

/// The 95th percentile goes from a hit's latency to a miss's.
pub(super) fn jump(sweep: &Sweep, axis: &SweepAxis) -> Option<String> {
    let misses = |spot: &Spot| 1.0 - spot.request_hit_ratio.value;
    let candidates = sweep.lines(axis).into_iter().filter_map(|mut line| {
        line.retain(|spot| spot.is_timed() && spot.throttled_share.value < 0.01);
        line.sort_by(|a, b| misses(a).total_cmp(&misses(b)));
        let (under, over) = line.split_at(line.partition_point(|spot| misses(spot) < 0.05));
        let pairs = under.iter().rev().take(2).flat_map(|&a| over.iter().take(2).map(move |&b| (a, b)));
        let pairs = pairs.filter(|(a, b)| hit_gap(a, b) <= 0.12 && p95(b) > p95(a) && !is_queueing(a, b));
        let (a, b) = highest(pairs, |(a, b)| P95.gap(a, b) - 3.0 * hit_gap(a, b))?;
        (P95.gap(a, b) >= 1.25f64.ln()).then_some((P95.gap(a, b), (a, b)))
    });
    let (a, b) = strongest(candidates.collect())?;
    let clause = format!(
        "going from {} to {} takes misses from {} to {} and the hit ratio only from {} to {}, but TTFT p95 from {} to {}",
        axis.phrase(a),
        axis.phrase(b),
        Unit::Share.format(misses(a)),
        Unit::Share.format(misses(b)),
        HIT.text(a),
        HIT.text(b),
        P95.text(a),
        P95.text(b),
    );
    let finding = capitalised(&sweep.with(a, Some(axis), &clause));
    Some(format!(
        "The tail jumps as misses pass 5% of requests, because the 95th percentile is then a miss. {finding}."
    ))
}

/// The fewest buckets of a line, if they hit as well as the fastest count does but queue.
pub(super) fn hot_end<'a>(axis: &SweepAxis, line: &Line<'a>) -> Option<&'a Spot<'a>> {
    let first = *line.first().filter(|_| axis.is("buckets") && axis.numbers.is_some())?;
    let fast = P95.extremes(line.iter().copied().filter(|spot| hit_gap(spot, first) <= FLAT))?[0];
    (P95.gap(fast, first) >= 1.5f64.ln() && is_queueing(fast, first)).then_some(first)
}

/// The bucket count of a line that hits best, and the most buckets, if those hit clearly less.
pub(super) fn cold_end<'a>(axis: &SweepAxis, line: &Line<'a>) -> Option<(&'a Spot<'a>, &'a Spot<'a>)> {
    let last = *line.last().filter(|_| axis.is("buckets") && axis.numbers.is_some())?;
    let warm = HIT.extremes(line.iter().copied())?[1];
    (HIT.gap(warm, last) >= 0.05).then_some((warm, last))
}

/// More buckets leave each too idle to stay cached.
pub(super) fn cold(sweep: &Sweep, axis: &SweepAxis) -> Option<String> {
    let ends = sweep.lines(axis).into_iter().filter_map(|line| cold_end(axis, &line));
    let (warm, last) = strongest(ends.map(|ends| (HIT.gap(ends.0, ends.1), ends)).collect())?;
    let mut clause =
        format!("the hit ratio falls from {} to {} at {}", HIT.text(warm), HIT.text(last), axis.phrase(last));
    let prefix_rpm = last.cell.rule_of_thumb.prefix_rpm;
    if prefix_rpm > 0.0 {
        clause += &format!(
            ", where a key is used once in {}",
            Unit::Duration.format(60.0 * axis.number(last) / prefix_rpm)
        );
    }
    let mut text =
        format!("Too many buckets go cold. {}.", capitalised(&sweep.with(last, Some(axis), &clause)));
    let rivals = sweep.axes.iter().filter(|other| other.is("retention")).flat_map(|other| {
        let line = sweep.lines(other).into_iter().find(|line| line.iter().any(|spot| spot.at == last.at));
        HIT.extremes(line.unwrap_or_default()).map(|[_, best]| (other, best))
    });
    if let Some((other, best)) = rivals.into_iter().find(|(_, best)| HIT.gap(best, last) >= 0.05) {
        text += &format!(" There {} still holds {}.", other.phrase(best), HIT.text(best));
    }
    Some(text)
}

/// The seconds between uses of the busiest and the quietest key, if all the keys are known.
fn key_gaps(spot: &Spot) -> Option<(f64, f64)> {
    let keys = &spot.cell.key_rates;
    let is_complete = keys.iter().map(|key| key.mean_rpm).sum::<f64>() >= 0.9 * spot.rpm.value;
    Some((60.0 / keys.first()?.mean_rpm, 60.0 / keys.last()?.mean_rpm)).filter(|_| is_complete)
}

/// Nothing expires while every key is in steady use.
pub(super) fn idle_retention(sweep: &Sweep, axis: &SweepAxis) -> Option<String> {
    if !axis.is("retention") {
        return None;
    }
    let all = sweep.lines(axis);
    let hit_spread = |line: &Line| HIT.extremes(line.iter().copied()).map_or(1.0, |[a, b]| hit_gap(a, b));
    let is_moot = |line: &&Line| {
        key_gaps(line[0]).is_some_and(|(_, quietest)| quietest <= 100.0)
            && hit_spread(line) <= 0.015
            && P95.extremes(line.iter().copied()).is_none_or(|[a, b]| !P95.differs(a, b))
    };
    let moot: Vec<&Line> = all.iter().filter(is_moot).collect();
    let (first, last) = (moot.first()?[0], moot.last()?[0]);
    let quietest = moot.iter().filter_map(|line| key_gaps(line[0])).map(|gaps| gaps.1).fold(0.0, f64::max);
    let scope = match (&sweep.axes[..], sweep.main()) {
        _ if moot.len() == all.len() => "here".to_owned(),
        _ if moot.len() == 1 => format!("with {}", sweep.phrase(first, Some(axis))),
        ([_, _], Some(main)) if main.is_curve() && is_unbroken(&all, &moot, main) => {
            format!("from {} to {}", main.phrase(first), main.phrase(last))
        }
        _ => format!("in {} of {}", moot.len(), count(all.len() as u64, "setting")),
    };
    let policies = distinct(moot[0].iter().map(|spot| axis.phrase(spot)));
    Some(format!(
        "Retention cannot matter while a key is used every few seconds, since it never sits idle long enough to \
         expire. {}, even the quietest key is used once in {}, and {} give the same tail and hit ratios within \
         {:.1} points.",
        capitalised(&scope),
        Unit::Duration.format(quietest),
        list(&policies),
        (moot.iter().map(|line| hit_spread(line)).fold(0.0, f64::max) * 1000.0).ceil().max(1.0) / 10.0,
    ))
}

/// Whether `some` are all the lines between its first and its last along an axis.
fn is_unbroken(all: &[Line], some: &[&Line], along: &SweepAxis) -> bool {
    let ends = [some[0], some[some.len() - 1]].map(|line| along.number(line[0]));
    let between = ends[0].min(ends[1])..=ends[0].max(ends[1]);
    all.iter().filter(|line| between.contains(&along.number(line[0]))).count() == some.len()
}
