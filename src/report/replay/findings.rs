//! What a replay's figures mean, in sentences. The diagnosis brings its own.

use super::words::{case_name, period, signed, tail_in, tail_name};
use crate::compare::{Contrast, Observation, SAME_COST};
use crate::replay::calendar::Calendar;
use crate::replay::{Cause, Comparison, GroupTotals, ModelReplay, Period, ReplayResult, Sharing};
use crate::report::format::{Unit, count, list};
use crate::result::Cell;
use crate::units::Time;

/// A tail that grows by this factor, while the hit ratio falls by no more than this, is pointed out.
const LONGER_TAIL: f64 = 1.5;
const SAME_HIT_RATIO: f64 = 0.025;
/// A setting at this share of the best one's cost is worth naming, though its tail is longer.
const CLEARLY_CHEAPER: f64 = 0.95;
/// A part of the gap gets a sentence from this share of the bill.
const LARGE_PART: f64 = 0.05;
/// Fewer requests than this show no pattern.
const FEW: u64 = 20;
/// A group is new if it starts after this share of the log, and is told if it has this share of the bill.
const LATE_START: f64 = 0.1;
const LARGE_GROUP: f64 = 0.2;

/// The bill, and the bill with the best reuse.
pub(super) fn verdict(result: &ReplayResult) -> String {
    let Some(bill) = &result.bill else {
        return match result.observed.totals.hit_ratio {
            None => "The log has no cached counts, so its own hit ratio is unknown, and so is its bill."
                .to_owned(),
            Some(ratio) => format!(
                "The hit ratio is {}. No price is known for these requests.",
                Unit::Share.format(ratio)
            ),
        };
    };
    let has_cost = |model: &&ModelReplay| model.cost.as_ref().is_some_and(|cost| cost.usd.is_some());
    let is_whole = result.models.iter().all(|model| has_cost(&model) && model.observed.cached_unknown == 0);
    let subject = if is_whole { "These requests" } else { "The requests whose cost is known" };
    let usd = Unit::Usd.format(bill.usd);
    match bill.usd_best_reuse {
        None => format!("{subject} cost {usd}."),
        Some(_) if bill.gap.is_empty() => {
            format!("{subject} cost {usd}, and the log shows no reuse that they missed.")
        }
        Some(best) => format!(
            "{subject} cost {usd}. With the best reuse that they allow, they would have cost {}, or {} less.",
            Unit::Usd.format(best),
            Unit::Share.format(1.0 - best / bill.usd)
        ),
    }
}

/// The faults, and then the large parts of the gap that are none.
pub(super) fn diagnosis(result: &ReplayResult) -> Vec<String> {
    let mut sentences: Vec<String> = result.diagnosis.iter().map(|fault| fault.message.clone()).collect();
    let Some(bill) = result.bill.as_ref().filter(|bill| !bill.gap.is_empty()) else { return sentences };
    if sentences.is_empty() {
        sentences.push("No fault was found.".to_owned());
    }
    let is_told = |code| result.diagnosis.iter().any(|fault| fault.code == code);
    for part in bill.gap.iter().filter(|part| part.usd > LARGE_PART * bill.usd && !is_told(part.code)) {
        let usd = Unit::Usd.format(part.usd);
        sentences.extend(match part.code {
            Cause::Unexplained => Some(format!(
                "Other misses cost {usd}. The log shows no cause for them."
            )),
            Cause::ColdStart => Some(format!(
                "Cold starts cost {usd}: new conversations found their prefix gone after a pause, or came under a new key."
            )),
            _ => None,
        });
    }
    sentences
}

/// New traffic raises a bill with no fault in the cache.
pub(super) fn new_groups(result: &ReplayResult, calendar: Calendar) -> Vec<String> {
    let log = &result.observed.totals;
    let sentence = |group: &GroupTotals| {
        let (value, usd) = (group.value.as_ref()?, group.usd?);
        let share = usd / result.bill.as_ref()?.usd;
        let is_new = group.requests >= FEW && group.first_s - log.start_s > LATE_START * log.span_s;
        (is_new && share >= LARGE_GROUP).then(|| {
            format!(
                "New traffic: {} {value} appears only {}{}, and costs {}, {} of the bill.",
                group.field,
                if result.clock.has_dates { "from " } else { "" },
                calendar.period(Time::from_secs(group.first_s), Time::from_secs(group.last_s)),
                Unit::Usd.format(usd),
                Unit::Share.format(share)
            )
        })
    };
    result.groups.iter().filter_map(sentence).collect()
}

pub(super) fn observed(model: &ModelReplay, calendar: Calendar) -> Vec<String> {
    let unsimulated = model.not_simulated.as_ref().map(|why| format!("Nothing was simulated: {why}."));
    [no_hits(model), moving_tail(model, calendar), new_keys(model), unsimulated]
        .into_iter()
        .flatten()
        .collect()
}

fn moving_tail(model: &ModelReplay, calendar: Calendar) -> Option<String> {
    struct Timed<'a> {
        period: &'a Period,
        p95: f64,
        hit_ratio: f64,
    }
    let timed = model.periods.iter().map(|billed| &billed.figures).filter_map(|period| {
        let p95 = tail_in(period, model).filter(|tail| tail.requests >= FEW)?.p95;
        Some(Timed { period, p95, hit_ratio: period.hit_ratio? })
    });
    let mut timed: Vec<Timed> = timed.collect();
    timed.sort_by(|a, b| a.p95.total_cmp(&b.p95));
    let [fast, .., slow] = &timed[..] else { return None };
    let words = |at: &Timed| {
        let (p95, cached) = (Unit::Seconds.format(at.p95), Unit::Share.format(at.hit_ratio));
        format!("{p95} at {}, with {cached} of input cached", period(at.period, model, calendar))
    };
    (slow.p95 > LONGER_TAIL * fast.p95 && slow.hit_ratio + SAME_HIT_RATIO >= fast.hit_ratio).then(|| {
        format!(
            "The tail moves with no fall in the hit ratio: {} p95 is {}, against {}.",
            tail_name(model),
            words(slow),
            words(fast)
        )
    })
}

/// The diagnosis learns what prompts share from their hits, so here it has nothing to go by.
fn no_hits(model: &ModelReplay) -> Option<String> {
    let observed = &model.observed;
    (observed.requests >= FEW && observed.tokens.cached == Some(0) && model.prompt_fault_share == 0.0).then(|| {
"Nothing was ever read from the cache, so the log cannot show what its prompts share. If they open \
         with the same long text, run `prefixsim check` on them.".to_owned()
})
}

fn new_keys(model: &ModelReplay) -> Option<String> {
    let (requests, keys) = (model.observed.requests, u64::from(model.keys));
    (requests >= FEW && keys * 10 >= requests * 9).then(|| {
        format!(
            "{} have {}. A key that is new each time can keep a request from what the others cached.",
            count(requests, "request"),
            count(keys, "different key")
        )
    })
}

pub(super) fn simulated(model: &ModelReplay, comparison: &Comparison, cells: &[Cell]) -> Vec<String> {
    let as_logged = &cells[comparison.as_logged];
    let mut sentences = match comparison.misses_log {
        _ if comparison.has_unsimulated_fault => vec![
            "The simulation does not model the fault above, so no setting is called best. Mend that first."
                .to_owned(),
        ],
        true => vec![miss(model, comparison, as_logged)],
        false => {
            [Some(choice(comparison, cells)), cheaper(comparison, cells)].into_iter().flatten().collect()
        }
    };
    if comparison.sharing == Sharing::Unknown && !comparison.has_unsimulated_fault {
        sentences.push(
            "The log shows no prefix that its conversations share, so no simulated setting gains from one. If \
             they open with the same text, give its length: `--prefix-tokens N`."
                .to_owned(),
        );
    }
    sentences
}

fn choice(comparison: &Comparison, cells: &[Cell]) -> String {
    let (today, best) = (&cells[comparison.baseline], &cells[comparison.ranking[0]]);
    let at = match comparison.copies {
        1.0 => "In simulation".to_owned(),
        copies => format!("In simulation at {copies} times the traffic"),
    };
    if comparison.ranking[0] == comparison.baseline {
        return format!("{at}, no other key or retention that was tried ranks above the logged one.");
    }
    let change = |figure: fn(&Cell) -> String| match (figure(today), figure(best)) {
        (before, after) if before == after => format!("stays at {after}"),
        (before, after) => format!("goes from {before} to {after}"),
    };
    let costs = [best, today].map(|cell| &cell.figures.usd_per_1k_requests);
    let doubt = match Contrast::between(costs[0], costs[1], SAME_COST) {
        Contrast::Unclear => " The trials are too few to confirm that difference in cost.",
        _ => "",
    };
    format!(
        "{at}, the best setting tried is \"{}\": the hit ratio {}, TTFT p95 {}, and the cost of 1,000 requests {}.{doubt}",
        case_name(best),
        change(|cell| Unit::Share.format(cell.figures.hit_ratio.value)),
        change(|cell| match cell.saturated {
            true => "overloaded".into(),
            false => Unit::Seconds.format(cell.figures.ttft_s.p95.figure.value),
        }),
        change(|cell| Unit::Usd.format(cell.figures.usd_per_1k_requests.value)),
    )
}

fn cheaper(comparison: &Comparison, cells: &[Cell]) -> Option<String> {
    let usd = |cell: &Cell| cell.figures.usd_per_1k_requests.value;
    let mut served = comparison.ranking.iter().map(|&cell| &cells[cell]).filter(|cell| !cell.saturated);
    let cell = served.find(|cell| usd(cell) < CLEARLY_CHEAPER * usd(&cells[comparison.ranking[0]]))?;
    Some(format!(
        "If a TTFT p95 of {} will do, \"{}\" costs only {} for 1,000 requests.",
        Unit::Seconds.format(cell.figures.ttft_s.p95.figure.value),
        case_name(cell),
        Unit::Usd.format(usd(cell))
    ))
}

/// How the simulation of the logged setting differs from the log, and what may bring it nearer.
fn miss(model: &ModelReplay, comparison: &Comparison, cell: &Cell) -> String {
    const REFIT: &str = "`prefixsim fit` estimates a fleet from this log, which `--fleet` takes.";
    if cell.saturated {
        let fleet = &cell.setup.fleet;
        return format!(
            "The `{fleet}` fleet cannot carry the traffic that was served, so no setting is called best. {REFIT}"
        );
    }
    let (agreement, gap) = (comparison.agreement, comparison.gap);
    let figures = [
        ("hit ratio", agreement.hit_ratio, gap.hit_ratio, Unit::Share),
        ("TTFT p50", agreement.ttft_p50_s, gap.ttft_p50_s, Unit::Seconds),
        ("TTFT p95", agreement.ttft_p95_s, gap.ttft_p95_s, Unit::Seconds),
        ("total latency p95", agreement.total_p95_s, gap.total_p95_s, Unit::Seconds),
    ];
    let missed = |(name, figure, gap, unit): (&str, Option<Observation>, Option<f64>, Unit)| {
        figure.filter(|figure| !figure.agrees)?;
        Some(format!("{} in {name}", signed(gap?, unit)))
    };
    let gaps: Vec<String> = figures.into_iter().filter_map(missed).collect();
    let is_too_low = agreement.misses_hit_ratio() && gap.hit_ratio < Some(0.0);
    let advice = match is_too_low && model.keys == 0 && cell.setup.overflow_rpm.is_some() {
        true => {
            "If keys were sent but not logged, say which: `--set workload.key=conversation` or `--set workload.buckets=N`. "
        }
        false => "",
    };
    format!("The simulation misses the log by {}, so no setting is called best. {advice}{REFIT}", list(&gaps))
}

/// Those that the cells do not carry themselves.
pub(super) fn caveats(comparison: &Comparison) -> impl Iterator<Item = String> {
    let unchecked = (comparison.gap.hit_ratio.is_none())
        .then_some("The log has no hit ratio to check the simulation against.");
    let inferred = (comparison.sharing == Sharing::Inferred).then_some(
        "Prompts that found as many tokens cached are taken to open with the same text. If they differ, \
         by tenant say, fewer keys gain less than is shown.",
    );
    unchecked.into_iter().chain(inferred).map(str::to_owned)
}
