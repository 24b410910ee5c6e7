//! Times in a log, as a reader wants them.

use jiff::Timestamp;

use super::result::{Clock, Totals};
use crate::units::Time;
use crate::units::format::{time_unit, trimmed};

/// Writes times as dates in UTC or, for a log that has none, as the time since its first request.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Calendar {
    has_dates: bool,
    start_s: f64,
    span_s: f64,
}

impl Calendar {
    pub(crate) fn new(clock: Clock, log: &Totals) -> Self {
        Self { has_dates: clock.has_dates, start_s: log.start_s, span_s: log.span_s }
    }

    /// To the second.
    pub(crate) fn rfc_3339(time: Time) -> String {
        timestamp(time, Time::SECOND).to_string()
    }

    /// Such as `29 Dec 14:07 to 30 Dec 09:30 UTC`, or `1.5–3 h into the log`.
    pub(crate) fn period(self, start: Time, end: Time) -> String {
        let ends = self.ends(start, end);
        if self.has_dates { format!("{ends} UTC") } else { format!("{ends} into the log") }
    }

    /// The same, where a heading says the rest.
    pub(crate) fn ends(self, start: Time, end: Time) -> String {
        if !self.has_dates {
            let (size, unit) = time_unit(self.span_s);
            let [start, end] = [start, end].map(|time| trimmed((time.secs() - self.start_s) / size, 1));
            return format!("{start}–{end} {unit}");
        }
        let is_brief = end - start < Time::MINUTE * 5;
        let (unit, clock) = if is_brief { (Time::SECOND, "%H:%M:%S") } else { (Time::MINUTE, "%H:%M") };
        let is_long_log = self.span_s > 300.0 * Time::DAY.secs();
        let day = if is_long_log { "%-d %b %Y" } else { "%-d %b" };
        let [(first_day, first), (last_day, last)] = [start, end]
            .map(|time| timestamp(time, unit))
            .map(|time| (time.strftime(day).to_string(), time.strftime(clock).to_string()));
        match first_day == last_day {
            true => format!("{first_day} {first} to {last}"),
            false => format!("{first_day} {first} to {last_day} {last}"),
        }
    }

    /// As [`Self::ends`], but a calendar day is just `Tue 29 Dec`.
    pub(crate) fn day_or_ends(self, start: Time, end: Time) -> String {
        let [first, last] = [start, end].map(|time| timestamp(time, Time::SECOND).as_second());
        let day_s = Time::DAY.0 / Time::SECOND.0;
        match self.has_dates && first % day_s == 0 && last - first == day_s {
            true => timestamp(start, Time::SECOND).strftime("%a %-d %b").to_string(),
            false => self.ends(start, end),
        }
    }

    /// The day on which the log starts, such as `25 Dec 2026`.
    pub(crate) fn first_day(self) -> Option<String> {
        let start = timestamp(Time::from_secs(self.start_s), Time::SECOND);
        self.has_dates.then(|| start.strftime("%-d %b %Y").to_string())
    }
}

/// Rounded to the nearest `unit`.
fn timestamp(time: Time, unit: Time) -> Timestamp {
    Timestamp::from_microsecond((time.0 + unit.0 / 2).div_euclid(unit.0) * unit.0).unwrap_or_default()
}
