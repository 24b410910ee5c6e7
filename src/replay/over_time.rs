//! A log by calendar days or round hours, with the cost of each.

use super::diagnosis::Served;
use super::result::BilledPeriod;
use crate::logs::{ModelLog, Request};
use crate::stats::Period;
use crate::stats::observed::{Hits, percentiles};
use crate::units::Time;

const MINUTE_S: i64 = 60;
const HOUR_S: i64 = 60 * MINUTE_S;
const DAY_S: i64 = 24 * HOUR_S;
/// The lengths that a period may have, each with the most periods that a table then takes.
const LENGTHS_S: [(i64, i64); 14] = [
    (1, 8),
    (10, 8),
    (30, 8),
    (MINUTE_S, 8),
    (5 * MINUTE_S, 8),
    (10 * MINUTE_S, 8),
    (30 * MINUTE_S, 8),
    (HOUR_S, 12),
    (3 * HOUR_S, 12),
    (6 * HOUR_S, 12),
    (12 * HOUR_S, 8),
    (DAY_S, 32),
    (7 * DAY_S, 27),
    (28 * DAY_S, 27),
];
/// Weeks are counted from 5 January 1970.
const FIRST_MONDAY_S: i64 = 4 * DAY_S;
/// A last period that is this many times shorter than the others joins the one before.
const SLIVER: i64 = 100;
/// A period holds about this many requests at least, so that it has a tail.
const PERIOD_REQUESTS: u64 = 20;

/// There are none where the log's times are too coarse for a rate.
pub(super) fn periods(served: &Served) -> Vec<BilledPeriod> {
    let log = served.log;
    if !log.clock.gives_rates() {
        return Vec::new();
    }
    let (span, length) = (log.span(), length(log));
    // A row of a usage export must fall into one period whole, even if its days are not those of UTC.
    let is_on_calendar = log.clock.has_dates && (!log.clock.is_summed || log.start.0 % tick(log).0 == 0);
    let lead =
        if is_on_calendar { (log.start - Time::SECOND * FIRST_MONDAY_S).0.rem_euclid(length.0) } else { 0 };
    let last = log.requests.last().map_or(0, |request| request.arrival.0);
    let mut last_index = (last + lead) / length.0;
    if last_index > 0 && !log.clock.is_summed && (last + lead) % length.0 < length.0 / SLIVER {
        last_index -= 1;
    }
    let mut rest = &log.requests[..];
    let period = |index: i64| {
        let (start, end) = (length * index - Time(lead), length * (index + 1) - Time(lead));
        let end = if index == last_index { span + Time(1) } else { end };
        let requests =
            rest.split_off(..rest.partition_point(|request| request.arrival < end)).unwrap_or_default();
        let (start, end) = (start.max(Time::ZERO), end.min(span));
        let calls: u64 = requests.iter().map(|request| u64::from(request.calls)).sum();
        BilledPeriod {
            figures: Period {
                start_s: start.secs(),
                end_s: end.secs(),
                // A sliver at either end would show a rate that never was.
                rpm: calls as f64 / (end - start).max(length.min(Time::MINUTE)).minutes(),
                hit_ratio: Hits::of(requests).ratio(),
                ttft_s: percentiles(requests.iter().filter_map(Request::ttft_s)),
                total_s: percentiles(requests.iter().filter_map(Request::total_s)),
            },
            usd: served.usd().map(|_| served.prices.usd(log, requests)),
        }
    };
    (0..=last_index).map(period).collect()
}

fn tick(log: &ModelLog) -> Time {
    log.clock.tick.max(Time::SECOND)
}

/// The shortest round length that gives few enough periods.
fn length(log: &ModelLog) -> Time {
    let (span, tick) = (log.span(), tick(log));
    let filled = if log.clock.is_summed { i64::MAX } else { (log.calls() / PERIOD_REQUESTS).max(1) as i64 };
    let fits = |&(seconds, most): &(i64, i64)| {
        let length = Time::SECOND * seconds;
        length.0 % tick.0 == 0 && span <= length * most.min(filled)
    };
    let uneven = || tick * (span.0 / tick.0 / filled.min(12) + 1);
    LENGTHS_S.into_iter().find(fits).map_or_else(uneven, |(seconds, _)| Time::SECOND * seconds)
}
