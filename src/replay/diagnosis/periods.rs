//! Finds the periods in which a group had a fault, against how it does at other times.

use std::ops::Range;

use super::causes::{COSTLY, Charge, MANY_MISSES, Reference, WORTH_TELLING, charges};
use super::changes::Group;
use super::row::{Outcome, Row, Sums, share};
use crate::replay::result::Cause;
use crate::units::Time;

/// A period stands out if this share more of its requests miss than in the group's best periods.
const MORE_MISSES: f64 = 0.1;
/// The best periods hold at least this share of the group's requests.
const BEST_SHARE: f64 = 0.02;
/// Where even those miss at this rate, a healthy period of this many requests is enough.
const NEARLY_ALL: f64 = 0.75;
const FEWEST_HEALTHY: u64 = 10;
/// A fault of the whole log is dated only where it is this many times worse than at other times.
const MUCH_WORSE: f64 = 3.0;
/// Periods are compared with a sample of about this many usual requests.
const SAMPLE: usize = 20_000;
/// A group that misses for no longer than this when it starts is only warming its caches.
const WARM_UP_MINUTES: i64 = 5;

/// Some consecutive rows of a group, with the cause that grew most in them and all that they cost
/// above the usual.
#[derive(Clone)]
pub(super) struct Incident {
    pub range: Range<usize>,
    pub charge: Charge,
}

/// A group outside its periods of many misses.
pub(super) struct Usual<'a> {
    pub sums: Sums,
    pub sample: Vec<&'a Row>,
    /// Those of the sample.
    charges: Vec<Charge>,
    /// The model's requests that were under the overflow rate.
    cool: Sums,
}

/// In order. Leaves out those that are better told as part of the whole log.
pub(super) fn incidents<'a>(group: &Group<'a>, cool: Sums) -> Option<(Vec<Incident>, Usual<'a>)> {
    let rows = &group.rows;
    let raised = Some(raised_periods(group)).filter(|raised| !raised.is_empty())?;
    let usual = Usual::new(&outside(rows, raised.iter()), cool);
    let whole = Sums::of(rows.iter().copied());
    let mut incidents: Vec<Incident> = Vec::new();
    for range in raised.into_iter().filter(|range| !is_warm_up(rows, range)) {
        let period = &rows[range.clone()];
        let Some(charge) = usual.explain(period).filter(|charge| usual.is_event(charge, period, &whole))
        else {
            continue;
        };
        let next = Incident { range, charge };
        match incidents.last_mut() {
            Some(last) if last.runs_into(&next) => last.extend(next),
            _ => incidents.push(next),
        }
    }
    let cold_periods = incidents.iter().filter(|incident| incident.charge.cause == Cause::ColdStart).count();
    incidents.retain(|Incident { range, charge }| {
        let sums = Sums::of(rows[range.clone()].iter().copied());
        let stands_out = match charge.cause {
            // Quiet nights are no event. A pause that entries used to outlast is one.
            Cause::ColdStart => {
                let paused = Sums::of_those(&usual.sample, |row| row.pause_s >= charge.threshold);
                paused.count >= 10 && paused.miss_rate() < MANY_MISSES
                    || cold_periods == 1 && charge.usd > WORTH_TELLING * whole.usd.max(cool.usd)
            }
            Cause::Unexplained => sums.miss_rate() >= MANY_MISSES,
            _ => true,
        };
        stands_out && charge.usd > WORTH_TELLING * sums.usd
    });
    // A cause that comes and goes through most of the log is a fault of the whole log.
    for cause in [Cause::Scattered, Cause::Expired, Cause::Unexplained] {
        let lengths = incidents
            .iter()
            .filter(|incident| incident.charge.cause == cause)
            .map(|incident| incident.range.len());
        if lengths.clone().count() > 1 && 2 * lengths.sum::<usize>() > rows.len() {
            incidents.retain(|incident| incident.charge.cause != cause);
        }
    }
    Some((incidents, usual))
}

/// The rows that are in none of the ranges, which are in order.
pub(super) fn outside<'a, 'r>(
    rows: &[&'a Row],
    ranges: impl Iterator<Item = &'r Range<usize>>,
) -> Vec<&'a Row> {
    let (mut kept, mut from) = (Vec::new(), 0);
    for range in ranges {
        kept.extend_from_slice(&rows[from..range.start]);
        from = range.end;
    }
    kept.extend_from_slice(&rows[from..]);
    kept
}

/// The periods with clearly more misses than the group's best ones, in order.
fn raised_periods(group: &Group) -> Vec<Range<usize>> {
    let sums = |period: &Range<usize>| Sums::of(group.rows[period.clone()].iter().copied());
    let all: Vec<Sums> = group.periods.iter().map(sums).collect();
    let mut best_first = all.clone();
    best_first.sort_by(|a, b| a.miss_rate().total_cmp(&b.miss_rate()));
    let enough = BEST_SHARE * all.iter().map(|period| period.count as f64).sum::<f64>();
    let (mut count, mut misses) = (0, 0);
    for period in best_first {
        if count as f64 <= enough {
            count += period.count;
            misses += period.misses;
        }
    }
    let mut best = share(misses, count);
    if best >= NEARLY_ALL {
        let is_healthy = |(period, sums): &(&Range<usize>, &Sums)| {
            let lasts = group.rows[period.end - 1].time - group.rows[period.start].time;
            sums.count >= FEWEST_HEALTHY
                && sums.miss_rate() < MANY_MISSES
                && lasts > Time::MINUTE * WARM_UP_MINUTES
        };
        let healthy = group.periods.iter().zip(&all).filter(is_healthy);
        best = healthy.map(|(_, sums)| sums.miss_rate()).fold(best, f64::min);
    }
    let is_raised = |period: &Sums| period.miss_rate() >= (best + MORE_MISSES).max((1.5 * best).min(0.97));
    group
        .periods
        .iter()
        .zip(&all)
        .filter(|(_, sums)| is_raised(sums))
        .map(|(period, _)| period.clone())
        .collect()
}

fn is_warm_up(rows: &[&Row], range: &Range<usize>) -> bool {
    let lasts = rows[range.end - 1].time - rows[0].time;
    range.start == 0 && 10 * range.end < rows.len() && lasts < Time::MINUTE * WARM_UP_MINUTES
}

impl Incident {
    /// Whether it is one fault with the next. A fault's first or last minutes may look like another.
    fn runs_into(&self, next: &Self) -> bool {
        let (short, long) = if self.range.len() < next.range.len() { (self, next) } else { (next, self) };
        let is_alike = [long.charge.cause, Cause::Unexplained].contains(&short.charge.cause);
        self.range.end == next.range.start && (is_alike || 10 * short.range.len() < long.range.len())
    }

    fn extend(&mut self, next: Self) {
        let usd = self.charge.usd + next.charge.usd;
        if next.range.len() > self.range.len() {
            self.charge = next.charge;
        }
        (self.charge.usd, self.range.end) = (usd, next.range.end);
    }
}

impl<'a> Usual<'a> {
    fn new(rows: &[&'a Row], cool: Sums) -> Self {
        let sample: Vec<&Row> = rows.iter().copied().step_by(rows.len() / SAMPLE + 1).collect();
        let charges = charges(&sample, Reference { usual: None, cool });
        Self { sums: Sums::of(rows.iter().copied()), sample, charges, cool }
    }

    fn charge(&self, cause: Cause) -> Option<&Charge> {
        self.charges.iter().find(|charge| charge.cause == cause)
    }

    fn explain(&self, period: &[&Row]) -> Option<Charge> {
        let sums = Sums::of(period.iter().copied());
        let scale = share(sums.reusable, Sums::of(self.sample.iter().copied()).reusable);
        let growth =
            |charge: &Charge| charge.usd - self.charge(charge.cause).map_or(0.0, |usual| usual.usd * scale);
        let all = charges(period, Reference { usual: Some(&self.sample), cool: self.cool });
        let charge = all.into_iter().max_by(|a, b| growth(a).total_cmp(&growth(b)))?;
        let usd = match charge.cause {
            // These are told from chance misses row by row, so those add no noise.
            Cause::Expired | Cause::HistoryNotReused => growth(&charge),
            Cause::Scattered => self.scattered_usd(period, &sums),
            _ => sums.extra_usd_over(&self.sums),
        };
        // Requests that come under new keys, where the usual ones share theirs, are not just cold.
        let has_new_keys = charge.cause == Cause::ColdStart && charge.threshold == 0.0;
        Some(Charge { usd, cause: if has_new_keys { Cause::Unexplained } else { charge.cause }, ..charge })
    }

    /// A chance miss costs far more than a hit at an earlier turn, so a few more or fewer would swamp
    /// the estimate. Whole misses are left out unless they have clearly grown.
    fn scattered_usd(&self, period: &[&Row], all: &Sums) -> f64 {
        let found_some = |rows: &[&Row]| Sums::of_those(rows, |row| row.outcome != Outcome::Nothing);
        let (some, usually_some) = (found_some(period), found_some(&self.sample));
        let usual_share = 1.0 - share(usually_some.count, Sums::of(self.sample.iter().copied()).count);
        let expected = all.count as f64 * usual_share;
        match (all.count - some.count) as f64 > expected + 2.5 * expected.sqrt() {
            true => all.extra_usd_over(&self.sums),
            false => some.extra_usd_over(&usually_some),
        }
    }

    /// Whether a period is more than a bad stretch of what the `whole` group has anyway.
    fn is_event(&self, charge: &Charge, period: &[&Row], whole: &Sums) -> bool {
        let sums = Sums::of(period.iter().copied());
        // A service that scatters requests does so more at some times, in ways that mimic other causes.
        let is_noisy = self.charge(Cause::Scattered).is_some() || self.sums.miss_rate() >= MANY_MISSES;
        let is_costly = charge.usd > COSTLY * sums.usd;
        let is_much_worse = |than: f64| sums.miss_rate() >= MUCH_WORSE * than;
        match charge.cause {
            Cause::Scattered | Cause::Unexplained if is_noisy => {
                is_costly && is_much_worse(share(whole.misses - sums.misses, whole.count - sums.count))
            }
            cause if self.charge(cause).is_some_and(|usual| usual.is_fault(&self.sample)) => {
                is_much_worse(self.sums.miss_rate())
            }
            _ => is_costly || !is_noisy,
        }
    }
}
