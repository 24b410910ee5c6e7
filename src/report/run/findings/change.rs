//! What changes between two cells, from paired differences, and why, from what the run counted.

use super::finding::{Finding, FindingKind};
use crate::compare::Contrast;
use crate::report::chart::exact;
use crate::report::format::{Unit, capitalised, list};
use crate::report::run::metric::{
    HIT, Metric, P95, P99, REQUEST_HITS, SLOWEST_P95, THROTTLED, TRACE, WAIT, WORST_HIT,
};
use crate::report::run::sweep::{Setting, Sweep, SweepAxis, highest};
use crate::report::words::CAUSES;

/// With more workloads than this, only the totals are compared.
const MOST_WORKLOADS: usize = 3;
/// A smaller change in the hit ratio is stated without its cause.
const EXPLAINED_GAP: f64 = 0.02;
/// The same for TTFT p95, as the logarithm of a ratio.
const EXPLAINED_DELAY: f64 = 0.2;
/// The share of requests that lie beyond the 95th percentile.
const TAIL: f64 = 0.05;

fn metrics(from: &Setting, to: &Setting) -> Vec<Metric> {
    let mut metrics = vec![HIT];
    // No vendor's speed is known well enough to set it against another's.
    metrics.extend((from.cell.setup.provider == to.cell.setup.provider).then_some(P95));
    // What one workload does to another for part of the day may show only further out in the tail.
    if from.workload.is_some() && P99.differs(from, to) && P99.gap(from, to) > P95.gap(from, to) {
        metrics.push(P99);
    }
    if from.throttled_share.value.max(to.throttled_share.value) >= TRACE {
        metrics.push(THROTTLED);
    }
    if from.workload.is_none() {
        metrics.extend([WORST_HIT, SLOWEST_P95].into_iter().filter(|metric| metric.differs(from, to)));
        metrics.push(Metric::cost([from, to]));
    }
    metrics
}

/// How far apart two cells are over all their figures, to choose the pair that is worth a sentence.
pub(super) fn distance(from: &Setting, to: &Setting) -> f64 {
    let weighted = |metric: &Metric| metric.gap(from, to) * if metric.differs(from, to) { 1.0 } else { 0.25 };
    metrics(from, to).iter().map(weighted).sum::<f64>() + f64::from(from.cell.saturated != to.cell.saturated)
}

/// The step from one cell to another along `axis`. A total would blend workloads that fare
/// differently, so where there are a few, each is told apart.
pub(super) fn between(sweep: &Sweep, axis: &SweepAxis, from: &Setting, to: &Setting) -> Finding {
    let mut finding = Finding::new(FindingKind::NoDifference, &[from, to], "");
    let step = format!("going from {} to {}", axis.phrase(from), axis.phrase(to));
    let step = sweep.with(to, Some(axis), &step);
    let pairs: Vec<_> =
        from.workloads().zip(to.workloads()).filter(|(a, b)| a.requests.min(b.requests) > 0).collect();
    let mut message = if (2..=MOST_WORKLOADS).contains(&pairs.len()) {
        let cost = describe(&mut finding, &[Metric::cost([from, to])], from, to);
        let each = pairs.iter().map(|(from, to)| {
            let words = describe(&mut finding, &metrics(from, to), from, to);
            let why = explain(&mut finding, sweep, axis, from, to);
            (format!("for `{}`", from.workload.unwrap_or_default()), words + &why)
        });
        let each = each.enumerate().map(|(index, (whom, words))| match index {
            0 => format!("{whom}, {step} {words}"),
            _ => format!(" {}, it {words}", capitalised(&whom)),
        });
        format!("{} In all, it {cost}", each.collect::<String>())
    } else {
        let words = describe(&mut finding, &metrics(from, to), from, to);
        format!("{step} {words}{}", explain(&mut finding, sweep, axis, from, to))
    };
    if from.cell.saturated != to.cell.saturated {
        finding.kind = FindingKind::Change;
        message += if to.cell.saturated { " It overloads the fleet." } else { " It ends the overload." };
    }
    Finding { message: capitalised(&message), ..finding }
}

/// Completes a sentence about a step: `raises the hit ratio from A to B, and leaves TTFT p95 level.`
fn describe(finding: &mut Finding, metrics: &[Metric], from: &Setting, to: &Setting) -> String {
    let those =
        |change: Contrast| metrics.iter().filter(move |metric| metric.change(from, to) == Some(change));
    let span = |metric: &Metric| format!("{} from {} to {}", metric.noun, metric.text(from), metric.text(to));
    let mut moved = [("raises", Contrast::Higher), ("lowers", Contrast::Lower)];
    // The hit ratio comes first.
    if HIT.change(from, to) == Some(Contrast::Lower) {
        moved.reverse();
    }
    let moved = moved.into_iter().filter(|(_, change)| those(*change).next().is_some());
    let mut clauses: Vec<String> = moved
        .map(|(verb, change)| format!("{verb} {}", list(&those(change).map(span).collect::<Vec<_>>())))
        .collect();
    let has_moved = !clauses.is_empty();

    let about = |metric: &Metric| format!("{} at about {}", metric.noun, metric.text(to));
    let level: Vec<String> = those(Contrast::Negligible).map(about).collect();
    clauses.extend((!level.is_empty()).then(|| format!("leaves {}", list(&level))));
    // Beside a clear change, a small gap that is not even sure would only be noise.
    let unclear = those(Contrast::Unclear).filter(|metric| !has_moved || metric.gap(from, to) > 0.0);
    let unclear: Vec<String> = unclear.map(span).collect();

    if has_moved {
        finding.kind = FindingKind::Change;
    } else if !unclear.is_empty() && finding.kind == FindingKind::NoDifference {
        finding.kind = FindingKind::TooFewTrials;
    }
    *finding = finding.clone().showing(metrics, &[from, to]);
    let doubt = match those(Contrast::Unclear).any(|metric| metric.gap(from, to) > 0.0) {
        true => format!("{}, but the trials are too few to tell that from chance.", list(&unclear)),
        false => format!("{}, but the trials are too few to rule out a larger change.", list(&unclear)),
    };
    let last = clauses.pop().unwrap_or_default();
    let sure = if clauses.is_empty() { last } else { format!("{}, and {last}", clauses.join(", ")) };
    match (sure.is_empty(), unclear.is_empty()) {
        (true, true) => "gives nothing to compare.".into(),
        (true, false) => format!("takes {doubt}"),
        (false, true) => format!("{sure}."),
        (false, false) => format!("{sure}. It takes {doubt}"),
    }
}

/// A sentence for each change of which one counted cause makes up most.
fn explain(finding: &mut Finding, sweep: &Sweep, axis: &SweepAxis, from: &Setting, to: &Setting) -> String {
    let mut text = String::new();
    let lost = from.hit_ratio.value - to.hit_ratio.value;
    if HIT.differs(from, to) && lost.abs() >= EXPLAINED_GAP {
        let shares = from.uncached_shares().zip(to.uncached_shares(), |from, to| [from, to]);
        let parts = shares.zip(CAUSES, |[from, to], words| ([from, to], (to - from) / lost, words)).named();
        if let Some((cause, (shares, part, words))) = highest(parts, |(_, (_, part, _))| *part)
            && part > 0.5
        {
            let change = if lost > 0.0 { "new misses are" } else { "misses that it ends were" };
            text += &format!(" Most of the {change} tokens that {}.", words.clause);
            finding.causes.push(cause);
            *finding = finding.clone().and(&format!("uncached_share.{cause}"), shares.map(exact));
        }
    }
    if let Some(cause) = delay(sweep, axis, from, to).filter(|_| P95.gap(from, to) >= EXPLAINED_DELAY) {
        let is_slower = P95.change(from, to) == Some(Contrast::Higher);
        text += &format!(
            " The {} mostly spent {}.",
            if is_slower { "extra time is" } else { "time saved was" },
            cause.words
        );
        finding.causes.push(cause.name);
        *finding = finding.clone().showing(&[cause.metric], &[from, to]);
    }
    text
}

/// Where the slower of two cells spends its extra time.
struct Delay {
    name: &'static str,
    words: &'static str,
    /// The figure that shows it.
    metric: Metric,
}

/// TTFT is a queue's wait, retries, reading the prompt, and the fleet's own delays. The first two are
/// counted. The third is named only where the fleet and the prompts are the same in both cells.
fn delay(sweep: &Sweep, axis: &SweepAxis, a: &Setting, b: &Setting) -> Option<Delay> {
    let [fast, slow] = P95
        .extremes([a, b])
        .filter(|_| P95.differs(a, b) && a.cell.setup.provider == b.cell.setup.provider)?;
    let rise = |metric: Metric| metric.figure(slow).value - metric.figure(fast).value;
    let is_same_service = sweep.changes_only_traffic(axis, fast) && sweep.changes_only_traffic(axis, slow);
    let is_refused = slow.throttled_share.value - slow.spilled_share.value > TAIL;
    if rise(WAIT) > 0.5 * rise(P95) {
        Some(Delay { name: "queue", words: "in a machine's queue", metric: WAIT })
    } else if is_refused && rise(THROTTLED) > TAIL && (is_same_service || axis.is("ptu") || axis.is("tpm")) {
        Some(Delay { name: "retries", words: "waiting to retry after a 429", metric: THROTTLED })
    } else {
        let is_same_prompt = (slow.mean_input() / fast.mean_input() - 1.0).abs() < 0.02;
        let is_unthrottled = slow.throttled_share.value < TRACE;
        (is_same_service
            && is_same_prompt
            && is_unthrottled
            && HIT.change(fast, slow) == Some(Contrast::Lower))
        .then_some(Delay { name: "misses", words: "reading uncached prompts", metric: REQUEST_HITS })
    }
}

/// The step along a numeric axis at which misses pass 5% of requests and take the p95 with them.
pub(super) fn tail_jump(sweep: &Sweep) -> Option<Finding> {
    let misses = |setting: &Setting| 1.0 - setting.request_hit_ratio.value;
    let mut steps = Vec::new();
    for axis in sweep.axes.iter().filter(|axis| axis.numbers.is_some()) {
        for line in sweep.lines(axis) {
            // Right at 5% the percentile is neither, so a step may skip one value.
            let pairs = line.windows(2).chain(line.windows(3)).map(|run| (run[0], run[run.len() - 1]));
            let pairs = pairs.map(|(a, b)| if misses(a) < misses(b) { (a, b) } else { (b, a) });
            let crosses = |&(a, b): &(&Setting, &Setting)| {
                (misses(a)..misses(b)).contains(&TAIL)
                    && HIT.gap(a, b) <= 0.12
                    && P95.gap(a, b) >= 1.25f64.ln()
                    && delay(sweep, axis, a, b).is_some_and(|cause| cause.name == "misses")
            };
            steps.extend(pairs.filter(crosses).map(|(a, b)| (axis, a, b)));
        }
    }
    let (axis, a, b) = highest(steps, |(_, a, b)| P95.gap(a, b))?;
    let clause = format!(
        "going from {} to {} takes misses from {} to {} of requests, and TTFT p95 from {} to {}",
        axis.phrase(a),
        axis.phrase(b),
        Unit::Share.format(misses(a)),
        Unit::Share.format(misses(b)),
        P95.text(a),
        P95.text(b),
    );
    let message = format!(
        "the tail jumps once more than 5% of requests miss, as the 95th percentile is then a miss: {}.",
        sweep.with(a, Some(axis), &clause)
    );
    let finding =
        Finding::new(FindingKind::TailJump, &[a, b], &message).showing(&[REQUEST_HITS, P95, WAIT], &[a, b]);
    Some(Finding { causes: vec!["misses"], ..finding })
}
