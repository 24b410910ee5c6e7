//! What a log shows, with no simulation.

use super::diagnosis::Served;
use super::over_time::periods;
use super::result::{IdleGap, ModelReplay, TokenSums, Totals};
use crate::logs::{ModelLog, Request};
use crate::result::{KeyRate, ReuseShape};
use crate::stats::observed::{Hits, percentiles, timeline};
use crate::units::Time;

const MOST_KEYS: usize = 32;

/// Where each band of idle gaps starts, in minutes. They part where `in_memory` retention does.
const GAPS: [(i64, &str); 7] = [
    (0, "under 1 min"),
    (1, "1-5 min"),
    (5, "5-10 min"),
    (10, "10-30 min"),
    (30, "30-60 min"),
    (60, "1-24 h"),
    (1440, "over 24 h"),
];

pub(super) fn totals(models: &[&ModelLog]) -> Totals {
    let requests = || models.iter().flat_map(|log| &log.requests);
    let sum = |tokens: fn(&Request) -> u32| requests().map(|request| u64::from(tokens(request))).sum::<u64>();
    let (count, hits) = (sum(|request| request.calls), Hits::of(requests()));
    let is_summed = models.iter().any(|log| log.clock.is_summed);
    let first = models.iter().map(|log| log.start).min().unwrap_or_default();
    let last = models.iter().map(|log| log.start + log.span()).max().unwrap_or_default();
    Totals {
        requests: count,
        cached_unknown: count - hits.requests,
        start_s: first.secs(),
        span_s: (last - first).secs(),
        tokens: TokenSums {
            input: sum(|request| request.input_tokens),
            cached: hits.ratio().map(|_| hits.cached),
            written: Some(sum(|request| request.written_tokens)).filter(|tokens| *tokens > 0),
            output: sum(|request| request.output_tokens),
        },
        hit_ratio: hits.ratio(),
        request_hit_ratio: hits
            .ratio()
            .filter(|_| !is_summed)
            .map(|_| hits.hits as f64 / hits.requests as f64),
        ttft_s: percentiles(requests().filter_map(Request::ttft_s)),
        total_s: percentiles(requests().filter_map(Request::total_s)),
    }
}

/// All that can be said of one model's requests before simulating.
pub(super) fn describe(served: &Served, observed: Totals, show_keys: bool) -> ModelReplay {
    let Served { log, overflow_rpm, .. } = *served;
    let keys = log.requests.iter().map(|request| request.key).max().unwrap_or(0);
    let (mut key_rates, over_rate) = key_rates(log, keys, overflow_rpm.unwrap_or(u32::MAX), show_keys);
    let (mut idle_gaps, idle_gaps_by) = idle_gaps(log, keys);
    // Sums and coarse times would show peaks and gaps that never were.
    let has_times = log.check_replayable().is_ok();
    if !has_times {
        key_rates.clear();
        idle_gaps.clear();
    }
    ModelReplay {
        model: Some(log.model.clone()).filter(|model| !model.is_empty()),
        cost: served.cost.clone(),
        prompt_fault_share: 0.0,
        timeline: timeline(log),
        periods: periods(served),
        key_rates,
        keys,
        overflow_rpm,
        over_rate_share: if has_times { over_rate as f64 / observed.requests as f64 } else { 0.0 },
        idle_gaps,
        idle_gaps_by: idle_gaps_by.to_owned(),
        observed,
        reuse: ReuseShape::default(),
        comparison: None,
        not_simulated: None,
    }
}

/// The hottest keys, and how many requests found their key at `limit` already.
fn key_rates(log: &ModelLog, keys: u32, limit: u32, show_keys: bool) -> (Vec<KeyRate>, u64) {
    #[derive(Clone, Copy, Default)]
    struct Use {
        requests: u32,
        in_window: u32,
        peak: u32,
    }
    let mut uses = vec![Use::default(); keys as usize + 1];
    let mut window = log.requests.iter().peekable();
    let mut over = 0;
    for request in &log.requests {
        while let Some(old) = window.next_if(|old| request.arrival - old.arrival >= Time::MINUTE) {
            uses[old.key as usize].in_window -= 1;
        }
        let key = &mut uses[request.key as usize];
        over += u64::from(key.in_window >= limit);
        *key = Use {
            requests: key.requests + 1,
            in_window: key.in_window + 1,
            peak: key.peak.max(key.in_window + 1),
        };
    }
    let mut hottest: Vec<usize> = (0..uses.len()).filter(|&key| uses[key].requests > 0).collect();
    hottest.sort_by_key(|&key| std::cmp::Reverse((uses[key].peak, uses[key].requests)));
    let rate = |key: usize| KeyRate {
        label: match log.key_text(key as u32).filter(|_| show_keys) {
            Some(text) => text.to_owned(),
            None if key == 0 => "no key".to_owned(),
            None => format!("key {key}"),
        },
        mean_rpm: f64::from(uses[key].requests) / log.span().max(Time::MINUTE).minutes(),
        peak_rpm: uses[key].peak,
    };
    (hottest.into_iter().take(MOST_KEYS).map(rate).collect(), over)
}

/// By the narrowest thing that the log says its requests have in common.
fn idle_gaps(log: &ModelLog, keys: u32) -> (Vec<IdleGap>, &'static str) {
    let (group, by): (fn(&Request) -> u32, _) = match (log.has_conversations(), keys) {
        (true, _) => (|request| request.conversation, "conversation"),
        (_, 0) => (|_| 1, "model"),
        _ => (|request| request.key + 1, "key"),
    };
    let mut last_use = vec![None; log.requests.iter().map(group).max().unwrap_or(0) as usize + 1];
    let mut bands = [Hits::default(); GAPS.len() + 1];
    for request in &log.requests {
        let before =
            last_use[group(request) as usize].replace(request.arrival).filter(|_| group(request) != 0);
        let reached =
            |before| GAPS.partition_point(|(minutes, _)| Time::MINUTE * *minutes <= request.arrival - before);
        let band = &mut bands[before.map_or(0, reached)];
        *band = band.with(request);
    }
    let names = GAPS.map(|(minutes, label)| (Some(minutes as f64 * 60.0), label));
    let gaps =
        [(None, "first use")].into_iter().chain(names).zip(bands).filter_map(|((from_s, label), hits)| {
            Some(IdleGap {
                label: label.to_owned(),
                from_s,
                requests: hits.requests,
                hit_ratio: hits.ratio()?,
            })
        });
    (gaps.collect(), by)
}
