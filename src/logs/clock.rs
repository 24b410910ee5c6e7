//! What only a whole log can tell about its times: the order of day and month, and the unit.

use super::ModelLog;
use super::names::Name;
use super::record::Record;
use super::timestamp::Reading;
use crate::units::Time;
use crate::{Error, Result};

const MAX_DAYS: i64 = 1000;
/// Where a spreadsheet's count of days lies, from 2020 to 2040.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 43_831.0..51_136.0;

/// A time, and the line that it is on.
type Sighting = (Time, u64);

#[derive(Default)]
pub(super) struct Clock<'n> {
    /// The column that the times are in.
    name: Option<&'n Name>,
    /// Some time is a number with no unit.
    has_bare: bool,
    /// The first lines that make sense only with the month first, and only with the day first.
    month_first: Option<u64>,
    day_first: Option<u64>,
    /// The model, index and line of each request whose date reads two ways, and its time if day first.
    undecided: Vec<((u32, u32), u64, Time)>,
    earliest: Option<Sighting>,
    latest: Option<Sighting>,
}

impl<'n> Clock<'n> {
    /// A request's start, for now with the month first where that is in doubt.
    #[inline]
    pub(super) fn read(&mut self, record: &Record<'n>, line: u64, request: (u32, u32)) -> Time {
        self.name = Some(record.start_name);
        self.has_bare |= record.start_is_bare;
        match record.start {
            Reading::ByOrder { day_first: None, .. } => self.month_first = self.month_first.or(Some(line)),
            Reading::ByOrder { month_first: None, .. } => self.day_first = self.day_first.or(Some(line)),
            _ => {}
        }
        match record.start.unambiguous() {
            Some(time) => self.sight((time, line)),
            None => self.undecided.extend(record.start.possible().last().map(|time| (request, line, time))),
        }
        record.start.possible().next().unwrap_or_default()
    }

    #[inline]
    fn sight(&mut self, sighting: Sighting) {
        self.earliest = Some(self.earliest.map_or(sighting, |earliest| earliest.min(sighting)));
        self.latest = self.latest.max(Some(sighting));
    }

    /// Puts the times right, or says why they cannot be trusted.
    pub(super) fn settle(mut self, models: &mut [ModelLog], notes: &mut Vec<String>) -> Result<()> {
        let column = self.name.map_or("HEADER", |name| &name.spelling);
        match (self.month_first, self.day_first) {
            (Some(month), Some(day)) => {
                let message =
                    format!("line {month} has the month before the day, and line {day} the day first");
                return Err(Error::new(message).at(month.max(day)).help("write the dates like 2026-09-21"));
            }
            (None, None) if !self.undecided.is_empty() => {
                return Err(Error::new("the dates could have the day or the month first")
                    .at(self.undecided[0].1)
                    .help(format!(
                        "say which: `--column time_dmy={column}` or `--column time_mdy={column}`"
                    )));
            }
            _ => {}
        }
        for ((model, index), line, day_first) in std::mem::take(&mut self.undecided) {
            let arrival = &mut models[model as usize].requests[index as usize].arrival;
            *arrival = self.day_first.map_or(*arrival, |_| day_first);
            self.sight((*arrival, line));
        }
        let (Some((first, first_line)), Some((last, last_line))) = (self.earliest, self.latest) else {
            return Ok(());
        };
        if last - first > Time::DAY * MAX_DAYS {
            return Err(Error::new(format!(
                "lines {first_line} and {last_line} are over the limit of {MAX_DAYS} days apart"
            ))
            .at(first_line.max(last_line))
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
        let mut arrivals = models.iter().flat_map(|log| &log.requests).map(|request| request.arrival);
        if arrivals.clone().count() > 2 * ((last - first).minutes() as usize + 10)
            && arrivals.all(|arrival| arrival.0 % Time::MINUTE.0 == 0)
        {
            notes.push(
                "Every time is a whole minute, so each minute's requests seem to arrive at once.".to_owned(),
            );
        }
        Ok(())
    }
}
