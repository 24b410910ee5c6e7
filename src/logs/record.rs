//! What a row says, whichever format it is in: a request, or the reason that it is not one.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use super::formats::{BATCH_INPUT, FORMATS, Field, Format};
use super::names::{Meaning, Name, Unit, format_of};
use super::numbers::{self, Locale, Problem};
use super::row::Row;
use super::timestamp::{self, Reading};
use super::{Event, Request, Skip};
use crate::units::Time;
use crate::{Error, Result};

/// A request whose names are not yet numbered.
pub(super) struct Record<'n> {
    pub(super) request: Request,
    pub(super) start: Reading,
    /// The name under which the start was found.
    pub(super) start_name: &'n Name,
    /// The start is a plain number with no unit.
    pub(super) start_is_bare: bool,
    /// A latency that was left out for want of a unit.
    pub(super) bare_latency: Option<&'n Name>,
    pub(super) has_output: bool,
    /// A hash of its id; 0 for none.
    pub(super) id: u64,
    /// The same for its key, conversation, deployment and machine.
    pub(super) labels: [u64; 5],
}

/// A row's values by what they mean in its format.
pub(super) struct Fields<'r, 'n> {
    row: &'r Row<'n>,
    pub(super) format: usize,
    locale: Locale,
    /// For each field, 1 more than its index in the row's values; 0 if it is missing.
    found: [u32; Field::COUNT],
}

impl<'r, 'n> Fields<'r, 'n> {
    #[inline]
    pub(super) fn new(row: &'r Row<'n>, locale: Locale) -> Result<Self> {
        let format = format_of(row.marks);
        if let Some(name) =
            row.unreadable.iter().find(|name| name.is_blocks || name.holds_fields & 1 << format != 0)
        {
            return Err(Error::new(format!("`{}` does not hold valid JSON", name.spelling))
                .help("if the export cuts long values short, export it again without that limit"));
        }
        let mut fields = Self { row, format, locale, found: [0; Field::COUNT] };
        for (index, (name, range)) in row.values.iter().enumerate() {
            let Some(meaning) = name.meanings[format] else { continue };
            let text = &row.text[range.clone()];
            if is_blank(text) && meaning.field != Field::CachedOmitsZero {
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

    #[inline(always)]
    fn get(&self, field: Field) -> Option<Value<'r, 'n>> {
        let (name, range): &(&Name, Range<usize>) =
            &self.row.values[self.found[field as usize].checked_sub(1)? as usize];
        Some(Value { name, meaning: name.meanings[self.format]?, text: &self.row.text[range.clone()] })
    }

    #[inline]
    pub(super) fn text(&self, field: Field) -> Option<&'r str> {
        self.get(field).map(|value| value.text)
    }

    #[inline(always)]
    fn is(&self, field: Field, words: &[&str]) -> bool {
        self.text(field).is_some_and(|text| words.iter().any(|word| word.eq_ignore_ascii_case(text)))
    }

    #[inline(always)]
    fn tokens(&self, field: Field) -> Result<Option<u32>> {
        self.get(field)
            .map_or(Ok(None), |value| numbers::tokens(value.text, self.locale).map_err(|p| value.error(p)))
    }

    /// The request, or why there is none.
    #[inline]
    pub(super) fn record(&self) -> Result<Result<Record<'n>, Skip>> {
        let format = FORMATS[self.format];
        if format.name == BATCH_INPUT.name {
            return Err(Error::new("these are request bodies, which have no times or token counts")
                .help("`prefixsim check` reads them"));
        }
        if let Some(skip) = self.skip(format) {
            return Ok(Err(skip));
        }
        let cached = self.tokens(Field::Cached)?.or(self.get(Field::CachedOmitsZero).map(|_| 0));
        let written = self.tokens(Field::Written)?.unwrap_or(0);
        let whole =
            self.tokens(Field::UncachedInput)?.map(|uncached| uncached + cached.unwrap_or(0) + written);
        let Some(input) = whole.or(self.tokens(Field::Input)?).filter(|input| *input > 0) else {
            let is_other = !format.inference.is_empty() && self.get(Field::Kind).is_none();
            return Ok(Err(if is_other { Skip::NotInference } else { Skip::NoUsage }));
        };
        if let Some(cached) = cached.filter(|cached| *cached > input) {
            return Err(Error::new(format!("{cached} tokens are cached, of only {input} input tokens"))
                .help("if the input count leaves them out, say so: `--column uncached_tokens=HEADER`"));
        }
        let start_value = self.get(Field::Start).ok_or_else(|| {
            Error::new("the row has no time")
                .help("if it has one by another name, say so: `--column time=HEADER`")
        })?;
        let (start, start_is_bare) = start_value.instant(self.locale)?;
        let total = self.latency(Field::Total, Field::End, start)?;
        let ttft = self.latency(Field::Ttft, Field::FirstToken, start)?;
        // Without streaming, the first token comes with the last.
        let is_whole =
            self.is(Field::Streamed, NO) || (ttft == total && self.get(Field::FirstToken).is_some());
        let bare = |field, seconds: Option<f32>| {
            self.get(field).filter(|_| seconds.is_none()).map(|value| value.name)
        };
        let output = self.tokens(Field::Output)?;
        let hash = |field| self.text(field).map_or(0, |text| FxBuildHasher.hash_one(text).max(1));
        Ok(Ok(Record {
            request: Request {
                input_tokens: input,
                cached_tokens: cached.unwrap_or(u32::MAX),
                // OpenAI's count is "unadjusted", so it may overlap what was read.
                written_tokens: written.min(input - cached.unwrap_or(0)),
                output_tokens: output.unwrap_or(0) + self.tokens(Field::Reasoning)?.unwrap_or(0),
                ttft_s: ttft.filter(|_| !is_whole).unwrap_or(f32::NAN),
                total_s: total.or(ttft.filter(|_| is_whole)).unwrap_or(f32::NAN),
                wait_s: self.duration(Field::Wait)?.unwrap_or(f32::NAN),
                event: match self.text(Field::Event) {
                    Some("user") => Event::User,
                    Some("tool") => Event::Tool,
                    Some("reset") => Event::Reset,
                    _ => Event::Unknown,
                },
                ..Request::default()
            },
            start,
            start_name: start_value.name,
            start_is_bare,
            bare_latency: bare(Field::Ttft, ttft).or(bare(Field::Total, total)),
            has_output: output.is_some(),
            id: hash(Field::Id),
            labels: [Field::Key, Field::Conversation, Field::Deployment, Field::Machine, Field::Prefix]
                .map(hash),
        }))
    }

    fn skip(&self, format: &Format) -> Option<Skip> {
        let is_other_kind = self.get(Field::Kind).is_some() && !self.is(Field::Kind, format.inference);
        let http_status = self.text(Field::Status).and_then(|status| status.get(..3)?.parse::<u16>().ok());
        if is_other_kind || self.text(Field::Model).is_some_and(|model| model.contains("embedding")) {
            Some(Skip::NotInference)
        } else if http_status.is_some_and(|status| status >= 400)
            || self.is(Field::Status, FAILURES)
            || self.is(Field::Status, format.failure)
            || self.is(Field::Success, NO)
            || (self.get(Field::Fault).is_some()
                && !self.is(Field::Fault, NO)
                && !self.is(Field::Fault, &["{}", "[]"]))
        {
            Some(Skip::Failed)
        } else {
            self.is(Field::GatewayHit, &["true", "t", "yes", "1"]).then_some(Skip::GatewayCache)
        }
    }

    /// Seconds from a field that states them, or else from the start to a later instant.
    #[inline]
    fn latency(&self, duration: Field, instant: Field, start: Reading) -> Result<Option<f32>> {
        let (None, Some(value)) = (self.duration(duration)?, self.get(instant)) else {
            return self.duration(duration);
        };
        let (end, _) = value.instant(self.locale)?;
        let spans = end.possible().flat_map(|end| start.possible().map(move |start| end - start));
        // Clocks differ, and a start may be finer than an end that is cut to the second.
        let span = spans.filter(|span| span.0 > -Time::SECOND.0).min();
        Ok(Some(span.ok_or_else(|| value.error("is before the request's start"))?.secs().max(0.0) as f32))
    }

    #[inline]
    fn duration(&self, field: Field) -> Result<Option<f32>> {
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

const NO: &[&str] = &["false", "f", "no", "0", "0.0"];
const FAILURES: &[&str] =
    &["error", "failed", "failure", "fail", "timeout", "cancelled", "canceled", "throttled", "rate_limited"];

#[derive(Clone, Copy)]
struct Value<'r, 'n> {
    name: &'n Name,
    meaning: Meaning,
    text: &'r str,
}

impl Value<'_, '_> {
    /// Whether another name for this field leaves it in doubt. A known format ranks its names.
    fn clashes(&self, name: &Name, meaning: Meaning, format: usize) -> bool {
        let is_count = matches!(meaning.field, Field::Input | Field::Cached | Field::Output);
        let is_twin = std::ptr::eq(self.name, name) && (is_count || meaning.field.is_time());
        is_twin || (is_count && FORMATS[format].marks.is_empty())
    }

    /// The instant, and whether it was a number with no unit.
    #[inline]
    fn instant(&self, locale: Locale) -> Result<(Reading, bool)> {
        let unit = self.meaning.unit;
        let number = match self.text.parse::<u64>() {
            Ok(whole) => Ok(whole as f64),
            Err(_) if self.text.contains(':') => Err(numbers::NOT_A_NUMBER),
            Err(_) => numbers::decimal(self.text, locale, matches!(unit, Unit::Micros(..1e6))),
        };
        let reading = match (number, unit) {
            (Ok(number), Unit::Micros(micros)) => {
                timestamp::from_micros(number * micros).map(Reading::Certain)
            }
            (Ok(number), _) => timestamp::from_number(number).map(Reading::Certain),
            (Err(numbers::AMBIGUOUS), _) => return Err(self.error(numbers::AMBIGUOUS)),
            (Err(_), _) => match (timestamp::parse(self.text), unit) {
                (Some(Reading::ByOrder { day_first: time, .. }), Unit::DayFirst)
                | (Some(Reading::ByOrder { month_first: time, .. }), Unit::MonthFirst) => {
                    time.map(Reading::Certain)
                }
                (Some(_), _) if self.text.parse::<f64>().is_ok() => None,
                (reading, _) => reading,
            },
        };
        let reading = reading.ok_or_else(|| {
            self.error("cannot be read as a time")
                .help("write it like 2026-09-21T09:00:00Z or in seconds, or name another column: `--column time=HEADER`")
        })?;
        Ok((reading, number.is_ok() && unit == Unit::Unstated))
    }

    #[cold]
    fn error(&self, problem: Problem) -> Error {
        // A shifted column may hold a prompt or a key, so only what looks like a number is quoted.
        let is_figure = self.text.len() <= 40 && self.text.chars().filter(|c| c.is_alphabetic()).count() <= 3;
        let value =
            if is_figure { format!("`{}`", self.text.escape_debug()) } else { "the value".to_owned() };
        Error::new(format!("{value} in `{}` {problem}", self.name.spelling)).help("mend or remove that row")
    }
}

/// How programs and people write that there is no value.
#[inline]
fn is_blank(text: &str) -> bool {
    text.is_empty()
        || (text.len() <= 4
            && !text.as_bytes()[0].is_ascii_digit()
            && ["null", "none", "nan", "na", "n/a", "#n/a", "-", "\\N"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text)))
}

/// A model without its provider or date: `azure/GPT-5.2-2025-12-11` is `gpt-5.2`.
pub(crate) fn model_name(logged: &str) -> String {
    let name = logged.rsplit('/').next().unwrap_or(logged);
    let is_date = |date: &str| date.starts_with('-') && date[1..].parse::<jiff::civil::Date>().is_ok();
    let undated = name.split_at_checked(name.len().saturating_sub(11)).filter(|(_, date)| is_date(date));
    printable(undated.map_or(name, |(name, _)| name), 80).to_lowercase()
}

pub(super) fn printable(text: &str, chars: usize) -> String {
    text.chars().filter(|c| !c.is_control()).take(chars).collect()
}
