//! Gathers a group's faults, and joins those of several groups that are one fault.

use super::causes::{Charge, Reference, charges};
use super::changes::Group;
use super::periods::{Incident, Usual, incidents, outside};
use super::row::{Outcome, Row, Sums};
use crate::replay::result::Cause;
use crate::units::Time;

/// More periods than this of one cause are told as one recurring fault.
const MOST_PERIODS: usize = 3;
/// A change is dated halfway between two requests that are no further apart than this, in minutes.
const NEAR_MINUTES: i64 = 30;
/// An expiry is dated at most half of this before the first miss.
const LONGEST_LEAD_S: f64 = 1200.0;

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
    let mut faults: Vec<Fault> = Vec::new();
    let mut rest = rows.clone();
    if let Some((incidents, usual)) = incidents(group, model.cool) {
        for incident in &incidents {
            let period = Period::new(rows, incident, &usual, model.tick);
            let next = fault(told_as(incident.charge), rows[incident.range.clone()].to_vec(), Some(period));
            let times = incidents.iter().filter(|other| other.charge.cause == incident.charge.cause).count();
            match faults
                .iter_mut()
                .find(|earlier| times > MOST_PERIODS && earlier.charge.cause == next.charge.cause)
            {
                Some(earlier) => earlier.recur(next),
                None => faults.push(next),
            }
        }
        rest = outside(rows, incidents.iter().map(|incident| &incident.range));
    }
    let all = charges(&rest, Reference { usual: None, cool: model.cool });
    let (lasting, small): (Vec<Charge>, _) = all.into_iter().partition(|charge| charge.is_fault(&rest));
    faults.extend(lasting.into_iter().map(|charge| fault(told_as(charge), rest.clone(), None)));
    (faults, small)
}

/// Cold starts that are a fault are entries that expired.
fn told_as(charge: Charge) -> Charge {
    if charge.cause == Cause::ColdStart { Charge { cause: Cause::Expired, ..charge } } else { charge }
}

impl<'a> Period<'a> {
    fn new(rows: &[&Row], Incident { range, charge }: &Incident, usual: &Usual<'a>, tick: Time) -> Self {
        let mut start = boundary(rows, range.start, tick).unwrap_or(rows[range.start].time);
        let is_expiry =
            |row: &&&Row| charge.cause == Cause::Expired && row.is_miss() && row.pause_s >= charge.threshold;
        if let Some(first) = rows[range.clone()].iter().find(is_expiry) {
            // The first entry was lost at some time during the pause before the first miss.
            let lead = Time::from_secs(f64::from(first.pause_s).min(LONGEST_LEAD_S) / 2.0);
            start = start.min(first.time - lead).max(rows[0].time);
        }
        Self {
            start,
            end: boundary(rows, range.end, tick).unwrap_or(rows[range.end - 1].time + tick),
            times: 1,
            is_from_first: range.start == 0,
            is_until_last: range.end == rows.len(),
            usual: usual.sums,
            sample: usual.sample.clone(),
        }
    }
}

/// The time between a row and the one before, if they are near.
fn boundary(rows: &[&Row], index: usize, tick: Time) -> Option<Time> {
    let (before, after) = (rows.get(index.checked_sub(1)?)?.time, rows.get(index)?.time);
    (tick == Time::ZERO && after - before <= Time::MINUTE * NEAR_MINUTES)
        .then(|| Time(before.0.midpoint(after.0)))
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
