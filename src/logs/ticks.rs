//! Times that were rounded, and the periods of a usage export.

use rustc_hash::FxHashMap;

use crate::units::Time;

/// Fewer rows than this may fall on whole minutes by design.
const MIN_ROWS: usize = 20;

/// The longest step that all the times are a whole number of from the first; zero if all are equal.
fn common_step(times: &[Time]) -> Time {
    let mut step = 0;
    for time in times {
        let mut rest = (time.0 - times[0].0).abs();
        while rest != 0 {
            (step, rest) = (rest, step % rest);
        }
        if (1..Time::SECOND.0).contains(&step) {
            break;
        }
    }
    Time(step)
}

/// The longest of a day, an hour and a minute that all the times are whole numbers of.
fn whole_unit(times: &[Time]) -> Option<Time> {
    [Time::DAY, Time::HOUR, Time::MINUTE]
        .into_iter()
        .find(|unit| times.iter().all(|time| time.0 % unit.0 == 0))
}

fn rows_by_time(times: &[Time]) -> FxHashMap<Time, u32> {
    let mut rows = FxHashMap::default();
    times.iter().for_each(|time| *rows.entry(*time).or_default() += 1);
    rows
}

/// What dates were rounded to: the step that their spelling shows, or whole minutes or more on which
/// many of them coincide. Zero if they are exact.
pub(super) fn rounding(times: &[Time], spelt_step: Time) -> Time {
    let step = common_step(times);
    let is_whole_minutes = step.0 % Time::MINUTE.0 == 0 && whole_unit(times).is_some();
    if is_whole_minutes && times.len() >= MIN_ROWS && 2 * times.len() >= 3 * rows_by_time(times).len() {
        let unit =
            if step == Time::ZERO { whole_unit(times).filter(|unit| *unit == Time::DAY) } else { Some(step) };
        return unit.unwrap_or_default().max(spelt_step);
    }
    spelt_step
}

/// How long each row of a usage export lasts, where the rows do not say.
pub(super) fn period(times: &[Time], spelt_step: Time) -> Time {
    let step = common_step(times);
    let unit = whole_unit(times).unwrap_or(Time::SECOND).max(spelt_step);
    // Two periods may have empty ones between them.
    if step < Time::SECOND || (step > unit && rows_by_time(times).len() < 3) { unit } else { step }
}

/// Spaces the rows that share a time evenly over its tick, oldest first. Says whether any did.
pub(super) fn spread(times: &mut [Time], tick: Time, is_newest_first: bool) -> bool {
    let rows = rows_by_time(times);
    let mut placed = FxHashMap::<Time, i64>::default();
    for time in times.iter_mut() {
        let (count, before) = (i64::from(rows[time]), placed.entry(*time).or_default());
        let place = if is_newest_first { count - 1 - *before } else { *before };
        *before += 1;
        *time += Time(tick.0 * place / count);
    }
    rows.len() < times.len()
}
