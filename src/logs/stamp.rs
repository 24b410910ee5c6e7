//! Instants as logs and spreadsheets write them.

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};

use crate::units::Time;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// Words that say nothing in a date. Any other word that is not understood makes it unreadable.
const FILLERS: [&str; 13] = ["t", "at", "of", "st", "nd", "rd", "th", "년", "월", "일", "年", "月", "日"];
const MORNING: [&str; 7] = ["am", "a.m.", "a. m.", "오전", "上午", "午前", "vorm."];
const AFTERNOON: [&str; 7] = ["pm", "p.m.", "p. m.", "오후", "下午", "午後", "nachm."];

/// Abbreviations that have one meaning, in hours east of UTC.
#[rustfmt::skip]
const ZONES: [(&str, i64); 30] = [
    ("Z", 0), ("UTC", 0), ("GMT", 0), ("WET", 0), ("WEST", 1), ("CET", 1), ("CEST", 2), ("EET", 2), ("EEST", 3),
    ("SAST", 2), ("MSK", 3), ("SGT", 8), ("HKT", 8), ("AWST", 8), ("KST", 9), ("JST", 9), ("AEST", 10),
    ("AEDT", 11), ("NZST", 12), ("NZDT", 13), ("BRT", -3), ("EDT", -4), ("EST", -5), ("CDT", -5), ("MDT", -6),
    ("MST", -7), ("PDT", -7), ("PST", -8), ("AKST", -9), ("HST", -10),
];

/// What a date can mean, as time since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// Its spelling leaves no doubt.
    Certain(Time),
    /// It is spelt like `3/4/2026`. At least one order makes a date.
    ByOrder { month_first: Option<Time>, day_first: Option<Time> },
}

impl Reading {
    /// The instant, unless it depends on whether the day or the month comes first.
    pub(super) fn unambiguous(self) -> Option<Time> {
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

/// What a time says of its zone. Unless that is stated, its reading is as if it were in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Zone {
    Stated,
    Missing,
    /// An abbreviation that several zones share, such as CST or IST.
    Unclear,
}

/// A time as one row writes it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stamp {
    pub(super) reading: Reading,
    pub(super) zone: Zone,
    /// The least step that its spelling can show, if that is more than a second.
    pub(super) step: Time,
}

impl Stamp {
    pub(super) fn exact(time: Time) -> Self {
        Self { reading: Reading::Certain(time), zone: Zone::Stated, step: Time::ZERO }
    }
}

/// The instant that a date or a count since 1970 stands for, if it can mean only one. A date with
/// no zone is taken as UTC.
#[cfg(feature = "tokenizer")]
pub(crate) fn parse_time(text: &str) -> Option<Time> {
    let stamp = match text.parse::<f64>() {
        Ok(number) => from_number(text, number, None),
        Err(_) => parse(text),
    };
    stamp.filter(|stamp| stamp.zone != Zone::Unclear)?.reading.unambiguous()
}

/// Reads a date, with or without its time of day.
#[inline]
pub(super) fn parse(text: &str) -> Option<Stamp> {
    let bytes = text.as_bytes();
    let iso = match (bytes.get(4), bytes.get(16), bytes.last()) {
        (Some(b'-'), Some(b':'), Some(b'0'..=b'9'))
            if !bytes[16..].iter().any(|byte| b"+- ".contains(byte)) =>
        {
            text.parse().ok().map(|time| Stamp { zone: Zone::Missing, ..Stamp::exact(as_if_utc(time)) })
        }
        (Some(b'-'), Some(b':'), _) => text.parse().ok().map(|instant| Stamp::exact(since_1970(instant))),
        _ => None,
    };
    iso.or_else(|| spelt(text))
}

/// A count of `unit` microseconds. With no unit, it is a date such as `20260921130000`, or else a
/// count whose size tells its unit, from seconds to nanoseconds.
#[inline]
pub(super) fn from_number(text: &str, number: f64, unit: Option<f64>) -> Option<Stamp> {
    if unit.is_none()
        && let Some(date) = compact(text)
    {
        return Some(date);
    }
    let by_size = [(1e17, 1e-3), (1e14, 1.0), (1e11, 1e3)].into_iter().find(|(least, _)| number >= *least);
    let unit = unit.unwrap_or(by_size.map_or(1e6, |(_, micros)| micros));
    let time = |number: f64| (number.abs() * unit < 2.5e17).then(|| Time((number * unit).round() as i64));
    // A spreadsheet saves a long number as it shows it: 1.78995E+12.
    let step = text.split_once(['E', 'e']).and_then(|(digits, exponent)| {
        let decimals = digits.split_once(['.', ',']).map_or(0, |(_, decimals)| decimals.len() as i32);
        time(10_f64.powi(exponent.parse::<i32>().ok()?.saturating_sub(decimals)))
    });
    Some(Stamp {
        step: step.filter(|step| *step > Time::SECOND).unwrap_or_default(),
        ..Stamp::exact(time(number)?)
    })
}

/// A date in digits alone, to the day, minute, second or millisecond. As counts since 1970, these
/// would fall in the 1970s or centuries from now.
#[inline]
fn compact(text: &str) -> Option<Stamp> {
    let (digits, fraction) = text.starts_with("20").then(|| text.split_once('.').unwrap_or((text, "0")))?;
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) || digits < "2015" {
        return None;
    }
    let clock = match digits.len() {
        8 if fraction == "0" => String::new(),
        12 if fraction == "0" => format!("{}:{}", &digits[8..10], &digits[10..]),
        14 | 17 => {
            format!("{}:{}:{}.{}{fraction}", &digits[8..10], &digits[10..12], &digits[12..14], &digits[14..])
        }
        _ => return None,
    };
    spelt(&format!("{}-{}-{} {clock}", &digits[..4], &digits[4..6], &digits[6..8]))
}

/// Whether text is a time of day with no date.
pub(super) fn is_time_of_day(text: &str) -> bool {
    text.contains(':') && !split_date(text).0.contains(|c: char| c.is_ascii_digit())
}

/// What comes before the time of day, and the rest.
pub(super) fn split_date(text: &str) -> (&str, &str) {
    let hour = |colon: usize| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    text.split_at(text.find(':').map_or(text.len(), hour))
}

fn since_1970(instant: jiff::Timestamp) -> Time {
    Time(instant.as_microsecond())
}

pub(super) fn as_if_utc(time: DateTime) -> Time {
    Time(time.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_micros() as i64)
}

/// The date and time of day in UTC.
pub(super) fn civil(time: Time) -> DateTime {
    Offset::UTC.to_datetime(jiff::Timestamp::from_microsecond(time.0).unwrap_or_default())
}

/// A zone by its name, its abbreviation or its offset.
pub(super) fn zone_named(name: &str) -> Option<TimeZone> {
    let fixed = |offset: Time| Offset::from_seconds(offset.secs() as i32).ok().map(TimeZone::fixed);
    // CET and the like are also the names of zones that keep summer time.
    TimeZone::get(name).ok().or_else(|| offset_of(name).and_then(fixed))
}

/// How far east of UTC `KST`, `+09:00` or `GMT+9` is.
fn offset_of(zone: &str) -> Option<Time> {
    if let Some((_, hours)) = ZONES.iter().find(|(name, _)| name.eq_ignore_ascii_case(zone)) {
        return Some(Time::HOUR * *hours);
    }
    let signed = zone.strip_prefix("UTC").or(zone.strip_prefix("GMT")).unwrap_or(zone);
    let (sign, digits) =
        signed.strip_prefix('+').map(|rest| (1, rest)).or(signed.strip_prefix('-').map(|rest| (-1, rest)))?;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "0"),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    (hours <= 14 && minutes < 60)
        .then(|| Time::MINUTE * (sign * (60 * i64::from(hours) + i64::from(minutes))))
}

fn spelt(text: &str) -> Option<Stamp> {
    // `20260921T130000Z`
    if let Some((date, clock)) = text.split_once(['T', ' ', '_', '-']).filter(|(date, _)| date.len() == 8)
        && compact(date).is_some()
    {
        let clock = match clock.get(..6).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit())) {
            Some(digits) => format!("{}:{}:{}", &digits[..2], &digits[2..4], &clock[4..]),
            None => clock.to_owned(),
        };
        return spelt(&format!("{}-{}-{} {clock}", &date[..4], &date[4..6], &date[6..]));
    }
    let (date, clock) = split_date(text);
    let (digits, after) =
        clock.split_at(clock.find(|c| !matches!(c, '0'..='9' | ':' | '.' | ',')).unwrap_or(clock.len()));
    let (date, half_before) = without_half_day(date.trim_end(), |text, word| {
        let (rest, end) = text.split_at_checked(text.len().checked_sub(word.len())?)?;
        end.eq_ignore_ascii_case(word).then_some(rest)
    });
    let (zone, half_after) = without_half_day(after.trim(), |text, word| {
        let (start, rest) = text.split_at_checked(word.len())?;
        (start.eq_ignore_ascii_case(word) && !rest.starts_with(char::is_alphabetic)).then_some(rest)
    });
    let (clock, step) = time_of_day(digits, half_before.or(half_after))?;
    // What follows an offset only names it: `+0900 KST`, `GMT+0900 (Korean Standard Time)`.
    let zone = zone.split_whitespace().next().unwrap_or_default().trim_matches(['[', ']', '(', ')']);
    let offset = offset_of(zone);
    let region = zone.contains('/').then(|| TimeZone::get(zone).ok()).flatten();
    let zone = match zone.len() {
        _ if offset.is_some() || region.is_some() => Zone::Stated,
        0 => Zone::Missing,
        2..=5 if zone.bytes().all(|byte| byte.is_ascii_uppercase()) => Zone::Unclear,
        _ => return None,
    };
    let at = |year: i16, month: i16, day: i16| {
        let year = if year < 100 { year + 2000 } else { year };
        let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        let local = as_if_utc(date.into()) + clock;
        match &region {
            Some(region) => region.to_timestamp(civil(local)).ok().map(since_1970),
            None => Some(local - offset.unwrap_or_default()),
        }
    };
    Some(Stamp { reading: calendar_date(date, at)?, zone, step })
}

/// Text without its word for morning or afternoon, and the hour at which that half of the day starts.
fn without_half_day<'t>(
    text: &'t str,
    strip: impl Fn(&'t str, &str) -> Option<&'t str>,
) -> (&'t str, Option<u8>) {
    let mut words = MORNING.iter().map(|word| (word, 0)).chain(AFTERNOON.iter().map(|word| (word, 12)));
    words.find_map(|(word, hour)| Some((strip(text, word)?, Some(hour)))).unwrap_or((text, None))
}

/// `10:40` or `10:40:01.512` as time since midnight, and the step that it shows.
fn time_of_day(digits: &str, half_day: Option<u8>) -> Option<(Time, Time)> {
    if digits.is_empty() {
        return half_day.is_none().then_some((Time::ZERO, Time::DAY));
    }
    let mut parts = digits.splitn(3, ':');
    let (hour, minute) = (parts.next()?.parse::<u8>().ok()?, parts.next()?.parse::<u8>().ok()?);
    let hour = match (hour, half_day) {
        (0..=12, Some(start)) => hour % 12 + start,
        (13..=23, Some(12)) | (0..=23, None) => hour,
        _ => return None,
    };
    let seconds = parts.next().map(|seconds| seconds.replace(',', ".").parse::<f64>()).transpose().ok()?;
    let whole_minutes = Time::HOUR * i64::from(hour) + Time::MINUTE * i64::from(minute);
    match seconds {
        _ if minute >= 60 => None,
        None => Some((whole_minutes, Time::MINUTE)),
        Some(seconds) => (seconds < 61.0).then(|| (whole_minutes + Time::from_secs(seconds), Time::ZERO)),
    }
}

/// Finds the year, month and day, and makes an instant of them with `at`.
fn calendar_date(date: &str, at: impl Fn(i16, i16, i16) -> Option<Time>) -> Option<Reading> {
    let mut month_name = None;
    for word in date.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
        let opens = |name: &&str| word.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(name));
        let month = MONTHS.iter().position(opens);
        if month.is_none()
            && !WEEKDAYS.iter().any(opens)
            && !FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word))
        {
            return None;
        }
        month_name = month.or(month_name);
    }
    let mut numbers = date.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let [first, second, third, extra] =
        [(); 4].map(|()| numbers.next().map(|n| n.parse::<i16>().unwrap_or(-1)));
    let certain = match (first?, second?, third, month_name) {
        _ if extra.is_some() => None,
        (year @ 1000.., day, None, Some(month)) | (day, year @ 0.., None, Some(month)) => {
            at(year, month as i16 + 1, day)
        }
        (year @ 1000.., month, Some(day), None) => at(year, month, day),
        // With a short year, East Asian dates start with it, and European ones end with it.
        (_, _, Some(..100), None) if date.contains(". ") || !date.is_ascii() => None,
        (day, month, Some(year @ 0..), None) if date.contains('.') => at(year, month, day),
        (a, b, Some(year @ 0..), None) => {
            let (month_first, day_first) = (at(year, a, b), at(year, b, a));
            return month_first.or(day_first).map(|_| Reading::ByOrder { month_first, day_first });
        }
        _ => None,
    };
    certain.map(Reading::Certain)
}
