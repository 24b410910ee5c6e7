//! What only a whole log can tell about its times: the order of day and month, the unit, the zone,
//! and whether they were rounded.

use jiff::tz::TimeZone;

use super::fields::Start;
use super::input::Input;
use super::names::Name;
use super::served::LogClock;
use super::stamp::{Reading, Zone, civil};
use super::{ticks, zones};
use crate::units::Time;
use crate::{Error, Result};

const MAX_DAYS: i64 = 1000;
/// Where a spreadsheet's count of days lies, from 2020 to 2040.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 43_831.0..51_136.0;

/// A line of one of the inputs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) file: usize,
    pub(super) line: u64,
}

impl Place {
    fn named(self, inputs: &[Input]) -> String {
        format!("{}:{}", inputs[self.file].name, self.line)
    }

    /// As a message about `other` refers to it.
    fn seen_from(self, other: Self, inputs: &[Input]) -> String {
        if self.file == other.file { format!("line {}", self.line) } else { self.named(inputs) }
    }
}

/// The start of every request, in the order of the rows.
#[derive(Default)]
pub(super) struct Clock<'n> {
    times: Vec<Time>,
    /// For each time, whether it states no zone.
    is_local: Vec<bool>,
    /// The column that the times are in.
    name: Option<&'n Name>,
    /// Some time is a number with no unit.
    has_bare: bool,
    /// The least step that any time's spelling shows.
    spelt_step: Option<Time>,
    /// The longest period that a row of a usage export states.
    period: Option<Time>,
    unclear_zone: Option<Place>,
    /// The first lines that make sense only with the month first, and only with the day first.
    month_first: Option<Place>,
    day_first: Option<Place>,
    /// The index and place of each date that reads two ways, and its time if the day is first.
    undecided: Vec<(usize, Place, Time)>,
    earliest: Option<(Time, Place)>,
    latest: Option<(Time, Place)>,
}

impl<'n> Clock<'n> {
    #[inline]
    pub(super) fn push(&mut self, start: &Start<'n>, period: Option<Time>, place: Place) {
        let stamp = start.stamp;
        self.name = Some(start.name);
        self.has_bare |= start.is_bare;
        self.spelt_step = Some(self.spelt_step.map_or(stamp.step, |step| step.min(stamp.step)));
        self.period = self.period.max(period);
        self.unclear_zone = self.unclear_zone.or((stamp.zone == Zone::Unclear).then_some(place));
        match stamp.reading {
            Reading::ByOrder { day_first: None, .. } => self.month_first = self.month_first.or(Some(place)),
            Reading::ByOrder { month_first: None, .. } => self.day_first = self.day_first.or(Some(place)),
            _ => {}
        }
        match stamp.reading.unambiguous() {
            Some(time) => self.sight((time, place)),
            None => self
                .undecided
                .extend(stamp.reading.possible().last().map(|time| (self.times.len(), place, time))),
        }
        self.times.push(stamp.reading.possible().next().unwrap_or_default());
        self.is_local.push(stamp.zone != Zone::Stated);
    }

    #[inline]
    fn sight(&mut self, sighting: (Time, Place)) {
        self.earliest = Some(self.earliest.map_or(sighting, |earliest| earliest.min(sighting)));
        self.latest = self.latest.max(Some(sighting));
    }

    /// The times put right and what they can tell, or why they cannot be trusted.
    pub(super) fn settle(
        mut self,
        inputs: &[Input],
        zone: Option<&TimeZone>,
        is_summed: bool,
        notes: &mut Vec<String>,
    ) -> Result<(Vec<Time>, LogClock)> {
        self.settle_day_and_month(inputs)?;
        self.check_unit(inputs, notes)?;
        let has_dates = self.earliest.is_some_and(|(first, _)| first > Time::DAY * MAX_DAYS);
        let spelt_step = self.spelt_step.filter(|_| has_dates).unwrap_or_default();
        let tick = match (is_summed, has_dates) {
            (true, _) => self.period.unwrap_or_else(|| ticks::period(&self.times, spelt_step)),
            (false, true) => ticks::rounding(&self.times, spelt_step),
            (false, false) => Time::ZERO,
        };
        let clock = LogClock { has_dates, tick, is_summed };
        let is_newest_first = self.times.first() > self.times.last();
        self.settle_zone(inputs, zone, clock, is_newest_first, notes)?;
        if is_summed {
            notes.push(format!(
                "Each row sums the calls of {tick}, so the log shows totals and rates, but no single request."
            ));
        } else if !clock.gives_rates() {
            notes.push(format!(
                "The times are rounded to {tick}, so the log gives totals, but no rate and no simulation."
            ));
        } else if tick > Time::ZERO && ticks::spread(&mut self.times, tick, is_newest_first) {
            notes.push(format!(
                "The times are rounded to {tick}, so the requests that share one are spread evenly over it."
            ));
        }
        Ok((self.times, clock))
    }

    fn column(&self) -> &'n str {
        self.name.map_or("HEADER", |name| &name.spelling)
    }

    fn settle_day_and_month(&mut self, inputs: &[Input]) -> Result<()> {
        let column = self.column();
        match (self.month_first, self.day_first, self.undecided.first()) {
            (Some(month), Some(day), _) => {
                let later = month.max(day);
                let [month, day] = [month, day].map(|place| place.seen_from(later, inputs));
                return Err(Error::new(format!(
                    "{month} has the month before the day, and {day} the day first"
                ))
                .at(later.named(inputs))
                .help("write the dates like 2026-09-21"));
            }
            (None, None, Some((_, place, _))) => {
                return Err(Error::new("the dates could have the day or the month first")
                    .at(place.named(inputs))
                    .help(format!(
                        "say which: `--column time_dmy={column}` or `--column time_mdy={column}`"
                    )));
            }
            _ => {}
        }
        for (index, place, day_first) in std::mem::take(&mut self.undecided) {
            self.times[index] = self.day_first.map_or(self.times[index], |_| day_first);
            self.sight((self.times[index], place));
        }
        Ok(())
    }

    fn check_unit(&self, inputs: &[Input], notes: &mut Vec<String>) -> Result<()> {
        let column = self.column();
        let Some(((first, first_place), (last, last_place))) = self.earliest.zip(self.latest) else {
            return Ok(());
        };
        if last - first > Time::DAY * MAX_DAYS {
            let later = first_place.max(last_place);
            let [first, last] = [first_place, last_place].map(|place| place.seen_from(later, inputs));
            return Err(Error::new(format!(
                "{first} and {last} are over the limit of {MAX_DAYS} days apart"
            ))
            .at(later.named(inputs))
            .help(format!("mend the wrong time, or state the unit: `--column time_ms={column}`")));
        }
        if self.has_bare && SPREADSHEET_DAYS.contains(&first.secs()) && last - first < Time::SECOND * 400 {
            return Err(Error::new(format!(
                "`{column}` could hold seconds, or a spreadsheet's count of days"
            ))
            .help(format!("say which: `--column time_s={column}` or `--column time_days={column}`")));
        }
        if self.has_bare && last < Time::DAY * MAX_DAYS {
            notes.push(format!(
                "`{column}` has no unit and is read as seconds; for milliseconds, add `--column time_ms={column}`."
            ));
        }
        Ok(())
    }

    fn settle_zone(
        &mut self,
        inputs: &[Input],
        zone: Option<&TimeZone>,
        clock: LogClock,
        is_newest_first: bool,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        const NAME_THE_ZONE: &str =
            "name the zone, such as `--time-zone America/Chicago`, or `--time-zone UTC`";
        let rows = self.times.iter_mut().zip(&self.is_local);
        let mut local: Vec<_> = rows.filter(|(_, is_local)| **is_local).map(|(time, _)| time).collect();
        if is_newest_first {
            local.reverse();
        }
        if let Some(zone) = zone {
            if zones::to_utc(local, zone) {
                let note = "An hour came twice as the clocks went back, and the order of its rows does not tell \
                            which pass each is from, so they are shared out between the two.";
                notes.push(note.to_owned());
            }
        } else if let Some(place) = self.unclear_zone {
            return Err(Error::new(
                "the time's zone is an abbreviation that does not tell one zone from another",
            )
            .at(place.named(inputs))
            .help(NAME_THE_ZONE));
        } else if clock.tick <= Time::MINUTE
            && let Some(hour) = zones::hour_seen_twice(local.iter().map(|time| **time))
        {
            let hour = civil(hour).strftime("%H:%M on %Y-%m-%d");
            return Err(Error::new(format!(
                "the times have no zone, and the hour from {hour} seems to come twice, as when the clocks go back"
            ))
            .help(NAME_THE_ZONE));
        }
        Ok(())
    }
}
