//! The part of a log between `--since` and `--until`.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::stamp::{self, Zone};
use super::zones::offset_at;
use crate::units::Time;
use crate::{Error, Result};

#[derive(Clone, Copy)]
enum Bound {
    Date(Time),
    /// Before the end of a log with dates; in any other, a time on its own clock.
    Duration(Time),
}

pub(super) struct Period {
    since: Option<Bound>,
    until: Option<Bound>,
}

impl Period {
    pub(super) fn new(since: Option<&str>, until: Option<&str>, zone: Option<&TimeZone>) -> Result<Self> {
        let since = since.map(|text| bound("--since", text, zone)).transpose()?;
        let until = until.map(|text| bound("--until", text, zone)).transpose()?;
        if let (Some(Bound::Date(since)), Some(Bound::Date(until))) = (since, until)
            && since >= until
        {
            return Err(Error::new("it is not after `--since`")
                .at("--until")
                .help("a date alone means the start of that day, so name the day after the last"));
        }
        Ok(Self { since, until })
    }

    /// The times to keep, of a log that ends at `last`; `None` for all.
    pub(super) fn range(&self, last: Time, has_dates: bool) -> Result<Option<Range<Time>>> {
        let time = |bound| match bound {
            Bound::Date(_) if !has_dates => {
                Err(Error::new("its times are not dates, so no date can choose among them")
                    .help("give `--since` and `--until` as times on the log's own clock, such as 90s or 10m"))
            }
            Bound::Duration(before) if has_dates => Ok(last - before),
            Bound::Date(time) | Bound::Duration(time) => Ok(time),
        };
        let (since, until) = (self.since.map(time).transpose()?, self.until.map(time).transpose()?);
        Ok(since.or(until).map(|_| since.unwrap_or(Time(i64::MIN))..until.unwrap_or(Time(i64::MAX))))
    }
}

fn bound(flag: &str, text: &str, zone: Option<&TimeZone>) -> Result<Bound> {
    let stamp = match text.parse::<f64>() {
        Ok(seconds @ 0.0..1e7) => return Ok(Bound::Duration(Time::from_secs(seconds))),
        Ok(number) => stamp::from_number(text, number, None),
        Err(_) => stamp::parse(text.trim()),
    };
    let date = stamp.and_then(|stamp| match (stamp.reading.unambiguous()?, stamp.zone, zone) {
        (time, Zone::Stated, _) | (time, Zone::Missing, None) => Some(time),
        (time, _, zone) => zone.map(|zone| time - offset_at(time, zone, false)),
    });
    let duration = || humantime::parse_duration(text).ok().map(|span| Time::from_secs(span.as_secs_f64()));
    date.map(Bound::Date).or_else(|| duration().map(Bound::Duration)).ok_or_else(|| {
        Error::new(format!("`{}` cannot be read as one time", text.escape_debug())).at(flag).help(
            "write it like 2026-12-29 or 2026-12-29T14:00Z, or like 7d for that long before the log's end",
        )
    })
}
