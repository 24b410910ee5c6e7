//! What a trial asks of provisioned capacity, and what PTU counts other than its own would refuse.
//!
//! The PTUs' leaky bucket is played again over the recorded load, which is taken as even within each
//! `peak_window`. That is far cheaper than a simulation for each count.

use serde::{Deserialize, Serialize};

use super::{Merge, merge_by_field, ratio};
use crate::catalog::Ptu;
use crate::result::{BATCHES, Tokens};
use crate::scenario::Config;
use crate::units::Time;

/// The counts that are tried are powers of this, so many at a time.
const NEXT_COUNT: f64 = 1.01;
const COUNTS_AT_ONCE: usize = 16;
/// About how many requests the counts are tried on.
const REQUESTS_IN_WINDOWS: f64 = 25_000.0;
/// A longer trial has longer windows, which bounds their memory.
const MOST_WINDOWS: i64 = 200_000;
/// Refused requests come back, and keep the bucket full until they give up: for about this part of its depth.
const RETRY_BACKLOG: f32 = 0.25;

/// What was asked for in one window.
#[derive(Debug, Clone, Copy, Default)]
struct Window {
    /// Its place among all windows, the empty ones too.
    number: i64,
    requests: u32,
    tokens: Tokens,
    /// Output tokens that `max_tokens` reserved and the answers did not use, times the seconds until they ended.
    reserved: f64,
}

/// One trial's windows.
pub(super) struct Demand<'a> {
    config: &'a Config,
    is_detailed: bool,
    length: Time,
    present: Window,
    /// When the present window ends.
    end: Time,
    past: Vec<Window>,
}

/// What trials' demand adds up to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DemandTally {
    requests: f64,
    /// For each count, the requests that get in at the first attempt, less those of the count before.
    admitted: Vec<f64>,
    admitted_cold: Vec<f64>,
    /// Weighted tokens with the cache turned off, and those of them that the PTUs bought would spill.
    uncached_load: f64,
    uncached_spill: f64,
}

merge_by_field! { DemandTally { requests, admitted, admitted_cold, uncached_load, uncached_spill } }

impl<'a> Demand<'a> {
    /// The first few trials have windows. Any later one is a single window, which gives only its mean load.
    pub(super) fn new(config: &'a Config, trial: u32) -> Self {
        let span = config.duration - config.warmup;
        let enough = || (REQUESTS_IN_WINDOWS / config.offered_rpm() / span.minutes()).max(2.0);
        let is_detailed = trial < BATCHES && config.model.ptu.is_some() && f64::from(trial) < enough();
        let length = match is_detailed {
            true => config.deployment.peak_window.clamp(Time(span.0 / MOST_WINDOWS).min(span), span),
            false => span,
        };
        Self {
            config,
            is_detailed,
            length,
            present: Window::default(),
            end: config.warmup + length,
            past: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, arrival: Time, tokens: Tokens) {
        if arrival >= self.end {
            self.open_window(arrival);
        }
        self.present.requests += 1;
        self.present.tokens.merge(&tokens);
    }

    /// The latest request held room for so many output tokens that it did not use, for so long.
    #[inline]
    pub(super) fn reserve(&mut self, unused: u32, held_for: Time) {
        self.present.reserved += f64::from(unused) * held_for.secs();
    }

    #[inline(never)]
    fn open_window(&mut self, arrival: Time) {
        self.past.push(self.present);
        let number = (arrival - self.config.warmup).0 / self.length.0;
        (self.present, self.end) =
            (Window { number, ..Window::default() }, self.config.warmup + self.length * (number + 1));
    }

    /// The trial's load in weighted tokens, and what other counts make of it.
    pub(super) fn finish(mut self) -> (f64, DemandTally) {
        let Some(ptu) = &self.config.model.ptu else { return Default::default() };
        self.past.push(self.present);
        let load = |tokens: Tokens, cached: u64, written: u64| {
            ptu.load(tokens.input as f64, cached as f64, written as f64, tokens.output as f64)
        };
        let as_served = |tokens: Tokens| load(tokens, tokens.cached, tokens.written);
        // With a cold cache, what would have been read has to be written.
        let writes = self.config.model.breakpoints;
        let cold = |tokens: Tokens| load(tokens, 0, if writes { tokens.cached + tokens.written } else { 0 });
        let total = self.past.iter().map(|window| as_served(window.tokens)).sum();
        if !self.is_detailed {
            return (total, DemandTally::default());
        }
        let tally = DemandTally {
            requests: self.past.iter().map(|window| f64::from(window.requests)).sum(),
            admitted: self.admitted(ptu, as_served),
            admitted_cold: self.admitted(ptu, cold),
            uncached_load: self.past.iter().map(|window| load(window.tokens, 0, 0)).sum(),
            uncached_spill: self.spill(ptu, |tokens| load(tokens, 0, 0)),
        };
        (total, tally)
    }

    /// Each window, after the empty ones since the last. The trial's end comes first too, and is not
    /// counted, so that the bucket does not start empty.
    fn windows(&self) -> impl Iterator<Item = (f64, &Window, bool)> {
        let from = (self.config.duration - self.config.warmup - self.config.deployment.bucket_depth * 10).0
            / self.length.0;
        let lead_in = &self.past[self.past.partition_point(|window| window.number < from)..];
        let all =
            lead_in.iter().map(|window| (window, false)).chain(self.past.iter().map(|window| (window, true)));
        all.scan(i64::MAX, |last, (window, counts)| {
            let empty = (window.number - std::mem::replace(last, window.number)).max(1) - 1;
            Some((empty as f64, window, counts))
        })
    }

    /// See [`DemandTally::admitted`]. Counts below the mean load are taken to admit nothing.
    fn admitted(&self, ptu: &Ptu, load: impl Fn(Tokens) -> f64) -> Vec<f64> {
        // In units of what one PTU drains in a window.
        let unit = ptu.input_tpm * self.length.minutes();
        let depth = (self.config.deployment.bucket_depth.secs() / self.length.secs()) as f32;
        let scaled = |(empty, window, counts): (f64, &Window, bool)| {
            let held = window.reserved * ptu.output_weight / self.length.secs();
            let requests = if counts { window.requests } else { 0 };
            [empty, load(window.tokens) / unit, held / unit, requests.into()].map(|number| number as f32)
        };
        let windows: Vec<[f32; 4]> = self.windows().map(scaled).collect();
        let requests: f64 = self.past.iter().map(|window| f64::from(window.requests)).sum();
        let mean = self.past.iter().map(|window| load(window.tokens)).sum::<f64>()
            / ptu.input_tpm
            / (self.config.duration - self.config.warmup).minutes();

        let mut gains = vec![0.0; mean.max(1.0).log(NEXT_COUNT) as usize];
        let mut before = 0.0;
        while before < requests {
            let counts: [f32; COUNTS_AT_ONCE] =
                std::array::from_fn(|step| NEXT_COUNT.powi((gains.len() + step) as i32) as f32);
            let (mut levels, mut refused) = ([0.0_f32; COUNTS_AT_ONCE], [0.0_f32; COUNTS_AT_ONCE]);
            for &[empty, load, held, requests] in &windows {
                // A request does not meet its own load. What is `held` drains too, so the rest can fall below zero.
                let met = load * (1.0 - 0.5 / requests.max(1.0));
                for ((level, refused), count) in levels.iter_mut().zip(&mut refused).zip(counts) {
                    let from = (*level - empty * count).max(-held);
                    let is_full = from + (met - count) / 2.0 + held >= depth * count;
                    *refused += if is_full { requests } else { 0.0 };
                    *level = (from + load - count)
                        .clamp(-held, depth * count * (1.0 + RETRY_BACKLOG) + load / requests.max(1.0));
                }
            }
            for refused in refused {
                let admitted = (requests - f64::from(refused)).max(before);
                gains.push(admitted - std::mem::replace(&mut before, admitted));
            }
        }
        gains
    }

    /// The load that the PTUs that were bought would not take.
    fn spill(&self, ptu: &Ptu, load: impl Fn(Tokens) -> f64) -> f64 {
        let Some(&count) = self.config.deployment.ptu.get() else { return 0.0 };
        let tpm = f64::from(count) * f64::from(self.config.gateway.deployments) * ptu.input_tpm;
        let (drain, depth) =
            (tpm * self.length.minutes(), tpm * self.config.deployment.bucket_depth.minutes());
        let (mut level, mut spilled) = (0.0_f64, 0.0);
        for (empty, window, counts) in self.windows() {
            level = ((level - empty * drain).max(0.0) + load(window.tokens) - drain).max(0.0);
            spilled += if counts { (level - depth).max(0.0) } else { 0.0 };
            level = level.min(depth);
        }
        spilled
    }
}

impl DemandTally {
    /// The fewest PTUs that let `share` of requests in at the first attempt, as they were and with a cold cache.
    pub(super) fn ptus_to_admit(&self, share: f64) -> (f64, f64) {
        let fewest = |gains: &[f64]| {
            let mut admitted = 0.0;
            let too_few = gains.iter().take_while(|&gain| {
                admitted += gain;
                admitted < share * self.requests - 1e-6
            });
            NEXT_COUNT.powi(too_few.count() as i32)
        };
        (fewest(&self.admitted), fewest(&self.admitted_cold))
    }

    /// The share of the load that would spill with the cache turned off.
    pub(super) fn uncached_spill_share(&self) -> f64 {
        ratio(self.uncached_spill, self.uncached_load)
    }
}
