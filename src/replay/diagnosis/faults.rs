//! Decides which causes are faults worth telling, and joins those that are one fault.

use std::ops::Range;

use super::causes::{Charge, Reference, charges};
use super::changes::Group;
use super::row::{Basis, Outcome, Row, Sums, share};
use crate::replay::result::Cause;
use crate::units::Time;

/// A fault is worth over this share of its group's bill in its period.
const WORTH_TELLING: f64 = 0.05;
/// What also happens by itself, such as cold starts in a quiet hour, is a fault only at this share.
const COSTLY: f64 = 0.2;
/// Misses with no pattern are a fault only at this rate.
const MANY_MISSES: f64 = 0.25;
/// A period stands out if this share more of its requests miss than in the group's best periods.
const MORE_MISSES: f64 = 0.1;
/// The best periods hold at least this share of the group's requests.
const BEST_SHARE: f64 = 0.02;
/// A fault of the whole log is dated only where it is this many times worse than at other times.
const MUCH_WORSE: f64 = 3.0;
/// More periods than this of one cause are told as one recurring fault.
const MOST_PERIODS: usize = 3;
/// Periods are compared with a sample of about this many usual requests.
const SAMPLE: usize = 20_000;
/// A change is dated halfway between two requests that are no further apart than this, in minutes.
const NEAR_MINUTES: i64 = 30;

/// An expiry is dated at most half of this before the first miss.
const LONGEST_LEAD_S: f64 = 1200.0;
/// A group that misses for no longer than this when it starts is only warming its caches.
const WARM_UP_MINUTES: i64 = 5;

/// One cause in some requests.
pub(super) struct Fault<'a> {
    pub charge: Charge,
    /// The requests of its period, for each group that it was found in.
    pub parts: Vec<Vec<&'a Row>>,
    /// Absent if it lasts as long as its groups do.
    pub period: Option<Period<'a>>,
    /// Whether its dollars are real ones.
    pub is_priced: bool,
    /// The overflow rate, and the requests of its model that were under it.
    pub overflow_rpm: Option<u32>,
    pub cool: Sums,
}

pub(super) struct Period<'a> {
    pub start: Time,
    pub end: Time,
    /// How many separate times it occurred between them.
    pub times: usize,
    /// Whether it lasts from its group's first request, and until its last.
    pub is_from_first: bool,
    pub is_until_last: bool,
    /// Its groups at other times: all of them in sums, and a sample.
    pub usual: Sums,
    pub sample: Vec<&'a Row>,
}

/// What all groups of one model have in common.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    pub is_priced: bool,
    pub overflow_rpm: Option<u32>,
    pub cool: Sums,
    /// The time that a row covers.
    pub tick: Time,
}

/// A group's faults, and the parts of its extra cost that are not faults.
pub(super) fn of_group<'a>(group: &Group<'a>, model: Circumstances) -> (Vec<Fault<'a>>, Vec<Charge>) {
    let rows = &group.rows;
    let fault = |charge, rows: Vec<&'a Row>, period| Fault {
        charge,
        parts: vec![rows],
        period,
        is_priced: model.is_priced,
        overflow_rpm: model.overflow_rpm,
        cool: model.cool,
    };
    let whole = Reference { usual: None, cool: model.cool };
    let raised = raised_periods(group);
    let mut faults = Vec::new();
    let mut dated: Vec<(Range<usize>, Charge)> = Vec::new();
    if !raised.is_empty() {
        let usual_rows = outside(rows, raised.iter());
        let usual = Sums::of(usual_rows.iter().copied());
        let sample: Vec<&Row> = usual_rows.iter().copied().step_by(usual_rows.len() / SAMPLE + 1).collect();
        dated = date(rows, raised, &sample, &usual, model.cool);
        let period = |range: &Range<usize>| Period {
            start: boundary(rows, range.start, model.tick).unwrap_or(rows[range.start].time),
            end: boundary(rows, range.end, model.tick).unwrap_or(rows[range.end - 1].time + model.tick),
            times: 1,
            is_from_first: range.start == 0,
            is_until_last: range.end == rows.len(),
            usual,
            sample: sample.clone(),
        };
        for (range, charge) in &dated {
            let recurs = dated.iter().filter(|(_, other)| other.cause == charge.cause).count() > MOST_PERIODS;
            let mut period = period(range);
            if charge.cause == Cause::Expired {
                // The first entry was lost at some time during the pause before the first miss.
                let first =
                    rows[range.clone()].iter().find(|row| row.is_miss() && row.pause_s >= charge.threshold);
                let lost = first
                    .map(|row| row.time - Time::from_secs(f64::from(row.pause_s).min(LONGEST_LEAD_S) / 2.0));
                period.start = lost.map_or(period.start, |lost| lost.min(period.start).max(rows[0].time));
            }
            let next = fault(told_as(*charge), rows[range.clone()].to_vec(), Some(period));
            match faults
                .iter_mut()
                .find(|earlier: &&mut Fault| recurs && earlier.charge.cause == next.charge.cause)
            {
                Some(earlier) => earlier.recur(next),
                None => faults.push(next),
            }
        }
    }
    let rest = outside(rows, dated.iter().map(|(range, _)| range));
    let (lasting, small): (Vec<Charge>, _) =
        charges(&rest, whole).into_iter().partition(|charge| is_fault(charge, &rest));
    faults.extend(lasting.into_iter().map(|charge| fault(told_as(charge), rest.clone(), None)));
    (faults, small)
}

/// Cold starts that are a fault are entries that expired.
fn told_as(charge: Charge) -> Charge {
    if charge.cause == Cause::ColdStart { Charge { cause: Cause::Expired, ..charge } } else { charge }
}

fn outside<'a, 'r>(rows: &[&'a Row], ranges: impl Iterator<Item = &'r Range<usize>>) -> Vec<&'a Row> {
    let (mut kept, mut from) = (Vec::new(), 0);
    for range in ranges {
        kept.extend_from_slice(&rows[from..range.start]);
        from = range.end;
    }
    kept.extend_from_slice(&rows[from..]);
    kept
}

/// The time between a row and the one before, if they are near.
fn boundary(rows: &[&Row], index: usize, tick: Time) -> Option<Time> {
    let (before, after) = (rows.get(index.checked_sub(1)?)?.time, rows.get(index)?.time);
    (tick == Time::ZERO && after - before <= Time::MINUTE * NEAR_MINUTES)
        .then(|| Time(before.0.midpoint(after.0)))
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
    let best = share(misses, count);
    let is_raised = |period: &Sums| period.miss_rate() >= (best + MORE_MISSES).max(1.5 * best);
    group
        .periods
        .iter()
        .zip(&all)
        .filter(|(_, sums)| is_raised(sums))
        .map(|(period, _)| period.clone())
        .collect()
}

/// Gives each raised period the cause that grew most in it, and all that it cost above the usual.
/// Leaves out those that are better told as part of the whole log.
fn date(
    rows: &[&Row],
    raised: Vec<Range<usize>>,
    sample: &[&Row],
    usual: &Sums,
    cool: Sums,
) -> Vec<(Range<usize>, Charge)> {
    let usual_charges = charges(sample, Reference { usual: None, cool });
    let whole = Sums::of(rows.iter().copied());
    let usual_reusable = Sums::of(sample.iter().copied()).reusable;
    let usual_charge = |cause| usual_charges.iter().find(|charge| charge.cause == cause);
    let mut dated: Vec<(Range<usize>, Charge)> = Vec::new();
    for range in raised {
        let period = &rows[range.clone()];
        let sums = Sums::of(period.iter().copied());
        let growth = |charge: &Charge| {
            charge.usd
                - usual_charge(charge.cause)
                    .map_or(0.0, |usual| usual.usd * share(sums.reusable, usual_reusable))
        };
        let all = charges(period, Reference { usual: Some(sample), cool });
        let Some(mut charge) = all.iter().copied().max_by(|a, b| growth(a).total_cmp(&growth(b))) else {
            continue;
        };
        if charge.cause == Cause::ColdStart && charge.threshold == 0.0 {
            // These requests came under new keys, where the usual ones share theirs.
            charge.cause = Cause::Unexplained;
        }
        charge.usd = match charge.cause {
            // These are told from chance misses row by row, so those add no noise.
            Cause::Expired | Cause::HistoryNotReused => growth(&charge).min(sums.extra_usd),
            Cause::Scattered => scattered_usd(period, sample, usual),
            _ => sums.extra_usd_over(usual),
        };
        // A service that scatters requests does so more at some times, in ways that mimic other causes.
        let is_noisy = usual_charge(Cause::Scattered).is_some() || usual.miss_rate() >= MANY_MISSES;
        let elsewhere = share(whole.misses - sums.misses, whole.count - sums.count);
        let is_much_worse = |usual: f64| sums.miss_rate() >= MUCH_WORSE * usual;
        let is_event = match charge.cause {
            Cause::Scattered | Cause::Unexplained if is_noisy => {
                is_much_worse(elsewhere) && charge.usd > COSTLY * sums.usd
            }
            cause if usual_charge(cause).is_some_and(|usual| is_fault(usual, sample)) => {
                is_much_worse(usual.miss_rate())
            }
            _ => !is_noisy || charge.usd > COSTLY * sums.usd,
        };
        let is_warm_up = range.start == 0
            && 10 * range.end < rows.len()
            && period[period.len() - 1].time - period[0].time < Time::MINUTE * WARM_UP_MINUTES;
        if !is_event || is_warm_up {
            continue;
        }
        match dated.last_mut() {
            Some((last, earlier))
                if last.end == range.start && is_one_fault((last, earlier), (&range, &charge)) =>
            {
                let takes_over = earlier.cause == Cause::Unexplained
                    || charge.cause != Cause::Unexplained && range.len() > last.len();
                *earlier =
                    Charge { usd: earlier.usd + charge.usd, ..if takes_over { charge } else { *earlier } };
                last.end = range.end;
            }
            _ => dated.push((range, charge)),
        }
    }

    let cold_periods = dated.iter().filter(|(_, charge)| charge.cause == Cause::ColdStart).count();
    dated.retain(|(range, charge)| {
        let sums = Sums::of(rows[range.clone()].iter().copied());
        let stands_out = match charge.cause {
            // Quiet nights are no event. A pause that entries used to outlast is one.
            Cause::ColdStart => {
                let paused = Sums::of_those(sample, |row| row.pause_s >= charge.threshold);
                paused.count >= 10 && paused.miss_rate() < 0.3
                    || cold_periods == 1 && charge.usd > WORTH_TELLING * whole.usd.max(cool.usd)
            }
            Cause::Unexplained => sums.miss_rate() >= MANY_MISSES,
            _ => true,
        };
        stands_out && charge.usd > WORTH_TELLING * sums.usd
    });
    // A cause that comes and goes through most of the log is a fault of the whole log.
    let is_lasting = |cause: Cause| {
        let periods = || dated.iter().filter(|(_, charge)| charge.cause == cause);
        periods().count() > 1
            && 2 * periods().map(|(range, _)| range.len()).sum::<usize>() > rows.len()
            && matches!(cause, Cause::Scattered | Cause::Expired | Cause::Unexplained)
    };
    dated.iter().filter(|(_, charge)| !is_lasting(charge.cause)).cloned().collect()
}

/// A chance miss costs far more than a hit at an earlier turn, so a few more or fewer would swamp the
/// estimate. Whole misses are left out unless they have clearly changed.
fn scattered_usd(period: &[&Row], sample: &[&Row], usual: &Sums) -> f64 {
    let found_some = |rows: &[&Row]| Sums::of_those(rows, |row| row.outcome != Outcome::Nothing);
    let (all, some, usually_some) =
        (Sums::of(period.iter().copied()), found_some(period), found_some(sample));
    let expected =
        all.count as f64 * (1.0 - share(usually_some.count, Sums::of(sample.iter().copied()).count));
    match (all.count - some.count) as f64 > expected + 2.5 * expected.sqrt() {
        true => all.extra_usd_over(usual),
        false => some.extra_usd_over(&usually_some),
    }
}

/// Whether two periods that touch are one fault. Its first or last minutes may look like another.
fn is_one_fault(one: (&Range<usize>, &Charge), other: (&Range<usize>, &Charge)) -> bool {
    let (short, long) = if one.0.len() < other.0.len() { (one, other) } else { (other, one) };
    short.1.cause == long.1.cause || short.1.cause == Cause::Unexplained || 10 * short.0.len() < long.0.len()
}

/// Whether a cause that lasts through all of these rows is worth telling.
fn is_fault(charge: &Charge, rows: &[&Row]) -> bool {
    let sums = Sums::of(rows.iter().copied());
    let is_told = match charge.cause {
        Cause::ColdStart => {
            let openings = Sums::of_those(rows, |row| row.basis == Basis::Opening);
            let is_single_turn = 2 * openings.count > sums.count && openings.miss_rate() >= MANY_MISSES;
            charge.threshold > 0.0 && (is_single_turn || charge.usd > COSTLY * sums.usd)
        }
        Cause::Unexplained => charge.misses >= 20 && share(charge.misses, sums.count) >= MANY_MISSES,
        _ => true,
    };
    is_told && sums.misses > 1 && charge.usd > WORTH_TELLING * sums.usd
}

impl<'a> Fault<'a> {
    pub(super) fn rows(&self) -> Vec<&'a Row> {
        self.parts.concat()
    }

    /// Adds a later period of the same group.
    fn recur(&mut self, later: Self) {
        self.charge.usd += later.charge.usd;
        self.parts[0].extend(later.rows());
        if let (Some(period), Some(later)) = (&mut self.period, later.period) {
            (period.end, period.is_until_last) = (later.end, later.is_until_last);
            period.times += 1;
        }
    }

    /// The cached count that most of its partial hits end at, if there is one.
    pub(super) fn stop(&self) -> Option<u32> {
        let is_partial = |row: &&&Row| matches!(row.outcome, Outcome::InsidePrefix | Outcome::AtPrefix);
        let mut ends: Vec<u32> =
            self.parts.iter().flatten().filter(is_partial).map(|row| row.cached).collect();
        ends.sort_unstable();
        let most = ends.chunk_by(|a, b| a == b).max_by_key(|same| same.len())?;
        (2 * most.len() > ends.len()).then_some(most[0])
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let sums = |fault: &Self| Sums::of(fault.parts[0].iter().copied());
        self.charge.cause == other.charge.cause
            && self.is_priced == other.is_priced
            && match (&self.period, &other.period) {
                (Some(one), Some(other)) => {
                    let common = one.end.min(other.end) - one.start.max(other.start);
                    let either = one.end.max(other.end) - one.start.min(other.start);
                    common.secs() >= 0.6 * either.secs()
                }
                // Prompts belong to one application, but routing and lifetimes are common to all.
                (None, None) => match self.charge.cause {
                    Cause::PrefixChanged | Cause::HistoryNotReused => self.stop() == other.stop(),
                    _ => {
                        sums(other).misses < 20
                            || (0.4..2.5).contains(&(sums(self).miss_rate() / sums(other).miss_rate()))
                    }
                },
                // A period that is no worse than a lasting fault elsewhere is more of the same.
                (None, Some(_)) => {
                    self.charge.cause == Cause::Scattered
                        && sums(other).miss_rate() < 2.0 * sums(self).miss_rate()
                }
                (Some(_), None) => false,
            }
    }
}

/// Joins the faults that several groups had together. The costliest gives the dates.
pub(super) fn join(mut faults: Vec<Fault>) -> Vec<Fault> {
    let costliest_first =
        |a: &Fault, b: &Fault| b.is_priced.cmp(&a.is_priced).then(b.charge.usd.total_cmp(&a.charge.usd));
    faults.sort_by(costliest_first);
    let mut joined: Vec<Fault> = Vec::new();
    for fault in faults {
        let Some(same) = joined.iter_mut().find(|other| other.is_same_as(&fault)) else {
            joined.push(fault);
            continue;
        };
        same.charge.usd += fault.charge.usd;
        same.parts.extend(fault.parts);
        if let (Some(period), Some(other)) = (&mut same.period, fault.period) {
            period.usual.input += other.usual.input;
            period.usual.cached += other.usual.cached;
            period.sample.extend(other.sample);
        }
    }
    joined.sort_by(costliest_first);
    joined
}
