//! A row's values by what they mean in its format, as text, counts, instants and latencies.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::formats::{FORMATS, Field, Format};
use super::names::{Meaning, Name, Unit};
use super::numbers::{self, Locale, Problem, is_blank};
use super::row::Row;
use super::stamp::{self, Reading, Stamp, Zone};
use crate::units::Time;
use crate::{Error, Result};

pub(super) const NO: &[&str] = &["false", "f", "no", "0", "0.0"];
pub(super) const YES: &[&str] = &["true", "t", "yes", "1", "1.0"];

pub(super) struct Fields<'r, 'n> {
    row: &'r Row<'n>,
    pub(super) format_index: usize,
    locale: Locale,
    /// For each field, 1 more than its index in the row's values; 0 if it is missing.
    found: [u32; Field::COUNT],
    /// The row has a place for a cached count, even if that is empty.
    pub(super) has_cached_field: bool,
}

/// When a request started.
#[derive(Clone, Copy)]
pub(super) struct Start<'n> {
    pub(super) stamp: Stamp,
    /// The name under which it was found.
    pub(super) name: &'n Name,
    /// It is a plain number with no unit.
    pub(super) is_bare: bool,
}

impl<'r, 'n> Fields<'r, 'n> {
    #[inline]
    pub(super) fn new(row: &'r Row<'n>, format: usize, locale: Locale) -> Result<Self> {
        if row.unreadable.iter().any(|name| name.is_blocks) {
            return Err(Error::new("the block ids must be a list of whole numbers or strings")
                .help("mend or remove that row"));
        }
        // A message or a prompt may well be text that opens with a brace.
        let holds_counts = |name: &&&Name| name.holds_fields & 1 << format != 0 && name.spelling != "message";
        if let Some(name) = row.unreadable.iter().find(holds_counts) {
            return Err(Error::new(format!("`{}` does not hold valid JSON", name.spelling))
                .help("if the export cuts long values short, export it again without that limit"));
        }
        let mut fields =
            Self { row, format_index: format, locale, found: [0; Field::COUNT], has_cached_field: false };
        for (index, (name, range)) in row.values.iter().enumerate() {
            let Some(meaning) = name.meanings[format] else { continue };
            let text = &row.text[range.clone()];
            fields.has_cached_field |= meaning.field == Field::Cached;
            if is_blank(text) && !meaning.field.is_presence() {
                continue;
            }
            match fields.get(meaning.field) {
                Some(rival) if rival.text != text && rival.clashes(name, meaning, format) => {
                    let (a, b) = (&rival.name.spelling, &name.spelling);
                    return Err(Error::new(format!("`{a}` and `{b}` name the same thing, but differ"))
                        .help(format!("remove one, or choose: `--column {a}={b}`")));
                }
                Some(rival) if rival.meaning.rank <= meaning.rank => {}
                _ => fields.found[meaning.field as usize] = index as u32 + 1,
            }
        }
        Ok(fields)
    }

    #[inline]
    pub(super) fn format(&self) -> &'static Format {
        FORMATS[self.format_index]
    }

    #[inline(always)]
    pub(super) fn get(&self, field: Field) -> Option<Value<'r, 'n>> {
        let (name, range) = &self.row.values[self.found[field as usize].checked_sub(1)? as usize];
        Some(Value { name, meaning: name.meanings[self.format_index]?, text: &self.row.text[range.clone()] })
    }

    #[inline(always)]
    pub(super) fn has(&self, field: Field) -> bool {
        self.found[field as usize] != 0
    }

    #[inline(always)]
    pub(super) fn text(&self, field: Field) -> Option<&'r str> {
        self.get(field).map(|value| value.text)
    }

    /// A hash of a field's text; 0 for none.
    #[inline(always)]
    pub(super) fn hash(&self, field: Field) -> u64 {
        self.text(field).map_or(0, |text| FxBuildHasher.hash_one(text).max(1))
    }

    #[inline(always)]
    pub(super) fn is(&self, field: Field, words: &[&str]) -> bool {
        self.text(field).is_some_and(|text| words.iter().any(|word| word.eq_ignore_ascii_case(text)))
    }

    #[inline(always)]
    pub(super) fn count(&self, field: Field) -> Result<Option<u64>> {
        let Some(value) = self.get(field) else { return Ok(None) };
        numbers::count(value.text, self.locale).map_err(|problem| value.error(problem))
    }

    /// An amount of dollars. Anything else, such as euros or an object, is no cost that can be used.
    #[inline]
    pub(super) fn dollars(&self, field: Field) -> Option<f64> {
        let text = self.text(field)?.trim_start_matches('$');
        let amount = text.parse().or_else(|_| numbers::decimal(text, self.locale, false));
        amount.ok().filter(|dollars| (0.0..1e12).contains(dollars))
    }

    /// When the request started, from one column or from a date and a time of day.
    #[inline]
    pub(super) fn start(&self) -> Result<Start<'n>> {
        let (time, date) = (self.get(Field::Start), self.get(Field::Date));
        let value = time.or(date).ok_or_else(|| {
            Error::new("the row has no time")
                .help("if it has one by another name, say so: `--column time=HEADER`")
        })?;
        let start = self.instant(value)?;
        let is_undated = start.is_bare && start.stamp.reading.possible().all(|time| time < Time::DAY * 1000);
        if time.is_none() && is_undated {
            return Err(value
                .error("is not a date")
                .help("name the column that has the time: `--column time=HEADER`"));
        }
        match date.filter(|date| time.is_some() && is_undated && stamp::parse(date.text).is_some()) {
            Some(date) => {
                let (date, time) = (&date.name.spelling, &value.name.spelling);
                Err(Error::new(format!("`{time}` is a plain number, so it cannot be joined to `{date}`")).help(format!(
                    "write it like 09:00:00, or choose one: `--column time={date}` or `--column time_s={time}`"
                )))
            }
            None => Ok(start),
        }
    }

    #[inline]
    fn instant(&self, value: Value<'_, 'n>) -> Result<Start<'n>> {
        match self.get(Field::Date).filter(|_| stamp::is_time_of_day(value.text)) {
            Some(date) => {
                let joined = format!("{} {}", stamp::split_date(date.text).0, value.text);
                let unit =
                    if date.meaning.unit == Unit::Unstated { value.meaning.unit } else { date.meaning.unit };
                Value { text: &joined, meaning: Meaning { unit, ..value.meaning }, name: value.name }
                    .instant(self.locale)
            }
            None => value.instant(self.locale),
        }
    }

    /// From the start to the instant in a field.
    #[inline]
    pub(super) fn since(&self, start: Reading, instant: Field) -> Result<Option<Time>> {
        let Some(value) = self.get(instant) else { return Ok(None) };
        let end = self.instant(value)?.stamp.reading;
        let spans = end.possible().flat_map(|end| start.possible().map(move |start| end - start));
        // A time of day that is far before the start is on the next day.
        let is_next_day = |span: Time| span < Time::HOUR * -12 && stamp::is_time_of_day(value.text);
        let spans = spans.map(|span| if is_next_day(span) { span + Time::DAY } else { span });
        // Clocks differ, and a start may be finer than an end that is cut to the second.
        let span = spans.filter(|span| span.0 > -Time::SECOND.0).min();
        Ok(Some(span.ok_or_else(|| value.error("is before the request's start"))?.max(Time::ZERO)))
    }

    /// Seconds from a field that states them, or else from the start to a later instant.
    #[inline]
    pub(super) fn latency(&self, duration: Field, instant: Field, start: Reading) -> Result<Option<f32>> {
        match self.duration(duration)? {
            None => Ok(self.since(start, instant)?.map(|span| span.secs() as f32)),
            stated => Ok(stated),
        }
    }

    #[inline]
    pub(super) fn duration(&self, field: Field) -> Result<Option<f32>> {
        let Some(value) = self.get(field) else { return Ok(None) };
        let (text, micros) =
            match (value.text.strip_suffix("ms"), value.text.strip_suffix('s'), value.meaning.unit) {
                (Some(text), ..) => (text, 1e3),
                (_, Some(text), _) => (text, 1e6),
                (.., Unit::Micros(micros)) => (value.text, micros),
                _ => return Ok(None),
            };
        let number = numbers::decimal(text.trim_end(), self.locale, micros < 1e6)
            .map_err(|problem| value.error(problem))?;
        match number * micros / 1e6 {
            seconds @ 0.0..=1e9 => Ok(Some(seconds as f32)),
            _ => Err(value.error("is not a possible latency")),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Value<'r, 'n> {
    pub(super) name: &'n Name,
    pub(super) meaning: Meaning,
    pub(super) text: &'r str,
}

impl<'n> Value<'_, 'n> {
    /// Whether another name for this field leaves it in doubt. A known format ranks its names.
    fn clashes(&self, name: &Name, meaning: Meaning, format: usize) -> bool {
        let is_count = matches!(meaning.field, Field::Input | Field::Cached | Field::Output);
        let is_twin = std::ptr::eq(self.name, name) && (is_count || meaning.field.is_time());
        is_twin || (is_count && FORMATS[format].marks.is_empty())
    }

    #[inline]
    fn instant(&self, locale: Locale) -> Result<Start<'n>> {
        let mut unit = self.meaning.unit;
        let number = match self.text.parse::<u64>() {
            Ok(whole) => Ok(whole as f64),
            Err(_) if self.text.contains(':') => Err(numbers::NOT_A_NUMBER),
            Err(_) if let Some(Ok(seconds)) = self.text.strip_suffix('s').map(str::parse) => {
                unit = Unit::Micros(1e6);
                Ok(seconds)
            }
            Err(_) => numbers::decimal(self.text, locale, matches!(unit, Unit::Micros(..1e6))),
        };
        let stamp = match (number, unit) {
            (Ok(number), Unit::Micros(micros)) => stamp::from_number(self.text, number, Some(micros)),
            (Ok(number), _) => stamp::from_number(self.text, number, None),
            (Err(numbers::AMBIGUOUS), _) => return Err(self.error(numbers::AMBIGUOUS)),
            (Err(_), _) => stamp::parse(self.text).and_then(|stamp| match (stamp.reading, unit) {
                (Reading::ByOrder { day_first: time, .. }, Unit::DayFirst)
                | (Reading::ByOrder { month_first: time, .. }, Unit::MonthFirst) => {
                    Some(Stamp { reading: Reading::Certain(time?), ..stamp })
                }
                _ => Some(stamp),
            }),
        };
        let stamp = stamp.ok_or_else(|| self.unreadable_time())?;
        let is_bare = number.is_ok() && unit == Unit::Unstated && stamp.zone == Zone::Stated;
        Ok(Start { stamp, name: self.name, is_bare })
    }

    #[cold]
    fn unreadable_time(&self) -> Error {
        if stamp::is_time_of_day(self.text) {
            return self
                .error("is a time of day with no date")
                .help("name the column that has the date: `--column date=HEADER`");
        }
        self.error("cannot be read as a time")
            .help("write it like 2026-09-21T09:00:00Z or in seconds, or name another column: `--column time=HEADER`")
    }

    #[cold]
    pub(super) fn error(&self, problem: Problem) -> Error {
        // A shifted column may hold a prompt or a key, so only what looks like a number is quoted.
        let is_figure = self.text.len() <= 40 && self.text.chars().filter(|c| c.is_alphabetic()).count() <= 3;
        let value =
            if is_figure { format!("`{}`", self.text.escape_debug()) } else { "the value".to_owned() };
        Error::new(format!("{value} in `{}` {problem}", self.name.spelling)).help("mend or remove that row")
    }
}
