//! What each axis of a sweep does to the figures: the answer to the scenario's question.

use super::metric::{CEILING, HIT, Metric, P50, P95, P99, PEAK_PTU, SLOWEST_P95, THROTTLED, WORST_HIT};
use super::sweep::{Line, Spot, Sweep, SweepAxis};
use super::{capitalised, highest, lessons};
use crate::report::format::list;

/// An axis of so few names has each compared with the first.
const MOST_COMPARED: usize = 4;

pub(super) fn of(sweep: &Sweep) -> Vec<String> {
    let Some(main) = sweep.main() else {
        return sweep.served().take(1).map(|spot| alone(sweep, spot)).collect();
    };
    let mut axes: Vec<(f64, &SweepAxis)> = sweep
        .axes
        .iter()
        .filter(|axis| !sweep.is_context(axis))
        .map(|axis| {
            let most = sweep.lines(axis).iter().map(|line| effect(sweep, line)).fold(0.0, f64::max);
            (if axis.index == main.index { most * 1.25 } else { most }, axis)
        })
        .collect();
    axes.sort_by(|a, b| b.0.total_cmp(&a.0));

    let (mut sentences, mut told) = (Vec::new(), Vec::new());
    let (mut tail_is_told, mut cold_is_told) = (false, false);
    for (_, axis) in axes.into_iter().take(3) {
        // Of three names or more, a lesson about two would leave the rest unsaid.
        let suits_a_lesson = !tail_is_told && (axis.numbers.is_some() || axis.labels.len() == 2);
        let tail = suits_a_lesson
            .then(|| lessons::jump(sweep, axis).or_else(|| lessons::split(sweep, axis)))
            .flatten();
        let cold = lessons::cold(sweep, axis);
        let moot = lessons::idle_retention(sweep, axis);
        let is_told = match moot {
            Some(_) => cold_is_told || sweep.lines(axis).iter().all(|line| effect(sweep, line) < 0.03),
            None => tail.is_some() || cold.is_some(),
        };
        (tail_is_told, cold_is_told) = (tail_is_told || tail.is_some(), cold_is_told || cold.is_some());
        sentences.extend([tail, cold].into_iter().flatten());
        if !is_told {
            sentences.extend(comparisons(sweep, axis, &mut told));
        }
        sentences.extend(moot);
    }
    sentences
}

fn alone(sweep: &Sweep, spot: &Spot) -> String {
    let hits = format!(
        "On {} the hit ratio is {}, against a ceiling of {}",
        sweep.fleet(),
        HIT.text(spot),
        CEILING.text(spot)
    );
    if !spot.is_timed() {
        return hits + ".";
    }
    format!(
        "{hits}. TTFT is {} at the median, {} at p95 and {} at p99.",
        P50.text(spot),
        P95.text(spot),
        P99.text(spot)
    )
}

fn metrics(sweep: &Sweep) -> [Metric; 7] {
    [HIT, P95, THROTTLED, WORST_HIT, SLOWEST_P95, PEAK_PTU, Metric::cost(sweep)]
}

/// The two cells of a line that differ most, in the line's order.
fn widest<'a>(metrics: &[Metric], line: &Line<'a>) -> Option<(f64, [&'a Spot<'a>; 2])> {
    let pairs = metrics.iter().filter_map(|metric| metric.extremes(line.iter().copied()));
    let scored = pairs.map(|[a, b]| (metrics.iter().map(|metric| metric.gap(a, b)).sum::<f64>(), [a, b]));
    let (gap, mut pair) = highest(scored, |scored| scored.0)?;
    pair.sort_by_key(|spot| line.iter().position(|other| other.at == spot.at));
    Some((gap, pair))
}

fn effect(sweep: &Sweep, line: &Line) -> f64 {
    widest(&metrics(sweep), line).map_or(0.0, |widest| widest.0)
}

/// Told along the line where the axis does most, unless a pair of cells with the same figures is
/// already `told`.
fn comparisons<'a>(sweep: &'a Sweep<'a>, axis: &SweepAxis, told: &mut Vec<[&'a Spot<'a>; 2]>) -> Vec<String> {
    let metrics = metrics(sweep);
    let mut lines = sweep.lines(axis);
    lines.iter_mut().for_each(|line| line.retain(|spot| spot.requests > 0));
    let scored: Vec<_> = lines
        .iter()
        .filter(|line| line.len() > 1)
        .filter_map(|line| Some((line, widest(&metrics, line)?)))
        .collect();
    let Some(&(line, (gap, [from, to]))) = highest(&scored, |(_, (gap, _))| *gap) else { return vec![] };
    if gap == 0.0 {
        let figures = if line.iter().all(|spot| spot.is_timed()) {
            "hit ratio, TTFT p95 or cost"
        } else {
            "hit ratio or cost"
        };
        return vec![format!("Changing `{}` makes no clear difference to {figures}.", axis.name)];
    }
    let alike = |a: &Spot, b: &Spot| metrics.iter().all(|metric| !metric.differs(a, b));
    if told.iter().any(|[a, b]| alike(a, from) && alike(b, to) || alike(a, to) && alike(b, from)) {
        return vec![];
    }
    told.push([from, to]);
    let compare = |from: &Spot, to: &Spot| {
        let clause = format!(
            "going from {} to {} {}",
            axis.phrase(from),
            axis.phrase(to),
            changes(&metrics, from, to)
        );
        capitalised(&sweep.with(to, Some(axis), &clause)) + "."
    };
    let mut sentences = match axis.numbers {
        None if line.len() <= MOST_COMPARED => line[1..].iter().map(|to| compare(line[0], to)).collect(),
        _ => vec![compare(from, to) + &cliff(axis, line, from, to).unwrap_or_default()],
    };
    let reversed = scored.iter().find_map(|(other, _)| {
        let [a, b] =
            [from, to].map(|end| other.iter().find(|spot| spot.at[axis.index] == end.at[axis.index]));
        let rise = |metric: &Metric, a: &Spot, b: &Spot| {
            metric.gap(a, b) * (metric.figure(b).value - metric.figure(a).value).signum()
        };
        let (a, b) = (a?, b?);
        [HIT, P95].iter().any(|metric| rise(metric, a, b) * rise(metric, from, to) < -0.002).then_some((a, b))
    });
    if let Some((a, b)) = reversed {
        sentences.push(format!("The opposite can hold. {}", compare(a, b)));
    } else if let Some((idle, _)) = scored.iter().find(|(_, (gap, _))| *gap == 0.0)
        && let Some(last) = sentences.last_mut()
    {
        *last += &format!(" With {} it makes no clear difference.", sweep.phrase(idle[0], Some(axis)));
    }
    sentences
}

/// `raises the hit ratio from A to B and lowers TTFT p95 from C to D`.
fn changes(metrics: &[Metric], from: &Spot, to: &Spot) -> String {
    let moved = |verb: &str, rises: bool| {
        let moves = |metric: &&Metric| {
            metric.differs(from, to) && rises == (metric.figure(to).value > metric.figure(from).value)
        };
        let each =
            |metric: &Metric| format!("{} from {} to {}", metric.noun, metric.text(from), metric.text(to));
        let moved: Vec<String> = metrics.iter().filter(moves).map(each).collect();
        (!moved.is_empty()).then(|| format!("{verb} {}", list(&moved)))
    };
    let mut changed = [moved("raises", true), moved("lowers", false)];
    // The hit ratio comes first.
    if HIT.differs(from, to) && to.hit_ratio.value < from.hit_ratio.value {
        changed.reverse();
    }
    let mut changed: Vec<String> = changed.into_iter().flatten().collect();
    match (from.cell.saturated, to.cell.saturated) {
        (false, true) => changed.push("overloads the fleet".into()),
        (true, false) => changed.push("ends the overload".into()),
        _ => {}
    }
    if changed.is_empty() { "makes no clear difference".into() } else { changed.join(", and ") }
}

/// Where one step along a numeric axis holds most of the change in the hit ratio.
fn cliff(axis: &SweepAxis, line: &Line, from: &Spot, to: &Spot) -> Option<String> {
    let step = highest(line.windows(2), |step| HIT.gap(step[0], step[1]))?;
    let (whole, part) = (HIT.gap(from, to), HIT.gap(step[0], step[1]));
    let is_news = axis.is_curve() && (step[0].at != from.at || step[1].at != to.at);
    (is_news && whole >= 0.1 && part >= 0.7 * whole).then(|| {
        let [before, after] =
            [step[0], step[1]].map(|spot| format!("{} at {}", HIT.text(spot), axis.label(spot)));
        format!(" Most of that is one step: the hit ratio is {before} and {after}.")
    })
}
