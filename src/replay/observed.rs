//! What a log shows, with no simulation.

use super::{Cost, IdleGap, ModelReplay, Percentiles, Step, TokenSums, Totals};
use crate::catalog::Fleet;
use crate::logs::{ModelLog, Request};
use crate::result::KeyRate;
use crate::scenario::Config;
use crate::units::Time;

const MOST_KEYS: usize = 32;
const MOST_STEPS: usize = 60;
const MOST_PERIODS: usize = 6;
/// A step of the timeline holds about this many requests at least, so that it has a tail.
const STEP_REQUESTS: usize = 20;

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

/// Sums over the requests that have a cached count.
#[derive(Debug, Clone, Copy, Default)]
struct Hits {
    requests: u64,
    hits: u64,
    input: u64,
    cached: u64,
}

impl Hits {
    fn of<'a>(requests: impl IntoIterator<Item = &'a Request>) -> Self {
        requests.into_iter().fold(Self::default(), Self::with)
    }

    fn with(self, request: &Request) -> Self {
        request.cached_tokens().map_or(self, |cached| Self {
            requests: self.requests + 1,
            hits: self.hits + u64::from(cached > 0),
            input: self.input + u64::from(request.input_tokens),
            cached: self.cached + u64::from(cached),
        })
    }

    fn ratio(self) -> Option<f64> {
        (self.requests > 0).then(|| self.cached as f64 / self.input as f64)
    }
}

pub(super) fn totals(models: &[&ModelLog]) -> Totals {
    let requests = || models.iter().flat_map(|log| &log.requests);
    let sum = |tokens: fn(&Request) -> u32| requests().map(|request| u64::from(tokens(request))).sum();
    let (count, hits) = (requests().count() as u64, Hits::of(requests()));
    let first = models.iter().map(|log| log.start).min().unwrap_or_default();
    let last = models.iter().map(|log| log.start + log.span()).max().unwrap_or_default();
    Totals {
        requests: count,
        cached_unknown: count - hits.requests,
        span_s: (last - first).secs(),
        tokens: TokenSums {
            input: sum(|request| request.input_tokens),
            cached: hits.ratio().map(|_| hits.cached),
            output: sum(|request| request.output_tokens),
        },
        hit_ratio: hits.ratio(),
        request_hit_ratio: hits.ratio().map(|_| hits.hits as f64 / hits.requests as f64),
        ttft_s: percentiles(requests().filter_map(Request::ttft_s)),
        total_s: percentiles(requests().filter_map(Request::total_s)),
    }
}

/// All that can be said of one model's requests before simulating. `config` is their logged setting.
pub(super) fn describe(
    log: &ModelLog,
    observed: Totals,
    config: Option<&Config>,
    show_keys: bool,
) -> ModelReplay {
    let fleet = config.map(|config| config.fleet.clone()).or_else(|| Fleet::load("calm").ok());
    let overflow_rpm = fleet.and_then(|fleet| fleet.overflow_rpm.get().copied());
    let keys = log.requests.iter().map(|request| request.key).max().unwrap_or(0);
    let (key_rates, over_rate) = key_rates(log, keys, overflow_rpm.unwrap_or(u32::MAX), show_keys);
    let (idle_gaps, idle_gaps_by) = idle_gaps(log, keys);
    ModelReplay {
        model: Some(log.model.clone()).filter(|model| !model.is_empty()),
        cost: config.map(|config| cost(log, &observed, config)),
        timeline: timeline(log),
        periods: steps(log, MOST_PERIODS),
        key_rates,
        keys,
        overflow_rpm,
        over_rate_share: over_rate as f64 / observed.requests as f64,
        idle_gaps,
        idle_gaps_by: idle_gaps_by.to_owned(),
        observed,
        comparison: None,
        not_simulated: None,
    }
}

pub(crate) fn percentiles(seconds: impl Iterator<Item = f64>) -> Option<Percentiles> {
    let mut seconds: Vec<f32> = seconds.map(|seconds| seconds as f32).collect();
    let count = seconds.len();
    let mut at = |percent: usize| {
        let (_, value, _) =
            seconds.select_nth_unstable_by((count * percent).div_ceil(100) - 1, f32::total_cmp);
        // By way of its shortest spelling, so that 0.8 does not become 0.800000011920929.
        value.to_string().parse().unwrap_or(f64::from(*value))
    };
    (count > 0).then(|| Percentiles { requests: count as u64, p50: at(50), p95: at(95), p99: at(99) })
}

pub(crate) fn timeline(log: &ModelLog) -> Vec<Step> {
    steps(log, MOST_STEPS)
}

fn steps(log: &ModelLog, most_steps: usize) -> Vec<Step> {
    let steps = (log.requests.len() / STEP_REQUESTS).clamp(1, most_steps) as i64;
    let length = Time(log.span().0 / steps + 1).max(Time::SECOND);
    let mut rest = &log.requests[..];
    let step = |index: i64| {
        let (start, end) = (length * index, length * (index + 1));
        let requests =
            rest.split_off(..rest.partition_point(|request| request.arrival < end)).unwrap_or_default();
        Step {
            start_s: start.secs(),
            end_s: end.secs(),
            rpm: requests.len() as f64 / length.minutes(),
            hit_ratio: Hits::of(requests).ratio(),
            ttft_s: percentiles(requests.iter().filter_map(Request::ttft_s)),
            total_s: percentiles(requests.iter().filter_map(Request::total_s)),
        }
    };
    (0..=log.span().0 / length.0).map(step).collect()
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

fn cost(log: &ModelLog, totals: &Totals, config: &Config) -> Cost {
    let (price, known) = (&config.model.price, totals.requests - totals.cached_unknown);
    let write_premium = config.loads[0].policy.write_price.unwrap_or(1.0) - 1.0;
    let (mut billed, mut no_cache) = (0.0, 0.0);
    for request in log.requests.iter().filter(|request| known == 0 || request.cached_tokens().is_some()) {
        let long = price.long.filter(|long| request.input_tokens > long.over_tokens);
        let (input, output) = long.map_or((1.0, 1.0), |long| (long.input_factor, long.output_factor));
        let plain = input * price.input * f64::from(request.input_tokens)
            + output * price.output * f64::from(request.output_tokens);
        let saved = (price.input - price.cached) * f64::from(request.cached_tokens().unwrap_or(0));
        billed += plain + input * (write_premium * price.input * f64::from(request.written_tokens) - saved);
        no_cache += plain;
    }
    let per_token = price.factor(config.deployment.kind()) / 1e6;
    let usd = (known > 0).then_some(billed * per_token);
    Cost {
        priced_as: config.model.name().to_owned(),
        usd,
        usd_per_1k_requests: usd.map(|usd| usd * 1000.0 / known as f64),
        usd_no_cache: no_cache * per_token,
        lacks_writes: write_premium > 0.0 && usd.is_some() && !log.has_writes(),
    }
}
