//! Instants as logs and spreadsheets write them. One with no zone is taken as UTC.

use jiff::civil::Date;

use crate::units::Time;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// What a date can mean, as time since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    /// Its spelling leaves no doubt.
    Certain(Time),
    /// It is spelt like `3/4/2026`. At least one order makes a date.
    ByOrder { month_first: Option<Time>, day_first: Option<Time> },
}

impl Reading {
    /// The instant, unless it depends on whether the day or the month comes first.
    pub(crate) fn unambiguous(self) -> Option<Time> {
        let mut times = self.possible();
        times.next().filter(|first| times.all(|other| other == *first))
    }

    pub(super) fn possible(self) -> impl Iterator<Item = Time> {
        let times = match self {
            Self::Certain(time) => [Some(time), None],
            Self::ByOrder { month_first, day_first } => [month_first, day_first],
        };
        times.into_iter().flatten()
    }
}

/// Reads a date with its time of day, or a number as [`from_number`] does.
pub(crate) fn parse(text: &str) -> Option<Reading> {
    match text.parse::<f64>() {
        Ok(number) => from_number(number).map(Reading::Certain),
        Err(_) => {
            text.parse().map(|instant| Reading::Certain(since_1970(instant))).ok().or_else(|| spelt(text))
        }
    }
}

/// A count since 1970 whose size tells its unit, from seconds to nanoseconds.
pub(crate) fn from_number(number: f64) -> Option<Time> {
    let units = [(1e17, 1e-3), (1e14, 1.0), (1e11, 1e3)];
    from_micros(number * units.iter().find(|(least, _)| number >= *least).map_or(1e6, |(_, micros)| *micros))
}

pub(super) fn from_micros(micros: f64) -> Option<Time> {
    (micros.abs() < 2.5e17).then(|| Time(micros.round() as i64))
}

fn since_1970(instant: jiff::Timestamp) -> Time {
    Time(instant.as_microsecond())
}

fn spelt(text: &str) -> Option<Reading> {
    let hour = |colon: usize| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let (date, clock) = text.split_at(text.find(':').map_or(text.len(), hour));
    let clock = if clock.is_empty() { Time::ZERO } else { time_of_day(clock)? };
    let at = |year: i16, month: i16, day: i16| {
        let year = if year < 100 { year + 2000 } else { year };
        let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        Some(Time(date.duration_since(Date::constant(1970, 1, 1)).as_micros() as i64) + clock)
    };
    let mut numbers = date.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let [first, second, third, extra] =
        [(); 4].map(|()| numbers.next().map(|n| n.parse::<i16>().unwrap_or(-1)));
    let month_name = date.split(|c: char| !c.is_ascii_alphabetic()).find_map(|word| {
        MONTHS.iter().position(|month| word.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(month)))
    });
    let certain = match (first?, second?, third, month_name) {
        _ if extra.is_some() => None,
        (year @ 1000.., day, None, Some(month)) | (day, year @ 0.., None, Some(month)) => {
            at(year, month as i16 + 1, day)
        }
        (year @ 1000.., month, Some(day), None) => at(year, month, day),
        (day, month, Some(year @ 0..), None) if date.contains('.') => at(year, month, day),
        (a, b, Some(year @ 0..), None) => {
            let (month_first, day_first) = (at(year, a, b), at(year, b, a));
            return month_first.or(day_first).map(|_| Reading::ByOrder { month_first, day_first });
        }
        _ => None,
    };
    certain.map(Reading::Certain)
}

/// `10:40`, `10:40:01.512 AM` or `10:40:01 +02:00`, as time since midnight UTC.
fn time_of_day(text: &str) -> Option<Time> {
    let (digits, rest) =
        text.split_at(text.find(|c| !matches!(c, '0'..='9' | ':' | '.' | ',')).unwrap_or(text.len()));
    let (hour, minutes) = digits.split_once(':')?;
    let rest = rest.trim().to_ascii_uppercase();
    let (hour, zone) = match (hour.parse::<u8>().ok()?, rest.split_at_checked(2)) {
        (hour @ 1..=12, Some(("AM", zone))) => (hour % 12, zone),
        (hour @ 1..=12, Some(("PM", zone))) => (hour % 12 + 12, zone),
        (hour, _) => (hour, &*rest),
    };
    let zone = zone.trim().trim_start_matches("UTC").trim_start_matches("GMT").trim_end_matches(" UTC");
    let zone = if zone.is_empty() { "Z" } else { zone };
    format!("1970-01-01T{hour:02}:{minutes}{zone}").parse().ok().map(since_1970)
}
