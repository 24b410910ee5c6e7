//! Names and phrases that a replay's sentences, tables and charts share.

use crate::replay::calendar::Calendar;
use crate::replay::{Cause, Clock, ModelReplay, Percentiles, Period};
use crate::report::format::Unit;
use crate::result::Cell;
use crate::units::Time;

pub(super) fn case_name(cell: &Cell) -> &str {
    cell.settings.get("case").and_then(|name| name.as_str()).unwrap_or_default()
}

/// What a count of requests is really of.
pub(super) fn counted(clock: Clock) -> &'static str {
    if clock.lacks_call_counts { "row" } else { "request" }
}

pub(super) fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::PrefixChanged => "a prefix that changed",
        Cause::HistoryNotReused => "history that was not reused",
        Cause::WritesNotRead => "writes that were not read",
        Cause::Expired => "misses after pauses",
        Cause::Scattered => "scattered conversations",
        Cause::HotKey => "keys above the overflow rate",
        Cause::LargePrompts => "misses of large prompts",
        Cause::ColdStart => "cold starts",
        Cause::Unexplained => "other misses",
    }
}

pub(super) fn period(period: &Period, model: &ModelReplay, calendar: Calendar) -> String {
    let [start, end] =
        [period.start_s, period.end_s].map(|since| Time::from_secs(model.observed.start_s + since));
    calendar.day_or_ends(start, end)
}

/// The name of the latency that says most: TTFT where the log has it.
pub(super) fn tail_name(model: &ModelReplay) -> &'static str {
    if model.observed.ttft_s.is_some() { "TTFT" } else { "total latency" }
}

/// That latency in one period.
pub(super) fn tail_in(period: &Period, model: &ModelReplay) -> Option<Percentiles> {
    if model.observed.ttft_s.is_some() { period.ttft_s } else { period.total_s }
}

/// A difference, with no sign if it rounds to nothing: `+1.2 points`, `-0.30 s`, `$0.00`.
pub(super) fn signed(difference: f64, unit: Unit) -> String {
    let size = match unit {
        Unit::Share => format!("{:.1} points", difference.abs() * 100.0),
        Unit::Usd => format!("${:.2}", difference.abs()),
        Unit::Seconds => format!("{:.2} s", difference.abs()),
        _ => format!("{:.1}", difference.abs()),
    };
    let sign = if difference < 0.0 { "-" } else { "+" };
    if size.contains(|digit| matches!(digit, '1'..='9')) { format!("{sign}{size}") } else { size }
}
