//! Times with no zone, and the hour that comes twice when the clocks go back.

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::stamp::civil;
use crate::units::Time;

/// Between them, these put their clocks back at the local times at which nearly all zones do.
const CHANGING_ZONES: [&str; 6] = [
    "America/New_York",
    "Europe/London",
    "Europe/Berlin",
    "Europe/Helsinki",
    "Australia/Sydney",
    "Pacific/Auckland",
];
/// Rows in order of completion step back by a request's length, and a clock by much more.
const STEP_BACK: Time = Time(20 * Time::MINUTE.0);
/// An hour needs this many rows to be called twice as busy as its neighbours.
const MIN_ROWS_TO_COMPARE: usize = 60;

fn micros(offset: Offset) -> Time {
    Time::SECOND * i64::from(offset.seconds())
}

/// The start of each local hour between two times that a zone has twice.
fn repeated_hours(zone: &TimeZone, first: Time, last: Time) -> impl Iterator<Item = Time> {
    let before = jiff::Timestamp::from_microsecond((first - Time::DAY).0).unwrap_or_default();
    let changes = zone
        .following(before)
        .map(|change| Time(change.timestamp().as_microsecond()) + micros(change.offset()));
    changes.take_while(move |local| *local <= last).filter(|local| {
        matches!(zone.to_ambiguous_timestamp(civil(*local)).offset(), AmbiguousOffset::Fold { .. })
    })
}

/// Where the times of one hour, oldest row first, start again, if they do so exactly once.
fn restart(times: &[Time]) -> Option<usize> {
    let mut steps = (1..times.len()).filter(|&index| times[index - 1] - times[index] > STEP_BACK);
    steps.next().filter(|_| steps.next().is_none())
}

/// The start of an hour that these local times, oldest row first, seem to pass through twice.
pub(super) fn hour_seen_twice(times: impl Iterator<Item = Time> + Clone) -> Option<Time> {
    let (first, last) = (times.clone().min()?, times.clone().max()?);
    let zones: Vec<_> = CHANGING_ZONES.iter().filter_map(|name| TimeZone::get(name).ok()).collect();
    zones.iter().flat_map(|zone| repeated_hours(zone, first, last)).find(|&start| {
        let hour = |offset: i64| {
            let from = start + Time::HOUR * offset;
            times.clone().filter(move |time| (from..from + Time::HOUR).contains(time))
        };
        let within: Vec<_> = hour(0).collect();
        // Rows that were sorted by their local times show it only as an hour of double the traffic.
        let is_double = |offset| (1.7..2.3).contains(&(within.len() as f64 / hour(offset).count() as f64));
        restart(&within).is_some() || (within.len() >= MIN_ROWS_TO_COMPARE && is_double(-1) && is_double(1))
    })
}

/// Turns local times, oldest row first, into UTC. Says whether the rows of an hour that came twice
/// had to be shared out between its two passes, as their order did not tell.
pub(super) fn to_utc(mut times: Vec<&mut Time>, zone: &TimeZone) -> bool {
    let bounds = times.iter().map(|time| **time).min().zip(times.iter().map(|time| **time).max());
    let Some((first, last)) = bounds else { return false };
    let (mut second_pass, mut is_shared_out) = (vec![false; times.len()], false);
    for start in repeated_hours(zone, first, last) {
        let rows: Vec<_> =
            (0..times.len()).filter(|&row| (start..start + Time::HOUR).contains(times[row])).collect();
        let restart = restart(&rows.iter().map(|&row| *times[row]).collect::<Vec<_>>());
        let (goes_on, began_before) = (last >= start + Time::HOUR, first < start);
        is_shared_out |= restart.is_none() && goes_on && began_before && !rows.is_empty();
        for (index, row) in rows.into_iter().enumerate() {
            second_pass[row] =
                restart.map_or(goes_on && (!began_before || index % 2 == 1), |restart| index >= restart);
        }
    }
    for (time, is_second_pass) in times.iter_mut().zip(second_pass) {
        **time = **time - offset_at(**time, zone, is_second_pass);
    }
    is_shared_out
}

/// How far a local time is ahead of UTC.
pub(super) fn offset_at(local: Time, zone: &TimeZone, is_second_pass: bool) -> Time {
    micros(match zone.to_ambiguous_timestamp(civil(local)).offset() {
        AmbiguousOffset::Fold { after, .. } if is_second_pass => after,
        AmbiguousOffset::Fold { before: offset, .. }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Unambiguous { offset } => offset,
    })
}
